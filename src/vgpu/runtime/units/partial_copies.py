"""Bulk copies that leave out some bytes, so that an array need not start or end at a multiple of 16."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import copy_bytes, lanes, trailing_zeros
from vgpu.runtime.state import Action, Strand
from vgpu.runtime.units.bulk import host_range, move_global, signal_barrier
from vgpu.runtime.units.journal import SHARED_WINDOW, Refusal, open_journal, record

CHUNK = 16


@native
def _read_bytes(strand: Strand, lane: int, address: int, host: int, size: int) -> None:
    found = host_range(strand, Space.GLOBAL, address, size, 1, Action.READ, lane) if size > 0 else 0
    if found:
        copy_bytes(host, found, size)


@native
def load_inside(
    strand: Strand, mask: int, target: int, source: int, size: int, left: int, right: int, barrier: int
) -> int:
    """Does not read the first `left` bytes or the last `right`. The barrier counts them all the same."""
    lane, journal = trailing_zeros(mask), open_journal(strand)
    if size & CHUNK - 1:
        return Refusal.SIZE
    host, end = host_range(strand, Space.SHARED, target, size, CHUNK, Action.WRITE, lane), size - right
    if host and left < end:
        _read_bytes(strand, lane, source + left, host + left, min(end, CHUNK) - left)
        last_chunk = max(size - CHUNK, CHUNK)
        move_global(strand, lane, source + CHUNK, host + CHUNK, last_chunk - CHUNK, 0, operation="load")
        _read_bytes(strand, lane, source + last_chunk, host + last_chunk, end - last_chunk)
        record(journal, source + left, end - left, Action.READ, 0, 0)
    record(journal, SHARED_WINDOW + target, size, Action.WRITE, 0, 0)
    return signal_barrier(strand, journal, lane, barrier, size, 0)


@native
def store_masked(strand: Strand, mask: int, target: int, source: int, size: int, chosen: int) -> int:
    """`chosen` has a bit for each byte that is written, in every chunk."""
    lane, journal = trailing_zeros(mask), open_journal(strand)
    if size & CHUNK - 1:
        return Refusal.SIZE
    host = host_range(strand, Space.SHARED, source, size, CHUNK, Action.READ, lane)
    for chunk in range(0, size if host else 0, CHUNK):
        for byte in lanes(chosen):
            record(journal, SHARED_WINDOW + source + chunk + byte, 1, Action.READ, 0, 0)
        for byte in lanes(chosen):
            found = host_range(strand, Space.GLOBAL, target + chunk + byte, 1, 1, Action.WRITE, lane)
            if found:
                copy_bytes(found, host + chunk + byte, 1)
            record(journal, target + chunk + byte, 1, Action.WRITE, 0, 0)
    return Refusal.NONE
