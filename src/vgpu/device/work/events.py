"""Events: points in a stream that the host and other streams can wait for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Mark, Stream, Work

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.work.streams import CapturePoint, StreamContext


class Record(Work):
    """One recording of an event. Those who wait for it are not affected by later ones."""

    __slots__ = ("event", "mark", "nanoseconds")

    runs_inline = True
    survives_fault = True
    mark: Mark

    def __init__(self, site: CallSite, event: Event) -> None:
        super().__init__(site)
        self.event = event
        self.nanoseconds = 0

    def run(self, stream: Stream) -> None:
        self.nanoseconds = stream.context.all_streams.clock(stream)


class Wait(Work):
    __slots__ = ("record",)

    def __init__(self, site: CallSite, record: Record) -> None:
        super().__init__(site)
        self.record = record

    @property
    def runs_inline(self) -> bool:  # type: ignore[override]
        return self.record.mark.reached

    def run(self, stream: Stream) -> None:
        self.record.mark.wait()


class EventWork(Work):
    """The work of a node that records an event, or waits for one."""

    def __init__(self, site: CallSite, event: Event) -> None:
        super().__init__(site)
        self.event = event


class Event:
    interprocess = False

    def __init__(self, context: StreamContext, timed: bool = True, blocking: bool = False) -> None:
        self.context = context
        self.timed = timed
        self.blocking = blocking  # a host that waits for it sleeps
        self.latest: Record | None = None
        self.captured: CapturePoint | None = None  # set while its last record is one in a capturing stream
        self.handle = 0

    def record(self, stream: Stream, site: CallSite, as_node: bool = False, edge: int = 0) -> None:
        """In a capture it only marks a point for other streams to join, by such an `edge`, unless `as_node` is set."""
        require(stream.context is self.context, "the event and the stream are on different GPUs", Status.INVALID_HANDLE)
        require(stream.capture or not as_node, "the stream is not being captured", Status.ILLEGAL_STATE)
        if not stream.capture:
            self.record_anywhere(stream, site)
        elif as_node:
            stream.capture.add_event_node(stream, EventWork(site, self), waits=False)
        else:
            self.captured = stream.capture.point(stream, edge)

    def record_anywhere(self, stream: Stream, site: CallSite) -> None:
        record = Record(site, self)
        record.mark = Mark(stream, stream.submit(record))
        self.latest, self.captured = record, None

    def hold(self, stream: Stream, site: CallSite, as_node: bool = False) -> None:
        """Makes the stream's later work wait for the event."""
        require(stream.capture or not as_node, "the stream is not being captured", Status.ILLEGAL_STATE)
        if stream.capture and as_node:
            stream.capture.add_event_node(stream, EventWork(site, self), waits=True)
        elif self.captured:
            self.captured.join(stream)
        elif self.latest and stream.capture:
            stream.capture.refuse("the event was recorded outside the capture", Status.CAPTURE_ISOLATION)
        elif self.latest:
            stream.submit(Wait(site, self.latest))

    def _guard_query(self, site: CallSite) -> None:
        if self.captured:
            self.captured.require_active()
            reason = "the event was last recorded in a stream that is being captured"
            self.captured.capture.refuse(reason, Status.CAPTURED_EVENT)
        self.context.system.guard_unsafe_call(site)

    def synchronize(self, site: CallSite) -> None:
        self._guard_query(site)
        self.context.wait_on_host(site, [self.latest.mark] if self.latest else [])

    def query(self, site: CallSite) -> None:
        self._guard_query(site)
        self.context.query(site, [self.latest.mark] if self.latest else [])

    def milliseconds_since(self, start: Event, site: CallSite) -> float:
        if point := start.captured or self.captured:
            point.require_active()
            raise DeviceError(Status.CAPTURED_EVENT, "an event was last recorded in a stream that is being captured")
        first, last = start.latest, self.latest
        if not (first and last and start.timed and self.timed and start.context is self.context):
            raise DeviceError(Status.INVALID_HANDLE, "both events must be recorded, with timing, on one GPU")
        self.context.query(site, [first.mark, last.mark])
        return (last.nanoseconds - first.nanoseconds) / 1e6


def recorded(stream: Stream, site: CallSite) -> Record:
    """A point in the stream that the program has no event for."""
    record = Record(site, Event(stream.context, timed=False))
    record.mark = Mark(stream, stream.submit(record))
    return record
