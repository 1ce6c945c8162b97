"""The log that a debugged kernel writes, and the native code that writes it.

An address in the log is *flat*: each block's shared memory and each thread's local memory has a range of its own.
"""

from __future__ import annotations

import enum
from typing import Annotated

from vgpu.ir.asynchrony import Range
from vgpu.ir.spaces import CLUSTER_SHIFT, WINDOW_BYTES, WINDOWS, Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, copy_bytes, lanes, peek, stack_array, trailing_zeros
from vgpu.native.types import U8, U32, U64, Ptr, Struct
from vgpu.runtime.memory import find_range
from vgpu.runtime.state import STACK, Action, Region, Strand
from vgpu.runtime.tool_slots import ToolSlot

WARP_BITS = LANE_BITS = 6
LOCAL_BITS = 21
WARP_LOCAL_BYTES = 1 << LANE_BITS + LOCAL_BITS
FLAT_SHARED, FLAT_LOCAL, FLAT_END = 1 << 61, 1 << 62, (1 << 63) - 1
MOST_COUNTERS = 2
_LARGEST_DATA = 1 << 16  # of one entry, in words


class Kind(enum.IntEnum):
    LINE = 0  # a source line begins
    MARK = 1  # a call, a barrier or a trap is next, or a call has returned
    EXIT = 2
    REGISTER = 3  # its data is a word for each lane
    READ = 4  # its data is each lane's address
    WRITE = 5  # the addresses, each lane's bytes before, and each lane's bytes after
    FILL = 6  # a bulk copy to shared memory; its data is the bytes after
    HIDDEN = 7  # memory has changed, and the log does not say how


class Fate(enum.IntEnum):
    """Of a block."""

    OPEN = 0
    SKIPPED = 1
    RECORDED = 2


class Entry(Struct):
    warp: U64  # the block's number, then `WARP_BITS` for the warp
    mask: U64
    reached: U64  # the lanes whose address is valid
    low: U64  # this and `high` enclose the addresses
    high: U64
    site: U32
    level: U32  # how deep the running function's frame lies in the stack
    data: U32  # where it starts in `Log.data`
    detail: U32  # a register's slot, or the size of a lane's access
    kind: U32
    suspect: U32  # a check noticed something between this entry and the next


class Log(Struct):
    entries: Ptr[Entry]
    data: Ptr[U64]
    length: U64
    used: U64  # words of data
    most_entries: U64
    most_words: U64
    overflowed: U64
    pause_at: U64  # the length at which the scheduler is to return to Python
    wanted: Ptr[U8]  # by block; null if all are
    fates: Ptr[U8]
    records_rest: U64  # of the blocks, wanted or not, since the log must hold all writes that follow a stop
    has_skipped: U64
    blind_until: U64  # global memory before this entry cannot be worked out, for a skipped block wrote it later
    counters: Annotated[Ptr[U64], MOST_COUNTERS]  # the addresses of the checks' counts of problems, or 0
    problems: U64  # their sum, as last seen
    written: Annotated[Ptr[U64], 64]  # our address for each lane of the write in progress


@native
def _log_of(strand: Strand) -> Log:
    return Log(strand.worker.grid.tools[ToolSlot.DEBUGGER])


@native
def is_recorded(strand: Strand, mask: int) -> int:
    log, block = _log_of(strand), strand.warp.block.number
    if not log.wanted:
        return 1
    if log.fates[block] == Fate.OPEN:
        if log.wanted[block] or log.records_rest:
            log.fates[block], log.records_rest = Fate.RECORDED, 1
            if log.has_skipped and strand.worker.queued:  # one of those may run on
                log.blind_until = FLAT_END
        else:
            log.fates[block], log.has_skipped = Fate.SKIPPED, 1
            log.blind_until = max(log.blind_until, log.length)
    return int(log.fates[block] == Fate.RECORDED)


@native
def note_problems(log: Log) -> None:
    problems = 0
    for index in range(MOST_COUNTERS):
        if log.counters[index]:
            problems += peek(log.counters[index], bits=64)
    if problems != log.problems and log.length:
        log.entries[log.length - 1].suspect = 1
    log.problems = problems


@native
def _append(strand: Strand, mask: int, site: int, kind: int, words: int) -> Entry:
    """Null once the kernel has faulted, so that the last entry is the fault's."""
    log, worker, warp = _log_of(strand), strand.worker, strand.warp
    if log.length == log.most_entries or log.used + _LARGEST_DATA > log.most_words:
        log.overflowed = 1
    if log.length >= log.pause_at:
        worker.quota = 0
    if worker.fault[0].kind or log.overflowed:
        return Entry(0)
    note_problems(log)
    entry = log.entries[log.length]
    entry.warp, entry.mask, entry.site, entry.kind = warp.block.number << WARP_BITS | warp.index, mask, site, kind
    entry.level, entry.data = strand.frame.address - strand.address - STACK, log.used
    entry.reached = entry.low = entry.high = entry.detail = entry.suspect = 0
    log.length += 1
    log.used += words
    return entry


