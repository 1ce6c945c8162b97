"""Queues of work. Each stream has a thread, so streams overlap with each other and with the host."""

from __future__ import annotations

import itertools
import sys
import threading
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from vgpu.device.context import Context
    from vgpu.device.graphs.capture import Capture
    from vgpu.device.host import CallSite, Span

# As on a card, the host waits when it is too far ahead.
LONGEST_BACKLOG = 4096


class Touch(NamedTuple):
    address: int
    local: int
    size: int
    written: bool


class Work:
    """One item of a stream. It holds all that it needs and may run many times, so a graph can keep it."""

    __slots__ = ("given", "site")

    given: bytes  # the API's structure that described it, if there was one, for a graph's node to give back
    positions = 1  # how many of the stream's it takes
    quick = False  # never blocks and takes microseconds, so an idle stream need not wake its thread
    computes = False  # counts towards the GPU's utilisation
    survives_fault = False  # runs even after the context has failed
    waits_for_memory = False  # it may order its stream after others, in a way that events do not show

    def __init__(self, site: CallSite) -> None:
        self.site = site

    def run(self, stream: Stream) -> None:
        """An exception fails the context."""
        raise NotImplementedError

    def writes(self) -> Sequence[Span] | None:
        """For the checks: the ranges that it has written, by their addresses in this process, or None if unknown.

        They need not ask kernels, copies and fills. After a None, no memory counts as uninitialised.
        """
        return None

    def touches(self) -> Iterable[Touch]:
        """For the race checks: ranges of which it has read, or written, every byte. It may leave some out."""
        return ()


class Task(Work):
    """Python code in stream order, such as a library's computation."""

    __slots__ = ("function", "written")

    computes = True

    def __init__(self, site: CallSite, function: Callable[[], None], written: Sequence[Span] | None = None) -> None:
        super().__init__(site)
        self.function = function
        self.written = written

    def writes(self) -> Sequence[Span] | None:
        return self.written

    def run(self, stream: Stream) -> None:
        self.function()


class HostFunction(Work):
    """A function of the program's. With `stream_handle` it is the older kind, which also gets the status."""

    __slots__ = ("data", "function", "stream_handle")

    survives_fault = True

    def __init__(self, site: CallSite, function: int, data: int, stream_handle: int | None = None) -> None:
        super().__init__(site)
        self.function = function
        self.data = data
        self.stream_handle = stream_handle

    def run(self, stream: Stream) -> None:
        host, fault = stream.context.system.host, stream.context.fault
        host.flush_output()
        if self.stream_handle is not None:
            host.call_back(self.function, self.stream_handle, fault or 0, self.data)
        elif not fault:
            host.call_back(self.function, self.data)


class Mark(NamedTuple):
    """The moment when a stream has done its first `position` items."""

    stream: Stream
    position: int

    @property
    def reached(self) -> bool:
        return self.stream.completed >= self.position

    def wait(self) -> None:
        self.stream.wait_until(self.position)


