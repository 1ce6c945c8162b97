"""Eigenvalues and singular values by LAPACK, with the statuses that a card gives for numbers that are not finite."""

from __future__ import annotations

import numpy as np

from vgpu.maths.blas import solved, triangle
from vgpu.maths.elements import Values
from vgpu.maths.lapack import lapack

_B_TIMES_A = 3  # the third type of generalised problem


def fill_with_nans(values: Values, where: Values | bool = True) -> None:
    """Where a card leaves its intermediate results, so that a program that reads them is wrong here too."""
    np.copyto(values, np.nan, where=where)


def stored_part(square: Values, fill: str) -> Values:
    return triangle(np.ones(square.shape, bool), fill)


def symmetric_eigen(job: str, fill: str, square: Values, values: Values) -> tuple[Values, int]:
    """Gives the vectors and the status. A card reports a NaN, but not an infinity."""
    given = square[stored_part(square, fill)]
    if not np.isfinite(given).all():
        fill_with_nans(values)
        return np.full_like(square, np.nan), int(len(square) > 1 and np.isnan(given).any())
    solve = lapack("heevd" if square.dtype.kind == "c" else "syevd", square)
    values[...], vectors, status = solve(square, compute_v=int(job == "V"), lower=int(fill == "L"))
    return vectors, status


def generalised_eigen(problem: int, job: str, fill: str, a: Values, b: Values, values: Values) -> int:
    """`b` gets its Cholesky factor, and `a` the vectors."""
    factor, status = lapack("potrf", b)(b, lower=fill == "L")
    np.copyto(b, factor, where=stored_part(b, fill))
    if status:
        return len(a) + int(status)
    reduce = lapack("hegst" if a.dtype.kind == "c" else "sygst", a)
    reduced = reduce(a, factor, itype=problem, lower=fill == "L")[0]
    vectors, status = symmetric_eigen(job, fill, reduced, values)
    lower = factor if fill == "L" else factor.conj().T
    if job == "V":
        a[...] = lower @ vectors if problem == _B_TIMES_A else solved("L", "U", "N", lower.conj().T, vectors)
    else:
        fill_with_nans(a, stored_part(a, fill))
    return int(status)


def tridiagonal_form(fill: str, a: Values, diagonal: Values, beside: Values, scales: Values) -> None:
    """`a` gets the reflectors, as in LAPACK."""
    reduce = lapack("hetrd" if a.dtype.kind == "c" else "sytrd", a)
    a[...], diagonal[...], beside[...], scales[...], _ = reduce(a, lower=fill == "L")


def general_eigen(a: Values, values: Values, vectors: Values | None, status: Values) -> None:
    """Real `values` hold the real parts, then the imaginary ones. A real matrix has LAPACK's packed vectors."""
    if not np.isfinite(a).all():
        status[...] = len(a)
        return
    worked_on, solve = np.array(a, order="F"), lapack("geev", a)
    *parts, _, found, status[...] = solve(worked_on, compute_vl=0, compute_vr=int(vectors is not None), overwrite_a=1)
    a[...] = worked_on  # the manual says only that it is overwritten
    values[...] = np.concatenate(parts) if len(values) == len(a) * len(parts) else parts[0] + 1j * parts[1]
    if vectors is not None:
        vectors[...] = found


def svd(a: Values, complete: bool) -> tuple[Values, Values, Values, int]:
    """U, the values, V and the status."""
    if not np.isfinite(a).all():
        u, v = (np.full((size, size if complete else min(a.shape)), np.nan) for size in a.shape)
        return u, np.full(min(a.shape), np.nan), v, min(a.shape)
    u, values, vt, status = lapack("gesdd", a)(a, full_matrices=int(complete))
    return u, values, vt.conj().T, status


def svd_into(a: Values, values: Values, left: Values, right: Values) -> int:
    """An empty side is not wanted. Either may be the matrix's own memory."""
    u, values[...], v, status = svd(a, left.shape[1] > len(values))
    fill_with_nans(a)
    left[...], right[...] = u[:, : left.shape[1]], v.conj().T[: len(right)]
    return status
