"""Finds the host's loads and stores that race with work which it has submitted and not waited for.

The host's accesses are noted while any such work may reach their memory. Each is compared with the shadow's cells after
that work has run, whether that is before the access or after it. So the answer does not depend on which came first.
"""

from __future__ import annotations

import ctypes
import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vgpu.checks.host_pages import HostPages, Reaches
from vgpu.checks.host_signals import HostSignals
from vgpu.checks.runtime.host_accesses import FIELDS, find_conflicts
from vgpu.checks.runtime.state import PLACES
from vgpu.checks.wording import kernel_name
from vgpu.device.diagnostics import describe, history
from vgpu.device.host import CallSite, HostAccess
from vgpu.device.work.events import Record, Wait
from vgpu.device.work.operators import CapturedOperator
from vgpu.device.work.tasks import HostFunction
from vgpu.findings.finding import Finding, Location

if TYPE_CHECKING:
    from vgpu.checks.ordering import Clock, Item
    from vgpu.checks.passes.probes import Spot
    from vgpu.checks.shadow import Author, ShadowMemory
    from vgpu.device.host import WatchableHost
    from vgpu.device.memory import Allocation
    from vgpu.device.system import System
    from vgpu.device.work.streams import Work

_MOST_QUEUED = 1024  # what is older counts as waited for
_MOST_SUSPECTS = 256  # for one item


class _Batch(NamedTuple):
    """Accesses that the host made between two of its calls."""

    accesses: list[tuple[HostAccess, Allocation]]
    table: ctypes.Array[ctypes.c_int64]  # for `find_conflicts`
    polls: set[int]  # the indices of those that are repeated in a loop, or atomic
    queued: list[_Queued]
    callbacks: list[Item]  # that had not ended; the host may have been one, or one may have waited for it


class _Suspect(NamedTuple):
    batch: _Batch
    access: HostAccess
    allocation: Allocation
    address: int
    author: Author
    spot: Spot


class _Queued:
    """An item that the host has not waited for."""

    def __init__(self, item: Item, reaches: Reaches) -> None:
        self.item = item
        self.reaches = reaches
        self.ended = False
        self.polled = False  # the host has waited for it to write something
        self.runs: list[Author] = []  # that have ended
        self.batches: list[_Batch] = []  # made before it ended
        self.suspects: dict[object, _Suspect] = {}


def _comes_before(item: Item, clock: Clock) -> bool:
    return clock.get(item.queue.slot, 0) >= item.position


