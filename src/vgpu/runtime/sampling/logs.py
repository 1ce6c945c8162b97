"""The logs of the sampled blocks of a launch."""

from __future__ import annotations

from typing import Annotated

from vgpu.native.functions import native
from vgpu.native.intrinsics import below, peek
from vgpu.native.types import U8, U16, U32, U64, Ptr, Struct
from vgpu.runtime.state import Action, Region, Site, Worker

MOST_LOGS, MOST_POINTERS, LOG_ENTRIES = 16, 16, 1 << 14


class Entry(Struct):
    """A lane's access to at most four bytes."""

    accessed: U64
    source: U32
    releases: U32  # of the block's barriers, before it
    value: U32  # that a write left; for a read, that of its own block's latest store there
    thread: U16
    action: U8
    changes: U8  # it left other bytes than it found
    # `conflicts.py` fills in the rest.
    log: U8
    block_changed: U8  # this write did, or an earlier one of its block's in the same place
    follows_store: U8  # a read that has a `value`
    is_idle: U8  # a read whose warp writes nothing afterwards


class Log(Struct):
    block: U64  # its number in the grid
    length: U64
    # The latest write is logged before it is done, and so is compared with what it found only at the next access.
    unsettled: U64  # how many entries it has, at the end of the log
    host: U64
    size: U64
    entries: Annotated[Ptr[Entry], LOG_ENTRIES]


class Sample(Struct):
    log_count: U64
    counts_barriers: U64  # the blocks go to the full scheduler, which counts them
    compares_warps: U64  # nothing but barriers can order the warps of a block
    pointer_count: U64  # 0 if the kernel may write anywhere
    pointers: Annotated[Ptr[U64], MOST_POINTERS]  # the parameters through which it writes
    logs: Annotated[Ptr[Log], MOST_LOGS]
    table: Annotated[Ptr[U64], 2 * MOST_LOGS * LOG_ENTRIES]  # for `conflicts.py`


@native
def log_of(worker: Worker, block_number: int) -> Log:
    """Null for a block that is not in the launch's sample."""
    sample = Sample(worker.grid.sample)
    for index in range(sample.log_count):
        if sample.logs[index].block == block_number:
            return sample.logs[index]
    return Log(0)


@native
def is_logged(worker: Worker, region: Region) -> bool:
    """Whether the running block, which has a log, is to log its accesses to a region of global memory."""
    sample = Sample(worker.grid.sample)
    if Log(worker.log).length == LOG_ENTRIES:
        return False
    for index in range(sample.pointer_count):
        if below(sample.pointers[index] - region.start, region.size):
            return True
    return sample.pointer_count == 0


@native
def _piece(host: int, size: int) -> int:
    return peek(host, bits=32) if size >= 4 else peek(host, bits=16) if size >= 2 else peek(host, bits=8)


@native
def settle(log: Log) -> None:
    for index in range(log.unsettled):
        entry = log.entries[log.length - log.unsettled + index]
        found, entry.value = entry.value, _piece(log.host + 4 * index, log.size - 4 * index)
        entry.changes = entry.value != found
    log.unsettled = 0


@native
def log_access(worker: Worker, site: Site, address: int, host: int, lane: int) -> None:
    log, warp = Log(worker.log), worker.strand.warp
    settle(log)
    pieces = min(site.size + 3 >> 2, LOG_ENTRIES - log.length)
    for index in range(pieces):
        entry = log.entries[log.length + index]
        entry.accessed, entry.source, entry.releases = address + 4 * index, site.source, warp.block.releases
        entry.thread, entry.action, entry.changes = warp.index * worker.code.warp_size + lane, site.action, 0
        if site.action != Action.READ:
            entry.value = _piece(host + 4 * index, site.size - 4 * index)
    log.length += pieces
    if site.action != Action.READ and log.length < LOG_ENTRIES:
        log.unsettled, log.host, log.size = pieces, host, site.size
