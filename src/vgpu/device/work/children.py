"""Work that kernels start. It runs once its parent's threads have ended, which is an order that a card may choose."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.alignment import align_up
from vgpu.device.limits import Limit
from vgpu.device.memory import Allocation, Kind
from vgpu.device.status import Status, require

if TYPE_CHECKING:
    from vgpu.device.context_state import ContextState
    from vgpu.device.work.streams import Work
    from vgpu.ir.module import Dim3

_CHUNK_BYTES, _BUFFER_ALIGNMENT = 1 << 16, 64


class ChildWork:
    """Of one grid. Its blocks run on one core, in one order, as in any kernel that calls a service."""

    def __init__(self, context: ContextState) -> None:
        self.context = context
        self.last_errors: dict[tuple[Dim3, Dim3], int] = {}  # by block and thread
        self.buffers: dict[int, object] = {}  # the parameter buffers not yet launched, with what they are for
        self.handles: dict[int, str] = {}  # of its streams and events
        self._children: list[Work] = []
        self._tail: list[Work] = []
        self._chunks: list[Allocation] = []
        self._used = 0

    def scratch(self, size: int) -> int:
        """Global memory that lasts while the grid runs."""
        size = align_up(max(size, 1), _BUFFER_ALIGNMENT)
        if not self._chunks or self._used + size > self._chunks[-1].size:
            memory = self.context.system.memory
            chunk = memory.create(Kind.VARIABLE, max(size, _CHUNK_BYTES), self.context, None)
            chunk.name = "the device runtime's buffers"
            self._chunks.append(memory.add(chunk))
            self._used = 0
        self._used += size
        return self._chunks[-1].address + self._used - size

    def add(self, work: Work, tail: bool) -> None:
        """Only tail launches count as pending, since a card may finish the others at any time."""
        if tail:
            room = self.context.limits[Limit.PENDING_LAUNCHES]
            require(len(self._tail) < room, f"{room} launches are pending", Status.TOO_MANY_PENDING_LAUNCHES)
        (self._tail if tail else self._children).append(work)

    def close(self) -> list[Work]:
        """Gives the work in the order in which it is to run."""
        for chunk in self._chunks:
            self.context.system.memory.free(chunk)
        return self._children + self._tail
