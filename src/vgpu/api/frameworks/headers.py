"""CUDA's headers, for a framework that compiles C and comes without them."""

import os

from vgpu.api.frameworks.library import frameworks
from vgpu.errors import VgpuError
from vgpu.fetching import FetchFailed, fetched
from vgpu.server.thread import Thread
from vgpu.server.types import Text
from vgpu.toolkit import find_header

_PACKAGE = "nvidia-cuda-runtime==13.0.*"


@frameworks.entry
def vgpuCudaHeaders(thread: Thread) -> Text:
    """The folder that holds cuda.h."""
    if header := find_header("cuda.h"):
        return os.path.dirname(header)
    try:
        return f"{fetched(_PACKAGE, 'cuda.h', thread.session.settings.fetch)}/nvidia/cu13/include"
    except FetchFailed as error:
        raise VgpuError(f"Triton needs cuda.h, which a CUDA toolkit or conda's cuda-cudart-dev has. {error}") from None
