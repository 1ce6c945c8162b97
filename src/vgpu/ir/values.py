"""Typed values with operators, so that an instruction's meaning reads as a formula."""

from __future__ import annotations

import functools
import struct
from collections.abc import Hashable
from typing import NamedTuple, overload

from vgpu.ir.attributes import FloatRelation, Relation, Rounding
from vgpu.ir.emitter import Emitter
from vgpu.ir.nodes import Node
from vgpu.ir.opcodes import A, Attributed, Opcode, Plain
from vgpu.ir.ops import (
    ADD,
    AND,
    ASHR,
    CANONICAL,
    FADD,
    FCMP,
    FCONVERT,
    FDIV,
    FMA,
    FMAX,
    FMIN,
    FMUL,
    FSUB,
    FTOI,
    ICMP,
    ITOF,
    LSHR,
    MUL,
    OR,
    SDIV,
    SELECT,
    SEXT,
    SHL,
    SMAX,
    SMIN,
    SMULHI,
    SREM,
    SUB,
    TRUNC,
    UDIV,
    UMAX,
    UMIN,
    UMULHI,
    UREM,
    XOR,
    ZEXT,
)


class Type(NamedTuple):
    kind: str  # u, s or f
    bits: int

    @property
    def signed(self) -> bool:
        return self.kind == "s"

    @property
    def floating(self) -> bool:
        return self.kind == "f"

    def encode(self, number: float) -> int:
        """A Python number as this type's bits."""
        if self.floating:
            return int.from_bytes(struct.pack({16: "<e", 32: "<f", 64: "<d"}[self.bits], number), "little")
        if not isinstance(number, int):
            raise TypeError(f"{number!r} is no integer")
        return number & ((1 << self.bits) - 1)


@functools.cache
def unsigned_type(bits: int) -> Type:
    return Type("u", bits)


PRED = Type("u", 1)
U8, U16, U32, U64 = Type("u", 8), Type("u", 16), Type("u", 32), Type("u", 64)
S8, S16, S32, S64 = Type("s", 8), Type("s", 16), Type("s", 32), Type("s", 64)
F16, F32, F64 = Type("f", 16), Type("f", 32), Type("f", 64)  # F16 only converts, to and from F32

_NEAREST = Rounding.NEAREST
_LOWER: dict[str, Plain] = {"u": UMIN, "s": SMIN, "f": FMIN}
_HIGHER: dict[str, Plain] = {"u": UMAX, "s": SMAX, "f": FMAX}
_RELATIONS = {
    signed: {each.test: each for each in Relation if each.is_equality or each.is_signed == signed}
    for signed in (False, True)
}
_FLOAT_RELATIONS = {test: FloatRelation("une" if test == "ne" else "o" + test) for test in _RELATIONS[False]}


