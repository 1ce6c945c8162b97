"""Finds the loads that some threads make for nothing.

Where a Triton tile has fewer elements than its block has threads, several threads load and compute each element, and
one of them stores it. What the others read cannot matter, so in a kernel that works in place they are not in a race.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from vgpu.ir.builder import Builder
from vgpu.ir.effects import only_observes
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import AND, ATOMIC, CALL, ELEMENTWISE, FIRST, HOST, LOAD, NATIVE, PURE, RETURN, SPECIAL, STORE, SYNC
from vgpu.ir.spaces import Space
from vgpu.ir.specials import Special
from vgpu.ir.values import PRED, Value

_FIXED_FOR_A_THREAD = (Special.WARP_INDEX, Special.BLOCK_SIZE_X, Special.BLOCK_SIZE_Y, Special.BLOCK_SIZE_Z)


class _Need(NamedTuple):
    """A value matters to the threads for which all of these hold or, once it has been shuffled, to their warps."""

    conditions: frozenset[Node]
    whole_warps: bool = False


_EVERYONE = frozenset([_Need(frozenset())])


class _OfThreads:
    """The values that are computed from the thread's number alone.

    LLVM may compute one on each path to a block, and join them with a phi. So equal formulas count as one value.
    """

    def __init__(self, function: Function) -> None:
        self._by_formula: dict[object, Node] = {}
        self._first: dict[Node, Node] = {}
        for block in function.blocks:
            for phi in block.phis:
                inputs = set(map(self.first_like, phi.inputs.values()))  # none yet, in another check's phi
                if len(inputs) == 1 and (first := inputs.pop()):
                    self._first[phi.result] = first
            for op in block.ops:
                is_input = op.code is SPECIAL and op.attr in _FIXED_FOR_A_THREAD
                if is_input or (op.code in ELEMENTWISE and all(map(self.first_like, op.args))):
                    (result,) = op.results
                    formula = op.code, op.attr, result.bits, *map(self.first_like, op.args)
                    self._first[result] = self._by_formula.setdefault(formula, result)

    def first_like(self, node: Node) -> Node | None:
        """The first value with the same formula, or None if it depends on more than the thread's number."""
        if node.constant is not None:
            return self._by_formula.setdefault((node.bits, node.constant), node)
        return self._first.get(node)

    def recomputed(self, builder: Builder, node: Node) -> Node:
        node = self._first.get(node, node)
        op = node.op
        if not op:
            return node
        return builder.pure(op.code, node.bits, [self.recomputed(builder, arg) for arg in op.args], op.attr)


class SpareThreads:
    def __init__(self, function: Function) -> None:
        self._of_threads = _OfThreads(function)
        self._needs: dict[Node, frozenset[_Need]] = {}
        self._writes = {op: frozenset([_Need(self._conditions(op.args[0]))]) for op in _visible_writes(function)}
        # A branch or a local variable may bear on anything that the function does.
        has_other_effects = any(
            op.code in (NATIVE, CALL, HOST, RETURN) and not only_observes(op) for op in function.operations()
        )
        self._any_effect = _EVERYONE if has_other_effects else frozenset[_Need]().union(*self._writes.values())
        if any(needs != _EVERYONE for needs in self._writes.values()):
            while self._spread(function):
                pass

    def _conditions(self, guard: Node) -> frozenset[Node]:
        if first := self._of_threads.first_like(guard):
            return frozenset() if first.constant == 1 else frozenset([first])
        parts = guard.op.args if guard.op and guard.op.code is AND else ()
        return frozenset[Node]().union(*map(self._conditions, parts))

    def _add(self, node: Node, needs: frozenset[_Need]) -> bool:
        known = self._needs.get(node, frozenset())
        if needs <= known or known == _EVERYONE:
            return False
        self._needs[node] = _EVERYONE if needs >= _EVERYONE else known | needs
        return True

    def _of_results(self, op: Op) -> frozenset[_Need]:
        return frozenset[_Need]().union(*(self._needs.get(result, ()) for result in op.results))

    def _of_operands(self, op: Op) -> frozenset[_Need]:
        if op in self._writes:
            return self._writes[op]
        if only_observes(op):
            return frozenset()
        if op.code in ELEMENTWISE or op.code is LOAD:
            return self._of_results(op)
        if op.code in PURE or op.code in (SYNC, FIRST):
            return frozenset(need._replace(whole_warps=bool(need.conditions)) for need in self._of_results(op))
        return self._any_effect if op.code is STORE else _EVERYONE

    def _spread(self, function: Function) -> bool:
        """From uses to what they use. Says whether a phi has passed on something new, which may be to a later block."""
        again = False
        for block in reversed(function.blocks):
            if block.condition:
                self._add(block.condition, self._any_effect)
            for op in reversed(block.ops):
                needs = self._of_operands(op)
                for arg in op.args:
                    self._add(arg, needs)
            for phi in block.phis:
                for value in phi.inputs.values():
                    again |= self._add(value, self._needs.get(phi.result, frozenset()))
        return again

    def needing(self, builder: Builder, load: Op) -> Value:
        """The lanes to which a load may matter."""
        needs = self._of_results(load) or _EVERYONE
        return functools.reduce(Value.__or__, (self._lanes(builder, need) for need in needs))

    def _lanes(self, builder: Builder, need: _Need) -> Value:
        lanes = builder.constant(1, PRED)
        for condition in need.conditions:
            lanes &= builder.value(self._of_threads.recomputed(builder, condition))
        return builder.pack(lanes).ne(0) if need.whole_warps else lanes


def _visible_writes(function: Function) -> list[Op]:
    return [op for op in function.operations() if op.code in (STORE, ATOMIC) and op.access.space != Space.LOCAL]
