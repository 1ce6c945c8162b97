"""Event sets: waiting for Xid, ECC and clock events."""

import itertools
import time
from typing import Annotated

from vgpu.api.nvml.library import Device, Return, connection, handle_of, nvml, wide_query
from vgpu.api.nvml.structs import NO_INSTANCE, EventData
from vgpu.device.status import LibraryError
from vgpu.machine.faults import Event
from vgpu.machine.readings import Gpu
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt, ULong, handle

_TYPES = {"corrected": 0x1, "uncorrected": 0x2, "xid": 0x8, "clock": 0x10}
_ECC_TYPES = _TYPES["corrected"] | _TYPES["uncorrected"]
_ALL_TYPES, _UNNAMED_TYPES = 0xFF9F, 0x60
_POLL_SECONDS = 0.02


class EventSet:
    def __init__(self) -> None:
        self.types: dict[int, int] = {}  # by GPU
        self.seen: dict[int, int] = {}  # by GPU, the serial of the last event that is not news

    def next_event(self, thread: Thread) -> Event | None:
        for event in connection.of(thread).machine.faults().events:
            if self.types.get(event.gpu, 0) & _TYPES.get(event.kind, 0) and event.serial > self.seen[event.gpu]:
                self.seen[event.gpu] = event.serial
                return event
        return None


_sets: PerProgram[dict[int, EventSet]] = PerProgram(dict)
_handles = PerProgram(lambda: itertools.count(0x6576740000))


def _find(thread: Thread, value: int) -> EventSet:
    if value not in _sets.of(thread):
        raise LibraryError(Return.INVALID_ARGUMENT)
    return _sets.of(thread)[value]


Set = Annotated[EventSet, handle(_find)]


def _supported_types(gpu: Gpu) -> int:
    return _ALL_TYPES if gpu.profile.ecc else _ALL_TYPES & ~_ECC_TYPES


wide_query("GetSupportedEventTypes", _supported_types)


@nvml.entry
def nvmlEventSetCreate(thread: Thread, result: Out[Pointer]) -> None:
    connection.of(thread).require_open()
    value = next(_handles.of(thread))
    _sets.of(thread)[value] = EventSet()
    result.set(value)


@nvml.entry
def nvmlEventSetFree(thread: Thread, value: Pointer) -> None:
    _find(thread, value)
    del _sets.of(thread)[value]


@nvml.entry
def nvmlDeviceRegisterEvents(thread: Thread, gpu: Device, types: ULong, events: Set) -> None:
    if types & ~(_supported_types(gpu) | _UNNAMED_TYPES):
        raise LibraryError(Return.NOT_SUPPORTED)
    events.seen.setdefault(gpu.index, max((event.serial for event in gpu.machine.faults().events), default=0))
    events.types[gpu.index] = events.types.get(gpu.index, 0) | types


def _wait(thread: Thread, events: EventSet, milliseconds: int) -> EventData:
    deadline = time.monotonic() + milliseconds / 1000
    while (event := events.next_event(thread)) is None:
        if time.monotonic() >= deadline:
            raise LibraryError(Return.TIMEOUT)
        time.sleep(_POLL_SECONDS)
    return EventData(
        device=handle_of(event.gpu),
        eventType=_TYPES[event.kind],
        eventData=event.xid,
        gpuInstanceId=NO_INSTANCE,
        computeInstanceId=NO_INSTANCE,
    )


@nvml.entry
def nvmlEventSetWait_v2(thread: Thread, events: Set, data: Out[EventData], milliseconds: UInt) -> None:
    data.set(_wait(thread, events, milliseconds))


@nvml.entry
def nvmlEventSetWait(thread: Thread, events: Set, data: Out[EventData], milliseconds: UInt) -> None:
    """Its structure ends before the MIG instances."""
    thread.client.write(data.address, bytes(_wait(thread, events, milliseconds))[: EventData.gpuInstanceId.offset])
