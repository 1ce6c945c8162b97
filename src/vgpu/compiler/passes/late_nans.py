"""Makes a NaN the card's once, after a loop, where the loop would do it on every turn in case that is its last."""

from __future__ import annotations

from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import produced_by, without_canonical
from vgpu.ir.nodes import Function, Node, Phi
from vgpu.ir.ops import CANONICAL
from vgpu.ir.simplify import remove_unused


def delay_nans(function: Function, warp_size: int) -> None:
    emitter, changed = Emitter(warp_size), False
    for block in function.blocks:
        if not any(source.loop is not None and block not in source.loop for source in block.predecessors):
            continue
        ops = emitter.rewrite(block)
        for phi in block.phis:
            changed |= _move_past(phi, emitter)
        block.ops += ops
    if changed:
        remove_unused(function)


def _move_past(phi: Phi, emitter: Emitter) -> bool:
    makers = [value.op for value in phi.inputs.values() if value.op and produced_by(value, CANONICAL)]
    if len(makers) < len(phi.inputs) or len({op.attr for op in makers}) != 1:
        return False
    old, phi.result = phi.result, Node(phi.result.bits)
    phi.result.block, emitter.source = emitter.block, makers[0].source
    phi.inputs = {source: without_canonical(value) for source, value in phi.inputs.items()}
    old.replacement = emitter.pure(CANONICAL, old.bits, (phi.result,), makers[0].attr)
    return True
