"""Finds the record behind a texture or surface object, and converts to its format."""

from __future__ import annotations

from vgpu.ir.images import Image, Numeric
from vgpu.native.functions import native
from vgpu.native.intrinsics import float_bits, float_from_bits, floor, half_bits, stack_array
from vgpu.runtime.regions import find_region
from vgpu.runtime.state import Region, Strand


@native
def find_image(strand: Strand, handle: int, kind: int) -> Image:
    """Null unless the handle is a live object of that kind."""
    region = stack_array(Region, 1)[0]
    find_region(strand.worker.table, handle, region)
    if region.start != handle or region.size != Image.sizeof() or Image(handle + region.delta).kind != kind:
        return Image(0)
    return Image(handle + region.delta)


@native
def texel_bytes(image: Image) -> int:
    return image.bits * image.channels >> 3


@native
def encode_channel(image: Image, bits: int, value: float) -> int:
    """A float, given both ways, as the image would store it. An image of integers takes the bits."""
    if image.numeric == Numeric.FLOAT and image.bits == 16:
        return half_bits(value)
    if image.numeric <= Numeric.FLOAT:
        return bits & (1 << image.bits) - 1
    signed = image.numeric == Numeric.SIGNED_NORMALIZED
    number = value if value == value else 0.0
    clamped = min(max(number, -1.0 if signed else 0.0), 1.0)
    highest = (1 << (image.bits - signed)) - 1
    scaled = float_from_bits(float_bits(clamped * highest))
    nearest = int(floor(scaled + 0.5))
    if nearest - scaled == 0.5:  # a tie goes to the even one
        nearest -= nearest & 1
    return nearest & ((1 << image.bits) - 1)
