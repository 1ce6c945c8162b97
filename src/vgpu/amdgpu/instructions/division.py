"""The steps of a correctly rounded division, and of reducing a large angle."""

from __future__ import annotations

import functools
import math

from vgpu.amdgpu.definitions import formula
from vgpu.amdgpu.instructions.floats import exponent_field, scaled
from vgpu.amdgpu.isa import VCC
from vgpu.amdgpu.operands import Operation
from vgpu.ir.demands import Category
from vgpu.ir.numerics.floats import MANTISSA_BITS, sign_bit, smallest_normal, sum_rounded_to_odd
from vgpu.ir.values import F32, F64, U32, U64, Value, select

# By width: the exponent of the scale, and the gap between exponents at which a quotient nears overflow.
_SCALES = {32: (64, 96), 64: (128, 768)}
_TABLE_WORDS = 19  # of 64 bits; the hardware holds 1201 bits of 2/pi
_TABLE_BITS = 1201


@formula("v_div_scale_{f32,f64}", "T = T T T")
def scale_operand(op: Operation, a: Value, denominator: Value, numerator: Value) -> Value:
    """`a` is one of the other two. The mask says in which lanes the quotient must be scaled back."""
    power, gap = _SCALES[a.bits]
    up, down, tiny = a * 2.0**power, a * 2.0**-power, smallest_normal(a.type)
    is_denominator, is_numerator = a.eq(denominator), a.eq(numerator)
    difference = exponent_field(numerator) - exponent_field(denominator)
    huge_denominator = abs(denominator) > 1 / tiny
    tiny_quotient = abs(numerator) < abs(denominator) * 2.0**-power * (tiny * 2.0**power)
    cases = (
        (numerator.eq(0) | denominator.eq(0), a.like(math.nan), 0),
        (difference >= gap, select(is_denominator, up, a), 1),
        (abs(denominator) < tiny, up, 0),
        (huge_denominator & tiny_quotient, select(is_denominator, down, a), 1),
        (huge_denominator, down, 0),
        (tiny_quotient, select(is_numerator, up, a), 1),
        (exponent_field(numerator) <= MANTISSA_BITS[a.bits] + (a.bits == 64), up, 0),
    )
    result, scales_back = a, is_numerator.like(0)
    for condition, value, flag in reversed(cases):
        result, scales_back = select(condition, value, result), select(condition, flag, scales_back)
    op.write_mask(op.i.sdst, scales_back)
    return result


@formula("v_div_fmas_{f32,f64}", "T = T T T", Category.MULTIPLY_ADD)
def fuse_and_scale(op: Operation, a: Value, b: Value, c: Value) -> Value:
    power = _SCALES[a.bits][0]
    large = abs(c) >= 1
    factor = select(op.builder.unpack(op.wave.mask(VCC)), select(large, c.like(2.0**power), 2.0**-power), 1.0)
    if a.bits == 32:
        return (sum_rounded_to_odd(a.to(F64) * b.to(F64), c.to(F64)) * factor.to(F64)).to(F32)
    return a.fma(b, c) * factor


@formula("v_div_fixup_{f16,legacy_f16,f32,f64}", "T = T T T")
def fix_up(op: Operation, quotient: Value, denominator: Value, numerator: Value) -> Value:
    exact = numerator / denominator
    # The compiler's whole sequence gives the correctly rounded quotient, so the steps before this need not run.
    if op.i.src0 in op.wave.quotients:
        return exact
    ordinary = (
        (abs(numerator) > 0) & (abs(numerator) < math.inf) & (abs(denominator) > 0) & (abs(denominator) < math.inf)
    )
    in_range = (abs(exact) > 0) & (abs(exact) < math.inf)
    return select(ordinary & in_range, abs(quotient) | sign_bit(numerator ^ denominator), exact)


@functools.cache
def _two_over_pi() -> list[int]:
    """Its fraction in words, highest first, from Machin's formula."""
    bits = 64 * _TABLE_WORDS
    one = 1 << (bits + 64)

    def arc_cotangent(x: int) -> int:
        return sum((-1) ** k * (one // x ** (2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    fraction = ((one << (_TABLE_BITS + 1)) // (16 * arc_cotangent(5) - 4 * arc_cotangent(239))) << (bits - _TABLE_BITS)
    return [(fraction >> shift) & ((1 << 64) - 1) for shift in range(bits - 64, -1, -64)]


@formula("v_trig_preop_f64", "f64 = f64 u32")
def segment_of_two_over_pi(op: Operation, a: Value, segment: Value) -> Value:
    exponent = exponent_field(a)
    shift = (segment & 31).signed * 53 + (exponent - 1077).max(0)
    index, offset = shift.unsigned >> 6, shift.unsigned & 63
    first = second = op.builder.constant(0, U64)
    table = _two_over_pi()
    for position, (word, following) in enumerate(zip(table, [*table[1:], 0], strict=True)):
        first, second = select(index.eq(position), word, first), select(index.eq(position), following, second)
    digits = ((first << offset) | (second >> (64 - offset).to(U32))) >> 11
    return scaled(digits.signed.to(F64), (exponent >= 1968).to(exponent.type) * 128 - 53 - shift)
