"""Level 2: a full matrix and a vector."""

from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.blas.kinds import DTYPES
from vgpu.libraries.blas.library import require_sizes
from vgpu.libraries.blas.routines import (
    HIP_OPERATIONS,
    BlasCall,
    Diagonal,
    Extent,
    Fill,
    Leading,
    Operation,
    Skipped,
    Step,
    Stride,
    choice,
    routine,
)
from vgpu.libraries.calls import Count, each
from vgpu.libraries.operands import Array, Built, Pointed, Scaled
from vgpu.maths.blas import (
    add_to_triangle,
    adjoint,
    apply_triangle,
    combine,
    flipped,
    mirrored,
    product,
    products,
)
from vgpu.maths.elements import Values, real_of
from vgpu.server.types import Pointer

CONJUGATE = "conjugate"  # without a transposition
GemvOperation = Annotated[str, choice("operation", dict(enumerate([*"NTC", CONJUGATE])), HIP_OPERATIONS)]
# The types of A and x, and of y, by the start of a routine's name.
_MIXED = {"HSH": ("16F", "16F"), "HSS": ("16F", "32F"), "TST": ("16BF", "16BF"), "TSS": ("16BF", "32F")}
Kinds = tuple[str, str] | None


class Given(NamedTuple):
    address: int
    step: int  # from one element of a vector, or one column of a matrix, to the next


def _gemv(
    call: BlasCall, operation: str, m: int, n: int, alpha: int, a: Given, x: Given, beta: int,
    y: Given, kinds: Kinds = None, batch: int = 1, strides: tuple[int, int, int] | None = (0, 0, 0),
) -> None:  # fmt: skip
    """With no strides, the addresses are those of arrays of pointers.

    cuBLAS checks little here: it takes a negative size for 0, and any step.
    """
    if call.is_amd:
        is_valid = min(m, n) >= 0 and x.step and y.step and a.step >= max(m, 1)
        require_sizes(is_valid, call.thread, "a size or a step is not valid")
    if m <= 0 or n <= 0:
        return
    require(operation, "the operation is none of its enumeration's")
    require(a.step >= m or m == 1, f"the leading dimension is {a.step}, but the matrix has {m} rows")
    call.require_launch(batch)
    first, second = call.scalar(alpha), call.scalar(beta)
    if batch:
        call.require_factors(first, a.address, x.address)
    inner, outer = (DTYPES[kind] for kind in kinds) if kinds else (call.dtype, call.dtype)
    left = Array(a.address, inner, (m, n), (1, a.step))
    left = left._replace(conjugated=True) if operation == CONJUGATE else left.under(operation)
    right = call.column(x.address, left.shape[1], x.step, inner)
    target = call.column(y.address, left.shape[0], y.step, outer)
    arrays = left.used_with(first), right.used_with(first), target.output.used_with(second)
    operands: list[Array | Pointed]
    if strides:
        operands = [array.repeated(batch, stride) for array, stride in zip(arrays, strides, strict=True)]
    else:
        pairs = zip(arrays, (a.address, x.address, y.address), strict=True)
        operands = [Pointed(array._replace(address=start), batch, array.address - start) for array, start in pairs]
    factors = Scaled(first, operands[0]), Scaled(first, operands[1])
    call.compute(product if strides else products, None, first, *factors, second, operands[2])


@routine(each("gemv"), title=None)
def gemv(
    call: BlasCall, operation: GemvOperation, m: Count, n: Count, alpha: Pointer, a: Pointer, lda: Count,
    x: Pointer, incx: Count, beta: Pointer, y: Pointer, incy: Count,
) -> None:  # fmt: skip
    _gemv(call, operation, m, n, alpha, Given(a, lda), Given(x, incx), beta, Given(y, incy))


@routine(each("gemvBatched"), suffix="", title=None, kinds=None)
def gemv_batched(
    call: BlasCall, operation: GemvOperation, m: Count, n: Count, alpha: Pointer, a: Pointer, lda: Count,
    x: Pointer, incx: Count, beta: Pointer, y: Pointer, incy: Count, batch: Count, *, kinds: Kinds,
) -> None:  # fmt: skip
    _gemv(call, operation, m, n, alpha, Given(a, lda), Given(x, incx), beta, Given(y, incy), kinds, batch, None)


