"""Singular values. A vector's sign or phase may differ from the card's."""

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.calls import Call, each
from vgpu.libraries.operands import Array, matrix, vector
from vgpu.libraries.solver.library import (
    WRONG_TYPES,
    DataType,
    Job,
    alike,
    check,
    holds,
    infos,
    refuse_unless,
    reporting,
    require_sizes,
    routine,
    stacked,
    tell,
)
from vgpu.libraries.solver.options import Options, OptionsHandle, Runner
from vgpu.maths import jacobi
from vgpu.maths.elements import Dtype, Values, real_of
from vgpu.maths.spectral import fill_with_nans, svd, svd_into
from vgpu.server.types import Char, Int, Long, Pointer, Size

_ALL, _SOME, _OVERWRITE, _NONE = b"ASON"
_LARGEST_IN_A_BATCH = 32
_TOO_WIDE = "the matrix has more columns than rows"


def _vectors(address: int, like: Array, rows: int, columns: int, leading: int) -> Array:
    return Array(address, like.dtype, (rows, columns), (1, leading)).output


def _require_types(kind: Dtype, value_kind: Dtype, u_kind: Dtype, vt_kind: Dtype, compute: Dtype) -> None:
    require(alike(kind, u_kind, vt_kind, compute) and value_kind == real_of(kind), WRONG_TYPES)


def _check_size(m: int, n: int, kind: Dtype, value_kind: Dtype, u_kind: Dtype, vt_kind: Dtype, compute: Dtype) -> None:
    _require_types(kind, value_kind, u_kind, vt_kind, compute)
    require(m >= n or not m, _TOO_WIDE)


@routine(
    "Xgesvd",
    "options job_u job_vt m n kind a lda value_kind values u_kind u ldu vt_kind vt ldvt compute *",
    _check_size,
)
def gesvd_typed(
    call: Call, options: Pointer, job_u: Char, job_vt: Char, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, u_kind: DataType, u: Pointer, ldu: Long, vt_kind: DataType, vt: Pointer,
    ldvt: Long, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    _require_types(kind, value_kind, u_kind, vt_kind, compute)
    counts = {_ALL: (m, n), _SOME: (n, n), _OVERWRITE: (n, n), _NONE: (0, 0)}
    jobs = {1: job_u in counts, 2: job_vt in counts and not job_u == job_vt == _OVERWRITE}
    sides = {9: holds(ldu, m * (job_u in (_ALL, _SOME))), 11: holds(ldvt, n * (job_vt in (_ALL, _SOME)))}
    check(call, info, {**jobs, 3: m >= 0, 4: n >= 0, 6: holds(lda, m), **sides})
    if not m or not n:
        return tell(call, info, 0)
    refuse_unless(call, info, m >= n, _TOO_WIDE)
    source = matrix(a, kind, m, n, lda).output
    left = source if job_u == _OVERWRITE else _vectors(u, source, m, counts[job_u][0], ldu)
    right = _vectors(a, source, n, n, lda) if job_vt == _OVERWRITE else _vectors(vt, source, counts[job_vt][1], n, ldvt)
    reporting(call, info, svd_into, source, vector(values, value_kind, n).output, left, right)


@routine(each("gesvd"), "m n *")
def gesvd(
    call: Call, job_u: Char, job_vt: Char, m: Int, n: Int, a: Pointer, lda: Int, values: Pointer, u: Pointer, ldu: Int,
    vt: Pointer, ldvt: Int, work: Pointer, work_size: Int, real_work: Pointer, info: Pointer,
) -> None:  # fmt: skip
    kind = call.dtype
    arrays = kind, a, lda, real_of(kind), values, kind, u, ldu, kind, vt, ldvt
    gesvd_typed(call, 0, job_u, job_vt, m, n, *arrays, kind, 0, 0, 0, 0, info)


def _by_jacobi(
    runner: Runner, sorts: bool, batched: bool, a: Values, values: Values, left: Values, right: Values
) -> int:
    if np.isfinite(a).all() and (outcome := runner(a)):
        found, u, v = outcome.values, outcome.left.copy(), outcome.right.copy()
        order = np.argsort(-found, kind="stable") if sorts else np.arange(len(found))
        values[...], u[:, : len(order)], v[:, : len(order)] = found[order], u[:, order], v[:, order]
        failed = outcome.failed
    else:
        u, values[...], v, status = svd(a, max(left.shape[1], right.shape[1]) > len(values))
        failed = bool(status) and not batched
    if not batched or a.shape[0] != a.shape[1]:  # a card keeps the square matrices of a batch
        fill_with_nans(a)
    left[...], right[...] = u[:, : left.shape[1]], v[:, : right.shape[1]]
    return len(values) + 1 if failed else 0


def _submit_jacobi(
    call: Call, options: Options, batch: int | None, info: int, source: Array, values: int, *sides: Array
) -> None:
    count, batched = 1 if batch is None else batch, batch is not None
    runner, sorts = options.runner(jacobi.singular, call.dtype, batched), options.sorts or not batched

    def solve(statuses: Values, *stacks: Values) -> None:
        results = [_by_jacobi(runner, sorts, batched, *item) for item in zip(*stacks, strict=True)]
        statuses[...] = results[: len(statuses)]

    operands = source, vector(values, real_of(call.dtype), min(source.shape)), *sides
    if count and min(source.shape):
        call.compute(solve, infos(info, count), *(stacked(operand, count) for operand in operands))
    elif batched:
        tell(call, info, 0)


@routine(each("gesvdj"), "job economy m n a lda values u ldu v ldv * options", lambda m, n: require_sizes(m, n))
def gesvdj(
    call: Call, job: Job, economy: Int, m: Int, n: Int, a: Pointer, lda: Int, values: Pointer, u: Pointer, ldu: Int,
    v: Pointer, ldv: Int, work: Pointer, work_size: Int, info: Pointer, options: OptionsHandle,
) -> None:  # fmt: skip
    check(call, info, {1: job, 3: m >= 0, 4: n >= 0, 6: holds(lda, m), 9: holds(ldu, m), 11: holds(ldv, n)})
    source, least = call.matrix(a, m, n, lda), min(m, n)
    left, right = (0, 0) if job == "N" else (least, least) if economy else (m, n)
    _submit_jacobi(
        call, options, None, info, source, values, _vectors(u, source, m, left, ldu), _vectors(v, source, n, right, ldv)
    )


@routine(each("gesvdjBatched"), "job m n a lda values u ldu v ldv * options batch")
def gesvdj_batched(
    call: Call, job: Job, m: Int, n: Int, a: Pointer, lda: Int, values: Pointer, u: Pointer, ldu: Int,
    v: Pointer, ldv: Int, work: Pointer, work_size: Int, info: Pointer, options: OptionsHandle, batch: Int,
) -> None:  # fmt: skip
    sizes = {2: 0 <= m <= _LARGEST_IN_A_BATCH, 3: 0 <= n <= _LARGEST_IN_A_BATCH}
    check(call, info, {1: job, **sizes, 5: holds(lda, m), 8: holds(ldu, m), 10: holds(ldv, n), 15: batch >= 0})
    source, (left, right) = call.matrix(a, m, n, lda), (0, 0) if job == "N" else (m, n)
    sides = _vectors(u, source, m, left, ldu), _vectors(v, source, n, right, ldv)
    _submit_jacobi(call, options, batch, info, source, values, *sides)
