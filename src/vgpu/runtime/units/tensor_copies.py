"""Copies between a box of a tensor and shared memory, a row of the innermost dimension at a time."""

from __future__ import annotations

from typing import Annotated

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, copy_bytes, lanes, peek, poke, stack_array, trailing_zeros
from vgpu.native.types import I32, I64, U8, U64, Ptr, Struct
from vgpu.runtime.pieces import find_global
from vgpu.runtime.state import Action, Region, Strand
from vgpu.runtime.units.bulk import host_range, in_block, move_global, receivers, signal_barrier
from vgpu.runtime.units.journal import SHARED_WINDOW, Refusal, open_journal, record
from vgpu.runtime.units.reductions import REDUCIBLE, Element, element_bytes
from vgpu.runtime.units.tensor_map import (
    LARGEST_BOX_SIDE,
    LARGEST_COLUMN,
    LARGEST_RANK,
    LARGEST_STEP,
    MAP_ALIGNMENT,
    MAP_BYTES,
    TensorMap,
)

_LONGEST_ROW = LARGEST_BOX_SIDE * 32
_NAN_FILL = 0x7FF7  # in every pair of bytes, whatever the type
_BOX_ALIGNMENT = 128


class Walk(Struct):
    """A place in a box. Of its row, the bytes from `first` to `end` are inside the tensor, starting at `source`."""

    map: TensorMap
    start: Annotated[Ptr[I64], LARGEST_RANK]
    at: Annotated[Ptr[I64], LARGEST_RANK]
    box: Annotated[Ptr[I64], LARGEST_RANK]
    shift: Annotated[Ptr[I64], LARGEST_RANK]  # im2col's offsets in the filter
    unit: I64  # the bytes of a step along dimension 0
    row_bytes: I64
    pitch: I64  # between rows in shared memory
    rows: I64
    source: U64
    first: I64
    end: I64


@native
def swizzled(address: int, mode: int) -> int:
    """A shared address under a swizzle of `16 << mode` bytes."""
    return address ^ (address >> 7 & (1 << mode) - 1) << 4


@native
def _is_valid(map: TensorMap) -> int:
    valid = map.base and not map.base & 15 and map.element <= Element.TF32_FTZ and map.swizzle < 4
    for axis in range(map.last_axis + 1):
        longest = LARGEST_COLUMN if map.im2col and axis else LARGEST_BOX_SIDE
        if not 0 < map.steps[axis] <= LARGEST_STEP or map.box[axis] > longest:
            return False
    return valid and map.box[0] and map.interleave < 3


@native
def _begin(walk: Walk, map: TensorMap, operands: Ptr[I32], lane: int, rank: int, im2col: int) -> int:
    """The operands are rows: the coordinates, then an offset for each of them. Gives a `Refusal`."""
    if map.last_axis >= LARGEST_RANK or not _is_valid(map):
        return Refusal.MAP
    if map.last_axis + 1 != rank or map.im2col != im2col:
        return Refusal.MAP_RANK if map.im2col == im2col else Refusal.MAP_MODE
    walk.map, walk.unit, walk.rows = map, element_bytes(map.element), 1
    if map.interleave:  # dimension 0 counts groups of channels, and a box takes one step along the dimension of those
        if im2col or map.steps[0] != 1:
            return Refusal.INTERLEAVED
        walk.unit = 8 << map.interleave
    for axis in range(rank):
        walk.start[axis] = walk.at[axis] = operands[axis * 32 + lane]
        walk.shift[axis] = operands[(rank + axis) * 32 + lane]
        walk.box[axis] = 1 if map.interleave and axis == rank - 2 else map.box[axis]
        if axis:
            walk.rows *= (walk.box[axis] + map.steps[axis] - 1) // map.steps[axis]
    if im2col:
        walk.rows = map.box[1]
    walk.row_bytes = map.box[0] * walk.unit
    walk.pitch = max(walk.row_bytes, 16 << map.swizzle)
    if walk.row_bytes & 15 or (map.swizzle and not map.interleave and walk.row_bytes > 16 << map.swizzle):
        return Refusal.MAP
    return Refusal.CORNER if walk.start[0] * walk.unit & 15 else Refusal.NONE


@native
def _take_row(walk: Walk) -> None:
    """Finds the row at the current place, and moves on."""
    map = walk.map
    walk.first = min(max(-walk.start[0] * walk.unit, 0), walk.row_bytes)
    walk.end = max(min((map.last[0] + 1 - walk.start[0]) * walk.unit, walk.row_bytes), walk.first)
    walk.source = map.base + walk.start[0] * walk.unit + walk.first
    for axis in range(1, map.last_axis + 1):
        index = walk.at[axis] + walk.shift[axis]
        if not below(index, map.last[axis] + 1):
            walk.first = walk.end = 0
        walk.source += index * map.strides[axis - 1]
    for axis in range(1, map.last_axis + 1):
        walk.at[axis] += map.steps[axis]
        if axis == map.last_axis:
            break
        last = map.last[axis] + map.upper[axis - 1] if map.im2col else walk.start[axis] + walk.box[axis] - 1
        if walk.at[axis] <= last:
            break
        walk.at[axis] = map.lower[axis - 1] if map.im2col else walk.start[axis]


