"""The opaque pointers by which a program names streams, events and the like."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Annotated, Generic, TypeVar

from vgpu.device.status import DeviceError, Status
from vgpu.device.work.events import Event
from vgpu.device.work.streams import Stream
from vgpu.server.types import handle

if TYPE_CHECKING:
    from vgpu.server.thread import Thread

T = TypeVar("T")

LEGACY_STREAM, PER_THREAD_STREAM = 1, 2

# Never reused, and unlike any address, so that a stale or mistaken handle is always noticed.
new_handle = itertools.count(0x1F00_0000_0000, 0x40).__next__


class Handles(Generic[T]):
    """A device process serves one program, so a table can be a module's global."""

    def __init__(self, noun: str, status: Status = Status.INVALID_HANDLE) -> None:
        self._noun = noun
        self._status = status
        self.objects: dict[int, T] = {}

    def add(self, item: T) -> int:
        value = new_handle()
        self.objects[value] = item
        return value

    def get(self, value: int) -> T:
        try:
            return self.objects[value]
        except KeyError:
            raise DeviceError(self._status, f"{value:#x} is not a live {self._noun}") from None

    def remove(self, value: int) -> T:
        item = self.get(value)
        del self.objects[value]
        return item

    def find(self, thread: Thread, value: int) -> T:
        """For parameters: `Annotated[Plan, handle(plans.find)]`."""
        return self.get(value)


streams: Handles[Stream] = Handles("stream")
events: Handles[Event] = Handles("event")


def find_stream(thread: Thread, value: int) -> Stream:
    if not value:
        return thread.default_stream
    if value == LEGACY_STREAM:
        return thread.context.legacy_stream
    if value == PER_THREAD_STREAM:
        return thread.own_stream
    stream = streams.get(value)
    if stream.closed:
        raise DeviceError(Status.CONTEXT_DESTROYED, "the stream went with its context")
    stream.context.check()
    return stream


StreamHandle = Annotated[Stream, handle(find_stream)]
EventHandle = Annotated[Event, handle(events.find)]
