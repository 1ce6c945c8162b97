"""Copies between a box of a tensor and shared memory, a row of the innermost dimension at a time."""

from __future__ import annotations

import enum
from typing import Annotated

from vgpu.ir.spaces import CLUSTER_SHIFT, Space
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
    WIDEST_SWIZZLE,
    Atom,
    TensorMap,
)

_LONGEST_ROW = LARGEST_BOX_SIDE * 32
_NAN_FILL = 0x7FF7  # in every pair of bytes, whatever the type
_BOX_ALIGNMENT = 128
PICKED_ROWS = 4


class Mode(enum.IntEnum):
    TILE = 0
    IM2COL = 1
    PICKED = 2  # a gather or a scatter, whose coordinates are a column and some rows


class Walk(Struct):
    """A place in a box. Of its row, the bytes from `first` to `end` are inside the tensor, starting at `source`."""

    map: TensorMap
    start: Annotated[Ptr[I64], LARGEST_RANK]
    at: Annotated[Ptr[I64], LARGEST_RANK]
    box: Annotated[Ptr[I64], LARGEST_RANK]
    shift: Annotated[Ptr[I64], LARGEST_RANK]  # im2col's offsets in the filter
    picked: Ptr[I32]  # the operand that names the next row, or null
    bits: I64  # of a step along dimension 0
    row_bytes: I64
    line_bytes: I64  # how many of those go with 16 bytes of shared memory
    lines: I64  # of 16 bytes, that a row has there
    pitch: I64  # between rows in shared memory
    rows: I64
    source: U64
    first: I64
    end: I64


@native
def _swizzled(address: int, map: TensorMap) -> int:
    doublings = (map.atom + 1) // 2 if map.swizzle == WIDEST_SWIZZLE else 0  # of the atom's 16 bytes
    return address ^ (address >> 7 & (1 << map.swizzle - doublings) - 1) << 4 + doublings


@native
def _element_bits(element: int) -> int:
    if element >= Element.B4:
        return 6 if element == Element.B6_PADDED else 4
    return 8 * element_bytes(element)


@native
def _is_valid(map: TensorMap) -> int:
    valid = map.base and not map.base & 15 and map.element <= Element.B6_PADDED and map.swizzle <= WIDEST_SWIZZLE + 1
    for axis in range(map.last_axis + 1):
        longest = LARGEST_COLUMN if map.im2col and axis else LARGEST_BOX_SIDE
        if not 0 < map.steps[axis] <= LARGEST_STEP or map.box[axis] > longest:
            return False
    return valid and map.box[0] and map.interleave < 3


@native
def _begin(walk: Walk, map: TensorMap, operands: Ptr[I32], lane: int, rank: int, mode: int) -> int:
    """The operands are rows: the coordinates, then an offset for each of them. Gives a `Refusal`."""
    im2col = int(mode == Mode.IM2COL)
    if map.last_axis >= LARGEST_RANK or not _is_valid(map):
        return Refusal.MAP
    if map.last_axis + 1 != rank or map.im2col != im2col:
        return Refusal.MAP_RANK if map.im2col == im2col else Refusal.MAP_MODE
    if map.swizzle > WIDEST_SWIZZLE or (map.swizzle == WIDEST_SWIZZLE and map.atom == Atom.BYTES_32_FLIPPED):
        return Refusal.ATOMS
    if mode == Mode.PICKED and (map.box[1] != 1 or map.interleave):
        return Refusal.GATHER
    walk.map, walk.bits, walk.rows, walk.picked = map, _element_bits(map.element), 1, Ptr[I32](0)
    if map.interleave:  # dimension 0 counts groups of channels, and a box takes one step along the dimension of those
        if im2col or map.steps[0] != 1 or map.element >= Element.B4:
            return Refusal.INTERLEAVED
        walk.bits = 64 << map.interleave
    for axis in range(rank):
        walk.start[axis] = walk.at[axis] = operands[axis * 32 + lane]
        walk.shift[axis] = operands[(rank + axis) * 32 + lane] if im2col else 0
        walk.box[axis] = 1 if map.interleave and axis == rank - 2 else map.box[axis]
        if axis:
            walk.rows *= (walk.box[axis] + map.steps[axis] - 1) // map.steps[axis]
    if im2col:
        walk.rows = map.box[1]
    if mode == Mode.PICKED:
        walk.rows, walk.picked = PICKED_ROWS, operands[32 + lane :]
    walk.row_bytes = map.box[0] * walk.bits // 8
    walk.line_bytes = 2 * walk.bits if map.element > Element.B4 else 16
    walk.lines = walk.row_bytes // walk.line_bytes
    walk.pitch = max(16 * walk.lines, 16 << map.swizzle)
    if map.box[0] * walk.bits & 127 or (map.swizzle and not map.interleave and walk.lines > 1 << map.swizzle):
        return Refusal.MAP
    if map.element > Element.B4 and (walk.start[0] | map.last[0] + 1 | map.box[0]) & 127:
        return Refusal.PACKED
    return Refusal.CORNER if walk.start[0] * walk.bits & 127 else Refusal.NONE


