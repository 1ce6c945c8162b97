"""Texture and surface objects. A handle is the device address of a record that kernels read."""

from __future__ import annotations

import ctypes
import functools
import math
import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from vgpu.device.memory import Allocation, Kind, Memory
from vgpu.device.status import Status, require
from vgpu.device.work.arrays import FACES, Array, Flags, Format, Shape, widest_buffer
from vgpu.errors import Unsupported
from vgpu.ir.images import ONE, SURFACE, TEXTURE, Addressing, Image, Numeric
from vgpu.profiles.cuda_attributes import by_name

if TYPE_CHECKING:
    from vgpu.device.work.streams import AllStreams, StreamContext

_NORMALIZED = {Numeric.SIGNED: Numeric.SIGNED_NORMALIZED, Numeric.UNSIGNED: Numeric.UNSIGNED_NORMALIZED}
_DEEPEST_LEVEL = 32
# An H100 decodes sRGB to 8 significant bits. For these codes it is a step above or below the nearest.
_GAMMA_ABOVE = frozenset({5, 6, 7, 8, 9, 10, 11, 19, 20, 33, 66, 184, 186, 252, 253})
_GAMMA_BELOW = frozenset({12, 15, 32, 65, 68, 70, 97, 249, 250, 251})


class Sampling(NamedTuple):
    addressing: Sequence[int] = (0, 0, 0)
    blends: int = 0
    normalizes_values: bool = False
    normalized: bool = False
    srgb: bool = False
    border: Sequence[float] = (0, 0, 0, 0)
    anisotropy: int = 0
    blends_levels: int = 0
    bias: float = 0
    lowest_level: float = 0
    highest_level: float = 0
    seamless: bool = False


class Resource(NamedTuple):
    levels: Sequence[Array]
    is_buffer: bool = False


class View(NamedTuple):
    format: Format
    shape: tuple[int, int, int]
    levels: range
    layers: range


def linear_resource(context: StreamContext, address: int, format: Format, shape: Shape, pitch: int | None) -> Resource:
    """Without a pitch it is a buffer, which is fetched from by index."""
    limits = by_name(context.gpu.profile)
    alignment = limits["texture_alignment"]
    require(address and address % alignment == 0, f"a texture's memory must start at a multiple of {alignment}")
    require(format.numeric <= Numeric.FLOAT, "linear memory cannot have a normalised format")
    if pitch is None:
        require(shape.width <= widest_buffer(context.gpu.profile, format), "the buffer has too many elements")
    else:
        most = (limits[f"maximum_texture2d_linear_{name}"] for name in ("width", "height", "pitch"))
        require(all(map(int.__le__, (*shape[:2], pitch), most)), "the pitched memory is too large for a texture")
        require(pitch % limits["texture_pitch_alignment"] == 0, "the pitch is not aligned for textures")
    return Resource([Array(format, shape, address, pitch or 0)], pitch is None)


