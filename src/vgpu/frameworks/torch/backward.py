"""Autograd works on threads of its own. This makes their calls count as made from the line that called backward."""

from __future__ import annotations

import ctypes
import functools

import torch

from ..lines import shim

_THREAD_NAMES = b"pt_autograd"

_own_stack = ctypes.PYFUNCTYPE(ctypes.c_uint64)(("vgpu_python_stack", shim))
_lend_stack = ctypes.PYFUNCTYPE(None, ctypes.c_uint64, ctypes.c_char_p)(("vgpu_lend_python_stack", shim))
_callers: list[int] = []  # the stacks of the calls in progress


def _lend() -> None:
    """With several calls in progress we cannot tell whose work a thread is doing."""
    callers = set(_callers)
    _lend_stack(callers.pop() if len(callers) == 1 else 0, _THREAD_NAMES)


def lend_lines_to_autograd() -> None:
    run_backward = torch.autograd._engine_run_backward

    @functools.wraps(run_backward)
    def lend_and_run(*args: object, **kwargs: object) -> object:
        if not torch.cuda.is_initialized() or torch._C._current_graph_task_id() >= 0:  # or it is nested in another
            return run_backward(*args, **kwargs)
        stack = _own_stack()
        _callers.append(stack)
        _lend()
        try:
            return run_backward(*args, **kwargs)
        finally:
            _callers.remove(stack)
            _lend()

    torch.autograd._engine_run_backward = lend_and_run
