"""BLAS's levels 2 and 3, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from vgpu.maths.elements import Values, assign, widened
from vgpu.maths.rounding import Multiply


def blas(name: str, like: Values) -> Callable[..., Values]:
    from scipy.linalg.blas import get_blas_funcs

    return get_blas_funcs(name, (like,))


def times(factor: Values, values: Values) -> Values:
    """A real factor scales each part of a complex number, where NumPy would make a NaN of 0 times an infinity."""
    factor, values = widened(factor), widened(values)
    if factor.dtype.kind == "c" or values.dtype.kind != "c":
        return factor * values
    scaled = np.empty_like(values)
    scaled.real, scaled.imag = factor * values.real, factor * values.imag
    return scaled


def combine(target: Values, alpha: Values, values: Values | None, beta: Values) -> None:
    """target = alpha * values + beta * target. None counts as 0, and beta = 0 hides the target's NaNs."""
    if target.dtype == np.int32:  # wraps
        added = 0 if values is None else values.astype("i8") * int(alpha)
        target[...] = added + target.astype("i8") * int(beta)
        return
    total = 0 if values is None else times(alpha, values)
    is_read = abs(beta) > 0 if np.result_type(beta) == np.float16 else beta != 0  # a card takes a half NaN for 0
    assign(target, total + times(beta, target) if is_read else total)


def update(target: Values, alpha: Values, values: Values, beta: Values) -> None:
    """As `combine`, but alpha = 0 hides the values' NaNs."""
    combine(target, alpha, values if alpha != 0 else None, beta)


def product(
    multiply: Multiply | None, alpha: Values, a: Values | None, b: Values | None, beta: Values,
    c: Values,
) -> None:  # fmt: skip
    """With no `multiply`, the product is NumPy's own."""
    if a is None or b is None:
        return combine(c, alpha, None, beta)
    is_plain = not multiply and alpha == 1 and beta == 0 and a.dtype == c.dtype and c.itemsize >= 4 and c.ndim == 2
    if is_plain and not np.may_share_memory(c, a) and not np.may_share_memory(c, b):
        np.matmul(b.T, a.T, out=c.T)  # NumPy writes in place only by rows
    else:
        combine(c, alpha, multiply(a, b) if multiply else widened(a) @ widened(b), beta)


def products(
    multiply: Multiply | None, alpha: Values, a: list[Values] | None, b: list[Values] | None,
    beta: Values, c: list[Values],
) -> None:  # fmt: skip
    for index, target in enumerate(c):
        product(multiply, alpha, a[index] if a else None, b[index] if b else None, beta, target)


def triangle(a: Values, fill: str, diagonal: str = "N") -> Values:
    part = np.tril(a) if fill == "L" else np.triu(a)
    if diagonal == "U":
        np.fill_diagonal(part, 1)
    return part


def mirrored(a: Values, fill: str, hermitian: bool) -> Values:
    """The whole of a symmetric or Hermitian matrix of which one triangle is stored."""
    off = np.tril(a, -1) if fill == "L" else np.triu(a, 1)
    return off + adjoint(off, hermitian) + np.diag(a.diagonal().real if hermitian else a.diagonal())


def adjoint(a: Values, hermitian: bool) -> Values:
    return (a.conj() if hermitian else a).T


def combine_triangle(fill: str, hermitian: bool, target: Values, values: Values | None, beta: Values) -> None:
    whole = target.copy()
    combine(whole, np.ones((), target.real.dtype), values, beta)
    if hermitian:
        np.fill_diagonal(whole, whole.diagonal().real)
    np.copyto(target, whole, where=triangle(np.ones(target.shape, bool), fill))


def packing(n: int, fill: str) -> tuple[Values, Values]:
    """The rows and the columns of a triangle's elements, in the order in which they are packed."""
    columns, rows = np.triu_indices(n) if fill == "L" else np.tril_indices(n)
    return rows, columns


def unpacked(elements: Values, n: int, fill: str) -> Values:
    whole = np.zeros((n, n), elements.dtype)
    whole[packing(n, fill)] = elements
    return whole


def flipped(fill: str, operation: str) -> str:
    """Where a stored triangle lies once the operation is applied."""
    return fill if operation == "N" else {"L": "U", "U": "L"}[fill]


def solved(side: str, fill: str, diagonal: str, a: Values, b: Values) -> Values:
    """By BLAS's own routine, which divides by a zero pivot where LAPACK would refuse."""
    if not b.size:
        return b
    return blas("trsm", b)(1, a, b, side=int(side == "R"), lower=int(fill == "L"), diag=int(diagonal == "U"))


def add_to_triangle(fill: str, hermitian: bool, target: Values, values: Values | None) -> None:
    if values is not None:
        combine_triangle(fill, hermitian, target, values, np.ones((), target.real.dtype))


def apply_triangle(solves: bool, fill: str, diagonal: str, square: Values, column: Values) -> None:
    column[...] = solved("L", fill, diagonal, square, column) if solves else triangle(square, fill, diagonal) @ column


def add_to_packed(n: int, fill: str, hermitian: bool, elements: Values, values: Values | None) -> None:
    whole = unpacked(elements, n, fill)
    add_to_triangle(fill, hermitian, whole, values)
    elements[...] = whole[packing(n, fill)]


def product_from_side(side: str, square: Values, other: Values) -> Values:
    return square @ other if side == "L" else other @ square
