"""Batches of small factorisations and solves."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np

from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.libraries.blas.library import Result, refusal
from vgpu.libraries.blas.routines import HIP_OPERATIONS, BlasCall, choice, routine
from vgpu.libraries.calls import each
from vgpu.libraries.operands import Array, Pointed, vector
from vgpu.maths.blas import solved
from vgpu.maths.elements import Values
from vgpu.maths.lapack import apply_q, factor_lu, factor_qr, first_zero_pivot, invert_lu, solve_lu
from vgpu.server.types import Int, Out, Pointer

AnyOperation = Annotated[str, choice("operation", dict(enumerate("NTC")), HIP_OPERATIONS)]  # the routine checks it
_INT = np.dtype("i4")
_LARGEST_MATINV = 32


def _check(call: BlasCall, legal: Mapping[int, object], info: Out[Int] | None = None) -> None:
    """`legal` says whether each parameter is, by the number that cuBLAS reports it under, as LAPACK would."""
    wrong = next((-position for position, holds in legal.items() if not holds), 0)
    if info:
        info.set(wrong)
    if wrong:
        raise call.refuse(wrong, "is out of range")


def _pivots(address: int, n: int, batch: int, written: bool = False) -> Array | list[None]:
    return vector(address, _INT, n).repeated(batch, n)._replace(written=written) if address else [None] * batch


def _batch(call: BlasCall, address: int, m: int, n: int, leading: int, batch: int, written: bool = False) -> Pointed:
    return Pointed(call.matrix(address, m, n, leading)._replace(written=written), batch)


@routine(each("getrfBatched"), suffix="", wide=False, title="{letter}BATCHED_GETRF ")
def getrf(call: BlasCall, n: Int, a: Pointer, lda: Int, pivots: Pointer, infos: Pointer, batch: Int) -> None:
    def factor(squares: list[Values], swaps: Values, found: Values) -> None:
        found[...] = [factor_lu(*pair, by_modulus=True) for pair in zip(squares, swaps, strict=True)]

    _check(call, {1: n >= 0, 3: lda >= n, 6: batch >= 0})
    if n:
        results = _pivots(pivots, n, batch, written=True), vector(infos, _INT, batch).output
        call.compute(factor, _batch(call, a, n, n, lda, batch, written=True), *results)


@routine(each("getrsBatched"), suffix="", wide=False, title=None)
def getrs(
    call: BlasCall, operation: AnyOperation, n: Int, columns: Int, a: Pointer, lda: Int, pivots: Pointer,
    b: Pointer, ldb: Int, info: Out[Int], batch: Int,
) -> None:  # fmt: skip
    def solve(squares: list[Values], swaps: Values, targets: list[Values]) -> None:
        for triple in zip(squares, swaps, targets, strict=True):
            solve_lu(operation, *triple)

    _check(call, {1: operation, 2: n >= 0, 3: columns >= 0, 5: lda >= max(n, 1), 8: ldb >= max(n, 1)}, info)
    if n and columns:
        call.require_launch(batch, least=1)
        targets = _batch(call, b, n, columns, ldb, batch, written=True)
        call.compute(solve, _batch(call, a, n, n, lda, batch), _pivots(pivots, n, batch), targets)


@routine(each("getriBatched"), suffix="", wide=False, title="{letter}BATCHED_GETRI ")
def getri(
    call: BlasCall, n: Int, a: Pointer, lda: Int, pivots: Pointer, c: Pointer, ldc: Int, infos: Pointer, batch: Int
) -> None:
    def invert(squares: list[Values], swaps: Values, inverses: list[Values], found: Values) -> None:
        found[...] = [invert_lu(*triple) for triple in zip(squares, swaps, inverses, strict=True)]

    _check(call, {1: n >= 0, 3: lda >= n, 6: ldc >= n, 8: batch >= 0})
    if n:
        results = _batch(call, c, n, n, ldc, batch, written=True), vector(infos, _INT, batch).output
        call.compute(invert, _batch(call, a, n, n, lda, batch), _pivots(pivots, n, batch), *results)


@routine(each("matinvBatched"), suffix="", wide=False, title="{letter}BATCHED_MATINV ")
def matinv(call: BlasCall, n: Int, a: Pointer, lda: Int, c: Pointer, ldc: Int, infos: Pointer, batch: Int) -> None:
    def invert(squares: list[Values], inverses: list[Values], found: Values) -> None:
        for index, (square, inverse) in enumerate(zip(squares, inverses, strict=True)):
            factors, swaps = square.copy(), np.zeros(n, _INT)
            factor_lu(factors, swaps)
            found[index] = invert_lu(factors, swaps, inverse)

    _check(call, {1: n >= 0, 3: lda >= n, 5: ldc >= n, 7: batch >= 0})
    require(n <= _LARGEST_MATINV, f"the matrices may have at most {_LARGEST_MATINV} rows")
    if n:
        results = _batch(call, c, n, n, ldc, batch, written=True), vector(infos, _INT, batch).output
        call.compute(invert, _batch(call, a, n, n, lda, batch), *results)


@routine(each("geqrfBatched"), suffix="", wide=False, title=None)
def geqrf(call: BlasCall, m: Int, n: Int, a: Pointer, lda: Int, tau: Pointer, info: Out[Int], batch: Int) -> None:
    def factor(matrices: list[Values], scales: list[Values]) -> None:
        for pair in zip(matrices, scales, strict=True):
            factor_qr(*pair)

    _check(call, {1: m >= 0, 2: n >= 0, 4: lda >= max(m, 1), 7: batch >= 0}, info)
    scales = Pointed(call.vector(tau, min(m, n), 1).output, batch)
    call.compute(factor, _batch(call, a, m, n, lda, batch, written=True), scales)


@routine(each("gelsBatched"), suffix="", wide=False, title=None)
def gels(
    call: BlasCall, operation: AnyOperation, m: Int, n: Int, columns: Int, a: Pointer, lda: Int, c: Pointer, ldc: Int,
    info: Out[Int], infos: Pointer, batch: Int,
) -> None:  # fmt: skip
    def solve(matrices: list[Values], targets: list[Values], found: Values | None) -> None:
        for index, (factors, target) in enumerate(zip(matrices, targets, strict=True)):
            tau = np.zeros(n, call.dtype)
            factor_qr(factors, tau)
            apply_q("L", "C", factors, tau, target)
            target[:n] = solved("L", "U", "N", factors[:n], target[:n])
            if found is not None:
                found[index] = first_zero_pivot(factors)

    _check(call, {1: m >= 0, 2: columns >= 0, 3: n >= 0, 5: lda >= max(m, 1), 7: ldc >= max(m, 1), 8: batch >= 0}, info)
    if not m or not n:
        return
    if operation != "N" or m < n:
        reason = "only systems that are not transposed and have m >= n are solved"
        raise Unsupported(reason) if call.is_amd else refusal(Result.NOT_SUPPORTED, call.thread, reason)
    operands = _batch(call, a, m, n, lda, batch, written=True), _batch(call, c, m, columns, ldc, batch, written=True)
    call.compute(solve, *operands, vector(infos, _INT, batch).output if infos else None)
