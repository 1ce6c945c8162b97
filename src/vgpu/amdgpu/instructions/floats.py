"""The vector unit's floating-point arithmetic. A half arrives as a float."""

from __future__ import annotations

import math
import re
from collections.abc import Callable

from vgpu.amdgpu.definitions import formula, types_in
from vgpu.amdgpu.operands import Operation
from vgpu.ir.attributes import Rounding
from vgpu.ir.demands import Category
from vgpu.ir.numerics import approximate
from vgpu.ir.numerics.floats import MANTISSA_BITS, flush_subnormal, smallest_normal, sum_rounded_to_odd
from vgpu.ir.opcodes import Attributed
from vgpu.ir.ops import FADD, FMA, FMUL, FROUND, FSQRT, FSUB
from vgpu.ir.values import F16, F32, F64, S16, S32, Type, Value, select

_ROUNDINGS = {"trunc": Rounding.TO_ZERO, "ceil": Rounding.UP, "floor": Rounding.DOWN, "rndne": Rounding.NEAREST}


def _apply(op: Operation, code: Attributed[Rounding], a: Value, *others: Value) -> Value:
    return a.apply(code, *others, attr=op.rounding(types_in(op.name)[-1]))


@formula("v_add_{f16,f32,f64}", "T = T T", Category.ADD)
def add(op: Operation, a: Value, b: Value) -> Value:
    return _apply(op, FADD, a, b)


@formula("v_{sub,subrev}_{f16,f32}", "T = T T", Category.ADD)
def subtract(op: Operation, a: Value, b: Value) -> Value:
    if "subrev" in op.words:
        a, b = b, a
    return _apply(op, FSUB, a, b)


@formula("v_mul_{f16,f32,f64,legacy_f32}", "T = T T", Category.MULTIPLY)
def multiply(op: Operation, a: Value, b: Value) -> Value:
    product = _apply(op, FMUL, a, b)
    return select(a.eq(0) | b.eq(0), 0.0, product) if "legacy" in op.words else product


@formula(
    "v_{fma,fmac}_{f16,f32,f64,legacy_f32} v_{fmamk,fmaak}_{f16,f32} v_fma_legacy_f16",
    "T = T T T",
    Category.MULTIPLY_ADD,
)
def fused(op: Operation, a: Value, b: Value, c: Value) -> Value:
    if op.name.endswith("f16") and op.rounding(F16) is Rounding.NEAREST:
        return sum_rounded_to_odd(a * b, c)
    result = _apply(op, FMA, a, b, c)
    return select(a.eq(0) | b.eq(0), c + 0.0, result) if op.name.endswith("legacy_f32") else result


@formula("v_{mad,mac,madmk,madak,mad_legacy}_{f16,f32}", "T = T T T", Category.MULTIPLY_ADD)
def unfused(op: Operation, a: Value, b: Value, c: Value) -> Value:
    """The product is rounded, and subnormal numbers are flushed in every mode."""
    is_half = op.name.endswith("f16")

    def rounded(value: Value) -> Value:
        if not is_half:
            return flush_subnormal(value)
        value = value.to(F16).to(F32)
        return select(abs(value) < 2.0**-14, value & (1 << 31), value)

    product = rounded(a) * rounded(b)
    if op.name.endswith("legacy_f32"):
        product = select(a.eq(0) | b.eq(0), 0.0, product)
    return rounded(rounded(product) + rounded(c))


@formula("v_{minimum,maximum}_{f16,f32,f64}", "T = T T")
@formula("v_{minimum3,maximum3,minimummaximum,maximumminimum}_{f16,f32}", "T = T T T")
def extreme_or_nan(op: Operation, a: Value, *others: Value) -> Value:
    steps = re.findall("min|max", op.name)
    for step, b in zip((steps[0], steps[-1]), others, strict=False):
        a = select(a.is_nan() | b.is_nan(), a + b, a.min(b) if step == "min" else a.max(b))
    return a


