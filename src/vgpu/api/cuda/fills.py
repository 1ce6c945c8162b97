"""Fills of linear memory, in the runtime and the driver."""

from vgpu.api.cuda.abi import Extent3D, PitchedPointer
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.waiting import Queue, pair, start
from vgpu.device.status import require
from vgpu.device.work.copies import Extent, Fill, Region
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Pointer, Size, UInt


def make_fill(thread: Thread, address: int, pitch: int, value: int, size: int, width: int, height: int) -> Fill | None:
    """`width` counts elements of `size` bytes."""
    require(size in (1, 2, 4), "elements have 1, 2 or 4 bytes")
    extent = Extent(width * size, height)
    if not extent.size:
        return None
    require(address % size == 0 and (height == 1 or pitch % size == 0), "the address or the pitch is not aligned")
    require(height == 1 or extent.width <= pitch, "the pitch is less than the width")
    return Fill(thread.system, thread.site, Region(address, pitch), extent, value.to_bytes(4, "little")[:size])


def _declare(library: Library, size: int, names: str, row_names: str) -> None:
    @pair(library, names)
    def fill(thread: Thread, address: Pointer, value: UInt, count: Size, stream: Queue) -> None:
        fill_rows(thread, address, 0, value, count, 1, stream)

    @pair(library, row_names)
    def fill_rows(
        thread: Thread, address: Pointer, pitch: Size, value: UInt, width: Size, height: Size, stream: Queue
    ) -> None:
        start(thread, make_fill(thread, address, pitch, value, size, width, height), stream)


_declare(runtime, 1, "cudaMemset cudaMemsetAsync", "cudaMemset2D cudaMemset2DAsync")
for _bits in (8, 16, 32):
    _declare(driver, _bits // 8, *(f"cuMemset{form}{_bits}_v2 cuMemset{form}{_bits}Async" for form in ("D", "D2D")))


@pair(runtime, "cudaMemset3D cudaMemset3DAsync")
def fill_box(thread: Thread, pointer: PitchedPointer, value: Int, size: Extent3D, stream: Queue) -> None:
    extent, pitch = Extent(size.width, size.height, size.depth), pointer.pitch
    if not extent.size:
        return start(thread, None, stream)
    require(extent.height * extent.depth <= 1 or extent.width <= pitch, "the pitch is less than the width")
    require(extent.height <= pointer.ysize, "the box is taller than a slice")
    region = Region(pointer.ptr, pitch, pitch * pointer.ysize)
    start(thread, Fill(thread.system, thread.site, region, extent, bytes([value & 0xFF])), stream)
