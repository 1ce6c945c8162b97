"""Which operations can see another thread's progress."""

from __future__ import annotations

from vgpu.ir.nodes import Access, Function, Kernel, Node, Op, Space
from vgpu.ir.ops import MEMORY
from vgpu.ir.simplify import used_nodes

_COMMUTING = frozenset({"add", "and", "or", "xor", "umin", "umax", "smin", "smax"})


def _access(op: Op) -> Access:
    return op.attr if isinstance(op.attr, Access) else op.attr.access


def polls(op: Op, used: set[Node]) -> bool:
    """Whether a loop around the operation may be waiting for another thread."""
    if op.code == "load":
        return _access(op).order != "weak" or _access(op).hint in ("cg", "cv")
    if op.code == "atomic":
        return op.results[0] in used
    return op.attr.function.polls if op.code == "native" else op.code in ("pause", "clock", "call", "fence")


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


def _commuting_kind(op: Op) -> object:
    """Atomics of one kind commute with each other. None for one that does not even do that."""
    access, operand = _access(op), op.args[2]
    if access.operation in ("inc", "dec"):  # only where they wrap at one limit
        is_fixed = type(operand.constant) is int or (operand.op and operand.op.code == "parameter")
        return (access.operation, operand) if is_fixed else None
    return (access.operation, access.bits) if access.operation in _COMMUTING else None


def depends_on_block_order(kernel: Kernel) -> bool:
    """Whether a kernel with no race could still give other bits if its blocks ran in another order."""
    kinds = set()
    for function in kernel.functions:
        used = used_nodes(function)
        for op in function.operations():
            if op.code == "host" or (op.code == "native" and op.attr.function.orders):
                return True
            if op.code not in MEMORY or _access(op).space not in (Space.GLOBAL, Space.GENERIC):
                continue
            if op.code == "atomic":
                kinds.add(None if op.results[0] in used else _commuting_kind(op))
            elif _access(op).order != "weak":
                return True
    return None in kinds or len(kinds) > 1
