"""Advice on managed memory, and prefetching."""

import enum
import struct
import weakref
from collections.abc import Callable
from typing import Annotated

from vgpu.api.cuda.abi import MemoryLocation
from vgpu.api.cuda.batches import require_own_stream, spread
from vgpu.api.cuda.choices import NoFlags, NoWideFlags
from vgpu.api.cuda.locations import DEVICE, HOST, NODE, THIS_NODE, Location, locate
from vgpu.api.cuda.memory import ATTACH_GLOBAL, ATTACH_HOST
from vgpu.api.cuda.runtime import runtime
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.advice import Advice
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Stream
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import StreamHandle
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Pointer, Ref, Size

CPU, NOWHERE = -1, -2
ATTACH_SINGLE = 4
FINE_GRAINED, COARSE_GRAINED, MIXED_GRAIN = range(3)


class Topic(enum.Enum):
    READ_MOSTLY = enum.auto()
    PREFERRED = enum.auto()
    ACCESSED_BY = enum.auto()
    PREFETCHED = enum.auto()
    COARSE = enum.auto()


_advice: PerProgram[weakref.WeakKeyDictionary[Allocation, Advice]] = PerProgram(weakref.WeakKeyDictionary)


class Range:
    """Part of an allocation of managed memory."""

    def __init__(self, thread: Thread, address: int, size: int) -> None:
        found = thread.context.system.memory.find(address)
        if not found or found.kind is not Kind.MANAGED or not 0 < size <= found.end - address:
            raise DeviceError(Status.INVALID_VALUE, "the range is not in managed memory")
        self.allocation = found
        self._span = address, size
        self._gpu_count = len(thread.system.gpus)
        self._kept = _advice.of(thread).setdefault(found, Advice())

    def set(self, topic: object, value: object) -> None:
        self._kept.set(topic, *self._span, value)

    def get(self, topic: object) -> object:
        return self._kept.get(topic, *self._span)

    def location(self, topic: Topic) -> Location:
        value = self.get(topic)
        return value if isinstance(value, Location) else Location(type=0, id=NOWHERE)

    def grain(self) -> int:
        if self.get(Topic.COARSE):
            return COARSE_GRAINED
        return MIXED_GRAIN if self._kept.touches(Topic.COARSE, *self._span) else FINE_GRAINED

    def users(self) -> list[int]:
        ordinals = (*range(self._gpu_count), CPU)
        return [ordinal for ordinal in ordinals if self.get((Topic.ACCESSED_BY, ordinal))]


def _ordinal_of(location: Location) -> int:
    return location.id if location.type in (0, DEVICE) else CPU


def _id_of(location: Location) -> int:
    return CPU if location.type == HOST else location.id


def _location_of(ordinal: int) -> MemoryLocation:
    return MemoryLocation(type=HOST if ordinal == CPU else DEVICE, id=ordinal)


# Each piece of advice: its topic, and whether it sets it.
_ADVICE = {
    1: (Topic.READ_MOSTLY, True),
    2: (Topic.READ_MOSTLY, False),
    3: (Topic.PREFERRED, True),
    4: (Topic.PREFERRED, False),
    5: (Topic.ACCESSED_BY, True),
    6: (Topic.ACCESSED_BY, False),
}
_HIP_ADVICE = Choice("advice", _ADVICE | {100: (Topic.COARSE, True), 101: (Topic.COARSE, False)})
Piece = Annotated[tuple[Topic, bool], Choice("advice", _ADVICE, in_library={"HIP runtime": _HIP_ADVICE})]

Reader = Callable[[Range], int | list[int]]
_ATTRIBUTES: dict[int, Reader] = {
    1: lambda span: int(bool(span.get(Topic.READ_MOSTLY))),
    2: lambda span: _ordinal_of(span.location(Topic.PREFERRED)),
    3: Range.users,
    4: lambda span: _ordinal_of(span.location(Topic.PREFETCHED)),
}
_HALVES: dict[int, Reader] = {
    5: lambda span: span.location(Topic.PREFERRED).type,
    6: lambda span: _id_of(span.location(Topic.PREFERRED)),
    7: lambda span: span.location(Topic.PREFETCHED).type,
    8: lambda span: _id_of(span.location(Topic.PREFETCHED)),
}
_HIP_ATTRIBUTE = Choice("attribute of a range", _ATTRIBUTES | {100: Range.grain})
ATTRIBUTE = Choice("attribute of a range", _ATTRIBUTES | _HALVES, in_library={"HIP runtime": _HIP_ATTRIBUTE})
Attribute = Annotated[Reader, ATTRIBUTE]
Attachment = Annotated[int, Choice("attachment", numbers([ATTACH_GLOBAL, ATTACH_HOST, ATTACH_SINGLE]))]