@native
def _round_to_tf32(start: int, end: int) -> None:
    for address in range(start, end, 4):
        bits = peek(address, bits=32)
        if bits & 0x7FFFFFFF > 0x7F800000:
            bits = 0x7FFFE000
        poke(address, bits + 0xFFF + (bits >> 13 & 1) & -0x2000, bits=32)


@native
def _fetch_row(strand: Strand, lane: int, walk: Walk, row: int) -> None:
    if walk.end - walk.first < walk.row_bytes:
        for offset in range(0, walk.row_bytes, 2):
            poke(row + offset, _NAN_FILL if walk.map.fills_nan else 0, bits=16)
    move_global(strand, lane, walk.source, row + walk.first, walk.end - walk.first, 0, operation="load")
    if walk.map.element >= Element.TF32:
        _round_to_tf32(row + walk.first, row + walk.end)


@native
def load(
    strand: Strand, mask: int, target: int, map_address: int, operands: Ptr[I32], rank: int, im2col: int,
    barrier: int, ranks: int,
) -> int:  # fmt: skip
    lane, journal, blocks = trailing_zeros(mask), open_journal(strand), receivers(strand, ranks)
    walk, row, hosts = stack_array(Walk, 1)[0], stack_array(U8, _LONGEST_ROW).address, stack_array(U64, 64)
    map = TensorMap(host_range(strand, Space.GENERIC, map_address, MAP_BYTES, MAP_ALIGNMENT, Action.READ, lane))
    if not map or not blocks:
        return Refusal.RANKS if map else Refusal.NONE
    refusal = _begin(walk, map, operands, lane, rank, im2col)
    if refusal:
        return refusal
    extent = walk.rows * walk.pitch
    for block in lanes(blocks):
        hosts[block] = host_range(
            strand, Space.SHARED, in_block(target, block), extent, _BOX_ALIGNMENT, Action.WRITE, lane
        )
        if not hosts[block]:
            return Refusal.NONE
    for start in range(target, target + extent, walk.pitch):
        _take_row(walk)
        _fetch_row(strand, lane, walk, row)
        if walk.end > walk.first:
            record(journal, walk.source, walk.end - walk.first, Action.READ, 0, 0)
        for block in lanes(blocks):
            for offset in range(0, walk.row_bytes, 16):
                copy_bytes(hosts[block] + swizzled(start + offset, map.swizzle) - target, row + offset, 16)
    first = 0
    for block in lanes(blocks):
        record(journal, SHARED_WINDOW + in_block(target, block), extent, Action.WRITE, 0, 0)
        if signal_barrier(strand, journal, lane, in_block(barrier, block), walk.rows * walk.row_bytes, first):
            return Refusal.BARRIER
        first = journal.length
    return Refusal.NONE


@native
def _overhang(strand: Strand, end: int) -> int:
    """The card stores whole pieces of 16 bytes, even past a row's end. We stop at the allocation's."""
    if not end & 15:
        return 0
    region = stack_array(Region, 1)[0]
    find_global(strand.worker, end, region)
    return max(min(-end & 15, region.start + region.size - end), 0)


@native
def store(
    strand: Strand, mask: int, source: int, map_address: int, operands: Ptr[I32], rank: int, im2col: int,
    *, operation: str,
) -> int:  # fmt: skip
    lane, journal = trailing_zeros(mask), open_journal(strand)
    walk, row = stack_array(Walk, 1)[0], stack_array(U8, _LONGEST_ROW).address
    map = TensorMap(host_range(strand, Space.GENERIC, map_address, MAP_BYTES, MAP_ALIGNMENT, Action.READ, lane))
    if not map:
        return Refusal.NONE
    refusal = _begin(walk, map, operands, lane, rank, im2col)
    if refusal or not REDUCIBLE.get(operation, -1) >> map.element & 1:
        return refusal if refusal else Refusal.ELEMENT
    for axis in range(rank):
        if walk.start[axis] < 0:
            return Refusal.NEGATIVE
    extent = walk.rows * walk.pitch
    host = host_range(strand, Space.SHARED, source, extent, _BOX_ALIGNMENT, Action.READ, lane)
    if not host:
        return Refusal.NONE
    record(journal, SHARED_WINDOW + source, extent, Action.READ, 0, 0)
    for start in range(source, source + extent, walk.pitch):
        _take_row(walk)
        if walk.end > walk.first:
            for offset in range(0, walk.row_bytes, 16):
                copy_bytes(row + offset, host + swizzled(start + offset, map.swizzle) - source, 16)
            size = walk.end - walk.first
            padded = size + _overhang(strand, walk.source + size)
            move_global(strand, lane, walk.source, row + walk.first, padded, map.element, operation=operation)
            record(journal, walk.source, size, Action.WRITE if operation == "copy" else Action.ATOMIC, 0, 0)
    return Refusal.NONE
