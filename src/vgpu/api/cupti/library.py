"""libcupti, its statuses and its version."""

import enum
import os
from typing import Annotated

from vgpu.device.host import Trait
from vgpu.device.status import Status
from vgpu.server.accepted import Choice
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt

_VERSIONS = {13: 130001, 12: 26}  # those of CUDA 13.0 and 12.8


class Result(enum.IntEnum):
    INVALID_PARAMETER = 1
    INVALID_CONTEXT = 3
    MAX_LIMIT_REACHED = 12
    NOT_COMPATIBLE = 14
    QUEUE_EMPTY = 18
    INVALID_STREAM = 20
    INVALID_KIND = 21
    NOT_SUPPORTED = 27
    MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39
    UNKNOWN = 999


_RESULTS = {
    Status.INVALID_VALUE: Result.INVALID_PARAMETER,
    Status.INVALID_CONTEXT: Result.INVALID_CONTEXT,
    Status.INVALID_HANDLE: Result.INVALID_STREAM,
    Status.NOT_SUPPORTED: Result.NOT_SUPPORTED,
}

cupti = Library(
    "CUPTI",
    {major: f"libcupti.so.{major}" for major in _VERSIONS},
    status=lambda status: _RESULTS.get(status, Result.UNKNOWN),
    names="names.txt",
    symbol_version="{soname}",
    traits={Trait.QUERY: "."},  # a program computes the same without its profile
    vendor="nvidia",
)


def listed(file: str) -> list[str]:
    """The lines of one of this folder's lists."""
    with open(os.path.join(os.path.dirname(__file__), file)) as lines:
        return [line.strip() for line in lines if not line.startswith("#")]


ResultName = Annotated[str, Choice("result", {int(code): name for code, name in map(str.split, listed("results.txt"))})]


@cupti.entry
def cuptiGetVersion(thread: Thread, version: Out[UInt]) -> None:
    version.set(_VERSIONS[thread.version])


@cupti.entry
def cuptiGetResultString(thread: Thread, name: ResultName, text: Out[Pointer]) -> None:
    text.set(thread.client.intern(name))
