"""Queues of work, and the order between them. Each has a thread, so they overlap with each other and the host."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from contextlib import contextmanager
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple, NoReturn, Protocol

from vgpu.device.context_state import ContextState
from vgpu.device.host import CALLBACK_THREAD
from vgpu.device.status import DeviceError, Status

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator, Sequence

    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite, Span
    from vgpu.device.memory import Allocation
    from vgpu.device.memory.pieces import PieceTable
    from vgpu.device.system_state import SystemState
    from vgpu.ir.code_module import CodeModule

# As on a card, the host waits when it is too far ahead.
LONGEST_BACKLOG = 4096
_LEGACY_NUMBER = 7


class Touch(NamedTuple):
    address: int
    local: int
    size: int
    written: bool
    rows: int = 1  # times that the range repeats
    pitch: int = 0


class Work:
    """One item of a stream. It holds all that it needs and may run many times, so a graph can keep it."""

    __slots__ = ("given", "site")

    given: bytes  # the API's structure that described it, if there was one, for a graph's node to give back
    positions = 1  # how many of the stream's it takes
    runs_inline = False  # never blocks and takes microseconds, so an idle stream need not wake its thread
    computes = False  # counts towards the GPU's utilisation
    runs_kernels = False  # so it needs `Stream.piece_table`
    survives_fault = False  # runs even after the context has failed
    waits_for_memory = False  # it may order its stream after others, in a way that events do not show

    def __init__(self, site: CallSite) -> None:
        self.site = site

    @property
    def kernel_symbol(self) -> str | None:
        """Of the kernel that it runs, if it runs one."""
        return None

    def run(self, stream: Stream) -> None:
        """An exception fails the context."""
        raise NotImplementedError

    def writes(self) -> Sequence[Span] | None:
        """For the checks: the ranges that it has written, by their addresses in this process, or None if unknown.

        It may leave out what `touches` gives. Kernels, copies and fills are not asked.
        After a None, no memory counts as uninitialised.
        """
        return None

    def touches(self) -> Iterable[Touch]:
        """For the race checks: ranges of which it has read, or written, every byte. It may leave some out."""
        return ()


class Mark(NamedTuple):
    """The moment when a stream has done its first `position` items."""

    stream: Stream
    position: int

    @property
    def reached(self) -> bool:
        return self.stream.completed >= self.position

    def wait(self) -> None:
        self.stream.wait_until(self.position)


class StreamObserver(Protocol):
    """The hooks of `Observer` that streams and contexts call."""

    def code_found(self, code: CodeModule) -> None: ...

    def submitted(self, stream: Stream, work: Work) -> None: ...

    def started(self, stream: Stream, work: Work) -> None: ...

    def finished(self, stream: Stream, work: Work) -> None: ...

    def host_waiting(self, begins: bool) -> None: ...

    def host_waited(self, site: CallSite, stream: Stream, position: int) -> None: ...

    def context_ending(self, context: StreamContext) -> None: ...


class StreamCapture(Protocol):
    """Takes a stream's work in place of its queue. `graphs.capture.Capture` is the one there is."""

    origin: Stream
    failure: str

    def check(self) -> None: ...

    def refuse(self, reason: str, status: Status = ...) -> NoReturn: ...

    def add(self, stream: Stream, work: Work) -> None: ...

    def add_event_node(self, stream: Stream, work: Work, waits: bool) -> None: ...

    def free(self, stream: Stream, site: CallSite, address: int) -> None: ...

    def point(self, stream: Stream, edge: int) -> CapturePoint: ...

    def abandon(self) -> None: ...


class CapturePoint(Protocol):
    """What an event holds when it was last recorded in a capturing stream."""

    @property
    def capture(self) -> StreamCapture: ...

    def join(self, stream: Stream) -> None:
        """Makes the stream wait for this point, and so become part of the capture."""

    def require_active(self) -> None: ...


