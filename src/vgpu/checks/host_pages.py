"""Decides which of the program's pages are watched for `host-race`: those that queued work may reach."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from vgpu.alignment import align_up
from vgpu.device.memory import HOST_VISIBLE_KINDS, Allocation, Kind
from vgpu.device.sizes import PAGE
from vgpu.device.work.copies import Copy, Extent, Fill, Place
from vgpu.device.work.kernels import KernelWork
from vgpu.messages import say_once

if TYPE_CHECKING:
    from vgpu.device.host import HostAccess, Watch
    from vgpu.device.memory import Memory
    from vgpu.device.work.streams import Work

# Each access that is noted costs two signals. An allocation starts with the most, and each watch gives it some back.
_MOST_STEPS, _STEPS_REGAINED = 4096, 32
_MOST_GUESSED = 64  # managed allocations that are watched without any sign that the work has their address


class Reach(NamedTuple):
    """What work may use of an allocation."""

    start: int
    end: int
    written: bool

    def joined(self, other: Reach) -> Reach:
        return Reach(min(self.start, other.start), max(self.end, other.end), self.written or other.written)


Reaches = dict[Allocation, Reach]


def _join(reaches: Reaches, others: Reaches) -> None:
    for allocation, reach in others.items():
        reaches[allocation] = reach.joined(reaches.get(allocation, reach))


def _pages(allocation: Allocation, reach: Reach) -> tuple[int, int]:
    """A page that registered memory only partly fills may hold the stack, or anything else of the program's."""
    start, end = reach.start - reach.start % PAGE, align_up(reach.end, PAGE)
    if allocation.kind is Kind.REGISTERED:
        start, end = max(start, align_up(allocation.address, PAGE)), min(end, allocation.end - allocation.end % PAGE)
    return start, end - start


class HostPages:
    """The caller lets one thread in at a time, except into `reaches_of`."""

    def __init__(self, memory: Memory, watch: Watch) -> None:
        self._memory = memory
        self._watch = watch
        self._obstacle: str | None = None
        self._steps: dict[Allocation, int] = {}  # for all that can be watched
        self._managed: set[Allocation] = set()
        self._wanted: Reaches = {}
        self._watched: Reaches = {}
        self._accessed: set[Allocation] = set()  # since they were last watched, so some pages may be open
        self._due: set[Allocation] = set()

    def allocated(self, allocation: Allocation) -> None:
        is_shared = allocation.kind in HOST_VISIBLE_KINDS and allocation.local and allocation.writable
        if is_shared and not (allocation.pool or allocation.backing):  # a pool frees on a stream's thread
            self._steps[allocation] = _MOST_STEPS
            if allocation.kind is Kind.MANAGED:
                self._managed.add(allocation)

    def freed(self, allocation: Allocation) -> None:
        if self._steps.pop(allocation, None) is not None:
            if self._watched.pop(allocation, None):
                self._watch.unwatch(allocation.serial)
            self._watch.forget(allocation.serial)
            self._managed.discard(allocation)
            self._accessed.discard(allocation)

    def reaches_of(self, work: Work) -> Reaches:
        if not self._steps:
            return {}
        if isinstance(work, Copy) and not work.reads_source_at_once:
            reaches = self._box(work.destination, work.extent, True)
            _join(reaches, self._box(work.source, work.extent, False))
            return reaches
        if isinstance(work, Fill):
            return self._box(work.destination, work.extent, True)
        if not work.computes:
            return {}
        managed = list(self._managed)
        found = managed if len(managed) <= _MOST_GUESSED else [each for each in managed if each.name]
        if isinstance(work, KernelWork):
            words = struct.unpack_from(f"<{len(work.parameters) // 8}Q", work.parameters)
            found += filter(None, map(self._memory.find, set(words)))
        return {each: Reach(each.address, each.end, True) for each in found if each in self._steps}

    def _box(self, place: Place, extent: Extent, written: bool) -> Reaches:
        start = place.region.address
        found = self._memory.find(start) if place.kind in HOST_VISIBLE_KINDS else None
        return {found: Reach(start, start + place.region.reach(extent), written)} if found in self._steps else {}

    def want(self, reaches: Reaches) -> None:
        _join(self._wanted, reaches)
        self._due.update(reaches)

    def want_only(self, each_reaches: Iterable[Reaches]) -> None:
        self._wanted = {}
        for reaches in each_reaches:
            _join(self._wanted, reaches)
        self._due.update(each for each, reach in self._watched.items() if reach != self._wanted.get(each))

    def update(self) -> None:
        """On a thread that is answering a call."""
        while self._due:
            allocation = self._due.pop()
            reach = self._wanted.get(allocation) if allocation in self._steps else None
            if not reach or _pages(allocation, reach)[1] <= 0:
                if self._watched.pop(allocation, None):
                    self._watch.unwatch(allocation.serial)
            elif (reach != self._watched.get(allocation) or allocation in self._accessed) and self._can_watch():
                steps = self._steps[allocation] = min(max(self._steps[allocation], 0) + _STEPS_REGAINED, _MOST_STEPS)
                self._watched[allocation] = reach
                self._accessed.discard(allocation)
                delta = allocation.local - allocation.address
                self._watch.watch(allocation.serial, _pages(allocation, reach), delta, reach.written, steps)

    def _can_watch(self) -> bool:
        if self._obstacle is None:
            self._obstacle = self._watch.obstacle()
            if self._obstacle:
                say_once(f"host-race is not checked in this program: {self._obstacle}.")
        return not self._obstacle

    def take_accesses(self) -> list[tuple[HostAccess, Allocation]]:
        found, allocation = [], None
        for access in self._watch.take_accesses() if self._obstacle == "" else ():
            if not (allocation and allocation.address <= access.address < allocation.end):
                allocation = next((each for each in self._watched if each.address <= access.address < each.end), None)
            if allocation:
                self._steps[allocation] -= 1
                self._accessed.add(allocation)
                found.append((access, allocation))
        return found