@native
def mark(strand: Strand, mask: int, site: int, kind: int) -> None:
    _append(strand, mask, site, kind, 0)


@native
def register(strand: Strand, mask: int, site: int, slot: int, values: Ptr[U64], *, width: int) -> None:
    entry = _append(strand, mask, site, Kind.REGISTER, width)
    if entry:
        entry.detail = slot
        copy_bytes(_log_of(strand).data[entry.data :].address, values.address, 8 * width)


@native
def _flat(strand: Strand, space: int, address: int, lane: int) -> int:
    """`space` is the real one, even of a generic address."""
    block, offset = strand.warp.block, address & WINDOW_BYTES - 1
    if space == Space.SHARED:
        peer = offset >> CLUSTER_SHIFT
        if 0 < peer <= strand.worker.cluster_blocks:
            block, offset = block.cluster.blocks[peer - 1], offset - (peer << CLUSTER_SHIFT)
        return FLAT_SHARED + (block.number << CLUSTER_SHIFT) + offset
    if space == Space.LOCAL:
        thread = (block.number << WARP_BITS | strand.warp.index) << LANE_BITS | lane
        return FLAT_LOCAL + (thread << LOCAL_BITS) + offset
    return WINDOWS[Space.PARAMETER] + offset if space == Space.PARAMETER else address


@native
def _holds(found: Region, address: int, size: int) -> bool:
    return found.size >= size and not below(found.size - size, address - found.start)


@native
def access(
    strand: Strand, mask: int, site: int, space: int, size: int, writes: int, addresses: Ptr[U64], *, width: int
) -> None:
    """Comes before the load, store or atomic."""
    words = width * size // 8
    entry = _append(strand, mask, site, Kind.WRITE if writes else Kind.READ, width + 2 * words * writes)
    if not entry:
        return
    log, found, real = _log_of(strand), stack_array(Region, 1)[0], 0
    row, low, high, found.size = log.data[entry.data :], FLAT_END, 0, 0
    for lane in lanes(mask):
        address = addresses[lane]
        if real == Space.LOCAL or not _holds(found, address, size):
            real = find_range(strand, space, address, lane, found)
        flat = _flat(strand, real, address, lane)
        row[lane] = flat
        if _holds(found, address, size):
            entry.reached |= 1 << lane
            low, high = min(low, flat), max(high, flat + size)
            if writes:
                log.written[lane] = address + found.delta
                copy_bytes(row[width:].address + lane * size, address + found.delta, size)
    entry.low, entry.high, entry.detail = low, high, size
    if writes:  # until it is made, which a fault prevents
        copy_bytes(row[width + words :].address, row[width:].address, 8 * words)


@native
def after_write(strand: Strand, mask: int, *, width: int) -> None:
    log = _log_of(strand)
    if strand.worker.fault[0].kind or log.overflowed:
        return
    entry = log.entries[log.length - 1]
    after = log.data[entry.data + width :].address + width * entry.detail
    for lane in lanes(entry.reached):
        copy_bytes(after + lane * entry.detail, log.written[lane], entry.detail)


@native
def after_bulk(strand: Strand, mask: int, site: int, ranges: int, count: int) -> None:
    """Takes the operands of a `Touched` note."""
    found, lane = stack_array(Region, 1)[0], trailing_zeros(mask)
    for index in range(count):
        touched = Ptr[Range](ranges)[index]
        space = find_range(strand, Space.GENERIC, touched.start, lane, found)
        if touched.action != Action.READ and _holds(found, touched.start, touched.size):
            is_kept = space == Space.SHARED
            words = (touched.size + 7) // 8 if is_kept else 0
            entry = _append(strand, mask, site, Kind.FILL if is_kept else Kind.HIDDEN, words)
            if entry:
                entry.low = _flat(strand, space, touched.start, lane)
                entry.high = entry.low + touched.size
                if is_kept:
                    copy_bytes(_log_of(strand).data[entry.data :].address, touched.start + found.delta, touched.size)


@native
def after_service(strand: Strand, mask: int, site: int) -> None:
    """The host may have answered through a pointer to any local variable."""
    entry = _append(strand, mask, site, Kind.HIDDEN, 0)
    if entry:
        entry.low, entry.high = _flat(strand, Space.LOCAL, 0, 0), _flat(strand, Space.LOCAL, 0, 0) + WARP_LOCAL_BYTES
