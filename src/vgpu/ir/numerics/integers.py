"""Saturation, truth tables, and conversion to floating point in any rounding."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.ir.attributes import Rounding
from vgpu.ir.numerics.floats import MANTISSA_BITS
from vgpu.ir.ops import CLZ
from vgpu.ir.values import Type, Value, select


def limits(type: Type) -> tuple[int, int]:
    lowest = -(1 << (type.bits - 1)) if type.signed else 0
    return lowest, lowest + (1 << type.bits) - 1


def saturate(value: Value, type: Type) -> Value:
    """The nearest number that the type holds."""
    (have_low, have_high), (low, high) = limits(value.type), limits(type)
    if have_low < low:
        value = value.max(low)
    if have_high > high:
        value = value.min(high)
    return value.to(type)


def to_float(value: Value, type: Type, rounding: Rounding | None) -> Value:
    """With no rounding, an inexact result gets an odd last bit, and can be rounded again to a narrower format."""
    precision = MANTISSA_BITS[type.bits] + 1
    if rounding is Rounding.NEAREST or value.bits <= precision:
        return value.to(type)
    negative = value < 0
    size = (abs(value) if value.type.signed else value).unsigned
    dropped = (value.bits - precision - size.apply(CLZ).signed).max(0)
    kept = (size >> dropped) << dropped
    inexact, bits = kept.ne(size), kept.to(type).unsigned
    if rounding is None:
        bits |= inexact.to(bits.type)
    elif rounding is not Rounding.TO_ZERO:
        bits += (inexact & (negative if rounding is Rounding.DOWN else ~negative)).to(bits.type)
    return select(negative, -bits.view(type), bits.view(type))


def from_truth_table(table: int, inputs: Sequence[Value], zero: Value) -> Value:
    if not inputs:
        return ~zero if table else zero
    first, *rest = inputs
    rows = 1 << len(rest)
    when_set, when_clear = (from_truth_table(part, rest, zero) for part in divmod(table, 1 << rows))
    if when_set.node is when_clear.node:
        return when_set
    if table >> rows == ~table & (1 << rows) - 1:
        return first ^ when_clear
    return first & when_set | ~first & when_clear
