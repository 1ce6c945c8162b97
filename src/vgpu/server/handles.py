"""The opaque pointers by which a program names streams, events and the like."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, TypeVar

from vgpu.device.status import DeviceError, Status
from vgpu.device.work.events import Event
from vgpu.device.work.streams import Stream
from vgpu.server.state import PerProgram
from vgpu.server.types import handle

if TYPE_CHECKING:
    from vgpu.server.thread import Thread

T = TypeVar("T")

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2


class Handles(PerProgram[dict[int, T]]):
    """Declares a kind of handle. Each program has its own table of them."""

    def __init__(self, noun: str, status: Status = Status.INVALID_HANDLE) -> None:
        super().__init__(dict)
        self._noun = noun
        self._status = status

    def add(self, thread: Thread, item: T) -> int:
        value = thread.session.new_handle()
        self.of(thread)[value] = item
        return value

    def find(self, thread: Thread, value: int) -> T:
        """Also for parameters: `Annotated[Plan, handle(plans.find)]`."""
        try:
            return self.of(thread)[value]
        except KeyError:
            raise DeviceError(self._status, f"{value:#x} is not a live {self._noun}") from None

    def remove(self, thread: Thread, value: int) -> T:
        item = self.find(thread, value)
        del self.of(thread)[value]
        return item


streams: Handles[Stream] = Handles("stream")
events: Handles[Event] = Handles("event")


def find_stream(thread: Thread, value: int) -> Stream:
    if not value:
        return thread.default_stream
    if value == LEGACY_STREAM:
        return thread.context.legacy_stream
    if value == PER_THREAD_STREAM:
        return thread.own_stream
    stream = streams.find(thread, value)
    if stream.closed:
        raise DeviceError(Status.CONTEXT_DESTROYED, "the stream went with its context")
    stream.context.check()
    return stream


StreamHandle = Annotated[Stream, handle(find_stream)]
EventHandle = Annotated[Event, handle(events.find)]
