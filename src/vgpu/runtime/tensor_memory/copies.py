"""tcgen05.cp, from shared memory, and tcgen05.shift. One lane runs, and each gives a `Refusal`."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import copy_bytes, stack_array
from vgpu.native.types import U8, U32, Ptr
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.tensor_memory.columns import begin_uses, lacks_peer, member, use_in_pipeline
from vgpu.runtime.tensor_memory.operands import LINE_ROOM, check_descriptor, element_in, read_line
from vgpu.runtime.tensor_memory.state import (
    ALL_BANDS,
    BAND,
    EVEN_BANDS,
    LANE_SHIFT,
    LANES,
    QUARTER,
    column_of,
    words_at,
)
from vgpu.runtime.units.journal import Refusal

_SHIFTED_COLUMNS = 8


@native
def _row_for(lane: int, rows: int, neighbours: int) -> int:
    """Of 64 rows, each 32 go to two quarters: to neighbouring ones, or to every other one."""
    if rows == 4:
        return lane // QUARTER
    return lane // 64 * QUARTER + lane % QUARTER if neighbours else lane % rows


@native
def copy(
    strand: Strand, mask: int, address: int, descriptor: int, blocks: int, rows: int, lines: int, neighbours: int,
    bits: int,
) -> int:  # fmt: skip
    """A row has `lines` of 16 elements, each of which gets a byte. Four rows go to one lane of each quarter."""
    column, first_lane = column_of(address), address >> LANE_SHIFT
    begin_uses(strand)
    if lacks_peer(strand, blocks):
        return Refusal.NO_PEER
    if first_lane >= (QUARTER if rows == 4 else 1):
        return Refusal.FIRST_LANE
    refusal = check_descriptor(descriptor, 0, bits)
    if refusal:
        return refusal
    line, spread = stack_array(U8, LINE_ROOM).address, stack_array(U8, 16)
    bands = EVEN_BANDS << first_lane // BAND if rows == 4 else ALL_BANDS
    for index in range(blocks):
        block = member(strand, blocks, index)
        if not use_in_pipeline(strand, block, column, 4 * lines, bands, Action.WRITE):
            break
        for lane in range(first_lane, LANES, QUARTER if rows == 4 else 1):
            for part in range(lines):
                read_line(strand, block, line, descriptor, _row_for(lane, rows, neighbours), part, 0)
                for place in range(16):
                    spread[place] = element_in(line, place, bits, 8)
                for word in range(4):
                    words_at(block, column + 4 * part + word, lane)[0] = Ptr[U32](spread.address)[word]
    return Refusal.NONE


@native
def shift_rows(strand: Strand, block: ThreadBlock, first: int) -> None:
    """In each quarter, a lane takes the words of the next. The last keeps its own."""
    if use_in_pipeline(strand, block, first, _SHIFTED_COLUMNS, ALL_BANDS, Action.ATOMIC):
        kept = stack_array(U32, QUARTER).address
        for column in range(first, first + _SHIFTED_COLUMNS):
            for lane in range(0, LANES, QUARTER):
                copy_bytes(kept, words_at(block, column, lane + 1).address, 4 * (QUARTER - 1))
                copy_bytes(words_at(block, column, lane).address, kept, 4 * (QUARTER - 1))


@native
def shift(strand: Strand, mask: int, address: int, blocks: int) -> int:
    begin_uses(strand)
    if lacks_peer(strand, blocks):
        return Refusal.NO_PEER
    if address >> LANE_SHIFT:
        return Refusal.SHIFTED_LANE
    for index in range(blocks):
        shift_rows(strand, member(strand, blocks, index), address)
    return Refusal.NONE
