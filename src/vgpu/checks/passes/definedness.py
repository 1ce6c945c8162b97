"""Follows undefined bits through registers.

Each value that may be undefined gets two more: which of its bits are, and their origin, which is 0 exactly where no
bit is. Most arithmetic needs only the origin, and the rest is dropped as unused.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.checks.passes.differences import defined_lanes
from vgpu.checks.passes.probes import BRANCHED, SHUFFLED, Probes, Spot, add_phi, call_seldom
from vgpu.checks.passes.swap_loops import swaps_and_their_tests
from vgpu.checks.runtime import definedness, swaps
from vgpu.checks.runtime.state import COMPUTED
from vgpu.ir.attributes import Relation
from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by
from vgpu.ir.nodes import Block, Function, Node, Op, Phi
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    AND,
    ATOMIC,
    BARRIER,
    BITREVERSE,
    CALL,
    CANONICAL,
    CLZ,
    FIRST,
    HOST,
    ICMP,
    LOAD,
    MUL,
    OR,
    PACK,
    PERMUTE,
    PICK_NAN,
    PURE,
    RESIZES,
    RETURN,
    SELECT,
    SHIFTS,
    SUB,
    SYNC,
    TRAP,
    TRUNC,
    UNPACK,
    XOR,
)
from vgpu.ir.values import U32, U64, Type, Value, select
from vgpu.native.functions import NativeFunction

_USES: dict[Opcode, str] = {BARRIER: "used at a barrier", TRAP: "tested", HOST: "passed to a function"}


class Undefined(NamedTuple):
    bits: Value
    origin: Value
    computed: bool = False  # whatever the origin's own flag says

    @property
    def flagged_origin(self) -> Value:
        if not self.computed:
            return self.origin
        return self.origin | (-self.origin & COMPUTED)  # the negative of any origin but 0 has that top bit


def _latest(origins: Sequence[Value]) -> Value:
    return functools.reduce(Value.max, origins)


class Definedness:
    """`memory` and `shuffles` say which of the two make undefined values."""

    def __init__(self, builder: Builder, probes: Probes, function: Function, memory: bool, shuffles: bool) -> None:
        self._builder = builder
        self._probes = probes
        self._memory = memory
        self._shuffles = shuffles
        self._known: dict[Node, Undefined] = {}
        self._phis: dict[Block, list[tuple[Phi, Phi, Phi]]] = {}
        self._reported: set[Node] = set()  # in the block in hand
        self.swap_loops = swaps_and_their_tests(function) if memory else set()
        self._has_shuffles = any(map(self._reads_absent, function.operations()))
        maybe_undefined = self._maybe_undefined(function)
        for block in function.blocks:
            for phi in [phi for phi in block.phis if phi.result in maybe_undefined]:
                bits, origin = add_phi(block, phi.result.bits), add_phi(block, 32)
                self._phis.setdefault(block, []).append((phi, bits, origin))
                self._receive(phi.result, bits.result, origin.result)
        function.parameters = self._with_shadows(function.parameters, None, function.blocks[0])

    def _maybe_undefined(self, function: Function) -> set[Node]:
        users: dict[Node, list[Node]] = {}
        pending = list(function.parameters)
        for block in function.blocks:
            for phi in block.phis:
                for value in phi.inputs.values():
                    users.setdefault(value, []).append(phi.result)
            for op in block.ops:
                if op.code is CALL or self._reads_absent(op) or (self._memory and op.code in (LOAD, ATOMIC)):
                    pending += op.results
                elif op.code in PURE or op.code in (FIRST, SYNC):
                    for arg in op.args:
                        users.setdefault(arg, []).extend(op.results[-1:])
        found: set[Node] = set()
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += users.get(node, ())
        return found

    def _reads_absent(self, op: Op) -> bool:
        return self._shuffles and op.code is PERMUTE and bool(produced_by(op.args[0], SYNC))

    def _receive(self, node: Node, bits: Node, origin: Node) -> None:
        self._known[node] = Undefined(self._builder.value(bits), self._builder.value(origin))

    def _with_shadows(self, nodes: Sequence[Node], op: Op | None, block: Block) -> list[Node]:
        """A function's parameters or a call's results, followed by two more for each."""
        added = []
        for node in nodes:
            bits, origin = Node(node.bits, op), Node(32, op)
            bits.block = origin.block = block
            self._receive(node, bits, origin)
            added += [bits, origin]
        return [*nodes, *added]

    def begin(self) -> None:
        """At the start of the function's first block."""
        if self._has_shuffles:
            self._first_origin = self._builder.native(NativeFunction.of(definedness.first_origin))[0].to(U32)

    def may_be_undefined(self, node: Node) -> bool:
        return node in self._known

    def of(self, node: Node) -> Undefined:
        builder = self._builder
        return self._known.get(node) or Undefined(builder.constant(0, Type("u", node.bits)), builder.constant(0, U32))

    def loaded(self, nodes: Sequence[Node], bits: Sequence[Value], origin: Value) -> None:
        for node, each in zip(nodes, bits, strict=True):
            self._known[node] = self._where_left(each, origin) if len(nodes) > 1 else Undefined(each, origin)

    def use(self, node: Node, role: str, guard: Value | None = None) -> None:
        """Reports the value where it is undefined."""
        if node in self._known and node not in self._reported:
            origin = self._known[node].origin
            undefined = origin.ne(0) if guard is None else origin.ne(0) & guard
            probe = self._probes.add(Spot(self._builder.source, role))
            call_seldom(self._builder, undefined, definedness.used, probe, origin)
            if guard is None or guard.known == 1:
                self._reported.add(node)

    def use_operands(self, atomic: Op, guard: Value) -> None:
        operands = atomic.args[2:]
        if atomic in self.swap_loops:
            operands, guard = operands[1:], guard & self._does_more_than_carry(atomic)
        for operand in operands:
            self.use(operand, "used in an atomic operation", guard)

    def _does_more_than_carry(self, swap: Op) -> Value:
        """The lanes whose new value has undefined bits that are not simply the old value's."""
        old, new = map(self.of, swap.args[2:])
        return (new.flagged_origin & COMPUTED).ne(0) | (new.bits & ~old.bits).ne(0)

    def swap(self, op: Op, probe: int, address: Value, guard: Value) -> None:
        """For one of `swap_loops`. What has been reported counts as defined, so that one bug is one finding."""
        carried = select(self._does_more_than_carry(op), 0, self.of(op.args[3]).bits)
        self._builder.native(NativeFunction.of(swaps.before_swap), probe, address, carried.to(U64), guard=guard)

    def leave(self, block: Block) -> None:
        if block.condition is not None:
            self.use(block.condition, BRANCHED)
        self._reported = set()
        for target in block.targets:
            for phi, bits, origin in self._phis.get(target, ()):
                shadow = self.of(phi.inputs[block])
                bits.inputs[block], origin.inputs[block] = shadow.bits.node, shadow.flagged_origin.node

    def before(self, op: Op) -> None:
        """For operations other than those on memory."""
        if op.code in _USES:
            for arg in op.args:
                self.use(arg, _USES[op.code])
        elif op.code is SYNC:
            self.use(op.args[0], "used as a mask of lanes")
        elif op.code in (CALL, RETURN):
            shadows = [self.of(arg) for arg in op.args]
            op.args = [*op.args, *(value.node for each in shadows for value in (each.bits, each.flagged_origin))]
            op.results = self._with_shadows(op.results, op, self._builder.block)

    def after(self, op: Op) -> None:
        if op in self.swap_loops:
            return
        if op.code is SYNC:
            self._exchange(op)
        elif self._reads_absent(op):
            self._known[op.results[0]] = self._shuffle(op)
        elif (op.code in PURE or op.code is FIRST) and any(arg in self._known for arg in op.args):
            rule = _RULES.get(op.code, Definedness._arithmetic)
            self._known[op.results[0]] = rule(self, op, *map(self.of, op.args))

    # The rules. Each takes the operation and what is undefined in its operands.

    def _values(self, op: Op) -> list[Value]:
        return [self._builder.value(arg) for arg in op.args]

    def _alike(self, op: Op, *args: Node) -> Value:
        """The same operation on other operands."""
        return self._builder.value(self._builder.pure(op.code, op.results[0].bits, args, op.attr))

    @staticmethod
    def _where_left(bits: Value, origin: Value, computed: bool = False) -> Undefined:
        return Undefined(bits, select(bits.ne(0), origin, 0), computed)

    @staticmethod
    def _wholly(origin: Value, width: int) -> Value:
        return origin.ne(0).signed.to(Type("s", width)).unsigned

    def _merged(self, bits: Value, *parts: Undefined) -> Undefined:
        parts = tuple(part for part in parts if part.origin.known != 0) or parts
        if all(part.computed for part in parts):
            return self._where_left(bits, _latest([part.origin for part in parts]), True)
        return self._where_left(bits, _latest([part.flagged_origin for part in parts]))

    def _arithmetic(self, op: Op, *operands: Undefined) -> Undefined:
        origin = _latest([operand.origin for operand in operands if operand.origin.known != 0] or [operands[0].origin])
        return Undefined(self._wholly(origin, op.results[0].bits), origin, True)

    def _unchanged(self, op: Op, a: Undefined, *operands: Undefined) -> Undefined:
        return a

    def _carrying(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        either = a.bits | b.bits
        return self._arithmetic(op, a, b)._replace(bits=either | -either if either.bits > 1 else either)

    def _subtract(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        result = self._carrying(op, a, b)
        if a.origin.known == 0 or b.origin.known == 0:
            return result
        defined = defined_lanes(self._builder, lambda node: self.of(node).bits, *op.args)
        if defined is None:
            return result
        return Undefined(select(defined, 0, result.bits), select(defined, 0, result.origin), True)

    def _multiply(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        x, y = self._values(op)
        product = self._carrying(op, a, b)
        if y.known:
            return product
        zero = (x | a.bits).eq(0) | (y | b.bits).eq(0)
        return Undefined(select(zero, 0, product.bits), select(zero, 0, product.origin), True)

    def _and(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        x, y = self._values(op)
        return self._merged(a.bits & (b.bits | y) | b.bits & x, a, b)

    def _or(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        x, y = self._values(op)
        return self._merged(a.bits & (b.bits | ~y) | b.bits & ~x, a, b)

    def _xor(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        return a if op.args[1].constant is not None else self._arithmetic(op, a, b)._replace(bits=a.bits | b.bits)

    def _shift(self, op: Op, a: Undefined, amount: Undefined) -> Undefined:
        moved = self._alike(op, a.bits.node, op.args[1])
        return self._merged(moved | self._wholly(amount.origin, moved.bits), a, amount._replace(computed=True))

    def _move_bits(self, op: Op, a: Undefined) -> Undefined:
        bits = self._alike(op, a.bits.node)
        return self._merged(bits, a) if op.code is TRUNC else a._replace(bits=bits)

    def _compare(self, op: Op, a: Undefined, b: Undefined) -> Undefined:
        x, y = self._values(op)
        result = self._arithmetic(op, a, b)
        relation = op.attribute(Relation)
        if relation.is_equality:
            decided = ((x ^ y) & ~(a.bits | b.bits)).ne(0)
        else:  # the lowest and the highest values that the operands might have give one answer
            sign = 1 << x.bits - 1 if relation.is_signed else 0
            x, y = x ^ sign, y ^ sign
            first = (x & ~a.bits).compare(relation.test, y | b.bits)
            decided = ~(first ^ (x | a.bits).compare(relation.test, y & ~b.bits))
        return Undefined(result.bits & ~decided, select(decided, 0, result.origin), True)

    def _select(self, op: Op, condition: Undefined, a: Undefined, b: Undefined) -> Undefined:
        chosen, x, y = self._values(op)
        computed = all(side.computed or side.origin.known == 0 for side in (a, b))
        origins = (a.origin, b.origin) if computed else (a.flagged_origin, b.flagged_origin)
        result = Undefined(select(chosen, a.bits, b.bits), select(chosen, *origins), computed)
        if condition.origin.known == 0:
            return result
        bits = select(condition.bits, a.bits | b.bits | x ^ y, result.bits)
        return self._merged(bits, result, condition._replace(computed=True))

    def _first(self, op: Op, a: Undefined) -> Undefined:
        return Undefined(self._builder.first(a.bits), self._builder.first(a.origin), a.computed)

    def _pack(self, op: Op, a: Undefined) -> Undefined:
        builder = self._builder
        bits = builder.pack(a.bits) & builder.active()
        return self._where_left(bits, builder.permute(a.origin, bits.apply(BITREVERSE).apply(CLZ).to(U32)), True)

    def _unpack(self, op: Op, a: Undefined) -> Undefined:
        return self._merged(self._builder.unpack(a.bits), a)

    def _permute(self, op: Op, a: Undefined, lane: Undefined) -> Undefined:
        builder, source = self._builder, self._values(op)[1]
        moved = Undefined(builder.permute(a.bits, source), builder.permute(a.origin, source), a.computed)
        if lane.origin.known == 0:
            return moved
        return self._merged(moved.bits | self._wholly(lane.origin, a.bits.bits), moved, lane._replace(computed=True))

    def _exchange(self, op: Op) -> None:
        """Lanes that took part from elsewhere in the code count as having given defined values."""
        if len(op.args) > 1 and op.args[1] in self._known:
            a, here = self.of(op.args[1]), self._builder.unpack(self._builder.active())
            self._known[op.results[1]] = Undefined(select(here, a.bits, 0), select(here, a.origin, 0), a.computed)

    def _shuffle(self, op: Op) -> Undefined:
        """What is read from a lane that takes no part is undefined, and matters even if it is only stored."""
        builder, sync = self._builder, op.args[0].op
        assert sync is not None
        moved = self._permute(op, *map(self.of, op.args))
        taking_part = builder.value(sync.args[0]) & builder.value(sync.results[0])
        lane = self._values(op)[1] & builder.warp_size - 1
        absent = (taking_part >> lane & 1).eq(0) & lane.ne(builder.lane())
        origin = self._first_origin + (self._probes.add(Spot(op.source, SHUFFLED)) | COMPUTED)
        return Undefined(select(absent, -1, moved.bits), select(absent, origin, moved.origin), moved.computed)


_RULES: dict[Opcode, Callable[..., Undefined]] = {
    **dict.fromkeys((CANONICAL, PICK_NAN), Definedness._unchanged),
    **dict.fromkeys(SHIFTS, Definedness._shift),
    **dict.fromkeys((*RESIZES, BITREVERSE), Definedness._move_bits),
    ADD: Definedness._carrying,
    SUB: Definedness._subtract,
    MUL: Definedness._multiply,
    ICMP: Definedness._compare,
    AND: Definedness._and,
    OR: Definedness._or,
    XOR: Definedness._xor,
    SELECT: Definedness._select,
    FIRST: Definedness._first,
    PACK: Definedness._pack,
    UNPACK: Definedness._unpack,
    PERMUTE: Definedness._permute,
}
