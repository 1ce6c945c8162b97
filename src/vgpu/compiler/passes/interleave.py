"""Lays out local memory with the lanes side by side, so that one index for the whole warp is one vector access.

Everything else expects a thread's local memory in one piece, so this is only for kernels that let no pointer to it out.
"""

from __future__ import annotations

from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Kernel, Node, Op
from vgpu.ir.ops import ADD, ATOMIC, LOAD, MEMORY, NATIVE, STORE, TRUNC, ZEXT
from vgpu.ir.simplify import simplify
from vgpu.ir.spaces import WINDOWS, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import S32, U32, join

_FARTHEST = 1 << 21  # wild addresses are clamped to this, so that scaling them cannot wrap back into bounds


def interleave_locals(kernel: Kernel) -> int:
    """Gives how many bytes of a lane stay together, or 0 where the layout stays as it is."""
    function, *called = kernel.functions
    if called:
        return 0
    accesses = {op for op in function.operations() if op.code in MEMORY and op.access.space == Space.LOCAL}
    if not accesses or any(map(_may_leak, function.operations())):
        return 0
    if any(_is_window(node) for block in function.blocks for phi in block.phis for node in phi.inputs.values()):
        return 0
    unit = max(4 if _can_go_in_words(op) else op.access.size for op in accesses)
    if unit.bit_count() != 1 or function.local_bytes % unit or any(op.access.alignment for op in accesses):
        return 0
    b = Builder(kernel.warp_size)
    for block in function.blocks:
        for op in b.rewrite(block):
            b.source = op.source
            if op.attr is Special.LOCAL_BASE:
                op.results[0].replacement = b.literal(32, 0)  # the kernel's own frame is the only one
            elif op not in accesses:
                b.append(op)
            elif op.access.size > unit:
                _in_words(b, op, unit)
            else:
                op.args = (op.args[0], _interleaved_address(b, op.args[1], unit), *op.args[2:])
                op.attr = op.access._replace(space=Space.INTERLEAVED)
                b.append(op)
    simplify(function, b)
    return unit


def _is_window(node: Node) -> bool:
    return isinstance(node.constant, int) and abs(node.constant - WINDOWS[Space.LOCAL]) < 1 << 31


def _may_leak(op: Op) -> bool:
    return op.code is NATIVE or any(map(_is_window, op.args))


def _can_go_in_words(op: Op) -> bool:
    """Only an access that is known to be aligned can go in words, or we would miss that it is not."""
    node, offset = op.args[1], 0
    while terms := produced_by(node, TRUNC) or produced_by(node, ZEXT) or produced_by(node, ADD):
        added = terms[1].constant if len(terms) == 2 else 0
        if not isinstance(added, int):
            return False
        node, offset = terms[0], offset + added
    if isinstance(node.constant, int):
        offset += node.constant
    elif node.op is None or node.op.attr is not Special.LOCAL_BASE:
        return False
    return op.code is not ATOMIC and op.access.bits >= 32 and offset % op.access.size == 0


def _interleaved_address(b: Builder, address: Node, unit: int) -> Node:
    clamped = b.value(address, S32).min(_FARTHEST).max(-_FARTHEST).unsigned
    return ((clamped & -unit) * b.warp_size + (clamped & (unit - 1)) + b.lane() * unit).node


def _in_words(b: Builder, op: Op, unit: int) -> None:
    access, guard = op.access._replace(space=Space.INTERLEAVED, bits=32, count=1), op.args[0]
    places = [
        _interleaved_address(b, (b.value(op.args[1]) + offset).node, unit) for offset in range(0, op.access.size, 4)
    ]
    if op.code is STORE:
        words = [word for value in op.args[2:] for word in b.value(value).split(U32)]
        for place, word in zip(places, words, strict=True):
            b.effect(STORE, (), (guard, place, word.node), access)
        return
    words = [b.value(b.effect(LOAD, (32,), (guard, place), access)[0]) for place in places]
    each = op.access.bits // 32
    for index, result in enumerate(op.results):
        result.replacement = join(*words[index * each : (index + 1) * each]).node
