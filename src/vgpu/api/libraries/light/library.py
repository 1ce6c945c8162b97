"""The library, its handle and its version."""

from vgpu.api.libraries.blas.library import RELEASES, result_of
from vgpu.api.libraries.blas.setup import status_meaning, status_name
from vgpu.api.libraries.calls import create, destroy
from vgpu.api.libraries.versions import nvidia_library
from vgpu.device.status import require
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size

light = nvidia_library("cuBLASLt", RELEASES, result_of, "libraries/light/names.txt")
light.entry("cublasLtCreate")(create)
light.entry("cublasLtGetStatusName")(status_name)
light.entry("cublasLtGetStatusString")(status_meaning)


@light.entry
def cublasLtDestroy(thread: Thread, settings: Pointer) -> None:
    require(settings, "the handle is null")
    destroy(thread, settings)


@light.entry
def cublasLtGetVersion(thread: Thread) -> Size:
    major, minor, patch = RELEASES[thread.version]
    return major * 10000 + minor * 100 + patch
