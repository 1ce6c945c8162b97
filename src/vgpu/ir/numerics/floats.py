"""Small operations on floats and doubles."""

from __future__ import annotations

from vgpu.ir.folding import produced_by
from vgpu.ir.ops import CANONICAL
from vgpu.ir.values import Type, Value, select

MANTISSA_BITS = {32: 23, 64: 52}


def smallest_normal(type: Type) -> float:
    return 2.0 ** (-126 if type.bits == 32 else -1022)


def any_nan(value: Value) -> Value:
    """Without the `canonical` that made it, for a use that does not care which NaN it gets."""
    inner = produced_by(value.node, CANONICAL)
    return Value(value.emitter, inner[0], value.type) if inner else value


def sign_bit(value: Value) -> Value:
    return value & (1 << (value.bits - 1))


def copy_sign(magnitude: Value, sign: Value) -> Value:
    return abs(magnitude) | sign_bit(sign)


def quieted(nan: Value) -> Value:
    return nan | (1 << (MANTISSA_BITS[nan.bits] - 1))


def flush_subnormal(value: Value) -> Value:
    """A subnormal becomes a zero of its sign."""
    return select(abs(value) < smallest_normal(value.type), sign_bit(value), value)


def flush_tiny(result: Value, doubled: Value) -> Value:
    """Flushes a result that would be below the smallest normal if the exponent had no lower limit.

    Rounding among the subnormals can lift such a result to the smallest normal. `doubled` tells them apart: it is
    twice the exact result, rounded alike.
    """
    return select(abs(doubled) < 2 * smallest_normal(result.type), sign_bit(result), result)


def clamp_to_unit(value: Value) -> Value:
    """To the range from +0 to 1. NaN becomes +0."""
    return select(value > 0, select(value < 1, value, 1.0), 0.0)


def sum_rounded_to_odd(a: Value, b: Value) -> Value:
    """An inexact sum gets an odd last bit, so that rounding it to a narrower format rounds the true sum once."""
    total = a + b
    b_part = total - a
    error = (a - (total - b_part)) + (b - b_part)
    overshot = (error ^ total).signed < 0
    odd = ((total.unsigned - overshot.to(total.unsigned.type)) | 1).view(total.type)
    return select(abs(error) > 0, odd, total)
