"""What a native operation tells its caller: the memory that it touched, or why it cannot be done."""

from __future__ import annotations

import enum
from typing import Annotated

from vgpu.ir.asynchrony import Range
from vgpu.ir.spaces import WINDOWS, Space
from vgpu.native.functions import native
from vgpu.native.types import U64, Ptr, Struct
from vgpu.runtime.state import SCRATCH, SCRATCH_BYTES, Strand

_START = 1 << 16  # in the scratch area, past the rows of any native call
_CAPACITY = (SCRATCH_BYTES - _START - 8) // Range.sizeof()  # more than the rows of a box that fills shared memory
SHARED_WINDOW = WINDOWS[Space.SHARED]


class Refusal(enum.IntEnum):
    NONE = 0
    SIZE = 1
    BARRIER = 2
    RANKS = 3
    MAP = 4
    MAP_RANK = 5
    MAP_MODE = 6
    ELEMENT = 7
    CORNER = 8
    NEGATIVE = 9
    INTERLEAVED = 10
    PACKED = 11
    GATHER = 12
    ATOMS = 13
    # In tensor memory
    NO_PEER = 20
    COLUMN_COUNT = 21
    RELINQUISHED = 22
    NO_COLUMNS = 23
    NOT_ALLOCATED = 24
    OTHER_LANES = 25
    FIRST_LANE = 26
    SHIFTED_LANE = 27
    MATRIX_DESCRIPTOR = 28
    SHAPE = 29
    TYPES = 30
    SPARSITY = 31
    SCALES = 32


class Journal(Struct):
    length: U64
    ranges: Annotated[Ptr[Range], _CAPACITY]


@native
def journal_of(strand: Strand) -> Journal:
    return Journal(strand.worker.address + SCRATCH + _START)


@native
def open_journal(strand: Strand) -> Journal:
    journal = journal_of(strand)
    journal.length = 0
    return journal


@native
def record(journal: Journal, start: int, size: int, action: int, barrier: int, parity: int) -> None:
    """A range that continues the last one joins it."""
    if journal.length:
        last = journal.ranges[journal.length - 1]
        if last.start + last.size == start and last.action == action and last.barrier == barrier:
            last.size += size
            return
    if journal.length < _CAPACITY:
        entry = journal.ranges[journal.length]
        entry.start, entry.size, entry.action, entry.barrier, entry.parity = start, size, action, barrier, parity
        journal.length += 1


@native
def describe(strand: Strand, mask: int, rows: Ptr[U64]) -> None:
    """Fills two rows with the operands of a `Touched` note."""
    journal = journal_of(strand)
    for lane in range(32):
        rows[lane], rows[32 + lane] = journal.ranges.address, journal.length