@formula("v_{trunc,ceil,floor,rndne}_{f16,f32,f64}", "T = T")
def to_whole(op: Operation, a: Value) -> Value:
    return a.apply(FROUND, attr=_ROUNDINGS[op.words[1]])


@formula("v_fract_{f16,f32,f64}", "T = T")
def fraction(op: Operation, a: Value) -> Value:
    below_one = 1 - 2.0 ** -{16: 11, 32: 24, 64: 53}[types_in(op.name)[0].bits]
    rest = a - a.apply(FROUND, attr=Rounding.DOWN)
    return select(rest > below_one, below_one, rest)


def _inverse_root(a: Value) -> Value:
    return (1 / a.to(F64).apply(FSQRT, attr=Rounding.NEAREST)).to(a.type)


_SPECIAL_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    "rcp": lambda a: 1 / a,
    "sqrt": lambda a: a.apply(FSQRT, attr=Rounding.NEAREST),
    "rsq": _inverse_root,
    "exp": approximate.exp2_normal,
    "log": approximate.log2,
    "sin": approximate.sine_of_turns,
    "cos": approximate.cosine_of_turns,
}


@formula("v_{rcp,sqrt,rsq}_{f16,f32,f64} v_rcp_iflag_f32 v_{exp,log,sin,cos}_{f16,f32}", "T = T", Category.APPROXIMATE)
def special_function(op: Operation, a: Value) -> Value:
    """Within the manuals' bounds, but not the hardware's bits. For floats, all but sin and cos flush subnormals."""
    function = _SPECIAL_FUNCTIONS[op.words[1]]
    if op.name.endswith("f32") and op.words[1] not in ("sin", "cos"):
        return flush_subnormal(function(flush_subnormal(a)))
    return function(a)


def power_of_two(exponent: Value, type: Type) -> Value:
    bias = (1 << (type.bits - MANTISSA_BITS[type.bits] - 2)) - 1
    return ((exponent + bias).to(Type("s", type.bits)) << MANTISSA_BITS[type.bits]).view(type)


def scaled(a: Value, exponent: Value) -> Value:
    """a * 2^exponent, rounded once."""
    exponent = exponent.to(S32)
    if a.bits == 32:
        return (a.to(F64) * power_of_two(exponent.max(-400).min(400), F64)).to(F32)
    # Steps downward leave 53 bits of room, so that only the last can round.
    for _ in range(2):
        step = select(exponent > 1023, exponent.like(1023), select(exponent < -1022, exponent.like(-969), 0))
        a, exponent = a * power_of_two(step, F64), exponent - step
    return a * power_of_two(exponent.max(-1022).min(1023), F64)


@formula("v_ldexp_{f32,f64}", "T = T i32")
@formula("v_ldexp_f16", "f16 = f16 i16")
def load_exponent(op: Operation, a: Value, exponent: Value) -> Value:
    return scaled(a, exponent)


def exponent_field(a: Value) -> Value:
    return (abs(a).unsigned >> MANTISSA_BITS[a.bits]).to(S32)


def _split(a: Value) -> tuple[Value, Value]:
    """As C's frexp. Zeros, infinities and NaN keep their value, with an exponent of 0."""
    mantissa_bits, tiny = MANTISSA_BITS[a.bits], abs(a) < smallest_normal(a.type)
    normal, half = select(tiny, a * 2.0**64, a), a.like(0.5)
    exponent = exponent_field(normal) - exponent_field(half) - tiny.to(S32) * 64
    mantissa = (normal & ((1 << (a.bits - 1)) | ((1 << mantissa_bits) - 1))) | half
    ordinary = (abs(a) > 0) & (abs(a) < math.inf)
    return select(ordinary, mantissa, a), select(ordinary, exponent, 0)


@formula("v_frexp_mant_{f16,f32,f64}", "T = T")
def mantissa_of(op: Operation, a: Value) -> Value:
    return _split(a)[0]


@formula("v_frexp_exp_{i16_f16,i32_f32,i32_f64}", "D = T")
def exponent_of(op: Operation, a: Value) -> Value:
    return _split(a)[1].to(S16 if "i16" in op.words else S32)
