"""LU, Cholesky, LDL and QR. Each routine of the 64-bit API names its types; its older twin has them in its name."""

import numpy as np

from vgpu.api.libraries.blas.arithmetic import triangle
from vgpu.api.libraries.calls import Call, each
from vgpu.api.libraries.elements import Values
from vgpu.api.libraries.lapack import apply_q, factor_lu, factor_qr, lapack, solve_lu
from vgpu.api.libraries.operands import Pointed, matrix, vector
from vgpu.api.libraries.solver.library import (
    DataType,
    Fill,
    Operation,
    Side,
    by_kind,
    check,
    first_wrong,
    holds,
    infos,
    reporting,
    require_types,
    routine,
)  # fmt: skip
from vgpu.api.types import Int, Long, Pointer, Size
from vgpu.device.status import require


@routine("Xgetrf", "options m n kind a lda compute *")
def getrf_typed(
    call: Call, options: Pointer, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long, pivots: Pointer,
    compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    require_types((compute, kind))
    if first_wrong(call, info, {1: m >= 0, 2: n >= 0, 4: holds(lda, m)}):
        return  # a card tells this only through `info`
    swaps = vector(pivots, call.index_type, min(m, n)).output if pivots else None
    reporting(call, info, factor_lu, matrix(a, kind, m, n, lda).output, swaps)


@routine(each("getrf"), "m n a lda *")
def getrf(call: Call, m: Int, n: Int, a: Pointer, lda: Int, work: Pointer, pivots: Pointer, info: Pointer) -> None:
    getrf_typed(call, 0, m, n, call.dtype, a, lda, pivots, call.dtype, 0, 0, 0, 0, info)


@routine("Xgetrs")
def getrs_typed(
    call: Call, options: Pointer, operation: Operation, n: Long, columns: Long, kind: DataType, a: Pointer, lda: Long,
    pivots: Pointer, b_kind: DataType, b: Pointer, ldb: Long, info: Pointer,
) -> None:  # fmt: skip
    require_types((b_kind, kind))
    check(call, info, {1: operation, 2: n >= 0, 3: columns >= 0, 5: holds(lda, n), 8: holds(ldb, n)})
    swaps = vector(pivots, call.index_type, n) if pivots else None
    operands = matrix(a, kind, n, n, lda), swaps, matrix(b, kind, n, columns, ldb).output
    reporting(call, info, solve_lu, operation, *operands)


@routine(each("getrs"))
def getrs(
    call: Call, operation: Operation, n: Int, columns: Int, a: Pointer, lda: Int, pivots: Pointer, b: Pointer, ldb: Int,
    info: Pointer,
) -> None:  # fmt: skip
    getrs_typed(call, 0, operation, n, columns, call.dtype, a, lda, pivots, call.dtype, b, ldb, info)


def _store_triangle(a: Values, fill: str, values: Values) -> None:
    np.copyto(a, values, where=triangle(np.ones(a.shape, bool), fill))


def _factor_cholesky(fill: str, a: Values) -> int:
    if not a.size:
        return 0
    result, info = lapack("potrf", a)(a, lower=fill == "L")
    _store_triangle(a, fill, result)
    lost = np.flatnonzero(np.isnan(result.diagonal()[: info - 1 if info else None]))  # LAPACK goes on past a NaN
    return int(lost[0] + 1 if lost.size else info)


def _invert_cholesky(fill: str, a: Values) -> int:
    if not a.size:
        return 0
    result, info = lapack("potri", a)(a, lower=fill == "L")
    _store_triangle(a, fill, result)
    return int(info)


def _solve_cholesky(fill: str, factor: Values, b: Values) -> None:
    if b.size:
        b[...] = lapack("potrs", b)(factor, b, lower=fill == "L")[0]


def _square(fill: str, n: int, lda: int) -> dict[int, object]:
    return {1: fill, 2: n >= 0, 4: holds(lda, n)}


def _system(fill: str, n: int, columns: int, lda: int, ldb: int) -> dict[int, object]:
    return {1: fill, 2: n >= 0, 3: columns >= 0, 5: holds(lda, n), 7: holds(ldb, n)}


@routine("Xpotrf", "options fill n kind a lda compute *")
def potrf_typed(
    call: Call, options: Pointer, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    require_types((compute, kind))
    check(call, info, _square(fill, n, lda))
    reporting(call, info, _factor_cholesky, fill, matrix(a, kind, n, n, lda).output)


@routine(each("potrf"), "fill n a lda *")
def potrf(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, work: Pointer, work_size: Int, info: Pointer) -> None:
    potrf_typed(call, 0, fill, n, call.dtype, a, lda, call.dtype, 0, 0, 0, 0, info)


@routine(each("potri"), "fill n a lda *")
def potri(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, work: Pointer, work_size: Int, info: Pointer) -> None:
    check(call, info, _square(fill, n, lda))
    reporting(call, info, _invert_cholesky, fill, call.matrix(a, n, n, lda).output)


@routine(each("potrfBatched"))
def potrf_batched(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, info: Pointer, batch: Int) -> None:
    def factor(squares: list[Values], statuses: Values) -> None:
        statuses[...] = [_factor_cholesky(fill, square) for square in squares][: len(statuses)]

    check(call, info, _square(fill, n, lda) | {6: batch > 0})
    call.compute(factor, Pointed(call.matrix(a, n, n, lda).output, batch), infos(info, batch))


@routine("Xpotrs")
def potrs_typed(
    call: Call, options: Pointer, fill: Fill, n: Long, columns: Long, kind: DataType, a: Pointer, lda: Long,
    b_kind: DataType, b: Pointer, ldb: Long, info: Pointer,
) -> None:  # fmt: skip
    require_types((b_kind, kind))
    check(call, info, _system(fill, n, columns, lda, ldb))
    reporting(call, info, _solve_cholesky, fill, matrix(a, kind, n, n, lda), matrix(b, kind, n, columns, ldb).output)


@routine(each("potrs"))
def potrs(
    call: Call, fill: Fill, n: Int, columns: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int, info: Pointer
) -> None:
    potrs_typed(call, 0, fill, n, columns, call.dtype, a, lda, call.dtype, b, ldb, info)


@routine(each("potrsBatched"))
def potrs_batched(
    call: Call, fill: Fill, n: Int, columns: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int, info: Pointer, batch: Int
) -> None:
    def solve(factors: list[Values], targets: list[Values]) -> None:
        for pair in zip(factors, targets, strict=True):
            _solve_cholesky(fill, *pair)

    check(call, info, _system(fill, n, columns, lda, ldb) | {3: 0 <= columns <= 1, 9: batch >= 0})
    operands = call.matrix(a, n, n, lda), call.matrix(b, n, columns, ldb).output
    reporting(call, info, solve, *(Pointed(operand, batch) for operand in operands))


def _factor_indefinite(fill: str, a: Values, swaps: Values | None) -> int:
    if swaps is None:
        return _factor_in_order(a if fill == "L" else a[::-1, ::-1])
    if not a.size:
        return 0
    result, swaps[...], status = lapack("sytrf", a)(a, lower=fill == "L")
    _store_triangle(a, fill, result)
    return int(status)


def _factor_in_order(a: Values) -> int:
    """L D L', without pivoting, in the lower triangle."""
    whole = np.tril(a) + np.tril(a, -1).T
    status = factor_lu(whole, None)
    _store_triangle(a, "L", whole)
    return status


@routine(each("sytrf"), "n a lda *")
def sytrf(
    call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, pivots: Pointer, work: Pointer, work_size: Int, info: Pointer
) -> None:
    check(call, info, _square(fill, n, lda))
    swaps = vector(pivots, call.index_type, n).output if pivots else None
    reporting(call, info, _factor_indefinite, fill, call.matrix(a, n, n, lda).output, swaps)


def _solve_indefinite(fill: str, factors: Values, given: Values | None, b: Values) -> None:
    if b.size:
        swaps = np.arange(1, len(b) + 1) if given is None else given
        # LAPACK trusts its pivots. The negative ones, of 2x2 blocks, must come in pairs.
        negative = np.flatnonzero(swaps < 0)
        paired = len(negative) % 2 == 0 and (negative[1::2] - negative[::2] == 1).all()
        require(
            paired and swaps.all() and -len(b) <= swaps.min() <= swaps.max() <= len(b), "the pivots are not sytrf's"
        )
        b[...] = lapack("sytrs", b)(factors, swaps.astype("i4"), b, lower=fill == "L")[0]


@routine("Xsytrs", "fill n columns kind a lda pivots b_kind b ldb *")
def sytrs_typed(
    call: Call, fill: Fill, n: Long, columns: Long, kind: DataType, a: Pointer, lda: Long, pivots: Pointer,
    b_kind: DataType, b: Pointer, ldb: Long, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size,
    info: Pointer,
) -> None:  # fmt: skip
    require_types((b_kind, kind))
    check(call, info, _system(fill, n, columns, lda, ldb))
    swaps = vector(pivots, call.index_type, n) if pivots else None
    operands = matrix(a, kind, n, n, lda), swaps, matrix(b, kind, n, columns, ldb).output
    reporting(call, info, _solve_indefinite, fill, *operands)


@routine("Xgeqrf", "options m n kind a lda tau_kind tau compute *")
def geqrf_typed(
    call: Call, options: Pointer, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long, tau_kind: DataType,
    tau: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    require_types((tau_kind, kind), (compute, kind))
    check(call, info, {1: m >= 0, 2: n >= 0, 4: holds(lda, m)})
    reporting(call, info, factor_qr, matrix(a, kind, m, n, lda).output, vector(tau, kind, min(m, n)).output)


@routine(each("geqrf"), "m n a lda *")
def geqrf(
    call: Call, m: Int, n: Int, a: Pointer, lda: Int, tau: Pointer, work: Pointer, work_size: Int, info: Pointer
) -> None:
    geqrf_typed(call, 0, m, n, call.dtype, a, lda, call.dtype, tau, call.dtype, 0, 0, 0, 0, info)


@routine(by_kind("orgqr", "ungqr"), "m n k a lda tau *")
def orgqr(
    call: Call, m: Int, n: Int, k: Int, a: Pointer, lda: Int, tau: Pointer, work: Pointer, work_size: Int, info: Pointer
) -> None:
    def expand(reflectors: Values, scales: Values) -> None:
        q = np.eye(m, n, dtype=call.dtype)
        apply_q("L", "N", reflectors[:, :k], scales, q)
        reflectors[...] = q

    check(call, info, {1: m >= 0, 2: 0 <= n <= m, 3: 0 <= k <= n, 5: holds(lda, m)})
    reporting(call, info, expand, call.matrix(a, m, n, lda).output, call.vector(tau, k, 1))


@routine(by_kind("ormqr", "unmqr"), "side operation m n k a lda tau c ldc *")
def ormqr(
    call: Call, side: Side, operation: Operation, m: Int, n: Int, k: Int, a: Pointer, lda: Int, tau: Pointer,
    c: Pointer, ldc: Int, work: Pointer, work_size: Int, info: Pointer,
) -> None:  # fmt: skip
    order, offered = m if side == "L" else n, ("N", "C") if call.dtype.kind == "c" else ("N", "T", "C")
    sizes = {3: m >= 0, 4: n >= 0, 5: 0 <= k <= order, 7: holds(lda, order), 10: holds(ldc, m)}
    check(call, info, {1: side, 2: operation in offered, **sizes})
    operands = call.matrix(a, order, k, lda), call.vector(tau, k, 1), call.matrix(c, m, n, ldc).output
    reporting(call, info, apply_q, side, operation, *operands)
