"""The operations of a warp: what they order, and how their masks are misused."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import acquired, tick
from vgpu.checks.runtime.events import report
from vgpu.checks.runtime.state import (
    LANES,
    Problem,
    WarpState,
    is_full,
    warp_of,
)
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, lanes, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Strand


@native
def compare_masks(strand: Strand, mask: int, probe: int, members: Ptr[U64]) -> None:
    """Lanes that run an operation together and name each other must name the same lanes."""
    for lane in lanes(mask):
        for other in lanes(members[lane] & mask):
            if members[other] != members[lane] and members[other] >> other & 1:
                event = report(warp_of(strand), lane, Problem.MASKS_DIFFER, probe, 0)
                if event:
                    event.other, event.accessed, event.other_thread = members[lane], members[other], other
                return


@native
def check_arrivals(strand: Strand, mask: int, probe: int, missing: Ptr[U64]) -> None:
    """The lanes that were named and did not come may only have exited."""
    lane = trailing_zeros(mask)
    if missing[lane] & strand.warp.alive:
        event = report(warp_of(strand), lane, Problem.NEVER_CAME, probe, 0)
        if event:
            event.other = missing[lane] & strand.warp.alive


@cold
def _meet(warp: WarpState, group: int) -> None:
    """Part of a warp synchronises: its lanes know each other up to now, and the others as far as any of them did."""
    time, floor = tick(warp.block), max(warp.synced, warp.block.last_barrier)
    if not warp.partly_synced:
        fill_bytes(warp.met.address, 0, warp.width * LANES * 8)
    for other in range(warp.width):
        latest = time
        if not group >> other & 1:
            latest = 0
            if warp.partly_synced > floor:
                for lane in lanes(group):
                    latest = max(latest, warp.met[lane * LANES + other])
        if latest > floor:
            for lane in lanes(group):
                warp.met[lane * LANES + other] = latest
    warp.partly_synced = time


@cold
def _pool_knowledge(warp: WarpState, group: int) -> None:
    clock = acquired(warp, group)
    for member in lanes(group):
        warp.lanes[member].known = clock


@native
def synchronise(strand: Strand, mask: int, group: int) -> None:
    """After a warp operation."""
    warp = warp_of(strand)
    if strand.warp.alive & ~group:
        _meet(warp, group)
    elif warp.accessed_since_sync:
        warp.synced, warp.accessed_since_sync = tick(warp.block), 0
    if warp.has_lane_states and not is_full(warp.block.run):
        _pool_knowledge(warp, group)


@native
def synchronise_groups(strand: Strand, mask: int, groups: Ptr[U64]) -> None:
    while mask:
        lane = trailing_zeros(mask)
        synchronise(strand, mask, groups[lane] | 1 << lane)
        mask &= ~(groups[lane] | 1 << lane)
