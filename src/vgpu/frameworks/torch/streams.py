"""An operator's place in its stream. `vgpu.api.frameworks.operators` has the other side."""

from __future__ import annotations

import array
import ctypes
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_int64, c_uint64, c_void_p

import torch

from .. import device

UNTIL_NEXT_CALL, NOW, WATCHED, CAPTURED = range(4)

_OPERATOR = c_int, c_uint64, c_char_p, c_char_p, c_uint64
_await_turn = device.entry("vgpuAwaitTurn", c_int, c_uint64, c_void_p)
_submit = device.entry("vgpuSubmitOperator", *_OPERATOR, c_int64)
_capture = device.entry("vgpuCaptureOperator", *_OPERATOR, c_void_p, c_int64)
_sleep = device.entry("vgpuSleep", c_int, c_uint64, c_int64)
_calls_made = device.calls_made
_idle_at = -1  # the count of calls at which the device was last known to have nothing to do


def check(status: int) -> None:
    if status:
        runtime = torch.cuda.cudart()
        raise torch.AcceleratorError(f"CUDA error: {runtime.cudaGetErrorString(runtime.cudaError(status))}")


def await_turn(gpu: int) -> int:
    """Waits for the work in the GPU's current stream, and says what is to become of an operator."""
    global _idle_at
    calls = _calls_made.value
    if calls == _idle_at:
        return NOW
    turn = c_int()
    check(_await_turn(gpu, torch._C._cuda_getCurrentRawStream(gpu), ctypes.byref(turn)))
    if turn.value == UNTIL_NEXT_CALL:
        _idle_at = calls + 1  # so another thread's call in between makes it stale
        return NOW
    return turn.value


def _described(
    gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor]
) -> tuple[object, ...]:
    numbers = array.array("q")
    for written, tensors in enumerate((reads, writes)):
        for tensor in tensors:
            if tensor.numel():
                numbers.extend((tensor.data_ptr(), tensor.element_size(), written, tensor.dim()))
                numbers.extend((*tensor.shape, *tensor.stride()))
    return gpu, torch._C._cuda_getCurrentRawStream(gpu), name.encode(), numbers.tobytes(), len(numbers)


def submit(gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], began: int) -> None:
    """Shows the tools an operator that has been computed."""
    check(_submit(*_described(gpu, name, reads, writes), began))


def capture(
    gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], function: object, number: int
) -> None:
    """Adds a node that calls the C function with the number."""
    check(_capture(*_described(gpu, name, reads, writes), function, number))


def sleep(cycles: int) -> None:
    """torch.cuda._sleep, with which tests of streams hold one up. It is a kernel, but no operator."""
    gpu = torch.cuda.current_device()
    check(_sleep(gpu, torch._C._cuda_getCurrentRawStream(gpu), cycles))
