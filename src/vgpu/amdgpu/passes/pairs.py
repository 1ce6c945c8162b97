"""Does 64-bit arithmetic in 64 bits, where the code does it in two registers."""

from __future__ import annotations

from vgpu.amdgpu.passes.markers import ADD_WITH_CARRY, RUNNING, SUBTRACT_WITH_BORROW, rewrite
from vgpu.ir.attributes import Relation
from vgpu.ir.builder import Builder
from vgpu.ir.folding import halves, produced_by
from vgpu.ir.nodes import Block, Function, Node, Op, Phi, resolved
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ADD, ASHR, ICMP, LSHR, MUL, OR, PARAMETER, SELECT, SEXT, SUB, TRUNC, ZEXT
from vgpu.ir.ssa import stays_in_loop
from vgpu.ir.values import S32, S64, U32, U64, Value, join, select

_DEEPEST = 24
# By what made a high word, where that is not the same.
_LOW_WORD_MADE_BY: dict[Opcode, tuple[Opcode, ...]] = {
    TRUNC: (TRUNC, ADD, MUL),
    ADD_WITH_CARRY: (ADD,),
    SUBTRACT_WITH_BORROW: (SUB,),
}


def join_pairs(function: Function, builder: Builder, *, through_blends: bool) -> None:
    _Pairs(function, builder, through_blends).run()


def _operands(node: Node, code: Opcode) -> list[Node]:
    return [resolved(arg) for arg in produced_by(node, code)]


def _same(a: Node, b: Node) -> bool:
    return a is b or (a.constant is not None and a.constant == b.constant)


def _is_low_word(low: Node, whole: Node, depth: int = 4) -> bool:
    if isinstance(whole.constant, int):
        return low.constant == (whole.constant & 0xFFFFFFFF)
    extended = _operands(whole, ZEXT) or _operands(whole, SEXT) or halves(whole)
    if _operands(low, TRUNC) == [whole] or (extended and resolved(extended[0]) is low):
        return True
    if depth and low.op and whole.op and low.op.code is whole.op.code and low.op.code in (ADD, MUL):
        (a, b), (c, d) = _operands(low, low.op.code), _operands(whole, low.op.code)
        return any(_is_low_word(a, x, depth - 1) and _is_low_word(b, y, depth - 1) for x, y in ((c, d), (d, c)))
    return bool(low.op and whole.op and low.op.code is whole.op.code is PARAMETER and low.op.attr == whole.op.attr)


def _whole_of(low: Node, high: Node) -> Node | None:
    """The value that the two words were split from."""
    shift = next((_operands(each, LSHR) for each in _operands(high, TRUNC)), None)
    return shift[0] if shift and shift[1].constant == 32 and _is_low_word(low, shift[0]) else None


def _terms(node: Node, depth: int = 2) -> list[Node]:
    parts = _operands(node, ADD) if depth else []
    return [term for part in parts for term in _terms(part, depth - 1)] or [node]


