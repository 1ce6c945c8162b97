"""Finds the differences in which undefined bits cancel, because what is subtracted was added before.

A scan takes each thread's own input off its inclusive sum, and a count of bits takes off those past a mask's end.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Node
from vgpu.ir.ops import ADD, AND, LSHR, OR, PERMUTE, POPCOUNT, SELECT, SHL, SYNC, TRUNC, ZEXT
from vgpu.ir.values import PRED, Value, select

_MOST_VISITED = 64


def _shuffle_of(node: Node) -> tuple[Node, Node] | None:
    """What was offered, and the lane that it was taken from."""
    if (parts := produced_by(node, PERMUTE)) and (exchange := produced_by(parts[0], SYNC)):
        return exchange[1], parts[1]
    return None


def _shuffled_half(widened: Node) -> tuple[Node, Node] | None:
    """The same for the low half of what was offered."""
    half = produced_by(widened, ZEXT)
    shuffle = _shuffle_of(half[0]) if half else None
    whole = produced_by(shuffle[0], TRUNC) if shuffle else None
    return (whole[0], shuffle[1]) if whole and shuffle else None


def _shifted_by_half(node: Node, parts: Sequence[Node] | None) -> Node | None:
    return parts[0] if parts and parts[1].constant == node.bits // 2 else None


def _wide_shuffle_of(node: Node) -> tuple[Node, Node] | None:
    """The same for 64 bits, which travel as two halves."""
    halves = produced_by(node, OR)
    upper = _shifted_by_half(node, produced_by(halves[1], SHL)) if halves else None
    low, high = (_shuffled_half(halves[0]), _shuffled_half(upper)) if halves and upper else (None, None)
    if low and high and low[1] is high[1] and _shifted_by_half(node, produced_by(high[0], LSHR)) is low[0]:
        return low
    return None


class _Difference:
    """Of any total and one term. `undefined` gives a value's undefined bits."""

    def __init__(self, builder: Builder, undefined: Callable[[Node], Value], term: Node) -> None:
        self._builder = builder
        self._undefined = undefined
        self._term = term
        self._found: dict[Node, Value | None] = {}

    def is_defined(self, total: Node) -> Value | None:
        """The lanes in which the total less the term has no undefined bit. None if the term is no part of it."""
        if total not in self._found and len(self._found) < _MOST_VISITED:
            self._found[total] = None
            self._found[total] = self._search(total)
        return self._found.get(total)

    def _search(self, total: Node) -> Value | None:
        builder = self._builder
        if total is self._term:
            return builder.constant(1, PRED)
        if parts := produced_by(total, ADD):
            return self._is_sum_defined(*parts)
        if parts := produced_by(total, SELECT):
            sides = [self.is_defined(side) for side in parts[1:]]
            if any(side is not None for side in sides):
                yes, no = (builder.constant(0, PRED) if side is None else side for side in sides)
                return select(builder.value(parts[0]), yes, no) & ~self._undefined(parts[0])
        elif shuffle := _shuffle_of(total) or _wide_shuffle_of(total):
            if (defined := self.is_defined(shuffle[0])) is not None:
                return defined & builder.value(shuffle[1]).eq(builder.lane()) & self._undefined(shuffle[1]).eq(0)
        elif (word := produced_by(total, POPCOUNT)) and (part := produced_by(self._term, POPCOUNT)):
            return self._is_rest_of_word_defined(word[0], part[0])
        return None

    def _is_sum_defined(self, a: Node, b: Node) -> Value | None:
        """Either operand may hold the term, if the other is defined."""
        lanes = None
        for part, rest in ((a, b), (b, a)):
            if (defined := self.is_defined(part)) is not None:
                defined &= self._undefined(rest).eq(0)
                lanes = defined if lanes is None else lanes | defined
        return lanes

    def _is_rest_of_word_defined(self, word: Node, part: Node) -> Value | None:
        """For a count of a word's bits, less that of the word shifted or masked."""
        op = part.op
        if not op or op.code not in (AND, LSHR, SHL) or word not in op.args[: 2 if op.code is AND else 1]:
            return None
        other = op.args[1] if op.args[0] is word else op.args[0]
        operand, every_bit = self._builder.value(other), self._builder.value(word).like(-1)
        counted = operand if op.code is AND else every_bit << operand if op.code is LSHR else every_bit >> operand
        return (self._undefined(word) & ~counted).eq(0) & self._undefined(other).eq(0)


def defined_lanes(builder: Builder, undefined: Callable[[Node], Value], total: Node, term: Node) -> Value | None:
    """Those in which `total - term` is defined, whatever is undefined in the term. None where nothing cancels."""
    defined = _Difference(builder, undefined, term).is_defined(total)
    if defined is None and (parts := produced_by(term, SELECT)):
        for side, chosen in ((parts[1], builder.value(parts[0])), (parts[2], ~builder.value(parts[0]))):
            if (defined := _Difference(builder, undefined, side).is_defined(total)) is not None:
                return defined & chosen & ~undefined(parts[0])
    return defined
