"""Calls to the device process. `vgpu.api.frameworks` declares the entry points."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable

library = ctypes.CDLL("libvgpu-frameworks.so")
calls_made = ctypes.c_uint64.in_dll(library, "vgpu_calls_made")  # to the device process, by any thread


def entry(name: str, *parameters: type[ctypes._CDataType]) -> Callable[..., int]:
    """An entry point, which returns a status: 0 for success. Other threads run while it waits."""
    function = library[name]
    function.argtypes = parameters
    return function


def report_not_done(call: str, message: str) -> None:
    """For what a card would have done and vgpu cannot. The run then exits with 69, even if the program goes on."""
    library.vgpuWorkNotDone(os.fsencode(call), os.fsencode(message))
