"""Factorisations in place, as LAPACK defines them. Pivots count from 1."""

from __future__ import annotations

from typing import Any

import numpy as np

from vgpu.maths.elements import Values


def lapack(name: str, like: Values) -> Any:
    from scipy.linalg.lapack import get_lapack_funcs

    return get_lapack_funcs(name, (like,))


def factor_lu(a: Values, pivots: Values | None, by_modulus: bool = False) -> int:
    """Gives the position of the first zero pivot, or 0. With no `pivots`, rows stay where they are.

    cuBLAS picks a complex pivot `by_modulus`, where LAPACK and cuSOLVER add the sizes of its parts. It also divides
    by a pivot that is NaN, which LAPACK does not.
    """
    if not a.size:
        return 0
    if pivots is not None and (not by_modulus or (a.dtype.kind == "f" and not np.isnan(a).any())):
        a[...], swaps, info = lapack("getrf", a)(a)
        pivots[...] = swaps + 1
        return int(info)
    info = 0
    for step in range(min(a.shape)):
        if pivots is not None:
            sizes = np.abs(a[step:, step])  # a NaN is the pivot only if it is on the diagonal already
            row = step if np.isnan(sizes[0]) else step + int(np.nanargmax(sizes))
            a[[step, row]], pivots[step] = a[[row, step]], row + 1
        if a[step, step] == 0:
            info = info or step + 1
            continue
        a[step + 1 :, step] /= a[step, step]
        a[step + 1 :, step + 1 :] -= np.outer(a[step + 1 :, step], a[step, step + 1 :])
    return info


def solve_lu(operation: str, factors: Values, pivots: Values | None, b: Values) -> None:
    if b.size:
        # LAPACK trusts its pivots, and these come from the program.
        swaps = np.arange(len(b)) if pivots is None else np.clip(pivots - 1, 0, len(b) - 1)
        b[...] = lapack("getrs", b)(factors, swaps, b, trans="NTC".index(operation))[0]


def apply_q(side: str, operation: str, reflectors: Values, tau: Values, c: Values) -> None:
    if c.size and tau.size:
        adjoint = "C" if c.dtype.kind == "c" else "T"
        c[...] = lapack("ormqr", c)(side, "N" if operation == "N" else adjoint, reflectors, tau, c, max(c.shape))[0]


def factor_qr(a: Values, tau: Values) -> None:
    if a.size:
        a[...], tau[...] = lapack("geqrf", a)(a)[:2]


def first_zero_pivot(factors: Values) -> int:
    return next((int(zero) + 1 for zero in np.flatnonzero(factors.diagonal() == 0)), 0)


def invert_lu(factors: Values, swaps: Values | None, inverse: Values) -> int:
    inverse[...] = np.eye(len(factors))
    solve_lu("N", factors, swaps, inverse)
    return first_zero_pivot(factors)
