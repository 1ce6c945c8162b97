"""Texture and surface objects."""

from typing import Annotated, NamedTuple

from vgpu.api.cuda.choices import NO_FLAGS
from vgpu.api.cuda.driver.library import called_driver, driver
from vgpu.api.cuda.runtime import runtime
from vgpu.api.cuda.textures import abi
from vgpu.api.cuda.textures.abi import ResourceType, ViewDescription
from vgpu.api.cuda.textures.formats import VIEW_FORMAT, Channels, DriverChannels
from vgpu.api.cuda.textures.handles import find_array, mipmaps
from vgpu.device.memory import Allocation
from vgpu.device.status import Status, require
from vgpu.device.work import textures
from vgpu.device.work.arrays import Format, Shape
from vgpu.device.work.textures import Resource, Sampling, View
from vgpu.errors import Unsupported
from vgpu.ir.images import Numeric
from vgpu.server.accepted import Choice, Flags
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, UInt, ULong, handle

# The driver's flags
_AS_INTEGER, _NORMALIZED, _SRGB, _EXACT_TRILINEAR, _SEAMLESS = 1, 2, 0x10, 0x20, 0x40
_FLAG_FIELDS = {
    _NORMALIZED: "normalizedCoords", _SRGB: "sRGB", _EXACT_TRILINEAR: "disableTrilinearOptimization",
    _SEAMLESS: "seamlessCubemap",
}  # fmt: skip
DRIVER_FLAGS = Flags(
    "flags of a texture",
    {_AS_INTEGER: "readMode", **_FLAG_FIELDS},
    {4: "4, which has no name,", 8: "8, which has no name,"},
)
_RESOURCE_FLAGS_OFFSET = 136
RESOURCE_TYPE = Choice("type of resource", {int(each): each for each in ResourceType})
_COMMON_FIELDS = [name for name, *_ in abi.DriverTextureDescription._fields_ if hasattr(abi.TextureDescription, name)]


class Source(NamedTuple):
    """A resource as the program described it."""

    type: int
    pointer: int
    format: Format | None = None
    sizes: tuple[int, ...] = ()


class Made(NamedTuple):
    record: Allocation
    source: Source
    description: abi.TextureDescription | None = None  # a surface has none
    view: ViewDescription | None = None
    as_integer: bool = False  # the driver's flag


Described = tuple[abi.TextureDescription, bool]  # with the driver's flag for reading as integers
_objects: PerProgram[dict[int, Made]] = PerProgram(dict)


def _find(thread: Thread, value: int) -> Made:
    require(
        value in _objects.of(thread) and thread.system.memory.find(value),
        f"{value:#x} is no live texture or surface object",
    )
    return _objects.of(thread)[value]


ObjectHandle = Annotated[Made, handle(_find)]


def _resource_layout(thread: Thread) -> type[abi.DriverResourceDescription | abi.ResourceDescription]:
    return abi.DriverResourceDescription if called_driver(thread) else abi.ResourceDescription


def _read_source(thread: Thread, address: int) -> Source:
    require(address, "the resource description is null")
    given = thread.reference(_resource_layout(thread), address).get()
    if called_driver(thread):
        require(given.pointer, "the resource is null")
        NO_FLAGS(thread, thread.reference(UInt, address + _RESOURCE_FLAGS_OFFSET).get())
    if RESOURCE_TYPE(thread, given.resType) < ResourceType.LINEAR:
        return Source(given.resType, given.pointer)
    sizes = (given.width, given.height, given.pitch)[: 1 if given.resType == ResourceType.LINEAR else 3]
    return Source(given.resType, given.pointer, given.channels.decode(), sizes)


