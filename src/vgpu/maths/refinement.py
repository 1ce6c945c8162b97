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


class Limits(NamedTuple):
    most_steps: int = 50
    tolerance: float = 0  # of the residual. 0 asks for as little as the precision allows
    refines: bool = True
    falls_back: bool = True  # on factors in the high precision


class Factors(NamedTuple):
    solve: Callable[[Values], Values]
    is_deficient: bool = False
    pivots: Values | None = None


Method = Callable[[Values], Factors]  # it overwrites the matrix


def by_lu(a: Values) -> Factors:
    """A card does not report a zero pivot, but divides by it."""
    pivots = np.zeros(len(a), "i4")

    def solve(b: Values) -> Values:
        x = b.astype(a.dtype)
        solve_lu("N", a, pivots, x)
        return x

    factor_lu(a, pivots)
    return Factors(solve, pivots=pivots)


def by_qr(a: Values) -> Factors:
    """Least squares."""
    n = a.shape[1]
    scales = np.zeros(n, a.dtype)
    factor_qr(a, scales)

    def solve(b: Values) -> Values:
        rotated = b.astype(a.dtype)
        apply_q("L", "C", a, scales, rotated)
        return solved("L", "U", "N", a[:n], rotated[:n])

    return Factors(solve, bool(first_zero_pivot(a)))


def _refine(factors: Factors, limits: Limits, a: Values, b: Values, x: Values) -> int:
    """Gives the number of steps, or a negative number if they do not lead to the solution.

    As on a card, the residual must vanish, which that of a least-squares problem seldom does.
    """
    if factors.is_deficient:
        return SINGULAR
    x[...] = factors.solve(b)
    if not limits.refines:
        return 0
    scale = np.sqrt(a.shape[1]) * np.abs(a).sum(axis=1).max()
    for step in range(limits.most_steps + 1):
        residual, size = b - a @ x, scale * np.abs(x).max(axis=0)
        if not np.isfinite(residual).all():
            return NOT_FINITE
        # The manual leaves open whether a program's own tolerance is relative, so both readings must hold.
        allowed = limits.tolerance * np.minimum(size, 1) if limits.tolerance else np.finfo(a.dtype).eps * size
        if (np.abs(residual).max(axis=0) <= allowed).all():
            return step
        if step < limits.most_steps:
            x += factors.solve(residual)
    return -limits.most_steps


def solve_refining(
    method: Method, low: Dtype, limits: Limits, a: Values, b: Values, x: Values, steps: Values,
    pivots: Values | None = None,
) -> int:  # fmt: skip
    """Gives the status. If refining fails, `a` is factorised in place, in its own precision."""
    factors = method(a.astype(low))
    steps[...] = _refine(factors, limits, a, b, x)
    if steps < 0 and limits.falls_back:
        factors = method(a)
        x[...] = factors.solve(b)
        if factors.is_deficient:
            fill_with_nans(a)
    if pivots is not None:
        pivots[...] = factors.pivots
    return _RANK_DEFICIENT if factors.is_deficient else 0
