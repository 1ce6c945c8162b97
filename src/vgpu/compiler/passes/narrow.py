"""Does in 32 bits the arithmetic of which only the low half is ever read, as in PTX's addresses of local memory."""

from __future__ import annotations

from collections.abc import Iterable

from vgpu.ir.emitter import Emitter
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import ADD, AND, MUL, OR, SELECT, SHL, SUB, TRUNC, XOR, Opcodes
from vgpu.ir.simplify import remove_unused

_FROM_LOW_BITS = Opcodes({ADD, SUB, MUL, AND, OR, XOR, SELECT})  # no high bit of an operand reaches a lower one


def narrow_values(function: Function, warp_size: int) -> None:
    narrow = _only_read_low(function)
    if not narrow:
        return
    emitter = Emitter(warp_size)

    def low_half(node: Node) -> Node:
        return node if node in narrow or node.bits < 64 else emitter.pure(TRUNC, 32, (node,))

    for node in narrow:
        node.bits = 32
    for block in function.blocks:
        for op in emitter.rewrite(block):
            emitter.source = op.source
            if op.code is TRUNC and op.args[0] in narrow and op.results[0].bits == 32:
                op.results[0].replacement = op.args[0]
            elif op.results and op.results[0] in narrow:
                op.args = [low_half(arg) for arg in op.args]
            emitter.append(op)
        for phi in (phi for target in block.targets for phi in target.phis if phi.result in narrow):
            phi.inputs[block] = low_half(phi.inputs[block])
    remove_unused(function)


def _can_narrow(op: Op) -> bool:
    if op.code is SHL:
        return op.results[0].bits == 64 and isinstance(op.args[1].constant, int) and op.args[1].constant < 32
    return op.code in _FROM_LOW_BITS and op.results[0].bits == 64


def _only_read_low(function: Function) -> set[Node]:
    made_from: dict[Node, Iterable[Node]] = {}
    whole: list[Node] = []
    for block in function.blocks:
        made_from.update((phi.result, phi.inputs.values()) for phi in block.phis if phi.result.bits == 64)
        for op in block.ops:
            if _can_narrow(op):
                made_from[op.results[0]] = op.args
            elif op.code is not TRUNC:
                whole += op.args
    while whole:
        whole += made_from.pop(whole.pop(), ())
    return set(made_from)
