"""The race rule. It is stated here and nowhere else: `fast_paths/` only skips it where its answer is plain.

Two accesses to the same byte race unless

- the earlier one happened before the later one,
- both only read,
- both are atomic, each in a scope that holds the other's thread, or
- they are one of the idioms that `idioms.py` lets through.

Volatile accesses count as atomic only at a flag. A read-only load races with any earlier write of its launch.
"""

from __future__ import annotations

import enum

from vgpu.checks.runtime.clocks import lane_knows, lease
from vgpu.checks.runtime.codes import Idiom, Leniency, Manner, Outcome, Problem, Queue, Strength, Trait, WarpOrder
from vgpu.checks.runtime.events import probe_number, report
from vgpu.checks.runtime.idioms import excusing_idiom, note_flag_read
from vgpu.checks.runtime.locks import holds_lock, ordered_by_luck
from vgpu.checks.runtime.pages import page_of
from vgpu.checks.runtime.records import (
    horizon_of,
    is_from_block,
    is_strong,
    is_write,
    manner_of,
    owner_of,
    queue_of,
    strength_of,
    thread_of,
    time_of,
)
from vgpu.checks.runtime.state import (
    CELL_RECORDS,
    FIRST,
    LAST,
    LEASE_SHIFT,
    LEASES_KEPT,
    PLACES,
    TIME_SHIFT,
    WORKS_KEPT,
    WRITE,
    Run,
    WarpState,
    access_of,
)
from vgpu.checks.runtime.volatiles import use_as_flag
from vgpu.checks.runtime.warps import order_in_warp
from vgpu.ir.spaces import Space
from vgpu.native.functions import apart, cold, native
from vgpu.native.intrinsics import below, stack_array
from vgpu.native.types import I64, Ptr

_IDIOMS = len(Idiom)


class Verdict(enum.IntEnum):
    ORDERED = 0
    COMPATIBLE = 1  # both read, or both are atomic
    RACE = 2  # even if an idiom lets it through


@apart
def check_cell(warp: WarpState, lane: int, host: int, record: int, cell: Ptr[I64], stride: int) -> None:
    """Compares a lane's access with the three that a cell remembers, which lie `stride` apart, and remembers it."""
    traits, write = access_of(warp).probe.traits, cell[WRITE * stride]
    if traits & Trait.OBSERVES and write:
        _follow_flag_of_other_work(warp.block.run, record, write)
        note_flag_read(warp, write)
    if traits & Trait.NEEDS_PROXY_FENCE and _lacks_proxy_fence(warp, lane, record, write):
        _report(warp, lane, Problem.PROXY_RACE, host, write, Idiom.NONE)

    needed = stack_array(I64, CELL_RECORDS)
    for slot in range(CELL_RECORDS):
        earlier, needed[slot] = cell[slot * stride], 0
        if earlier:
            verdict = _verdict(warp, lane, record, earlier)
            if verdict == Verdict.RACE:
                idiom = excusing_idiom(warp, lane, record, earlier, cell, stride)
                _report(warp, lane, Problem.RACE, host, earlier, idiom)
                if idiom and traits & Trait.READ_ONLY:
                    _check_read_only(warp, lane, host, earlier)
            elif verdict == Verdict.COMPATIBLE and (is_write(record) or is_write(earlier)):
                _check_manners(warp, lane, host, record, earlier, cell, stride)
            elif traits & Trait.READ_ONLY and slot == WRITE:
                _check_read_only(warp, lane, host, earlier)
            elif holds_lock(warp, lane) and (is_write(record) or is_write(earlier)):
                _check_other_turn(warp, lane, host, record, earlier)
            if _is_still_needed(warp, record, earlier, slot, verdict):
                needed[slot] = earlier
    if not traits & Trait.UNRECORDED:
        _remember(warp, host, record, cell, stride, needed)


@native
def _verdict(warp: WarpState, lane: int, record: int, earlier: int) -> int:
    if access_of(warp).probe.traits & Trait.TENSOR:
        return _verdict_in_tensor_memory(warp, lane, record, earlier)
    both_read = not is_write(record) and not is_write(earlier)
    if both_read and access_of(warp).probe.traits & Trait.PRODUCT and queue_of(earlier) == Queue.BARRIER:
        return Verdict.COMPATIBLE  # many warps' products read one tile, and a search for each would be slow
    if _happened_before(warp, lane, earlier):
        return Verdict.ORDERED
    if both_read or _both_atomic(warp, record, earlier):
        return Verdict.COMPATIBLE
    return Verdict.RACE


