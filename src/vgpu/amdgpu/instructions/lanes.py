"""Instructions that move data between lanes, or between a lane and a scalar register."""

from __future__ import annotations

from vgpu.amdgpu import dpp
from vgpu.amdgpu.definitions import formula, instruction
from vgpu.amdgpu.instructions.arithmetic import trailing_zeros
from vgpu.amdgpu.isa import RDNA2, RDNA3
from vgpu.amdgpu.operands import Operation
from vgpu.ir.demands import Category
from vgpu.ir.ops import POPCOUNT
from vgpu.ir.values import PRED, U32, Value, join, select


@formula("v_readlane_b32", "u32 = u32 u32", Category.SHUFFLE)
def read_lane(op: Operation, value: Value, lane: Value) -> Value:
    return op.builder.permute(value, lane)


@formula("v_readfirstlane_b32", "u32 = u32", Category.SHUFFLE)
def read_first_lane(op: Operation, value: Value) -> Value:
    return op.builder.permute(value, trailing_zeros(op.wave.exec).max(0))


@formula("v_writelane_b32", "u32 u32", Category.SHUFFLE)
def write_lane(op: Operation, value: Value, lane: Value) -> None:
    op.wave.write(op.i.dst, value, op.builder.lane().eq(lane & (op.wave.size - 1)))


@formula("v_mbcnt_{lo,hi}_u32_b32", "u32 = u32 u32")
def count_lanes_below(op: Operation, mask: Value, start: Value) -> Value:
    shift = 32 if "hi" in op.words else 0
    below = op.builder.by_lane([((1 << lane) - 1) >> shift for lane in range(op.wave.size)], U32)
    return (mask & below).apply(POPCOUNT) + start


def _from_running_lanes(op: Operation, value: Value, lanes: Value) -> Value:
    """A lane that is off gives 0."""
    return op.builder.permute(select(op.wave.running, value, 0), lanes)


def _write_permuted(op: Operation, register: int, value: Value, lanes: Value, chosen: Value) -> None:
    builder, wave = op.builder, op.wave
    fetches_inactive, reads_zero = op.i.opsel & 1, op.i.opsel & 2
    moved = builder.permute(value, lanes) if fetches_inactive else _from_running_lanes(op, value, lanes)
    valid = builder.constant(1, PRED) if fetches_inactive or reads_zero else builder.permute(wave.running, lanes)
    wave.write(register, moved, valid & chosen)


@formula("v_permlane{,x}16_b32", "u32 u32 u32", Category.SHUFFLE)
@formula("v_permlane{,x}16_var_b32", "u32 u32", Category.SHUFFLE)
def permute_in_rows(op: Operation, value: Value, low: Value, high: Value | None = None) -> None:
    lane = op.builder.lane()
    row = (lane & ~15) ^ (16 if op.words[1] == "permlanex16" else 0)
    column = low if high is None else (join(low, high) >> ((lane & 15) * 4)).to(U32)
    _write_permuted(op, op.i.dst, value, row | (column & 15), op.wave.running)


@instruction("v_permlane{16,32}_swap_b32", Category.SHUFFLE)
def swap_rows(op: Operation) -> None:
    """The destination's odd groups of lanes change places with the source's even ones."""
    wave, lane, group = op.wave, op.builder.lane(), int(op.words[1][-2:])
    first, second, is_odd = wave.word(op.i.dst), wave.word(op.i.src0), (lane & group).ne(0)
    _write_permuted(op, op.i.dst, second, lane ^ group, is_odd & wave.running)
    _write_permuted(op, op.i.src0, first, lane ^ group, ~is_odd & wave.running)


@formula("v_permlane64_b32", "u32", Category.SHUFFLE)
def swap_halves(op: Operation, value: Value) -> None:
    if op.wave.size == 64:
        op.write(op.builder.permute(value, op.builder.lane() ^ 32), U32)


@instruction("ds_swizzle_b32", Category.SHARED_UNIT)
def swizzle(op: Operation) -> None:
    lanes = op.builder.by_lane([dpp.swizzled_lane(op.i.offset, lane) for lane in range(op.wave.size)], U32)
    op.wave.write(op.i.dst, _from_running_lanes(op, op.wave.word(op.i.vaddr), lanes))


def _named_lanes(op: Operation) -> Value:
    """RDNA2 and RDNA3 permute each half of a wave of 64 by itself."""
    lanes = (op.wave.word(op.i.vaddr) + op.i.offset) >> 2
    return (lanes & 31) | (op.builder.lane() & 32) if op.wave.isa in (RDNA2, RDNA3) else lanes & (op.wave.size - 1)


@instruction("ds_bpermute_b32", Category.SHARED_UNIT)
def gather(op: Operation) -> None:
    op.wave.write(op.i.dst, _from_running_lanes(op, op.wave.word(op.i.data), _named_lanes(op)))


@instruction("ds_bpermute_fi_b32", Category.SHARED_UNIT)
def gather_from_any_lane(op: Operation) -> None:
    op.wave.write(op.i.dst, op.builder.permute(op.wave.word(op.i.data), _named_lanes(op)))


@instruction("ds_permute_b32", Category.SHARED_UNIT)
def scatter(op: Operation) -> None:
    """Of several lanes that send to one, the highest wins."""
    builder = op.builder
    targets, values = select(op.wave.running, _named_lanes(op), -1), op.wave.word(op.i.data)
    result = values.like(0)
    for sender in map(values.like, range(op.wave.size)):
        result = select(builder.permute(targets, sender).eq(builder.lane()), builder.permute(values, sender), result)
    op.wave.write(op.i.dst, result)
