"""Skips the blend of a vector write wherever only the lanes that were on can be seen.

Masks are ordered by inclusion, as far as the logic that makes them shows. A value's need is then the set of masks
known to cover every lane in which it matters. Both kinds of set are the bits of an integer.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vgpu.amdgpu.passes.markers import ADD_WITH_CARRY, RUNNING, SUBTRACT_WITH_BORROW, rewrite
from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Block, Function, Node, Op, resolved
from vgpu.ir.ops import AND, ELEMENTWISE, MEMORY, OR, PACK, SELECT, UNPACK
from vgpu.ir.shapes import BITWISE
from vgpu.ir.simplify import remove_unused

_EVERY_LANE, _NO_LANE = 0, -1  # no mask covers the first, and all cover the second
_LANEWISE = ELEMENTWISE | {ADD_WITH_CARRY, SUBTRACT_WITH_BORROW}
_DEEPEST_LOGIC, _ROWS = 6, 256
# A truth table is the bits of an integer, one for each row. These are the tables of its eight inputs.
_COLUMNS = [sum(((row >> index) & 1) << row for row in range(_ROWS)) for index in range(8)]


def bypass_blends(function: Function, builder: Builder) -> None:
    rewrite(function, builder, _Masks(function, builder).restored)
    _Needs(function, _Masks(function, builder)).apply()
    remove_unused(function)


class _Masks:
    def __init__(self, function: Function, builder: Builder) -> None:
        self._everything = builder.literal(builder.warp_size, -1)
        self.bit: dict[Node, int] = {}
        self.before: dict[Block, int] = {}  # the masks made in earlier blocks
        self._covers: dict[Node, int] = {}
        wanted = _find_masks(function)
        for block in function.blocks:
            self.before[block] = (1 << len(self.bit)) - 1
            for node in [phi.result for phi in block.phis] + [op.results[0] for op in block.ops if op.results]:
                if node in wanted:
                    self.bit[node] = 1 << len(self.bit)
        self._by_number = list(self.bit)
        while self._update(function):
            pass

    def covering(self, node: Node) -> int:
        if node in self.bit:
            return self._covers.get(node, _NO_LANE)
        return _NO_LANE if node.constant == 0 else _EVERY_LANE

    def of_predicate(self, node: Node) -> int:
        """The masks that cover the lanes in which it holds."""
        if mask := produced_by(node, RUNNING):
            return self.covering(mask[0])
        parts = produced_by(node, AND)
        return self.of_predicate(parts[0]) | self.of_predicate(parts[1]) if parts else _EVERY_LANE

    def restored(self, op: Op) -> list[Node] | None:
        """The mask from before an `if`, where an operation puts that mask together again."""
        if op.code not in (AND, OR) or op.results[0] not in self.bit:
            return None
        for inner, outer in (op.args, op.args[::-1]):
            if self.covering(inner) & self.bit.get(outer, 0):
                return [outer if op.code is OR else inner]
        if op.code is AND:
            return None
        earlier_masks = self.bit[op.results[0]] - 1
        covers = self.covering(op.results[0]) & earlier_masks
        nearest = resolved(self._by_number[covers.bit_length() - 1]) if covers else self._everything
        return [nearest] if _is_same_logic(op.results[0], nearest) else None

    def _update(self, function: Function) -> bool:
        changed = False
        for block in function.blocks:
            for node, covers in self._visit(block):
                covers |= self.bit[node]
                changed |= self._covers.get(node) != covers
                self._covers[node] = covers
        return changed

    def _visit(self, block: Block) -> Iterator[tuple[Node, int]]:
        for phi in block.phis:
            if phi.result in self.bit:
                yield phi.result, self._common(list(phi.inputs.values())) & self.before[block]
        for op in block.ops:
            if not op.results or op.results[0] not in self.bit:
                continue
            if op.code is AND:
                yield op.results[0], self.covering(op.args[0]) | self.covering(op.args[1])
            else:
                yield op.results[0], self._common(op.args[-2:]) if op.code in (*BITWISE, SELECT) else _EVERY_LANE

    def _common(self, nodes: Sequence[Node]) -> int:
        covers = _NO_LANE
        for node in nodes:
            covers &= self.covering(node)
        return covers


def _is_same_logic(node: Node, other: Node) -> bool:
    """Compares truth tables. What lies too deep, and `other` itself, count as inputs."""
    inputs: dict[Node, int] = {}

    def table(each: Node, depth: int) -> int:
        each = resolved(each)
        if each.constant in (0, (1 << each.bits) - 1):
            return -1 if each.constant else 0
        if depth and each is not other and each.op is not None and each.op.code in BITWISE:
            return BITWISE[each.op.code](*(table(arg, depth - 1) for arg in each.op.args))
        return _COLUMNS[inputs.setdefault(each, len(inputs))]

    try:
        differing_rows = table(node, _DEEPEST_LOGIC) ^ table(other, 0)
    except IndexError:  # more inputs than a table has columns
        return False
    return differing_rows % (1 << _ROWS) == 0


def _find_masks(function: Function) -> set[Node]:
    phis = {phi.result: phi for block in function.blocks for phi in block.phis}
    pending = [op.args[0] for op in function.operations() if op.code in (RUNNING, UNPACK)]
    found: set[Node] = set()
    while pending:
        node = pending.pop()
        if node not in found:
            found.add(node)
            if node in phis:
                pending += phis[node].inputs.values()
            elif node.op is not None and node.op.code in (*BITWISE, SELECT):
                pending += node.op.args[-2:]
    return found


class _Needs:
    def __init__(self, function: Function, masks: _Masks) -> None:
        self._function = function
        self._masks = masks
        self._need: dict[Node, int] = {}
        self._changed = True
        self._rewriting = False

    def apply(self) -> None:
        while self._changed:
            self._changed = False
            self._sweep()
        self._rewriting = True
        self._sweep()

    def _sweep(self) -> None:
        for block in reversed(self._function.blocks):
            if block.condition is not None:
                self._use(block.condition, _EVERY_LANE)
            for target in block.targets:
                self._feed_phis(block, target)
            for op in reversed(block.ops):
                args = [*op.args[:2], self._uncovered(op)] if op.code is SELECT else list(op.args)
                args = [self._use(arg, need, op) for arg, need in zip(args, self._needs_of(op), strict=True)]
                if self._rewriting:
                    op.args = args

    def _uncovered(self, blend: Op) -> Node:
        """The old value of a blend, less the earlier blends that this one overwrites."""
        mask, old = produced_by(blend.args[0], RUNNING), blend.args[2]
        bit = self._masks.bit.get(mask[0], 0) if mask else 0
        while (earlier := produced_by(old, SELECT)) and self._masks.of_predicate(earlier[0]) & bit:
            old = earlier[2]
        return old

    def _feed_phis(self, source: Block, target: Block) -> None:
        """A mask that is itself a phi stands for its input; those made after the edge say nothing before it."""
        masks = self._masks
        entering = [
            (masks.bit[p.result], masks.covering(p.inputs[source])) for p in target.phis if p.result in masks.bit
        ]
        for phi in target.phis:
            if (inside := self._need.get(phi.result)) is None:
                continue
            need = inside & masks.before[target]
            for bit, covers in entering:
                if inside & bit:
                    need |= covers
            node = self._use(phi.inputs[source], need)
            if self._rewriting:
                phi.inputs[source] = node

    def _needs_of(self, op: Op) -> list[int]:
        if op.code in MEMORY:
            return [_EVERY_LANE] + [self._masks.of_predicate(op.args[0])] * (len(op.args) - 1)
        if op.code not in _LANEWISE and op.code is not PACK:
            return [_EVERY_LANE] * len(op.args)
        need = self._need.get(op.results[0], _NO_LANE)
        if op.code is SELECT:
            return [need, need | self._masks.of_predicate(op.args[0]), need]
        return [need] * len(op.args)

    def _use(self, node: Node, need: int, user: Op | None = None) -> Node:
        """Records a use, and gives the node that serves it."""
        while (simpler := self._within(node, need)) is not None:
            node = simpler
        if node.constant is not None:
            return node
        if produced_by(node, PACK):
            # Here the lanes are bits, and a mask is all that can hide them.
            other = node
            if user is not None and user.code is AND:
                other = user.args[1] if user.args[0] is node else user.args[0]
            need = _EVERY_LANE if other is node else self._masks.covering(other)
        old = self._need.get(node)
        new = need if old is None else old & need
        if new != old:
            self._need[node] = new
            self._changed |= node.op is None  # only a phi is passed before all of its uses
        return node

    def _within(self, node: Node, need: int) -> Node | None:
        """A node that equals this one in the lanes needed."""
        op, bit = node.op, self._masks.bit
        if op is None:
            return None
        if op.code is SELECT:
            mask = produced_by(op.args[0], RUNNING)
            return op.args[1] if mask and need & bit.get(mask[0], 0) else None
        if op.code in (UNPACK, RUNNING) and (parts := produced_by(op.args[0], AND)):
            for packed, other in (parts, parts[::-1]):
                if (predicate := produced_by(packed, PACK)) and need & bit.get(other, 0):
                    return predicate[0]
        return None
