"""Evaluates integer operations on constants, and drops the ones that change nothing."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from vgpu.ir.attributes import Relation
from vgpu.ir.nodes import Node
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    AND,
    ASHR,
    BITREVERSE,
    CANONICAL,
    CLZ,
    FCMP,
    FLOAT_ARITHMETIC,
    FMAX,
    FMIN,
    FROUND,
    FTOI,
    ICMP,
    LSHR,
    MUL,
    OR,
    PACK,
    PERMUTE,
    POPCOUNT,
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
    UNPACK,
    UREM,
    XOR,
    ZEXT,
    Opcodes,
)


def signed(value: int, bits: int) -> int:
    return value - (1 << bits) if value >> (bits - 1) else value


def _divide(a: int, b: int) -> int:
    """Toward zero, and all ones for a divisor of 0."""
    if b == 0:
        return -1
    quotient = abs(a) // abs(b)
    return quotient if (a < 0) == (b < 0) else -quotient


# By opcode, or by the relation of a comparison. Each takes the width of its last operand, then the operands.
_EVALUATORS: dict[Hashable, Callable[..., int]] = {
    ADD: lambda n, a, b: a + b,
    SUB: lambda n, a, b: a - b,
    MUL: lambda n, a, b: a * b,
    UMULHI: lambda n, a, b: (a * b) >> n,
    SMULHI: lambda n, a, b: (signed(a, n) * signed(b, n)) >> n,
    UDIV: lambda n, a, b: _divide(a, b),
    SDIV: lambda n, a, b: _divide(signed(a, n), signed(b, n)),
    UREM: lambda n, a, b: a - b * _divide(a, b),
    SREM: lambda n, a, b: a - b * _divide(signed(a, n), signed(b, n)),
    AND: lambda n, a, b: a & b,
    OR: lambda n, a, b: a | b,
    XOR: lambda n, a, b: a ^ b,
    SHL: lambda n, a, b: a << min(b, n),
    LSHR: lambda n, a, b: a >> min(b, n),
    ASHR: lambda n, a, b: signed(a, n) >> min(b, n),
    UMIN: lambda n, a, b: min(a, b),
    UMAX: lambda n, a, b: max(a, b),
    SMIN: lambda n, a, b: min(signed(a, n), signed(b, n)),
    SMAX: lambda n, a, b: max(signed(a, n), signed(b, n)),
    POPCOUNT: lambda n, a: a.bit_count(),
    CLZ: lambda n, a: n - a.bit_length(),
    BITREVERSE: lambda n, a: int(f"{a:0{n}b}"[::-1], 2),
    SELECT: lambda n, condition, a, b: a if condition else b,
    ZEXT: lambda n, a: a,
    TRUNC: lambda n, a: a,
    SEXT: lambda n, a: signed(a, n),
    Relation.EQ: lambda n, a, b: a == b,
    Relation.NE: lambda n, a, b: a != b,
    Relation.ULT: lambda n, a, b: a < b,
    Relation.ULE: lambda n, a, b: a <= b,
    Relation.UGT: lambda n, a, b: a > b,
    Relation.UGE: lambda n, a, b: a >= b,
    Relation.SLT: lambda n, a, b: signed(a, n) < signed(b, n),
    Relation.SLE: lambda n, a, b: signed(a, n) <= signed(b, n),
    Relation.SGT: lambda n, a, b: signed(a, n) > signed(b, n),
    Relation.SGE: lambda n, a, b: signed(a, n) >= signed(b, n),
}
COMMUTATIVE = Opcodes({ADD, MUL, AND, OR, XOR, UMIN, UMAX, SMIN, SMAX})
# These never show the bits of a NaN operand, as their own result is made canonical where that matters.
IGNORE_NAN_BITS = FLOAT_ARITHMETIC | {FMIN, FMAX, FROUND, FTOI, FCMP, CANONICAL}


def evaluate(code: Opcode, bits: int, args: Sequence[Node], attr: Hashable, lanes: int) -> int | tuple[int, ...] | None:
    """The result of an operation whose operands are all constants, where it is known."""
    values = [arg.constant for arg in args if arg.constant is not None]
    evaluator = _EVALUATORS.get(attr if code is ICMP else code)
    width, mask = args[-1].bits, (1 << bits) - 1
    if evaluator and all(type(value) is int for value in values):
        return evaluator(width, *values) & mask
    columns = [(value,) * lanes if isinstance(value, int) else value for value in values]
    if evaluator:
        return tuple(evaluator(width, *row) & mask for row in zip(*columns, strict=True))
    if code is PACK:
        return sum(bit << lane for lane, bit in enumerate(columns[0]))
    if code is UNPACK:
        return tuple((columns[0][0] >> lane) & 1 for lane in range(lanes))
    if code is PERMUTE:
        return tuple(columns[0][lane % lanes] for lane in columns[1])
    return None


def produced_by(node: Node, code: Opcode) -> Sequence[Node]:
    """The operands of the operation that made a node, if it is of this kind."""
    op = node.op
    return op.args if op is not None and op.code == code else ()


def without_canonical(node: Node) -> Node:
    """A float as it was before its NaNs were made the card's."""
    inner = produced_by(node, CANONICAL)
    return inner[0] if inner else node


