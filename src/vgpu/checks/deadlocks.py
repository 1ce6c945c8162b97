"""Decides that a kernel can never go on, and says who waits for what."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from vgpu.checks.runtime.state import POLLS_KEPT, Run, WarpState
from vgpu.checks.wording import kernel_name, position, shared_place
from vgpu.device.diagnostics import ExplainedFault, describe, history
from vgpu.device.memory import HOST_VISIBLE_KINDS, Kind
from vgpu.device.work.copies import Copy
from vgpu.device.work.events import Record, Wait
from vgpu.engine.engine import variant_of
from vgpu.findings.finding import Finding, Location
from vgpu.ir.spaces import WINDOW_BYTES, WINDOWS, Space
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.state import State, Strand, ThreadBlock, Worker

if TYPE_CHECKING:
    from vgpu.checks.passes.probes import Probes
    from vgpu.checks.shadow import Author
    from vgpu.device.system import System
    from vgpu.device.work.streams import Work
    from vgpu.ir.module import Source

LOOK_SECONDS, QUIET_SECONDS = 0.15, 1.0
_POLL_GAP_SECONDS = 0.6  # a host that leaves longer between its queries is doing something else
_LISTED = 8


class OtherWriters:
    """Whether anything outside a kernel might still write the memory that it waits on."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.stuck: set[Work] = set()
        self._running: Counter[Work] = Counter()
        self._last_write = self._waiting_since = self._last_wait = 0.0
        self._waiting_threads = 0
        self._lock = threading.Lock()

    @staticmethod
    def _may_write(work: Work) -> bool:
        return not (isinstance(work, Record | Wait) or (isinstance(work, Copy) and work.destination.on_host))

    def started(self, work: Work) -> None:
        if self._may_write(work):
            with self._lock:
                self._running[work] += 1

    def finished(self, work: Work) -> None:
        if self._may_write(work):
            with self._lock:
                self._running -= Counter([work])
                self._last_write = time.monotonic()
                self.stuck.discard(work)

    def host_waiting(self, begins: bool) -> None:
        with self._lock:
            now = time.monotonic()
            if not self._waiting_threads and now - self._last_wait > _POLL_GAP_SECONDS:
                self._waiting_since = now
            self._waiting_threads += 1 if begins else -1
            self._last_wait = now

    def nobody_will_write(self, starts: list[int]) -> bool:
        for allocation in map(self.system.memory.find, starts):
            if allocation and (allocation.kind in (*HOST_VISIBLE_KINDS, Kind.MAPPED) or allocation.backing):
                return False
        with self._lock:
            now = time.monotonic()
            waits = self._waiting_threads or now - self._last_wait < _POLL_GAP_SECONDS
            quiet = now - max(self._last_write, self._waiting_since) > QUIET_SECONDS
            return bool(waits) and quiet and self._running.keys() <= self.stuck


class _Wait(NamedTuple):
    what: str
    source: Source | None
    address: int = 0  # in global memory


class _Waiters(NamedTuple):
    """The running lanes of a strand."""

    wait: _Wait
    block: int
    first_thread: int
    lanes: int


