"""Which values a thread still needs after each place where it can wait: what a merge of two strands must keep."""

from __future__ import annotations

from collections.abc import Iterable

from vgpu.ir.nodes import Block, Function, Node, Op
from vgpu.ir.ops import BARRIER, CALL, SYNC, Opcodes

_MERGING = Opcodes({SYNC, BARRIER, CALL})


def _without_constants(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.constant is None]


def live_after_waits(function: Function) -> dict[Op, set[Node]]:
    live_in: dict[Block, set[Node]] = {block: set() for block in function.blocks}
    found: dict[Op, set[Node]] = {}
    changed = True
    while changed:
        changed = False
        for block in reversed(function.blocks):
            live = set(_without_constants([block.condition] if block.condition else []))
            for target in block.targets:
                live |= live_in[target]
                live.update(_without_constants(phi.inputs[block] for phi in target.phis))
            for op in reversed(block.ops):
                live.difference_update(op.results)
                if op.code in _MERGING:
                    found[op] = live.copy()
                live.update(_without_constants(op.args))
            live.difference_update(phi.result for phi in block.phis)
            if len(live) > len(live_in[block]):
                live_in[block] = live
                changed |= block.loop is not None and block.loop.header is block
    return found
