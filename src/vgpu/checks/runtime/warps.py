"""The operations of a warp: what they order, and how their masks are misused."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import acquired, share_fences, tick
from vgpu.checks.runtime.codes import Problem, WarpOrder
from vgpu.checks.runtime.events import report
from vgpu.checks.runtime.records import is_from_block, queue_of, thread_of, time_of
from vgpu.checks.runtime.state import LANES, WarpState, is_full, warp_of
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import below, fill_bytes, lanes, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Strand

_ORDERS = len(WarpOrder)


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
def _meet(warp: WarpState, group: int, order: int) -> None:
    """Part of a warp synchronises: its lanes know each other up to now, and the others as far as any of them did."""
    time, floor = tick(warp.block), max(warp.synced, warp.block.last_barrier)
    if not warp.partly_synced:
        fill_bytes(warp.met.address, 0, warp.width * LANES * 8)
        fill_bytes(warp.lane_met_by.address, 0, _ORDERS * LANES * 8)
    for weaker in range(WarpOrder.SHUFFLE, order + 1):
        for lane in lanes(group):
            warp.lane_met_by[weaker * LANES + lane] = time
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
def meet(strand: Strand, mask: int, group: int, order: int) -> None:
    """After a warp operation."""
    warp = warp_of(strand)
    if strand.warp.alive & ~group:
        _meet(warp, group, order)
    else:
        if warp.accessed_since_sync:
            warp.synced, warp.accessed_since_sync = tick(warp.block), 0
        for weaker in range(WarpOrder.SHUFFLE, order + 1):
            warp.met_by[weaker] = warp.synced
    if warp.has_lane_states and not is_full(warp.block.run):
        _pool_knowledge(warp, group)
        if order >= WarpOrder.SHUFFLE:
            share_fences(warp)


@native
def synchronise(strand: Strand, mask: int, group: int) -> None:
    meet(strand, mask, group, WarpOrder.BARRIER)


@native
def meet_in_groups(strand: Strand, mask: int, groups: Ptr[U64], order: int) -> None:
    while mask:
        lane = trailing_zeros(mask)
        meet(strand, mask, groups[lane] | 1 << lane, order)
        mask &= ~(groups[lane] | 1 << lane)


@native
def _both_met(warp: WarpState, lane: int, other: int, time: int, order: int) -> bool:
    if time < warp.met_by[order]:
        return True
    by_lane = warp.lane_met_by[order * LANES :]
    return warp.partly_synced != 0 and time < min(by_lane[lane], by_lane[other])


@native
def order_in_warp(warp: WarpState, lane: int, earlier: int) -> int:
    """The `WarpOrder` between an access and what a lane does now."""
    time, other = time_of(earlier), thread_of(earlier) - warp.first_thread
    if not below(other, warp.width) or queue_of(earlier) or not is_from_block(warp, earlier):
        return WarpOrder.NONE
    if time >= warp.synced and (time >= warp.partly_synced or time >= warp.met[lane * LANES + other]):
        return WarpOrder.NONE
    if _both_met(warp, lane, other, time, WarpOrder.BARRIER):
        return WarpOrder.BARRIER
    return WarpOrder.SHUFFLE if _both_met(warp, lane, other, time, WarpOrder.SHUFFLE) else WarpOrder.VOTE