def _resource(thread: Thread, source: Source) -> Resource:
    if source.format is None:
        levels = mipmaps.find(thread, source.pointer) if source.type == ResourceType.MIPMAP else None
        first = find_array(thread, levels[0].handle if levels else source.pointer)
        return Resource(levels or [first])
    if source.type == ResourceType.LINEAR:
        shape, pitch = Shape(source.sizes[0] // source.format.size), None
    else:
        shape, pitch = Shape(max(source.sizes[0], 1), source.sizes[1]), source.sizes[2]
    return textures.linear_resource(thread.context, source.pointer, source.format, shape, pitch)


def _can_promote(format: Format) -> bool:
    return format.numeric != Numeric.FLOAT and format.bits < 32


def _read_runtime_description(thread: Thread, address: int, stored: Format, seen: Format, short: bool) -> Described:
    require(address, "the texture description is null", Status.INVALID_HANDLE)
    given = thread.reference(abi.TextureDescription, address).get()
    if short:
        given.seamlessCubemap = 0
    for name in _FLAG_FIELDS.values():
        setattr(given, name, bool(getattr(given, name)))
    # The runtime goes by the array's own format, so a view of floats as small integers is always normalised.
    as_integer = not given.readMode and _can_promote(stored)
    given.readMode = given.readMode == 1 or (_can_promote(seen) and not as_integer)
    return given, as_integer


def _read_driver_description(thread: Thread, address: int, resource: Resource) -> Described:
    require(address, "the texture description is null")
    given, format = thread.reference(abi.DriverTextureDescription, address).get(), resource.levels[0].format
    as_integer = bool(DRIVER_FLAGS(thread, given.flags) & _AS_INTEGER)
    fields = {name: getattr(given, name) for name in _COMMON_FIELDS}
    fields |= {name: bool(given.flags & flag) for flag, name in _FLAG_FIELDS.items()}
    promotes = _can_promote(format) and (not as_integer or format.numeric > Numeric.FLOAT)
    if given.filterMode == 1 and not promotes and format.numeric < Numeric.FLOAT and not resource.is_buffer:
        raise Unsupported("filtering a texture that is read as integers is not supported.")
    return abi.TextureDescription(readMode=promotes, **fields), as_integer


def _sampling(given: abi.TextureDescription) -> Sampling:
    return Sampling(
        addressing=tuple(given.addressMode),
        blends=given.filterMode,
        normalizes_values=bool(given.readMode),
        normalized=bool(given.normalizedCoords),
        srgb=bool(given.sRGB),
        border=tuple(given.borderColor),
        anisotropy=given.maxAnisotropy,
        blends_levels=given.mipmapFilterMode,
        bias=given.mipmapLevelBias,
        lowest_level=given.minMipmapLevelClamp,
        highest_level=given.maxMipmapLevelClamp,
        seamless=bool(given.seamlessCubemap),
    )


def _view(thread: Thread, given: ViewDescription) -> View:
    levels, layers = (
        range(given.firstMipmapLevel, given.lastMipmapLevel + 1),
        range(given.firstLayer, given.lastLayer + 1),
    )
    return View(VIEW_FORMAT(thread, given.format), (given.width, given.height, given.depth), levels, layers)


def _keep(thread: Thread, made: Made) -> int:
    _objects.of(thread)[made.record.address] = made
    return made.record.address


@runtime.entry("cudaCreateTextureObject_v2", versions=(11,))
@runtime.entry(versions=(11,), variant={"short": True})
@runtime.entry(versions=(12, 13))
def cudaCreateTextureObject(
    thread: Thread,
    texture: Out[ULong],
    described: Pointer,
    description: Pointer,
    viewed: Ref[ViewDescription],
    *,
    short: bool = False,
) -> None:
    """A `short` description, as in CUDA 11's first form, lacks the last field."""
    source, view = _read_source(thread, described), viewed.get() if viewed else None
    resource = _resource(thread, source)
    stored = resource.levels[0].format
    if view is not None:
        require(source.format is None, "only arrays have views")
        resource = textures.viewed(resource, _view(thread, view))
    if called_driver(thread):
        given, as_integer = _read_driver_description(thread, description, resource)
    else:
        given, as_integer = _read_runtime_description(thread, description, stored, resource.levels[0].format, short)
    record = textures.create_texture(thread.context, resource, _sampling(given))
    texture.set(_keep(thread, Made(record, source, given, view, as_integer)))


@runtime.entry
def cudaCreateSurfaceObject(thread: Thread, surface: Out[ULong], described: Pointer) -> None:
    source = _read_source(thread, described)
    require(source.type == ResourceType.ARRAY, "a surface is made from an array")
    surface.set(
        _keep(thread, Made(textures.create_surface(thread.context, find_array(thread, source.pointer)), source))
    )


@runtime.entry("cudaDestroyTextureObject", "cudaDestroySurfaceObject")
def destroy(thread: Thread, value: ULong) -> None:
    if value:
        textures.destroy(thread.system.all_streams, thread.system.memory, _find(thread, value).record)
        del _objects.of(thread)[value]


@runtime.entry("cudaGetTextureObjectResourceDesc", "cudaGetSurfaceObjectResourceDesc")
def describe_resource(thread: Thread, address: Pointer, made: ObjectHandle) -> None:
    source, channels = made.source, DriverChannels if called_driver(thread) else Channels
    described = _resource_layout(thread)(resType=source.type, pointer=source.pointer)
    if source.format:
        described.channels = channels.of(source.format)
        for name, size in zip(("width", "height", "pitch"), source.sizes, strict=False):
            setattr(described, name, size)
    thread.client.write(address, bytes(described))


@runtime.entry("cudaGetTextureObjectTextureDesc_v2", versions=(11,))
@runtime.entry(versions=(11,), variant={"short": True})
@runtime.entry(versions=(12, 13))
def cudaGetTextureObjectTextureDesc(
    thread: Thread, address: Pointer, made: ObjectHandle, *, short: bool = False
) -> None:
    given = made.description
    require(given is not None, "the object is a surface")
    assert given is not None
    if called_driver(thread):
        flags = sum(flag for flag, name in _FLAG_FIELDS.items() if getattr(given, name)) | made.as_integer
        fields = {name: getattr(given, name) for name in _COMMON_FIELDS if name != "borderColor"}  # as on a card
        data = bytes(abi.DriverTextureDescription(flags=flags, **fields))
    elif short:
        data = bytes(given)[: abi.TextureDescription.seamlessCubemap.offset]
    else:
        data = bytes(given)
    thread.client.write(address, data)


@runtime.entry
def cudaGetTextureObjectResourceViewDesc(thread: Thread, view: Out[ViewDescription], made: ObjectHandle) -> None:
    view.set(made.view or ViewDescription())


driver.share(cudaCreateTextureObject, "cuTexObjectCreate")
driver.share(cudaCreateSurfaceObject, "cuSurfObjectCreate")
driver.share(destroy, "cuTexObjectDestroy", "cuSurfObjectDestroy")
driver.share(describe_resource, "cuTexObjectGetResourceDesc", "cuSurfObjectGetResourceDesc")
driver.share(cudaGetTextureObjectTextureDesc, "cuTexObjectGetTextureDesc")
driver.share(cudaGetTextureObjectResourceViewDesc, "cuTexObjectGetResourceViewDesc")
