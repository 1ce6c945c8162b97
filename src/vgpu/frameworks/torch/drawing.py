"""Draws from a CUDA generator, as PyTorch's kernels do. See docs/pytorch-random.md.

This side takes a stretch of the generator's stream, and `vgpu.libraries.random.pytorch` makes the numbers.
"""

from __future__ import annotations

import ctypes
import functools
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch

from .declaring import Function, on_device
from .placement import mixed_devices
from .streams import check
from .views import plain_dispatch

FLOATS = (torch.float32, torch.float64, torch.float16, torch.bfloat16)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_BLOCK = 256  # threads
_draw = ctypes.CDLL("libvgpu-random.so").vgpuDrawRandom


def random_operator(*names: str) -> Callable[[Function], Function]:
    """As `on_device`, but its first CUDA tensor's GPU is current, and autocast and modes do not see its calls."""

    def declare(function: Function) -> Function:
        @on_device(*names)
        def kernel(*args: object, **kwargs: object) -> object:
            with plain_dispatch(), torch._C.DisableTorchFunction():
                tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
                with torch.cuda.device(next(each.get_device() for each in tensors if each.is_cuda)):
                    return function(*args, **kwargs)

        return function

    return declare


def require_type(kernel: str, tensor: torch.Tensor, types: Sequence[torch.dtype] = FLOATS) -> None:
    """Refuses in the words of PyTorch's kernel of that name."""
    if tensor.dtype not in types:
        raise NotImplementedError(f"\"{kernel}\" not implemented for '{type_name(tensor)}'")


def type_name(tensor: torch.Tensor) -> str:
    return str(tensor.type()).rpartition(".")[2].removesuffix("Tensor")


def require_one_device(*tensors: torch.Tensor) -> None:
    gpu = torch.cuda.current_device()
    for tensor in tensors:
        if tensor.get_device() != gpu:
            raise mixed_devices(gpu, tensor.device)


class Start(NamedTuple):
    """Where a draw starts in a generator's stream: at its offset, plus `more`."""

    seed: int
    offset: int
    more: int = 0
    in_memory: bool = False  # the seed and the offset are addresses on the device, as they are in a graph


class _PhiloxCudaState(ctypes.Structure):
    _fields_ = (*((name, ctypes.c_uint64) for name in Start._fields[:3]), ("captured", ctypes.c_bool))


@functools.cache
def _philox_cuda_state() -> Callable[[int, int], _PhiloxCudaState]:
    """The method that C++ extensions call. Before PyTorch 2.14, Python has nothing like it that works in a graph."""
    method = ctypes.PyDLL("libtorch_cuda.so")["_ZN2at17CUDAGeneratorImpl17philox_cuda_stateEm"]
    method.argtypes, method.restype = (ctypes.c_void_p, ctypes.c_uint64), _PhiloxCudaState
    return method


def reserve(generator: torch.Generator | None, words: int) -> Start:
    """Advances the generator, or the current GPU's default one, by so many words of each thread."""
    if generator is None:
        generator = torch.cuda.default_generators[torch.cuda.current_device()]
    if generator.device.type != "cuda":
        raise RuntimeError(f"Expected a 'cuda' device type for generator but found '{generator.device.type}'")
    torch.cuda.is_current_stream_capturing()  # raises the GPU's error, which ctypes could not pass on from C++
    state = _philox_cuda_state()(generator._cdata, words)
    return Start(state.seed, state.offset, state.more, state.captured)


@functools.cache
def _most_blocks(gpu: int) -> int:
    properties = torch.cuda.get_device_properties(gpu)
    return int(properties.multi_processor_count * (properties.max_threads_per_multi_processor // _BLOCK))


def threads_for(target: torch.Tensor) -> int:
    """One for each element, in whole blocks, but no more than the GPU holds at once."""
    return min(-(-int(target.numel()) // _BLOCK), _most_blocks(target.get_device())) * _BLOCK


def words_for(target: torch.Tensor, per_block: int) -> int:
    """How far each of those threads goes, if it makes so many numbers from a block of four words."""
    return 4 * -(-int(target.numel()) // (threads_for(target) * per_block))


def _request(name: str, start: Start, tensors: Sequence[torch.Tensor], fill: object) -> None:
    gpu = tensors[0].get_device()
    arrays = [(each.data_ptr(), str(each.dtype).removeprefix("torch."), each.shape) for each in tensors]
    request = json.dumps({"name": name, "start": start, "arrays": arrays, "fill": fill})
    with torch.cuda.device(gpu):
        check(_draw(ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(gpu)), request.encode()))


def fill(name: str, start: Start, target: torch.Tensor, *parameters: float, run: int = 1) -> None:
    """Fills a dense tensor, in the order of its memory, from a distribution in `vgpu.maths.random.fills`.

    The threads take turns to write `run` neighbouring elements.
    """
    _request(name, start, [in_memory_order(target)], (parameters, threads_for(target), run))


def sample(name: str, start: Start, target: torch.Tensor, *operands: torch.Tensor) -> None:
    """Fills a contiguous tensor from a function in `vgpu.maths.random.samplers`."""
    _request(name, start, [target, *(each.contiguous() for each in operands)], None)


def is_dense(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous() or torch.ops.aten.is_non_overlapping_and_dense(tensor))


def in_memory_order(dense: torch.Tensor) -> torch.Tensor:
    return dense.as_strided((dense.numel(),), (1,))
