"""What each thread knows to have happened.

Barriers and warp operations, by far the commonest order, only move a time forward. Every other kind adds a node to
a graph of `Clock`s, at a constant cost, and the graph is searched only when two accesses conflict.
"""

from __future__ import annotations

from vgpu.checks.runtime.codes import Leniency, Queue
from vgpu.checks.runtime.records import owner_of, queue_of, thread_of, time_of
from vgpu.checks.runtime.state import (
    LANES,
    LEASE_SHIFT,
    LEASES_KEPT,
    THREAD_SHIFT,
    THREADS,
    TIMES,
    BlockState,
    Clock,
    LaneState,
    Run,
    Search,
    WarpState,
)
from vgpu.checks.runtime.tables import clear, get, put, take
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import copy_bytes, fill_bytes, lanes, rarely
from vgpu.native.types import U64, Ptr

_WARPS, _BLOCK = THREADS, 2 * THREADS - 1  # who, beside a thread's own number
_VISITED = 1 << 62
_STEPS_EACH_QUESTION = 64


@native
def lease(block: BlockState) -> None:
    """Gives a block the next ticks of the clock. When the clock runs out, checking stops as if memory had."""
    run, shadow = block.run, block.run.shadow
    block.now = shadow.now
    if rarely(shadow.now >= TIMES - (2 << LEASE_SHIFT)):
        shadow.arena.end = 0
    else:
        shadow.now += 1 << LEASE_SHIFT
    owner = shadow.leases[block.now >> LEASE_SHIFT & LEASES_KEPT - 1]
    owner.work, owner.block = run.work, block.number


@native
def tick(block: BlockState) -> int:
    """Gives a time later than every access that the block has made, and no later than any that it will."""
    block.now += 1
    if rarely(not block.now & (1 << LEASE_SHIFT) - 1):
        lease(block)
    return block.now


@native
def _key(block: int, queue: int, who: int) -> int:
    """Names a thread, a warp or a block, as the maker of a queue's accesses. It is never 0."""
    return (block * 4 + queue) * 2 * THREADS + who + 1


@native
def _new(run: Run, left: Clock, right: Clock, group: int, mask: int, time: int) -> Clock:
    clock = Clock(take(run.arena, Clock.sizeof()))
    clock.left, clock.right, clock.group, clock.lanes, clock.time = left, right, group, mask, time
    clock.newest = max(time, max(left.newest if left else 0, right.newest if right else 0))
    clock.leniency = Leniency.NONE
    return clock


@native
def leniently(run: Run, clock: Clock, leniency: int) -> Clock:
    """The same knowledge, for only those searches that are so lenient."""
    if not clock:
        return clock
    marked = _new(run, clock, Clock(0), 0, 0, 0)
    marked.leniency = leniency
    return marked


@native
def _holds(clock: Clock, part: Clock) -> bool:
    if clock.address == part.address:
        return True
    return not clock.leniency and (clock.left.address == part.address or clock.right.address == part.address)


@native
def join(run: Run, a: Clock, b: Clock) -> Clock:
    """A clock that knows what both do. A null one knows nothing."""
    if not a or not b:
        return a if a else b
    if _holds(a, b):
        return a
    if _holds(b, a):
        return b
    if not run.joined or run.joined.left.address != a.address or run.joined.right.address != b.address:
        run.joined = _new(run, a, b, 0, 0, 0)
    return run.joined


@native
def with_lanes(clock: Clock, warp: WarpState, mask: int, queue: int, time: int) -> Clock:
    """The clock, and these lanes' accesses before a time. A mask of 0 stands for the whole warp."""
    who = warp.first_thread if mask else _WARPS + warp.first_thread // warp.width
    return _new(warp.block.run, clock, Clock(0), _key(warp.block.number, queue, who), mask, time)


@native
def with_copy(run: Run, clock: Clock, time: int) -> Clock:
    """A copy that a barrier completes has a time of its own."""
    return _new(run, clock, Clock(0), -time, 0, time + 1)


@native
def lanes_of(warp: WarpState) -> Ptr[LaneState]:
    if rarely(not warp.has_lane_states):
        fill_bytes(warp.lanes.address, 0, warp.width * LaneState.sizeof())
        warp.has_lane_states = 1
    return warp.lanes


@native
def learn(warp: WarpState, mask: int, clock: Clock) -> None:
    if clock:
        states = lanes_of(warp)
        for lane in lanes(mask):
            states[lane].known = join(warp.block.run, states[lane].known, clock)


@native
def share_fences(warp: WarpState) -> None:
    """The warp's lanes meet, so any of them may now set a flag for what the others have fenced."""
    warp.fences_met, warp.fences = join(warp.block.run, warp.fences_met, warp.fences), Clock(0)