def without_constant(node: Node) -> tuple[Node, int]:
    """A value as another plus a constant, which may be negative."""
    total = 0
    while (terms := produced_by(node, ADD)) and isinstance(terms[1].constant, int):
        node, total = terms[0], total + terms[1].constant
    return node, signed(total % (1 << node.bits), node.bits)


def identity(code: Opcode, bits: int, args: Sequence[Node]) -> Node | int | None:
    """An existing node, or a constant, that equals the operation. Constants come last in commutative ones."""
    first, last = args[0], args[-1]
    if code is SELECT:
        if type(first.constant) is int:
            return args[1] if first.constant else last
        if bits == 1 and args[1].constant == 1 and last.constant == 0:
            return first
        return last if args[1] is last else None
    if code is TRUNC:
        return _truncated(first, bits)
    if code in (PACK, UNPACK):
        undone = produced_by(first, PACK if code is UNPACK else UNPACK)
        return undone[0] if undone else None
    if len(args) != 2:
        return None
    constant = last.constant
    if constant == 0:
        if code in (ADD, SUB, OR, XOR, SHL, LSHR, ASHR, UMAX):
            return first
        return 0 if code in (MUL, AND, UMIN) else None
    if constant == 1 and code in (MUL, UDIV, SDIV):
        return first
    if constant == (1 << bits) - 1 and code in (AND, OR):
        return first if code is AND else last
    if first is last and code in (AND, OR):
        return first
    return _rejoined(first, last) if code is OR and bits == 64 else None


def halves(node: Node) -> tuple[Node, Node] | None:
    """The low and high words of `zext(low) | zext(high) << 32`."""
    if parts := produced_by(node, OR):
        return _words(*parts)
    return None


def _words(left: Node, right: Node) -> tuple[Node, Node] | None:
    for lower, upper in ((left, right), (right, left)):
        low, shift = produced_by(lower, ZEXT), produced_by(upper, SHL)
        high = produced_by(shift[0], ZEXT) if shift and shift[1].constant == 32 else ()
        if low and high and low[0].bits == high[0].bits == 32:
            return low[0], high[0]
    return None


def _truncated(node: Node, bits: int) -> Node | None:
    if inner := produced_by(node, ZEXT) or produced_by(node, SEXT):
        return inner[0] if inner[0].bits == bits else None
    if bits != 32:
        return None
    if words := halves(node):
        return words[0]
    shift = produced_by(node, LSHR)
    words = halves(shift[0]) if shift and shift[1].constant == 32 else None
    return words[1] if words else None


def _rejoined(left: Node, right: Node) -> Node | None:
    """The 64-bit value whose two words these are: calls and AMD's register pairs split them all the time."""
    if words := _words(left, right):
        low, high = produced_by(words[0], TRUNC), produced_by(words[1], TRUNC)
        shift = produced_by(high[0], LSHR) if high else ()
        if low and shift and shift[0] is low[0] and shift[1].constant == 32:
            return low[0]
    return None
