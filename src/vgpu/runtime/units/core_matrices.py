"""Moves core matrices, 8 rows of 16 bytes, between rows in memory and registers. One register holds one."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, copy_bytes, rarely
from vgpu.native.types import U32, Ptr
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


@native
def _gather(strand: Strand, register: int, descriptor: int, tile: int, chunk: int, flipped: int) -> None:
    """The core matrix with the `tile`th 8 rows or columns of a wgmma operand, and its `chunk`th 16 bytes of depth."""
    start, mode = (descriptor & _ADDRESS_FIELD) << 4, descriptor >> 62 & 3
    leading, stride = (descriptor >> 16 & _ADDRESS_FIELD) << 4, (descriptor >> 32 & _ADDRESS_FIELD) << 4
    swizzle = 4 - mode if mode else 0  # a descriptor numbers the spans from 128 bytes down, and we from 32 up
    within = (1 << swizzle) - 1  # core matrices lie side by side across a swizzle's span
    if flipped and swizzle:
        start += (tile & within) * 16 + (tile >> swizzle) * leading + chunk * stride
    else:
        start += (chunk & within) * 16 + (chunk >> swizzle) * leading + tile * stride
    worker, journal, phase = strand.worker, journal_of(strand), descriptor >> 49 & 7
    lowest, shared = worker.code.shared_start, strand.warp.block.shared
    room = max(worker.shared_limit - lowest - 15, 0)
    for row in range(8):
        address = start + (row << 4 + swizzle) & _ADDRESS_FIELD << 4
        address ^= ((address >> 7) - phase & within) << 4
        host = shared + address
        if rarely(not below(address - lowest, room)):
            host = locate(strand, Space.SHARED, address, 16, 16, Action.READ, 0)
        copy_bytes(register + row * 16, host, 16)
        record(journal, SHARED_WINDOW + address, 16, Action.READ, 0, 0)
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
