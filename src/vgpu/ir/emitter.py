"""Appends operations to a block, folding constants and reusing equal operations as it goes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from vgpu.ir.folding import COMMUTATIVE, IGNORE_NAN_BITS, evaluate, identity, produced_by
from vgpu.ir.module import Source
from vgpu.ir.nodes import Block, Node, Op, resolved
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import CANONICAL


class Emitter:
    """Works on untyped nodes. Passes use it directly; front ends use the `Builder` on top of it."""

    def __init__(self, warp_size: int) -> None:
        self.warp_size = warp_size
        self.block = Block()
        self.source: Source | None = None
        self._constants: dict[tuple[int, int | tuple[int, ...]], Node] = {}
        self._known: dict[tuple[Hashable, ...], Node] = {}

    def enter(self, block: Block) -> None:
        self.block = block
        self._known = {}

    def rewrite(self, block: Block) -> list[Op]:
        """Empties a block and enters it. The caller puts back what it keeps with `append`."""
        ops, block.ops = block.ops, []
        self.enter(block)
        return ops

    def append(self, op: Op) -> None:
        self.block.ops.append(op)

    def literal(self, bits: int, value: int | tuple[int, ...]) -> Node:
        mask = (1 << bits) - 1
        if isinstance(value, int):
            value = int(value) & mask
        else:
            value = tuple(lane & mask for lane in value)
            if value.count(value[0]) == len(value):
                value = value[0]
        node = self._constants.get((bits, value))
        if node is None:
            node = self._constants[bits, value] = Node(bits, None, value)
        return node

    def pure(self, code: Opcode, bits: int, args: Sequence[Node], attr: Hashable = None) -> Node:
        """Emits one of `ops.PURE`, or gives a node that equals it."""
        if args:
            if code in IGNORE_NAN_BITS:
                args = [self._without_canonical(arg) for arg in args]
            elif code in COMMUTATIVE and args[0].constant is not None:
                args = (args[1], args[0])
            if args[0].constant is not None and all(arg.constant is not None for arg in args):
                value = evaluate(code, bits, args, attr, self.warp_size)
                if value is not None:
                    return self.literal(bits, value)
            same = identity(code, bits, args)
            if isinstance(same, int):
                return self.literal(bits, same)
            if same is not None:
                return resolved(same)
        key = (code, bits, attr, *args)
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = self.effect(code, (bits,), args, attr)[0]
        return node

    def effect(
        self, code: Opcode, result_bits: Sequence[int], args: Sequence[Node], attr: Hashable = None
    ) -> Sequence[Node]:
        """Emits any operation as it is."""
        op = Op(code, args, attr, self.source)
        op.results = results = []
        for bits in result_bits:
            result = Node(bits, op)
            result.block = self.block
            results.append(result)
        self.block.ops.append(op)
        return op.results

    def _without_canonical(self, node: Node) -> Node:
        inner = produced_by(node, CANONICAL)
        return resolved(inner[0]) if inner else node