@native
def acquired(warp: WarpState, mask: int) -> Clock:
    """What any of these lanes has learnt through flags."""
    clock, last = Clock(0), 0
    if warp.has_lane_states:
        for lane in lanes(mask):
            if warp.lanes[lane].known.address != last:
                last = warp.lanes[lane].known.address
                clock = join(warp.block.run, clock, Clock(last))
    return clock


@native
def knowledge(warp: WarpState, mask: int) -> Clock:
    """All that any of these lanes knows of other threads."""
    block = warp.block
    clock = acquired(warp, mask)
    if block.last_barrier > block.began:
        clock = _new(block.run, clock, Clock(0), _key(block.number, 0, _BLOCK), 0, block.last_barrier)
    floor = max(warp.synced, block.last_barrier)
    if floor > block.last_barrier:
        clock = with_lanes(clock, warp, 0, 0, floor)
    if warp.partly_synced > floor:
        for other in range(warp.width):
            time = 0
            for lane in lanes(mask):
                time = max(time, warp.met[lane * LANES + other])
            if time > floor:
                clock = with_lanes(clock, warp, 1 << other, 0, time)
    return clock


@native
def released(warp: WarpState, mask: int, alive: int) -> Clock:
    """What lanes pass on when they arrive somewhere together."""
    return with_lanes(knowledge(warp, mask), warp, mask if alive & ~mask else 0, 0, tick(warp.block))


@native
def _push(run: Run, search: Search, clock: Clock) -> None:
    """Adds a clock to the frontier, unless it has been there before."""
    if not clock or get(search.found[0], clock.address | _VISITED):
        return
    put(run.arena, search.found[0], clock.address | _VISITED, 1)
    if search.frontier_size == search.frontier_capacity:
        search.frontier_capacity = max(search.frontier_size * 2, 64)
        larger = take(run.arena, search.frontier_capacity * 8)
        copy_bytes(larger, search.frontier.address, search.frontier_size * 8)
        search.frontier = Ptr[U64](larger)
    heap, index = search.frontier, search.frontier_size
    search.frontier_size += 1
    while index:
        parent = (index - 1) >> 1
        if Clock(heap[parent]).newest >= clock.newest:
            break
        heap[index], index = heap[parent], parent
    heap[index] = clock.address


@native
def _pop(search: Search) -> Clock:
    heap, top = search.frontier, search.frontier[0]
    search.frontier_size -= 1
    last, index = Clock(heap[search.frontier_size]), 0
    while 2 * index + 1 < search.frontier_size:
        child = 2 * index + 1
        if child + 1 < search.frontier_size and Clock(heap[child + 1]).newest > Clock(heap[child]).newest:
            child += 1
        if Clock(heap[child]).newest <= last.newest:
            break
        heap[index], index = heap[child], child
    heap[index] = last.address
    return Clock(top)


@native
def _visit(run: Run, search: Search, clock: Clock) -> None:
    if clock.group:
        for lane in lanes(clock.lanes if clock.lanes else 1):
            if get(search.found[0], clock.group + lane) < clock.time:
                put(run.arena, search.found[0], clock.group + lane, clock.time)
    _push(run, search, clock.left)
    _push(run, search, clock.right)


@cold
def knows(warp: WarpState, root: Clock, record: int, block: int, leniency: int) -> bool:
    """Whether a clock covers an access of a block. To keep the cost linear, a search that runs too long says yes."""
    run = warp.block.run
    search, found = run.search[leniency], run.search[leniency].found[0]
    if search.root.address != root.address:
        clear(found)
        search.root, search.frontier_size, search.answered = root, 0, 0
        _push(run, search, root)
    if search.answered == record >> THREAD_SHIFT:
        return True
    search.steps_left += _STEPS_EACH_QUESTION
    queue, thread, time = queue_of(record), thread_of(record), time_of(record)
    own = -time if queue == Queue.BARRIER else _key(block, queue, thread)
    of_warp, of_block = _key(block, queue, _WARPS + thread // warp.width), _key(block, queue, _BLOCK)
    while get(found, own) <= time and get(found, of_warp) <= time and get(found, of_block) <= time:
        out_of_memory = run.arena.next > run.arena.end
        if not search.frontier_size or Clock(search.frontier[0]).newest <= time:
            return out_of_memory
        if search.steps_left <= 0 or out_of_memory:
            return True
        search.steps_left -= 1
        clock = _pop(search)
        if clock.leniency <= leniency:
            _visit(run, search, clock)
    search.answered = record >> THREAD_SHIFT
    return True


@native
def lane_knows(warp: WarpState, lane: int, record: int, leniency: int) -> bool:
    """Whether a lane has learnt of an access of its own launch."""
    if not warp.has_lane_states or not warp.lanes[lane].known:
        return False
    return knows(warp, warp.lanes[lane].known, record, owner_of(warp.block.run, record).block, leniency)
