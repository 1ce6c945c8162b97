"""An operator's place in its stream. `vgpu.api.frameworks.operators` has the other side."""

from __future__ import annotations

import array
import ctypes
from collections.abc import Iterable
from ctypes import c_char_p, c_int, c_int64, c_uint64, c_void_p

import torch

from .. import device

__tracebackhide__ = True

UNTIL_NEXT_CALL, NOW, WATCHED, CAPTURED = range(4)
EXACT_EXTENTS, READS_UNWRITTEN = 1, 2

Run = tuple[int, int, bool]  # bytes that an operator touches: their address and count, and whether it writes them

_OPERATOR = c_int, c_uint64, c_char_p, c_char_p, c_uint64
_await_turn = device.entry("vgpuAwaitTurn", c_int, c_uint64, c_void_p)
_inspect = device.entry("vgpuInspectOperator", c_char_p, c_uint64, c_void_p)
_submit = device.entry("vgpuSubmitOperator", *_OPERATOR, c_int64)
_capture = device.entry("vgpuCaptureOperator", *_OPERATOR, c_void_p, c_int64)
_sleep = device.entry("vgpuSleep", c_int, c_uint64, c_int64)
_calls_made = device.calls_made
_idle_at = -1  # the count of calls at which the device was last known to have nothing to do


def check(status: int) -> None:
    if status:
        runtime = torch.cuda.cudart()
        raise torch.AcceleratorError(f"CUDA error: {runtime.cudaGetErrorString(runtime.cudaError(status))}")


def is_idle() -> bool:
    """Whether the device is known to have no work and no tool that watches, so that an operator need not ask it."""
    return _calls_made.value == _idle_at


def await_turn(gpu: int) -> int:
    """Waits for the work in the GPU's current stream, and says what is to become of an operator."""
    global _idle_at
    if is_idle():
        return NOW
    calls, turn = _calls_made.value, c_int()
    check(_await_turn(gpu, torch._C._cuda_getCurrentRawStream(gpu), ctypes.byref(turn)))
    if turn.value == UNTIL_NEXT_CALL:
        _idle_at = calls + 1  # so another thread's call in between makes it stale
        return NOW
    return turn.value


def _numbers(reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], runs: Iterable[Run]) -> tuple[bytes, int]:
    numbers = array.array("q")
    for written, tensors in enumerate((reads, writes)):
        for tensor in tensors:
            if tensor.numel():
                numbers.extend((tensor.data_ptr(), tensor.element_size(), written, tensor.dim()))
                numbers.extend((*tensor.shape, *tensor.stride()))
    for run in runs:
        numbers.extend((*run, 0))
    return numbers.tobytes(), len(numbers)


def _described(
    gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], runs: Iterable[Run] = ()
) -> tuple[object, ...]:
    return gpu, torch._C._cuda_getCurrentRawStream(gpu), name.encode(), *_numbers(reads, writes, runs)


def inspect(reads: Iterable[torch.Tensor]) -> int:
    """What the checks want to know of an operator that is about to be computed."""
    wanted = c_int()
    check(_inspect(*_numbers(reads, (), ()), ctypes.byref(wanted)))
    return wanted.value


def submit(
    gpu: int,
    name: str,
    reads: Iterable[torch.Tensor],
    writes: Iterable[torch.Tensor],
    began: int,
    runs: Iterable[Run] = (),
) -> None:
    """Shows the tools an operator that has been computed."""
    check(_submit(*_described(gpu, name, reads, writes, runs), began))


def capture(
    gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], function: object, number: int
) -> None:
    """Adds a node that calls the C function with the number."""
    check(_capture(*_described(gpu, name, reads, writes), function, number))


def sleep(cycles: int) -> None:
    """torch.cuda._sleep, with which tests of streams hold one up. It is a kernel, but no operator."""
    gpu = torch.cuda.current_device()
    check(_sleep(gpu, torch._C._cuda_getCurrentRawStream(gpu), cycles))