class _Pairs:
    def __init__(self, function: Function, builder: Builder, through_blends: bool) -> None:
        self._function = function
        self._builder = builder
        self._through_blends = through_blends
        self._phis = {phi.result: (block, phi) for block in function.blocks for phi in block.phis}
        self._joined: dict[tuple[Node, Node], Node] = {}
        self._new_phis: list[tuple[Block, Phi, Phi, Phi]] = []

    def run(self) -> None:
        builder = self._builder
        for block in self._function.blocks:
            for op in builder.rewrite(block):
                builder.source = op.source
                self._visit(op)
        for block, whole, low, high in self._new_phis:  # it grows on the way
            for source in block.predecessors:
                builder.enter(source)
                whole.inputs[source] = self._whole(low.inputs[source], high.inputs[source], 0).node
        for block, whole, low, high in self._new_phis:
            self._take_words_from(block, whole, (low, high))
        rewrite(self._function, builder, lambda op: None)

    def _visit(self, op: Op) -> None:
        if op.code is OR and op.results[0].bits == 64 and (words := halves(op.results[0])):
            op.results[0].replacement = self._whole(*words, 0).node
        else:
            self._builder.append(op)

    def _take_words_from(self, block: Block, whole: Phi, parts: tuple[Phi, Phi]) -> None:
        """So that a loop does not carry the value twice."""
        rest = self._builder.rewrite(block)
        for part, word in zip(parts, self._builder.value(whole.result).split(U32), strict=True):
            if part.result.replacement is None:
                part.result.replacement = word.node
                block.phis.remove(part)
        block.phis.append(whole)
        block.ops += rest

    def _whole(self, low: Node, high: Node, depth: int) -> Value:
        builder, low, high = self._builder, resolved(low), resolved(high)
        known = self._joined.get((low, high))
        if (
            known
            and (known.block is None or known.block.dominates(builder.block))
            and stays_in_loop(known, builder.block)
        ):
            return builder.value(known)
        value = self._recognise(low, high, depth + 1) if depth < _DEEPEST else None
        if value is None:
            value = join(builder.value(low), builder.value(high))
        self._joined[low, high] = value.node
        return value.unsigned

    def _recognise(self, low: Node, high: Node, depth: int) -> Value | None:
        builder = self._builder
        if low in self._phis and high in self._phis:
            return self._join_phis(low, high)
        if high.op is None:
            return None
        code = high.op.code
        args = _operands(high, code)
        if code is ASHR and args[0] is low and args[1].constant == 31:
            return builder.value(low, S32).to(S64)
        if whole := _whole_of(low, high):
            return builder.value(whole)
        if code is ADD:
            return self._join_product(low, _terms(high), depth)
        if code is PARAMETER and low.op and low.op.code is PARAMETER and high.op.attr == low.op.attribute(int) + 4:
            return builder.parameter(low.op.attribute(int), U64)
        if code in (ADD_WITH_CARRY, SUBTRACT_WITH_BORROW):
            return self._join_chain(low, code, args, depth)
        lows = _operands(low, SELECT) if code is SELECT else None
        if lows and lows[0] is args[0] and (self._through_blends or not produced_by(args[0], RUNNING)):
            then, otherwise = self._whole(lows[1], args[1], depth), self._whole(lows[2], args[2], depth)
            return select(builder.value(args[0]), then, otherwise)
        return None

    def _join_chain(self, low: Node, code: Opcode, highs: list[Node], depth: int) -> Value | None:
        """A carry is `low < a`, and a borrow `a < b`."""
        carry, adds = highs[2], code is ADD_WITH_CARRY
        compared, terms = _operands(carry, ICMP), _operands(low, ADD if adds else SUB)
        if not compared or not terms or not carry.op or carry.op.attr is not Relation.ULT:
            return None
        if adds and _same(terms[1], compared[1]):
            terms.reverse()
        if not all(map(_same, compared, [low, terms[0]] if adds else terms)):
            return None
        # The low and the high instruction need not name the two values in the same order.
        if adds and self._likely_pairs(terms, [highs[1], highs[0]]) > self._likely_pairs(terms, highs):
            terms.reverse()
        a, b = self._whole(terms[0], highs[0], depth), self._whole(terms[1], highs[1], depth)
        return a + b if adds else a - b

    def _join_product(self, low: Node, terms: list[Node], depth: int) -> Value | None:
        """A wide product of the low words, perhaps plus something, whose high word then gets the cross products."""
        builder = self._builder
        wide = next(filter(None, (_whole_of(low, term) for term in terms)), None)
        if wide is None:
            return None
        product, *addend = _operands(wide, ADD) or [wide]
        factors = [self._narrowed(factor) for factor in _operands(product, MUL)]
        lows = [factor for factor in factors if factor is not None]
        if len(lows) != 2:
            return None
        highs: dict[int, Node] = {}
        for term in terms:
            parts = _operands(term, MUL)
            for side, turn in ((0, 0), (0, 1), (1, 0), (1, 1)):
                if parts and side not in highs and _same(parts[turn], lows[1 - side]):
                    highs[side] = parts[1 - turn]
                    break
        if len(highs) != len(terms) - 1:
            return None
        a, b = (self._whole(lows[side], highs.get(side) or builder.literal(32, 0), depth) for side in (0, 1))
        return a * b + builder.value(addend[0]) if addend else a * b

    def _narrowed(self, node: Node) -> Node | None:
        if isinstance(node.constant, int):
            return None if node.constant >> 32 else self._builder.literal(32, node.constant)
        return next((each for each in _operands(node, ZEXT) if each.bits == 32), None)

    def _likely_pairs(self, lows: list[Node], highs: list[Node]) -> int:
        """How many of two pairs of words look like the halves of one value."""
        count = 0
        for low, high in zip(lows, highs, strict=False):
            if high.op and low.op:
                count += low.op.code in _LOW_WORD_MADE_BY.get(high.op.code, (high.op.code,)) or low in high.op.args
            else:
                count += (low.constant is None) == (high.constant is None) and not high.op and not low.op
        return count

    def _join_phis(self, low: Node, high: Node) -> Value | None:
        (block, low_phi), (other, high_phi) = self._phis[low], self._phis[high]
        if block is not other or low is high:
            return None
        whole = Phi(Node(64))
        whole.result.block = block
        self._new_phis.append((block, whole, low_phi, high_phi))
        return self._builder.value(whole.result)