class HostRaces:
    def __init__(self, system: System, host: WatchableHost, shadow: ShadowMemory, awaited: Callable[[], Clock]) -> None:
        """`awaited` gives all that the host has waited for."""
        self._system = system
        self._shadow = shadow
        self._awaited = awaited
        self._pages = HostPages(system.memory, host.start_watch(self._returning))
        self._signals = HostSignals(system.profile.capability)
        self._lock = threading.Lock()
        self._queued: dict[Item, _Queued] = {}
        self._callbacks: list[Item] = []
        self._recent: deque[tuple[bytes, int, int]] = deque(maxlen=8)  # the latest reads that were no repeats
        self._has_waited = False
        self._in_turn = self._in_operator = False  # a framework is computing a stream's work on the host

    def allocated(self, allocation: Allocation) -> None:
        with self._lock:
            self._pages.allocated(allocation)

    def freed(self, allocation: Allocation) -> None:
        with self._lock:
            self._pages.freed(allocation)

    def submitted(self, item: Item) -> None:
        if isinstance(item.work, Record | Wait):
            return
        queued = _Queued(item, self._pages.reaches_of(item.work))
        with self._lock:
            self._take_accesses()
            self._in_turn = False
            self._recent.clear()
            self._queued[item] = queued
            self._pages.want(queued.reaches)
            if isinstance(item.work, HostFunction):
                self._callbacks.append(item)
            if len(self._queued) > _MOST_QUEUED:
                self._judge(self._queued.pop(next(iter(self._queued))))

    def host_learning(self) -> None:
        """Before what the host has waited for grows."""
        with self._lock:
            self._take_accesses()
            self._has_waited = True

    def taking_turn(self) -> None:
        with self._lock:
            self._take_accesses()
            self._in_turn = True

    def started(self, work: Work) -> None:
        if isinstance(work, HostFunction | CapturedOperator):
            with self._lock:
                self._take_accesses()
                self._in_operator |= isinstance(work, CapturedOperator)

    def run_ended(self, author: Author) -> None:
        with self._lock:
            if (queued := self._queued.get(author.item)) and queued.reaches:
                queued.runs.append(author)
                for batch in queued.batches:
                    self._compare(queued, author, batch)

    def finished(self, item: Item, work: Work) -> None:
        with self._lock:
            if isinstance(work, HostFunction | CapturedOperator):
                self._take_accesses()
                self._in_operator &= not isinstance(work, CapturedOperator)
                self._has_waited = True
            if work is item.work and item in self._callbacks:
                self._callbacks.remove(item)
            if work is item.work and (queued := self._queued.get(item)):
                queued.ended, queued.batches = True, []

    def program_ending(self) -> None:
        with self._lock:
            self._take_accesses()
            while self._queued:
                self._judge(self._queued.popitem()[1])

    def _returning(self) -> None:
        """From each of the program's calls."""
        with self._lock:
            if self._has_waited:
                self._take_accesses()
                self._has_waited, awaited = False, self._awaited()
                for item in [item for item in self._queued if _comes_before(item, awaited)]:
                    self._judge(self._queued.pop(item))
                self._pages.want_only(queued.reaches for queued in self._queued.values())
            self._pages.update()

    # Comparing

    def _take_accesses(self) -> None:
        accesses = self._pages.take_accesses()
        if not accesses or self._in_turn or self._in_operator:
            return
        awaited, fields = self._awaited(), list[int]()
        for access, allocation in accesses:
            fields += allocation.local + access.address - allocation.address, access.size, access.writes
        unawaited = [queued for item, queued in self._queued.items() if not _comes_before(item, awaited)]
        table = (ctypes.c_int64 * len(fields))(*fields)
        batch = _Batch(accesses, table, set(self._polls(accesses)), unawaited, list(self._callbacks))
        for queued in unawaited:
            for author in queued.runs:
                self._compare(queued, author, batch)
            if queued.reaches and not queued.ended:
                queued.batches.append(batch)

    def _polls(self, accesses: list[tuple[HostAccess, Allocation]]) -> Iterator[int]:
        """A loop that polls does nothing new between two of its reads. One that works through an array does."""
        is_idle = False
        for index, (access, _) in enumerate(accesses):
            key = access.frames, access.python_stack, access.address
            is_repeat = not access.writes and key in self._recent
            if access.is_atomic or (is_repeat and (is_idle or key == self._recent[-1])):
                yield index
            if not is_repeat:
                self._recent.append(key)
            is_idle = is_repeat

    def _compare(self, queued: _Queued, author: Author, batch: _Batch) -> None:
        found = (ctypes.c_int64 * len(batch.table))()
        table, results = ctypes.addressof(batch.table), ctypes.addressof(found)
        with self._shadow.lock:
            count = self._shadow.call(find_conflicts, author.number, table, len(batch.accesses), results)
        for first in range(0, count * FIELDS, FIELDS):
            index, offset, record = found[first : first + FIELDS]
            (access, allocation), spot = batch.accesses[index], author.places[record & PLACES - 1]
            queued.polled |= index in batch.polls
            if len(queued.suspects) < _MOST_SUSPECTS:
                suspect = _Suspect(batch, access, allocation, access.address + offset, author, spot)
                queued.suspects.setdefault((access.frames, access.python_stack, spot), suspect)

    # Reporting

    def _judge(self, queued: _Queued) -> None:
        """Only now is it known whether the host was polling."""
        suspects, queued.suspects, queued.batches = queued.suspects.values(), {}, []
        for suspect in suspects if not queued.item.queue.stream.context.fault else ():
            if not self._may_be_ordered(queued.item, suspect.batch):
                self._system.findings.add(self._finding(suspect))

    def _may_be_ordered(self, item: Item, batch: _Batch) -> bool:
        """Through memory: by a flag of the work itself, or of work that comes before or after it."""
        if any(_comes_before(callback, item.clock) for callback in batch.callbacks):
            return True
        for other in batch.queued:
            if _comes_before(other.item, item.clock) or _comes_before(item, other.item.clock):
                launched = (run.launch.kernel for run in other.runs if run.launch)
                if other.polled or self._signals.may_signal(other.item.work, launched):
                    return True
        return False

    def _finding(self, suspect: _Suspect) -> Finding:
        _, access, allocation, address, author, spot = suspect
        symbols, work, stream = self._system.symbols, author.item.work, author.item.queue.stream
        where = "the default stream" if stream is stream.context.legacy_stream else f"stream {stream.serial}"
        site = CallSite("", access.stack, thread=0, python_stack=access.python_stack)
        hosts = symbols.location("written by the host" if access.writes else "read by the host", site)
        kernel = kernel_name(author.launch) if author.launch else None
        if kernel:
            launched = symbols.location(f"in kernel {kernel}, launched in {where}", work.site)
            works = [Location.in_kernel(spot.role, spot.source), launched]
        else:
            works = [symbols.location(f"{spot.role} in {where}", work.site)]
        message = (
            f"the host {'writes' if access.writes else 'reads'} byte {address - allocation.address} of "
            f"{describe(allocation)}, which queued work uses.\n"
            "  The host has not waited for that work."
        )
        locations = [hosts, *works, *history(self._system, allocation, freed=False)]
        return Finding("host-race", message, kernel, locations, {"address": address}, [hosts, works[0]])
