"""The library, its handle and its version."""

from vgpu.device.status import require
from vgpu.libraries.blas.library import RELEASES, result_of
from vgpu.libraries.blas.setup import status_meaning, status_name
from vgpu.libraries.calls import create, destroy
from vgpu.libraries.versions import nvidia_library
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size

_QUERIES = "Get(?!Heuristic)|Logger|AlgoInit|AlgoCheck"
cublaslt = nvidia_library("cuBLASLt", RELEASES, result_of, "names.txt", queries=_QUERIES)
cublaslt.share(create, "cublasLtCreate")
cublaslt.share(status_name, "cublasLtGetStatusName")
cublaslt.share(status_meaning, "cublasLtGetStatusString")


@cublaslt.entry
def cublasLtDestroy(thread: Thread, settings: Pointer) -> None:
    require(settings, "the handle is null")
    destroy(thread, settings)


@cublaslt.entry
def cublasLtGetVersion(thread: Thread) -> Size:
    major, minor, patch = RELEASES[thread.version]
    return major * 10000 + minor * 100 + patch
