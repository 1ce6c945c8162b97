"""The parameters of copy and fill nodes. A card keeps a copy's in the driver's form, whichever API gave them."""

import ctypes
import functools
import operator

from vgpu.api.cuda import copies
from vgpu.api.cuda.abi import Copy3D, Direction, Extent3D, PitchedPointer, Position
from vgpu.api.cuda.driver import copies as driver_copies
from vgpu.api.cuda.driver.abi import DriverCopy3D, MemoryType
from vgpu.api.cuda.driver.library import called_driver
from vgpu.api.cuda.fills import make_fill
from vgpu.api.cuda.graphs import abi
from vgpu.api.cuda.graphs.handles import work_of
from vgpu.api.cuda.textures.handles import arrays, find_array
from vgpu.device.graphs.graph import Node
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.copies import Copy, Fill
from vgpu.messages import say_once
from vgpu.server.thread import Thread

SIDES = ("src", "dst")
TYPES = {
    Direction.HOST_TO_HOST: (MemoryType.HOST, MemoryType.HOST),
    Direction.HOST_TO_DEVICE: (MemoryType.HOST, MemoryType.DEVICE),
    Direction.DEVICE_TO_HOST: (MemoryType.DEVICE, MemoryType.HOST),
    Direction.DEVICE_TO_DEVICE: (MemoryType.DEVICE, MemoryType.DEVICE),
    Direction.DEFAULT: (MemoryType.UNIFIED, MemoryType.UNIFIED),
}
DIRECTIONS = {types: direction for direction, types in TYPES.items()}


def _element_bytes(thread: Thread, *handles: int) -> int:
    """The runtime's unit of widths and positions."""
    return next((find_array(thread, array).format.size for array in handles if array), 1)


def _in_driver_form(thread: Thread, given: Copy3D) -> DriverCopy3D:
    unit, extent = _element_bytes(thread, given.srcArray, given.dstArray), given.extent
    fields = {"WidthInBytes": extent.width * unit, "Height": extent.height, "Depth": extent.depth}
    for side, kind in zip(SIDES, TYPES[Direction(copies.DIRECTION(thread, given.kind))], strict=True):
        array, at, pointer = (getattr(given, side + name) for name in ("Array", "Pos", "Ptr"))
        own = {"XInBytes": at.x * unit, "Y": at.y, "Z": at.z, "MemoryType": MemoryType.ARRAY if array else kind}
        own |= {"Array": array, "Host" if kind is MemoryType.HOST else "Device": pointer.ptr}
        own |= {"Pitch": pointer.pitch, "Height": pointer.ysize}
        fields |= {side + name: value for name, value in own.items()}
    return DriverCopy3D(**fields)


def _direction(given: DriverCopy3D) -> Direction:
    source, target = (
        MemoryType.DEVICE if each == MemoryType.ARRAY else each for each in (given.srcMemoryType, given.dstMemoryType)
    )
    return DIRECTIONS.get((source, target), Direction.DEFAULT)


