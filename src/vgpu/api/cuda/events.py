"""Events."""

from typing import Annotated

from vgpu.api.cuda.capturing import LiveStream
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import require
from vgpu.device.work.events import Event
from vgpu.server.accepted import Flags
from vgpu.server.handles import EventHandle, StreamHandle, events
from vgpu.server.thread import Thread
from vgpu.server.types import Float, Out, Pointer

BLOCKING, DISABLE_TIMING, INTERPROCESS = 1, 2, 4
EVENT_FLAGS = {
    BLOCKING: "cudaEventBlockingSync",
    DISABLE_TIMING: "cudaEventDisableTiming",
    INTERPROCESS: "cudaEventInterprocess",
}

EventFlags = Annotated[int, Flags("event flags", EVENT_FLAGS)]
EXTERNAL = Flags("flags", {1: "external, which makes a node in a capture"})
External = Annotated[int, EXTERNAL]


def event_handle(thread: Thread, event: Event) -> int:
    event.handle = events.add(thread, event)
    return event.handle


@runtime.entry
def cudaEventCreateWithFlags(thread: Thread, created: Out[Pointer], flags: EventFlags) -> None:
    timed, interprocess = not flags & DISABLE_TIMING, bool(flags & INTERPROCESS)
    require(not (timed and interprocess), "an event that is shared cannot take the time")
    if interprocess:
        from vgpu.device.work.interprocess import SharedEvent

        return created.set(event_handle(thread, SharedEvent(thread.context)))
    created.set(event_handle(thread, Event(thread.context, timed, bool(flags & BLOCKING))))


@runtime.entry
def cudaEventCreate(thread: Thread, created: Out[Pointer]) -> None:
    cudaEventCreateWithFlags(thread, created, 0)


@runtime.entry
def cudaEventDestroy(thread: Thread, handle: Pointer) -> None:
    events.remove(thread, handle).context.check()


@runtime.entry
def cudaEventRecord(thread: Thread, event: EventHandle, stream: StreamHandle) -> None:
    event.record(stream, thread.site)


@runtime.entry
def cudaEventRecordWithFlags(thread: Thread, event: EventHandle, stream: LiveStream, flags: External) -> None:
    event.record(stream, thread.site, as_node=bool(flags))


@runtime.entry
def cudaEventQuery(thread: Thread, event: EventHandle) -> None:
    event.query(thread.site)


@runtime.entry
def cudaEventSynchronize(thread: Thread, event: EventHandle) -> None:
    event.synchronize(thread.site)


@runtime.entry("cudaEventElapsedTime", "cudaEventElapsedTime_v2")
def cudaEventElapsedTime(thread: Thread, milliseconds: Out[Float], start: EventHandle, end: EventHandle) -> None:
    milliseconds.set(end.milliseconds_since(start, thread.site))
