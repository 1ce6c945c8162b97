"""The least and the greatest that an integer can be in any lane, as far as constants and the block's size show."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from vgpu.ir.attributes import Relation
from vgpu.ir.folding import signed
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    AND,
    ASHR,
    ICMP,
    LSHR,
    MUL,
    OR,
    SELECT,
    SEXT,
    SHL,
    SMAX,
    SMIN,
    SPECIAL,
    SUB,
    TRUNC,
    UDIV,
    UMAX,
    UMIN,
    UREM,
    XOR,
    ZEXT,
)
from vgpu.ir.specials import Special

_WARP_INDEX = Special.WARP_INDEX


class Interval(NamedTuple):
    low: int
    high: int


_ANY = {bits: Interval(0, (1 << bits) - 1) for bits in (1, 8, 16, 32, 64)}


class Intervals:
    """Of a function's values, read without sign. Nothing is known of a phi."""

    def __init__(self, function: Function, warps: int) -> None:
        self.known: dict[Node, Interval] = {}  # of the results of operations
        for op in function.operations():
            if op.code is SPECIAL and op.attr is _WARP_INDEX:
                self.known[op.results[0]] = Interval(0, warps - 1)
            elif op.code in _RULES and self._may_be_known(op) and (found := self._of_result(op)):
                self.known[op.results[0]] = found

    def of(self, node: Node, with_sign: bool = False) -> Interval:
        constant = node.constant
        if constant is None:
            found = self.known.get(node) or _ANY[node.bits]
        else:
            found = (
                Interval(constant, constant) if isinstance(constant, int) else Interval(min(constant), max(constant))
            )
        if not with_sign:
            return found
        low, high = signed(found.low, node.bits), signed(found.high, node.bits)
        return Interval(low, high) if low <= high else Interval(-1 << node.bits - 1, (1 << node.bits - 1) - 1)

    def _may_be_known(self, op: Op) -> bool:
        """Most operations have an operand of which nothing is known, and this is quicker than their rules."""
        return op.code in _NARROWING or all(arg.constant is not None or arg in self.known for arg in op.args)

    def _of_result(self, op: Op) -> Interval | None:
        bits = op.results[0].bits
        with_sign = op.attribute(Relation).is_signed if op.code is ICMP else op.code in _SIGNED
        low, high = _RULES[op.code](op, *[self.of(arg, with_sign) for arg in op.args])
        if low >> bits != high >> bits:  # some values wrap and others do not
            return None
        found = Interval(low % (1 << bits), high % (1 << bits))
        return None if found == _ANY[bits] else found


def _corners(a: Interval, b: Interval, function: Callable[[int, int], int]) -> tuple[int, int]:
    """For a function that only rises or only falls with each operand, while the other stays."""
    values = [function(x, y) for x in a for y in b]
    return min(values), max(values)


def _either_bits(op: Op, a: Interval, b: Interval) -> tuple[int, int]:
    """Neither `or` nor `xor` gives more than the sum, or sets a higher bit than its operands have."""
    high = min(a.high + b.high, (1 << max(a.high, b.high).bit_length()) - 1)
    if op.code is OR:
        return max(a.low, b.low), high
    return max(a.low - b.high, b.low - a.high, 0), high


def _common_bits(op: Op, a: Interval, b: Interval) -> tuple[int, int]:
    """A mask of high bits rounds down, and so keeps the order of values."""
    cleared = b.low ^ _ANY[op.results[0].bits].high
    if b.low == b.high and (a.low == a.high or not cleared & (cleared + 1)):
        return a.low & b.low, a.high & b.low
    return 0, min(a.high, b.high)


def _comparison(op: Op, a: Interval, b: Interval) -> tuple[int, int]:
    test = op.attribute(Relation).test
    if test in ("gt", "le"):
        a, b = b, a
    if test in ("eq", "ne"):
        always, never = a.low == a.high == b.low == b.high, a.high < b.low or b.high < a.low
    else:
        always, never = a.high < b.low, a.low >= b.high
    if test in ("ne", "ge", "le"):
        always, never = never, always
    return int(always), int(not never)


def _shifted_right(op: Op, a: Interval, b: Interval) -> tuple[int, int]:
    if b.low < 0:  # the amount has no sign, and is huge
        b = Interval(0, 64)
    return _corners(a, b, lambda value, amount: value >> min(amount, 64))


_RULES: dict[Opcode, Callable[..., tuple[int, int]]] = {
    ADD: lambda op, a, b: (a.low + b.low, a.high + b.high),
    SUB: lambda op, a, b: (a.low - b.high, a.high - b.low),
    MUL: lambda op, a, b: _corners(a, b, int.__mul__),
    SHL: lambda op, a, b: _corners(a, b, lambda value, amount: value << min(amount, 64)),
    LSHR: _shifted_right,
    ASHR: _shifted_right,
    UDIV: lambda op, a, b: _corners(a, b, int.__floordiv__) if b.low else _ANY[op.results[0].bits],
    UREM: lambda op, a, b: a if a.high < b.low else (0, min(a.high, b.high - 1) if b.low else a.high),
    AND: _common_bits,
    OR: _either_bits,
    XOR: _either_bits,
    **dict.fromkeys((UMIN, SMIN), lambda op, a, b: _corners(a, b, min)),
    **dict.fromkeys((UMAX, SMAX), lambda op, a, b: _corners(a, b, max)),
    **dict.fromkeys((ZEXT, SEXT, TRUNC), lambda op, a: a),
    SELECT: lambda op, condition, a, b: (min(a.low, b.low), max(a.high, b.high)),
    ICMP: _comparison,
}
_SIGNED = frozenset({MUL, ASHR, SMIN, SMAX, SEXT})
_NARROWING = frozenset({AND, LSHR, UREM, UMIN, ZEXT})  # these can bound a result whatever their first operand is
