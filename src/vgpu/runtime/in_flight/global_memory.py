"""Keeps the latest ranges of global memory that a block's bulk copies use, and tests other accesses against them."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.runtime.in_flight.operations import pending_at, report
from vgpu.runtime.in_flight.state import RANGES_KEPT, Flight, GlobalRange
from vgpu.runtime.state import Action, Strand, ThreadBlock


@native
def keep_range(block: ThreadBlock, action: int, start: int, size: int, time: int, digest: int) -> None:
    flight = Flight(block.flight)
    kept = flight.ranges[flight.range_count % RANGES_KEPT]
    kept.start, kept.end, kept.action, kept.time = start, start + size, action, time
    kept.digest = digest
    flight.range_count += 1


@native
def same_store(block: ThreadBlock, start: int, digest: int) -> GlobalRange:
    """The latest range that is still being written with just the same bytes. Null if there is none."""
    flight = Flight(block.flight)
    for age in range(min(flight.range_count, RANGES_KEPT) if digest else 0):
        kept = flight.ranges[(flight.range_count - 1 - age) % RANGES_KEPT]
        if kept.digest == digest and kept.start == start and pending_at(block, kept.time):
            return kept
    return GlobalRange(0)


@native
def conflicting_range(block: ThreadBlock, start: int, end: int, action: int) -> GlobalRange:
    """One that is still in use, and overlaps an access that it cannot share with. Null if there is none."""
    flight = Flight(block.flight)
    for index in range(min(flight.range_count, RANGES_KEPT)):
        kept = flight.ranges[index]
        shares = kept.action == action and action != Action.WRITE
        if kept.start < end and start < kept.end and not shares and pending_at(block, kept.time):
            return kept
    return GlobalRange(0)


@native
def check_global(strand: Strand, lane: int, address: int, size: int, action: int) -> bool:
    """Reports an access that comes too soon, and says whether it did."""
    block = strand.warp.block
    kept = conflicting_range(block, address, address + size, action)
    if kept:
        report(strand, lane, Space.GLOBAL, max(address, kept.start), action, pending_at(block, kept.time), kept.action)
    return kept.address != 0
