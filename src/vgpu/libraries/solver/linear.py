"""LU, Cholesky, LDL and QR. Each routine of the 64-bit API names its types; its older twin has them in its name."""

import numpy as np

from vgpu.device.status import DeviceError, LibraryError, Status, require
from vgpu.libraries.calls import Call, each
from vgpu.libraries.operands import Array, Pointed, matrix, vector
from vgpu.libraries.solver.library import (
    WRONG_TYPES,
    DataType,
    Diagonal,
    Fill,
    Operation,
    Side,
    alike,
    by_kind,
    check,
    holds,
    infos,
    refuse_unless,
    reporting,
    routine,
    store_infos,
    tell,
)  # fmt: skip
from vgpu.maths.blas import triangle
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.lapack import apply_q, factor_lu, factor_qr, lapack, solve_lu
from vgpu.server.types import Int, Long, Pointer, Size

_TYPE_NOT_SUPPORTED = 8


def _fault() -> None:
    raise DeviceError(Status.ILLEGAL_ADDRESS, "a size is negative, with which getrf faults on a card")


def _factor_overlapping(a: Values, pivots: Values | None) -> int:
    """A card factorises it all the same, and tells only through `info` that the leading dimension is too small."""
    factors = a.copy()
    factor_lu(factors, pivots)
    for column, values in zip(a.T, factors.T, strict=True):
        column[...] = values
    return -4


