"""Integer arithmetic, with and without the carry flag."""

from __future__ import annotations

from vgpu.ir.demands import Category
from vgpu.ir.numerics.integers import saturate
from vgpu.ir.values import PRED, S8, S16, U8, U16, Type, Value, join, select
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import INTEGERS, SIGNED, formula

_NARROW = "u16 u32 s16 s32"
_WORDS = "u32 s32 u64 s64"
_PAIRS = {"u16x2": U16, "s16x2": S16}


def widen(value: Value) -> Value:
    return value.to(Type(value.type.kind, value.bits * 2))


def product(a: Value, b: Value, mode: str) -> Value:
    if mode == "wide":
        return widen(a) * widen(b)
    return a.multiply_high(b) if mode == "hi" else a * b


@formula("add|sub.type", "type = type, type", Category.ADD, type=INTEGERS)
def add(op: Instruction, a: Value, b: Value) -> Value:
    return a + b if op.mnemonic == "add" else a - b


@formula("add|sub.sat.s32", "s32 = s32, s32", Category.ADD)
def add_saturating(op: Instruction, a: Value, b: Value) -> Value:
    return saturate(add(op, widen(a), widen(b)), a.type)


@formula("mul.mode.type", "type = type, type", Category.MULTIPLY, mode="lo hi", type=INTEGERS)
@formula("mul.mode.type", "wide = type, type", Category.SCALE_INDEX, mode="wide", type=_NARROW)
def multiply(op: Instruction, a: Value, b: Value) -> Value:
    return product(a, b, op["mode"])


@formula("mad.mode.type", "type = type, type, type", Category.MULTIPLY_ADD, mode="lo hi", type=INTEGERS)
@formula("mad.mode.type", "wide = type, type, wide", Category.MULTIPLY_ADD, mode="wide", type=_NARROW)
def multiply_add(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return product(a, b, op["mode"]) + c


@formula("mad.hi.sat.s32", "s32 = s32, s32, s32", Category.MULTIPLY_ADD)
def multiply_add_saturating(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return saturate(widen(a.multiply_high(b)) + widen(c), a.type)


@formula("mul24.mode.type", "type = type, type", Category.MULTIPLY, mode="lo hi", type="u32 s32")
def multiply_24(op: Instruction, a: Value, b: Value) -> Value:
    a, b = a << 8 >> 8, b << 8 >> 8
    return a * b if op["mode"] == "lo" else (widen(a) * widen(b) >> 16).to(a.type)


@formula("mad24.mode.type", "type = type, type, type", Category.MULTIPLY_ADD, mode="lo hi", type="u32 s32")
@formula("mad24.mode.sat.type", "type = type, type, type", Category.MULTIPLY_ADD, mode="hi", type="s32")
def multiply_add_24(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    partial = multiply_24(op, a, b)
    return saturate(widen(partial) + widen(c), a.type) if op["sat"] else partial + c


@formula("sad.type", "type = type, type, type", type=INTEGERS)
def sum_of_absolute_difference(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return a.max(b) - a.min(b) + c


@formula("div.type", "type = type, type", Category.DIVIDE, type=INTEGERS)
def divide(op: Instruction, a: Value, b: Value) -> Value:
    return a / b


@formula("rem.type", "type = type, type", Category.DIVIDE, type=INTEGERS)
def remainder(op: Instruction, a: Value, b: Value) -> Value:
    return select(b.eq(0), -1, a % b)


@formula("abs.type", "type = type", type=SIGNED)
def absolute(op: Instruction, a: Value) -> Value:
    return abs(a)


@formula("neg.type", "type = type", type=SIGNED)
def negate(op: Instruction, a: Value) -> Value:
    return -a


@formula("min|max.type", "type = type, type", type=INTEGERS)
@formula("min|max.relu.type", "type = type, type", type="s32")
def extreme(op: Instruction, a: Value, b: Value) -> Value:
    result = a.min(b) if op.mnemonic == "min" else a.max(b)
    return result.max(0) if op["relu"] else result


@formula("add|min|max.type", "type = type, type", type="u16x2 s16x2")
@formula("min|max.relu.type", "type = type, type", type="s16x2")
def on_pairs(op: Instruction, a: Value, b: Value) -> Value:
    half, combine = _PAIRS[op["type"]], add if op.mnemonic == "add" else extreme
    return join(*(combine(op, x, y) for x, y in zip(a.split(half), b.split(half), strict=True)))


def _dot(a_parts: list[Value], b_parts: list[Value], total: Value) -> Value:
    for x, y in zip(a_parts, b_parts, strict=True):
        total += x.to(total.type) * y.to(total.type)
    return total


@formula("dp4a.atype.btype", "u32 = atype, btype, u32", Category.MULTIPLY_ADD, atype="u32 s32", btype="u32 s32")
def dot_product_4(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return _dot(a.split(S8 if a.type.signed else U8), b.split(S8 if b.type.signed else U8), c)


@formula(
    "dp2a.mode.atype.btype",
    "u32 = atype, btype, u32",
    Category.MULTIPLY_ADD,
    mode="lo hi",
    atype="u32 s32",
    btype="u32 s32",
)
def dot_product_2(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    parts = b.split(S8 if b.type.signed else U8)
    return _dot(a.split(S16 if a.type.signed else U16), parts[2:] if op["mode"] == "hi" else parts[:2], c)


def _add_with_carry(op: Instruction, a: Value, b: Value, carry_in: Value) -> Value:
    a = a.unsigned
    total = a + b + carry_in.to(a.type)
    if op["cc"]:
        op.write(op.frame.carry, select(carry_in, total <= a, total < a))
    return total


def _carry_in(op: Instruction, otherwise: int) -> Value:
    extended = op.mnemonic.endswith("c")
    return op.read(op.frame.carry if extended else otherwise, PRED)


@formula("add.cc.type", "type = type, type", Category.ADD, type=_WORDS)
@formula("addc{.cc}.type", "type = type, type", Category.ADD, type=_WORDS)
def add_extended(op: Instruction, a: Value, b: Value) -> Value:
    return _add_with_carry(op, a, b, _carry_in(op, 0))


@formula("sub.cc.type", "type = type, type", Category.ADD, type=_WORDS)
@formula("subc{.cc}.type", "type = type, type", Category.ADD, type=_WORDS)
def subtract_extended(op: Instruction, a: Value, b: Value) -> Value:
    """The card adds the complement, so the flag that an addc sees afterwards means "no borrow"."""
    return _add_with_carry(op, a, ~b, _carry_in(op, 1))


@formula("mad.mode.cc.type", "type = type, type, type", Category.MULTIPLY_ADD, mode="lo hi", type=_WORDS)
@formula("madc.mode{.cc}.type", "type = type, type, type", Category.MULTIPLY_ADD, mode="lo hi", type=_WORDS)
def multiply_add_extended(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    return _add_with_carry(op, product(a, b, op["mode"]), c, _carry_in(op, 0))
