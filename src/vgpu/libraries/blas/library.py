"""The BLAS libraries of both vendors, and their statuses."""

from __future__ import annotations

import enum
from collections.abc import Callable, Mapping
from typing import Annotated, TypeVar

from vgpu.device.status import LibraryError, Status
from vgpu.libraries.versions import library_traits, nvidia_library
from vgpu.server.accepted import Choice
from vgpu.server.library import Library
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
hipblas = Library(
    "hipBLAS",
    {major: f"libhipblas.so.{major}" for major in (2, 3, 0)},
    status=lambda status: HIP_RESULTS.index(result_of(status)),
    names="hipblas_names.txt",
    traits=library_traits("Get(?!Matrix|Vector)"),
    vendor="amd",
    preload=False,
)


def in_hipblas(what: str, modelled: Mapping[int, T]) -> dict[str, Choice[T]]:
    """For a `Choice`'s `in_library`."""
    return {hipblas.title: Choice(what, modelled, status=_HIP_INVALID_ENUM)}


def refusal(result: Result, thread: Thread, reason: str) -> LibraryError:
    """For what the real library refuses too."""
    return LibraryError(HIP_RESULTS.index(result) if thread.binding.entry.library is hipblas else result, reason)


Operation = Annotated[str, Choice("operation", dict(enumerate("NTC")))]
