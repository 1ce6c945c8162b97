"""Compares each access with the earlier ones to the same bytes."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import knows, lease
from vgpu.checks.runtime.definedness import probe_number, read_element
from vgpu.checks.runtime.pages import drop_cells, in_page, page_of, refine
from vgpu.checks.runtime.state import (
    LANES,
    LEASE_SHIFT,
    LEASES_KEPT,
    PAGE,
    PAGE_SHIFT,
    PLACES,
    QUEUE_SHIFT,
    STRENGTH,
    STRENGTH_SHIFT,
    THREAD_SHIFT,
    THREADS,
    TIME_SHIFT,
    TIMES,
    WORKS_KEPT,
    WRITES,
    Lease,
    Page,
    Problem,
    Run,
    Strength,
    Trait,
    WarpState,
    is_full,
)
from vgpu.checks.runtime.tables import get, report
from vgpu.ir.attributes import Space
from vgpu.native.functions import apart, cold, native
from vgpu.native.intrinsics import below, lanes, rarely, trailing_zeros
from vgpu.native.types import I64, Ptr

_THREAD = THREADS - 1 << THREAD_SHIFT
AUTHOR = _THREAD | -1 << TIME_SHIFT + LEASE_SHIFT  # records that agree in these bits are one thread's


@native
def _time(record: int) -> int:
    return record >> TIME_SHIFT & TIMES - 1


@native
def _thread(record: int) -> int:
    return record >> THREAD_SHIFT & THREADS - 1


@native
def _owner(run: Run, record: int) -> Lease:
    return run.shadow.leases[_time(record) >> LEASE_SHIFT & LEASES_KEPT - 1]


@native
def _is_blocks(warp: WarpState, record: int) -> bool:
    owner = _owner(warp.block.run, record)
    return owner.work == warp.block.run.work and owner.block == warp.block.number & 0xFFFFFFFF


@native
def _ordered(warp: WarpState, lane: int, record: int) -> bool:
    """Whether a recorded access happened before what a lane does now. Those too old to trace count as if they did."""
    block, run, time = warp.block, warp.block.run, _time(record)
    if time < run.floor or run.shadow.now - time >= LEASES_KEPT << LEASE_SHIFT:
        return True
    owner = _owner(run, record)
    if owner.work != run.work:
        place = run.shadow.works[owner.work & WORKS_KEPT - 1]
        return place.work != owner.work or (place.stream < run.streams and run.seen[place.stream] >= place.position)
    if _is_blocks(warp, record) and not record >> QUEUE_SHIFT:
        other = _thread(record) - warp.first_thread
        if time < block.settled or other == lane:
            return True
        if below(other, warp.width) and (
            time < warp.synced or (time < warp.partly_synced and time < warp.met[lane * LANES + other])
        ):
            return True
    if not warp.informed or not warp.lanes[lane].known:
        return False
    return knows(warp, warp.lanes[lane].known, record, owner.block, time)


@native
def _both_atomic(warp: WarpState, record: int, earlier: int) -> bool:
    """Whether two accesses are strong, each in a scope that holds the other's thread."""
    ours, theirs = record >> STRENGTH_SHIFT & 3, earlier >> STRENGTH_SHIFT & 3
    if not ours or not theirs:
        return False
    if ours == Strength.VOLATILE_SHARED and theirs == Strength.VOLATILE_SHARED:
        return not below(_thread(earlier) - warp.first_thread, warp.width) or not _is_blocks(warp, earlier)
    return (ours != Strength.BLOCK and theirs != Strength.BLOCK) or _is_blocks(warp, earlier)


@native
def _repeats_value(warp: WarpState, lane: int, earlier: int) -> bool:
    """Whether a store writes what an earlier one did, so that their order cannot matter."""
    run = warp.block.run
    if not run.values:
        return False
    element, other = run.probe.element, _thread(earlier) - warp.first_thread
    # Another lane of the same instruction has not written yet.
    together = (
        below(other, warp.width)
        and other != lane
        and run.mask >> other & 1
        and run.addresses[other] == run.addresses[lane]
    )
    for start in range(0, run.probe.size, element):
        row = run.values + start * warp.width
        there = row + other * element if together else run.addresses[lane] + run.delta + start
        if read_element(there, element) != read_element(row + lane * element, element):
            return False
    return True


