"""Integer formulas that the scalar and the vector unit share."""

from __future__ import annotations

from vgpu.amdgpu.passes.markers import ADD_WITH_CARRY, SUBTRACT_WITH_BORROW, mark
from vgpu.ir.ops import CLZ
from vgpu.ir.values import S32, U32, Value, select

RELATIONS = {
    "eq": Value.eq, "lg": Value.ne, "ne": Value.ne,
    "lt": Value.__lt__, "le": Value.__le__, "gt": Value.__gt__, "ge": Value.__ge__,
}  # fmt: skip
LOGIC = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "andn1": lambda a, b: ~a & b,
    "andn2": lambda a, b: a & ~b,
    "orn1": lambda a, b: ~a | b,
    "orn2": lambda a, b: a | ~b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}


def add_carrying(a: Value, b: Value, carry: Value | None) -> tuple[Value, Value]:
    """In the form that `passes/pairs.py` looks for."""
    if carry is None:
        return a + b, a + b < a
    total = mark(ADD_WITH_CARRY, U32, a, b, carry)
    return total, (total < a) | (carry & total.eq(a))


def subtract_borrowing(a: Value, b: Value, borrow: Value | None) -> tuple[Value, Value]:
    if borrow is None:
        return a - b, a < b
    return mark(SUBTRACT_WITH_BORROW, U32, a, b, borrow), (a < b) | (borrow & a.eq(b))


def shifted(kind: str, value: Value, amount: Value) -> Value:
    """`kind` starts with lshl, lshr or ashr."""
    amount = amount.unsigned & (value.bits - 1)
    if kind.startswith("lshl"):
        return value << amount
    return (value.signed if kind.startswith("ashr") else value.unsigned) >> amount


def low_mask(model: Value, width: Value) -> Value:
    return (model.unsigned.like(1) << width) - 1


def bit_field(value: Value, offset: Value, width: Value) -> Value:
    field = value >> offset
    if not value.type.signed:
        return field & low_mask(value, width)
    spare = value.bits - width.min(value.bits)
    return select(width.eq(0), 0, (field << spare) >> spare)


def leading_zeros(value: Value) -> Value:
    """-1 when no bit is set. A signed value counts the bits that equal its sign."""
    if value.type.signed:
        value ^= value >> (value.bits - 1)
    return select(value.eq(0), -1, value.apply(CLZ).unsigned.to(S32))


def trailing_zeros(value: Value) -> Value:
    """-1 when no bit is set."""
    return (value.bits - 1 - (value & -value).apply(CLZ).signed).to(S32)


def next_random(seed: Value) -> Value:
    """One step of CDNA4's shift register."""
    return (seed << 1) ^ select(seed.signed < 0, seed.like(197), 0)
