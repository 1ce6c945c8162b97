"""The start of a block, its barriers, and the operations of a warp: what they order, and how they are misused."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import acquired, join, lanes_of, learn, lease, released, tick
from vgpu.checks.runtime.definedness import mark
from vgpu.checks.runtime.idioms import acquire_at_barrier
from vgpu.checks.runtime.pages import drop_cells, page_of
from vgpu.checks.runtime.state import (
    LANES,
    PAGE,
    SLOT,
    BarrierState,
    BlockState,
    Clock,
    Problem,
    Run,
    WarpState,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.tables import get, put, report, take
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, lanes, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import BARRIER_COUNT, Strand, ThreadBlock, Worker

_CLEARED = WarpState.field("polled_probe").offset


@native
def _begin_block(run: Run, worker: Worker, block: ThreadBlock) -> BlockState:
    state = BlockState(get(run.blocks[0], block.address))
    if not state:
        state = BlockState(take(run.arena, BlockState.sizeof() + worker.warp_count * WarpState.sizeof()))
        put(run.arena, run.blocks[0], block.address, state.address)
    fill_bytes(state.address, 0, BlockState.sizeof())
    state.run, state.number, state.warps = run, block.number, Ptr[WarpState](state.address + BlockState.sizeof())
    lease(state)
    state.began = state.last_barrier = state.now
    for index in range(worker.warp_count):
        warp = state.warps[index]
        fill_bytes(warp.address, 0, _CLEARED)
        warp.block, warp.width, warp.first_thread = state, worker.code.warp_size, index * worker.code.warp_size
        block.warps[index].tool = warp.address
    block.tool = state.address
    start, end = block.shared + worker.code.shared_start, block.shared + worker.shared_limit
    if start < end:
        for host in range(start & -PAGE, end, PAGE):
            page = page_of(run.shadow, host)
            if page.work != run.work:
                page.work = run.work
                drop_cells(run.shadow, page)
        if run.tracks_definedness:
            mark(run.shadow, start, end - start, 1)
    return state


@native
def enter(strand: Strand, mask: int) -> None:
    """The first thing that each warp does."""
    worker, block = strand.worker, strand.warp.block
    run = Run(worker.grid.tools[SLOT])
    run.epoch += 1
    if not block.tool:
        for rank in range(worker.cluster_blocks):
            state = _begin_block(run, worker, block.cluster.blocks[rank])
            if worker.cluster_blocks > 1:
                state.leader = BlockState(block.cluster.blocks[0].tool)


@native
def complain(strand: Strand, mask: int, problem: int, probe: int, detail: Ptr[U64]) -> None:
    """Reports a problem that the kernel's own code has tested for. The lowest lane's detail goes into `Event.other`."""
    lane = trailing_zeros(mask)
    event = report(warp_of(strand), lane, problem, probe, 0)
    if event:
        event.other = detail[lane]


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


@native
def _compare_places(warp: WarpState, lane: int, barrier: BarrierState, probe: int) -> None:
    if not barrier.probe:
        barrier.probe, barrier.thread = probe + 1, warp.first_thread + lane
    elif barrier.probe != probe + 1:
        other = barrier.probe - 1
        event = report(warp, lane, Problem.OTHER_BARRIER, max(probe, other), min(probe, other))
        if event:
            event.probe, event.other, event.other_thread = probe, other, barrier.thread


@native
def arrive(strand: Strand, mask: int, probe: int, number: int, whole: int) -> int:
    """`whole` says that every live thread waits. `probe` is -1 unless they must all be there. Gives the phase."""
    warp = warp_of(strand)
    run, barrier = warp.block.run, warp.block.barriers[number & BARRIER_COUNT - 1]
    phase = strand.warp.block.barriers[number & BARRIER_COUNT - 1].phase + 1
    if barrier.phase != phase:
        barrier.phase, barrier.finished, barrier.probe = phase, barrier.gathered, 0
    if probe >= 0:
        _compare_places(warp, trailing_zeros(mask), barrier, probe)
    if not is_full(run):
        acquire_at_barrier(warp, mask)
        clock = acquired(warp, mask) if whole else released(warp, mask, strand.warp.alive)
        barrier.gathered = join(run, barrier.gathered, clock)
    return phase


@native
def depart(strand: Strand, mask: int, probe: int, bit: int, number: int, whole: int, phase: int) -> None:
    warp = warp_of(strand)
    block, barrier = warp.block, warp.block.barriers[number & BARRIER_COUNT - 1]
    if whole and barrier.completed < phase:
        barrier.completed, block.last_barrier = phase, tick(block)
        if block.skipped & bit:
            event = report(warp, trailing_zeros(mask), Problem.SKIPPED_BARRIER, probe, 0)
            if event:
                event.other, event.other_thread = block.skipper_probe, block.skipper
    clock = barrier.gathered if barrier.phase == phase else barrier.finished
    if clock and not is_full(block.run):
        states = lanes_of(warp)
        for lane in lanes(mask):
            states[lane].known = clock


@native
def go_past(strand: Strand, mask: int, probe: int, barriers: int) -> None:
    """The lanes are in code that follows these barriers, and cannot lead back to them."""
    warp = warp_of(strand)
    block = warp.block
    if barriers & ~block.skipped:
        block.skipper, block.skipper_probe = warp.first_thread + trailing_zeros(mask), probe
    block.skipped |= barriers


@native
def at_cluster_barrier(strand: Strand, mask: int, waits: int) -> None:
    warp = warp_of(strand)
    run, states = warp.block.run, lanes_of(warp)
    if is_full(run):
        return
    clocks = warp.block.leader.cluster_clocks if warp.block.leader else warp.block.cluster_clocks
    parity = states[trailing_zeros(mask)].cluster_phase
    if waits:
        learn(warp, mask, Clock(clocks[parity]))
        for lane in lanes(mask):
            states[lane].cluster_phase = parity ^ 1
    else:
        clocks[parity] = join(run, Clock(clocks[parity]), released(warp, mask, strand.warp.alive)).address