@cold
def _report(warp: WarpState, lane: int, problem: int, host: int, earlier: int) -> None:
    run = warp.block.run
    owner = _owner(run, earlier)
    event = report(warp, lane, problem, probe_number(run, run.probe), owner.work * PLACES + (earlier & PLACES - 1))
    if event:
        event.space, event.accessed = run.space, host - run.delta
        event.other, event.other_work, event.other_block = earlier, owner.work, owner.block
        event.other_thread = _thread(earlier)


@native
def _follow_flag(run: Run, record: int, write: int) -> None:
    """A launch that reads a flag which other work has set counts from then on as coming after all of that work."""
    owner = _owner(run, write)
    place = run.shadow.works[owner.work & WORKS_KEPT - 1]
    is_flag = not record & WRITES if place.by_host else place.released and write & STRENGTH
    if owner.work != run.work and place.work == owner.work and is_flag and place.stream < run.streams:
        run.seen[place.stream] = max(run.seen[place.stream], place.position)


@native
def _has_observed(warp: WarpState, record: int) -> bool:
    return record & STRENGTH != 0 and not record & WRITES and _is_blocks(warp, record)


@native
def _was_done(warp: WarpState, read: int) -> bool:
    """A read has its value by the next barrier. So a block that hears of a flag set after that may overwrite it.

    No fence is involved, and the memory model makes no such promise, but Thrust's in-place algorithms rely on it.
    """
    run = warp.block.run
    owner = _owner(run, read)
    if read & STRENGTH and run.shadow.works[run.work & WORKS_KEPT - 1].by_host:
        return True  # a copy or a fill sets a flag that a kernel polls
    if not warp.block.listened or owner.work != run.work or run.space != Space.GLOBAL or _is_blocks(warp, read):
        return False
    return _time(read) < get(run.signals[0], owner.block + 1)


@cold
def changing_lanes(warp: WarpState, mask: int) -> int:
    """Those of a store that may change memory."""
    run = warp.block.run
    element, changing = run.probe.element, 0
    for lane in lanes(mask):
        for start in range(0, run.probe.size, element):
            value = read_element(run.values + start * warp.width + lane * element, element)
            if value != read_element(run.addresses[lane] + run.delta + start, element):
                changing |= 1 << lane
    return changing


@apart
def _examine(warp: WarpState, lane: int, host: int, record: int, cell: Ptr[I64], stride: int) -> None:
    """The whole rule, for a cell whose records are not plainly old. Its three lie `stride` apart."""
    run = warp.block.run
    traits, write = run.probe.traits, cell[0]
    if traits & Trait.OBSERVES and write:
        _follow_flag(run, record, write)
        warp.block.listened |= write & STRENGTH != 0 and not _is_blocks(warp, write)
    if traits & Trait.NEEDS_PROXY_FENCE and run.space == Space.SHARED and not record & WRITES:
        unfenced = _time(write) >= max(warp.block.proxy_fenced, run.floor) and not write >> QUEUE_SHIFT
        if unfenced and _is_blocks(warp, write) and _ordered(warp, lane, write):
            _report(warp, lane, Problem.PROXY_RACE, host, write)
    # An atomic write that the block has read comes before what it does next, fence or no fence.
    observed = write & STRENGTH and (_has_observed(warp, cell[stride]) or _has_observed(warp, cell[2 * stride]))
    unordered = 0
    for slot in range(3):
        earlier = cell[slot * stride]
        if not earlier or _ordered(warp, lane, earlier):
            # A strong access cannot stand in for a plain write, which other strong ones would race with.
            if record & STRENGTH and earlier & (STRENGTH | WRITES) == WRITES and earlier >= _horizon(warp):
                unordered |= 1 << slot
            continue
        if _both_atomic(warp, record, earlier) or not (record | earlier) & WRITES:
            if not (traits & Trait.OBSERVES and earlier & WRITES):
                unordered |= 1 << slot
        elif not ((observed or _repeats_value(warp, lane, earlier)) if earlier & WRITES else _was_done(warp, earlier)):
            _report(warp, lane, Problem.RACE, host, earlier)
    if traits & Trait.UNRECORDED:
        return
    first, last = cell[stride] if unordered & 2 else 0, cell[2 * stride] if unordered & 4 else 0
    kept = record
    if record & WRITES:
        cell[0], kept = record, write if unordered & 1 else 0
    elif not traits & Trait.OBSERVES:
        first = cell[stride] if cell[stride] & WRITES else first
        last = cell[2 * stride] if cell[2 * stride] & WRITES else last
    if not first:
        first = kept
    elif kept:
        last = kept
    cell[stride], cell[2 * stride] = first, last
    if kept & WRITES:
        page = page_of(run.shadow, host)
        page.latest_read = max(page.latest_read, kept)


