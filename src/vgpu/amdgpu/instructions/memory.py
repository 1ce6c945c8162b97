"""Scalar loads, and flat, global, scratch and buffer memory."""

from __future__ import annotations

from vgpu.amdgpu.definitions import instruction, types_in
from vgpu.amdgpu.instructions import accesses
from vgpu.amdgpu.instructions.accesses import Place
from vgpu.amdgpu.isa import CDNA2, CDNA4, M0, NULL, RDNA4
from vgpu.amdgpu.operands import Operation
from vgpu.amdgpu.tracing import STACK_DESCRIPTOR
from vgpu.errors import Unsupported
from vgpu.ir.attributes import Atomic, MemoryOrder
from vgpu.ir.demands import Category
from vgpu.ir.spaces import Space
from vgpu.ir.values import PRED, S64, U32, U64, Type, Value, join, select

_ADD_LANE_TO_INDEX, _STRIDE_SCALE = 1 << 23, 3 << 18
# The operations whose old names carry their type.
_TYPED = {"smin": "s", "smax": "s", "umin": "u", "umax": "u", "fmin": "f", "fmax": "f", "fcmpswap": "f"}


@instruction("s_load_*", Category.MEMORY)
def scalar_load(op: Operation) -> None:
    address = op.wave.pair(op.i.base) + op.wave.word(op.i.soffset).to(U64) + op.i.offset
    _load_scalars(
        op, Place(Space.GLOBAL, _aligned(op, address) if address.known else address, op.builder.constant(1, PRED))
    )


@instruction("s_buffer_load_dword{,x2,x4,x8,x16} s_buffer_load_{i8,u8,i16,u16}", Category.MEMORY)
@instruction("s_buffer_load_b{32,64,96,128,256,512}", Category.MEMORY)
def scalar_buffer_load(op: Operation) -> None:
    low, high, records = op.wave.words(op.i.base, 3)
    offset = _aligned(op, op.wave.word(op.i.soffset) + op.i.offset).to(S64)
    size = records.to(S64) * ((high >> 16) & 0x3FFF).max(1).to(S64)
    _load_scalars(
        op, Place(Space.GLOBAL, join(low, high & 0xFFFF) + offset, op.builder.constant(1, PRED), room=size - offset)
    )


