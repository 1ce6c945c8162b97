"""Eigenvalues. A vector's sign or phase may differ from the card's."""

from collections.abc import Callable

import numpy as np

from vgpu.api.libraries.blas.arithmetic import mirrored, triangle
from vgpu.api.libraries.calls import Call
from vgpu.api.libraries.elements import Dtype, Values, real_of
from vgpu.api.libraries.lapack import lapack
from vgpu.api.libraries.operands import matrix, vector
from vgpu.api.libraries.solver import jacobi
from vgpu.api.libraries.solver.library import (
    DataType,
    Fill,
    Job,
    by_kind,
    check,
    holds,
    infos,
    require_types,
    routine,
    spoil,
    stacked,
)  # fmt: skip
from vgpu.api.libraries.solver.options import Options, OptionsHandle
from vgpu.api.types import Int, Long, Pointer, Size

Runner = Callable[[Values], jacobi.Outcome | None]


def _eigen(job: str, fill: str, runner: Runner | None, sorts: bool, square: Values, values: Values) -> int:
    stored = triangle(np.ones(square.shape, bool), fill)
    if runner and not np.isfinite(square[stored]).all():
        values[...], vectors, status = np.nan, np.full_like(square, np.nan), len(square) + 1
    elif runner and (outcome := runner(mirrored(square, fill, hermitian=True))):
        order = np.argsort(outcome.values, kind="stable") if sorts else slice(None)
        values[...], vectors = outcome.values[order], outcome.left[:, order]
        status = 0 if outcome.converged else len(square) + 1
    else:
        solve = lapack("heevd" if square.dtype.kind == "c" else "syevd", square)
        values[...], vectors, status = solve(square, compute_v=int(job == "V"), lower=int(fill == "L"))
    if job == "V":
        square[...] = vectors
    else:
        spoil(square, stored)
    return status


def _symmetric(
    call: Call, job: str, fill: str, n: int, kind: Dtype, a: int, lda: int, values: int, info: int,
    batch: int | None = None, options: Options | None = None,
) -> None:  # fmt: skip
    count = 1 if batch is None else batch
    check(call, info, {1: job, 2: fill, 3: n >= 0, 5: holds(lda, n), 11: count >= 0})
    runner = options.runner(jacobi.eigen, kind, batch is not None) if options else None
    sorts = not options or batch is None or options.sorts

    def solve(squares: Values, found: Values, statuses: Values) -> None:
        results = [_eigen(job, fill, runner, sorts, *each) if n else 0 for each in zip(squares, found, strict=True)]
        statuses[...] = results[: len(statuses)]

    operands = matrix(a, kind, n, n, lda), vector(values, real_of(kind), n)
    call.compute(solve, *(stacked(operand, count) for operand in operands), infos(info, count))


@routine("XsyevBatched", "options job fill n kind a lda value_kind values compute * batch")
def syev_batched_typed(
    call: Call, options: Pointer, job: Job, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer,
    host_size: Size, info: Pointer, batch: Long,
) -> None:  # fmt: skip
    require_types((value_kind, real_of(kind)), (compute, kind))
    _symmetric(call, job, fill, n, kind, a, lda, values, info, batch)


@routine("Xsyevd", "options job fill n kind a lda value_kind values compute *")
def syevd_typed(
    call: Call, options: Pointer, job: Job, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer,
    host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    require_types((value_kind, real_of(kind)), (compute, kind))
    _symmetric(call, job, fill, n, kind, a, lda, values, info)


@routine(by_kind("syevd", "heevd"), "job fill n a lda values *")
def syevd(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer,
) -> None:  # fmt: skip
    _symmetric(call, job, fill, n, call.dtype, a, lda, values, info)


@routine(by_kind("syevj", "heevj"), "job fill n a lda values * options")
def syevj(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer, options: OptionsHandle,
) -> None:  # fmt: skip
    _symmetric(call, job, fill, n, call.dtype, a, lda, values, info, None, options)


@routine(by_kind("syevjBatched", "heevjBatched"), "job fill n a lda values * options batch")
def syevj_batched(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer, options: OptionsHandle, batch: Int,
) -> None:  # fmt: skip
    _symmetric(call, job, fill, n, call.dtype, a, lda, values, info, batch, options)


def _general(a: Values, values: Values, vectors: Values | None, status: Values) -> None:
    """Real `values` hold the real parts, then the imaginary ones. A real matrix has LAPACK's packed vectors."""
    status[...] = 0 if np.isfinite(a).all() else len(a)
    if not a.size or status.any():
        return
    *parts, _, found, status[...] = lapack("geev", a)(a, compute_vl=0, compute_vr=int(vectors is not None))
    values[...] = np.concatenate(parts) if len(values) == len(a) * len(parts) else parts[0] + 1j * parts[1]
    if vectors is not None:
        vectors[...] = found
    spoil(a)


@routine(
    "Xgeev",
    "options job_left job_right n kind a lda value_kind values left_kind left ldl right_kind right ldr compute *",
)
def geev_typed(
    call: Call, options: Pointer, job_left: Job, job_right: Job, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, left_kind: DataType, left: Pointer, ldl: Long, right_kind: DataType,
    right: Pointer, ldr: Long, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size,
    info: Pointer,
) -> None:  # fmt: skip
    wanted = job_right == "V"
    require_types((real_of(value_kind) if kind.kind == "f" else value_kind, kind), (compute, kind))
    require_types((right_kind if wanted else kind, kind))
    check(call, info, {1: job_left == "N", 2: job_right, 3: n >= 0, 5: holds(lda, n), 10: holds(ldr, n * wanted)})
    found = vector(values, value_kind, n if value_kind.kind == "c" else 2 * n).output
    vectors = matrix(right, kind, n, n, ldr).output if wanted else None
    call.compute(_general, matrix(a, kind, n, n, lda).output, found, vectors, infos(info))
