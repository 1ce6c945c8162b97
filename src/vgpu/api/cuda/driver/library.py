"""libcuda."""

from vgpu.api.cuda.runtime import TRAITS
from vgpu.device.status import Status
from vgpu.server.library import Library
from vgpu.server.thread import Thread

SONAME = "libcuda.so.1"
PER_THREAD_SUFFIXES = ("_ptsz", "_ptds")

_RUNTIME_ONLY = {
    Status.INVALID_CONFIGURATION: Status.INVALID_VALUE,
    Status.INVALID_PITCH: Status.INVALID_VALUE,
    Status.INVALID_SYMBOL: Status.INVALID_VALUE,
    Status.INVALID_DIRECTION: Status.INVALID_VALUE,
    Status.INVALID_CHANNELS: Status.INVALID_VALUE,
    Status.INVALID_FILTER: Status.INVALID_VALUE,
    Status.INVALID_NORMALIZATION: Status.INVALID_VALUE,
    Status.INVALID_FUNCTION: Status.INVALID_HANDLE,
}

driver = Library(
    "CUDA driver",
    {13: SONAME},
    status=lambda status: _RUNTIME_ONLY.get(status, status),
    names="names.txt",
    per_thread_suffixes=PER_THREAD_SUFFIXES,
    starts_implicitly=False,
    traits=TRAITS,
    vendor="nvidia",
)


def called_driver(thread: Thread) -> bool:
    return thread.binding.entry.library is driver