def _advise(thread: Thread, span: Range, advice: tuple[Topic, bool], location: MemoryLocation, no_gpu: Status) -> None:
    topic, sets = advice
    thread.system.guard_unsafe_call(thread.site)
    require(location.type in (DEVICE, HOST, NODE, THIS_NODE), "the location is not valid")
    if topic is Topic.ACCESSED_BY:
        return span.set((topic, _ordinal_of(locate(thread, location, DEVICE, HOST, no_such_gpu=no_gpu))), sets or None)
    value: object = sets or None
    if topic is Topic.PREFERRED and sets:
        value = locate(thread, location, DEVICE, HOST, NODE, THIS_NODE, no_such_gpu=no_gpu)
    if location.type in (DEVICE, HOST):  # a card whose host is a single node drops advice that names one
        span.set(topic, value)


@runtime.entry("cudaMemAdvise_v2")
@runtime.entry("cudaMemAdvise", versions=(13,))
def advise(thread: Thread, address: Pointer, size: Size, advice: Piece, location: MemoryLocation) -> None:
    _advise(thread, Range(thread, address, size), advice, location, Status.INVALID_VALUE)


@runtime.entry("cudaMemAdvise", versions=(11, 12))
def advise_by_ordinal(thread: Thread, address: Pointer, size: Size, advice: Piece, ordinal: Int) -> None:
    _advise(thread, Range(thread, address, size), advice, _location_of(ordinal), Status.INVALID_DEVICE)


def _refuse_capture(stream: Stream) -> None:
    if stream.capture:
        stream.capture.refuse("managed memory cannot be prefetched or attached in a stream that is being captured")


@runtime.entry("cudaMemPrefetchAsync_v2")
@runtime.entry("cudaMemPrefetchAsync", versions=(13,))
def prefetch(
    thread: Thread, address: Pointer, size: Size, location: MemoryLocation, flags: NoFlags, stream: StreamHandle
) -> None:
    _refuse_capture(stream)
    place = locate(thread, location, DEVICE, HOST, NODE, THIS_NODE)
    Range(thread, address, size).set(Topic.PREFETCHED, place)


@runtime.entry("cudaMemPrefetchAsync", versions=(11, 12))
def prefetch_by_ordinal(thread: Thread, address: Pointer, size: Size, ordinal: Int, stream: StreamHandle) -> None:
    prefetch(thread, address, size, _location_of(ordinal), 0, stream)


def _batch(thread: Thread, addresses: Ref[int], sizes: Ref[int], count: int, stream: Stream) -> list[Range]:
    require(count, "the batch is empty")
    require_own_stream(stream)
    return [Range(thread, *each) for each in zip(addresses.get_many(count), sizes.get_many(count), strict=True)]


@runtime.entry
def cudaMemDiscardBatchAsync(
    thread: Thread, addresses: Ref[Pointer], sizes: Ref[Size], count: Size, flags: NoWideFlags, stream: StreamHandle
) -> None:
    """What discarded memory holds is indeterminate, so it may keep its contents."""
    _batch(thread, addresses, sizes, count, stream)


@runtime.entry("cudaMemPrefetchBatchAsync", "cudaMemDiscardAndPrefetchBatchAsync")
def prefetch_batch(
    thread: Thread, addresses: Ref[Pointer], sizes: Ref[Size], count: Size, locations: Ref[MemoryLocation],
    starts: Ref[Size], location_count: Size, flags: NoWideFlags, stream: StreamHandle,
) -> None:  # fmt: skip
    spans, given = _batch(thread, addresses, sizes, count, stream), spread(locations, starts, location_count, count)
    places = [locate(thread, each, DEVICE, HOST, NODE, THIS_NODE, no_such_gpu=Status.INVALID_VALUE) for each in given]
    for span, place in zip(spans, places, strict=True):
        span.set(Topic.PREFETCHED, place)


@runtime.entry
def cudaMemRangeGetAttribute(
    thread: Thread, data: Pointer, data_size: Size, read: Attribute, address: Pointer, size: Size
) -> None:
    value, count = read(Range(thread, address, size)), data_size // 4
    require(data_size == 4 or (isinstance(value, list) and count and not data_size % 4), "the size is wrong")
    values = value if isinstance(value, list) else [value]
    thread.client.write(data, struct.pack(f"{count}i", *(values + [NOWHERE] * count)[:count]))


@runtime.entry
def cudaMemRangeGetAttributes(
    thread: Thread,
    data: Ref[Pointer],
    data_sizes: Ref[Size],
    attributes: Ref[Int],
    count: Size,
    address: Pointer,
    size: Size,
) -> None:
    require(count, "no attribute is asked for")
    readers = [ATTRIBUTE(thread, number) for number in attributes.get_many(count)]
    for query in zip(data.get_many(count), data_sizes.get_many(count), readers, strict=True):
        cudaMemRangeGetAttribute(thread, *query, address, size)


@runtime.entry
def cudaStreamAttachMemAsync(
    thread: Thread, stream: StreamHandle, address: Pointer, size: Size, flags: Attachment
) -> None:
    """On a GPU with concurrent managed access, as all of ours are, attaching changes nothing that a program sees."""
    _refuse_capture(stream)
    allocation = Range(thread, address, 1).allocation
    require(address == allocation.address and size in (0, allocation.size), "only a whole allocation can be attached")
    require(flags != ATTACH_SINGLE or stream is not stream.context.legacy_stream, "that needs a stream of its own")