@routine(each("gemvStridedBatched"), suffix="", title=None, kinds=None)
def gemv_strided(
    call: BlasCall, operation: GemvOperation, m: Count, n: Count, alpha: Pointer, a: Pointer, lda: Count,
    stride_a: Stride, x: Pointer, incx: Count, stride_x: Stride, beta: Pointer, y: Pointer, incy: Count,
    stride_y: Stride, batch: Count, *, kinds: Kinds,
) -> None:  # fmt: skip
    strides = stride_a, stride_x, stride_y
    _gemv(call, operation, m, n, alpha, Given(a, lda), Given(x, incx), beta, Given(y, incy), kinds, batch, strides)


for _letters, _kinds in _MIXED.items():
    routine({f"{_letters}gemvBatched": "S"}, suffix="", title=None, kinds=_kinds)(gemv_batched)
    routine({f"{_letters}gemvStridedBatched": "S"}, suffix="", title=None, kinds=_kinds)(gemv_strided)


def add_product(call: BlasCall, alpha: int, term: Built, beta: int, target: Array) -> None:
    """target = alpha * term + beta * target, where cuBLAS computes the term even if alpha is 0."""
    scale, kept = call.scalar(alpha), call.scalar(beta)
    call.compute(combine, target.output.used_with(kept), scale, call.scaled(scale, term, Skipped.NEVER), kept)


@routine(each("symv"), title=None, hermitian=False)
@routine(each("hemv", "CZ"), title=None, hermitian=True)
def symv(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, a: Pointer, lda: Leading, x: Pointer, incx: Step,
    beta: Pointer, y: Pointer, incy: Step, *, hermitian: bool,
) -> None:  # fmt: skip
    factors = call.stored(a, n, n, lda), call.column(x, n, incx)
    term = Built(lambda stored, column: mirrored(stored, fill, hermitian) @ column, factors)
    add_product(call, alpha, term, beta, call.column(y, n, incy))


@routine({**each("ger", "SD"), **each("geru", "CZ")}, operation="T")
@routine(each("gerc", "CZ"), operation="C")
def ger(
    call: BlasCall, m: Extent, n: Extent, alpha: Pointer, x: Pointer, incx: Step, y: Pointer, incy: Step,
    a: Pointer, lda: Leading, *, operation: str,
) -> None:  # fmt: skip
    target, scale = call.stored(a, m, n, lda).output.used, call.scalar(alpha)
    term = Built(np.multiply, (call.column(x, m, incx).used, call.column(y, n, incy).under(operation).used))
    call.compute(combine, target, scale, Scaled(scale, term), np.ones((), real_of(call.dtype)))


def outer_term(call: BlasCall, hermitian: bool, alpha: int, *columns: Array) -> Array | Pointed | Built | Scaled:
    """What a symmetric update of rank 1 or 2 adds. It resolves to None if there is nothing to add."""

    def term(scale: Values, x: Values, y: Values | None = None) -> Values:
        values = scale * x * adjoint(x if y is None else y, hermitian)
        return values if y is None else values + adjoint(values, hermitian)

    scale = call.scalar(alpha, real_of(call.dtype) if hermitian and len(columns) == 1 else None)
    return call.scaled(scale, Built(term, (scale, *columns)), Skipped.ALWAYS if hermitian else Skipped.IF_ON_HOST)


@routine(each("syr"), hermitian=False)
@routine(each("her", "CZ"), hermitian=True)
def syr(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, x: Pointer, incx: Step, a: Pointer, lda: Leading,
    *, hermitian: bool,
) -> None:  # fmt: skip
    target = call.stored(a, n, n, lda).output
    call.compute(add_to_triangle, fill, hermitian, target, outer_term(call, hermitian, alpha, call.column(x, n, incx)))


@routine(each("syr2"), title="{capitals:7}", hermitian=False)
@routine(each("her2", "CZ"), title="{capitals:7}", hermitian=True)
def syr2(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, x: Pointer, incx: Step, y: Pointer, incy: Step,
    a: Pointer, lda: Leading, *, hermitian: bool,
) -> None:  # fmt: skip
    target, columns = call.stored(a, n, n, lda).output, (call.column(x, n, incx), call.column(y, n, incy))
    call.compute(add_to_triangle, fill, hermitian, target, outer_term(call, hermitian, alpha, *columns))


@routine(each("trmv"), solves=False)
@routine(each("trsv"), solves=True)
def triangular_vector(
    call: BlasCall, fill: Fill, operation: Operation, diagonal: Diagonal, n: Extent, a: Pointer, lda: Leading,
    x: Pointer, incx: Step, *, solves: bool,
) -> None:  # fmt: skip
    operands = call.stored(a, n, n, lda, operation), call.column(x, n, incx).output
    call.compute(apply_triangle, solves, flipped(fill, operation), diagonal, *operands)
