"""Reads the operands of a product, from shared or tensor memory, into the arrays that `units/fragments.py` describes.

A line is 16 bytes. Its elements lie end to end from its start, even where 16 narrow ones leave some of it empty.
"""

from __future__ import annotations

from vgpu.ir.spaces import CLUSTER_SHIFT
from vgpu.native.functions import apart, inlined, native
from vgpu.native.intrinsics import peek, stack_array
from vgpu.native.types import U8, U32, Ptr
from vgpu.runtime.state import Strand, ThreadBlock
from vgpu.runtime.tensor_memory.state import BAND, words_at
from vgpu.runtime.units.core_matrices import copy_line, line_address, line_address_in_wide_atoms
from vgpu.runtime.units.fragments import right_index, slot_of
from vgpu.runtime.units.journal import Refusal

LINE_ROOM = 24  # `element_in` reads eight bytes at a time
_ABSOLUTE_SHIFT, _SWIZZLE_SHIFT = 52, 61
_WIDE_ATOMS, _WIDEST = 1, 2  # both span 128 bytes


@native
def check_descriptor(descriptor: int, flipped: int, bits: int) -> int:
    """Gives a `Refusal`. Atoms of 32 bytes are for transposed words, which can have no other swizzle.

    The manual wants bit 46 set, but Mosaic GPU leaves it clear.
    """
    swizzle = descriptor >> _SWIZZLE_SHIFT & 7
    fits = swizzle == _WIDE_ATOMS if flipped and bits == 32 else swizzle % 2 == 0
    if descriptor >> _ABSOLUTE_SHIFT & 1:
        fits = swizzle == _WIDEST and not flipped
    return Refusal.NONE if fits else Refusal.MATRIX_DESCRIPTOR


@apart
def read_line(
    strand: Strand, block: ThreadBlock, target: int, descriptor: int, row: int, line: int, flipped: int
) -> None:
    """A line of a row. The rows of a flipped matrix are its places along the depth."""
    lines_to_edge = 8 - (descriptor & 7)
    if descriptor >> _ABSOLUTE_SHIFT & 1 and line >= lines_to_edge:  # the leading offset is where the row goes on
        descriptor, line = descriptor & -0x10000 | descriptor >> 16 & 0xFFFF, line - lines_to_edge
    if descriptor >> _SWIZZLE_SHIFT & 1:
        address = line_address_in_wide_atoms(descriptor, line, row)
    elif flipped:
        address = line_address(descriptor, line, row >> 3, row & 7, 1)
    else:
        address = line_address(descriptor, row >> 3, line, row & 7, 0)
    owner = 0 if block.address == strand.warp.block.address else block.rank + 1
    copy_line(strand, target, block.shared, owner << CLUSTER_SHIFT, address)


@inlined
def element_in(line: int, index: int, bits: int, room: int) -> int:
    """Its code, in a container of `room` bits. Four bits in a byte lie two bits up, so that the sign is bit 5."""
    code = peek(line + (index * bits >> 3), bits=64) >> (index * bits & 7) & (1 << bits) - 1
    return code << 2 if bits == 4 and room == 8 else code


@inlined
def _index(row: int, place: int, *, room: int, depth: int, is_left: int) -> int:
    slot = slot_of(place, per_word=32 // room)
    return slot * BAND + row if is_left else (row >> 3) * depth * 8 + right_index(slot, row & 7)


@native
def gather(
    strand: Strand, block: ThreadBlock, codes: Ptr[U32], descriptor: int, flipped: int, bits: int,
    first: int, count: int, to: int, *, room: int, depth: int, is_left: int,
) -> None:  # fmt: skip
    """Some rows of the left matrix, or columns of the right. They are numbered from `to` on in the result."""
    line, per_line = stack_array(U8, LINE_ROOM).address, 128 // room
    if flipped:
        for part in range(first // per_line, (first + count - 1) // per_line + 1):
            for place in range(depth):
                read_line(strand, block, line, descriptor, place, part, 1)
                for row in range(max(part * per_line, first), min((part + 1) * per_line, first + count)):
                    index = _index(row - first + to, place, room=room, depth=depth, is_left=is_left)
                    codes[index] = element_in(line, row % per_line, bits, room)
        return
    for row in range(count):
        for part in range(depth // per_line):
            read_line(strand, block, line, descriptor, first + row, part, 0)
            for place in range(per_line):
                index = _index(row + to, part * per_line + place, room=room, depth=depth, is_left=is_left)
                codes[index] = element_in(line, place, bits, room)


@native
def gather_from_lanes(block: ThreadBlock, codes: Ptr[U32], column: int, lane: int, *, room: int, depth: int) -> None:
    """A band of the left matrix, in which a lane holds a row."""
    for place in range(depth):
        words = words_at(block, column + place * room // 32, lane)
        for row in range(BAND):
            codes[_index(row, place, room=room, depth=depth, is_left=1)] = words[row] >> place * room % 32


@native
def gather_selectors(block: ThreadBlock, selectors: Ptr[U32], column: int, lane: int, *, room: int) -> None:
    """A band's sparsity metadata, as vectors in which each row has the 16 bits for four chunks."""
    for row in range(BAND):
        if room >= 16:  # rows that are 8 apart share two lanes, each of which has half of the depth
            for half in range(2):
                selectors[half * BAND + row] = words_at(block, column, lane)[half * 8 + row % 8] >> row // 8 * 16
        else:
            for part in range(4):
                selectors[part * BAND + row] = words_at(block, column + part // 2, lane)[row] >> part % 2 * 16
