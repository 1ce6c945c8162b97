"""Arrays: images in device memory, which a program reaches only through copies, textures and surfaces."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from vgpu.alignment import align_up
from vgpu.device.memory import Kind
from vgpu.device.status import require
from vgpu.device.work import frees
from vgpu.device.work.copies import Extent, Region
from vgpu.errors import Unsupported
from vgpu.ir.images import Numeric
from vgpu.profiles.cuda_attributes import by_name

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.work.streams import StreamContext
    from vgpu.profiles import Profile

FACES = 6
LEVEL_ALIGNMENT = 512


class Flags(enum.IntFlag):
    LAYERED = 1
    SURFACE = 2
    CUBEMAP = 4
    GATHER = 8


class Format(NamedTuple):
    numeric: Numeric
    bits: int
    channels: int
    packing: int = 0  # the driver's number for a format that can be stored and copied, but not sampled
    block: int = 1  # the side of a square of texels that are compressed together

    @property
    def size(self) -> int:
        """Of a texel, or of a block."""
        return self.bits * self.channels // 8


class Shape(NamedTuple):
    """A side that an array lacks is 0. The depth counts layers and faces, if there are any."""

    width: int
    height: int = 0
    depth: int = 0
    flags: int = 0

    @property
    def is_volume(self) -> bool:
        return bool(self.depth) and not self.flags & (Flags.LAYERED | Flags.CUBEMAP)

    @property
    def sides(self) -> tuple[int, int, int]:
        return self.width, max(self.height, 1), max(self.depth, 1)

    def at_level(self, level: int) -> Shape:
        width, height, depth = (side and max(side >> level, 1) for side in self[:3])
        return Shape(width, height, depth if self.is_volume else self.depth, self.flags)


class Array:
    """One level of an image. Linear memory that a texture reads is described as one too."""

    def __init__(self, format: Format, shape: Shape, address: int, pitch: int = 0) -> None:
        self.format = format
        self.shape = shape
        self.address = address
        self.pitch = pitch or -(-shape.width // format.block) * format.size
        self.rows = -(-shape.sides[1] // format.block)
        self.handle = 0

    @property
    def size(self) -> int:
        return self.pitch * self.rows * self.shape.sides[2]

    def box(self, x_bytes: int, y: int, z: int, extent: Extent) -> Region:
        height, depth = self.rows, self.shape.sides[2]
        whole = self.format.block == 1 or not (x_bytes | extent.width) % self.format.size
        require(whole, "the box holds part of a compressed block")
        fits = x_bytes + extent.width <= self.pitch and y + extent.height <= height and z + extent.depth <= depth
        require(fits or not extent.size, "the box is not inside the array")
        return Region(self.address + (z * height + y) * self.pitch + x_bytes, self.pitch, height * self.pitch)

    def room(self, x_bytes: int, y: int) -> int:
        """The bytes from a place to the end."""
        return max(self.size - y * self.pitch - x_bytes, 0)

    def run(self, x_bytes: int, y: int, size: int) -> int:
        """The address of bytes that go on from row to row."""
        start = y * self.pitch + x_bytes
        require(not size or (x_bytes <= self.pitch and start + size <= self.size), "the bytes are not inside the array")
        return self.address + start


class Unit(NamedTuple):
    """What the sides and the corners of a box count: bytes, or the texels of its arrays."""

    size: int = 1
    block: int = 1

    @classmethod
    def of(cls, sides: Iterable[Array | None]) -> Unit:
        unit, *others = {cls(array.format.size, array.format.block) for array in sides if array} or {cls()}
        require(not others, "the arrays' elements differ in size")
        return unit

    def extent(self, width: int, height: int, depth: int) -> Extent:
        return Extent(-(-width // self.block) * self.size, -(-height // self.block), depth)

    def position(self, x: int, y: int, z: int) -> tuple[int, int, int]:
        if self.block > 1 and (x or y):
            raise Unsupported("a 3D copy of a block-compressed array must start at the corner of a slice.")
        return x * self.size, y, z


def widest_buffer(profile: Profile, format: Format) -> int:
    """In texels. The attribute is for the largest, of 16 bytes; an H100 answers four times as many of 4 bytes."""
    return by_name(profile)["maximum_texture1d_linear_width"] * min(16 // format.size, 4)


def _limits(context: StreamContext, shape: Shape, mipmapped: bool) -> list[tuple[int, ...]]:
    """Each is a largest width, height and depth; any one will do."""
    attributes, layered = by_name(context.gpu.profile), "_layered" * bool(shape.flags & Flags.LAYERED)
    use = "maximum_surface" if shape.flags & Flags.SURFACE else "maximum_texture"

    def sides(kind: str, names: str, suffix: str = "") -> tuple[int, ...]:
        return tuple(attributes[f"{kind}_{name}{suffix}"] if name != "-" else 0 for name in names.split())

    if shape.flags & Flags.CUBEMAP:
        width, _, layers = sides(f"{use}cubemap{layered}", "width - layers" if layered else "width - -")
        return [(width, width, layers or FACES)]
    if layered:
        return [
            sides(f"{use}2d_layered", "width height layers")
            if shape.height
            else sides(f"{use}1d_layered", "width - layers")
        ]
    if shape.depth:
        alternate = [] if shape.flags & Flags.SURFACE else [sides(f"{use}3d", "width height depth", "_alternate")]
        return [sides(f"{use}3d", "width height depth"), *alternate]
    kind = f"{use}{2 if shape.height else 1}d"
    if shape.flags & Flags.GATHER:
        kind = "maximum_texture2d_gather"
    elif mipmapped and not shape.flags & Flags.SURFACE:
        kind += "_mipmapped"
    return [sides(kind, "width height -" if shape.height else "width - -")]


def _check(context: StreamContext, shape: Shape, mipmapped: bool) -> None:
    width, height, depth, flags = shape
    require(width, "the width is 0")
    require(depth if flags & Flags.LAYERED else height or not depth, "layers need a depth, and a volume a height")
    if flags & Flags.CUBEMAP:
        require(width == height and depth and depth % FACES == 0, "a cubemap is square, with six faces to a layer")
    require(not flags & Flags.GATHER or (height and not depth), "only a 2D array can be gathered from")
    limits = _limits(context, shape, mipmapped)
    fits = any(all(side <= most for side, most in zip(shape[:3], limit, strict=True)) for limit in limits)
    require(fits, f"an array of this kind is at most {limits[0]}")


def allocate(
    context: StreamContext, site: CallSite, format: Format, shape: Shape, levels: int | None = None
) -> list[Array]:
    """The levels lie in one allocation, which starts with the first. Their number is cut to what there can be."""
    _check(context, shape, levels is not None)
    most = max(shape[: 3 if shape.is_volume else 2]).bit_length()
    arrays, end = [], 0
    for level in range(min(levels or 1, most)):
        arrays.append(Array(format, shape.at_level(level), align_up(end, LEVEL_ALIGNMENT)))
        end = arrays[-1].address + arrays[-1].size
    start = context.system.memory.allocate(Kind.DEVICE, end, context, site).address
    for array in arrays:
        array.address += start
    return arrays


def free(context: StreamContext, site: CallSite, first: Array) -> None:
    frees.free(context, site, first.address)
