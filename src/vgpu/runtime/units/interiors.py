"""The fast path for most samples: those of a plain line or plane, well inside it. The results are `textures.py`'s."""

from __future__ import annotations

from vgpu.ir.images import ONE, Addressing, Image
from vgpu.native.functions import apart, inlined, vectorized
from vgpu.native.intrinsics import below, floor, lanes, peek, stack_array
from vgpu.native.types import F32, F64, I32, U32, U64, Ptr
from vgpu.runtime.state import Region
from vgpu.runtime.units.filtering import Taps, blend_channel, blend_floats, read_channel
from vgpu.runtime.units.footprints import CENTRE, coordinate_steps, share_of
from vgpu.runtime.units.images import texel_bytes


@inlined
def _fixed_point(place: float, size: int, normalized: int, centre: float) -> float:
    if normalized:
        place = floor(place * coordinate_steps(size)) * (size / coordinate_steps(size))
    return place * ONE - centre


@inlined
def _square(taps: Taps, first: int, size: int, pitch: int, across: int, down: int) -> None:
    """A texel that the sample does not reach is replaced by its neighbour, with no weight."""
    right = size if across else 0
    below_left, below_right = share_of(ONE - across, down, 1, ONE // 2 - 1), share_of(across, down, 1, ONE // 2)
    second = first + (pitch if down else 0)
    taps.texels[0], taps.texels[1], taps.texels[2], taps.texels[3] = first, first + right, second, second + right
    taps.weights[0], taps.weights[1] = ONE - across - below_left, across - below_right
    taps.weights[2], taps.weights[3] = below_left, below_right


@apart
@vectorized
def sample_interior(
    image: Image, memory: Region, mask: int, handles: Ptr[U64], handle: int, coordinates: Ptr[F32], results: Ptr[U32],
    *, axes: int, whole: int,
) -> int:  # fmt: skip
    """Gives the lanes that it has left."""
    level, taps, values = image.levels[0], stack_array(Taps, 1)[0], stack_array(F64, 4)
    width, height, pitch, size = level.sizes[0], level.sizes[1], level.pitch, texel_bytes(image)
    mapped = (
        level.start >= memory.start and level.start + (height - 1) * pitch + width * size <= memory.start + memory.size
    )
    blends, normalized, channels, words = image.blends and not whole, image.normalized, image.channels, image.bits == 32
    if not mapped or image.level_count > 1 or image.is_buffer != (whole and axes == 1):
        return mask
    if axes == 1 and blends and (height > 1 or image.addressing[1] == Addressing.BORDER):
        return mask
    start, centre, taps.length = level.start + memory.delta, CENTRE if blends else 0.0, 4
    last_x, last_y = (width - blends) * ONE, (height - blends) * ONE
    for lane in lanes(mask):
        if whole:
            x = Ptr[I32](coordinates.address)[lane] * ONE
            y = Ptr[I32](coordinates.address)[32 + lane] * ONE if axes == 2 else 0
            if not below(x, last_x) or not below(y, last_y):
                continue
        else:
            across = _fixed_point(coordinates[lane], width, normalized, centre)
            down = _fixed_point(coordinates[32 + lane], height, normalized, centre) if axes == 2 else 0.0
            if not 0 <= across < last_x or (axes == 2 and not 0 <= down < last_y):
                continue
            x, y = int(across), int(down)
        if handles[lane] != handle:
            continue
        mask &= ~(1 << lane)
        texel = start + (y >> 8) * pitch + (x >> 8) * size
        if blends:
            _square(taps, texel, size, pitch, x & ONE - 1, y & ONE - 1)
        for channel in range(channels):
            if not blends:
                result = peek(texel + channel * 4, bits=32) if words else read_channel(image, texel, channel)
            elif words:
                result = blend_floats(image, taps, channel, values, four_words=1)
            else:
                result = blend_channel(image, taps, channel, values)
            results[channel * 32 + lane] = result
    return mask
