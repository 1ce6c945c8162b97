"""Finds each value's shape, and the blocks at which other lanes may be waiting while a block runs.

Blocks run in the function's order. Lanes that branch ahead wait until the order reaches them, so they meet again
at the first block that they share. The two answers depend on each other: a branch splits the lanes unless its condition
is uniform, and a phi is a plain vector if lanes can reach it at different times.
"""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

from vgpu.ir.attributes import NativeCall
from vgpu.ir.block_sets import NO_BLOCKS, BlockSet
from vgpu.ir.linear import SerialLoop
from vgpu.ir.nodes import Block, Function, Node, Op
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ACTIVE, BARRIER, CLOCK, ELEMENTWISE, FIRST, INPUTS, LOAD, NATIVE, PACK, PERMUTE, SERIAL, SYNC
from vgpu.ir.shapes import Shape, Shapes, common_shape, scalar_shape
from vgpu.ir.spaces import Space

ShapeOf = dict[Node, Shape | None]

_PLACEHOLDERS = {bits: Node(bits) for bits in (1, 8, 16, 32, 64)}
_ALWAYS_UNIFORM = INPUTS | {PACK, ACTIVE, FIRST, CLOCK, BARRIER}


def ends_thread(block: Block) -> bool:
    """Lanes that go to such a block can exit at once, and need not wait for it."""
    return not block.targets and not block.ops


def analyse(function: Function, warp_size: int) -> ShapeOf:
    """Sets `Block.waiting`. Gives the shapes, whose bases are placeholders, of the results of operations and phis."""
    return _Analysis(function, warp_size).run()


def is_uniform_result(op: Op, index: int, shapes: Sequence[Shape | None]) -> bool:
    """For operations that are not elementwise."""
    if op.code is LOAD:
        address = shapes[1]
        return address is not None and address.uniform and op.access.space not in (Space.LOCAL, Space.GENERIC)
    if op.code is PERMUTE:
        return any(shape is not None and shape.uniform for shape in shapes)
    if op.code is SYNC:
        return index == 0
    if op.code is SERIAL:
        return op.attribute(SerialLoop).uniform[index]
    if op.code is NATIVE:
        return index == op.attribute(NativeCall).result_rows
    return op.code in _ALWAYS_UNIFORM


class _Analysis:
    def __init__(self, function: Function, warp_size: int) -> None:
        self._blocks = function.blocks
        self._rules = Shapes(warp_size, self._placeholder, lambda bits, _: _PLACEHOLDERS[bits])
        self._constants: dict[Node, Shape] = {}
        self._shapes: ShapeOf = {}
        rules = self._rules
        # With placeholders for bases, the same few cases keep coming.
        self._apply = functools.cache(lambda code, bits, attr, *shapes: rules.apply(code, bits, shapes, attr))
        self._changed = True

    @staticmethod
    def _placeholder(code: Opcode, bits: int, args: Sequence[Node], attr: Hashable) -> Node:
        return _PLACEHOLDERS[bits]

    def run(self) -> ShapeOf:
        for block in self._blocks:
            block.waiting = NO_BLOCKS
        while self._changed:
            self._changed = False
            for block in self._blocks:
                for op in block.ops:
                    self._visit(op)
                self._leave(block)
        return self._shapes

    def _shape(self, node: Node) -> Shape | None:
        if node.constant is None:
            return self._shapes.get(node)
        if node not in self._constants:
            self._constants[node] = self._rules.of_constant(node.bits, node.constant)
        return self._constants[node]

    def _visit(self, op: Op) -> None:
        known = self._shapes
        shapes = [known.get(arg) if arg.constant is None else self._shape(arg) for arg in op.args]
        if op.code in ELEMENTWISE:
            result = op.results[0]
            known[result] = None if None in shapes else self._apply(op.code, result.bits, op.attr, *shapes)
            return
        for index, result in enumerate(op.results):
            is_uniform = is_uniform_result(op, index, shapes)
            self._shapes[result] = scalar_shape(_PLACEHOLDERS[result.bits], op.attr) if is_uniform else None

    def _leave(self, block: Block) -> None:
        waiting = block.waiting
        targets = [target for target in block.targets if not ends_thread(target)]
        condition = self._shape(block.condition) if block.condition else None
        diverges = len(targets) == 2 and (condition is None or not condition.uniform)
        # The waiting lanes run next if this block is skipped or if its lanes all exit.
        self._run_first_of(waiting, block)
        for target in targets:
            self._enter(target, block)
            if target.index <= block.index:
                self._add_waiting(target, waiting, block)
            elif not diverges:
                self._run_first_of(waiting.with_index(target.index), block)
        if diverges:
            near, far = sorted(target.index for target in targets)
            with_far = waiting.with_index(far)
            self._run_first_of(with_far.with_index(near), block)
            self._run_first_of(with_far, block)

    def _run_first_of(self, blocks: BlockSet, current: Block) -> None:
        if blocks:
            self._add_waiting(self._blocks[blocks.first()], blocks.without_first(), current)

    def _add_waiting(self, block: Block, waiting: BlockSet, current: Block) -> None:
        merged = block.waiting.union(waiting)
        if merged is not block.waiting:
            block.waiting = merged
            self._changed |= block.index <= current.index

    def _enter(self, target: Block, source: Block) -> None:
        others_wait_there = target.index in source.waiting
        for phi in target.phis:
            result = phi.result
            shape = None if others_wait_there else self._shape(phi.inputs[source])
            if result in self._shapes:
                before = self._shapes[result]
                shape = common_shape(before, shape)
                if (shape and shape.structure) != (before and before.structure):
                    self._changed |= target.index <= source.index
            elif shape is not None:
                shape = common_shape(shape, shape)
            self._shapes[result] = shape
