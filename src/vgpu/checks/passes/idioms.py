"""The idioms that the race checks let through, where it takes a kernel's code to recognise them."""

from __future__ import annotations

from vgpu.ir.attributes import Atomic, MemoryOrder
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import ADD, ARRAY, ATOMIC, LOAD, PACK, PARAMETER, SUB, SYMBOL, TRUNC, ZEXT
from vgpu.ir.spaces import Space

_CONDITIONAL = (
    Atomic.EXCH,
    Atomic.CAS,
    Atomic.AND,
    Atomic.OR,
    Atomic.UMIN,
    Atomic.UMAX,
    Atomic.SMIN,
    Atomic.SMAX,
    Atomic.FMIN,
    Atomic.FMAX,
)


def _expression(node: Node, depth: int = 4) -> object:
    """Equal for addresses that are computed alike in different blocks."""
    op = node.op
    if depth and op is not None and op.code in (ADD, SUB, TRUNC, ZEXT, ARRAY, PARAMETER, SYMBOL):
        return op.code, op.attr, *(_expression(arg, depth - 1) for arg in op.args)
    return node if node.constant is None else node.constant


def _address(op: Op) -> tuple[object, int]:
    node, offset = op.args[1], 0
    while (parts := produced_by(node, ADD)) and isinstance(parts[1].constant, int):
        node, offset = parts[0], (offset + parts[1].constant) % (1 << node.bits)
    return _expression(node), offset


def reads_ahead_of_atomics(function: Function, used: set[Node]) -> set[Op]:
    """Plain loads that only look ahead of an atomic which checks again, as the first read of a CAS loop does.

    They are checked as if they were atomic.
    """
    ahead: set[object] = set()
    found = set()
    for op in reversed(list(function.operations())):
        if op.code is ATOMIC and (op.access.operation in _CONDITIONAL or op.results[0] in used):
            ahead.add(_address(op))
        elif op.code is LOAD and ahead and _address(op) in ahead:
            found.add(op)
    return found


def polls_flags_together(function: Function) -> bool:
    """Whether a warp polls flags together, as in a single-pass scan.

    An algorithm of that kind that works in place stores some elements onto themselves while the next tile reads them.
    So its stores get `Trait.IGNORES_REWRITES`.
    """
    polling, voting = set(), set()
    for block in filter(lambda block: block.loop, function.blocks):
        for op in block.ops:
            if (
                op.code is LOAD
                and op.access.order is not MemoryOrder.WEAK
                and op.access.space in (Space.GLOBAL, Space.GENERIC)
            ):
                polling.add(block.loop)
            elif op.code is PACK:
                voting.add(block.loop)
    return bool(polling & voting)
