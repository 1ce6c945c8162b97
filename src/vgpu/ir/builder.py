"""Emits the operations that are not plain formulas: inputs, memory, the warp, and calls."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vgpu.ir.attributes import (
    Access,
    BarrierKind,
    ClockUnit,
    Fence,
    MemoryOrder,
    MemoryScope,
    NativeCall,
    Proxy,
    Stop,
    Trap,
)
from vgpu.ir.emitter import Emitter
from vgpu.ir.module import Target
from vgpu.ir.nodes import Function, Node
from vgpu.ir.ops import (
    ACTIVE,
    ATOMIC,
    BARRIER,
    CALL,
    CLOCK,
    FENCE,
    FIRST,
    HOST,
    LOAD,
    NATIVE,
    NOTE,
    PACK,
    PARAMETER,
    PAUSE,
    PERMUTE,
    POPCOUNT,
    SPECIAL,
    STORE,
    SYMBOL,
    SYNC,
    TRAP,
    UNPACK,
    Note,
)
from vgpu.ir.spaces import WINDOWS, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import PRED, U32, U64, Operand, Type, Value, unsigned_type
from vgpu.native.functions import NativeFunction


class Results(NamedTuple):
    """Stands for a parameter of a native function through which it writes rows of lanes."""

    type: Type
    rows: int = 1


def address_type(space: Space) -> Type:
    return U32 if space in WINDOWS else U64


class Builder(Emitter):
    """Straight-line code. A pass makes one and calls `rewrite`; a front end uses `FunctionBuilder`."""

    def value(self, node: Node, type: Type | None = None) -> Value:
        return Value(self, node, type or unsigned_type(node.bits))

    def constant(self, number: float, type: Type) -> Value:
        """For a float from its bits, use `constant(bits, U32).view(F32)`."""
        return Value(self, self.literal(type.bits, type.encode(number)), type)

    def by_lane(self, numbers: Sequence[int], type: Type) -> Value:
        return Value(self, self.literal(type.bits, tuple(numbers)), type)

    def _operand(self, operand: Operand, type: Type) -> Node:
        if not isinstance(operand, Value):
            return self.literal(type.bits, type.encode(operand))
        if operand.type.bits != type.bits:
            raise TypeError(f"an operand of {operand.bits} bits stands where one of {type.bits} is needed")
        return operand.node

    def _guard(self, guard: Value | None) -> Node:
        return self._operand(1 if guard is None else guard, PRED)

    # Inputs

    def special(self, which: Special) -> Value:
        return self.value(self.pure(SPECIAL, which.bits, (), which))

    def parameter(self, offset: int, type: Type) -> Value:
        return self.value(self.pure(PARAMETER, type.bits, (), offset), type)

    def symbol(self, name: str) -> Value:
        return self.value(self.pure(SYMBOL, 64, (), name))

    def clock(self, unit: ClockUnit) -> Value:
        return self.value(self.effect(CLOCK, (64,), (), unit)[0])

    def lane(self) -> Value:
        return self.by_lane(range(self.warp_size), U32)

    def block_size(self, axis: int, target: Target) -> Value:
        if target.block:
            return self.constant(target.block[axis], U32)
        return self.constant(1, U32) if target.flat and axis else self.special(Special.BLOCK_SIZE_X.along(axis))

    def thread_id(self, axis: int, target: Target) -> Value:
        """In the form that lets the analyses see which lanes are neighbours."""
        sizes = [self.block_size(each, target) for each in range(3)]
        if sizes[axis].known == 1:
            return self.constant(0, U32)
        index = self.special(Special.WARP_INDEX) * self.warp_size + self.lane()
        for size in sizes[:axis]:
            index = index / size
        return index if all(size.known == 1 for size in sizes[axis + 1 :]) else index % sizes[axis]

    # Memory

    def _address(self, access: Access, address: Value) -> Node:
        return address.unsigned.to(address_type(access.space)).node

    def load(self, access: Access, address: Value, guard: Value | None = None) -> list[Value]:
        args = (self._guard(guard), self._address(access, address))
        return [self.value(node) for node in self.effect(LOAD, (access.bits,) * access.count, args, access)]

    def store(self, access: Access, address: Value, values: Sequence[Value], guard: Value | None = None) -> None:
        elements = [self._operand(value, unsigned_type(access.bits)) for value in values]
        self.effect(STORE, (), (self._guard(guard), self._address(access, address), *elements), access)

    def atomic(self, access: Access, address: Value, operands: Sequence[Value], guard: Value | None = None) -> Value:
        """One element of 16, 32 or 64 bits. Float operations take 32 or 64: build others on `cas` in a loop."""
        elements = [self._operand(value, unsigned_type(access.bits)) for value in operands]
        args = (self._guard(guard), self._address(access, address), *elements)
        return self.value(self.effect(ATOMIC, (access.bits,), args, access)[0])

    def fence(self, order: MemoryOrder, scope: MemoryScope, proxy: Proxy = Proxy.GENERIC) -> None:
        self.effect(FENCE, (), (), Fence(order, scope, proxy))

    def to_generic(self, space: Space, address: Value) -> Value:
        return address.unsigned.to(U64) + WINDOWS.get(space, 0)

    def from_generic(self, space: Space, address: Value) -> Value:
        return address.unsigned - WINDOWS.get(space, 0)

    def is_in(self, space: Space, address: Value) -> Value:
        """Whether a generic address lies in a space. Constant memory counts as global."""
        if space in WINDOWS:
            return (address.unsigned >> 32).eq(WINDOWS[space] >> 32)
        return address.unsigned < min(WINDOWS.values())

    # The warp

    @property
    def mask_type(self) -> Type:
        return unsigned_type(self.warp_size)

    def active(self) -> Value:
        return self.value(self.effect(ACTIVE, (self.warp_size,), ())[0])

    def pack(self, predicate: Value) -> Value:
        """A ballot is `pack(p) & active()`, or `& present` after `exchange`."""
        return self.value(self.pure(PACK, self.warp_size, (predicate.node,)))

    def unpack(self, mask: Value) -> Value:
        return self.value(self.pure(UNPACK, 1, (mask.node,)))

    def permute(self, value: Value, lane: Value) -> Value:
        return self.value(self.pure(PERMUTE, value.bits, (value.node, self._operand(lane, U32))), value.type)

    def first(self, value: Value) -> Value:
        if value.known is not None:
            return value
        return self.value(self.effect(FIRST, (value.bits,), (value.node,))[0], value.type)

    def sync(self, members: Value | int) -> Value:
        """Waits for the lanes that each lane names, unless they have exited. Gives the mask of lanes present."""
        return self.value(self.effect(SYNC, (self.warp_size,), (self._operand(members, self.mask_type),))[0])

    def exchange(self, members: Value | int, value: Value) -> tuple[Value, Value]:
        """`sync`, and a copy of the value that is good in every lane present, wherever in the code that lane is.

        Shuffles and votes are `permute` or `pack` of the copy. In lanes that are not present it is 0.
        """
        args = (self._operand(members, self.mask_type), value.node)
        present, copy = self.effect(SYNC, (self.warp_size, value.bits), args)
        return self.value(present), self.value(copy, value.type)

    def barrier(
        self,
        kind: BarrierKind = BarrierKind.SYNC,
        number: Value | int = 0,
        threads: Value | int = 0,
        vote: Value | None = None,
    ) -> tuple[Value, Value]:
        """Gives how many threads voted true, and how many arrived."""
        votes = self.constant(0, U32) if vote is None else (self.pack(vote) & self.active()).apply(POPCOUNT).to(U32)
        args = [self.first(self.constant(0, U32).like(each)).node for each in (number, threads)]
        yes, arrived = self.effect(BARRIER, (32, 32), (*args, votes.node), kind)
        return self.value(yes), self.value(arrived)

    def pause(self) -> None:
        self.effect(PAUSE, (), ())

    # Leaving the kernel's own code

    def trap(self, message: str = "", condition: Value | None = None, illegal: bool = False) -> None:
        """The program's own trap; or, with `illegal`, something that cannot go on, and a message that says what."""
        self.effect(TRAP, (), (self._guard(condition),), Trap(Stop.ILLEGAL if illegal else Stop.TRAP, message))

    def unsupported(self, message: str, condition: Value | None = None) -> None:
        """Stops a kernel that has reached something which a card would do and vgpu cannot."""
        self.effect(TRAP, (), (self._guard(condition),), Trap(Stop.UNSUPPORTED, message))

    def note(self, what: Note, *values: Value) -> None:
        self.effect(NOTE, (), [value.node for value in values], what)

    def host_call(self, service: str, args: Sequence[Value]) -> Value:
        wide = [arg.unsigned.to(U64).node for arg in args]
        return self.value(self.effect(HOST, (64,), wide, service)[0])

    def call(self, function: Function, args: Sequence[Value], result_bits: Sequence[int]) -> list[Value]:
        """The function may be finished later, as in recursion."""
        return [self.value(node) for node in self.effect(CALL, result_bits, [arg.node for arg in args], function)]

    def native(
        self, function: NativeFunction, *args: Value | int | Sequence[Value] | Results, guard: Value | None = None
    ) -> list[Value]:
        """Calls `function(strand, mask, *args)` once for the warp.

        A parameter declared `int` takes a number, or a value, of which it sees the lowest running lane. One
        declared `Ptr[T]` takes a value or a list of them, as rows of `warp_size` lanes, or `Results`. Gives the
        result rows, then the function's own result, if it has one, as a 64-bit value.
        """
        nodes, rows = [self._guard(guard)], []
        types: list[Type] = []
        for arg, scalar in zip(args, function.scalar_parameters()[2:], strict=True):
            if isinstance(arg, Results):
                rows.append(-arg.rows)
                types += [arg.type] * arg.rows
            elif isinstance(arg, int):
                rows.append(0)
                nodes.append(self.literal(64, arg))
            elif isinstance(arg, Value):
                rows.append(0 if scalar else 1)
                nodes.append(self.first(arg).to(U64).node if scalar else arg.node)
            else:
                rows.append(len(arg))
                nodes += [value.node for value in arg]
        if function.returns_value():
            types.append(U64)
        results = self.effect(NATIVE, [type.bits for type in types], nodes, NativeCall(function, tuple(rows)))
        return [self.value(node, type) for node, type in zip(results, types, strict=True)]