@routine("Xgetrf", "options m n kind a lda compute *")
def getrf_typed(
    call: Call, options: Pointer, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long, pivots: Pointer,
    compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    """As on a card, the arithmetic has the matrix's type, whatever `compute` says."""
    refuse_unless(call, info, alike(kind), WRONG_TYPES)
    if min(m, n) < 0:
        return call.compute(_fault)
    swaps = vector(pivots, call.index_type, min(m, n)).output if pivots else None
    factor = factor_lu if holds(lda, m) else _factor_overlapping
    reporting(call, info, factor, Array(a, kind, (m, n), (1, lda)).output, swaps)


@routine(each("getrf"), "m n a lda *")
def getrf(call: Call, m: Int, n: Int, a: Pointer, lda: Int, work: Pointer, pivots: Pointer, info: Pointer) -> None:
    getrf_typed(call, 0, m, n, call.dtype, a, lda, pivots, call.dtype, 0, 0, 0, 0, info)


@routine("Xgetrs")
def getrs_typed(
    call: Call, options: Pointer, operation: Operation, n: Long, columns: Long, kind: DataType, a: Pointer, lda: Long,
    pivots: Pointer, b_kind: DataType, b: Pointer, ldb: Long, info: Pointer,
) -> None:  # fmt: skip
    """A card writes `info` only if there is something to solve."""
    require(alike(kind, b_kind), WRONG_TYPES)
    require(operation, "the operation is not valid")
    swaps = vector(pivots, call.index_type, n) if pivots else None
    operands = matrix(a, kind, n, n, lda), swaps, matrix(b, kind, n, columns, ldb).output
    if n and columns:
        reporting(call, info, solve_lu, operation, *operands)


@routine(each("getrs"))
def getrs(
    call: Call, operation: Operation, n: Int, columns: Int, a: Pointer, lda: Int, pivots: Pointer, b: Pointer, ldb: Int,
    info: Pointer,
) -> None:  # fmt: skip
    getrs_typed(call, 0, operation, n, columns, call.dtype, a, lda, pivots, call.dtype, b, ldb, info)


@routine(each("laswp"))
def laswp(call: Call, n: Int, a: Pointer, lda: Int, first: Int, last: Int, pivots: Pointer, step: Int) -> None:
    """It waits, since only the pivots tell how many rows there are."""
    swaps: list[tuple[int, int]] = []

    def read(given: Values) -> None:
        swaps.extend(zip(range(first - 1, last), (given - 1).tolist(), strict=True))

    def swap(rows: Values) -> None:
        for row, other in swaps if step >= 0 else reversed(swaps):
            rows[[row, other]] = rows[[other, row]]

    if n > 0 and first <= last:
        start = pivots + (first - 1) * abs(step) * call.index_type.itemsize
        call.compute(read, Array(start, call.index_type, (last - first + 1,), (abs(step),)), wait=True)
        require(np.min(swaps) >= 0, "rows and pivots count from 1")
        call.compute(swap, Array(a, call.dtype, (int(np.max(swaps)) + 1, n), (1, lda)).output)


def _store_triangle(a: Values, fill: str, values: Values) -> None:
    np.copyto(a, values, where=triangle(np.ones(a.shape, bool), fill))


def _factor_cholesky(fill: str, a: Values, stops_at_nan: bool) -> int:
    if not a.size:
        return 0
    result, info = lapack("potrf", a)(a, lower=fill == "L")
    _store_triangle(a, fill, result)
    lost = np.flatnonzero(np.isnan(result.diagonal()[: info - 1 if info else None]))  # LAPACK goes on past a NaN
    return int(lost[0] + 1 if lost.size and stops_at_nan else info)


def _invert_cholesky(fill: str, a: Values) -> None:
    """A card does not report a zero on the diagonal, but divides by it."""
    result, singular = lapack("potri", a)(a, lower=fill == "L")
    _store_triangle(a, fill, np.full_like(a, np.nan) if singular else result)


def _solve_cholesky(fill: str, factor: Values, b: Values) -> None:
    if b.size:
        b[...] = lapack("potrs", b)(factor, b, lower=fill == "L")[0]


def _square(fill: str, n: int, lda: int) -> dict[int, object]:
    return {1: fill, 2: n >= 0, 4: holds(lda, n)}


def _system(fill: str, n: int, columns: int, lda: int, ldb: int) -> dict[int, object]:
    return {1: fill, 2: n >= 0, 3: columns >= 0, 5: holds(lda, n), 7: holds(ldb, n)}


def _require_fill(fill: str) -> None:
    require(fill, "the fill mode is not valid")


@routine("Xpotrf", "options fill n kind a lda compute *", _require_fill)
def potrf_typed(
    call: Call, options: Pointer, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    """As on a card, `compute` is ignored, and only the lower form reports a NaN."""
    refuse_unless(call, info, alike(kind), WRONG_TYPES)
    check(call, info, _square(fill, n, lda))
    reporting(call, info, _factor_cholesky, fill, matrix(a, kind, n, n, lda).output, fill == "L")


@routine(each("potrf"), "fill n a lda *", _require_fill)
def potrf(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, work: Pointer, work_size: Int, info: Pointer) -> None:
    potrf_typed(call, 0, fill, n, call.dtype, a, lda, call.dtype, 0, 0, 0, 0, info)


@routine(each("potri"), "fill n a lda *")
def potri(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, work: Pointer, work_size: Int, info: Pointer) -> None:
    check(call, info, _square(fill, n, lda))
    if n:
        reporting(call, info, _invert_cholesky, fill, call.matrix(a, n, n, lda).output)


@routine(each("potrfBatched"))
def potrf_batched(call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, info: Pointer, batch: Int) -> None:
    def factor(squares: list[Values], statuses: Values) -> None:
        store_infos(statuses, [_factor_cholesky(fill, square, stops_at_nan=False) for square in squares])
        for square in squares if fill == "U" else ():  # the manual gives the other triangle to the routine
            _store_triangle(square, "L", square.conj().T)

    require(batch > 0, "the batch is empty")
    tell(call, info, 0, batch)
    check(call, info, _square(fill, n, lda), sign=1)
    if n:
        call.compute(factor, Pointed(call.matrix(a, n, n, lda).output, batch), infos(info, batch))
    else:
        tell(call, info, np.iinfo("i4").max, batch)


@routine("Xpotrs")
def potrs_typed(
    call: Call, options: Pointer, fill: Fill, n: Long, columns: Long, kind: DataType, a: Pointer, lda: Long,
    b_kind: DataType, b: Pointer, ldb: Long, info: Pointer,
) -> None:  # fmt: skip
    require(alike(kind, b_kind), WRONG_TYPES)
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

    check(call, info, _system(fill, n, columns, lda, ldb) | {3: columns == 1, 9: batch > 0}, sign=1)
    operands = call.matrix(a, n, n, lda), call.matrix(b, n, columns, ldb).output
    reporting(call, info, solve, *(Pointed(operand, batch) for operand in operands))


def _invert_triangle(fill: str, diagonal: str, a: Values) -> int:
    result, singular = lapack("trtri", a)(triangle(a, fill, diagonal), lower=fill == "L")
    _store_triangle(a, fill, result)
    return int(singular)


@routine("Xtrtri", "fill diagonal n kind a lda *")
def trtri_typed(
    call: Call, fill: Fill, diagonal: Diagonal, n: Long, kind: DataType, a: Pointer, lda: Long, work: Pointer,
    work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    """As on a card, a unit diagonal is written."""
    check(call, info, {1: fill, 2: diagonal, 3: n >= 0, 5: alike(kind), 6: holds(lda, n)})
    if not n:
        return tell(call, info, 0)
    reporting(call, info, _invert_triangle, fill, diagonal, matrix(a, kind, n, n, lda).output)


def _factor_indefinite(fill: str, a: Values, swaps: Values | None) -> int:
    if swaps is None:
        return _factor_in_order(a if fill == "L" else a.T)
    result, swaps[...], status = lapack("sytrf", a)(a, lower=fill == "L")
    _store_triangle(a, fill, result)
    return int(status)


def _factor_in_order(a: Values) -> int:
    """L D L', without pivoting, in the lower triangle. The upper form is its transpose, U' D U."""
    whole = np.tril(a) + np.tril(a, -1).T
    status = factor_lu(whole, None)
    _store_triangle(a, "L", whole)
    return status


@routine(each("sytrf"), "n a lda *")
def sytrf(
    call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, pivots: Pointer, work: Pointer, work_size: Int, info: Pointer
) -> None:
    check(call, info, _square(fill, n, lda) | {7: work_size > 0})
    swaps = vector(pivots, call.index_type, n).output if pivots else None
    if n:
        reporting(call, info, _factor_indefinite, fill, call.matrix(a, n, n, lda).output, swaps)


def _solve_indefinite(fill: str, factors: Values, given: Values | None, b: Values) -> None:
    if given is None and fill == "U":
        fill, factors = "L", factors.T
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
    if kind == b_kind:
        tell(call, info, 0)
    if not alike(kind, b_kind):
        raise LibraryError(_TYPE_NOT_SUPPORTED, WRONG_TYPES)
    check(call, info, {1: fill, 2: n >= 0, 3: columns >= 0, 6: holds(lda, n), 10: holds(ldb, n)})
    swaps = vector(pivots, call.index_type, n) if pivots else None
    operands = matrix(a, kind, n, n, lda), swaps, matrix(b, kind, n, columns, ldb).output
    reporting(call, info, _solve_indefinite, fill, *operands)


def _require_qr_types(kind: Dtype, tau_kind: Dtype, compute: Dtype) -> None:
    require(alike(kind, tau_kind, compute), WRONG_TYPES)


@routine("Xgeqrf", "options m n kind a lda tau_kind tau compute *", _require_qr_types)
def geqrf_typed(
    call: Call, options: Pointer, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long, tau_kind: DataType,
    tau: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    refuse_unless(call, info, alike(kind, tau_kind, compute), WRONG_TYPES)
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
    refuse_unless(call, info, n, "Q has no columns, which a card calls an internal error", Status.UNKNOWN)
    reporting(call, info, expand, call.matrix(a, m, n, lda).output, call.vector(tau, k, 1))


@routine(by_kind("ormqr", "unmqr"), "side operation m n k a lda tau c ldc *")
def ormqr(
    call: Call, side: Side, operation: Operation, m: Int, n: Int, k: Int, a: Pointer, lda: Int, tau: Pointer,
    c: Pointer, ldc: Int, work: Pointer, work_size: Int, info: Pointer,
) -> None:  # fmt: skip
    order, offered = m if side == "L" else n, ("N", "C") if call.dtype.kind == "c" else ("N", "T")
    sizes = {3: m >= 0, 4: n >= 0, 5: 0 <= k <= order, 7: holds(lda, order), 10: holds(ldc, m)}
    check(call, info, {2: operation in offered, 1: side, **sizes})
    operands = call.matrix(a, order, k, lda), call.vector(tau, k, 1), call.matrix(c, m, n, ldc).output
    reporting(call, info, apply_q, side, operation, *operands)
