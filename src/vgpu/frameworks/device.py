"""Calls to the device process. `vgpu.api.frameworks` declares the entry points."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

library = ctypes.CDLL("libvgpu-frameworks.so")


def entry(name: str, *parameters: type[ctypes._CDataType]) -> Callable[..., int]:
    """An entry point, which returns a status: 0 for success. Other threads run while it waits."""
    function = library[name]
    function.argtypes = parameters
    return function
