"""Batches of copies, in the runtime and the driver. Each copy says when its source may be read."""

import enum
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import Structure, c_int, c_size_t, c_uint
from typing import TypeVar

from vgpu.api.cuda.abi import Direction, Extent3D, MemoryLocation, c_pointer
from vgpu.api.cuda.choices import NoWideFlags
from vgpu.api.cuda.copies import make_copy
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.locations import DEVICE, LOCATION_TYPE, locate
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures.handles import find_array
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.arrays import Array, Unit
from vgpu.device.work.copies import Extent, Region
from vgpu.device.work.streams import Stream
from vgpu.server.accepted import Choice, Flags
from vgpu.server.handles import StreamHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref, Size

T = TypeVar("T")


class Order(enum.Enum):
    STREAM = 1
    DURING_CALL = 2
    ANY = 3


ORDER = Choice("order of access to the source", {each.value: each for each in Order})
COPY_FLAGS = Flags("flags of a copy", {1: "cudaMemcpyFlagPreferOverlapWithCompute"})
IS_ARRAY = Choice("type of operand", {1: False, 2: True})
NO_INDEX = (1 << 64) - 1


class CopyAttributes(Structure):
    C_NAME = "cudaMemcpyAttributes"
    _fields_ = (
        ("srcAccessOrder", c_int),
        ("srcLocHint", MemoryLocation),
        ("dstLocHint", MemoryLocation),
        ("flags", c_uint),
    )


class Operand(Structure):
    """cudaMemcpy3DOperand. The numbers are an array's offset, or a pointer's row length, layer height and hint."""

    _fields_ = (("type", c_int), ("pointer", c_pointer), ("numbers", c_size_t * 3))


class BoxCopy(Structure):
    C_NAME = "cudaMemcpy3DBatchOp"
    _fields_ = (("src", Operand), ("dst", Operand), ("extent", Extent3D), ("srcAccessOrder", c_int), ("flags", c_uint))


def spread(values: Ref[T], starts: Ref[int], length: int, count: int) -> list[T]:
    """Each of `length` values holds from its start until the next one's. Gives one for each of `count` items."""
    require(0 < length <= count, "a batch needs attributes, and no more of them than it has items")
    bounds = [*starts.get_many(length), count]
    spans = [end - start for start, end in itertools.pairwise(bounds)]
    require(not bounds[0] and min(spans) > 0, "the attributes' indices must rise from 0, and stay below the count")
    return [value for value, span in zip(values.get_many(length), spans, strict=True) for _ in range(span)]


def require_own_stream(stream: Stream) -> None:
    on_amd = stream.context.system.profile.vendor == "amd"  # HIP's batches default to the null stream
    require(on_amd or stream is not stream.context.legacy_stream, "a batch needs a stream of its own")
    require(not stream.capture, "a batch cannot be captured", Status.CAPTURE_UNSUPPORTED)


@contextmanager
def _blaming(failed: Ref[int], index: int) -> Iterator[None]:
    try:
        yield
    except DeviceError:
        failed.set_if_given(index)
        raise


def _submit(thread: Thread, to: Region, source: Region, extent: Extent, order: Order, stream: Stream) -> None:
    work = make_copy(thread, to, source, extent, Direction.DEFAULT)
    if not work:
        raise DeviceError(Status.INVALID_VALUE, "a copy of a batch is empty")
    if order is Order.STREAM:
        stream.wait_for_room()
        stream.submit(work)
    else:
        work.start_with_source_read(stream)


def _order_of(thread: Thread, given: CopyAttributes) -> Order:
    COPY_FLAGS(thread, given.flags)
    for hint in (given.srcLocHint, given.dstLocHint):
        if LOCATION_TYPE(thread, hint.type) == DEVICE:
            locate(thread, hint, DEVICE, no_such_gpu=Status.INVALID_VALUE)
    return ORDER(thread, given.srcAccessOrder)


@runtime.entry("cudaMemcpyBatchAsync", versions=(12,))
def batch_with_index(
    thread: Thread, destinations: Ref[Pointer], sources: Ref[Pointer], sizes: Ref[Size], count: Size,
    attributes: Ref[CopyAttributes], starts: Ref[Size], attribute_count: Size, failed: Ref[Size], stream: StreamHandle,
) -> None:  # fmt: skip
    """As on a card, the copies before one that is refused are made."""
    failed.set_if_given(NO_INDEX)
    require_own_stream(stream)
    lists = [each.get_many(count) for each in (destinations, sources, sizes)]
    orders = [_order_of(thread, given) for given in spread(attributes, starts, attribute_count, count)]
    for index, (to, source, size, order) in enumerate(zip(*lists, orders, strict=True)):
        with _blaming(failed, index):
            _submit(thread, Region(to), Region(source), Extent(size), order, stream)


@runtime.entry("cudaMemcpyBatchAsync", versions=(13,))
def batch(
    thread: Thread, destinations: Ref[Pointer], sources: Ref[Pointer], sizes: Ref[Size], count: Size,
    attributes: Ref[CopyAttributes], starts: Ref[Size], attribute_count: Size, stream: StreamHandle,
) -> None:  # fmt: skip
    nowhere = thread.reference(Size, 0)
    batch_with_index(thread, destinations, sources, sizes, count, attributes, starts, attribute_count, nowhere, stream)


def _region(operand: Operand, array: Array | None, unit: Unit, extent: Extent) -> Region:
    if array:
        return array.box(*unit.position(*operand.numbers), extent)
    layer = unit.extent(operand.numbers[0], operand.numbers[1], 1)
    pitch, height = layer.width or extent.width, layer.height or extent.height
    require(pitch >= extent.width and height >= extent.height, "a row or a layer is smaller than the box")
    return Region(operand.pointer, pitch, pitch * height)


def _box_copy(thread: Thread, given: BoxCopy) -> tuple[Region, Region, Extent, Order]:
    """With an array on either side, widths count its elements."""
    COPY_FLAGS(thread, given.flags)
    order, sides = ORDER(thread, given.srcAccessOrder), (given.dst, given.src)
    arrays = [find_array(thread, side.pointer) if IS_ARRAY(thread, side.type) else None for side in sides]
    unit = Unit.of(arrays)
    extent = unit.extent(given.extent.width, given.extent.height, given.extent.depth)
    to, source = (_region(side, array, unit, extent) for side, array in zip(sides, arrays, strict=True))
    return to, source, extent, order


@runtime.entry("cudaMemcpy3DBatchAsync", versions=(12,))
def box_batch_with_index(
    thread: Thread, count: Size, copies: Ref[BoxCopy], failed: Ref[Size], flags: NoWideFlags, stream: StreamHandle
) -> None:
    failed.set_if_given(NO_INDEX)
    require(count, "the batch is empty")
    require_own_stream(stream)
    checked = []
    for index, given in enumerate(copies.get_many(count)):
        with _blaming(failed, index):
            checked.append(_box_copy(thread, given))
    for each in checked:
        _submit(thread, *each, stream)


@runtime.entry("cudaMemcpy3DBatchAsync", versions=(13,))
def box_batch(thread: Thread, count: Size, copies: Ref[BoxCopy], flags: NoWideFlags, stream: StreamHandle) -> None:
    box_batch_with_index(thread, count, copies, thread.reference(Size, 0), flags, stream)


driver.share(batch_with_index, "cuMemcpyBatchAsync")
driver.share(batch, "cuMemcpyBatchAsync_v2")
driver.share(box_batch_with_index, "cuMemcpy3DBatchAsync")
driver.share(box_batch, "cuMemcpy3DBatchAsync_v2")
