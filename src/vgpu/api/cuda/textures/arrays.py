"""Making, describing and freeing arrays."""

from typing import Annotated

from vgpu.api.cuda.abi import Extent3D
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.memory import Cleared
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures.abi import Array3DDescription, ArrayDescription
from vgpu.api.cuda.textures.formats import FORMAT_CODE, Channels, DriverChannels
from vgpu.api.cuda.textures.handles import ArrayHandle, MipmapHandle, arrays, find_array, mipmaps
from vgpu.device.status import require
from vgpu.device.work import arrays as device_arrays
from vgpu.device.work.arrays import Format, Shape
from vgpu.server.accepted import Flags
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, Size, UInt

ARRAY_FLAGS = Flags(
    "flags of an array",
    {int(each): str(each.name) for each in device_arrays.Flags},
    {0x40: "for sparse arrays", 0x80: "for deferred mapping", 0x100: "for video"},
)
ArrayFlags = Annotated[int, ARRAY_FLAGS]


def _create(thread: Thread, format: Format, shape: Shape, levels: int | None = None) -> int:
    made = device_arrays.allocate(thread.context, thread.site, format, shape, levels)
    for array in made:
        array.handle = arrays.add(thread, array)
    return made[0].handle if levels is None else mipmaps.add(thread, made)


@runtime.entry(traced=True)
def cudaMallocArray(
    thread: Thread, array: Cleared, channels: Out[Channels], width: Size, height: Size, flags: ArrayFlags
) -> None:
    array.set(_create(thread, channels.get().decode(), Shape(width, height, 0, flags)))


@runtime.entry(traced=True)
def cudaMalloc3DArray(
    thread: Thread, array: Cleared, channels: Out[Channels], size: Extent3D, flags: ArrayFlags
) -> None:
    array.set(_create(thread, channels.get().decode(), Shape(size.width, size.height, size.depth, flags)))


@runtime.entry(traced=True)
def cudaMallocMipmappedArray(
    thread: Thread, mipmap: Cleared, channels: Out[Channels], size: Extent3D, levels: UInt, flags: ArrayFlags
) -> None:
    mipmap.set(_create(thread, channels.get().decode(), Shape(size.width, size.height, size.depth, flags), levels))


def _decode(thread: Thread, given: Array3DDescription) -> tuple[Format, Shape]:
    format = DriverChannels(format=given.Format, channels=given.NumChannels).decode()
    return format, Shape(given.Width, given.Height, given.Depth, ARRAY_FLAGS(thread, given.Flags))


@driver.entry(traced=True)
def cuArrayCreate_v2(thread: Thread, array: Out[Pointer], description: Ref[ArrayDescription]) -> None:
    given = description.get()
    flat = Array3DDescription(
        Width=given.Width, Height=given.Height, Depth=0, Format=given.Format, NumChannels=given.NumChannels
    )
    array.set(_create(thread, *_decode(thread, flat)))


@driver.entry(traced=True)
def cuArray3DCreate_v2(thread: Thread, array: Out[Pointer], description: Ref[Array3DDescription]) -> None:
    array.set(_create(thread, *_decode(thread, description.get())))


@driver.entry(traced=True)
def cuMipmappedArrayCreate(
    thread: Thread, mipmap: Out[Pointer], description: Ref[Array3DDescription], levels: UInt
) -> None:
    mipmap.set(_create(thread, *_decode(thread, description.get()), levels))


@driver.entry(traced=True)
def cuArrayDestroy(thread: Thread, array: ArrayHandle) -> None:
    require(not any(array in levels for levels in mipmaps.of(thread).values()), "a level goes with its mipmapped array")
    device_arrays.free(thread.context, thread.site, arrays.remove(thread, array.handle))


@runtime.entry(traced=True)
def cudaFreeArray(thread: Thread, value: Pointer) -> None:
    if value:
        cuArrayDestroy(thread, find_array(thread, value))


@driver.entry(traced=True)
def cuMipmappedArrayDestroy(thread: Thread, value: Pointer) -> None:
    find_array(thread, mipmaps.find(thread, value)[0].handle)
    levels = [arrays.remove(thread, level.handle) for level in mipmaps.remove(thread, value)]
    device_arrays.free(thread.context, thread.site, levels[0])


@runtime.entry(traced=True)
def cudaFreeMipmappedArray(thread: Thread, value: Pointer) -> None:
    if value:
        cuMipmappedArrayDestroy(thread, value)


@runtime.entry
def cudaGetMipmappedArrayLevel(thread: Thread, array: Out[Pointer], levels: MipmapHandle, level: UInt) -> None:
    require(level < len(levels), f"the array has {len(levels)} levels")
    array.set(levels[level].handle)


driver.share(cudaGetMipmappedArrayLevel, "cuMipmappedArrayGetLevel")


@runtime.entry
def cudaGetChannelDesc(thread: Thread, channels: Out[Channels], array: ArrayHandle) -> None:
    channels.set(Channels.of(array.format))


@runtime.entry
def cudaArrayGetInfo(
    thread: Thread, channels: Ref[Channels], size: Ref[Extent3D], flags: Ref[UInt], array: ArrayHandle
) -> None:
    channels.set_if_given(Channels.of(array.format))
    size.set_if_given(Extent3D(width=array.shape.width, height=array.shape.height, depth=array.shape.depth))
    flags.set_if_given(array.shape.flags)


@driver.entry
def cuArrayGetDescriptor_v2(thread: Thread, description: Out[ArrayDescription], array: ArrayHandle) -> None:
    channels = DriverChannels.of(array.format)
    width, height, _, _ = array.shape
    description.set(ArrayDescription(Width=width, Height=height, Format=channels.format, NumChannels=channels.channels))


@driver.entry
def cuArray3DGetDescriptor_v2(thread: Thread, description: Out[Array3DDescription], array: ArrayHandle) -> None:
    channels = DriverChannels.of(array.format)
    width, height, depth, flags = array.shape
    description.set(
        Array3DDescription(
            Width=width, Height=height, Depth=depth, Format=channels.format, NumChannels=channels.channels, Flags=flags
        )
    )


@runtime.entry
def cudaDeviceGetTexture1DLinearMaxWidth(
    thread: Thread, width: Out[Size], channels: Ref[Channels], gpu: Device
) -> None:
    width.set(device_arrays.widest_buffer(gpu.profile, channels.get().decode()))


@driver.entry
def cuDeviceGetTexture1DLinearMaxWidth(
    thread: Thread, width: Out[Size], format: Annotated[int, FORMAT_CODE], channels: UInt, gpu: Device
) -> None:
    width.set(device_arrays.widest_buffer(gpu.profile, DriverChannels(format=format, channels=channels).decode()))
