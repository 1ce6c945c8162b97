"""Copies of linear memory and of variables, and of boxes in linear memory or arrays."""

from typing import Annotated

from vgpu.api.cuda.abi import Copy3D, Direction, PeerCopy3D, PitchedPointer, Position
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures.handles import find_array
from vgpu.api.cuda.waiting import Queue, pair, start
from vgpu.device.gpu import Gpu
from vgpu.device.memory import Allocation
from vgpu.device.status import Status, require
from vgpu.device.work.arrays import element_size
from vgpu.device.work.copies import Copy, Extent, Region
from vgpu.device.work.streams import Stream
from vgpu.server.accepted import Choice, numbers
from vgpu.server.registry import VariableHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref, Size

TO_DEVICE = (Direction.HOST_TO_DEVICE, Direction.DEVICE_TO_DEVICE)
FROM_DEVICE = (Direction.DEVICE_TO_HOST, Direction.DEVICE_TO_DEVICE)
LARGEST_PITCH = (1 << 31) - 1
NO_DIRECTION = -1  # refused once there is something to copy
_DIRECTIONS = numbers([*Direction, NO_DIRECTION])
_IN_HIP = Choice("direction", _DIRECTIONS | {1024: Direction.DEVICE_TO_DEVICE}, otherwise=NO_DIRECTION)
DIRECTION = Choice("direction", _DIRECTIONS, otherwise=NO_DIRECTION, in_library={"HIP runtime": _IN_HIP})
Way = Annotated[int, DIRECTION]


def make_copy(thread: Thread, destination: Region, source: Region, extent: Extent, direction: int) -> Copy | None:
    """Checks a copy's arguments. None when there is nothing to copy."""
    if not extent.size:
        return None
    require(0 <= direction <= Direction.DEFAULT, "there is no such direction", Status.INVALID_DIRECTION)
    work = Copy.between(thread.system, thread.site, destination, source, extent)
    require(work.destination.kind or direction not in TO_DEVICE, "the destination is not memory that the GPU has")
    require(work.source.kind or direction not in FROM_DEVICE, "the source is not memory that the GPU has")
    work.direction = direction
    return work


def _linear(thread: Thread, destination: int, source: int, size: int, direction: int) -> Copy | None:
    return make_copy(thread, Region(destination), Region(source), Extent(size), direction)


@pair(runtime, "cudaMemcpy cudaMemcpyAsync")
def copy(thread: Thread, destination: Pointer, source: Pointer, size: Size, direction: Way, stream: Queue) -> None:
    start(thread, _linear(thread, destination, source, size, direction), stream)


def start_between(thread: Thread, work: Copy | None, gpus: set[Gpu], stream: Stream | None) -> None:
    """The call that waits is ordered with the work on both GPUs."""
    if stream:
        return start(thread, work, stream)
    for gpu in gpus:
        gpu.primary.legacy_stream.synchronize(thread.site)
    if work:
        thread.default_stream.perform(work)


@pair(runtime, "cudaMemcpyPeer cudaMemcpyPeerAsync")
def peer_copy(
    thread: Thread, destination: Pointer, to: Device, source: Pointer, of: Device, size: Size, stream: Queue
) -> None:
    start_between(thread, _linear(thread, destination, source, size, Direction.DEVICE_TO_DEVICE), {to, of}, stream)


def symbol_copy(
    thread: Thread, variable: Allocation, other: int, size: int, offset: int, direction: int, to_symbol: bool
) -> Copy | None:
    allowed = (*(TO_DEVICE if to_symbol else FROM_DEVICE), Direction.DEFAULT)
    require(direction in allowed, "the direction does not fit a symbol", Status.INVALID_DIRECTION)
    require(offset < variable.size or not size, "the offset is past the end of the symbol")
    require(offset + size <= variable.size or not size, "the copy passes the end of the symbol")
    inside = variable.address + offset
    return _linear(thread, *((inside, other) if to_symbol else (other, inside)), size, direction)


