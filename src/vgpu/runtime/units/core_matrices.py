"""Moves core matrices, 8 rows of 16 bytes, between rows in memory and registers. One register holds one."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import inlined, native
from vgpu.native.intrinsics import below, copy_bytes, rarely
from vgpu.native.types import U8, U32, Ptr
from vgpu.native.vectors import transpose
from vgpu.runtime.memory import locate
from vgpu.runtime.state import Action, Strand
from vgpu.runtime.units.journal import SHARED_WINDOW, journal_of, record

REGISTER_BYTES = 128
_ADDRESS_FIELD = 0x3FFF


@native
def _flip(registers: int, count: int) -> None:
    for register in range(registers, registers + count * REGISTER_BYTES, REGISTER_BYTES):
        transpose(register, register, rows=8, columns=8, bits=16)


@native
def from_rows(strand: Strand, mask: int, words: Ptr[U32], registers: Ptr[U32], *, flipped: int) -> None:
    """Each lane has read one row, as four words. Gives four registers."""
    transpose(registers.address, words.address, rows=4, columns=32, bits=32)
    if flipped:
        _flip(registers.address, 4)


@native
def to_rows(strand: Strand, mask: int, registers: Ptr[U32], words: Ptr[U32], *, flipped: int) -> None:
    if flipped:
        _flip(registers.address, 4)
    transpose(words.address, registers.address, rows=32, columns=4, bits=32)


@inlined
def _field(descriptor: int, shift: int) -> int:
    """The start, the leading offset or the stride, in bytes."""
    return (descriptor >> shift & _ADDRESS_FIELD) << 4


@inlined
def line_address(descriptor: int, tile: int, chunk: int, row: int, flipped: int) -> int:
    """Of a row of the core matrix with an operand's `tile`th 8 rows or columns, and its `chunk`th 16 bytes of depth."""
    start, leading, stride, mode = (
        _field(descriptor, 0),
        _field(descriptor, 16),
        _field(descriptor, 32),
        descriptor >> 62 & 3,
    )
    swizzle = 4 - mode if mode else 0  # a descriptor numbers the spans from 128 bytes down, and we from 32 up
    within = (1 << swizzle) - 1  # core matrices lie side by side across a swizzle's span
    if flipped and swizzle:
        start += (tile & within) * 16 + (tile >> swizzle) * leading + chunk * stride
    else:
        start += (chunk & within) * 16 + (chunk >> swizzle) * leading + tile * stride
    address = start + (row << 4 + swizzle) & _ADDRESS_FIELD << 4
    return address ^ ((address >> 7) - (descriptor >> 49 & 7) & within) << 4


@inlined
def line_address_in_wide_atoms(descriptor: int, tile: int, place: int) -> int:
    """In a flipped operand whose swizzle moves 32 bytes at a time, and so repeats after four places along the depth."""
    start = _field(descriptor, 0) + (tile >> 3) * _field(descriptor, 16) + (place >> 2) * _field(descriptor, 32)
    address = start + (tile & 7) * 16 + (place & 3) * 128 & _ADDRESS_FIELD << 4
    return address ^ ((address >> 7) - (descriptor >> 49 & 7) & 3) << 5


@inlined
def copy_line(strand: Strand, target: int, shared: int, owner: int, offset: int) -> None:
    """16 bytes of a block's shared memory, which we keep at `shared`. `owner` is the upper part of its addresses."""
    worker, host = strand.worker, shared + offset
    lowest = worker.code.shared_start
    if rarely(not below(offset - lowest, max(worker.shared_limit - lowest - 15, 0))):
        host = locate(strand, Space.SHARED, owner + offset, 16, 16, Action.READ, 0)
    copy_bytes(target, host, 16)
    record(journal_of(strand), SHARED_WINDOW + owner + offset, 16, Action.READ, 0, 0)


@native
def _gather(strand: Strand, register: int, descriptor: int, tile: int, chunk: int, flipped: int) -> None:
    shared = strand.warp.block.shared
    for row in range(8):
        copy_line(strand, register + row * 16, shared, 0, line_address(descriptor, tile, chunk, row, flipped))
    if flipped:
        _flip(register, 1)


@native
def gather_left(strand: Strand, descriptor: int, flipped: int, registers: int) -> None:
    """The warp's 16 rows of its group's 64."""
    for index in range(4):
        tile = (strand.warp.index & 3) * 2 + (index & 1)
        _gather(strand, registers + index * REGISTER_BYTES, descriptor, tile, index >> 1, flipped)


@native
def gather_right(strand: Strand, descriptor: int, flipped: int, registers: int, tiles: int, chunks: int) -> None:
    for tile in range(tiles):
        for chunk in range(chunks):
            _gather(strand, registers + (tile * chunks + chunk) * REGISTER_BYTES, descriptor, tile, chunk, flipped)


@native
def from_rows_of_bytes(strand: Strand, mask: int, words: Ptr[U32], registers: Ptr[U32]) -> None:
    """Two flipped matrices of 16 by 16 bytes. A register has, for 8 of the columns, four rows in each word."""
    for row in range(32):
        for column in range(16):
            lane, register = column % 8 * 4 + row % 16 // 4, row // 16 * 2 + column // 8
            byte = words[column // 4 * 32 + row] >> column % 4 * 8
            Ptr[U8](registers.address)[(register * 32 + lane) * 4 + row % 4] = byte


@native
def to_rows_of_bytes(strand: Strand, mask: int, registers: Ptr[U32], words: Ptr[U32]) -> None:
    """Four flipped matrices of 8 rows of 16 bytes. A word has two rows of a column, then the same 8 columns on."""
    for row in range(32):
        for column in range(16):
            word = registers[row // 8 * 32 + column % 8 * 4 + row % 8 // 2]
            Ptr[U8](words.address)[(column // 4 * 32 + row) * 4 + column % 4] = word >> column // 8 * 16 + row % 2 * 8
