"""The BLAS libraries of both vendors, and their statuses."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

from vgpu.device.status import LibraryError, Status
from vgpu.libraries.versions import amd_library, nvidia_library
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread

Function = TypeVar("Function", bound=Callable[..., None])
T = TypeVar("T")
_HIP_INVALID_ENUM = 10


class Result(enum.IntEnum):
    SUCCESS = 0
    NOT_INITIALIZED = 1
    ALLOC_FAILED = 3
    INVALID_VALUE = 7
    ARCH_MISMATCH = 8
    MAPPING_ERROR = 11
    EXECUTION_FAILED = 13
    INTERNAL_ERROR = 14
    NOT_SUPPORTED = 15
    LICENSE_ERROR = 16


_RESULTS = {
    Status.INVALID_VALUE: Result.INVALID_VALUE,
    Status.OUT_OF_MEMORY: Result.ALLOC_FAILED,
    Status.NOT_SUPPORTED: Result.NOT_SUPPORTED,
    Status.UNKNOWN: Result.INTERNAL_ERROR,
    **dict.fromkeys((Status.NOT_INITIALIZED, Status.NO_DEVICE, Status.INVALID_HANDLE), Result.NOT_INITIALIZED),
}
HIP_RESULTS = [Result(number) for number in (0, 1, 3, 7, 11, 13, 14, 15, 8)]  # in the order of hipBLAS's numbers
RocResult = enum.IntEnum(
    "RocResult",
    "success invalid_handle not_implemented invalid_pointer invalid_size memory_error internal_error perf_degraded "
    "size_query_mismatch size_increased size_unchanged invalid_value continue check_numerics_fail excluded_from_build "
    "arch_mismatch",
    start=0,
)
_ROC_RESULTS = {
    Status.INVALID_HANDLE: RocResult.invalid_handle,
    Status.NOT_SUPPORTED: RocResult.not_implemented,
    Status.INVALID_VALUE: RocResult.invalid_pointer,
    Status.OUT_OF_MEMORY: RocResult.memory_error,
}


def result_of(status: Status) -> Result:
    return _RESULTS.get(status, Result.EXECUTION_FAILED) if status else Result.SUCCESS


RELEASES = {13: (13, 0, 0), 12: (12, 9, 1), 11: (11, 11, 3)}
cublas = nvidia_library(
    "cuBLAS",
    RELEASES,
    result_of,
    "cublas_names.txt",
    queries="Get(?!Matrix|Vector)|Logger",
    needs="libcublasLt.so.{major}",
)
hipblas = amd_library("hipBLAS", (2, 3, 0), lambda status: HIP_RESULTS.index(result_of(status)), "Get(?!Matrix|Vector)")
rocblas = amd_library(
    "rocBLAS", (4, 5), lambda status: _ROC_RESULTS.get(status, RocResult.internal_error), "_get_(?!matrix|vector)"
)


def in_amd_libraries(
    what: str, modelled: Mapping[int, T], in_rocblas: Mapping[int, T] | None = None
) -> dict[str, Choice[T]]:
    """For a `Choice`'s `in_library`. rocBLAS has hipBLAS's numbers, unless it is given its own."""
    return {
        hipblas.title: Choice(what, modelled, status=_HIP_INVALID_ENUM),
        rocblas.title: Choice(what, in_rocblas or modelled, status=RocResult.invalid_value),
    }


def refusal(result: Result, thread: Thread, reason: str) -> LibraryError:
    """For what the real library refuses too. An invalid value is a size or a step."""
    library = thread.binding.entry.library
    if library is rocblas:
        return LibraryError(
            RocResult.not_implemented if result is Result.NOT_SUPPORTED else RocResult.invalid_size, reason
        )
    return LibraryError(HIP_RESULTS.index(result) if library is hipblas else result, reason)


def require_sizes(condition: object, thread: Thread, reason: str) -> None:
    """rocBLAS has one status for sizes and steps, and another for what `require` refuses, which is pointers."""
    if not condition:
        raise refusal(Result.INVALID_VALUE, thread, reason)


Operation = Annotated[str, Choice("operation", dict(enumerate("NTC")))]