class Stream:
    _serials = itertools.count(1)

    def __init__(self, context: Context, blocking: bool = True, priority: int = 0) -> None:
        self.context = context
        self.blocking = blocking  # ordered with the context's legacy stream
        self.priority = priority
        self.serial = next(self._serials)
        self.handle = 0
        self.attributes: dict[int, bytes] = {}  # by launch attribute; the stream's kernels inherit them
        self.capture: Capture | None = None
        self.submitted = 0
        self.completed = 0
        self.closed = False
        self._observers = context.system.observers
        self._queue: SimpleQueue[tuple[Work, list[Mark]] | None] = SimpleQueue()
        self._submitting = threading.Lock()
        self._progress = threading.Condition(threading.Lock())
        self._wake_at = sys.maxsize
        self._busy = False
        self._thread: threading.Thread | None = None

    @property
    def mark(self) -> Mark:
        """All that has been submitted so far."""
        return Mark(self, self.submitted)

    @property
    def backlog(self) -> int:
        return self.submitted - self.completed

    @property
    def idle(self) -> bool:
        """Whether new work could start at once."""
        return not self.backlog and not self.context.implied_waits(self)

    def check_capture(self) -> None:
        """Refuses a stream whose capture has failed, and the legacy stream while it would wait for a captured one."""
        if self.capture:
            self.capture.check()
        elif self is self.context.legacy_stream:
            self.context.guard_legacy_stream()

    def submit(self, work: Work) -> int:
        """Returns the stream's position after the work."""
        if self.capture:
            self.capture.add(self, work)
            return self.submitted
        waits = self.context.implied_waits(self)
        with self._submitting:
            for observer in self._observers:
                observer.submitted(self, work)
            self.submitted += work.positions
            if work.quick and not waits and self.submitted == self.completed + 1:
                self._complete(work)
            else:
                self._queue.put((work, waits))
                if not self._thread:
                    self._thread = threading.Thread(target=self._serve, name=f"stream {self.serial}", daemon=True)
                    self._thread.start()
            return self.submitted

    def perform(self, work: Work) -> None:
        """Does work in stream order and waits for it. Its errors go to the caller."""
        if self.capture:
            return self.capture.add(self, work)
        self.synchronize(work.site)
        for observer in self._observers:
            observer.submitted(self, work)
        self.execute(work)
        for observer in self._observers:
            observer.host_waited(work.site, self, self.submitted)

    def execute(self, work: Work) -> None:
        """Runs work now, on this thread. Work that contains other work calls this for each item."""
        for observer in self._observers:
            observer.started(self, work)
        try:
            work.run(self)
        finally:
            for observer in self._observers:
                observer.finished(self, work)

    def marks(self) -> list[Mark]:
        """What a host that waits for this stream waits for."""
        if self.capture:
            self.capture.refuse("the host cannot wait for, or ask about, a stream that is being captured")
        if self is self.context.legacy_stream:
            self.context.guard_legacy_stream()
        others = self.context.streams if self is self.context.legacy_stream else ()
        return [self.mark, *(other.mark for other in others if other.blocking and other is not self)]

    def synchronize(self, site: CallSite) -> None:
        self.context.wait_on_host(site, self.marks() + self.context.implied_waits(self))

    def wait_until(self, position: int, timeout: float | None = None) -> bool:
        def reached() -> bool:
            self._wake_at = min(self._wake_at, position)
            return self.completed >= position

        if self.completed >= position:
            return True
        with self._progress:
            return self._progress.wait_for(reached, timeout)

    def wait_for_room(self) -> None:
        if self.backlog >= LONGEST_BACKLOG:
            self.wait_until(self.submitted - LONGEST_BACKLOG // 2)

    def close(self) -> None:
        """Work that was submitted still runs."""
        if self.capture and self.capture.origin is self:
            self.capture.abandon()
        self.closed = True
        self._queue.put(None)
        self.context.system.host.revoke_tickets()

    def _serve(self) -> None:
        for work, waits in iter(self._queue.get, None):
            for mark in waits:
                self._show_busy(False)
                mark.wait()
            if work.computes is not self._busy:
                self._show_busy(work.computes)
            self._complete(work)
            if self.completed == self.submitted:
                self._show_busy(False)
        self._show_busy(False)

    def _show_busy(self, busy: bool) -> None:
        """Utilisation is published for each run of kernels: doing so for each kernel would double a launch's cost."""
        if busy is not self._busy:
            self._busy = busy
            self.context.system.membership.add_running_kernels(self.context.gpu.index, 1 if busy else -1)

    def _complete(self, work: Work) -> None:
        if not self.context.fault or work.survives_fault:
            try:
                if self._observers:
                    self.execute(work)
                else:
                    work.run(self)
            except Exception as error:
                self.context.fail(work, error)
        self.completed += work.positions
        if self.completed >= self._wake_at:
            with self._progress:
                self._wake_at = sys.maxsize
                self._progress.notify_all()
