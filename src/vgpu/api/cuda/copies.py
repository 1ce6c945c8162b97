"""Copies of linear memory and of variables, and of boxes in linear memory or arrays."""

from typing import Annotated

from vgpu.api.cuda.abi import Copy3D, Direction, Extent3D, PeerCopy3D, PitchedPointer, Position
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures.handles import find_array
from vgpu.api.cuda.waiting import Queue, pair, start
from vgpu.device.gpu import Gpu
from vgpu.device.memory import Allocation
from vgpu.device.status import Status, require
from vgpu.device.work.arrays import Unit
from vgpu.device.work.copies import Copy, Extent, Region
from vgpu.device.work.streams import Stream
from vgpu.server.accepted import Choice, numbers
from vgpu.server.registry import find_variable
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Pointer, Ref, Size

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
        thread.system.primaries[gpu].legacy_stream.synchronize(thread.site)
    if work:
        thread.default_stream.perform(work)


@pair(runtime, "cudaMemcpyPeer cudaMemcpyPeerAsync")
def peer_copy(
    thread: Thread, destination: Pointer, to: Int, source: Pointer, of: Int, size: Size, stream: Queue
) -> None:
    gpus = {thread.system.gpu(to), thread.system.gpu(of)} if size else set()
    start_between(thread, _linear(thread, destination, source, size, Direction.DEVICE_TO_DEVICE), gpus, stream)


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
    thread: Thread, symbol: Pointer, source: Pointer, size: Size, offset: Size, direction: Way, stream: Queue
) -> None:
    if size:
        start(thread, symbol_copy(thread, find_variable(thread, symbol), source, size, offset, direction, True), stream)


@pair(runtime, "cudaMemcpyFromSymbol cudaMemcpyFromSymbolAsync", traced=True)
def copy_from_symbol(
    thread: Thread, to: Pointer, symbol: Pointer, size: Size, offset: Size, direction: Way, stream: Queue
) -> None:
    if size:
        start(thread, symbol_copy(thread, find_variable(thread, symbol), to, size, offset, direction, False), stream)


def rows(address: int, pitch: int, width: int, height: int) -> Region:
    require(height <= 1 or width <= pitch, "the pitch does not fit the width", Status.INVALID_PITCH)
    require(height <= 1 or pitch <= LARGEST_PITCH, f"the pitch is above {LARGEST_PITCH}")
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
    """Rows and slices of size 0 end where the box does."""
    if not extent.size:
        return Region(0)
    require(pointer.ptr, "a side of the copy has neither a pointer nor an array")
    right, bottom = position.x + extent.width, position.y + extent.height
    pitch, height = pointer.pitch or right, pointer.ysize or bottom
    require(right <= pitch and bottom <= height, "the box reaches past its rows, or below its slice")
    return Region(pointer.ptr + (position.z * height + position.y) * pitch + position.x, pitch, pitch * height)


def _require_room(pointer: PitchedPointer, size: Extent3D) -> None:
    """The runtime's own check, which takes the width for bytes even where it counts elements."""
    wide = size.height * size.depth <= 1 or size.width <= pointer.pitch
    tall = size.depth <= 1 or size.height <= pointer.ysize
    require(wide and tall, "the box is wider than a row, or taller than a slice", Status.INVALID_PITCH)


def copy_3d(thread: Thread, parameters: Copy3D | PeerCopy3D) -> Copy | None:
    """With an array on either side, the width and both positions count its elements."""
    arrays = [find_array(thread, value) if value else None for value in (parameters.dstArray, parameters.srcArray)]
    unit, size = Unit.of(arrays), parameters.extent
    extent, regions = unit.extent(size.width, size.height, size.depth), []
    sides = (parameters.dstPtr, parameters.dstPos), (parameters.srcPtr, parameters.srcPos)
    for array, (pointer, given) in zip(arrays, sides, strict=True):
        require(not (array and pointer.ptr), "a side of the copy has both a pointer and an array")
        if pointer.ptr and extent.size:
            _require_room(pointer, size)
        at = unit.position(given.x, given.y, given.z)
        regions.append(array.box(*at, extent) if array else box(pointer, Position(*at), extent))
    direction = DIRECTION(thread, getattr(parameters, "kind", Direction.DEVICE_TO_DEVICE))
    from_host = direction in (Direction.HOST_TO_HOST, Direction.HOST_TO_DEVICE)
    require(not (arrays[1] and from_host and extent.size), "an array is not on the host")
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
