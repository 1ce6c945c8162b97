"""Level 2 on matrices that are stored compactly: as bands, or as a packed triangle."""

import numpy as np

from vgpu.libraries.blas.matrix_vector import add_product, outer_term
from vgpu.libraries.blas.routines import BlasCall, Diagonal, Extent, Fill, Leading, Operation, Step, routine
from vgpu.libraries.calls import each
from vgpu.libraries.operands import Array, Built
from vgpu.maths.blas import add_to_packed, adjoint, apply_triangle, blas, flipped, mirrored, packing, unpacked
from vgpu.maths.elements import Values
from vgpu.server.types import Pointer


@routine(each("gbmv"))
def gbmv(
    call: BlasCall, operation: Operation, m: Extent, n: Extent, below: Extent, above: Extent, alpha: Pointer,
    a: Pointer, lda: Leading, x: Pointer, incx: Step, beta: Pointer, y: Pointer, incy: Step,
) -> None:  # fmt: skip
    def multiply(bands: Values, column: Values) -> Values:
        from scipy.sparse import dia_array  # BLAS's own layout; SciPy's gbmv refuses a matrix with few rows

        whole = dia_array((bands, above - np.arange(len(bands))), shape=(m, n))
        if operation == "N":
            return whole @ column
        return (whole.conj() if operation == "C" else whole).T @ column

    rows, columns = (m, n) if operation == "N" else (n, m)
    factors = call.stored(a, below + above + 1, n, lda), call.column(x, columns, incx)
    if m and n:
        add_product(call, alpha, Built(multiply, factors), beta, call.column(y, rows, incy))


@routine(each("sbmv", "SD"), name="sbmv")
@routine(each("hbmv", "CZ"), name="hbmv")
def sbmv(
    call: BlasCall, fill: Fill, n: Extent, k: Extent, alpha: Pointer, a: Pointer, lda: Leading, x: Pointer, incx: Step,
    beta: Pointer, y: Pointer, incy: Step, *, name: str,
) -> None:  # fmt: skip
    def multiply(bands: Values, elements: Values) -> Values:
        return blas(name, bands)(k, 1, bands, elements, lower=int(fill == "L"))

    factors = call.stored(a, k + 1, n, lda), call.vector(x, n, incx)
    if n:
        add_product(call, alpha, Built(multiply, factors), beta, call.vector(y, n, incy))


@routine(each("tbmv"), name="tbmv")
@routine(each("tbsv"), name="tbsv")
def triangular_bands(
    call: BlasCall, fill: Fill, operation: Operation, diagonal: Diagonal, n: Extent, k: Extent, a: Pointer,
    lda: Leading, x: Pointer, incx: Step, *, name: str,
) -> None:  # fmt: skip
    def apply(bands: Values, elements: Values) -> None:
        modes = {"lower": int(fill == "L"), "trans": "NTC".index(operation), "diag": int(diagonal == "U")}
        elements[...] = blas(name, bands)(k, bands, elements, **modes)

    operands = call.stored(a, k + 1, n, lda), call.vector(x, n, incx).output
    if n:
        call.compute(apply, *operands)


def _packed(call: BlasCall, address: int, n: int) -> Array:
    return call.vector(address, n * (n + 1) // 2, 1)


@routine(each("spmv", "SD"), hermitian=False)
@routine(each("hpmv", "CZ"), hermitian=True)
def spmv(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, a: Pointer, x: Pointer, incx: Step, beta: Pointer,
    y: Pointer, incy: Step, *, hermitian: bool,
) -> None:  # fmt: skip
    def multiply(elements: Values, column: Values) -> Values:
        return mirrored(unpacked(elements, n, fill), fill, hermitian) @ column

    term = Built(multiply, (_packed(call, a, n), call.column(x, n, incx)))
    add_product(call, alpha, term, beta, call.column(y, n, incy))


@routine(each("spr", "SD"), hermitian=False)
@routine(each("hpr", "CZ"), hermitian=True)
def spr(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, x: Pointer, incx: Step, a: Pointer, *, hermitian: bool
) -> None:
    term = outer_term(call, hermitian, alpha, call.column(x, n, incx))
    call.compute(add_to_packed, n, fill, hermitian, _packed(call, a, n).output, term)


@routine(each("spr2", "SD"), title="{capitals:7}", hermitian=False)
@routine(each("hpr2", "CZ"), title="{capitals:7}", hermitian=True)
def spr2(
    call: BlasCall, fill: Fill, n: Extent, alpha: Pointer, x: Pointer, incx: Step, y: Pointer, incy: Step, a: Pointer,
    *, hermitian: bool,
) -> None:  # fmt: skip
    term = outer_term(call, hermitian, alpha, call.column(x, n, incx), call.column(y, n, incy))
    call.compute(add_to_packed, n, fill, hermitian, _packed(call, a, n).output, term)


@routine(each("tpmv"), solves=False)
@routine(each("tpsv"), solves=True)
def packed_triangle(
    call: BlasCall, fill: Fill, operation: Operation, diagonal: Diagonal, n: Extent, a: Pointer, x: Pointer, incx: Step,
    *, solves: bool,
) -> None:  # fmt: skip
    def square(elements: Values) -> Values:
        whole = unpacked(elements, n, fill)
        return whole if operation == "N" else adjoint(whole, operation == "C")

    operands = Built(square, (_packed(call, a, n),)), call.column(x, n, incx).output
    call.compute(apply_triangle, solves, flipped(fill, operation), diagonal, *operands)


@routine(each("tpttr"), suffix="", wide=False, title="{capitals} ")
def unpack(call: BlasCall, fill: Fill, n: Extent, source: Pointer, a: Pointer, lda: Leading) -> None:
    def spread(elements: Values, whole: Values) -> None:
        whole[packing(n, fill)] = elements

    call.compute(spread, _packed(call, source, n), call.stored(a, n, n, lda).output)


@routine(each("trttp"), suffix="", wide=False, title="{capitals} ")
def pack(call: BlasCall, fill: Fill, n: Extent, a: Pointer, lda: Leading, target: Pointer) -> None:
    def gather(whole: Values, elements: Values) -> None:
        elements[...] = whole[packing(n, fill)]

    call.compute(gather, call.stored(a, n, n, lda), _packed(call, target, n).output)