@native
def _take_row(walk: Walk) -> None:
    """Finds the row at the current place, and moves on."""
    map = walk.map
    start = walk.start[0] * walk.bits >> 3
    walk.first = min(max(-start, 0), walk.row_bytes)
    walk.end = max(min(((map.last[0] + 1) * walk.bits >> 3) - start, walk.row_bytes), walk.first)
    walk.source = map.base + start + walk.first
    if walk.picked:
        walk.at[1], walk.picked = walk.picked[0], walk.picked[32:]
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
    if Element.TF32 <= walk.map.element <= Element.TF32_FTZ:
        _round_to_tf32(row + walk.first, row + walk.end)


@native
def _barrier_for(strand: Strand, barrier: int, receiver: int, pairs: int) -> int:
    """With `pairs`, a multicast signals in each receiver's pair the block that is even or odd as the barrier's is."""
    if pairs and receiver:
        owner = barrier >> CLUSTER_SHIFT
        receiver = (receiver - 1 & -2) + ((owner - 1 if owner else strand.warp.block.rank) & 1) + 1
    return in_block(barrier, receiver)


@native
def load(
    strand: Strand, mask: int, target: int, map_address: int, operands: Ptr[I32], rank: int, mode: int,
    barrier: int, ranks: int, pairs: int,
) -> int:  # fmt: skip
    lane, journal, blocks = trailing_zeros(mask), open_journal(strand), receivers(strand, ranks)
    walk, row, hosts = stack_array(Walk, 1)[0], stack_array(U8, _LONGEST_ROW).address, stack_array(U64, 64)
    map = TensorMap(host_range(strand, Space.GENERIC, map_address, MAP_BYTES, MAP_ALIGNMENT, Action.READ, lane))
    if not map or not blocks:
        return Refusal.RANKS if map else Refusal.NONE
    refusal = _begin(walk, map, operands, lane, rank, mode)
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
            for line in range(walk.lines):
                host = hosts[block] + _swizzled(start + 16 * line, map) - target
                if walk.line_bytes == 16:
                    copy_bytes(host, row + 16 * line, 16)
                else:  # the padding keeps its bytes
                    copy_bytes(host, row + walk.line_bytes * line, walk.line_bytes)
    first = 0
    for block in lanes(blocks):
        record(journal, SHARED_WINDOW + in_block(target, block), extent, Action.WRITE, 0, 0)
        counter = _barrier_for(strand, barrier, block, pairs)
        if signal_barrier(strand, journal, lane, counter, walk.rows * walk.row_bytes, first):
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
def _pack_six_bits(target: int, source: int) -> None:
    """Unlike those that are loaded, 6-bit elements that are stored have a byte each."""
    for quad in range(4):
        codes = 0
        for index in range(4):
            codes |= (peek(source + 4 * quad + index, bits=8) & 63) << 6 * index
        poke(target + 3 * quad, codes, bits=32)


@native
def store(
    strand: Strand, mask: int, source: int, map_address: int, operands: Ptr[I32], rank: int, mode: int,
    *, operation: str,
) -> int:  # fmt: skip
    lane, journal = trailing_zeros(mask), open_journal(strand)
    walk, row = stack_array(Walk, 1)[0], stack_array(U8, _LONGEST_ROW).address
    map = TensorMap(host_range(strand, Space.GENERIC, map_address, MAP_BYTES, MAP_ALIGNMENT, Action.READ, lane))
    if not map:
        return Refusal.NONE
    refusal = _begin(walk, map, operands, lane, rank, mode)
    if refusal or not REDUCIBLE.get(operation, -1) >> map.element & 1:
        return refusal if refusal else Refusal.ELEMENT
    if map.element == Element.B4_PADDED:
        return Refusal.PACKED
    for index in range(1 + PICKED_ROWS if walk.picked else rank):
        if operands[index * 32 + lane] < 0:
            return Refusal.NEGATIVE
    extent = walk.rows * walk.pitch
    host = host_range(strand, Space.SHARED, source, extent, _BOX_ALIGNMENT, Action.READ, lane)
    if not host:
        return Refusal.NONE
    record(journal, SHARED_WINDOW + source, extent, Action.READ, 0, 0)
    for start in range(source, source + extent, walk.pitch):
        _take_row(walk)
        if walk.end > walk.first:
            for line in range(walk.lines):
                found = host + _swizzled(start + 16 * line, map) - source
                if walk.line_bytes == 16:
                    copy_bytes(row + 16 * line, found, 16)
                else:
                    _pack_six_bits(row + walk.line_bytes * line, found)
            size = walk.end - walk.first
            padded = size + _overhang(strand, walk.source + size)
            move_global(strand, lane, walk.source, row + walk.first, padded, map.element, operation=operation)
            record(journal, walk.source, size, Action.WRITE if operation == "copy" else Action.ATOMIC, 0, 0)
    return Refusal.NONE
