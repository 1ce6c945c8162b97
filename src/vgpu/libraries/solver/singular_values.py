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
    store_infos,
    tell,
)
from vgpu.libraries.solver.options import Options, OptionsHandle, Runner
from vgpu.maths import jacobi
from vgpu.maths.elements import Dtype, Values, real_of
from vgpu.maths.spectral import fill_with_nans, svd, svd_into
from vgpu.server.types import Char, Double, Int, Long, Pointer, Ref, Size

_ALL, _SOME, _OVERWRITE, _NONE = b"ASON"
_LARGEST_IN_A_BATCH = 32
_TOO_WIDE = "the matrix has more columns than rows"


def _vectors(address: int, like: Array, rows: int, columns: int, leading: int) -> Array:
    return Array(address, like.dtype, (rows, columns), (1, leading)).output


def _columns_wanted(job: str, economy: int, m: int, n: int) -> tuple[int, int]:
    """Of U and of V."""
    if job == "N":
        return 0, 0
    return (min(m, n), min(m, n)) if economy else (m, n)


def _sides_into(a: Values, values: Values, left: Values, right: Values) -> int:
    """Writes as many values, and as many columns of U and of V, as there is room for."""
    u, found, v, status = svd(a, max(left.shape[1], right.shape[1]) > min(a.shape))
    values[...], left[...], right[...] = found[: len(values)], u[:, : left.shape[1]], v[:, : right.shape[1]]
    return status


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
    apart = _ALL, _SOME  # the jobs that write their vectors into an array of their own
    sides = {9: holds(ldu, m if job_u in apart else 0), 11: holds(ldvt, n if job_vt in apart else 0)}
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


@routine(
    "Xgesvdp",
    "options job economy m n kind a lda value_kind values u_kind u ldu vt_kind v ldv compute *",
    _require_types,
)
def gesvdp_typed(
    call: Call, options: Pointer, job: Job, economy: Int, m: Long, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, u_kind: DataType, u: Pointer, ldu: Long, vt_kind: DataType, v: Pointer,
    ldv: Long, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size, info: Pointer,
    perturbation: Ref[Double],
) -> None:  # fmt: skip
    """A card perturbs a matrix that is nearly singular, and tells by how much. LAPACK need not."""

    def solve(source: Values, found: Values, left: Values, right: Values) -> int:
        status = _sides_into(source, found, left, right)
        if m >= n:  # a card works on a transposed copy of a wide matrix
            fill_with_nans(source)
        return status

    _require_types(kind, value_kind, u_kind, vt_kind, compute)
    require_sizes(m, n)
    check(call, info, {1: job, 6: holds(lda, m), 9: holds(ldu, m), 11: holds(ldv, n)})
    perturbation.set_if_given(0)
    if not m or not n:
        return tell(call, info, 0)
    source = matrix(a, kind, m, n, lda).output
    left, right = _columns_wanted(job, economy, m, n)
    sides = _vectors(u, source, m, left, ldu), _vectors(v, source, n, right, ldv)
    reporting(call, info, solve, source, vector(values, value_kind, min(m, n)).output, *sides)


@routine(
    each("gesvdaStridedBatched"),
    "job rank m n a lda a_stride values stride u ldu u_stride v ldv v_stride * batch",
    lambda n: require_sizes(n),
)
def gesvda(
    call: Call, job: Job, rank: Int, m: Int, n: Int, a: Pointer, lda: Int, a_stride: Long, values: Pointer,
    stride: Long, u: Pointer, ldu: Int, u_stride: Long, v: Pointer, ldv: Int, v_stride: Long, work: Pointer,
    work_size: Int, info: Pointer, residuals: Pointer, batch: Int,
) -> None:  # fmt: skip
    """A card approximates the largest values, and tells how well. These are exact, so the residuals are 0."""

    def solve(statuses: Values, norms: Values, *stacks: Values) -> None:
        store_infos(statuses, [_sides_into(*item) for item in zip(*stacks, strict=True)])

    sizes = {2: 0 <= rank <= n, 3: m >= n, 6: holds(lda, m), 11: holds(ldu, m), 14: holds(ldv, n), 20: batch >= 0}
    check(call, info, {1: job, **sizes})
    if not rank or not batch:
        return tell(call, info, 0)
    source, wanted = call.matrix(a, m, n, lda), rank if job == "V" else 0
    found = vector(values, real_of(call.dtype), rank).repeated(batch, stride).output
    left = _vectors(u, source, m, wanted, ldu).repeated(batch, u_stride)
    right = _vectors(v, source, n, wanted, ldv).repeated(batch, v_stride)
    norms = vector(residuals, np.dtype("f8"), batch)._replace(written=True, on_host=True) if residuals else None
    call.compute(solve, infos(info, batch), norms, source.repeated(batch, a_stride), found, left, right)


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
        store_infos(statuses, results)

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
    source, (left, right) = call.matrix(a, m, n, lda), _columns_wanted(job, economy, m, n)
    sides = _vectors(u, source, m, left, ldu), _vectors(v, source, n, right, ldv)
    _submit_jacobi(call, options, None, info, source, values, *sides)


@routine(each("gesvdjBatched"), "job m n a lda values u ldu v ldv * options batch")
def gesvdj_batched(
    call: Call, job: Job, m: Int, n: Int, a: Pointer, lda: Int, values: Pointer, u: Pointer, ldu: Int,
    v: Pointer, ldv: Int, work: Pointer, work_size: Int, info: Pointer, options: OptionsHandle, batch: Int,
) -> None:  # fmt: skip
    sizes = {2: 0 <= m <= _LARGEST_IN_A_BATCH, 3: 0 <= n <= _LARGEST_IN_A_BATCH}
    check(call, info, {1: job, **sizes, 5: holds(lda, m), 8: holds(ldu, m), 10: holds(ldv, n), 15: batch >= 0})
    source, (left, right) = call.matrix(a, m, n, lda), _columns_wanted(job, False, m, n)
    sides = _vectors(u, source, m, left, ldu), _vectors(v, source, n, right, ldv)
    _submit_jacobi(call, options, batch, info, source, values, *sides)