class Stream:
    def __init__(self, context: StreamContext, blocking: bool = True, priority: int = 0) -> None:
        self.context = context
        self.blocking = blocking  # ordered with the context's legacy stream
        self.priority = priority
        self.serial = next(context.all_streams.serials)
        self.handle = 0
        self.attributes: dict[int, bytes] = {}  # by launch attribute; the stream's kernels inherit them
        self.capture: StreamCapture | None = None
        self.submitted = 0
        self.completed = 0
        self.closed = False
        self.moment = 0  # of the pools' pieces, when the work in progress was submitted
        self.performed: set[Work] = set()  # now, each by its caller, while other threads may queue more
        self.piece_table: PieceTable | None = None  # of that moment, if the work runs kernels
        self._pieces = context.system.memory.pieces
        self._observers = context.all_streams.observers
        self._queue: SimpleQueue[tuple[Work, list[Mark], int, PieceTable | None] | None] = SimpleQueue()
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
    def number(self) -> int:
        """As NVIDIA's profilers number a context's legacy stream. The others follow it."""
        return _LEGACY_NUMBER + self.serial - self.context.legacy_stream.serial

    @property
    def backlog(self) -> int:
        return self.submitted - self.completed

    @property
    def thread_id(self) -> int | None:
        return self._thread.ident if self._thread else None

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
        moment = self._pieces.moment
        piece_table = self._pieces.table() if moment and work.runs_kernels else None
        with self._submitting:
            for observer in self._observers:
                observer.submitted(self, work)
            if not self.backlog:
                self.moment = moment
            self.submitted += work.positions
            if work.runs_inline and not waits and self.submitted == self.completed + 1:
                self._complete(work)
            else:
                self._queue.put((work, waits, moment, piece_table))
                if not self._thread:
                    self._thread = threading.Thread(target=self._serve, name=f"stream {self.serial}", daemon=True)
                    self._thread.start()
            return self.submitted

    def perform(self, work: Work) -> None:
        """Does work in stream order and waits for it. Its errors go to the caller."""
        if self.capture:
            return self.capture.add(self, work)
        self.synchronize(work.site)
        self.moment = self._pieces.moment
        for observer in self._observers:
            observer.submitted(self, work)
        self.performed.add(work)
        try:
            self.execute(work)
        finally:
            self.performed.discard(work)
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
        awaited, thread = self.context.all_streams.awaited, threading.get_ident()
        awaited[thread] = self, position
        try:
            with self._progress:
                return self._progress.wait_for(reached, timeout)
        finally:
            del awaited[thread]

    def wait_for_room(self) -> None:
        if self.backlog >= LONGEST_BACKLOG:
            self.wait_until(self.submitted - LONGEST_BACKLOG // 2)

    def close(self) -> None:
        """Work that was submitted still runs."""
        if self.capture and self.capture.origin is self:
            self.capture.abandon()
        self.closed = True
        self._queue.put(None)
        self.context.system.host.revoke_permits()

    def _serve(self) -> None:
        for work, waits, moment, piece_table in iter(self._queue.get, None):
            self.moment, self.piece_table = moment, piece_table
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


class AllStreams:
    """What the streams of all a program's contexts share."""

    def __init__(self, contexts: Sequence[StreamContext], observers: Sequence[StreamObserver]) -> None:
        self.contexts = contexts  # the active ones
        self.observers = observers
        self.serials = itertools.count(1)
        self.awaited: dict[int, tuple[Stream, int]] = {}  # the position that each blocked thread of ours waits for
        self._copies_reaching: dict[tuple[Gpu, Stream], Mark] = {}  # each stream's last, of another GPU's memory
        self._copies_lock = threading.Lock()
        self.clock: Callable[[Stream], int] = lambda _: time.monotonic_ns()  # what an event in that stream reads

    def note_copy_reaching(self, gpu: Gpu, mark: Mark) -> None:
        with self._copies_lock:
            unfinished = {key: each for key, each in self._copies_reaching.items() if not each.reached}
            self._copies_reaching = {**unfinished, (gpu, mark.stream): mark}

    def marks_of_users(self, allocation: Allocation) -> list[Mark]:
        """All that has been submitted on the GPUs that can see it, and other GPUs' copies, which need no access."""
        users = [context for context in self.contexts if allocation.is_visible_to(context.gpu)]
        copies = [mark for (gpu, _), mark in self._copies_reaching.items() if gpu is allocation.context.gpu]
        return [*(stream.mark for context in users for stream in context.streams), *copies]

    @contextmanager
    def host_waiting(self) -> Iterator[None]:
        for observer in self.observers:
            observer.host_waiting(True)
        try:
            yield
        finally:
            for observer in self.observers:
                observer.host_waiting(False)


class StreamContext(ContextState):
    """A context as its work sees it: its streams, the order between them, and the host's waits for them."""

    def __init__(self, system: SystemState, all_streams: AllStreams, gpu: Gpu, flags: int) -> None:
        self.all_streams = all_streams
        super().__init__(system, gpu, flags)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self.legacy_stream = Stream(self)
        self.streams: tuple[Stream, ...] = (self.legacy_stream,)  # replaced, never changed, so reading needs no lock
        self._entry_waits: list[tuple[Work, Mark]] = []  # which even streams that are made later start with
        self._blocking: list[Stream] = []  # the others that are ordered with the legacy stream

    def fail(self, work: Work, error: Exception) -> None:
        self.fail_at(work.site, work.kernel_symbol, error)

    def create_stream(self, blocking: bool = True, priority: int = 0) -> Stream:
        stream = Stream(self, blocking, priority)
        with self.lock:
            self.streams = (*(old for old in self.streams if old.backlog or not old.closed), stream)
            self._blocking = [other for other in self.streams[1:] if other.blocking]
            for wait, _ in self._entry_waits:
                stream.submit(wait)
        return stream

    def hold(self, wait: Work, until: Mark) -> None:
        """Puts `wait` before all later work, in every stream. It is needed `until` then."""
        with self.lock:
            waits = (*self._entry_waits, (wait, until))
            self._entry_waits = [(work, mark) for work, mark in waits if not mark.reached]
            for stream in self.streams:
                if not stream.closed:
                    stream.submit(wait)

    def implied_waits(self, stream: Stream) -> list[Mark]:
        """The legacy stream waits for every blocking stream, and they wait for it."""
        legacy = self.legacy_stream
        if stream is not legacy:
            return [legacy.mark] if stream.blocking and legacy.backlog else []
        if not self._blocking:
            return []
        self.guard_legacy_stream()
        return [other.mark for other in self._blocking if other.backlog]

    def guard_legacy_stream(self) -> None:
        for other in self.streams if self.system.captures else ():
            if other.blocking and other.capture:
                other.capture.refuse("the legacy stream would depend on a captured stream", Status.CAPTURE_IMPLICIT)

    def wait_on_host(self, site: CallSite, marks: Sequence[Mark]) -> None:
        if site.thread == CALLBACK_THREAD and not all(mark.reached for mark in marks):
            raise DeviceError(Status.NOT_PERMITTED, "a host callback may not wait for the GPU.", tell_user=True)
        with self.all_streams.host_waiting():
            for mark in marks:
                mark.wait()
        self.check()
        self.system.host.flush_output()
        for observer in self.all_streams.observers:
            for mark in marks:
                observer.host_waited(site, *mark)
        self.system.pools.release_unused(self.gpu)

    def query(self, site: CallSite, marks: Sequence[Mark]) -> None:
        self.check()
        if not all(mark.reached for mark in marks):
            with self.all_streams.host_waiting():
                raise DeviceError(Status.NOT_READY)
        self.wait_on_host(site, marks)

    def synchronize(self, site: CallSite) -> None:
        for stream in self.streams:
            if stream.capture:
                stream.capture.refuse("the host cannot wait for a GPU while one of its streams is being captured")
        self.wait_on_host(site, [stream.mark for stream in self.streams])