class Value:
    """A node and the way to read it. The left operand's type picks the operation; Python numbers take that type.

    Float operators round to nearest and never fuse. `/` and `%` on integers round toward zero, as C does.
    `==` is Python's own: compare with `eq` and `ne`.
    """

    __slots__ = ("emitter", "node", "type")

    def __init__(self, emitter: Emitter, node: Node, type: Type) -> None:
        self.emitter = emitter
        self.node = node
        self.type = type

    @property
    def bits(self) -> int:
        return self.type.bits

    @property
    def known(self) -> int | None:
        """The unsigned bits, when they are one constant in every lane."""
        constant = self.node.constant
        return constant if isinstance(constant, int) else None

    def __bool__(self) -> bool:
        raise TypeError("a Value has no truth at compile time: use select() or Builder.when()")

    def constant(self, number: float, type: Type) -> Value:
        """A constant of any type, where there is no builder at hand."""
        return Value(self.emitter, self.emitter.literal(type.bits, type.encode(number)), type)

    def like(self, other: Operand) -> Value:
        """A Python number as a constant of this type, or a value that must have this width."""
        if not isinstance(other, Value):
            return self.constant(other, self.type)
        if other.type.bits != self.type.bits:
            raise TypeError(f"operands of {self.bits} and {other.bits} bits")
        return other

    @overload
    def apply(self, code: Plain, *others: Operand, result: Type | None = None) -> Value: ...

    @overload
    def apply(self, code: Attributed[A], *others: Operand, attr: A, result: Type | None = None) -> Value: ...

    def apply(self, code: Opcode, *others: Operand, attr: Hashable = None, result: Type | None = None) -> Value:
        """Any elementwise operation of `ops.py`, such as `a.apply(FMA, b, c, attr=Rounding.TO_ZERO)`."""
        result = result or self.type
        args = [self.node]
        for other in others:
            args.append(self.like(other).node)
        return Value(self.emitter, self.emitter.pure(code, result.bits, args, attr), result)

    def view(self, type: Type) -> Value:
        """The same bits, read as another type."""
        if type.bits != self.type.bits:
            raise TypeError(f"cannot view {self.bits} bits as {type.bits}")
        return Value(self.emitter, self.node, type)

    @property
    def unsigned(self) -> Value:
        return Value(self.emitter, self.node, unsigned_type(self.type.bits))

    @property
    def signed(self) -> Value:
        return self.view(Type("s", self.bits))

    def to(self, type: Type, rounding: Rounding = _NEAREST) -> Value:
        """Converts as C does. Float to integer saturates at 32 or 64 bits; `rounding` is for float to float."""
        if self.type.floating and type.floating:
            return self if type == self.type else self.apply(FCONVERT, attr=rounding, result=type)
        if self.type.floating:
            return self.apply(FTOI, attr=type.signed, result=Type(type.kind, max(type.bits, 32))).to(type)
        if type.floating:
            wide = self.to(Type(self.type.kind, max(self.bits, 32)))
            return wide.apply(ITOF, attr=self.type.signed, result=type)
        if type.bits == self.bits:
            return self.view(type)
        if type.bits < self.bits:
            return self.apply(TRUNC, result=type)
        return self.apply(SEXT if self.type.signed else ZEXT, result=type)

    def _arithmetic(self, other: Operand, unsigned: Plain, signed: Plain, floating: Attributed[Rounding]) -> Value:
        if self.type.floating:
            return self.apply(floating, other, attr=_NEAREST)
        return self.apply(signed if self.type.signed else unsigned, other)

    def __add__(self, other: Operand) -> Value:
        return self._arithmetic(other, ADD, ADD, FADD)

    def __sub__(self, other: Operand) -> Value:
        return self._arithmetic(other, SUB, SUB, FSUB)

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __mul__(self, other: Operand) -> Value:
        return self._arithmetic(other, MUL, MUL, FMUL)

    def __truediv__(self, other: Operand) -> Value:
        return self._arithmetic(other, UDIV, SDIV, FDIV)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __mod__(self, other: Operand) -> Value:
        return self.apply(SREM if self.type.signed else UREM, other)

    def _bitwise(self, code: Plain, other: Operand) -> Value:
        return self.unsigned.apply(code, other, result=self.type)

    def __and__(self, other: Operand) -> Value:
        return self._bitwise(AND, other)

    def __or__(self, other: Operand) -> Value:
        return self._bitwise(OR, other)

    def __xor__(self, other: Operand) -> Value:
        return self._bitwise(XOR, other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __invert__(self) -> Value:
        return self ^ -1

    def __neg__(self) -> Value:
        return self ^ (1 << (self.bits - 1)) if self.type.floating else 0 - self

    def __abs__(self) -> Value:
        return self & ~(1 << (self.bits - 1)) if self.type.floating else self.max(-self)

    def _shift(self, code: Plain, amount: Value | int) -> Value:
        """The amount is unsigned and of any width."""
        if isinstance(amount, int):
            return self._bitwise(code, min(amount, self.bits))
        amount = amount.unsigned.min(self.bits) if amount.bits > self.bits else amount.unsigned
        return self._bitwise(code, amount.to(unsigned_type(self.bits)))

    def __lshift__(self, amount: Value | int) -> Value:
        return self._shift(SHL, amount)

    def __rshift__(self, amount: Value | int) -> Value:
        return self._shift(ASHR if self.type.signed else LSHR, amount)

    def compare(self, test: str, other: Operand) -> Value:
        """The test is eq, ne, lt, le, gt or ge. As in C, only ne holds of a NaN."""
        if self.type.floating:
            return self.apply(FCMP, other, attr=_FLOAT_RELATIONS[test], result=PRED)
        return self.apply(ICMP, other, attr=_RELATIONS[self.type.signed][test], result=PRED)

    def eq(self, other: Operand) -> Value:
        return self.compare("eq", other)

    def ne(self, other: Operand) -> Value:
        return self.compare("ne", other)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("lt", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("le", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("gt", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare("ge", other)

    def min(self, other: Operand) -> Value:
        return self.apply(_LOWER[self.type.kind], other)

    def max(self, other: Operand) -> Value:
        return self.apply(_HIGHER[self.type.kind], other)

    def multiply_high(self, other: Operand) -> Value:
        return self.apply(SMULHI if self.type.signed else UMULHI, other)

    def fma(self, factor: Operand, addend: Operand, rounding: Rounding = _NEAREST) -> Value:
        return self.apply(FMA, factor, addend, attr=rounding)

    def is_nan(self) -> Value:
        return self.apply(FCMP, self, attr=FloatRelation.UNO, result=PRED)

    def canonical(self, nan: int) -> Value:
        return self.apply(CANONICAL, attr=nan)

    def split(self, part: Type) -> list[Value]:
        """The value in narrower parts, lowest first."""
        bits = Type("u", part.bits)
        return [(self.unsigned >> shift).to(bits).view(part) for shift in range(0, self.bits, part.bits)]


Operand = Value | int | float


def select(condition: Value, then: Operand, otherwise: Operand) -> Value:
    """One of `then` and `otherwise` must be a Value, which gives the type."""
    model = then if isinstance(then, Value) else otherwise
    if not isinstance(model, Value) or condition.bits != 1:
        raise TypeError("select takes a predicate and at least one typed value")
    args = (condition.node, model.like(then).node, model.like(otherwise).node)
    return Value(model.emitter, model.emitter.pure(SELECT, model.bits, args), model.type)


def join(*parts: Value) -> Value:
    """Parts side by side, lowest first, as one unsigned value."""
    whole = Type("u", sum(part.bits for part in parts))
    result, shift = parts[0].unsigned.to(whole), parts[0].bits
    for part in parts[1:]:
        result |= part.unsigned.to(whole) << shift
        shift += part.bits
    return result
