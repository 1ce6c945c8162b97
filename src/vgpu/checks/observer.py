"""Follows allocations and the work in streams, and checks the work that is not a kernel."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from vgpu.checks.deadlocks import OtherWriters
from vgpu.checks.explaining import Explainer
from vgpu.checks.host_races import HostRaces
from vgpu.checks.ordering import Clock, Item, StreamOrder
from vgpu.checks.origins import Origins
from vgpu.checks.passes.probes import Spot
from vgpu.checks.runtime.races import check_for_host
from vgpu.checks.runtime.state import WRITES, BlockState, Probe, WarpState
from vgpu.checks.shadow import LARGEST_FOLLOWED, Author, RunMemory, ShadowMemory
from vgpu.checks.unwritten import Unwritten
from vgpu.device.host import Trait, WatchableHost
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.pieces import Piece, When
from vgpu.device.observer import Observer
from vgpu.device.work.copies import Copy, Extent, Fill, Place
from vgpu.device.work.events import Record, Wait
from vgpu.device.work.frees import BlockAllocation, Release
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.streams import Stream, Touch, Work
from vgpu.device.work.tasks import HostFunction
from vgpu.findings.records import Cause
from vgpu.ir.spaces import Space

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system import System
    from vgpu.device.work.streams import StreamContext
    from vgpu.engine.launch import Launch

_READ, _WRITE, _FREE, _ALLOCATE, _LAND = range(5)
_PLACES = [Spot(None, role) for role in ("read", "written", "freed", "allocated", "still written, after the call,")]
_LANDS_AT_ONCE = 1 << 16  # an upload of so many bytes is on the GPU before any other work could start


def _touches(place: Place, extent: Extent, written: bool, whole: bool = True) -> list[Touch]:
    """A row each, unless it may be taken `whole` and is dense."""
    local = place.local
    if not local or extent.size > LARGEST_FOLLOWED:
        return []
    rows = [(local.address, extent.size)] if whole and local.is_dense(extent) else local.rows(extent)
    return [Touch(start - local.address + place.region.address, start, size, written) for start, size in rows]


class WorkChecks(Observer):
    def __init__(self, system: System, kinds: frozenset[str]) -> None:
        self.system = system
        # The host's accesses are compared with the cells, which must then be kept. Other races are still not reported.
        self.kinds = kinds | {"stream-race"} if "host-race" in kinds else kinds
        self.shadow = ShadowMemory()
        self.origins = Origins(system, self.shadow)
        self.explainer = Explainer(system, self.shadow, self.origins)
        self.unwritten = Unwritten(system, self.shadow, self.origins, "uninitialized" in kinds)
        self.other_writers = OtherWriters(system)
        self.shares_memory = False  # with another process
        self._order = StreamOrder()
        self._ordering = threading.Lock()
        self._running = threading.local()
        self._host_races = None
        if "host-race" in kinds and isinstance(system.host, WatchableHost):
            self._host_races = HostRaces(system, system.host, self.shadow, self._awaited)
        stamps = [place if place == _READ else place | WRITES for place in range(len(_PLACES))]
        self._probes = ctypes.create_string_buffer(b"".join(Probe.pack(stamp=stamp) for stamp in stamps))
        self._block, self._warp = BlockState.new(), WarpState.new()
        self._warp.block, self._warp.width = self._block, 1

    # Allocations

    def allocated(self, allocation: Allocation) -> None:
        self.shares_memory |= allocation.imported
        self.unwritten.allocated(allocation)
        if self._host_races:
            self._host_races.allocated(allocation)
        if not allocation.pool and allocation.kind not in (Kind.HEAP, Kind.GRAPH):
            with self._ordering:
                self._order.let_land()

    def piece_allocated(self, piece: Piece) -> None:
        self.unwritten.piece_allocated(piece)

    def freed(self, allocation: Allocation) -> None:
        if self.kinds:
            self.unwritten.forget(allocation, is_exposed=False)
        if self._host_races:
            self._host_races.freed(allocation)

    def exposed(self, allocation: Allocation) -> None:
        self.shares_memory = True
        if self.kinds:
            self.unwritten.forget(allocation, is_exposed=True)

    # Streams

    def submitted(self, stream: Stream, work: Work) -> None:
        with self._ordering:
            item = self._order.submit(stream, work)
        if self._host_races:
            self._host_races.submitted(item)

    def started(self, stream: Stream, work: Work) -> None:
        if self._host_races:
            self._host_races.started(work)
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
        if not isinstance(work, Record | Wait):
            self._mark_pieces(stream, item.moment, is_beside_queue=work in stream.performed)
        if isinstance(work, Copy):
            self._copy(work, When(item.moment))
        elif isinstance(work, Fill):
            self._fill(work)
        elif isinstance(work, Release):
            self._check_whole(work.allocation, _FREE)
        elif isinstance(work, BlockAllocation):
            self.freed(work.block.allocation)
            self.unwritten.allocated(work.block.allocation)
            self._check_whole(work.block.allocation, _ALLOCATE)

    def finished(self, stream: Stream, work: Work) -> None:
        if not isinstance(work, KernelWork | Copy | Fill | Release | BlockAllocation | Record | Wait | HostFunction):
            self._after_other_work(work)
        self.other_writers.finished(work)
        item = self._running.items.pop()
        if self._host_races:
            self._host_races.finished(item, work)
        item.done = True

    def taking_turn(self, stream: Stream) -> None:
        if self._host_races:
            self._host_races.taking_turn()
        self._mark_pieces(stream, self.system.memory.pieces.moment)

    def host_waiting(self, begins: bool) -> None:
        self.other_writers.host_waiting(begins)

    def host_waited(self, site: CallSite, stream: Stream, position: int) -> None:
        if self._host_races:
            self._host_races.host_learning()
        with self._ordering:
            last = self._order.last(stream)
            copy = last.work if last and last.work.site is site and isinstance(last.work, Copy) else None
            # We may have done a copy at once, where a card does not promise that.
            if Trait.ASYNCHRONOUS_COPY in site.traits and not (copy and copy.destination.on_host):
                return
            if last and copy and self._lands_late(copy):
                return self._order.still_landing(last)
            self._order.host_waited(stream, position)

    def context_ending(self, context: StreamContext) -> None:
        if self._host_races:
            self._host_races.host_learning()
        with self._ordering:
            for stream in context.streams:
                self._order.host_waited(stream, stream.submitted)

    def program_ending(self) -> None:
        if self._host_races:
            self._host_races.program_ending()

    def _awaited(self) -> Clock:
        with self._ordering:
            return self._order.awaited()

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
        if self._host_races:
            self._host_races.run_ended(author)

    def _mark_pieces(self, stream: Stream, moment: int, is_beside_queue: bool = False) -> None:
        """Beside the queue, what other threads have put there may still be using any earlier piece."""
        if moment:
            with self._ordering:
                oldest = 0 if is_beside_queue and stream.backlog else self._order.oldest_moment_outside(stream)
            self.unwritten.mark_pieces(moment, oldest)

    def _lands_late(self, copy: Copy) -> bool:
        return copy.may_return_early and copy.extent.size > _LANDS_AT_ONCE and self.system.profile.vendor == "nvidia"

    def _copy(self, copy: Copy, when: When) -> None:
        whole = all(side.local.is_dense(copy.extent) for side in (copy.source, copy.destination) if side.local)
        sources = _touches(copy.source, copy.extent, False, whole)
        targets = _touches(copy.destination, copy.extent, True, whole)
        self._check_races([*sources, *targets], _LAND if self._lands_late(copy) else _WRITE)
        if copy.destination.on_host:
            self.unwritten.reaching_host(copy.site, when, sources)
        if sources and targets:
            pairs = zip(targets, sources, strict=True)
            self.unwritten.copied((target.local, source.local, source.size) for target, source in pairs)
        else:
            self.unwritten.written(targets)

    def _fill(self, fill: Fill) -> None:
        targets = _touches(fill.destination, fill.extent, True)
        self._check_races(targets)
        self.unwritten.written(targets)

    def _check_whole(self, allocation: Allocation, writing: int) -> None:
        if allocation.size <= LARGEST_FOLLOWED:
            self._check_races([Touch(allocation.address, allocation.local, allocation.size, True)], writing)

    def _check_races(self, touches: Sequence[Touch], writing: int = _WRITE) -> None:
        if "stream-race" not in self.kinds or not touches:
            return
        check = self.shadow.compiled(check_for_host)
        with self.shadow.lock:
            run, author = self.begin_run(_PLACES)
            run.use_probes(self._probes)
            self._block.run, self._block.now = run.state, 0
            access = run.state.access[0]
            access.space = Space.GLOBAL
            for address, local, size, written, rows, pitch in sorted(touches, key=lambda touch: touch.written):
                access.probe = run.state.probes[writing if written else _READ]
                check(self._warp.address, address, local, size, rows, pitch)
        for event in run.new_events():
            self.explainer.explain(event, author, _PLACES)
        self.end_run(run, author)

    def _after_other_work(self, work: Work) -> None:
        """Work that does not say what it writes, as a library's may not, could have written anything."""
        if work.waits_for_memory:
            with self._ordering:
                self._order.order_by_flag(self._running.items[-1], self._order.everything_begun())
        touches = [each for each in work.touches() if each.size * each.rows <= LARGEST_FOLLOWED]
        self._check_races(touches)
        writes = work.writes()
        if writes is None:
            return self.unwritten.anything_written()
        self.unwritten.written(touch for touch in touches if touch.written)
        self.unwritten.written(Touch(0, local, size, True) for local, size in writes)
