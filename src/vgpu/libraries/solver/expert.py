"""gesv and gels with their options in an object: the IRS calls, for iterative refinement solver."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Generic, TypeVar

import numpy as np

from vgpu.device.status import DeviceError, LibraryError
from vgpu.errors import Unsupported
from vgpu.libraries.calls import Call, export
from vgpu.libraries.operands import Array, matrix
from vgpu.libraries.solver.library import WORK_SPACE, cusolver, holds, reporting, tell
from vgpu.libraries.solver.refining import PARAMETERS_INVALID, require_with, require_work_space
from vgpu.maths.elements import Dtype
from vgpu.maths.refinement import Limits, Method, by_lu, by_qr, solve_refining
from vgpu.server.accepted import Stored
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Int, Out, Pointer, Size, handle

T = TypeVar("T")
_NO_OPTIONS, _WRONG_PRECISION, _WRONG_METHOD, _WRONG_STEPS = 12, 14, 15, 16
_NOT_SUPPORTED, _ONE_COLUMN_ONLY, _NO_REPORT = 21, 23, 25
_UNREFINED, _CLASSICAL, _GMRES, _NOT_PRECONDITIONED = 1101, 1102, (1103, 1104, 1105), 1106
# Each precision that a system can have, then those that its factors can have. A card does not choose one for itself.
_MAIN: dict[int, Dtype] = {1203: np.dtype("f8"), 1204: np.dtype("f4"), 1213: np.dtype("c16"), 1214: np.dtype("c8")}
_LOWEST = {1203: range(1203, 1208), 1204: range(1204, 1208), 1213: range(1213, 1218), 1214: range(1214, 1218)}
_AUTOMATIC = {"f": 1208, "c": 1218}
Precision = Annotated[int, Stored("precision", {})]


class Options:
    main = lowest = method = 0
    limits = Limits()


class Report:
    steps = most_steps = 0


class _Objects(Handles[T], Generic[T]):
    def __init__(self, noun: str, code: int) -> None:
        super().__init__(noun)
        self._code = code

    def find(self, thread: Thread, value: int) -> T:
        try:
            return super().find(thread, value)
        except DeviceError as error:
            raise LibraryError(self._code, str(error)) from None


_options: _Objects[Options] = _Objects("cusolverDnIRSParams", _NO_OPTIONS)
_reports: _Objects[Report] = _Objects("cusolverDnIRSInfos", _NO_REPORT)
OptionsHandle = Annotated[Options, handle(_options.find)]
ReportHandle = Annotated[Report, handle(_reports.find)]


@cusolver.entry
def cusolverDnIRSParamsCreate(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_options.add(thread, Options()))


@cusolver.entry
def cusolverDnIRSParamsDestroy(thread: Thread, options: Pointer) -> None:
    _options.remove(thread, options)


@cusolver.entry
def cusolverDnIRSParamsSetSolverMainPrecision(thread: Thread, options: OptionsHandle, main: Precision) -> None:
    options.main = main


@cusolver.entry
def cusolverDnIRSParamsSetSolverLowestPrecision(thread: Thread, options: OptionsHandle, lowest: Precision) -> None:
    options.lowest = lowest


@cusolver.entry
def cusolverDnIRSParamsSetSolverPrecisions(
    thread: Thread, options: OptionsHandle, main: Precision, lowest: Precision
) -> None:
    options.main, options.lowest = main, lowest


@cusolver.entry
def cusolverDnIRSParamsSetRefinementSolver(
    thread: Thread, options: OptionsHandle, method: Annotated[int, Stored("refinement", {})]
) -> None:
    options.method = method


@cusolver.entry
def cusolverDnIRSParamsSetTol(thread: Thread, options: OptionsHandle, tolerance: Double) -> None:
    options.limits = options.limits._replace(tolerance=tolerance)


@cusolver.entry
def cusolverDnIRSParamsSetMaxIters(thread: Thread, options: OptionsHandle, steps: Int) -> None:
    options.limits = options.limits._replace(most_steps=steps)


@cusolver.entry
def cusolverDnIRSParamsSetMaxItersInner(thread: Thread, options: OptionsHandle, steps: Int) -> None:
    """Every method is the classical one here, which has no inner steps."""
    require_with(steps <= options.limits.most_steps, PARAMETERS_INVALID, "there are more inner steps than steps")


@cusolver.entry
def cusolverDnIRSParamsGetMaxIters(thread: Thread, options: OptionsHandle, steps: Out[Int]) -> None:
    steps.set(options.limits.most_steps)


@cusolver.entry("cusolverDnIRSParamsEnableFallback", variant={"falls_back": True})
@cusolver.entry("cusolverDnIRSParamsDisableFallback", variant={"falls_back": False})
def set_fallback(thread: Thread, options: OptionsHandle, *, falls_back: bool) -> None:
    options.limits = options.limits._replace(falls_back=falls_back)


@cusolver.entry
def cusolverDnIRSInfosCreate(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_reports.add(thread, Report()))


@cusolver.entry
def cusolverDnIRSInfosDestroy(thread: Thread, report: Pointer) -> None:
    _reports.remove(thread, report)


@cusolver.entry
def cusolverDnIRSInfosGetNiters(thread: Thread, report: ReportHandle, steps: Out[Int]) -> None:
    steps.set(report.steps)


@cusolver.entry
def cusolverDnIRSInfosGetMaxIters(thread: Thread, report: ReportHandle, steps: Out[Int]) -> None:
    steps.set(report.most_steps)


def _tell_size(options: Options, size: Out[int]) -> None:
    is_offered = options.lowest not in _AUTOMATIC.values() and options.method != _NOT_PRECONDITIONED
    require_with(is_offered, _NOT_SUPPORTED, "cuSOLVER does not offer this precision or method")
    is_known = options.main in _MAIN and any(options.lowest in each for each in _LOWEST.values())
    require_with(is_known, PARAMETERS_INVALID, "a precision is not set, or not valid")
    size.set(WORK_SPACE)


def size_for_system(call: Call, options: OptionsHandle, n: Int, columns: Int, size: Out[Size]) -> None:
    _tell_size(options, size)
    require_with(options.method not in _GMRES or columns <= 1, _ONE_COLUMN_ONLY, "GMRES takes one right side")


def size_for_fit(call: Call, options: OptionsHandle, m: Int, n: Int, columns: Int, size: Out[Size]) -> None:
    _tell_size(options, size)


def _check(options: Options) -> None:
    main, lowest, method = options.main, options.lowest, options.method
    is_automatic = main in _MAIN and lowest == _AUTOMATIC[_MAIN[main].kind]
    require_with(is_automatic or lowest in _LOWEST.get(main, ()), _WRONG_PRECISION, "the precisions do not fit")
    require_with(not is_automatic and method != _NOT_PRECONDITIONED, _NOT_SUPPORTED, "cuSOLVER does not offer this")
    require_with(method in (_UNREFINED, _CLASSICAL, *_GMRES), _WRONG_METHOD, "the refinement is not set, or not valid")
    require_with(options.limits.most_steps > 0, _WRONG_STEPS, "the number of steps is not positive")
    may_stay_rough = method == _UNREFINED or not options.limits.falls_back
    if may_stay_rough and lowest not in _MAIN:
        raise Unsupported("factors below single precision are supported only with refinement and its fallback")


def _solve(
    call: Call, method: Method, options: Options, report: Report, steps: Out[int], info: int, *arrays: Array
) -> None:
    main = _MAIN[options.main]
    low = _MAIN.get(options.lowest, np.dtype("c8" if main.kind == "c" else "f4"))
    limits = options.limits._replace(refines=options.method != _UNREFINED)
    count = Array(steps.address, call.index_type, written=True, on_host=True)
    reporting(call, info, solve_refining, method, low, limits, *arrays, count)
    report.steps, report.most_steps = steps.get(), limits.most_steps


def _are_valid(call: Call, info: int, valid: Mapping[int, object]) -> bool:
    """A card tells only through `info` that a size is not."""
    wrong = [position for position, is_right in valid.items() if not is_right]
    if wrong:
        tell(call, info, -wrong[0])
    return not wrong


def gesv(
    call: Call, options: OptionsHandle, report: ReportHandle, n: Int, columns: Int, a: Pointer, lda: Int, b: Pointer,
    ldb: Int, x: Pointer, ldx: Int, work: Pointer, work_size: Size, steps: Out[Int], info: Pointer,
) -> None:  # fmt: skip
    _check(options)
    require_with(options.method not in _GMRES or columns <= 1, _NOT_SUPPORTED, "GMRES takes one right side")
    valid = {4: n >= 0, 5: columns >= 0, 7: holds(lda, n), 9: holds(ldb, n), 11: holds(ldx, n)}
    if _are_valid(call, info, valid) and n and columns:
        require_work_space(work_size)
        kind = _MAIN[options.main]
        sides = matrix(b, kind, n, columns, ldb), matrix(x, kind, n, columns, ldx).output
        _solve(call, by_lu, options, report, steps, info, matrix(a, kind, n, n, lda).output, *sides)


def gels(
    call: Call, options: OptionsHandle, report: ReportHandle, m: Int, n: Int, columns: Int, a: Pointer, lda: Int,
    b: Pointer, ldb: Int, x: Pointer, ldx: Int, work: Pointer, work_size: Size, steps: Out[Int], info: Pointer,
) -> None:  # fmt: skip
    _check(options)
    if options.method in _GMRES and columns > 1:
        tell(call, info, -1)
        raise LibraryError(_NOT_SUPPORTED, "GMRES takes one right side")
    valid = {4: m >= 0, 5: 0 <= n <= m, 6: columns >= 0, 8: holds(lda, m), 10: holds(ldb, m), 12: holds(ldx, n)}
    if _are_valid(call, info, valid) and n and columns:
        require_work_space(work_size)
        kind = _MAIN[options.main]
        sides = matrix(b, kind, m, columns, ldb), matrix(x, kind, n, columns, ldx).output
        _solve(call, by_qr, options, report, steps, info, matrix(a, kind, m, n, lda).output, *sides)


export(cusolver, size_for_system, {"cusolverDnIRSXgesv_bufferSize": ("gesv", "D")})
export(cusolver, size_for_fit, {"cusolverDnIRSXgels_bufferSize": ("gels", "D")})
export(cusolver, gesv, {"cusolverDnIRSXgesv": ("gesv", "D")})
export(cusolver, gels, {"cusolverDnIRSXgels": ("gels", "D")})
