"""Level 3 beyond the general product, and the extensions that work on whole matrices."""

from functools import partial

import numpy as np

from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.libraries.blas.matrix_vector import add_product
from vgpu.libraries.blas.routines import (
    BlasCall,
    Diagonal,
    Extent,
    Fill,
    Leading,
    Numbered,
    Operation,
    Side,
    Skipped,
    routine,
)
from vgpu.libraries.calls import Count, each
from vgpu.libraries.operands import Array, Built, Pointed, Scalar, Scaled
from vgpu.maths.blas import adjoint, combine, combine_triangle, flipped, mirrored, product_from_side, solved, triangle
from vgpu.maths.elements import Values, real_of
from vgpu.server.types import Pointer

_ZERO = np.zeros((), "f4")


def _square(call: BlasCall, side: str, m: int, n: int, a: int, lda: Numbered, operation: str = "N") -> Array:
    order = m if side == "L" else n
    return call.stored(a, order, order, lda, operation)


@routine(each("symm"), hermitian=False)
@routine(each("hemm", "CZ"), hermitian=True)
def symm(
    call: BlasCall, side: Side, fill: Fill, m: Extent, n: Extent, alpha: Pointer, a: Pointer, lda: Leading,
    b: Pointer, ldb: Leading, beta: Pointer, c: Pointer, ldc: Leading, *, hermitian: bool,
) -> None:  # fmt: skip
    factors = _square(call, side, m, n, a, lda), call.stored(b, m, n, ldb)
    term = Built(lambda stored, other: product_from_side(side, mirrored(stored, fill, hermitian), other), factors)
    add_product(call, alpha, term, beta, call.stored(c, m, n, ldc))


def _rank_update(
    call: BlasCall, fill: str, operation: str, hermitian: bool, twice: bool, alpha: Scalar, factors: list[Array],
    beta: int, target: Array,
) -> None:  # fmt: skip
    def term(scale: Values, left: Values, right: Values) -> Values:
        values = scale * (left @ adjoint(right, hermitian))
        return values + adjoint(values, hermitian) if twice else values

    def add(c: Values, values: Values | None, factor: Values) -> None:
        if factors[0].shape[1] or factor != 1:
            combine_triangle(fill, hermitian, c, values, factor)

    # cuBLAS takes either transposition for the one that the routine has.
    factors = [each._replace(conjugated=hermitian and operation != "N") for each in factors]
    added = call.scaled(alpha, Built(term, (alpha, *factors)), Skipped.NEVER)
    kept = call.scalar(beta, real_of(call.dtype) if hermitian else None)
    call.compute(add, target.output, added, kept)


@routine(each("syrk"), hermitian=False)
@routine(each("herk", "CZ"), hermitian=True)
def syrk(
    call: BlasCall, fill: Fill, operation: Operation, n: Extent, k: Extent, alpha: Pointer, a: Pointer, lda: Leading,
    beta: Pointer, c: Pointer, ldc: Leading, *, hermitian: bool,
) -> None:  # fmt: skip
    factor, target = call.stored(a, n, k, lda, operation), call.stored(c, n, n, ldc)
    scale = call.scalar(alpha, real_of(call.dtype) if hermitian else None)
    _rank_update(call, fill, operation, hermitian, False, scale, [factor, factor], beta, target)


@routine(each("syr2k"), hermitian=False, twice=True)
@routine(each("her2k", "CZ"), hermitian=True, twice=True)
@routine(each("syrkx"), suffix="", title="{letter}SYRK ", hermitian=False, twice=False)
@routine(each("herkx", "CZ"), suffix="", hermitian=True, twice=False)
def syr2k(
    call: BlasCall, fill: Fill, operation: Operation, n: Extent, k: Extent, alpha: Pointer, a: Pointer, lda: Leading,
    b: Pointer, ldb: Leading, beta: Pointer, c: Pointer, ldc: Leading, *, hermitian: bool, twice: bool,
) -> None:  # fmt: skip
    factors = [call.stored(a, n, k, lda, operation), call.stored(b, n, k, ldb, operation)]
    target = call.stored(c, n, n, ldc)
    _rank_update(call, fill, operation, hermitian, twice, call.scalar(alpha), factors, beta, target)


