"""CPU tensors that are the very memory of CUDA tensors, through the program's mirror of device memory."""

from __future__ import annotations

import ctypes
import functools
import sys

import torch

from .. import device
from . import committing
from .streams import check

CPU = torch.device("cpu")
_LARGEST_MOVED = 1 << 18  # above this, PyTorch's copy is faster, since it uses every core
_MOST_VIEWS = 1 << 10  # many more would bring on full garbage collections in the program
_memory = memoryview((ctypes.c_char * sys.maxsize).from_address(0)).cast("B")  # all of it; faster than ctypes.memmove
_views: dict[tuple[object, ...], torch.Tensor] = {}

_Key = torch._C.DispatchKey
_INCLUDED = torch._C.DispatchKeySet(_Key.BackendSelect)
_EXCLUDED = torch._C.DispatchKeySet(_Key.ADInplaceOrView)
for _key in (_Key.AutogradFunctionality, _Key.AutogradOther, _Key.AutogradNestedTensor):
    _EXCLUDED = _EXCLUDED.add(_key)
_EXCLUDED = _EXCLUDED.add(_Key.AutocastCPU).add(_Key.AutocastCUDA)

# A context in which a call goes straight to its kernel, past autograd, autocast, dispatch modes and transforms.
plain_dispatch = functools.partial(torch._C._ForceDispatchKeyGuard, _INCLUDED, _EXCLUDED)


@functools.cache
def mirror() -> tuple[range, int]:
    """The device's addresses, and what to add to one so that this process can use it."""
    start, size, mirrored = (ctypes.c_uint64() for _ in range(3))
    check(device.library.vgpuMirrorMemory(*map(ctypes.byref, (start, size, mirrored))))
    return range(start.value, start.value + size.value), mirrored.value - start.value


def host_address(address: int) -> int:
    """Any other than the device's is registered host memory."""
    addresses, shift = mirror()
    return address + shift if address in addresses else address


@functools.lru_cache(_MOST_VIEWS)
def _storage(address: int, size: int) -> torch.UntypedStorage:
    """Kept, because kernels find overlapping operands by their sharing one storage."""
    return torch._C._construct_storage_from_data_pointer(host_address(address), CPU, size)


@functools.lru_cache(_MOST_VIEWS)
def _flat(address: int, size: int, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty(0, dtype=dtype, device=CPU).set_(_storage(address, size))


def host_view(tensor: torch.Tensor) -> torch.Tensor:
    """It does not keep the memory alive. Use it under `plain_dispatch`, and only in the stream's turn."""
    storage = tensor.untyped_storage()
    flat = _flat(storage.data_ptr(), storage.nbytes(), tensor.dtype)
    view = flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    if tensor.is_conj():
        torch._C._set_conj(view, True)
    if tensor.is_neg():
        torch._C._set_neg(view, True)
    return view


def view_to_read(tensor: torch.Tensor) -> torch.Tensor:
    """A `host_view` that may serve other calls too, for an operator that writes none of its operands."""
    if tensor.is_conj() or tensor.is_neg():
        return host_view(tensor)
    key = tensor.data_ptr(), tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype
    view = _views.get(key)
    if view is None:
        if len(_views) >= _MOST_VIEWS:
            _views.clear()
        view = _views[key] = host_view(tensor)
    return view


def allocate_like(model: torch.Tensor, gpu: int) -> torch.Tensor:
    """With the same strides, unless those leave gaps or overlap."""
    return torch.empty_like(model, device=gpu_device(gpu))


@functools.cache
def gpu_device(gpu: int) -> torch.device:
    return torch.device("cuda", gpu)


def prepare_to_fill(tensor: torch.Tensor) -> None:
    if tensor.nbytes >= committing.SMALLEST and tensor.data_ptr() in mirror()[0] and _is_dense(tensor):
        committing.about_to_fill(host_address(tensor.data_ptr()), tensor.nbytes)


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.is_contiguous() or torch.ops.aten.is_non_overlapping_and_dense.default(tensor)


def to_gpu(result: torch.Tensor, gpu: int) -> torch.Tensor:
    moved, size = allocate_like(result, gpu), result.nbytes
    if 0 < size <= _LARGEST_MOVED and result.is_contiguous() and not (result.is_conj() or result.is_neg()):
        target, source = host_address(moved.data_ptr()), result.data_ptr()
        _memory[target : target + size] = _memory[source : source + size]
    elif size:
        prepare_to_fill(moved)
        host_view(moved).copy_(result)
    return moved