@native
def _horizon(warp: WarpState) -> int:
    """Records less than this are ordered before every lane."""
    block, run = warp.block, warp.block.run
    if run.probe.traits & (Trait.UNRECORDED | Trait.NEEDS_PROXY_FENCE):
        return 0
    alone = run.space == Space.SHARED and not block.leader
    return (block.settled if alone else run.floor) << TIME_SHIFT


@native
def _check_cell(
    warp: WarpState, lane: int, host: int, record: int, cell: Ptr[I64], stride: int, horizon: int, *, writes: int
) -> None:
    """What `_examine` would do, in the cases that make up nearly all accesses."""
    write, first = cell[0], cell[stride]
    plain = horizon and not (record | write) & STRENGTH and not record >> QUEUE_SHIFT
    old_write = write < horizon or (plain and not (write ^ record) & AUTHOR)
    old_first = first < horizon or not (first ^ record) & AUTHOR | first >> QUEUE_SHIFT | first & WRITES
    if rarely(not old_write or (writes and (not old_first or cell[2 * stride] >= horizon))):
        _examine(warp, lane, host, record, cell, stride)
    elif writes:
        cell[0], cell[stride] = record, 0
    else:
        cell[stride if old_first else 2 * stride] = record


@native
def with_cells(warp: WarpState, page: Page, finer: int, record: int) -> None:
    """Readies a page for records that differ from this one only in their thread."""
    if rarely(not page.cells or page.finer < finer):
        refine(warp.block.run.shadow, page, finer)
    if record & WRITES:
        page.latest_write = max(page.latest_write, record)
    else:
        page.latest_read = max(page.latest_read, record)


@native
def stamp(warp: WarpState) -> int:
    """The record of the access in hand, for the warp's first lane."""
    run = warp.block.run
    record = run.probe.stamp | warp.block.now << TIME_SHIFT | warp.first_thread << THREAD_SHIFT
    if run.probe.traits & Trait.VOLATILE and run.space == Space.SHARED:
        return record & ~STRENGTH | Strength.VOLATILE_SHARED << STRENGTH_SHIFT
    return record


@native
def check_lanes(warp: WarpState, mask: int, *, writes: int) -> None:
    run = warp.block.run
    shadow, addresses, delta, size = run.shadow, run.addresses, run.delta, run.probe.size
    record, horizon, finer = stamp(warp), _horizon(warp), PAGE_SHIFT - trailing_zeros(size)
    current, cells, stride, shift = -1, Ptr[I64](0), 0, 0
    for lane in lanes(mask):
        host = addresses[lane] + delta
        if host >> PAGE_SHIFT != current:
            page = page_of(shadow, host)
            with_cells(warp, page, finer, record)
            current, cells, stride, shift = host >> PAGE_SHIFT, page.cells, 1 << page.finer, PAGE_SHIFT - page.finer
        cell, own = cells.address + 8 * ((host & PAGE - 1) >> shift), record + (lane << THREAD_SHIFT)
        _check_cell(warp, lane, host, own, Ptr[I64](cell), stride, horizon, writes=writes)
        for index in range(1, size >> shift):
            _check_cell(warp, lane, host, own, Ptr[I64](cell + 8 * index), stride, horizon, writes=writes)


@apart
def check_range(warp: WarpState, lane: int, host: int, size: int, record: int) -> None:
    run, end, horizon = warp.block.run, host + size, _horizon(warp)
    while host < end and not is_full(run):
        page, length = page_of(run.shadow, host), in_page(host, end)
        if length == PAGE and record & WRITES and max(page.latest_write, page.latest_read) < run.floor << TIME_SHIFT:
            drop_cells(run.shadow, page)
        with_cells(warp, page, PAGE_SHIFT - trailing_zeros(host | length), record)
        shift, stride = PAGE_SHIFT - page.finer, 1 << page.finer
        for at in range(host, host + length, 1 << shift):
            cell = Ptr[I64](page.cells.address + 8 * ((at & PAGE - 1) >> shift))
            if record & WRITES:
                _check_cell(warp, lane, at, record, cell, stride, horizon, writes=1)
            else:
                _check_cell(warp, lane, at, record, cell, stride, horizon, writes=0)
        host += length


@native
def check_for_host(warp: WarpState, address: int, host: int, size: int) -> None:
    """For a copy, a fill or a free, which counts as one thread."""
    run = warp.block.run
    run.delta = host - address
    if not warp.block.now:
        lease(warp.block)
    check_range(warp, 0, host, size, stamp(warp))
