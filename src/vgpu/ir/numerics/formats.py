"""Floating-point formats narrower than a float. A value in one is its code: plain bits, in the low end of a word."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.ir.attributes import Rounding
from vgpu.ir.numerics.floats import MANTISSA_BITS
from vgpu.ir.values import F16, F32, PRED, U8, U16, U32, U64, Type, Value, select


class Format(NamedTuple):
    exponent_bits: int
    mantissa_bits: int
    specials: str = "ieee"  # ieee; nan, where only the highest code is special; or none

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1

    @property
    def sign(self) -> int:
        return 1 << (self.exponent_bits + self.mantissa_bits)

    @property
    def highest(self) -> int:
        """The highest positive code, which stands for NaN in a format that has one."""
        return self.sign - 1

    @property
    def largest_finite(self) -> int:
        return self.highest - {"ieee": 1 << self.mantissa_bits, "nan": 1, "none": 0}[self.specials]

    @property
    def storage(self) -> Type:
        return next(type for type in (U8, U16, U32) if self.sign < 1 << type.bits)

    def flush(self, code: Value) -> Value:
        """A subnormal becomes a zero of its sign."""
        return select((code & self.highest) < 1 << self.mantissa_bits, code & self.sign, code)


HALF, BFLOAT, TENSOR_FLOAT = Format(5, 10), Format(8, 7), Format(8, 10)
E4M3, E5M2 = Format(4, 3, "nan"), Format(5, 2)
E2M3, E3M2, E2M1 = Format(2, 3, "none"), Format(3, 2, "none"), Format(2, 1, "none")
_FLOAT_BIAS = 127


def widen(code: Value, format: Format) -> Value:
    """The float with the same value."""
    if format.exponent_bits == 8:
        return (code.unsigned.to(U32) << (23 - format.mantissa_bits)).view(F32)
    if format.exponent_bits == 5:
        return (code.unsigned.to(U16) << (10 - format.mantissa_bits)).view(F16).to(F32)
    word = code.unsigned.to(U32)
    size = word & format.highest
    normal = ((size << (23 - format.mantissa_bits)) + ((_FLOAT_BIAS - format.bias) << 23)).view(F32)
    subnormal = size.signed.to(F32) * 2.0 ** (1 - format.bias - format.mantissa_bits)
    value = select(size < 1 << format.mantissa_bits, subnormal, normal)
    if format.specials == "nan":
        value = select(size.eq(format.highest), float("nan"), value)
    return value | ((word & format.sign) << (31 - format.exponent_bits - format.mantissa_bits))


def _shift_rounding(size: Value, shift: Value, rounding: Rounding, away: Value) -> Value:
    below = (size.like(1) << shift) - 1
    if rounding is Rounding.NEAREST:
        return (size + (below >> 1) + ((size >> shift) & 1)) >> shift
    return (size + select(away, below, 0)) >> shift


def _unrounded_size(value: Value, format: Format, longest: int) -> tuple[Value, Value]:
    """The code of the magnitude, as if the format's exponent had no upper limit, and how many bits follow it."""
    size, mantissa_bits = abs(value).unsigned, MANTISSA_BITS[value.bits]
    shift = size.like(mantissa_bits - format.mantissa_bits)
    bias_gap = (1 << (value.bits - mantissa_bits - 2)) - 1 - format.bias
    if bias_gap:
        # A result that is subnormal in the format keeps its leading one, and is shifted further.
        exponent = (size >> mantissa_bits).max(1).min(bias_gap + 1)
        size -= (exponent - 1) << mantissa_bits
        shift = (shift + (bias_gap + 1 - exponent)).min(longest)
    return size, shift


def narrow(value: Value, format: Format, rounding: Rounding = Rounding.NEAREST, *, finite: bool = False) -> Value:
    """Rounds a float or a double once. Any NaN becomes the format's highest code.

    With `finite`, and in a format with no infinity, what is too large becomes the largest finite number.
    """
    if format is HALF and value.bits == 32 and rounding is Rounding.NEAREST and not finite:
        return select(value.is_nan(), format.highest, value.to(F16).unsigned)
    negative = value.signed < 0
    # Whether an inexact magnitude may grow.
    if rounding is Rounding.DOWN:
        away = negative
    elif rounding is Rounding.UP:
        away = ~negative
    else:
        away = negative.like(rounding is Rounding.NEAREST)
    size = _shift_rounding(*_unrounded_size(value, format, MANTISSA_BITS[value.bits] + 2), rounding, away)
    return _encoded(value, format, size, away, finite)


def narrow_at_random(value: Value, format: Format, random: Value, *, finite: bool) -> Value:
    """Adds 16 random bits to the highest of those that a float loses. A carry rounds away from zero."""
    size, shift = _unrounded_size(value, format, 63)
    total = (size.to(U64) << 16 >> shift.to(U64)) + random.to(U64)
    return _encoded(value, format, (total >> 16).to(U32), value.constant(1, PRED), finite)


def _encoded(value: Value, format: Format, size: Value, away: Value, finite: bool) -> Value:
    """Gives a rounded magnitude the value's sign, and deals with overflow and NaN."""
    limit = size.like(format.largest_finite)
    if format.specials == "ieee" and not finite:
        limit += (away | abs(value).eq(float("inf"))).to(size.type)
    code = size.min(limit) | select(value.signed < 0, size.like(format.sign), 0)
    return select(value.is_nan(), format.highest, code).to(format.storage)


def narrow_nan(nan: Value, format: Format) -> Value:
    """A quiet NaN with the sign and the high payload bits of a float's or a double's."""
    payload = (nan.unsigned >> (MANTISSA_BITS[nan.bits] - format.mantissa_bits)) & ((1 << format.mantissa_bits) - 1)
    quiet = (format.largest_finite + 1) | (1 << (format.mantissa_bits - 1))
    return (payload | quiet | select(nan.signed < 0, payload.like(format.sign), 0)).to(format.storage)


def to_scale(value: Value, rounding: Rounding, *, finite: bool) -> Value:
    """A float's magnitude as an 8-bit power of two, 255 being NaN. The rounding is toward zero or up."""
    size = abs(value).unsigned
    exponent = size >> 23
    if rounding is Rounding.UP:
        exponent = select(size > 1 << 22, (size + (1 << 23) - 1) >> 23, 0)  # code 0 is 2^-127, a subnormal float
    return select(value.is_nan(), 255, exponent.min(254 if finite else 255)).to(U8)


def from_scale(code: Value) -> Value:
    word = code.to(U32)
    return select(word.eq(255), float("nan"), (word << 23).max(1 << 22).view(F32))
