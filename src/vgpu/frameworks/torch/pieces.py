"""Follows PyTorch's caching allocator. shim/c/pytorch.c does the work."""

from __future__ import annotations

import ctypes
import functools
from pathlib import Path

import torch

from .. import pieces
from ..lines import shim

_ALLOCATOR = "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
_REPORT = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"


def follow_allocator() -> None:
    """At once, since C++ code can make the first tensor without Python knowing that CUDA has started."""
    # Any other backend makes an allocation of each tensor, or is the program's own.
    if torch.cuda.get_allocator_backend() == "native" and not _hook_allocator():
        torch.cuda._lazy_call(lambda: pieces.cannot_follow(f"PyTorch {torch.__version__}"))
    _note_tensors_without_owner()


def _hook_allocator() -> bool:
    path = Path(torch.__file__).parent / "lib/libc10_cuda.so"
    library = path.read_bytes() if path.exists() else b""
    if _REPORT.encode() not in library or _ALLOCATOR.encode() not in library:
        return False
    allocator = ctypes.c_void_p.in_dll(ctypes.CDLL(str(path)), _ALLOCATOR)
    return shim.vgpu_follow_pytorch_allocator(allocator) == 0


def _note_tensors_without_owner() -> None:
    """torch.compile frees the outputs of its graphs, and after each replay makes tensors of that memory again."""
    construct = torch._C._construct_storage_from_data_pointer

    @functools.wraps(construct)
    def note_and_construct(address: int, device: torch.device, size: int) -> torch.UntypedStorage:
        if device.type == "cuda":
            pieces.serves_graphs(address)
        return construct(address, device, size)

    torch._C._construct_storage_from_data_pointer = note_and_construct
