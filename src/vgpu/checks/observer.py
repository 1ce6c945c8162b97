"""Follows allocations and the work in streams, and checks the work that is not a kernel."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.checks.deadlocks import OtherWriters
from vgpu.checks.explaining import Explainer
from vgpu.checks.ordering import Item, StreamOrder
from vgpu.checks.passes.probes import Spot
from vgpu.checks.runtime import definedness
from vgpu.checks.runtime.races import check_for_host
from vgpu.checks.runtime.state import WRITES, BlockState, Probe, WarpState
from vgpu.checks.shadow import Author, RunMemory, ShadowMemory
from vgpu.device.host import Trait
from vgpu.device.memory import Allocation, Kind
from vgpu.device.observer import Observer
from vgpu.device.work.copies import Copy, Extent, Fill, Place
from vgpu.device.work.events import Record, Wait
from vgpu.device.work.frees import Release
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.streams import Stream, Work
from vgpu.device.work.tasks import HostFunction
from vgpu.findings.records import Cause
from vgpu.ir.spaces import Space

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system import System
    from vgpu.device.work.streams import StreamContext
    from vgpu.engine.launch import Launch

LARGEST_FOLLOWED = 4 << 30  # of an allocation or a copy: even untouched, each of its pages costs some shadow
_READ, _WRITE, _FREE = range(3)
_PLACES = [Spot(None, role) for role in ("read", "written", "freed")]
_Range = tuple[int, int, int]  # the program's address, ours, and the size


def _ranges(place: Place, extent: Extent) -> list[_Range]:
    if not place.local or extent.size > LARGEST_FOLLOWED:
        return []
    rows = [(place.local.address, extent.size)] if place.local.is_dense(extent) else place.local.rows(extent)
    return [(local - place.local.address + place.region.address, local, size) for local, size in rows]


class WorkChecks(Observer):
    def __init__(self, system: System, kinds: frozenset[str]) -> None:
        self.system = system
        self.kinds = kinds
        self.shadow = ShadowMemory()
        self.explainer = Explainer(system, self.shadow)
        self.other_writers = OtherWriters(system)
        self._order = StreamOrder()
        self._ordering = threading.Lock()
        self._running = threading.local()
        self._unwritten: set[Allocation] = set()  # those that may hold undefined bytes
        self._probes = ctypes.create_string_buffer(
            b"".join(Probe.pack(stamp=place | (WRITES if place else 0)) for place in (_READ, _WRITE, _FREE))
        )
        self._block, self._warp = BlockState.new(), WarpState.new()
        self._warp.block, self._warp.width = self._block, 1

    # Allocations

    def allocated(self, allocation: Allocation) -> None:
        fresh = allocation.kind in (Kind.DEVICE, Kind.HEAP) and allocation.site and not allocation.imported
        if fresh and "uninitialized" in self.kinds and allocation.size <= LARGEST_FOLLOWED and allocation.local:
            with self.shadow.lock:
                self.shadow.call(definedness.mark, allocation.local, allocation.size + -allocation.size % 4096, 1)
                self._unwritten.add(allocation)

    def freed(self, allocation: Allocation) -> None:
        if allocation.local and allocation.size <= LARGEST_FOLLOWED and self.kinds:
            with self.shadow.lock:
                self.shadow.call(definedness.forget, allocation.local, allocation.size)
                self._unwritten.discard(allocation)

    def exposed(self, allocation: Allocation) -> None:
        self.freed(allocation)

    # Streams

    def submitted(self, stream: Stream, work: Work) -> None:
        with self._ordering:
            self._order.submit(stream, work)

    def started(self, stream: Stream, work: Work) -> None:
        stack = self._running.__dict__.setdefault("items", [])
        with self._ordering:
            item = self._order.start(stream, work) or (stack[-1] if stack else None)
            if item is None:
                self._order.submit(stream, work)
                item = self._order.start(stream, work)
                assert item is not None
            if isinstance(work, HostFunction):  # it may tell any host thread how far the stream has come
                self._order.host_learns(item.clock)
        stack.append(item)
        self.other_writers.started(work)
        if isinstance(work, Copy):
            self._copy(work)
        elif isinstance(work, Fill):
            self._write(_ranges(work.destination, work.extent))
        elif isinstance(work, Release) and work.allocation.size <= LARGEST_FOLLOWED:
            self._touch([], [(work.allocation.address, work.allocation.local, work.allocation.size)], _FREE)

    def finished(self, stream: Stream, work: Work) -> None:
        if not isinstance(work, KernelWork | Copy | Fill | Release | Record | Wait | HostFunction):
            self._after_other_work(work)
        self.other_writers.finished(work)
        self._running.items.pop().done = True

    def host_waiting(self, begins: bool) -> None:
        self.other_writers.host_waiting(begins)

    def host_waited(self, site: CallSite, stream: Stream, position: int) -> None:
        with self._ordering:
            if Trait.ASYNCHRONOUS_COPY in site.traits:
                # We may have done the copy at once, but a card promises that only if it goes to pageable memory.
                last = self._order.last(stream)
                if not (
                    last and isinstance(last.work, Copy) and last.work.site is site and last.work.destination.on_host
                ):
                    return
            self._order.host_waited(stream, position)

    def context_ending(self, context: StreamContext) -> None:
        with self._ordering:
            for stream in context.streams:
                self._order.host_waited(stream, stream.submitted)

    # Runs

    def begin_run(self, places: Sequence[Spot], launch: Launch | None = None) -> tuple[RunMemory, Author]:
        """For the work that this thread is doing. The caller holds the shadow's lock."""
        item: Item = self._running.items[-1]
        with self._ordering:
            clock, horizon = self._order.begin(item, self.shadow.state.now)
            slots = self._order.slots
        return self.shadow.begin(item, places, launch, clock, slots, horizon)

    def end_run(self, run: RunMemory, author: Author) -> None:
        item = author.item
        learnt = {slot: position for slot, position in enumerate(run.seen) if position > item.clock.get(slot, 0)}
        if learnt:
            with self._ordering:
                self._order.order_by_flag(item, learnt)
        if self.shadow.overflowed:
            message = "the checks have used up their memory or their clock; the rest of this run is not checked."
            self.system.findings.add_not_run(Cause.UNCHECKED, message)
        elif run.overflowed:
            message = "a kernel synchronised more often than the checks can follow; its last part was not checked."
            self.system.findings.add_not_run(Cause.UNCHECKED, message)
        self.shadow.end(run)

    def _copy(self, copy: Copy) -> None:
        targets, sources = _ranges(copy.destination, copy.extent), _ranges(copy.source, copy.extent)
        if not (targets and sources and self._unwritten):
            return self._write(targets, sources)
        self._touch(sources, targets, _WRITE)
        assert copy.destination.local and copy.source.local
        if len(targets) > 1 or len(sources) > 1:
            pairs = zip(copy.destination.local.rows(copy.extent), copy.source.local.rows(copy.extent), strict=True)
        else:
            pairs = zip([targets[0][1:]], [sources[0][1:]], strict=True)
        with self.shadow.lock:
            for (target, size), (source, _) in pairs:
                self.shadow.call(definedness.copy, target, source, size)

    def _write(self, targets: list[_Range], sources: Sequence[_Range] = ()) -> None:
        self._touch(sources, targets, _WRITE)
        if self._unwritten:
            with self.shadow.lock:
                for _, local, size in targets:
                    self.shadow.call(definedness.mark, local, size, 0)

    def _touch(self, reads: Sequence[_Range], writes: Sequence[_Range], how: int) -> None:
        if "stream-race" not in self.kinds or not (reads or writes):
            return
        check = self.shadow.compiled(check_for_host)
        with self.shadow.lock:
            run, author = self.begin_run(_PLACES)
            run.use_probes(self._probes)
            self._block.run, self._block.now = run.state, 0
            access = run.state.access[0]
            access.space = Space.GLOBAL
            for place, ranges in ((_READ, reads), (how, writes)):
                access.probe = run.state.probes[place]
                for each in ranges:
                    check(self._warp.address, *each)
        for event in run.new_events():
            self.explainer.explain(event, author, _PLACES)
        self.end_run(run, author)

    def _after_other_work(self, work: Work) -> None:
        """Work that does not say what it writes, as a library's may not, could have written anything."""
        if work.waits_for_memory:
            with self._ordering:
                self._order.order_by_flag(self._running.items[-1], self._order.everything_begun())
        touches = [each for each in work.touches() if each.size <= LARGEST_FOLLOWED]
        reads, written = ([each[:3] for each in touches if each.written is wanted] for wanted in (False, True))
        self._touch(reads, written, _WRITE)
        writes = work.writes()
        with self.shadow.lock:
            if writes is None:
                writes = [(each.local, each.size + -each.size % 4096) for each in self._unwritten]
            for local, size in writes:
                self.shadow.call(definedness.mark, local, size, 0)
