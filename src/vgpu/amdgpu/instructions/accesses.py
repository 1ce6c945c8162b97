"""Moves data between vector registers and memory, once an instruction has worked out where."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from vgpu.amdgpu.definitions import Transfer, transfer_of
from vgpu.amdgpu.operands import Operation, half, with_half
from vgpu.errors import Unsupported
from vgpu.ir.attributes import Access, Atomic, MemoryOrder, MemoryScope
from vgpu.ir.nodes import Block
from vgpu.ir.numerics.formats import BFLOAT, HALF, narrow, widen
from vgpu.ir.spaces import Space
from vgpu.ir.values import PRED, U16, U32, Type, Value, join, select


class Place(NamedTuple):
    space: Space
    address: Value
    guard: Value
    order: MemoryOrder = MemoryOrder.WEAK
    room: Value | None = None  # the bytes left in a buffer: what lies beyond reads as 0 and is not written

    def access(self, bits: int, count: int = 1) -> Access:
        """The hardware takes loads and stores at any alignment, and the compiler counts on it."""
        scope = MemoryScope.BLOCK if self.space is Space.SHARED else MemoryScope.SYSTEM
        return Access(self.space, bits, count, self.order, scope, alignment=1)

    def fits(self, end: int) -> Value:
        return self.guard if self.room is None else self.guard & (self.room >= end)


def moved_by(op: Operation) -> Transfer:
    transfer = transfer_of(op.name)
    if not transfer.elements or op.i.tfe or op.i.gds:
        raise Unsupported("")
    return transfer


def read_elements(op: Operation, place: Place, type: Type, count: int) -> list[Value]:
    if place.room is None:
        return op.builder.load(place.access(type.bits, count), place.address, place.guard)
    elements = []
    for offset in range(0, count * type.bits // 8, type.bits // 8):
        guard = place.fits(offset + type.bits // 8)
        elements.append(select(guard, op.builder.load(place.access(type.bits), place.address + offset, guard)[0], 0))
    return elements


def load(op: Operation, place: Place) -> None:
    type, count, upper = moved_by(op)
    elements = [element.view(type) for element in read_elements(op, place, type, count)]
    if upper is None:
        op.wave.write_words(op.i.dst, [element.to(U32) for element in elements])
    else:
        op.wave.write(op.i.dst, with_half(op.wave.word(op.i.dst), upper, elements[0].to(U16)))


def store(op: Operation, place: Place, register: int) -> None:
    type, count, upper = moved_by(op)
    values = [(half(word, 1) if upper else word).to(type) for word in op.wave.words(register, count)]
    if place.room is None:
        op.builder.store(place.access(type.bits, count), place.address, values, place.guard)
        return
    for index, value in enumerate(values):
        offset = index * type.bits // 8
        op.builder.store(place.access(type.bits), place.address + offset, [value], place.fits(offset + type.bits // 8))


def atomic(op: Operation, place: Place, operation: Atomic, *operands: Value) -> Value:
    """One of the IR's own. Gives the old value."""
    access = place.access(operands[0].bits)._replace(order=MemoryOrder.RELAXED, operation=operation, alignment=0)
    guard = place.fits(access.size)
    old = op.builder.atomic(access, place.address, operands, guard)
    return old if place.room is None else select(guard, old, 0)


def update_in_loop(op: Operation, place: Place, type: Type, compute: Callable[[Value], Value]) -> Value:
    """Any other atomic update, by compare-and-swap. Gives the old value."""
    builder = op.builder
    seen, pending = object(), object()  # two new variables
    builder.write(seen, builder.constant(0, type))
    builder.write(pending, place.fits(type.bits // 8))
    retry, done = Block(), Block()
    builder.jump(retry)
    builder.enter(retry)
    expected, waiting = builder.read(seen, type), builder.read(pending, PRED)
    found = atomic(op, place._replace(guard=waiting, room=None), Atomic.CAS, expected, compute(expected))
    builder.write(seen, select(waiting, found, expected))
    waiting &= found.ne(expected)
    builder.write(pending, waiting)
    builder.branch(builder.pack(waiting).ne(0), retry, done)
    builder.enter(done)
    return builder.read(seen, type)


def update(op: Operation, place: Place, operation: str, type: Type, value: Value) -> Value:
    """The atomics with one operand that memory and LDS share, by their names in the instruction."""
    if operation == "pk":
        format = BFLOAT if "bf16" in op.words else HALF

        def add_halves(old: Value) -> Value:
            pairs = zip(old.split(U16), value.split(U16), strict=True)
            return join(*(narrow(widen(x, format) + widen(y, format), format) for x, y in pairs))

        return update_in_loop(op, place, U32, add_halves)
    if operation == "rsub":
        return update_in_loop(op, place, value.type, lambda old: value - old)
    if operation == "csub":
        return update_in_loop(op, place, value.type, lambda old: old - old.min(value))
    if operation == "cond":
        return update_in_loop(op, place, value.type, lambda old: select(old >= value, old - value, old))
    if operation == "sub":
        return atomic(op, place, Atomic.ADD, -value)
    if operation in ("min", "max") or (operation == "add" and type.floating):
        operation = type.kind + operation
    return atomic(op, place, Atomic.EXCH if operation in ("swap", "wrxchg") else Atomic(operation), value)


def compare_and_swap(op: Operation, place: Place, type: Type, expected: Value, new: Value) -> Value:
    if not type.floating:
        return atomic(op, place, Atomic.CAS, expected, new)
    return update_in_loop(op, place, new.type, lambda old: select(old.view(type).eq(expected), new, old))
