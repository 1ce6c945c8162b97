"""Solves a system with factors in a low precision, and refines the solution until it is good in a high one."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgpu.maths.blas import solved
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.lapack import apply_q, factor_lu, factor_qr, first_zero_pivot, solve_lu
from vgpu.maths.spectral import fill_with_nans

# In place of a count of steps: the factors are singular; the solution is not finite.
SINGULAR, NOT_FINITE = -3, -5
_RANK_DEFICIENT = -30


class Factors(NamedTuple):
    solve: Callable[[Values], Values]
    is_deficient: bool = False


Method = Callable[[Values, Values], Factors]  # overwrites a matrix, and its pivots if it has any


def by_lu(a: Values, pivots: Values) -> Factors:
    """A card does not report a zero pivot, but divides by it."""

    def solve(b: Values) -> Values:
        x = b.astype(a.dtype)
        solve_lu("N", a, pivots, x)
        return x

    factor_lu(a, pivots)
    return Factors(solve)


def by_qr(a: Values, pivots: Values) -> Factors:
    """Least squares."""
    n = a.shape[1]
    scales = np.zeros(n, a.dtype)
    factor_qr(a, scales)

    def solve(b: Values) -> Values:
        rotated = b.astype(a.dtype)
        apply_q("L", "C", a, scales, rotated)
        return solved("L", "U", "N", a[:n], rotated[:n])

    return Factors(solve, bool(first_zero_pivot(a)))


def _refine(factors: Factors, most_steps: int, a: Values, b: Values, x: Values) -> int:
    """Gives the number of steps, or a negative number if they do not lead to the solution.

    As on a card, the residual must vanish, which that of a least-squares problem seldom does.
    """
    if factors.is_deficient:
        return SINGULAR
    x[...] = factors.solve(b)
    allowed = np.sqrt(a.shape[1]) * np.abs(a).sum(axis=1).max() * np.finfo(a.dtype).eps
    for step in range(most_steps + 1):
        residual = b - a @ x
        if not np.isfinite(residual).all():
            return NOT_FINITE
        if (np.abs(residual).max(axis=0) <= allowed * np.abs(x).max(axis=0)).all():
            return step
        x += factors.solve(residual)
    return -most_steps


def solve_refining(
    method: Method, low: Dtype, most_steps: int, a: Values, pivots: Values, b: Values, x: Values, steps: Values
) -> int:
    """Gives the status. If refining fails, `a` is factorised in place, in its own precision."""
    steps[...] = _refine(method(a.astype(low), pivots), most_steps, a, b, x)
    if steps >= 0:
        return 0
    factors = method(a, pivots)
    x[...] = factors.solve(b)
    if factors.is_deficient:
        fill_with_nans(a)
    return _RANK_DEFICIENT if factors.is_deficient else 0
