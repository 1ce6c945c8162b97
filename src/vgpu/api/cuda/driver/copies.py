"""The driver's copies of linear memory and of boxes."""

from vgpu.api.cuda import copies
from vgpu.api.cuda.abi import Direction, PitchedPointer, Position
from vgpu.api.cuda.driver.abi import DriverCopy2D, DriverCopy3D, MemoryType
from vgpu.api.cuda.driver.contexts import ContextHandle, find_context
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.textures.handles import find_array
from vgpu.api.cuda.waiting import Queue, pair, start
from vgpu.device.status import require
from vgpu.device.work.copies import Copy, Extent, Region
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref, Size

MEMORY_TYPE = Choice("memory type", numbers(MemoryType))


def _declare_copy(names: str, direction: Direction) -> None:
    @pair(driver, names)
    def copy(thread: Thread, destination: Pointer, source: Pointer, size: Size, stream: Queue) -> None:
        thread.context.check()
        copies.copy(thread, destination, source, size, direction, stream)


_declare_copy("cuMemcpy cuMemcpyAsync", Direction.DEFAULT)
_declare_copy("cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2", Direction.HOST_TO_DEVICE)
_declare_copy("cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2", Direction.DEVICE_TO_HOST)
_declare_copy("cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2", Direction.DEVICE_TO_DEVICE)


@pair(driver, "cuMemcpyPeer cuMemcpyPeerAsync")
def peer_copy(
    thread: Thread, destination: Pointer, to: ContextHandle, source: Pointer, of: ContextHandle, size: Size,
    stream: Queue,
) -> None:  # fmt: skip
    for context in () if stream else (to, of):
        context.legacy_stream.synchronize(thread.site)
    copies.peer_copy(thread, destination, to.gpu.ordinal, source, of.gpu.ordinal, size, stream)


def _side(thread: Thread, given: DriverCopy3D, side: str, extent: Extent) -> Region:
    def field(name: str) -> int:
        return getattr(given, side + name)

    kind = MEMORY_TYPE(thread, field("MemoryType"))
    if kind == MemoryType.ARRAY:
        return find_array(thread, field("Array")).box(field("XInBytes"), field("Y"), field("Z"), extent)
    address = field("Host" if kind == MemoryType.HOST else "Device")
    pointer = PitchedPointer(ptr=address, pitch=field("Pitch"), xsize=0, ysize=field("Height"))
    return copies.box(pointer, Position(x=field("XInBytes"), y=field("Y"), z=field("Z")), extent)


def copy_3d(thread: Thread, given: DriverCopy3D) -> Copy | None:
    extent = Extent(given.WidthInBytes, given.Height, given.Depth)
    target, source = (_side(thread, given, side, extent) for side in ("dst", "src"))
    work = copies.make_copy(thread, target, source, extent, Direction.DEFAULT)
    if work:
        for kind, place in ((given.dstMemoryType, work.destination), (given.srcMemoryType, work.source)):
            require(place.kind or kind != MemoryType.DEVICE, "a device pointer is not memory that the GPU has")
        work.given = bytes(given)
    return work


def _as_3d(given: DriverCopy2D) -> DriverCopy3D:
    return DriverCopy3D(Depth=1, **{name: getattr(given, name) for name, *_ in DriverCopy2D._fields_})


@pair(driver, "cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2 cuMemcpy2DAsync_v2")
def copy_rows(thread: Thread, given: Ref[DriverCopy2D], stream: Queue) -> None:
    start(thread, copy_3d(thread, _as_3d(given.get())), stream)


@pair(driver, "cuMemcpy3D_v2 cuMemcpy3DAsync_v2")
def copy_box(thread: Thread, given: Ref[DriverCopy3D], stream: Queue) -> None:
    start(thread, copy_3d(thread, given.get()), stream)


@pair(driver, "cuMemcpy3DPeer cuMemcpy3DPeerAsync")
def peer_copy_box(thread: Thread, parameters: Ref[DriverCopy3D], stream: Queue) -> None:
    given = parameters.get()
    gpus = {find_context(thread, value).gpu for value in (given.srcContext, given.dstContext) if value}
    copies.start_between(thread, copy_3d(thread, given), gpus, stream)
