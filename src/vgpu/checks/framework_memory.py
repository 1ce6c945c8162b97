"""Which allocations are a framework's own, and so not the program's to free."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from vgpu.device.host_symbols import calling_file

if TYPE_CHECKING:
    from vgpu.device.memory import Allocation
    from vgpu.device.system import System

# These keep pinned memory, workspaces and whole tensors, besides what they cut into pieces.
_FRAMEWORK_FILE = re.compile(r"/(libc10_cuda|libtorch_cuda|xla_cuda_plugin|libtensorflow_\w+)\.so[.\d]*$")


class FrameworkMemory:
    def __init__(self, system: System) -> None:
        self._system = system
        self._callers: dict[bytes, bool] = {}  # whether a stack is a framework's

    def __contains__(self, allocation: Allocation) -> bool:
        if (arena := self._system.memory.pieces.arena_at(allocation.address)) and not arena.is_heap:
            return True
        frames = allocation.site.frames if allocation.site else b""
        if frames not in self._callers:
            self._callers[frames] = bool(_FRAMEWORK_FILE.search(calling_file(self._system.host.pid, frames)))
        return self._callers[frames]
