"""Turns variables into SSA values, with a phi wherever a value leaves a loop."""

from __future__ import annotations

import bisect
import operator
from collections import defaultdict
from collections.abc import Hashable

from vgpu.ir.emitter import Emitter
from vgpu.ir.nodes import Block, Function, Node, Phi, resolved

_index = operator.attrgetter("index")


def stays_in_loop(node: Node, block: Block) -> bool:
    """Whether using a value in a block keeps it inside the loop that made it."""
    loop = node.block.loop if node.block else None
    return loop is None or block in loop


class Variables:
    def __init__(self) -> None:
        self._last: defaultdict[Hashable, dict[Block, Node]] = defaultdict(dict)  # at the end of each block
        self._writers: defaultdict[Hashable, list[Block]] = defaultdict(list)
        self._open: list[tuple[Hashable, Node]] = []  # values at the start of a block, not yet traced

    def write(self, block: Block, variable: Hashable, node: Node) -> None:
        self._last[variable][block] = node
        writers = self._writers[variable]
        if not writers or writers[-1] is not block:
            writers.append(block)

    def read(self, block: Block, variable: Hashable, bits: int) -> Node:
        last = self._last[variable]
        node = last.get(block)
        if node is None:
            node = last[block] = Node(bits)
            node.block = block
            self._open.append((variable, node))
        elif node.bits != bits:
            raise TypeError(f"{variable} holds {node.bits} bits, not {bits}")
        return node

    def connect(self, function: Function, emitter: Emitter) -> None:
        reachable = set(function.blocks)
        in_order: dict[Hashable, list[Block]] = {}  # each variable's writers
        while self._open:
            variable, node = self._open.pop()
            block = node.block
            if block is None or block not in reachable:
                continue
            writers = self._writers[variable]
            if not writers or not block.predecessors:
                node.replacement = emitter.literal(node.bits, 0)
                continue
            # Most variables are written once, and need no walk through the blocks between.
            writer = writers[0]
            if len(writers) == 1 and writer is not block and writer in reachable and writer.dominates(block):
                written = self.read(writer, variable, node.bits)
                if written.constant is not None or writer.loop is None or block in writer.loop:
                    node.replacement = written
                    continue
            if variable not in in_order:
                in_order[variable] = sorted(reachable.intersection(writers), key=_index)
            if earlier := _first_holder(block, in_order[variable]):
                node.replacement = self.read(earlier, variable, node.bits)
                continue
            phi = Phi(node)
            phi.inputs = {source: self.read(source, variable, node.bits) for source in block.predecessors}
            block.phis.append(phi)
        remove_trivial_phis(function)


def _first_holder(block: Block, writers: list[Block]) -> Block | None:
    """The earliest dominator at whose end a variable has the value that it has at the start of this block."""
    place = bisect.bisect_left(writers, block.index, key=_index)
    first = _past_loops(writers[place - 1], block) if place else 0
    if place < len(writers):
        loop = block.loop
        while loop is not None and writers[place] not in loop:
            loop = loop.parent
        first = max(first, loop.header.index if loop else 0)  # where the value from the last iteration comes in
    while (holder := block.first_dominator_from(first)) is not block:
        first = _past_loops(holder, block)
        if first == holder.index:
            return holder
    return None


def _past_loops(start: Block, block: Block) -> int:
    """The first index from `start` on that is past every loop which holds `start` but not `block`."""
    index, loop = start.index, start.loop
    while loop is not None and block not in loop:
        index, loop = loop.latch.index + 1, loop.parent
    return index


def remove_trivial_phis(function: Function) -> None:
    changed = True
    while changed:
        changed = False
        for block in function.blocks:
            if block.phis:
                kept = [phi for phi in block.phis if not _replace_if_trivial(phi, block)]
                changed |= len(kept) < len(block.phis)
                block.phis = kept


def _replace_if_trivial(phi: Phi, block: Block) -> bool:
    only = None
    for node in phi.inputs.values():
        node = resolved(node)
        if node is not phi.result and node is not only:
            if only is not None:
                return False
            only = node
    if only is None or not stays_in_loop(only, block):
        return False
    phi.result.replacement = only
    return True
