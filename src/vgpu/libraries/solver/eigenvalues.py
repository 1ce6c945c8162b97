"""Eigenvalues. A vector's sign or phase may differ from the card's."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import Call
from vgpu.libraries.operands import matrix, vector
from vgpu.libraries.solver.library import (
    WRONG_TYPES,
    DataType,
    Fill,
    Job,
    Problem,
    alike,
    by_kind,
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
from vgpu.libraries.solver.options import OptionsHandle, Runner
from vgpu.maths import jacobi
from vgpu.maths.blas import mirrored
from vgpu.maths.elements import Dtype, Values, real_of
from vgpu.maths.spectral import (
    fill_with_nans,
    general_eigen,
    generalised_eigen,
    stored_part,
    symmetric_eigen,
    tridiagonal_form,
)
from vgpu.server.accepted import Choice
from vgpu.server.types import Int, Long, Pointer, Size

Wanted = Annotated[bool, Choice("job", {0: False, 1: True}, otherwise=0)]


def _by_jacobi(
    job: str, fill: str, square: Values, values: Values, runner: Runner, sorts: bool, batched: bool
) -> tuple[Values, int]:
    if not np.isfinite(square[stored_part(square, fill)]).all():
        return symmetric_eigen(job, fill, square, values)[0], 0 if batched else len(square) + 1
    outcome = runner(mirrored(square, fill, hermitian=True))
    if not outcome:
        return symmetric_eigen(job, fill, square, values)
    order = np.argsort(outcome.values, kind="stable") if sorts else slice(None)
    values[...] = outcome.values[order]
    return outcome.left[:, order], len(square) + 1 if outcome.failed else 0


def _symmetric(
    call: Call, job: str, fill: str, n: int, kind: Dtype, a: int, lda: int, values: int, info: int, batch: int = 1,
    method: Callable[..., tuple[Values, int]] = symmetric_eigen, destroys: bool = True,
) -> None:  # fmt: skip
    def solve_one(square: Values, found: Values) -> int:
        vectors, status = method(job, fill, square, found)
        if job == "V":
            square[...] = vectors
        elif destroys:
            fill_with_nans(square, stored_part(square, fill))
        return status

    def solve(squares: Values, found: Values, statuses: Values) -> None:
        store_infos(statuses, [solve_one(*each) for each in zip(squares, found, strict=True)])

    operands = matrix(a, kind, n, n, lda), vector(values, real_of(kind), n)
    if n:
        call.compute(solve, *(stacked(operand, batch) for operand in operands), infos(info, batch))
    else:
        tell(call, info, 0)


def _valid(job: str, fill: str, n: int, lda: int) -> dict[int, object]:
    return {1: job, 2: fill, 3: n >= 0, 5: holds(lda, n)}


def _require_size(n: int) -> None:
    require_sizes(n)


def _fit(kind: Dtype, value_kind: Dtype, compute: Dtype) -> bool:
    return alike(kind, compute) and value_kind == real_of(kind)


def _require_types(kind: Dtype, value_kind: Dtype, compute: Dtype) -> None:
    require(_fit(kind, value_kind, compute), WRONG_TYPES)


@routine("XsyevBatched", "options job fill n kind a lda value_kind values compute * batch", _require_types)
def syev_batched_typed(
    call: Call, options: Pointer, job: Job, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer,
    host_size: Size, info: Pointer, batch: Long,
) -> None:  # fmt: skip
    refuse_unless(call, info, _fit(kind, value_kind, compute), WRONG_TYPES)
    check(call, info, {2: job, 3: fill, 4: n >= 0, 7: holds(lda, n), 16: batch >= 0})
    _symmetric(call, job, fill, n, kind, a, lda, values, info, batch)


@routine("Xsyevd", "options job fill n kind a lda value_kind values compute *", _require_types)
def syevd_typed(
    call: Call, options: Pointer, job: Job, fill: Fill, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer,
    host_size: Size, info: Pointer,
) -> None:  # fmt: skip
    syev_batched_typed(call, options, job, fill, n, kind, a, lda, value_kind, values, compute, 0, 0, 0, 0, info, 1)


@routine(by_kind("syevd", "heevd"), "job fill n a lda values *", _require_size)
def syevd(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer,
) -> None:  # fmt: skip
    check(call, info, _valid(job, fill, n, lda))
    _symmetric(call, job, fill, n, call.dtype, a, lda, values, info)


@routine(by_kind("syevj", "heevj"), "job fill n a lda values * options", _require_size)
def syevj(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer, options: OptionsHandle,
) -> None:  # fmt: skip
    check(call, info, _valid(job, fill, n, lda))
    runner = options.runner(jacobi.eigen, call.dtype, batched=False, stalls=True)
    method = partial(_by_jacobi, runner=runner, sorts=True, batched=False)
    _symmetric(call, job, fill, n, call.dtype, a, lda, values, info, 1, method)


@routine(
    by_kind("syevjBatched", "heevjBatched"),
    "job fill n a lda values * options batch",
    lambda n, batch: require_sizes(n, batch),
)
def syevj_batched(
    call: Call, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, values: Pointer, work: Pointer, work_size: Int,
    info: Pointer, options: OptionsHandle, batch: Int,
) -> None:  # fmt: skip
    check(call, info, _valid(job, fill, n, lda))
    runner = options.runner(jacobi.eigen, call.dtype, batched=True)
    method = partial(_by_jacobi, runner=runner, sorts=options.sorts, batched=True)
    if n and batch > 0:
        _symmetric(call, job, fill, n, call.dtype, a, lda, values, info, batch, method, destroys=False)


def _check_generalised_size(fill: str, n: int) -> None:
    require(fill and n >= 0, "the fill mode or the size is not valid")


@routine(by_kind("sygvd", "hegvd"), "problem job fill n a lda b ldb values *", _check_generalised_size)
def sygvd(
    call: Call, problem: Problem, job: Job, fill: Fill, n: Int, a: Pointer, lda: Int, b: Pointer, ldb: Int,
    values: Pointer, work: Pointer, work_size: Int, info: Pointer,
) -> None:  # fmt: skip
    check(call, info, {1: problem, 2: job, 3: fill, 4: n >= 0, 6: holds(lda, n), 8: holds(ldb, n)})
    if not n:
        return tell(call, info, 0)
    arrays = call.matrix(a, n, n, lda), call.matrix(b, n, n, ldb), vector(values, real_of(call.dtype), n)
    reporting(call, info, generalised_eigen, int(problem), job, fill, *(array.output for array in arrays))


@routine(by_kind("sytrd", "hetrd"), "fill n a lda diagonal beside scales *")
def sytrd(
    call: Call, fill: Fill, n: Int, a: Pointer, lda: Int, diagonal: Pointer, beside: Pointer, scales: Pointer,
    work: Pointer, work_size: Int, info: Pointer,
) -> None:  # fmt: skip
    check(call, info, {1: fill, 2: n >= 0, 4: holds(lda, n)})
    if not n:
        return tell(call, info, 0)
    real = real_of(call.dtype)
    results = vector(diagonal, real, n), vector(beside, real, n - 1), call.vector(scales, n - 1, 1)
    reporting(call, info, tridiagonal_form, fill, call.matrix(a, n, n, lda).output, *(each.output for each in results))


def _require_general(
    with_left: bool, with_right: bool, kind: Dtype, value_kind: Dtype, right_kind: Dtype, compute: Dtype
) -> None:
    parts = real_of(value_kind) if kind.kind == "f" else value_kind
    require(alike(kind, parts, compute, right_kind if with_right else kind), WRONG_TYPES)
    require(not with_left, "cuSOLVER computes no left eigenvectors", Status.UNKNOWN)


def _check_general_size(
    with_left: bool, with_right: bool, kind: Dtype, value_kind: Dtype, right_kind: Dtype, compute: Dtype, n: int,
    lda: int, ldr: int,
) -> None:  # fmt: skip
    _require_general(with_left, with_right, kind, value_kind, right_kind, compute)
    is_valid = n >= 0 and holds(lda, n) and holds(ldr, n if with_right else 0)
    require(is_valid, "the size or a leading dimension is not valid")


@routine(
    "Xgeev",
    "options with_left with_right n kind a lda value_kind values left_kind left ldl right_kind right ldr compute *",
    _check_general_size,
)
def geev_typed(
    call: Call, options: Pointer, with_left: Wanted, with_right: Wanted, n: Long, kind: DataType, a: Pointer, lda: Long,
    value_kind: DataType, values: Pointer, left_kind: DataType, left: Pointer, ldl: Long, right_kind: DataType,
    right: Pointer, ldr: Long, compute: DataType, work: Pointer, work_size: Size, host_work: Pointer, host_size: Size,
    info: Pointer,
) -> None:  # fmt: skip
    _require_general(with_left, with_right, kind, value_kind, right_kind, compute)
    valid = n > 0 and holds(lda, n) and holds(ldr, n if with_right else 0)
    require(valid, "the matrix is empty, or a leading dimension is too small", Status.UNKNOWN)
    found = vector(values, value_kind, n if value_kind.kind == "c" else 2 * n).output
    vectors = matrix(right, kind, n, n, ldr).output if with_right else None
    call.compute(general_eigen, matrix(a, kind, n, n, lda).output, found, vectors, infos(info))
