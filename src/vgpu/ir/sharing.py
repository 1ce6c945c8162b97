"""How a kernel's threads may share global memory: whether they can order their accesses, and which races are harmless.

`runtime/sampling/` looks for races only in kernels that cannot, and `engine/hazards.py` lets the harmless ones through.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

from vgpu.ir.attributes import Atomic, BarrierKind, NativeCall
from vgpu.ir.effects import block_order_of, does_more_than_print, is_global, polls, used_by_program
from vgpu.ir.folding import without_canonical, without_constant
from vgpu.ir.module import BlockOrder, Sharing, Source
from vgpu.ir.nodes import Function, Kernel, Node, Op
from vgpu.ir.ops import (
    ATOMIC,
    BARRIER,
    CALL,
    CLOCK,
    ELEMENTWISE,
    FCMP,
    FENCE,
    HOST,
    ICMP,
    LOAD,
    MEMORY,
    NATIVE,
    PARAMETER,
    PAUSE,
    RETURN,
    SPECIAL,
    STORE,
    SYMBOL,
)
from vgpu.ir.spaces import Space
from vgpu.ir.specials import Special

_SUMS = (Atomic.ADD, Atomic.FADD, Atomic.FADD_FTZ, Atomic.INC, Atomic.DEC)
_SAME_IN_ALL_THREADS = (PARAMETER, SYMBOL)


def _orders_blocks(op: Op, used: set[Node], in_loop: bool) -> bool:
    if op.code in (FENCE, PAUSE, CLOCK):
        return in_loop  # which may poll with ordinary loads
    if op.code is HOST:
        return does_more_than_print(op)
    if op.code is SPECIAL:
        return op.attr is Special.MULTIPROCESSOR  # blocks take turns at a workspace for each multiprocessor
    return is_global(op) and polls(op, used)


def _orders_warps(op: Op, used: set[Node]) -> bool:
    """Other than by the block's barriers."""
    if op.code is BARRIER:
        return op.attr in (BarrierKind.CLUSTER_ARRIVE, BarrierKind.CLUSTER_WAIT)
    if op.code is NATIVE:
        return op.attribute(NativeCall).function.polls
    return op.code is FENCE or (op.code in MEMORY and polls(op, used))


class _Flow:
    """Follows a function's values back to where they come from."""

    def __init__(self, function: Function) -> None:
        self._inputs = {phi.result: phi.inputs.values() for block in function.blocks for phi in block.phis}
        self._launch_wide: set[Node] = set()
        for op in function.operations():
            if op.code in _SAME_IN_ALL_THREADS or (op.code in ELEMENTWISE and all(map(self.is_launch_wide, op.args))):
                self._launch_wide.update(op.results)

    def is_launch_wide(self, node: Node) -> bool:
        return type(node.constant) is int or node in self._launch_wide

    def origins(self, nodes: Iterable[Node], follows: Callable[[Node], bool]) -> Iterator[Node]:
        """The loaded values and the inputs that these are computed from, by way of nodes that `follows` accepts."""
        pending, seen = list(nodes), set()
        while pending:
            node = pending.pop()
            if node in seen or node.constant is not None or not follows(node):
                continue
            seen.add(node)
            if node in self._inputs:
                pending += self._inputs[node]
            elif node.op and node.op.args and node.op.code not in MEMORY and node.op.code not in (CALL, HOST):
                pending += node.op.args
            else:
                yield node

    def pointers(self, accesses: Iterable[Op]) -> set[Node]:
        return set(self.origins((op.args[1] for op in accesses), lambda node: node.bits == 64))

    def loads_behind(self, nodes: Iterable[Node]) -> set[Op]:
        """Not those that are only compared."""
        found = self.origins(nodes, lambda node: not (node.op and node.op.code in (ICMP, FCMP)))
        return {node.op for node in found if node.op and node.op.code is LOAD}


def _values_kept(function: Function) -> Iterator[Node]:
    for op in function.operations():
        if op.code in (STORE, ATOMIC) and op.access.space is not Space.LOCAL:
            yield from op.args[2:]
        elif op.code in (CALL, RETURN, HOST):
            yield from op.args


def _extremes(flow: _Flow, ops: list[Op], loads: set[Op]) -> set[Op]:
    """The loads of `if (value > *largest) *largest = value`."""
    stored = {(without_constant(op.args[1]), without_canonical(op.args[2])) for op in ops if op.code is STORE}
    found = set()
    for comparison in (op for op in ops if op.code in (ICMP, FCMP)):
        for old, new in itertools.permutations(map(without_canonical, comparison.args)):
            load = old.op
            if load in loads and not flow.is_launch_wide(new) and (without_constant(load.args[1]), new) in stored:
                found.add(load)
    return found


def _sets_a_flag(flow: _Flow, writes: list[Op]) -> bool:
    """As in `*changed = true`: the host runs the kernel until nothing changes, so a stale value only costs a round."""

    def stores_a_constant(op: Op) -> bool:
        return op.code is STORE and all(type(value.constant) is int for value in op.args[2:])

    flags = [op for op in writes if stores_a_constant(op) and flow.is_launch_wide(op.args[1])]
    return bool(flow.pointers(flags) - flow.pointers(op for op in writes if not stores_a_constant(op)))


def _sources(ops: Iterable[Op]) -> frozenset[Source | None]:
    return frozenset(op.source for op in ops)


def sharing_of(kernel: Kernel) -> Sharing | None:
    """None if the kernel's blocks can order their accesses, or have none that could race."""
    pointers: set[Node] = set()
    data, extremes, sums = set[Op](), set[Op](), set[Op]()
    iterates = orders_warps = has_atomics = False
    for function in kernel.functions:
        used, ops = used_by_program(function), list(function.operations())
        if any(_orders_blocks(op, used, block.loop is not None) for block in function.blocks for op in block.ops):
            return None
        flow, accesses = _Flow(function), [op for op in ops if is_global(op)]
        loads, writes = {op for op in accesses if op.code is LOAD}, [op for op in accesses if op.code is not LOAD]
        pointers |= flow.pointers(writes)
        loads -= flow.loads_behind(op.args[1] for op in loads)  # links, which union-find follows while they change
        data |= loads & flow.loads_behind(_values_kept(function))
        extremes |= _extremes(flow, ops, loads)
        sums |= {op for op in writes if op.access.operation in _SUMS}
        iterates |= _sets_a_flag(flow, writes)
        has_atomics |= any(op.code is ATOMIC for op in writes)
        orders_warps |= any(_orders_warps(op, used) for op in ops)
    if iterates:
        data, extremes = set(), set()
    if not pointers or not (data or extremes or has_atomics):
        return None
    offsets = [node.op.attribute(int) for node in pointers if node.op and node.op.code is PARAMETER]
    has_barriers = any(op.code is BARRIER for function in kernel.functions for op in function.operations())
    # Counting barriers takes the full scheduler, under which float atomics would add up in another order.
    compares_warps = not orders_warps and not (has_barriers and block_order_of(kernel) is not BlockOrder.ANY)
    return Sharing(
        written_parameters=tuple(sorted(set(offsets))) if len(offsets) == len(pointers) else (),
        compares_warps=compares_warps,
        counts_barriers=compares_warps and has_barriers,
        data_loads=_sources(data),
        extreme_loads=_sources(extremes),
        sums=_sources(sums),
    )
