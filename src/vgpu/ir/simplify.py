"""Folds what became known once variables were traced, joins straight runs of blocks, and drops unused work."""

from __future__ import annotations

from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import IGNORE_NAN_BITS, produced_by
from vgpu.ir.nodes import Block, Function, Node, resolved
from vgpu.ir.ops import CANONICAL, FIRST, PURE, REMOVABLE
from vgpu.ir.ordering import renumber
from vgpu.ir.ssa import remove_trivial_phis


def simplify(function: Function, emitter: Emitter) -> None:
    _join_blocks(function)
    for block in function.blocks:
        _refold(block, emitter)
    remove_trivial_phis(function)
    remove_unused(function)
    if _drop_canonical_from_phis(function):
        remove_unused(function)


def _drop_canonical_from_phis(function: Function) -> bool:
    """A phi that only float operations read, such as a sum in a loop, needs no canonical NaN."""
    phis = {phi.result: phi for block in function.blocks for phi in block.phis}
    if not any(produced_by(value, CANONICAL) for phi in phis.values() for value in phi.inputs.values()):
        return False
    pending = [arg for op in function.operations() if op.code not in IGNORE_NAN_BITS for arg in op.args if arg in phis]
    while pending:
        if phi := phis.pop(pending.pop(), None):
            pending += phi.inputs.values()
    for phi in phis.values():
        for source, value in phi.inputs.items():
            inner = produced_by(value, CANONICAL)
            if inner and inner[0].block and inner[0].block.loop is source.loop:
                phi.inputs[source] = inner[0]
    return True


def _join_blocks(function: Function) -> None:
    kept: list[Block] = []
    for block in function.blocks:
        previous = kept[-1] if kept else None
        is_latch = block.loop is not None and block.loop.latch is block
        straight = previous and previous.targets == [block] and len(block.predecessors) == 1
        if not previous or not straight or is_latch or block.phis or block is function.returns:
            kept.append(block)
            continue
        previous.ops += block.ops
        previous.instructions += block.instructions
        previous.condition, previous.targets, previous.source = block.condition, block.targets, block.source
        for op in block.ops:
            for result in op.results:
                result.block = previous
        for target in block.targets:
            for phi in target.phis:
                phi.inputs[previous] = phi.inputs.pop(block)
    function.blocks = kept
    renumber(function)


def _refold(block: Block, emitter: Emitter) -> None:
    ops, block.ops = block.ops, []
    Emitter.enter(emitter, block)
    for op in ops:
        changed = op.apply_replacements()
        if changed and op.code in PURE:
            emitter.source = op.source
            op.results[0].replacement = emitter.pure(op.code, op.results[0].bits, op.args, op.attr)
        elif op.code is FIRST and op.args[0].uniform:
            op.results[0].replacement = op.args[0]
        else:
            block.ops.append(op)


def remove_unused(function: Function) -> None:
    """Also applies every `Node.replacement`, so a pass that set some ends with this."""
    used: set[Node] = set()
    phis = {phi.result: phi for block in function.blocks for phi in block.phis}
    pending: list[Node] = []
    for block in function.blocks:
        if block.condition is not None:
            block.condition = resolved(block.condition)
            pending.append(block.condition)
        for op in block.ops:
            for arg in op.args:
                if arg.replacement is not None:
                    op.apply_replacements()
                    break
            if op.code not in REMOVABLE:
                pending += op.args
    while pending:
        node = pending.pop()
        if node in used:
            continue
        used.add(node)
        if node.op is not None:
            pending += node.op.args
        elif phi := phis.get(node):
            phi.inputs = {source: resolved(value) for source, value in phi.inputs.items()}
            pending += phi.inputs.values()
    for block in function.blocks:
        block.phis = [phi for phi in block.phis if phi.result in used]
        block.ops = [op for op in block.ops if op.code not in REMOVABLE or op.results[0] in used]


def used_nodes(function: Function) -> set[Node]:
    used: set[Node] = set()
    for block in function.blocks:
        for op in block.ops:
            used.update(op.args)
        for phi in block.phis:
            used.update(phi.inputs.values())
        if block.condition is not None:
            used.add(block.condition)
    return used
