"""Solves tridiagonal systems in place. The first element of the lower diagonal and the last of the upper are unused."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.lapack import lapack

Solver = Callable[[Values, Values, Values, Values], None]


def solve_with_pivots(lower: Values, middle: Values, upper: Values, b: Values) -> None:
    if b.size:
        *_, solution, singular = lapack("gtsv", b)(lower[1:], middle, upper[:-1], b)
        b[...] = np.nan if singular else solution


def solve_in_order(lower: Values, middle: Values, upper: Values, b: Values) -> None:
    """Divides by a zero pivot. The diagonals may have a column for each column of `b`."""
    pivots = middle.copy()
    for row in range(1, len(b)):
        factor = lower[row] / pivots[row - 1]
        pivots[row] -= factor * upper[row - 1]
        b[row] -= factor * b[row - 1]
    b[-1] /= pivots[-1]
    for row in reversed(range(len(b) - 1)):
        b[row] = (b[row] - upper[row] * b[row + 1]) / pivots[row]
