"""Rewrites a function so that every node is either one scalar for the warp or a plain vector."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from vgpu.ir.addressing import Addressing
from vgpu.ir.attributes import LaneComparison, Relation
from vgpu.ir.divergence import ShapeOf, analyse, ends_thread, is_uniform_result
from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Block, Function, Node, Op, Phi
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    AND,
    COMPARE_LANES,
    ELEMENTWISE,
    FIRST,
    ICMP,
    MEMORY,
    NOTE,
    OR,
    PACK,
    PERMUTE,
    PURE,
    SELECT,
    STORE,
    SUB,
    UNPACK,
    XOR,
)
from vgpu.ir.shapes import Shape, Shapes, low_bits, scalar_shape
from vgpu.ir.simplify import remove_unused
from vgpu.ir.spaces import Space

_SAME_FOR_ALL_LANES = (Space.GLOBAL, Space.SHARED)  # where one address is one place for every lane
_MOST_OFFSET_BITS = 6  # of a comparison that becomes a table, which has an entry for each offset


def scalarize(function: Function, warp_size: int) -> None:
    _Rewriter(function, warp_size, analyse(function, warp_size)).run()
    remove_unused(function)


class _Rewriter(Emitter):
    def __init__(self, function: Function, warp_size: int, analysed: ShapeOf) -> None:
        super().__init__(warp_size)
        self._function = function
        self._analysed = analysed
        self._rules = Shapes(warp_size, self._emit, self.literal)
        self._new: dict[Node, Shape | Node] = {node: node for node in function.parameters}
        self._phis: dict[Block, list[tuple[Phi, list[Phi]]]] = {}

    def run(self) -> None:
        for block in self._function.blocks:
            self._phis[block] = [(phi, self._split_phi(phi, block)) for phi in block.phis]
            block.phis = [part for _, parts in self._phis[block] for part in parts]
        for block in self._function.blocks:
            for op in self.rewrite(block):
                self.source = op.source
                self._rewrite(op)
            if block.condition is not None:
                block.condition = self._whole(block.condition)
            for target in block.targets:
                if not ends_thread(target):
                    self._feed_phis(target)

    def _emit(self, code: Opcode, bits: int, args: Sequence[Node], attr: Hashable = None) -> Node:
        node = self.pure(code, bits, args, attr)
        if node.op is not None and node.op.code in ELEMENTWISE:
            node.uniform = all(arg.uniform for arg in node.op.args)
        return node

    def _split_phi(self, phi: Phi, block: Block) -> list[Phi]:
        old = self._analysed.get(phi.result)
        if old is not None and old.constant is not None:
            self._new[phi.result] = self._rules.of_constant(phi.result.bits, old.constant)
            return []
        nodes = [Node(part.bits) for part in (old.bases + old.rooms if old else [phi.result])]
        for node in nodes:
            node.block, node.uniform = block, old is not None
        if old is None:
            self._new[phi.result] = nodes[0]
        else:
            groups = len(old.bases)
            self._new[phi.result] = old._replace(bases=tuple(nodes[:groups]), rooms=tuple(nodes[groups:]))
        return [Phi(node) for node in nodes]

    def _feed_phis(self, target: Block) -> None:
        for phi, parts in self._phis[target]:
            value, wanted = phi.inputs[self.block], self._analysed.get(phi.result)
            if wanted is None:
                parts[0].inputs[self.block] = self._whole(value)
            elif parts:
                shape = self._shape(value)
                assert shape is not None
                shape = shape.in_groups(len(wanted.bases))
                for part, node in zip(parts, shape.bases + shape.rooms, strict=True):
                    part.inputs[self.block] = node

    def _shape(self, node: Node) -> Shape | None:
        if node.constant is not None and node not in self._new:
            self._new[node] = self._rules.of_constant(node.bits, node.constant)
        new = self._new[node]
        return new if isinstance(new, Shape) else None

    def _whole(self, node: Node) -> Node:
        """One node for the value: a scalar if it is uniform, else a vector, rebuilt in each block that needs it."""
        shape = self._shape(node)
        if shape is None:
            vector = self._new[node]
            assert isinstance(vector, Node)
            return vector
        bits = node.bits
        if shape.constant is not None:
            return self.literal(bits, shape.constant)
        whole = self._by_group(shape.bases)
        if shape.offsets:
            whole = self._emit(ADD, bits, (whole, self.literal(bits, shape.offsets)))
        if shape.wrap:
            wrapped = self._emit(
                ICMP, 1, (self.literal(32, shape.wrap.offsets), self._by_group(shape.rooms)), Relation.UGT
            )
            drop = self._emit(SELECT, 64, (wrapped, self.literal(64, shape.wrap.scale << 32), self.literal(64, 0)))
            whole = self._emit(SUB, 64, (whole, drop))
        return whole

    def _by_group(self, scalars: tuple[Node, ...]) -> Node:
        whole, size = scalars[0], self.warp_size // len(scalars)
        for group, scalar in enumerate(scalars[1:], 1):
            later = self.literal(1, tuple(int(lane >= group * size) for lane in range(self.warp_size)))
            whole = self._emit(SELECT, scalar.bits, (later, scalar, whole))
        return whole

    def _rewrite(self, op: Op) -> None:
        shapes = [self._shape(arg) for arg in op.args]
        if op.code in ELEMENTWISE:
            result = op.results[0]
            shape = self._rules.apply(op.code, result.bits, shapes, op.attr)
            self._new[result] = shape or self._as_mask(op, shapes) or self._as_vector(op)
            return
        if op.code is NOTE:
            return
        attr = op.attr
        if op.code in MEMORY:
            args, attr = self._memory_operands(op)
        else:
            args = [self._whole(arg) for arg in op.args]
        if op.code is UNPACK:
            args = [self._first(args[0])]
        if op.code in (PERMUTE, FIRST) and args[0].uniform:
            nodes = args[:1]
        elif op.code in PURE:
            nodes = [self.pure(op.code, op.results[0].bits, args, attr)]
        else:
            nodes = list(self.effect(op.code, [result.bits for result in op.results], args, attr))
        for index, (old, node) in enumerate(zip(op.results, nodes, strict=True)):
            uniform = is_uniform_result(op, index, shapes)
            node.uniform |= uniform
            self._new[old] = scalar_shape(node, op.attr) if uniform else node

    def _as_vector(self, op: Op) -> Node:
        return self._emit(op.code, op.results[0].bits, [self._whole(arg) for arg in op.args], op.attr)

    def _as_mask(self, op: Op, shapes: list[Shape | None]) -> Node | None:
        """Works out a predicate such as `i < n` as the bits of one scalar."""
        if op.results[0].bits != 1:
            return None
        if op.code in (AND, OR, XOR):
            nodes = [self._whole(arg) for arg in op.args]
            if not all(node.uniform or node.constant or produced_by(node, UNPACK) for node in nodes):
                return None
            return self.pure(UNPACK, 1, (self._emit(op.code, self.warp_size, [self._packed(n) for n in nodes]),))
        lanes, limit = shapes[0], shapes[-1]
        if op.code is not ICMP or lanes is None or limit is None or op.args[0].bits > 32:
            return None
        relation = op.attribute(Relation)
        if lanes.uniform:
            lanes, limit, relation = limit, lanes, relation.swapped
        used = low_bits(lanes)
        if not limit.uniform or len(lanes.bases) > 1 or used is None or used > _MOST_OFFSET_BITS:
            return None
        comparison = LaneComparison(relation, lanes.offsets)
        mask = self.pure(COMPARE_LANES, self.warp_size, (lanes.bases[0], limit.bases[0]), comparison)
        mask.uniform = True
        return self.pure(UNPACK, 1, (mask,))

    def _packed(self, predicate: Node) -> Node:
        mask = self.pure(PACK, self.warp_size, (predicate,))
        mask.uniform = True
        return mask

    def _memory_operands(self, op: Op) -> tuple[list[Node], Addressing]:
        guard, shape = self._whole(op.args[0]), self._shape(op.args[1])
        values = [self._whole(arg) for arg in op.args[2:]]
        if shape is None:
            return [guard, self._whole(op.args[1]), *values], Addressing(op.access)
        if op.code is STORE and shape.uniform and guard.constant == 1 and op.access.space in _SAME_FOR_ALL_LANES:
            values = [self._first(value) for value in values]
        aligned = 1 << shape.zeros >= op.access.required_alignment
        addressing = Addressing(
            op.access, groups=len(shape.bases), offsets=shape.offsets, wrap=shape.wrap, aligned=aligned
        )
        return [guard, *shape.bases, *shape.rooms, *values], addressing

    def _first(self, value: Node) -> Node:
        if not value.uniform:
            (value,) = self.effect(FIRST, (value.bits,), (value,))
            value.uniform = True
        return value
