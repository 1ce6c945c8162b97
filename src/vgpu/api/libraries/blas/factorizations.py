"""Batches of small factorisations and solves."""

import numpy as np

from vgpu.api.libraries.blas.arithmetic import solve_triangular
from vgpu.api.libraries.blas.library import Operation, routine
from vgpu.api.libraries.calls import Call, each
from vgpu.api.libraries.elements import Values
from vgpu.api.libraries.lapack import apply_q, factor_lu, factor_qr, solve_lu
from vgpu.api.libraries.operands import Array, Pointed, vector
from vgpu.api.types import Int, Out, Pointer
from vgpu.errors import Unsupported

_INT = np.dtype("i4")


def _pivots(address: int, n: int, batch: int, written: bool = False) -> Array | list[None]:
    return vector(address, _INT, n).repeated(batch, n)._replace(written=written) if address else [None] * batch


def _squares(call: Call, address: int, n: int, leading: int, batch: int, written: bool = False) -> Pointed:
    return Pointed(call.matrix(address, n, n, leading)._replace(written=written), batch)


@routine(each("getrfBatched"), suffix="", wide=False)
def getrf(call: Call, n: Int, a: Pointer, lda: Int, pivots: Pointer, info: Pointer, batch: Int) -> None:
    def factor(squares: list[Values], swaps: Values, infos: Values | None) -> None:
        found = [factor_lu(*pair, by_modulus=True) for pair in zip(squares, swaps, strict=True)]
        if infos is not None:
            infos[...] = found

    infos = vector(info, _INT, batch).output if info else None
    call.compute(factor, _squares(call, a, n, lda, batch, written=True), _pivots(pivots, n, batch, written=True), infos)


@routine(each("getrsBatched"), suffix="", wide=False)
def getrs(
    call: Call, operation: Operation, n: Int, columns: Int, a: Pointer, lda: Int, pivots: Pointer,
    b: Pointer, ldb: Int, info: Out[Int], batch: Int,
) -> None:  # fmt: skip
    def solve(squares: list[Values], swaps: Values, targets: list[Values]) -> None:
        for triple in zip(squares, swaps, targets, strict=True):
            solve_lu(operation, *triple)

    targets = Pointed(call.matrix(b, n, columns, ldb).output, batch)
    call.compute(solve, _squares(call, a, n, lda, batch), _pivots(pivots, n, batch), targets)
    info.set(0)


def _first_zero_pivot(factors: Values) -> int:
    return next((int(zero) + 1 for zero in np.flatnonzero(factors.diagonal() == 0)), 0)


def _invert(factors: Values, swaps: Values | None, inverse: Values) -> int:
    inverse[...] = np.eye(len(factors))
    solve_lu("N", factors, swaps, inverse)
    return _first_zero_pivot(factors)


@routine(each("getriBatched"), suffix="", wide=False)
def getri(
    call: Call, n: Int, a: Pointer, lda: Int, pivots: Pointer, c: Pointer, ldc: Int, info: Pointer, batch: Int
) -> None:
    def invert(squares: list[Values], swaps: Values, inverses: list[Values], infos: Values) -> None:
        infos[...] = [_invert(*triple) for triple in zip(squares, swaps, inverses, strict=True)]

    results = _squares(call, c, n, ldc, batch, written=True), vector(info, _INT, batch).output
    call.compute(invert, _squares(call, a, n, lda, batch), _pivots(pivots, n, batch), *results)


@routine(each("matinvBatched"), suffix="", wide=False)
def matinv(call: Call, n: Int, a: Pointer, lda: Int, c: Pointer, ldc: Int, info: Pointer, batch: Int) -> None:
    def invert(squares: list[Values], inverses: list[Values], infos: Values) -> None:
        for index, (square, inverse) in enumerate(zip(squares, inverses, strict=True)):
            factors, swaps = square.copy(), np.zeros(n, _INT)
            factor_lu(factors, swaps)
            infos[index] = _invert(factors, swaps, inverse)

    call.compute(
        invert,
        _squares(call, a, n, lda, batch),
        _squares(call, c, n, ldc, batch, written=True),
        vector(info, _INT, batch).output,
    )


@routine(each("geqrfBatched"), suffix="", wide=False)
def geqrf(call: Call, m: Int, n: Int, a: Pointer, lda: Int, tau: Pointer, info: Out[Int], batch: Int) -> None:
    def factor(matrices: list[Values], scales: list[Values]) -> None:
        for pair in zip(matrices, scales, strict=True):
            factor_qr(*pair)

    call.compute(
        factor, Pointed(call.matrix(a, m, n, lda).output, batch), Pointed(call.vector(tau, min(m, n), 1).output, batch)
    )
    info.set(0)


@routine(each("gelsBatched"), suffix="", wide=False)
def gels(
    call: Call, operation: Operation, m: Int, n: Int, columns: Int, a: Pointer, lda: Int, c: Pointer, ldc: Int,
    info: Out[Int], device_info: Pointer, batch: Int,
) -> None:  # fmt: skip
    if operation != "N" or m < n:
        raise Unsupported("like cuBLAS, vgpu solves only systems that are not transposed and have m >= n")

    def solve(matrices: list[Values], targets: list[Values], infos: Values | None) -> None:
        for index, (factors, target) in enumerate(zip(matrices, targets, strict=True)):
            tau = np.zeros(n, call.dtype)
            factor_qr(factors, tau)
            apply_q("L", "C", factors, tau, target)
            solve_triangular("L", "U", "N", 1, factors[:n], target[:n])
            if infos is not None:
                infos[index] = _first_zero_pivot(factors)

    operands = call.matrix(a, m, n, lda).output, call.matrix(c, m, columns, ldc).output
    infos = vector(device_info, _INT, batch).output if device_info else None
    if n and columns:
        call.compute(solve, *(Pointed(operand, batch) for operand in operands), infos)
    info.set(0)
