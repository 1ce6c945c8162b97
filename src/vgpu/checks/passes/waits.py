"""Finds the loops that may be waiting, and has them say when an iteration has changed nothing."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from vgpu.checks.passes.probes import Probes, Spot, call_seldom
from vgpu.checks.runtime import waits
from vgpu.ir.asynchrony import BarrierEvent, BarrierStep
from vgpu.ir.attributes import Atomic, MemoryOrder, NativeCall, Proxy
from vgpu.ir.builder import Builder
from vgpu.ir.effects import polls, used_by_program
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Block, Function, Loop, Node, Op, Phi
from vgpu.ir.ops import ACTIVE, ADD, ATOMIC, BARRIER, CALL, CLOCK, FIRST, HOST, LOAD, NATIVE, PACK, PERMUTE, STORE, SYNC
from vgpu.ir.spaces import Space
from vgpu.ir.values import PRED, U64, Value
from vgpu.native.functions import NativeFunction

_UNPREDICTABLE = (CLOCK, HOST)
_ACROSS_LANES = (SYNC, PACK, PERMUTE, FIRST, ACTIVE, BARRIER)


def _may_hide_progress(op: Op) -> bool:
    if op.code is NATIVE:
        function = op.attribute(NativeCall).function
        return not function.polls and not function.observes and not function.module.startswith("vgpu.checks.")
    return op.code is CALL


class WaitLoop:
    """A loop, and everything that decides whether it ends and what it writes."""

    def __init__(self, function: Function, loop: Loop) -> None:
        self.loop = loop
        self.blocks = function.blocks[loop.header.index : loop.latch.index + 1]
        self.ops = [op for block in self.blocks for op in block.ops]
        self.exits = [block for block in self.blocks if any(map(self.is_left_for, block.targets))]
        self.state: list[Phi] = []
        self.deciding: set[Op] = set()
        self._phis = {phi.result: (phi, block) for block in self.blocks for phi in block.phis}
        self._seen: set[Node] = set()

    def is_left_for(self, target: Block) -> bool:
        return target not in self.loop or not target.targets

    def _conditions_before(self, block: Block) -> Iterator[Node]:
        """Of the branches that may decide whether, and by which edge, an iteration reaches a block."""
        last = block
        if block.loop and block.loop is not self.loop and block.loop.header in self.loop:
            last = block.loop.latch  # an inner loop may come round again
        return (each.condition for each in self.blocks if each.index <= last.index and each.condition is not None)

    def trace_ending(self) -> None:
        """Finds only what decides whether the loop ends."""
        for block in self.exits:
            self.follow(block, [block.condition] if block.condition else [])

    def trace(self) -> None:
        self.trace_ending()
        for block in self.blocks:
            if writes := [op for op in block.ops if op.code in (STORE, ATOMIC)]:
                self.follow(block, [arg for op in writes for arg in op.args])

    def follow(self, start: Block, values: Iterable[Node]) -> None:
        """Adds what decides these values, and whether an iteration reaches a block."""
        pending = list(values)
        if not (start.loop is self.loop and start.dominates(self.loop.latch)):
            pending += self._conditions_before(start)
        phis, seen = self._phis, self._seen
        while pending:
            node = pending.pop()
            if node in seen or node.block is None or node.block not in self.loop:
                continue
            seen.add(node)
            if node.op is not None:
                self.deciding.add(node.op)
                pending += node.op.args
            elif node in phis:
                phi, block = phis[node]
                pending += phi.inputs.values()
                if block is self.loop.header:
                    self.state.append(phi)
                else:
                    pending += self._conditions_before(block)

    def can_stall(self, used: set[Node]) -> bool:
        if any(op.code in _UNPREDICTABLE for op in self.deciding):
            return False
        for phi in self.state:
            step = produced_by(phi.inputs[self.loop.latch], ADD)
            if step and step[0] is phi.result and step[1].constant:
                return False
        carries_nothing = not self.state and not any(op.code is BARRIER for op in self.ops)
        return carries_nothing or any(polls(op, used) for op in self.deciding)


class WaitPass:
    def __init__(self, builder: Builder, probes: Probes) -> None:
        self._builder = builder
        self._probes = probes

    def apply(self, function: Function) -> bool:
        """Says whether a loop that may be waiting has a barrier in it."""
        used = used_by_program(function)
        found = []
        for loop in dict.fromkeys(block.loop for block in function.blocks if block.loop):
            wait = WaitLoop(function, loop)
            if not any(map(_may_hide_progress, wait.ops)):
                wait.trace()
                if wait.can_stall(used):
                    found.append(wait)
        for block in dict.fromkeys(block for wait in found for block in wait.blocks):
            around = [wait for wait in found if block in wait.loop]
            for op in self._builder.rewrite(block):
                self._builder.source = op.source
                self._watch(op, any(op in wait.deciding for wait in around))
            self._builder.source = block.source
            for wait in around:
                self._leave(wait, block)
        self._probes.may_wait |= bool(found)
        return any(op.code is BARRIER for wait in found for op in wait.ops)

    def note_barriers(self, function: Function) -> None:
        """Stalled warps then keep barriers turning, so a warp that is seen waiting at one may still be getting on."""
        for block in function.blocks:
            for op in self._builder.rewrite(block):
                self._builder.append(op)
                if op.code is BARRIER:
                    self._builder.source = op.source
                    self._builder.native(NativeFunction.of(waits.passed_barrier))

    def _watch(self, op: Op, decides: bool) -> None:
        builder = self._builder
        if isinstance(op.attr, BarrierEvent) and op.attr.kind is BarrierStep.PASSED:
            self._note_poll(op, Space.SHARED, op.args[0], None, "waited for an mbarrier")
        elif decides and op.code in (LOAD, ATOMIC) and op.access.space not in (Space.LOCAL, Space.PARAMETER):
            self._note_poll(op, op.access.space, op.args[1], builder.value(op.args[0]), "polled")
        if op.code not in (STORE, ATOMIC):
            return builder.append(op)
        guard, address = builder.value(op.args[0]), builder.value(op.args[1])
        reading = op.access._replace(order=MemoryOrder.WEAK, operation=Atomic.NONE, proxy=Proxy.GENERIC)
        if op.code is STORE:
            before, after = builder.load(reading, address, guard), [builder.value(arg) for arg in op.args[2:]]
            builder.append(op)
        else:
            builder.append(op)
            before, after = [builder.value(op.results[0])], builder.load(reading, address, guard)
        changed = functools.reduce(Value.__or__, map(Value.ne, before, after))
        call_seldom(builder, changed & guard, waits.progressed)

    def _note_poll(self, op: Op, space: Space, address: Node, guard: Value | None, role: str) -> None:
        probe = self._probes.add(Spot(op.source, role), space=space)
        self._builder.native(NativeFunction.of(waits.polled), probe, self._builder.value(address).to(U64), guard=guard)

    def _leave(self, wait: WaitLoop, block: Block) -> None:
        builder = self._builder
        if block in wait.exits:
            taken = builder.value(block.condition) if block.condition else builder.constant(1, PRED)
            leaves = [taken, ~taken][: len(block.targets)]
            for target, condition in zip(block.targets, leaves, strict=True):
                if wait.is_left_for(target):
                    call_seldom(builder, condition, waits.progressed)
        if block is wait.loop.latch:
            same = builder.constant(1, PRED)
            for phi in wait.state:
                same &= builder.value(phi.inputs[block]).eq(builder.value(phi.result))
            if any(op.code in _ACROSS_LANES for op in wait.deciding):
                same = (builder.pack(~same) & builder.active()).eq(0)
            call_seldom(builder, same, waits.stalled)
