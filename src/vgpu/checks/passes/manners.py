"""Tells from a function's code what each of its volatile and atomic accesses is for."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator

from vgpu.checks.passes.idioms import address_of
from vgpu.checks.passes.probes import where
from vgpu.checks.passes.waits import WaitLoop
from vgpu.checks.runtime.codes import Manner
from vgpu.ir.attributes import MemoryOrder
from vgpu.ir.effects import only_observes
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import AND, ATOMIC, CALL, ICMP, LOAD, MEMORY, PURE, RESIZES, STORE, SYNC
from vgpu.ir.spaces import Space


def _is_strong_read(op: Op) -> bool:
    return op.code is ATOMIC or (op.code is LOAD and op.access.order is not MemoryOrder.WEAK)


def _may_be_variable(op: Op) -> bool:
    return op.code in (LOAD, STORE) and op.access.space in (Space.SHARED, Space.LOCAL, Space.GENERIC)


def _reads_behind(values: Iterable[Node], function: Function) -> Iterator[Op]:
    """The strong reads from which values are computed."""
    phis = {phi.result: phi for block in function.blocks for phi in block.phis}
    pending, seen = list(values), set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if node in phis:
            pending += phis[node].inputs.values()
        elif node.op and _is_strong_read(node.op):
            yield node.op
        elif node.op and (node.op.code in PURE or node.op.code is SYNC):
            pending += node.op.args


def _polls_of(function: Function, loop: WaitLoop) -> list[Op]:
    """The reads that decide whether a loop ends, and those ahead of it that give it their first values."""
    loop.trace_ending()
    if any(_may_be_variable(op) or op.code is CALL for op in loop.deciding):  # as when one thread polls for its block
        for block in loop.blocks:
            if stores := [op for op in block.ops if op.code is STORE and _may_be_variable(op)]:
                loop.follow(block, [arg for op in stores for arg in op.args])
    polls = list(filter(_is_strong_read, loop.deciding))
    first_values = (value for phi in loop.state for block, value in phi.inputs.items() if block not in loop.loop)
    return [*polls, *_reads_behind(first_values, function)] if polls else []


def _waiting_reads(function: Function, reads: list[Op]) -> set[Op]:
    polls: list[Op] = []
    for loop in dict.fromkeys(block.loop for block in function.blocks if block.loop):
        wait = WaitLoop(function, loop)
        if any(map(_is_strong_read, wait.ops)):
            polls += _polls_of(function, wait)
    # The compiler often moves a loop's first poll out of it, and that may be the only one that runs.
    addresses, lines = set(map(address_of, polls)), {where(op.source) for op in polls}
    return {op for op in reads if address_of(op) in addresses or where(op.source) in lines}


def _only_tested(function: Function, reads: list[Op]) -> set[Op]:
    """Those whose values are only compared with zero."""
    users: dict[Node, list[Op | None]] = {}
    for block in function.blocks:
        for op in itertools.filterfalse(only_observes, block.ops):
            for arg in op.args:
                users.setdefault(arg, []).append(op)
        for phi in block.phis:
            for value in phi.inputs.values():
                users.setdefault(value, []).append(None)

    def is_test(op: Op | None) -> bool:
        if op and (op.code in RESIZES or (op.code is AND and op.args[1].constant is not None)):
            return all(map(is_test, users.get(op.results[0], ())))
        return bool(op and op.code is ICMP and any(arg.constant == 0 for arg in op.args))

    return {op for op in reads if all(map(is_test, users.get(op.results[0], [None])))}


def manners_of(function: Function, reads_ahead: set[Op]) -> dict[Op, Manner]:
    """Leaves out the accesses that are just atomic, and most weak ones."""
    accesses = [op for op in function.operations() if op.code in MEMORY and op.access.space != Space.LOCAL]
    reads = list(filter(_is_strong_read, accesses))
    waiting, tested = (_waiting_reads(function, reads), _only_tested(function, reads)) if reads else (set(), set())
    found = {}
    for op in accesses:
        is_volatile = op.access.order is MemoryOrder.VOLATILE
        may_serve_a_loop = function.returns is not None and _is_strong_read(op)  # that of a caller
        if op in waiting or may_serve_a_loop or (op in tested and not is_volatile):
            found[op] = Manner.WAITING
        elif op in reads_ahead and (is_volatile or op.access.order is MemoryOrder.WEAK):
            found[op] = Manner.AHEAD
        elif is_volatile:
            found[op] = Manner.TESTING if op in tested else Manner.DATA
    return found
