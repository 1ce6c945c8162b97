"""The local data share, which is HIP's shared memory."""

from __future__ import annotations

from vgpu.amdgpu.definitions import instruction, types_in
from vgpu.amdgpu.instructions import accesses, small_floats
from vgpu.amdgpu.instructions.accesses import Place
from vgpu.amdgpu.isa import M0
from vgpu.amdgpu.operands import Operation
from vgpu.errors import Unsupported
from vgpu.ir.attributes import Atomic
from vgpu.ir.demands import Category
from vgpu.ir.ops import POPCOUNT
from vgpu.ir.spaces import Space
from vgpu.ir.values import U32, Type, join


def _place(op: Operation, offset: int) -> Place:
    wave = op.wave
    if op.i.gds:
        raise Unsupported("the global data share")
    base = (wave.word(M0) & 0xFFFF) + op.builder.lane() * 4 if "addtid" in op.words else wave.word(op.i.vaddr)
    return Place(Space.SHARED, base + offset, wave.running)


def _two_places(op: Operation) -> list[Place]:
    step = types_in(op.name)[0].bits // 8 * (64 if op.words[1].endswith("st64") else 1)
    return [_place(op, (op.i.offset & 255) * step), _place(op, (op.i.offset >> 8) * step)]


@instruction("ds_read_*", Category.MEMORY)
def read(op: Operation) -> None:
    if "tr" in op.words:
        raise Unsupported("")
    accesses.load(op, _place(op, op.i.offset))


@instruction("ds_read_b64_tr_{b4,b8,b16}", Category.MEMORY)
def read_transposed(op: Operation) -> None:
    """What 16 lanes read, end to end, is a matrix of 16 columns. Each lane gets one column."""
    builder, wave, bits = op.builder, op.wave, int(op.words[-1][1:])
    builder.trap(f"{op.name} needs every lane of the wave", wave.exec.ne(0) & wave.exec.ne(-1), illegal=True)
    read, count = join(*accesses.read_elements(op, _place(op, op.i.offset), U32, 2)), 64 // bits
    shifts = builder.by_lane([lane % count * bits for lane in range(wave.size)], U32)
    column = []
    for row in range(count):
        lanes = [(lane & -16) + (16 * row + lane % 16) // count for lane in range(wave.size)]
        column.append((builder.permute(read, builder.by_lane(lanes, U32)) >> shifts).to(U32) & ((1 << bits) - 1))
    wave.write_words(op.i.dst, small_floats.packed(column, bits))


@instruction("ds_write_*", Category.MEMORY)
def write(op: Operation) -> None:
    accesses.store(op, _place(op, op.i.offset), op.i.data)


@instruction("ds_read2{,st64}_{b32,b64}", Category.MEMORY)
def read_two(op: Operation) -> None:
    count = accesses.moved_by(op).elements
    words = [word for place in _two_places(op) for word in accesses.read_elements(op, place, U32, count)]
    op.wave.write_words(op.i.dst, words)


@instruction("ds_write2{,st64}_{b32,b64}", Category.MEMORY)
def write_two(op: Operation) -> None:
    for place, register in zip(_two_places(op), (op.i.data, op.i.data1), strict=True):
        accesses.store(op, place, register)


@instruction("ds_wrxchg2{,st64}_rtn_{b32,b64}", Category.MEMORY)
def exchange_two(op: Operation) -> None:
    values = [op.wave.read(register, types_in(op.name)[0]) for register in (op.i.data, op.i.data1)]
    olds = [
        accesses.atomic(op, place, Atomic.EXCH, value) for place, value in zip(_two_places(op), values, strict=True)
    ]
    op.wave.write_words(op.i.dst, [word for old in olds for word in old.split(U32)])


@instruction("ds_{add,sub,rsub,csub,cond,inc,dec,min,max,and,or,xor,mskor,wrxchg,cmpst,cmpstore,pk}_*", Category.MEMORY)
def atomic(op: Operation) -> None:
    operation, place = op.words[1], _place(op, op.i.offset)
    type = U32 if operation == "pk" else types_in(op.name)[0]
    bits = Type("u", type.bits)
    first = op.wave.read(op.i.data, bits)
    if operation == "mskor":
        second = op.wave.read(op.i.data1, bits)
        old = accesses.update_in_loop(op, place, bits, lambda old: (old & ~first) | second)
    elif operation.startswith("cmpst"):
        second = op.wave.read(op.i.data1, bits)
        expected, new = (first, second) if operation == "cmpst" else (second, first)
        old = accesses.compare_and_swap(op, place, type, expected, new)
    else:
        old = accesses.update(op, place, operation, type, first)
    if "rtn" in op.words:
        op.wave.write(op.i.dst, old)


@instruction("ds_{append,consume}", Category.MEMORY)
def count(op: Operation) -> None:
    wave, builder = op.wave, op.builder
    lanes = wave.exec.apply(POPCOUNT).to(U32)
    place = Place(Space.SHARED, (wave.word(M0) & 0xFFFF) + op.i.offset, builder.lane().eq(0))
    old = accesses.atomic(op, place, Atomic.ADD, lanes if op.name == "ds_append" else -lanes)
    wave.write(op.i.dst, builder.permute(old, lanes.like(0)))
