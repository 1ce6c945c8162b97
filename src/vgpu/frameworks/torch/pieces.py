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
    torch.cuda._lazy_call(_start)
    _note_tensors_without_owner()


def _start() -> None:
    """As CUDA starts. Any other backend makes an allocation of each tensor, or is the program's own."""
    if torch.cuda.get_allocator_backend() != "native":
        return
    path = Path(torch.__file__).parent / "lib/libc10_cuda.so"
    library = path.read_bytes() if path.exists() else b""
    if _REPORT.encode() in library and _ALLOCATOR.encode() in library:
        allocator = ctypes.c_void_p.in_dll(ctypes.CDLL(str(path)), _ALLOCATOR)
        if shim.vgpu_follow_pytorch_allocator(allocator) == 0:
            return
    pieces.cannot_follow(f"PyTorch {torch.__version__}")


def _note_tensors_without_owner() -> None:
    """torch.compile frees the outputs of its graphs, and after each replay makes tensors of that memory again."""
    construct = torch._C._construct_storage_from_data_pointer

    @functools.wraps(construct)
    def note_and_construct(address: int, device: torch.device, size: int) -> torch.UntypedStorage:
        if device.type == "cuda":
            pieces.serves_graphs(address)
        return construct(address, device, size)

    torch._C._construct_storage_from_data_pointer = note_and_construct
