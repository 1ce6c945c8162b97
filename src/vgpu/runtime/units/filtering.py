"""Blends texels with whole weights that add up to `ONE`, in the card's arithmetic."""

from __future__ import annotations

from typing import Annotated

from vgpu.ir.images import ONE, Image, Numeric
from vgpu.native.functions import cold, inlined, native
from vgpu.native.intrinsics import (
    double_bits,
    double_from_bits,
    float_bits,
    float_from_bits,
    half_bits,
    half_from_bits,
    peek,
    sign_extend,
)
from vgpu.native.types import I64, U64, Ptr, Struct
from vgpu.runtime.units.images import encode_channel

_MOST_TAPS = 32
_FLOAT_NAN, _HALF_NAN = 0x7FFFFFFF, 0x7FFFE000
_GAMMA_BITS = 7
_GUARD_BITS = 4  # kept below the last place of the largest texel


class Taps(Struct):
    length: I64
    weights: Annotated[Ptr[I64], _MOST_TAPS]
    texels: Annotated[Ptr[U64], _MOST_TAPS]  # our addresses; 0 is the border


@inlined
def add_tap(taps: Taps, texel: int, weight: int) -> None:
    taps.texels[taps.length], taps.weights[taps.length] = texel, weight
    taps.length += 1


@cold
def _border(image: Image, channel: int) -> int:
    if image.numeric == Numeric.FLOAT and image.bits == 16:  # toward zero
        return half_bits(float_from_bits(image.border[channel] & -0x2000))
    value = float_from_bits(image.border[channel])
    if abs(value) == 0.5 and image.numeric > Numeric.FLOAT:  # the only exact tie, which goes toward zero
        value *= 1 - 2.0**-20
    return encode_channel(image, image.border[channel], value)


@inlined
def _code(image: Image, texel: int, channel: int) -> int:
    if not texel:
        return _border(image, channel)
    if image.bits == 32:
        return peek(texel + channel * 4, bits=32)
    return peek(texel + channel, bits=8) if image.bits == 8 else peek(texel + channel * 2, bits=16)


@inlined
def _whole(image: Image, code: int) -> int:
    if image.numeric == Numeric.UNSIGNED or image.numeric == Numeric.UNSIGNED_NORMALIZED:
        return code
    return sign_extend(code, bits=8) if image.bits == 8 else sign_extend(code, bits=16) if image.bits == 16 else code


@native
def read_channel(image: Image, texel: int, channel: int) -> int:
    """As the 32 bits that a kernel gets, with no filtering."""
    code = _code(image, texel, channel)
    if image.numeric < Numeric.FLOAT or image.bits == 32:
        return _whole(image, code)
    if image.numeric == Numeric.FLOAT:
        if code & 0x7C00 == 0x7C00:  # a signalling NaN stays one
            return (code & 0x8000) << 16 | 0x7F800000 | (code & 0x3FF) << 13
        return float_bits(half_from_bits(code))
    if channel < image.gamma_channels:
        return float_bits(image.gamma[code])
    highest = (1 << image.bits - (image.numeric == Numeric.SIGNED_NORMALIZED)) - 1
    return float_bits(max(_whole(image, code), -highest) / highest)


@inlined
def _exponent(value: float) -> int:
    return (double_bits(value) >> 52 & 0x7FF) - 1023


@inlined
def _power(exponent: int) -> float:
    return double_from_bits(exponent + 1023 << 52)


@inlined
def _float_at(image: Image, texel: int, channel: int, *, word: int) -> float:
    code = peek(texel + channel * 4, bits=32) if word else _code(image, texel, channel)
    if word or image.bits == 32:
        return float_from_bits(code if code & 0x7F800000 else code & 0x80000000)
    return half_from_bits(code) if image.bits == 16 else image.gamma[code]


@native
def blend_floats(image: Image, taps: Taps, channel: int, values: Ptr[float], *, four_words: int) -> int:
    """Texels are cut below the largest one's last place, and the sum is rounded to their precision, ties away.

    `four_words` promises four taps of 32-bit channels and no border, which makes for much shorter code.
    """
    bits, length = 32 if four_words else image.bits, 4 if four_words else taps.length
    fraction, lowest = 23 if bits == 32 else 10, -126 if bits == 32 else -14
    top, plain, signs = lowest, 0.0, -1
    for tap in range(length):
        values[tap] = _float_at(image, taps.texels[tap], channel, word=four_words)
        signs &= double_bits(values[tap])
        if taps.weights[tap] or _exponent(values[tap]) > 127:
            top, plain = max(top, _exponent(values[tap])), plain + values[tap]
            if bits == 8:  # sRGB: eight codes in a row share an exponent
                top = max(top, _exponent(image.gamma[_code(image, taps.texels[tap], channel) | 7]))
    if top > 127:
        return float_bits(plain) if plain == plain else _FLOAT_NAN if bits == 32 else _HALF_NAN
    kept = _GAMMA_BITS if bits == 8 else fraction + _GUARD_BITS
    scale, total = _power(kept - top), 0
    for tap in range(length):
        total += int(values[tap] * scale) * taps.weights[tap]
    if not total:
        return (signs < 0) << 31
    size = abs(total) * _power(top - kept - 8)
    last = max(_exponent(size), lowest if bits < 32 else -1000) - fraction
    size = int(size * _power(-last) + 0.5) * _power(last)
    return (float_bits(size) if size >= 2.0**-126 else 0) | (total < 0) << 31


@native
def gather_channel(image: Image, texel: int, channel: int) -> int:
    """tld4 widens signed bytes as blending does."""
    if image.numeric != Numeric.SIGNED_NORMALIZED or image.bits != 8:
        return read_channel(image, texel, channel)
    return _signed_fraction(_whole(image, _code(image, texel, channel)) * ONE, 8)


@native
def _signed_fraction(total: int, bits: int) -> int:
    total = total + ((total & -16) * 257 + (1 << 14) >> 15) if bits == 8 else total + ONE // 2 >> 8
    return float_bits(max(total, -32767) / 32767)


@native
def blend_channel(image: Image, taps: Taps, channel: int, values: Ptr[float]) -> int:
    """Normalised integers are blended to 16 bits. `values` is room for a number for each tap."""
    if image.numeric == Numeric.FLOAT or channel < image.gamma_channels:
        return blend_floats(image, taps, channel, values, four_words=0)
    total = 0
    for tap in range(taps.length):
        total += _whole(image, _code(image, taps.texels[tap], channel)) * taps.weights[tap]
    if image.numeric == Numeric.UNSIGNED_NORMALIZED:
        return float_bits((total * (257 if image.bits == 8 else 1) + ONE // 2 >> 8) / 65535)
    return _signed_fraction(total, image.bits)