def _replace(call: BlasCall, alpha: int, term: Built, target: Array) -> None:
    scale = call.scalar(alpha)
    call.compute(combine, target.output, scale, call.scaled(scale, term, Skipped.NEVER), _ZERO)


@routine(each("trmm"), title="{capitals}")
def trmm(
    call: BlasCall, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Extent, n: Extent,
    alpha: Pointer, a: Pointer, lda: Leading, b: Pointer, ldb: Leading, c: Pointer, ldc: Leading,
) -> None:  # fmt: skip
    if call.is_amd and call.thread.version < 2:
        raise Unsupported("the in-place trmm of hipBLAS before ROCm 6 is not supported")

    def multiply(square: Values, other: Values) -> Values:
        return product_from_side(side, triangle(square, flipped(fill, operation), diagonal), other)

    factors = _square(call, side, m, n, a, lda, operation), call.stored(b, m, n, ldb)
    _replace(call, alpha, Built(multiply, factors), call.stored(c, m, n, ldc))


@routine(each("trsm"))
def trsm(
    call: BlasCall, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Extent, n: Extent,
    alpha: Pointer, a: Pointer, lda: Leading, b: Pointer, ldb: Leading,
) -> None:  # fmt: skip
    square, target = _square(call, side, m, n, a, lda, operation), call.stored(b, m, n, ldb)
    _replace(call, alpha, Built(partial(solved, side, flipped(fill, operation), diagonal), (square, target)), target)


@routine(each("trsmBatched"), suffix="", title="{letter}BATCHED TRSM ")
def trsm_batched(
    call: BlasCall, side: Side, fill: Fill, operation: Operation, diagonal: Diagonal, m: Extent, n: Extent,
    alpha: Pointer, a: Pointer, lda: Leading, b: Pointer, ldb: Leading, batch: Extent,
) -> None:  # fmt: skip
    def solve_each(scale: Values, squares: list[Values] | None, targets: list[Values]) -> None:
        for index, target in enumerate(targets):
            solution = solved(side, flipped(fill, operation), diagonal, squares[index], target) if squares else None
            combine(target, scale, solution, _ZERO)

    square, target = _square(call, side, m, n, a, lda, operation), call.stored(b, m, n, ldb).output
    scale, skipped = call.scalar(alpha), Skipped.IF_ON_HOST if call.dtype.kind == "c" else Skipped.NEVER
    call.compute(solve_each, scale, call.scaled(scale, Pointed(square, batch), skipped), Pointed(target, batch))


@routine(each("geam"), suffix="")
def geam(
    call: BlasCall, ta: Operation, tb: Operation, m: Extent, n: Extent, alpha: Pointer, a: Pointer, lda: Leading,
    beta: Pointer, b: Pointer, ldb: Leading, c: Pointer, ldc: Leading,
) -> None:  # fmt: skip
    def add(target: Values, *terms: Values | None) -> None:
        target[...] = sum(term for term in terms if term is not None)

    def term(factor: int, address: int, leading: Numbered, operation: str) -> Scaled | None:
        stored = call.stored(address, m, n, leading, operation)
        in_place = c and address == c
        require(not in_place or (operation, leading) == ("N", ldc), "in place, a matrix must be stored as C is")
        if not factor:
            return None
        scale = call.scalar(factor)
        return Scaled(scale, Built(np.multiply, (scale, stored.used)))

    terms = term(alpha, a, lda, ta), term(beta, b, ldb, tb)
    call.compute(add, call.stored(c, m, n, ldc).output, *terms)


@routine(each("dgmm"), suffix="")
def dgmm(
    call: BlasCall, side: Side, m: Extent, n: Extent, a: Pointer, lda: Leading, x: Pointer, incx: Count,
    c: Pointer, ldc: Leading,
) -> None:  # fmt: skip
    def scale(values: Values, factors: Values, target: Values) -> None:
        target[...] = values * (factors[:, np.newaxis] if side == "L" else factors)

    factors = call.vector(x, m if side == "L" else n, incx)
    call.compute(scale, call.stored(a, m, n, lda), factors, call.stored(c, m, n, ldc).output)
