"""libcusparse and its handle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, TypeVar, get_type_hints

from vgpu.device.status import Status
from vgpu.libraries.blas.library import Function
from vgpu.libraries.calls import Call, EndingInSize, declare_handle, declare_mode, export, handles
from vgpu.libraries.versions import nvidia_library, tell_version
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Size, Text

_STATUSES = {
    "SUCCESS": "success",
    "NOT_INITIALIZED": "initialization error",
    "ALLOC_FAILED": "out of memory",
    "INVALID_VALUE": "invalid value",
    "ARCH_MISMATCH": "architecture mismatch",
    "MAPPING_ERROR": "texture memory mapping error",
    "EXECUTION_FAILED": "kernel launch failure",
    "INTERNAL_ERROR": "internal error",
    "MATRIX_TYPE_NOT_SUPPORTED": "matrix type not supported",
    "ZERO_PIVOT": "zero pivot",
    "NOT_SUPPORTED": "operation not supported",
    "INSUFFICIENT_RESOURCES": "insufficient resources",
}
MATRIX_TYPE_NOT_SUPPORTED, ZERO_PIVOT = 8, 9
_RESULTS = {
    **dict.fromkeys((Status.NOT_INITIALIZED, Status.NO_DEVICE), 1),
    **dict.fromkeys((Status.INVALID_VALUE, Status.INVALID_HANDLE), 3),
    Status.OUT_OF_MEMORY: 2,
    Status.UNKNOWN: 7,
    Status.NOT_SUPPORTED: 10,
}
_RELEASES = {12: (12, 6, 3)}
WORK_SPACE = 16  # we need none, but callers expect a size that they can allocate
T = TypeVar("T")
Works = Iterable[tuple[Callable[..., None], *tuple[object, ...]]]
Planner = Callable[..., Works]
OnlyAlgorithm = Annotated[int, Choice("algorithm", {0: 0})]

cusparse = nvidia_library("cuSPARSE", _RELEASES, lambda status: _RESULTS.get(status, 6), "names.txt")


def _destroy(thread: Thread, settings: Pointer) -> None:
    if settings:
        handles.remove(thread, settings)


declare_handle(cusparse, "cusparse{}", _destroy)
declare_mode(cusparse, "cusparse{}", "PointerMode", 2)


@cusparse.entry
def cusparseGetVersion(thread: Thread, settings: Pointer, version: Out[Int]) -> None:
    tell_version(thread, version, _RELEASES, 1000)


Named = Annotated[str, Choice("status", {**dict(enumerate(_STATUSES)), -1: ""}, otherwise=-1)]


@cusparse.entry
def cusparseGetErrorName(thread: Thread, status: Named) -> Text:
    return f"CUSPARSE_STATUS_{status}" if status else cusparseGetErrorString(thread, status)


@cusparse.entry
def cusparseGetErrorString(thread: Thread, status: Named) -> Text:
    return _STATUSES.get(status, "unrecognized error code")


def routine(*names: str | Mapping[str, str]) -> Callable[[Function], Function]:
    """A mapping gives each name's precision."""
    precisions: dict[str, str] = {}
    for name in names:
        precisions |= {name: "S"} if isinstance(name, str) else name

    def declare(function: Function) -> Function:
        export(cusparse, function, {f"cusparse{name}": (name, precision) for name, precision in precisions.items()})
        return function

    return declare


def in_steps(
    asking: str | Mapping[str, str], doing: str | Mapping[str, str], preparing: str = ""
) -> Callable[[Planner], Planner]:
    """For calls that differ only in their last parameter, the work space or the place for its size.

    The function takes the others, checks them, and gives the arguments of `Call.compute` for each piece of work.
    """

    def declare(plan: Planner) -> Planner:
        def ask(call: Call, *arguments: *EndingInSize) -> None:
            plan(call, *arguments[:-1])
            arguments[-1].set(WORK_SPACE)

        def prepare(call: Call, *arguments: object) -> None:
            plan(call, *arguments[:-1])

        def do(call: Call, *arguments: object) -> None:
            for work in plan(call, *arguments[:-1]):
                call.compute(*work)

        hints = get_type_hints(plan, include_extras=True) | {"return": None}
        for names, function, last in ((asking, ask, Out[Size]), (preparing, prepare, Pointer), (doing, do, Pointer)):
            function.__annotations__ = {**hints, "last": last}
            if names:
                routine(names)(function)
        return plan

    return declare


def declare_destroy(table: Handles[T], *names: str) -> None:
    @cusparse.entry(*(f"cusparse{name}" for name in names))
    def destroy(thread: Thread, descriptor: Pointer) -> None:
        if descriptor:
            table.remove(thread, descriptor)
