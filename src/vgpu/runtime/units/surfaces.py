"""Works out where an access to a surface goes. The access itself is an ordinary one, which passes can see."""

from __future__ import annotations

from vgpu.ir.images import SURFACE, Image, Level, Numeric
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, float_from_bits, half_bits, half_from_bits, lanes, sign_extend
from vgpu.native.types import I32, U32, U64, Ptr
from vgpu.runtime.state import Strand
from vgpu.runtime.units.images import encode_channel, find_image, texel_bytes
from vgpu.runtime.units.textures import BAD_HANDLE


@native
def _address(level: Level, row_bytes: int, x: int, y: int, z: int, size: int, *, bounds: str) -> int:
    height, depth = level.sizes[1], level.sizes[2]
    if bounds == "clamp":
        x, y, z = max(min(x, row_bytes - size & -size), 0), min(max(y, 0), height - 1), min(max(z, 0), depth - 1)
    if x >= 0 and x + size <= row_bytes and below(y, height) and below(z, depth):
        return level.start + (z * height + y) * level.pitch + x
    return level.start + depth * height * level.pitch + size - 1 & -size if bounds == "trap" else 0


@native
def find_elements(
    strand: Strand, mask: int, handles: Ptr[U64], places: Ptr[I32], size: int, in_texels: int,
    addresses: Ptr[U64], formats: Ptr[U32], *, bounds: str,
) -> int:  # fmt: skip
    """The places are rows of x, y and z. An address is 0 for an access that is dropped, and past the array for a trap.

    A size of 0 is the texel's. The formats are two rows: the bytes of a texel, and whether it is signed.
    """
    known, image = 0, Image(0)
    for lane in lanes(mask):
        if handles[lane] != known or not image:
            known = handles[lane]
            image = find_image(strand, known, SURFACE)
            if not image:
                return BAD_HANDLE
        level, each = image.levels[0], size if size else texel_bytes(image)
        x, y, z = places[lane] * (each if in_texels else 1), places[32 + lane], places[64 + lane]
        addresses[lane] = _address(level, level.sizes[0] * texel_bytes(image), x, y, z, each, bounds=bounds)
        formats[lane], formats[32 + lane] = texel_bytes(image), image.numeric == Numeric.SIGNED
    return 0


@native
def _convert(image: Image, word: int) -> int:
    if image.numeric == Numeric.UNSIGNED:
        word = min(word, (1 << image.bits) - 1)
    elif image.numeric == Numeric.SIGNED:
        word = min(max(sign_extend(word, bits=32), -1 << image.bits - 1), (1 << image.bits - 1) - 1)
    elif image.numeric == Numeric.FLOAT and image.bits == 16:  # toward zero
        nearest = half_bits(float_from_bits(word))
        return nearest - (abs(half_from_bits(nearest)) > abs(float_from_bits(word)))
    return encode_channel(image, word, float_from_bits(word))


@native
def pack_texels(strand: Strand, mask: int, handles: Ptr[U64], channels: Ptr[U32], words: Ptr[U32]) -> None:
    """Four rows of channels, in the surface's format, as four rows of words."""
    for lane in lanes(mask):
        image = find_image(strand, handles[lane], SURFACE)
        for word in range(4):
            words[word * 32 + lane] = 0
        for channel in range(image.channels if image else 0):
            first = channel * image.bits
            words[(first >> 5) * 32 + lane] |= _convert(image, channels[channel * 32 + lane]) << (first & 31)
