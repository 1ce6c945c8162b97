"""Owns the memory of `vgpu.checks.runtime`, and the lock under which it runs."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from vgpu.alignment import align_up
from vgpu.checks.runtime import state
from vgpu.checks.runtime.codes import Leniency
from vgpu.checks.runtime.state import Arena, Event, Lease, Probe, Run, Shadow, WorkPlace
from vgpu.compiler.jit import shared_jit
from vgpu.device.memory.pieces import When
from vgpu.device.work.kernels import KernelWork
from vgpu.engine.workers import reserve
from vgpu.native.functions import Function, NativeFunction
from vgpu.native.types import Ptr

if TYPE_CHECKING:
    from vgpu.checks.ordering import Clock, Item
    from vgpu.checks.passes.probes import Spot
    from vgpu.engine.launch import Launch

LARGEST_FOLLOWED = 4 << 30  # of an allocation or a copy: even untouched, each of its pages costs some shadow
_SLACK = 64 << 20
_KEPT = 16 << 20  # of a run's memory, for the next
_SMALL = 4 << 20
_OWN_LINES = 128  # on Python's heap, one core's structs would share cache lines with another's
_FIRST_SEARCH_STEPS = 1 << 24
_CLEARED = Run.field("polled").offset


def _use_huge_pages(memory: mmap.mmap, start: int) -> None:
    """Small programs stay below `start`, in small pages."""
    with contextlib.suppress(OSError):
        memory.madvise(mmap.MADV_HUGEPAGE, start)


class FairLock:
    """It is handed on in order, so that a kernel which waits for another cannot keep it out."""

    def __init__(self) -> None:
        self._queue, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._queue:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    @property
    def is_wanted(self) -> bool:
        return self._queue.locked()


class Author(NamedTuple):
    """The work that made some accesses."""

    number: int
    item: Item
    places: Sequence[Spot]
    launch: Launch | None

    @property
    def when(self) -> When:
        work = self.item.work
        return When(self.item.moment, work.captured_moment if isinstance(work, KernelWork) else 0)


class ArenaMemory:
    """Holds an `Arena` that is emptied for each use. So many bytes of it are `kept` from one use to the next."""

    def __init__(self, size: int, kept: int) -> None:
        self._kept = kept
        self._memory, start = reserve(size, 2 * _SLACK)
        _use_huge_pages(self._memory, _SMALL)
        self.arena, self.address = Arena(start), start + _OWN_LINES

    def empty(self, header: int = 0) -> None:
        if self.used > self._kept:
            self._memory.madvise(mmap.MADV_DONTNEED, self._kept)
        self.arena.next = self.address + align_up(header, 64)
        self.arena.end = self.arena.address + len(self._memory) - _SLACK

    @property
    def used(self) -> int:
        return self.arena.next - self.address

    @property
    def overflowed(self) -> bool:
        return self.arena.next > self.arena.end


class RunMemory(ArenaMemory):
    """A `Run` lies at its start."""

    def __init__(self) -> None:
        super().__init__(4 << 30, _KEPT)
        self.state = Run(self.address)
        self.seen = (ctypes.c_uint64 * 0)()
        self._drained = 0

    def reset(self, shadow: Shadow, number: int, clock: Clock, slots: int, horizon: int) -> None:
        self.empty(Run.sizeof())
        self.seen = (ctypes.c_uint64 * (slots + 64))(*(clock.get(slot, 0) for slot in range(slots)))
        self._drained = 0
        ctypes.memset(self.address, 0, _CLEARED)
        run = self.state
        run.shadow, run.arena, run.work, run.streams = shadow, self.arena, number, len(self.seen)
        run.horizon = run.access[0].floor = horizon
        for leniency in Leniency:
            run.search[leniency].steps_left = _FIRST_SEARCH_STEPS
        run.seen = Ptr(ctypes.addressof(self.seen))

    def use_probes(self, table: ctypes.Array[ctypes.c_char]) -> None:
        self.state.probes, self.state.probe_count = Ptr(ctypes.addressof(table)), len(table) // Probe.sizeof()

    def new_events(self) -> list[Event]:
        first, self._drained = self._drained, self.state.event_count
        return [self.state.events[index] for index in range(first, self._drained)]


class ShadowMemory:
    """Whoever calls a method, or runs an instrumented kernel, holds `lock`."""

    def __init__(self, size: int = 1 << 40) -> None:
        self.lock = FairLock()
        self._memory, address = reserve(size, 8 * _SLACK)
        self._arena, self.state = Arena(address), Shadow(address + _OWN_LINES)
        leaves = address + state.PAGE
        leases = leaves + (8 << state.ADDRESS_BITS - state.LEAF_SHIFT)
        works = leases + state.LEASES_KEPT * Lease.sizeof()
        self._arena.next = works + state.WORKS_KEPT * WorkPlace.sizeof()
        self._arena.end = address + len(self._memory) - _SLACK
        _use_huge_pages(self._memory, align_up(self._arena.next - address + _SMALL, state.PAGE))
        self.state.arena, self.state.now = self._arena, 1 << state.LEASE_SHIFT
        self.state.leaves, self.state.leases, self.state.works = Ptr(leaves), Ptr(leases), Ptr(works)
        self._authors: dict[int, Author] = {}
        self._count = 0
        self._idle: list[RunMemory] = []

    @property
    def overflowed(self) -> bool:
        return self._arena.next > self._arena.end

    @staticmethod
    @functools.cache
    def compiled(function: Function) -> Callable[..., int]:
        return shared_jit().callable(NativeFunction.of(function), function.__code__.co_argcount)

    def call(self, function: Function, *args: int) -> int:
        """A native function whose first parameter is the `Shadow`."""
        return 0 if self.overflowed else self.compiled(function)(self.state.address, *args)

    def begin(
        self, item: Item, places: Sequence[Spot], launch: Launch | None, clock: Clock, slots: int, horizon: int
    ) -> tuple[RunMemory, Author]:
        self._count = self._count % (1 << 31) + 1
        author = self._authors[self._count % state.WORKS_KEPT] = Author(self._count, item, places, launch)
        place = self.state.works[self._count % state.WORKS_KEPT]
        place.work, place.stream, place.position, place.released = self._count, item.queue.slot, item.position, 0
        place.by_host = launch is None
        run = self._idle.pop() if self._idle else RunMemory()
        run.reset(self.state, self._count, clock, slots, horizon)
        return run, author

    def end(self, run: RunMemory) -> None:
        self._idle.append(run)

    def author(self, number: int) -> Author:
        return self._authors[number % state.WORKS_KEPT]
