"""Copies to, from and between arrays, but for the general 2D and 3D ones. Offsets along a row are in bytes."""

from vgpu.api.cuda.abi import Direction
from vgpu.api.cuda.copies import FROM_DEVICE, TO_DEVICE, Way, make_copy, rows
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures.handles import ArrayHandle
from vgpu.api.cuda.waiting import Queue, pair, start
from vgpu.device.status import Status, require
from vgpu.device.work.copies import Extent, Region
from vgpu.device.work.streams import Stream
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size

_PARTLY_DONE = "the copy passes the end of the array; as on a card, the part before it was made"
_BETWEEN = (Direction.DEVICE_TO_DEVICE,)


def _copy(
    thread: Thread,
    to: Region,
    source: Region,
    extent: Extent,
    direction: int,
    fitting: tuple[int, ...],
    stream: Stream | None = None,
) -> None:
    require(direction in (*fitting, Direction.DEFAULT), "the direction does not fit an array", Status.INVALID_DIRECTION)
    start(thread, make_copy(thread, to, source, extent, direction), stream)


@pair(runtime, "cudaMemcpyToArray cudaMemcpyToArrayAsync")
def run_to_array(
    thread: Thread, array: ArrayHandle, x: Size, y: Size, source: Pointer, size: Size, direction: Way, stream: Queue
) -> None:
    fitting = min(size, array.room(x, y))
    _copy(thread, Region(array.run(x, y, fitting)), Region(source), Extent(fitting), direction, TO_DEVICE, stream)
    require(fitting == size, _PARTLY_DONE)


@pair(runtime, "cudaMemcpyFromArray cudaMemcpyFromArrayAsync")
def run_from_array(
    thread: Thread, to: Pointer, array: ArrayHandle, x: Size, y: Size, size: Size, direction: Way, stream: Queue
) -> None:
    fitting = min(size, array.room(x, y))
    _copy(thread, Region(to), Region(array.run(x, y, fitting)), Extent(fitting), direction, FROM_DEVICE, stream)
    require(fitting == size, _PARTLY_DONE)


@runtime.entry
def cudaMemcpyArrayToArray(
    thread: Thread, to: ArrayHandle, to_x: Size, to_y: Size, source: ArrayHandle, x: Size, y: Size, size: Size,
    direction: Way,
) -> None:  # fmt: skip
    _copy(thread, Region(to.run(to_x, to_y, size)), Region(source.run(x, y, size)), Extent(size), direction, _BETWEEN)


@pair(runtime, "cudaMemcpy2DToArray cudaMemcpy2DToArrayAsync")
def rows_to_array(
    thread: Thread, array: ArrayHandle, x: Size, y: Size, source: Pointer, pitch: Size, width: Size, height: Size,
    direction: Way, stream: Queue,
) -> None:  # fmt: skip
    extent, origin = Extent(width, height), rows(source, pitch, width, height)
    _copy(thread, array.box(x, y, 0, extent), origin, extent, direction, TO_DEVICE, stream)


@pair(runtime, "cudaMemcpy2DFromArray cudaMemcpy2DFromArrayAsync")
def rows_from_array(
    thread: Thread, to: Pointer, pitch: Size, array: ArrayHandle, x: Size, y: Size, width: Size, height: Size,
    direction: Way, stream: Queue,
) -> None:  # fmt: skip
    extent = Extent(width, height)
    _copy(thread, rows(to, pitch, width, height), array.box(x, y, 0, extent), extent, direction, FROM_DEVICE, stream)


@runtime.entry
def cudaMemcpy2DArrayToArray(
    thread: Thread, to: ArrayHandle, to_x: Size, to_y: Size, source: ArrayHandle, x: Size, y: Size, width: Size,
    height: Size, direction: Way,
) -> None:  # fmt: skip
    extent = Extent(width, height)
    _copy(thread, to.box(to_x, to_y, 0, extent), source.box(x, y, 0, extent), extent, direction, _BETWEEN)


@pair(driver, "cuMemcpyHtoA_v2 cuMemcpyHtoAAsync_v2")
def line_from_host(thread: Thread, array: ArrayHandle, x: Size, source: Pointer, size: Size, stream: Queue) -> None:
    rows_to_array(thread, array, x, 0, source, 0, size, 1, Direction.HOST_TO_DEVICE, stream)


@pair(driver, "cuMemcpyAtoH_v2 cuMemcpyAtoHAsync_v2")
def line_to_host(thread: Thread, to: Pointer, array: ArrayHandle, x: Size, size: Size, stream: Queue) -> None:
    rows_from_array(thread, to, 0, array, x, 0, size, 1, Direction.DEVICE_TO_HOST, stream)


@driver.entry
def cuMemcpyDtoA_v2(thread: Thread, array: ArrayHandle, x: Size, source: Pointer, size: Size) -> None:
    rows_to_array(thread, array, x, 0, source, 0, size, 1, Direction.DEVICE_TO_DEVICE, None)


@driver.entry
def cuMemcpyAtoD_v2(thread: Thread, to: Pointer, array: ArrayHandle, x: Size, size: Size) -> None:
    rows_from_array(thread, to, 0, array, x, 0, size, 1, Direction.DEVICE_TO_DEVICE, None)


@driver.entry
def cuMemcpyAtoA_v2(thread: Thread, to: ArrayHandle, to_x: Size, source: ArrayHandle, x: Size, size: Size) -> None:
    cudaMemcpy2DArrayToArray(thread, to, to_x, 0, source, x, 0, size, 1, Direction.DEFAULT)