def _in_runtime_form(thread: Thread, given: DriverCopy3D) -> Copy3D:
    kinds = [getattr(given, side + "MemoryType") for side in SIDES]
    handles = [
        getattr(given, side + "Array") if kind == MemoryType.ARRAY else 0
        for side, kind in zip(SIDES, kinds, strict=True)
    ]
    unit = _element_bytes(thread, *handles)
    result = Copy3D(
        extent=Extent3D(width=given.WidthInBytes // unit, height=given.Height, depth=given.Depth),
        kind=_direction(given),
    )
    for side, kind, array in zip(SIDES, kinds, handles, strict=True):
        names = "XInBytes", "Y", "Z", "Host" if kind == MemoryType.HOST else "Device", "Pitch", "Height"
        x, y, z, address, pitch, rows = (getattr(given, side + name) for name in names)
        setattr(result, side + "Array", array)
        setattr(result, side + "Pos", Position(x=x // unit, y=y, z=z))
        setattr(
            result,
            side + "Ptr",
            PitchedPointer() if array else PitchedPointer(ptr=address, pitch=pitch, xsize=0, ysize=rows),
        )
    return result


def require_copy(work: Copy | None) -> Copy:
    if not work:
        raise DeviceError(Status.INVALID_VALUE, "there is nothing to copy")
    return work


def read_copy(thread: Thread, address: int) -> Copy:
    if called_driver(thread):
        given = thread.reference(DriverCopy3D, address).get()
        for side in SIDES:
            is_array = getattr(given, side + "MemoryType") == MemoryType.ARRAY
            require(getattr(given, side + "Array") or not is_array, "an array is null")
        work = require_copy(driver_copies.copy_3d(thread, given))
        work.direction = _direction(given)
        return work
    return require_copy(copies.copy_3d(thread, thread.reference(Copy3D, address).get()))


def _as_captured(thread: Thread, work: Copy) -> DriverCopy3D:
    direction = Direction.DEFAULT if work.direction is None else Direction(work.direction)
    fields = dict(zip(("WidthInBytes", "Height", "Depth"), work.extent, strict=True))
    for side, kind, place in zip(SIDES, TYPES[direction], (work.source, work.destination), strict=True):
        address, pitch, slice_pitch = place.region
        for handle, array in arrays.of(thread).items():
            if array.address <= address < array.address + array.size:
                row, x = divmod(address - array.address, array.pitch)
                z, y = divmod(row, array.shape.sides[1])
                own = {"MemoryType": MemoryType.ARRAY, "Array": handle, "XInBytes": x, "Y": y, "Z": z}
                break
        else:
            own = {"MemoryType": kind, "Host" if kind is MemoryType.HOST else "Device": address}
            own["Pitch"] = pitch or work.extent.width * (direction is Direction.HOST_TO_HOST)
            own["Height"] = slice_pitch // pitch if pitch else 0
        fields |= {side + name: value for name, value in own.items()}
    return DriverCopy3D(**fields)


def _as_given(thread: Thread, work: Copy) -> DriverCopy3D:
    data = getattr(work, "given", b"")
    if len(data) == ctypes.sizeof(DriverCopy3D):
        return DriverCopy3D.from_buffer_copy(data)
    if len(data) == ctypes.sizeof(Copy3D):
        return _in_driver_form(thread, Copy3D.from_buffer_copy(data))
    return _as_captured(thread, work)


def describe_copy(thread: Thread, node: Node) -> bytes:
    given = _as_given(thread, work_of(node, Copy))
    return bytes(given if called_driver(thread) else _in_runtime_form(thread, given))


def _spread(value: int, size: int) -> bytes:
    """A card fills four bytes from an element's value without first cutting that to its size."""
    word = functools.reduce(operator.or_, (value << shift for shift in range(0, 32, 8 * size)))
    return (word % (1 << 32)).to_bytes(4, "little")


def read_fill(thread: Thread, address: int) -> Fill:
    given = thread.reference(thread.layout(abi.FillParameters), address).get()
    work = make_fill(thread, given.dst, given.pitch, given.value, given.elementSize, given.width, given.height)
    if not work:
        raise DeviceError(Status.INVALID_VALUE, "the width or the height is 0")
    work.given, spread = bytes(given), _spread(given.value, given.elementSize)
    if thread.on_nvidia and spread != work.pattern * (4 // given.elementSize):
        say_once(
            f"a graph's fill has the value {given.value:#x}, which is wider than its elements of {given.elementSize} "
            "bytes. As on a card, the higher bits spill into other elements."
        )
        work.pattern = spread
    return work


def describe_fill(thread: Thread, node: Node) -> bytes:
    work = work_of(node, Fill)
    if hasattr(work, "given"):
        return work.given
    region, size, value = work.destination.region, len(work.pattern), int.from_bytes(work.pattern, "little")
    width, height = work.extent.width // size, work.extent.height * work.extent.depth
    layout = thread.layout(abi.FillParameters)
    return bytes(
        layout(dst=region.address, pitch=region.pitch, value=value, elementSize=size, width=width, height=height)
    )