class Watchdog:
    """Lanes prove to be stalled within an epoch. One that proved it may since have been freed, so it takes two."""

    def __init__(self, other_writers: OtherWriters, run: Run, author: Author, probes: Probes, worker: Worker) -> None:
        assert author.launch
        self._other_writers = other_writers
        self._run = run
        self._work = author.item.work
        self._launch = author.launch
        self._probes = probes
        self._worker = worker
        self._epoch = -1
        self._proofs = 0
        self._looked = self._since = time.monotonic()

    def look(self) -> None:
        """Between slices. Raises if the launch is stuck."""
        if self._worker.fault[0].kind == FaultKind.DEADLOCK:
            raise self._fault("all its threads wait at barriers that can never complete")
        run, now = self._run, time.monotonic()
        if self._worker.fault[0].kind or now - self._looked < LOOK_SECONDS:
            return
        self._looked = now
        if run.epoch != self._epoch:
            self._proofs, self._since = 0, now
            self._other_writers.stuck.discard(self._work)
        elif all(self._is_stuck(strand) for _, strand in self._strands()):
            self._proofs += 1
        else:
            return
        if self._proofs >= 2:
            self._other_writers.stuck.add(self._work)
            starts = [run.polled[index] for index in range(min(run.poll_count, POLLS_KEPT))]
            long_enough = now - self._since > QUIET_SECONDS and run.poll_count <= POLLS_KEPT
            if not starts or (long_enough and self._other_writers.nobody_will_write(starts)):
                raise self._fault("its threads wait in loops for memory that nothing is left to change")
        run.epoch += 1
        self._epoch, run.poll_count = run.epoch, 0

    def _strands(self) -> Iterator[tuple[ThreadBlock, Strand]]:
        """A warp that has not begun is given as a null strand."""
        worker = self._worker
        clusters, queued = [worker.current] if worker.current else [], worker.queue
        for _ in range(worker.queued):
            clusters.append(queued)
            queued = queued.next
        for cluster in clusters:
            for block in (cluster.blocks[rank] for rank in range(worker.cluster_blocks)):
                for warp in (block.warps[index] for index in range(worker.warp_count)):
                    strand = warp.strands
                    if warp.alive and not strand:
                        yield block, strand
                    while strand:
                        yield block, strand
                        strand = strand.next

    def _is_stuck(self, strand: Strand) -> bool:
        if not strand or not strand.warp.tool or strand.state == State.AT_HOST:
            return False
        is_held = strand.state != State.READY and WarpState(strand.warp.tool).barrier_epoch != self._epoch
        return is_held or self._is_stalled(strand)

    def _is_stalled(self, strand: Strand) -> bool:
        warp, active = WarpState(strand.warp.tool), strand.frame.active
        if not warp or warp.stall_epoch != self._epoch:
            return False
        return active != 0 and not active & ~warp.stalled

    def _wait_of(self, block: ThreadBlock, strand: Strand, lane: int) -> _Wait:
        source, _ = variant_of(self._launch).details.sources[self._worker.code.points[strand.frame.point].source]
        is_held = strand.state != State.READY and not self._is_stalled(strand)
        if is_held and strand.state == State.IN_BARRIER:
            barrier = block.barriers[strand.warp.barrier]
            expected = barrier.expected or sum(
                block.warps[index].alive.bit_count() for index in range(self._worker.warp_count)
            )
            return _Wait(
                f"for barrier {strand.warp.barrier}, which has {barrier.threads} of its {expected} threads,", source
            )
        if is_held:
            company = "its cluster" if strand.state == State.IN_CLUSTER_BARRIER else "other lanes of its warp"
            return _Wait(f"for {company}", source)
        warp = WarpState(strand.warp.tool)
        if not warp.polling >> lane & 1:
            return _Wait("in a loop that reads no memory (is a flag not volatile?)", source)
        spot, address = self._probes.spots[warp.polled_probe[lane]], warp.polled_address[lane]
        if address >= WINDOW_BYTES and address & -WINDOW_BYTES != WINDOWS[Space.SHARED]:
            allocation = self._other_writers.system.memory.find(address)
            return _Wait(f"for a change in {describe(allocation) if allocation else 'memory'}", spot.source, address)
        place = shared_place(self._probes.shared_arrays, address % WINDOW_BYTES)
        return _Wait(
            f"for the mbarrier at {place}" if "mbarrier" in spot.role else f"for a change at {place}", spot.source
        )

    def _fault(self, reason: str) -> ExplainedFault:
        groups: dict[tuple[str, Source | None], list[_Waiters]] = {}
        for block, strand in self._strands():
            if strand and strand.frame.active:
                active = strand.frame.active
                lane = (active & -active).bit_length() - 1
                wait = self._wait_of(block, strand, lane)
                thread = strand.warp.index * self._worker.code.warp_size + lane
                waiters = _Waiters(wait, block.number, thread, active.bit_count())
                groups.setdefault((wait.what, wait.source), []).append(waiters)
        system, locations, allocations = self._other_writers.system, [], []
        for members in sorted(groups.values(), key=lambda members: not members[0].wait.address)[:_LISTED]:
            wait, number, thread, _ = members[0]
            others = sum(member.lanes for member in members) - 1
            who = position(self._launch, number, thread) + (f" and {others} more wait" if others else " waits")
            locations.append(Location.in_kernel(f"{who} {wait.what}", wait.source))
            allocations.append(system.memory.find(wait.address))
        locations += [place for each in dict.fromkeys(allocations) for place in history(system, each, freed=False)]
        name = kernel_name(self._launch)
        message = f"kernel {name} can never end: {reason}."
        if self._worker.grid.next_cluster < self._worker.clusters or self._worker.claimed < self._worker.claimed_end:
            message += "\n  Some of its blocks have not started, and cannot until others end."
        return ExplainedFault(FaultKind.DEADLOCK, Finding("deadlock", message, name, locations))