@cold
def _verdict_in_tensor_memory(warp: WarpState, lane: int, record: int, earlier: int) -> int:
    """Products run in the order of their issue. Between threads any signal will do, since no cache lies between."""
    if queue_of(record) and queue_of(earlier):
        return Verdict.ORDERED
    if not is_write(record) and not is_write(earlier):
        return Verdict.COMPATIBLE
    is_ordered = _happened_before(warp, lane, earlier) or lane_knows(warp, lane, earlier, Leniency.ARRIVAL)
    return Verdict.ORDERED if is_ordered else Verdict.RACE


@native
def _check_manners(
    warp: WarpState, lane: int, host: int, record: int, earlier: int, cell: Ptr[I64], stride: int
) -> None:
    """For two strong accesses that nothing orders: either may be less than an atomic."""
    run, access = warp.block.run, access_of(warp)
    ours, theirs = manner_of(run, record), manner_of(run, earlier)
    if ours == Manner.AHEAD or theirs == Manner.AHEAD:
        _report(warp, lane, Problem.RACE, host, earlier, Idiom.READ_AHEAD)
    elif max(ours, theirs) >= Manner.DATA and owner_of(run, earlier).work == run.work:
        use = use_as_flag(run, access.space, host - access.delta)
        if use != Manner.WAITING:
            idiom = Idiom.TESTED_FLAG if use else excusing_idiom(warp, lane, record, earlier, cell, stride)
            _report(warp, lane, Problem.VOLATILE_RACE, host, earlier, idiom)


@cold
def _check_other_turn(warp: WarpState, lane: int, host: int, record: int, earlier: int) -> None:
    """For two accesses that are ordered: would they race if their threads had taken a lock the other way round?"""
    run, access = warp.block.run, access_of(warp)
    if time_of(earlier) < access.floor or owner_of(run, earlier).work != run.work:
        return
    if is_from_block(warp, earlier) and _ordered_in_block(warp, lane, earlier):
        return
    if not ordered_by_luck(warp, lane, earlier):
        return
    is_volatile = max(manner_of(run, record), manner_of(run, earlier)) >= Manner.DATA
    if not _both_atomic(warp, record, earlier):
        _report(warp, lane, Problem.RACE, host, earlier, Idiom.LOCK_TAKEN_FIRST)
    elif is_volatile and not use_as_flag(run, access.space, host - access.delta):
        _report(warp, lane, Problem.VOLATILE_RACE, host, earlier, Idiom.LOCK_TAKEN_FIRST)


@native
def _check_read_only(warp: WarpState, lane: int, host: int, write: int) -> None:
    """No barrier or fence brings the read-only cache up to date."""
    run = warp.block.run
    if time_of(write) >= run.horizon and owner_of(run, write).work == run.work:
        _report(warp, lane, Problem.READ_ONLY_RACE, host, write, Idiom.NONE)


# What orders two accesses


@native
def _happened_before(warp: WarpState, lane: int, earlier: int) -> bool:
    """Whether an access happened before what a lane does now. Those too old to trace count as if they did."""
    run, time = warp.block.run, time_of(earlier)
    if time < access_of(warp).floor or _is_too_old(run, time):
        return True
    owner = owner_of(run, earlier)
    if owner.work != run.work:
        return _ordered_by_streams(run, owner.work)
    if is_from_block(warp, earlier) and not queue_of(earlier) and _ordered_in_block(warp, lane, earlier):
        return True
    return lane_knows(warp, lane, earlier, Leniency.NONE)


@native
def came_before_launch(run: Run, earlier: int) -> bool:
    """The same, for another work's access and any thread of a launch."""
    time = time_of(earlier)
    return time < run.horizon or _is_too_old(run, time) or _ordered_by_streams(run, owner_of(run, earlier).work)


@native
def _is_too_old(run: Run, time: int) -> bool:
    return run.shadow.now - time >= LEASES_KEPT << LEASE_SHIFT


@native
def _ordered_by_streams(run: Run, work: int) -> bool:
    place = run.shadow.works[work & (WORKS_KEPT - 1)]
    if place.work != work:
        return True  # too old to trace
    return place.stream < run.streams and run.seen[place.stream] >= place.position


@native
def _ordered_in_block(warp: WarpState, lane: int, earlier: int) -> bool:
    """By the lane's own program, a barrier of the whole block, or one of the warp."""
    if thread_of(earlier) - warp.first_thread == lane or time_of(earlier) < warp.block.last_barrier:
        return True
    return order_in_warp(warp, lane, earlier) == WarpOrder.BARRIER


@native
def _follow_flag_of_other_work(run: Run, record: int, write: int) -> None:
    """A launch that reads a flag which other work has set counts from then on as coming after all of that work."""
    work = owner_of(run, write).work
    place = run.shadow.works[work & (WORKS_KEPT - 1)]
    if work == run.work or place.work != work or place.stream >= run.streams:
        return
    polls_copy = place.by_host and not is_write(record)
    reads_release = not place.by_host and place.released and is_strong(write)
    if polls_copy or reads_release:
        run.seen[place.stream] = max(run.seen[place.stream], place.position)