def viewed(resource: Resource, view: View) -> Resource:
    """Some levels and layers of an array, perhaps in another format."""
    first = resource.levels[0]
    format, faces = view.format, FACES if first.shape.flags & Flags.CUBEMAP else 1
    require(format.size == first.format.size, "the view's format has another size than the array's")
    require(format.block == 1 or format[:3] == first.format[:3], "compressed blocks must be stored as words")
    require(view.shape == first.shape[:3], "the view must have the array's width, height and depth")
    require(view.levels and view.levels.stop <= len(resource.levels), "the array has no such levels")
    layered = first.shape.flags & Flags.LAYERED
    require(
        view.layers and view.layers.stop <= (first.shape.depth // faces if layered else 1),
        "the array has no such layers",
    )
    levels = []
    for level in resource.levels[view.levels.start : view.levels.stop]:
        skipped = view.layers.start * faces * level.shape.sides[1] * level.pitch
        shape = level.shape._replace(depth=len(view.layers) * faces) if layered else level.shape
        levels.append(Array(format, shape, level.address + skipped))
    return Resource(levels)


@functools.cache
def _gamma_table() -> bytes:
    values = []
    for code in range(256):
        exact = code / 255 / 12.92 if code <= 10 else ((code / 255 + 0.055) / 1.055) ** 2.4
        step = 2.0 ** max(math.frexp(exact)[1] - 8, -16)
        values.append((round(exact / step) + (code in _GAMMA_ABOVE) - (code in _GAMMA_BELOW)) * step)
    return struct.pack("<256f", *values)


def _describe(kind: int, resource: Resource) -> Image:
    image, (first, *_) = Image.new(), resource.levels
    image.kind, image.is_buffer, image.level_count = kind, resource.is_buffer, len(resource.levels)
    if first.format.packing:
        raise Unsupported("textures and surfaces of block-compressed and 10-bit formats are not supported.")
    image.numeric, image.bits, image.channels = first.format[:3]
    image.is_cube = bool(first.shape.flags & Flags.CUBEMAP)
    image.layers = first.shape.depth // (FACES if image.is_cube else 1) if first.shape.flags & Flags.LAYERED else 0
    for index, array in enumerate(resource.levels):
        level = image.levels[index]
        level.start, level.pitch = array.address, array.pitch
        level.sizes[0], level.sizes[1], level.sizes[2] = array.shape.sides
    return image


def _fixed_level(level: float) -> int:
    return 0 if math.isnan(level) else int(max(min(level, _DEEPEST_LEVEL), -_DEEPEST_LEVEL) * ONE)


def create_texture(context: StreamContext, resource: Resource, sampling: Sampling) -> Allocation:
    image, format = _describe(TEXTURE, resource), resource.levels[0].format
    require(all(0 <= mode <= Addressing.BORDER for mode in sampling.addressing), "there is no such address mode")
    require({sampling.blends, sampling.blends_levels} <= {0, 1}, "there is no such filter mode")
    require(image.is_cube or not sampling.seamless, "only a cubemap can be seamless")
    small = format.numeric in _NORMALIZED and format.bits < 32
    whole = format.numeric < Numeric.FLOAT and not (small and sampling.normalizes_values)
    require(not (whole and sampling.blends), "integers cannot be filtered", Status.INVALID_FILTER)
    if format.numeric > Numeric.FLOAT:
        require(
            sampling.normalizes_values, "the format must be read as normalised floats", Status.INVALID_NORMALIZATION
        )
    elif sampling.normalizes_values:
        require(small, "only integers of 8 or 16 bits can be read as normalised floats", Status.INVALID_NORMALIZATION)
        image.numeric = _NORMALIZED[format.numeric]
    if not resource.is_buffer:
        image.blends, image.normalized = sampling.blends, sampling.normalized or len(resource.levels) > 1
        image.blends_levels = sampling.blends_levels and len(resource.levels) > 1 and image.numeric >= Numeric.FLOAT
    image.seamless, image.anisotropy, image.bias = sampling.seamless, sampling.anisotropy, _fixed_level(sampling.bias)
    clamps = (_fixed_level(level) for level in (sampling.lowest_level, sampling.highest_level))
    image.lowest_level, image.highest_level = (min(max(clamp, 0), (image.level_count - 1) * ONE) for clamp in clamps)
    for axis, mode in enumerate(sampling.addressing):
        image.addressing[axis] = mode
    ctypes.memmove(image.border.address, struct.pack("<4f", *sampling.border), 16)
    if sampling.srgb and (image.numeric, image.bits) == (Numeric.UNSIGNED_NORMALIZED, 8):
        image.gamma_channels = 3 if image.channels == 4 else 1  # the last of two or four is alpha
        ctypes.memmove(image.gamma.address, _gamma_table(), len(_gamma_table()))
    return _publish(context, image, "a texture object")


def create_surface(context: StreamContext, array: Array) -> Allocation:
    return _publish(context, _describe(SURFACE, Resource([array])), "a surface object")


def _publish(context: StreamContext, image: Image, name: str) -> Allocation:
    record = context.system.memory.create(Kind.VARIABLE, Image.sizeof(), context, None)
    record.name, record.writable = name, False
    ctypes.memmove(record.local, image.address, Image.sizeof())
    return context.system.memory.add(record)


def destroy(all_streams: AllStreams, memory: Memory, record: Allocation) -> None:
    """Programs destroy an object straight after the launch that uses it, and cards let them."""
    owners = [each for each in all_streams.contexts if each is record.context]
    with all_streams.host_waiting():
        for stream in (stream for owner in owners for stream in owner.streams):
            stream.mark.wait()
    memory.free(record)
