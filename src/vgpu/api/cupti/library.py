"""libcupti, its statuses and its version."""

import enum

from vgpu.device.host import Trait
from vgpu.device.status import Status
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Out, UInt

_VERSIONS = {13: 130001, 12: 26}  # those of CUDA 13.0 and 12.8


class Result(enum.IntEnum):
    INVALID_PARAMETER = 1
    NOT_SUPPORTED = 27
    UNKNOWN = 999


def _status(status: Status) -> int:
    codes = {Status.INVALID_VALUE: Result.INVALID_PARAMETER, Status.NOT_SUPPORTED: Result.NOT_SUPPORTED}
    return codes.get(status, Result.UNKNOWN)


cupti = Library(
    "CUPTI",
    {major: f"libcupti.so.{major}" for major in _VERSIONS},
    status=_status,
    names="names.txt",
    symbol_version="{soname}",
    traits={Trait.QUERY: "."},
    vendor="nvidia",
)


@cupti.entry
def cuptiGetVersion(thread: Thread, version: Out[UInt]) -> None:
    version.set(_VERSIONS[thread.version])