@pair(runtime, "cudaMemcpyToSymbol cudaMemcpyToSymbolAsync", traced=True)
def copy_to_symbol(
    thread: Thread, variable: VariableHandle, source: Pointer, size: Size, offset: Size, direction: Way, stream: Queue
) -> None:
    start(thread, symbol_copy(thread, variable, source, size, offset, direction, True), stream)


@pair(runtime, "cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", traced=True)
def copy_from_symbol(
    thread: Thread, to: Pointer, variable: VariableHandle, size: Size, offset: Size, direction: Way, stream: Queue
) -> None:
    start(thread, symbol_copy(thread, variable, to, size, offset, direction, False), stream)


def rows(address: int, pitch: int, width: int, height: int) -> Region:
    require(height <= 1 or width <= pitch <= LARGEST_PITCH, "the pitch does not fit the width", Status.INVALID_PITCH)
    require(width <= pitch or not pitch or not height, "the pitch is less than the width")
    return Region(address, pitch)


@pair(runtime, "cudaMemcpy2D cudaMemcpy2DAsync")
def copy_rows(
    thread: Thread, to: Pointer, to_pitch: Size, source: Pointer, pitch: Size, width: Size, height: Size,
    direction: Way, stream: Queue,
) -> None:  # fmt: skip
    regions = rows(to, to_pitch, width, height), rows(source, pitch, width, height)
    start(thread, make_copy(thread, *regions, Extent(width, height), direction), stream)


def box(pointer: PitchedPointer, position: Position, extent: Extent) -> Region:
    require(pointer.ptr or not extent.size, "a side of the copy has neither a pointer nor an array")
    pitch = rows(pointer.ptr, pointer.pitch, extent.width, extent.height * extent.depth).pitch
    require(extent.depth <= 1 or extent.height <= pointer.ysize, "the box is taller than a slice", Status.INVALID_PITCH)
    require(extent.depth <= 1 or position.y + extent.height <= pointer.ysize, "the box reaches below its slice")
    require(position.x + extent.width <= pitch or not pitch or not extent.size, "the box reaches past its rows")
    slice_pitch = pitch * pointer.ysize
    return Region(pointer.ptr + position.z * slice_pitch + position.y * pitch + position.x, pitch, slice_pitch)


def copy_3d(thread: Thread, parameters: Copy3D | PeerCopy3D) -> Copy | None:
    """With an array on either side, the width and both positions count its elements."""
    arrays = [find_array(thread, value) if value else None for value in (parameters.dstArray, parameters.srcArray)]
    element = element_size(arrays)
    extent = Extent(parameters.extent.width * element, parameters.extent.height, parameters.extent.depth)
    regions = []
    sides = (parameters.dstPtr, parameters.dstPos), (parameters.srcPtr, parameters.srcPos)
    for array, (pointer, given) in zip(arrays, sides, strict=True):
        require(not (array and pointer.ptr), "a side of the copy has both a pointer and an array")
        at = Position(given.x * element, given.y, given.z)
        regions.append(array.box(at.x, at.y, at.z, extent) if array else box(pointer, at, extent))
    direction = DIRECTION(thread, getattr(parameters, "kind", Direction.DEVICE_TO_DEVICE))
    if work := make_copy(thread, regions[0], regions[1], extent, direction):
        work.given = bytes(parameters)
    return work


@pair(runtime, "cudaMemcpy3D cudaMemcpy3DAsync")
def copy_box(thread: Thread, parameters: Ref[Copy3D], stream: Queue) -> None:
    start(thread, copy_3d(thread, parameters.get()), stream)


@pair(runtime, "cudaMemcpy3DPeer cudaMemcpy3DPeerAsync")
def peer_copy_box(thread: Thread, parameters: Ref[PeerCopy3D], stream: Queue) -> None:
    given = parameters.get()
    gpus = {thread.system.gpu(ordinal) for ordinal in (given.srcDevice, given.dstDevice)}
    start_between(thread, copy_3d(thread, given), gpus, stream)