@native
def _both_atomic(warp: WarpState, record: int, earlier: int) -> bool:
    """Whether two accesses are strong, each in a scope that holds the other's thread."""
    ours, theirs = strength_of(record), strength_of(earlier)
    if ours == Strength.WEAK or theirs == Strength.WEAK:
        return False
    if ours == Strength.VOLATILE_SHARED and theirs == Strength.VOLATILE_SHARED:
        # Within a warp, that is the old mistake of taking its lanes to run in step.
        return not (below(thread_of(earlier) - warp.first_thread, warp.width) and is_from_block(warp, earlier))
    if ours == Strength.BLOCK or theirs == Strength.BLOCK:
        return is_from_block(warp, earlier)
    return True


@native
def _lacks_proxy_fence(warp: WarpState, lane: int, record: int, write: int) -> bool:
    """For an asynchronous operation: whether it reads shared memory that a thread wrote since the last such fence."""
    access = access_of(warp)
    if access.space != Space.SHARED or is_write(record) or queue_of(write):
        return False
    unfenced = time_of(write) >= max(warp.block.proxy_fenced, access.floor)
    return unfenced and is_from_block(warp, write) and _happened_before(warp, lane, write)


# What a cell remembers


@native
def _is_still_needed(warp: WarpState, record: int, earlier: int, slot: int, verdict: int) -> bool:
    """Whether a later access could race with the earlier one, and not with the one that is being checked."""
    observes = access_of(warp).probe.traits & Trait.OBSERVES
    if slot != WRITE and is_write(earlier) and not is_write(record) and not observes:
        return True  # a read cannot stand in for a write
    if verdict == Verdict.ORDERED:
        # Nor can a strong access for a weak write, which other strong ones would race with.
        return is_strong(record) and is_write(earlier) and not is_strong(earlier) and earlier >= horizon_of(warp)
    if verdict == Verdict.COMPATIBLE:
        return not (observes and is_write(earlier))  # an atomic that uses a write's value comes after it
    return False  # one bug is one finding


@native
def _remember(warp: WarpState, host: int, record: int, cell: Ptr[I64], stride: int, needed: Ptr[I64]) -> None:
    """A read joins the accesses since the last write. A write takes that one's place, which joins them if it is needed.

    There is room for two of them: the first stays, and the last is replaced.
    """
    first, last, joining = needed[FIRST], needed[LAST], record
    if is_write(record):
        joining = needed[WRITE]
        for slot in range(CELL_RECORDS):
            record = _no_earlier_than(warp, host, record, needed[slot])
        cell[WRITE * stride] = record
    if not first:
        first = joining
    elif joining:
        last = joining
    cell[FIRST * stride], cell[LAST * stride] = first, last
    if is_write(joining):
        page = page_of(warp.block.run.shadow, host)
        page.latest_read = max(page.latest_read, joining)


@native
def _no_earlier_than(warp: WarpState, host: int, write: int, kept: int) -> int:
    """A write, with its time moved past that of another launch's write which its cell keeps.

    A block's time stands still while launches overlap. But where `WRITE` lies before the horizon, the fast paths take
    all of the cell's writes to do so.
    """
    block = warp.block
    if not is_write(kept) or time_of(kept) <= time_of(write) or queue_of(write):
        return write
    if owner_of(block.run, kept).work == block.run.work:
        return write
    if block.now < time_of(kept):
        lease(block)
    moved = write + ((block.now - time_of(write)) << TIME_SHIFT)
    page = page_of(block.run.shadow, host)
    page.latest_write = max(page.latest_write, moved)
    return moved


@cold
def _report(warp: WarpState, lane: int, problem: int, host: int, earlier: int, idiom: int) -> None:
    run, access = warp.block.run, access_of(warp)
    owner = owner_of(run, earlier)
    probe, earlier_place = probe_number(run, access.probe), owner.work * PLACES + (earlier & (PLACES - 1))
    if run.trial and not is_from_block(warp, earlier):  # as it would be if another core had run that block
        run.trial.outcome = Outcome.FAILED
    if idiom and not run.shadow.pedantic:  # they are only counted, and must not fill the list of events
        probe = earlier_place = 0
    event = report(warp, lane, problem, probe, earlier_place * _IDIOMS + idiom)
    if event:
        event.idiom = idiom
        event.space, event.accessed = access.space, host - access.delta
        event.other, event.other_work, event.other_block = earlier, owner.work, owner.block
        event.other_thread = thread_of(earlier)
