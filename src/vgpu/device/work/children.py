"""Work that kernels start. It runs once its parent's threads have ended, which is an order that a card may choose."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.context import Limit
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.address_space import round_up
from vgpu.device.status import Status, require
from vgpu.device.work.kernels import KernelWork

if TYPE_CHECKING:
    from vgpu.device.context import Context
    from vgpu.device.work.streams import Stream, Work
    from vgpu.ir.module import Dim3

_CHUNK_BYTES, _BUFFER_ALIGNMENT = 1 << 16, 64


class Offspring:
    """Of one grid. Its blocks run on one core, in one order, as in any kernel that calls a service."""

    def __init__(self, context: Context) -> None:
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
        size = round_up(max(size, 1), _BUFFER_ALIGNMENT)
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


def _run_grid(work: KernelWork, stream: Stream) -> list[Work]:
    offspring = Offspring(stream.context)
    try:
        work.run_grid(stream, offspring)
    finally:
        children = offspring.close()
    return children


class ChildKernel(KernelWork):
    """It leaves its own children to `run_family`, since chains of launches can be too long for recursion."""

    __slots__ = ("children",)

    def run(self, stream: Stream) -> None:
        self.children = _run_grid(self, stream)


def run_family(root: KernelWork, stream: Stream) -> None:
    """Depth first: a grid is complete only when its descendants are."""
    pending = _run_grid(root, stream)[::-1]
    while pending and not stream.context.fault:
        work = pending.pop()
        try:
            stream.execute(work)
        except Exception as error:
            stream.context.fail(work, error)
        else:
            pending += work.children[::-1] if isinstance(work, ChildKernel) else []
