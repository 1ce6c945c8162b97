"""Which operations can see another thread's progress."""

from __future__ import annotations

from vgpu.ir.addressing import Addressing, Placement
from vgpu.ir.attributes import Access, Atomic, MemoryOrder, NativeCall
from vgpu.ir.nodes import Function, Kernel, Node, Op
from vgpu.ir.ops import ATOMIC, CALL, CLOCK, FENCE, HOST, LOAD, MEMORY, NATIVE, PARAMETER, PAUSE, Opcodes
from vgpu.ir.simplify import used_nodes
from vgpu.ir.spaces import Space

_ALWAYS_POLL = Opcodes({PAUSE, CLOCK, CALL, FENCE})


def _access(op: Op) -> Access:
    """Before or after the passes that wrap it."""
    return op.attr.access if isinstance(op.attr, Addressing | Placement) else op.access


def polls(op: Op, used: set[Node]) -> bool:
    """Whether a loop around the operation may be waiting for another thread."""
    if op.code is LOAD:
        access = _access(op)
        return access.order is not MemoryOrder.WEAK or access.hint.sees_other_blocks
    if op.code is ATOMIC:
        return op.results[0] in used
    if op.code is NATIVE:
        return op.attribute(NativeCall).function.polls
    return op.code in _ALWAYS_POLL


def polling_loops(function: Function) -> set[int]:
    """The indices of the latches of the loops that poll."""
    used, latches = used_nodes(function), set()
    for block in function.blocks:
        loop = block.loop
        if loop is not None and any(polls(op, used) for op in block.ops):
            while loop is not None:
                latches.add(loop.latch.index)
                loop = loop.parent
    return latches


def _commuting_kind(op: Op) -> tuple[Atomic, Node | int] | None:
    """Atomics of one kind commute with each other. None for one that does not even do that."""
    access, operand = _access(op), op.args[2]
    if access.operation in (Atomic.INC, Atomic.DEC):  # only where they wrap at one limit
        is_fixed = type(operand.constant) is int or (operand.op and operand.op.code is PARAMETER)
        return (access.operation, operand) if is_fixed else None
    return (access.operation, access.bits) if access.operation.commutes else None


def depends_on_block_order(kernel: Kernel) -> bool:
    """Whether a kernel with no race could still give other bits if its blocks ran in another order."""
    kinds = set()
    for function in kernel.functions:
        used = used_nodes(function)
        for op in function.operations():
            if op.code is HOST or (op.code is NATIVE and op.attribute(NativeCall).function.orders):
                return True
            if op.code not in MEMORY or _access(op).space not in (Space.GLOBAL, Space.GENERIC):
                continue
            if op.code is ATOMIC:
                kinds.add(None if op.results[0] in used else _commuting_kind(op))
            elif _access(op).order is not MemoryOrder.WEAK:
                return True
    return None in kinds or len(kinds) > 1
