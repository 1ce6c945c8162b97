"""Races by the memory model that are let through, because NVIDIA's own examples and libraries rely on them.

These are the ones that are recognised while a kernel runs. `docs/checks-design.md` says where the others are.
"""

from __future__ import annotations

from vgpu.checks.runtime.clocks import join, lane_knows, leniently
from vgpu.checks.runtime.codes import Idiom, Leniency, Manner, Queue, Trait, WarpOrder
from vgpu.checks.runtime.definedness import read_element
from vgpu.checks.runtime.records import (
    is_from_block,
    is_strong,
    is_write,
    manner_of,
    owner_of,
    queue_of,
    thread_of,
    time_of,
)
from vgpu.checks.runtime.state import (
    FIRST,
    LAST,
    WORKS_KEPT,
    WRITE,
    BlockState,
    Run,
    WarpState,
    access_of,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.tables import get, put
from vgpu.checks.runtime.warps import order_in_warp
from vgpu.ir.asynchrony import Range
from vgpu.ir.spaces import Space
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import below, lanes
from vgpu.native.types import I64, Ptr
from vgpu.runtime.state import Strand
from vgpu.runtime.units.digests import digest_of_store


@native
def excusing_idiom(warp: WarpState, lane: int, record: int, earlier: int, cell: Ptr[I64], stride: int) -> int:
    """The `Idiom` that a lane's access and an earlier one in a cell follow, for two that would otherwise race."""
    if owner_of(warp.block.run, earlier).work == warp.block.run.work:
        idiom = _ordering_idiom(warp, lane, record, earlier, cell[FIRST * stride])
        if idiom:
            return idiom
    if is_write(earlier):
        if _flag_already_read(warp, cell, stride):
            return Idiom.FLAG_ALREADY_READ
        if _stores_same_value(warp, lane, earlier) or _repeats_bulk_store(warp, record, earlier):
            return Idiom.SAME_VALUE
    else:
        if _host_sets_flag(warp.block.run, earlier):
            return Idiom.HOST_SETS_FLAG
        if _read_before_flag(warp, earlier):
            return Idiom.READ_BEFORE_FLAG
    return Idiom.NONE


@native
def _ordering_idiom(warp: WarpState, lane: int, record: int, earlier: int, first: int) -> int:
    """Something lies between the two that orders them on a card, though the memory model makes no such promise."""
    run, order = warp.block.run, order_in_warp(warp, lane, earlier)
    if order == WarpOrder.SHUFFLE:
        return Idiom.SHUFFLE_FOR_BARRIER
    if order == WarpOrder.VOTE and not is_write(earlier):
        return Idiom.READ_BEFORE_SIGNAL
    if lane_knows(warp, lane, earlier, Leniency.FENCE):
        return Idiom.FENCE_BEFORE_BARRIER
    if lane_knows(warp, lane, earlier, Leniency.BARRIER):
        return Idiom.BARRIER_FOR_FENCE
    reads_volatile = not is_write(record) and manner_of(run, record) >= Manner.DATA
    if reads_volatile and lane_knows(warp, lane, earlier, Leniency.FLAG):
        return Idiom.VOLATILE_AFTER_FLAG
    # A signal need not publish a read, a copy that is complete, or a write that is overwritten once it has been read.
    was_consumed = is_write(record) and first != 0 and not is_write(first)
    needs_no_release = not is_write(earlier) or queue_of(earlier) != 0 or was_consumed
    uses_own_mbarrier = access_of(warp).probe.traits & Trait.UNRECORDED != 0 and is_from_block(warp, earlier)
    if (needs_no_release or uses_own_mbarrier) and lane_knows(warp, lane, earlier, Leniency.ARRIVAL):
        return Idiom.READ_BEFORE_SIGNAL
    return Idiom.NONE


@native
def _flag_already_read(warp: WarpState, cell: Ptr[I64], stride: int) -> bool:
    """An atomic write that the block has read comes before what it does there next, fence or no fence."""
    if not is_strong(cell[WRITE * stride]):
        return False
    return _is_own_strong_read(warp, cell[FIRST * stride]) or _is_own_strong_read(warp, cell[LAST * stride])


@native
def _is_own_strong_read(warp: WarpState, record: int) -> bool:
    return is_strong(record) and not is_write(record) and is_from_block(warp, record)


@native
def _stores_same_value(warp: WarpState, lane: int, earlier: int) -> bool:
    """A store writes what an earlier one did, so that their order cannot matter."""
    access = access_of(warp)
    if not access.values:
        return False
    element, other = access.probe.element, thread_of(earlier) - warp.first_thread
    # If the earlier one is another lane of the same instruction, its value is not in memory yet.
    together = (
        below(other, warp.width)
        and other != lane
        and access.mask >> other & 1
        and access.addresses[other] == access.addresses[lane]
    )
    for start in range(0, access.probe.size, element):
        row = access.values + start * warp.width
        theirs = row + other * element if together else access.addresses[lane] + access.delta + start
        if read_element(theirs, element) != read_element(row + lane * element, element):
            return False
    return True


@native
def _repeats_bulk_store(warp: WarpState, record: int, earlier: int) -> bool:
    return queue_of(record) == Queue.BULK and is_write(record) and time_of(earlier) == access_of(warp).same_as


@native
def note_bulk_store(strand: Strand, ranges: Ptr[Range], count: int, time: int) -> None:
    """For `_repeats_bulk_store`: any asynchronous operation on ranges."""
    run, access = warp_of(strand).block.run, access_of(warp_of(strand))
    access.same_as = 0
    if queue_of(access.probe.stamp) == Queue.BULK and access.probe.traits & Trait.GLOBAL_RACES and not is_full(run):
        digest = digest_of_store(strand, ranges, count)
        if digest:
            access.same_as = get(run.flags[0], digest)
            put(run.arena, run.flags[0], digest, time)


@native
def _host_sets_flag(run: Run, read: int) -> bool:
    """A copy or a fill writes a flag that a kernel polls."""
    return is_strong(read) and run.shadow.works[run.work & (WORKS_KEPT - 1)].by_host != 0


@native
def _read_before_flag(warp: WarpState, read: int) -> bool:
    """A read has its value by the next barrier. So a block that hears of a flag set after that may overwrite it.

    No fence is involved, and the memory model makes no such promise, but Thrust's in-place algorithms rely on it.
    """
    run = warp.block.run
    owner = owner_of(run, read)
    if not warp.block.read_foreign_flag or access_of(warp).space != Space.GLOBAL:
        return False
    if owner.work != run.work or is_from_block(warp, read):
        return False
    return time_of(read) < get(run.flags_written_after[0], owner.block + 1)


@native
def note_flag_write(block: BlockState) -> None:
    """For `_read_before_flag`: a strong write to global memory."""
    if block.flag_written_after < block.last_barrier:
        block.flag_written_after = block.last_barrier
        put(block.run.arena, block.run.flags_written_after[0], block.number + 1, block.last_barrier)


@native
def note_flag_read(warp: WarpState, write: int) -> None:
    """For `_read_before_flag`: a strong read has taken its value from this write."""
    if is_strong(write) and not is_from_block(warp, write):
        warp.block.read_foreign_flag = 1


@cold
def changing_lanes(warp: WarpState, mask: int) -> int:
    """Those of a store that may change memory. With `Trait.IGNORES_REWRITES` the rule never sees the others."""
    access = access_of(warp)
    element, changing = access.probe.element, 0
    for lane in lanes(mask):
        for start in range(0, access.probe.size, element):
            value = read_element(access.values + start * warp.width + lane * element, element)
            if value != read_element(access.addresses[lane] + access.delta + start, element):
                changing |= 1 << lane
    return changing


@native
def acquire_at_barrier(warp: WarpState, mask: int) -> None:
    """CUDA's own last-block example has no fence between its atomic and its barrier, so a barrier stands for one."""
    run = warp.block.run
    for lane in lanes(warp.updated_flags & mask):
        state = warp.lanes[lane]
        state.known = join(run, state.known, leniently(run, join(run, state.near, state.far), Leniency.BARRIER))
    warp.updated_flags &= ~mask