def _aligned(op: Operation, address: Value) -> Value:
    return address & -(accesses.moved_by(op).type.bits // 8)


def _load_scalars(op: Operation, place: Place) -> None:
    accesses.load(op, place._replace(order=MemoryOrder.RELAXED if op.i.glc or op.i.scope else MemoryOrder.WEAK))


def _order(op: Operation) -> MemoryOrder:
    """Volatile and atomic accesses differ from others only in the caches that they pass by."""
    i = op.i
    if op.wave.isa is RDNA4:
        return MemoryOrder.RELAXED if i.scope else MemoryOrder.WEAK
    if op.wave.isa.extends_cdna3:
        return MemoryOrder.RELAXED if i.glc or i.sc1 else MemoryOrder.WEAK
    # Elsewhere an atomic store looks like any other, so in code that polls, each store may be the one that it awaits.
    may_signal = "store" in op.words and op.wave.frame.routine.polls
    return MemoryOrder.RELAXED if may_signal or ((i.glc or i.dlc) and not i.slc) else MemoryOrder.WEAK


def _place(op: Operation) -> Place:
    i, wave = op.i, op.wave
    if i.encoding == "mubuf":
        return _in_buffer(op)
    if i.encoding == "scratch":
        address = wave.word(i.base) + (wave.word(i.vaddr) if i.offen else 0)
        return Place(Space.LOCAL, address + i.offset, wave.running)
    address = wave.pair(i.vaddr) if i.base == NULL else wave.pair(i.base) + wave.word(i.vaddr).to(U64)
    return Place(Space.GENERIC if i.encoding == "flat" else Space.GLOBAL, address + i.offset, wave.running, _order(op))


def _in_buffer(op: Operation) -> Place:
    i, wave, builder = op.i, op.wave, op.builder
    low, high, records, flags = wave.words(i.base, 4)
    offset = (wave.word(i.vaddr + i.idxen) if i.offen else low.like(0)) + i.offset
    scalar_offset = op.plain(i.soffset)
    if wave.frame.traced.get(i.address) == STACK_DESCRIPTOR:
        _refuse(op, flags.ne(STACK_DESCRIPTOR), "a buffer that vgpu took for the stack")
        # The lanes' stacks are interleaved, so the scalar parts count the bytes of a whole wave.
        return Place(Space.LOCAL, (low + scalar_offset) / wave.size + offset, wave.running)
    swizzled = (high >> (30 if wave.isa.generation >= 11 else 31)) | (flags & _ADD_LANE_TO_INDEX)
    _refuse(op, swizzled.ne(0), "vgpu does not support swizzled buffers")
    if wave.isa is RDNA4:
        _refuse(op, (flags & _STRIDE_SCALE).ne(0), "vgpu does not support buffers whose stride is scaled")
    stride = (high >> 16) & 0x3FFF
    index = wave.word(i.vaddr) if i.idxen else low.like(0)
    address = join(low, high & 0xFFFF) + scalar_offset.to(U64) + (index * stride + offset).to(U64)
    unlimited = builder.constant(1 << 32, S64)
    by_index = select(index < records, unlimited, 0)
    by_offset = records.to(S64) - offset.to(S64) - scalar_offset.to(S64)
    if wave.isa.is_rdna:
        check = (flags >> 28) & 3  # OOB_SELECT
        in_record = by_index.min(stride.to(S64) - offset.to(S64))
        not_empty = select(records.ne(0), unlimited, 0)
        room = select(check < 2, select(check.eq(0), in_record, by_index), select(check.eq(2), not_empty, by_offset))
    else:
        room = select(stride.eq(0), by_offset, by_index) if i.idxen else by_offset
    return Place(Space.GLOBAL, address, wave.running, _order(op), room)


def _refuse(op: Operation, condition: Value, message: str) -> None:
    if condition.known != 0:
        op.builder.unsupported(message, condition)


@instruction("{flat,global,scratch,buffer}_load_*", Category.MEMORY)
def load(op: Operation) -> None:
    if "addtid" in op.words or "tr" in op.words:
        raise Unsupported("")
    place = _place(op)
    if not op.i.lds and "lds" not in op.words:
        accesses.load(op, place)
        return
    type, count, _ = accesses.moved_by(op)
    words = [each.view(type).to(U32) for each in accesses.read_elements(op, place, type, count)]
    start = op.wave.word(M0) & (0x3FFFF if op.wave.isa is CDNA4 else 0xFFFF)
    address = start + op.i.offset + op.builder.lane() * (4 if count == 1 else 16)
    op.builder.store(Place(Space.SHARED, address, place.guard).access(32, count), address, words, place.guard)


@instruction("{flat,global,scratch,buffer}_store_*", Category.MEMORY)
def store(op: Operation) -> None:
    if "addtid" in op.words or "lds" in op.words:
        raise Unsupported("")
    accesses.store(op, _place(op), op.i.data)


@instruction("{flat,global,buffer}_atomic_*", Category.MEMORY)
def atomic(op: Operation) -> None:
    operation, place, wave = op.words[2], _place(op), op.wave
    if operation == "ordered":
        raise Unsupported("")
    named = [] if operation == "pk" else types_in(op.name)  # a packed pair is one word, whatever its halves are
    type = named[-1] if named else Type("u", 64 if "x2" in op.words else 32)
    if operation in _TYPED:
        operation, type = operation[1:], Type(_TYPED[operation], type.bits)
    value = wave.read(op.i.data, Type("u", type.bits))
    if operation == "cmpswap":
        old = accesses.compare_and_swap(op, place, type, wave.read(op.i.data + type.bits // 32, value.type), value)
    elif op.name.endswith("add_f32") and wave.isa is CDNA2:
        old = accesses.atomic(op, place, Atomic.FADD_FTZ, value)
    else:
        old = accesses.update(op, place, operation, type, value)
    if op.i.glc:
        wave.write(op.i.dst, old)
