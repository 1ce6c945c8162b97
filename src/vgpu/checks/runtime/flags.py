"""Order through memory: fences, acquire and release, asynchronous copies and mbarriers."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import join, knowledge, lanes_of, learn, leniently, released, tick, with_lanes
from vgpu.checks.runtime.codes import Leniency, Queue, Strength, Trait
from vgpu.checks.runtime.locks import note_attempt, note_fence, note_unlock
from vgpu.checks.runtime.state import (
    GROUPS_KEPT,
    OFFSETS,
    STRENGTH,
    STRENGTH_SHIFT,
    WORKS_KEPT,
    WRITES,
    Clock,
    LaneState,
    Run,
    WarpState,
    access_of,
    cluster_began,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.tables import get, put
from vgpu.ir.spaces import CLUSTER_SHIFT, Space
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import lanes, trailing_zeros
from vgpu.native.types import U32, Ptr
from vgpu.runtime.state import Strand

_KEY_MIXER = 0xD6E8FEB86659FD93  # spreads a time over a key, and differs from the one that tables hash keys with
_DEVICE_SCOPE = Strength.DEVICE << STRENGTH_SHIFT


@native
def carry(run: Run, key: int, clock: Clock) -> None:
    """Adds to what a flag or an mbarrier passes on."""
    if clock:
        put(run.arena, run.flags[0], key, join(run, Clock(get(run.flags[0], key)), clock).address)


@native
def _far_key(warp: WarpState, host: int) -> int:
    """Shared memory is used again by later clusters, whose flags are not this one's."""
    access = access_of(warp)
    return host + (access.floor * _KEY_MIXER if access.space == Space.SHARED else 0)


@native
def _near_key(warp: WarpState, host: int) -> int:
    """A flag carries one clock for the threads of its writer's block, which is near, and one for all, which is far."""
    return ~host + warp.block.began * _KEY_MIXER


@native
def _peers(warp: WarpState, lane: int, mask: int) -> int:
    """The lanes that know just what this one does."""
    if warp.partly_synced > max(warp.synced, warp.block.last_barrier):
        return 1 << lane
    found = 0
    for other in lanes(mask):
        if warp.lanes[other].known.address == warp.lanes[lane].known.address:
            found |= 1 << other
    return found


@native
def fence(strand: Strand, mask: int, acquires: int, releases: int, far: int) -> None:
    warp = warp_of(strand)
    run, states = warp.block.run, lanes_of(warp)
    if is_full(run):
        return
    if acquires:
        for lane in lanes(mask):
            state = states[lane]
            note_fence(warp, lane, far)
            state.known, state.near = join(run, state.known, state.near), Clock(0)
            if far:
                state.known, state.far = join(run, state.known, state.far), Clock(0)
    while releases and mask:
        group = _peers(warp, trailing_zeros(mask), mask)
        clock, time = knowledge(warp, group), tick(warp.block)
        for lane in lanes(group):
            states[lane].near_release, states[lane].near_time = clock, time
            if far:
                states[lane].far_release, states[lane].far_time = clock, time
        if far:
            fenced = with_lanes(clock, warp, group, 0, time)
            fenced.right, fenced.leniency = warp.fences, Leniency.FENCE
            fenced.newest = max(fenced.newest, warp.fences.newest if warp.fences else 0)
            warp.fences = fenced
        mask &= ~group


@native
def _fenced(warp: WarpState, lane: int) -> LaneState:
    """The lane's state, with its own accesses added to what its last fences released."""
    state = lanes_of(warp)[lane]
    same = state.near_time == state.far_time and state.near_release.address == state.far_release.address
    if state.near_time:
        state.near_release = with_lanes(state.near_release, warp, 1 << lane, 0, state.near_time)
    if same:
        state.far_release = state.near_release
    elif state.far_time:
        state.far_release = with_lanes(state.far_release, warp, 1 << lane, 0, state.far_time)
    state.near_time = state.far_time = 0
    return state


@native
def relaxed_arrival(warp: WarpState, mask: int, alive: int, far: int) -> Clock:
    """It passes on only what a fence has released."""
    run = warp.block.run
    clock = join(run, leniently(run, released(warp, mask, alive), Leniency.ARRIVAL), warp.fences_met)
    for lane in lanes(mask):
        state = _fenced(warp, lane)
        clock = join(run, clock, state.far_release if far else state.near_release)
    return clock


@native
def _publish(warp: WarpState, lane: int, host: int, far: int) -> None:
    """Leaves at a flag what the lane's last fence released, or what a releasing write does itself."""
    run = warp.block.run
    if access_of(warp).probe.traits & Trait.RELEASES:
        near = wide = released(warp, 1 << lane, -1)
    else:
        state = _fenced(warp, lane)
        near, wide = state.near_release, state.far_release
        if far and warp.fences_met:
            carry(run, _far_key(warp, host), warp.fences_met)
            run.shadow.works[run.work & WORKS_KEPT - 1].released = 1
    carry(run, _near_key(warp, host), near)
    if far and wide:
        carry(run, _far_key(warp, host), wide)
        run.shadow.works[run.work & WORKS_KEPT - 1].released = 1


@native
def _observe(warp: WarpState, lane: int, host: int, far: int) -> None:
    """Takes what a flag carries: at once for an acquiring read, else for the lane's next fence."""
    run, access = warp.block.run, access_of(warp)
    near = Clock(get(run.flags[0], _near_key(warp, host)))
    wide = Clock(get(run.flags[0], _far_key(warp, host)) if far else 0)
    if access.probe.traits & Trait.ACQUIRES:
        learn(warp, 1 << lane, join(run, near, wide))
    elif near or wide:
        state = lanes_of(warp)[lane]
        near, wide = join(run, state.near, near), join(run, state.far, wide)
        if run.has_volatile_data and (near.address != state.near.address or wide.address != state.far.address):
            state.known = join(run, state.known, leniently(run, join(run, near, wide), Leniency.FLAG))
        state.near, state.far = near, wide
        if access.probe.traits & (Trait.UPDATES | Trait.RESETS):
            warp.updated_flags |= 1 << lane


@native
def may_publish(warp: WarpState) -> bool:
    """Whether the warp's access, if it is a strong write, could have anything to leave at its address."""
    releases = access_of(warp).probe.traits & Trait.RELEASES != 0
    return releases or warp.has_lane_states != 0 or warp.fences_met.address != 0


@cold
def at_flag(warp: WarpState, lane: int) -> None:
    """What a lane's strong access takes from its address, and leaves there."""
    access = access_of(warp)
    probe, host = access.probe, access.addresses[lane] + access.delta
    far = probe.stamp & STRENGTH == _DEVICE_SCOPE
    if probe.lock:
        note_attempt(warp, lane, host, _far_key(warp, host))
    elif probe.stamp & WRITES:
        note_unlock(warp, lane, host)
    if probe.traits & Trait.OBSERVES:
        _observe(warp, lane, host, far)
    if probe.stamp & WRITES and may_publish(warp):
        _publish(warp, lane, host, far)


@native
def proxy_fence(strand: Strand, mask: int) -> None:
    block = warp_of(strand).block
    block.proxy_fenced = tick(block)


@native
def _group_slot(lane: int, queue: int, number: int) -> int:
    return (lane * 2 + queue - Queue.COPIES) * GROUPS_KEPT + number % GROUPS_KEPT


@native
def commit(strand: Strand, mask: int, queue: int) -> None:
    warp = warp_of(strand)
    states, time = lanes_of(warp), tick(warp.block)
    for lane in lanes(mask):
        warp.committed[_group_slot(lane, queue, states[lane].commits[queue - Queue.COPIES])] = time
        states[lane].commits[queue - Queue.COPIES] += 1


@native
def _complete_before(warp: WarpState, lane: int, queue: int, pending: int) -> int:
    number = warp.lanes[lane].commits[queue - Queue.COPIES] - 1 - min(pending, GROUPS_KEPT - 1)
    return warp.committed[_group_slot(lane, queue, number)] if number >= 0 else 0


@native
def wait(strand: Strand, mask: int, queue: int, pending: int) -> None:
    warp = warp_of(strand)
    lanes_of(warp)
    while mask and not is_full(warp.block.run):
        time, group = _complete_before(warp, trailing_zeros(mask), queue, pending), 0
        for lane in lanes(mask):
            if _complete_before(warp, lane, queue, pending) == time:
                group |= 1 << lane
        if time:
            learn(warp, group, with_lanes(Clock(0), warp, group if strand.warp.alive & ~group else 0, queue, time))
        mask &= ~group


@native
def commit_products(strand: Strand, mask: int) -> None:
    warp = warp_of(strand)
    warp.product_groups[warp.product_commits % GROUPS_KEPT] = warp.products.address
    warp.product_commits += 1


@native
def wait_for_products(strand: Strand, mask: int, pending: int) -> None:
    warp = warp_of(strand)
    number = warp.product_commits - 1 - min(pending, GROUPS_KEPT - 1)
    if number >= 0 and not is_full(warp.block.run):
        learn(warp, mask, Clock(warp.product_groups[number % GROUPS_KEPT]))


@native
def barrier_key(strand: Strand, address: int, parity: int) -> int:
    """Each parity of an mbarrier's phases gathers a clock of its own."""
    block, owner = strand.warp.block, address >> CLUSTER_SHIFT
    if 0 < owner <= strand.worker.cluster_blocks:
        block = block.cluster.blocks[owner - 1]
    host = block.shared + (address & OFFSETS)
    unused_byte = host + 2 + (parity & 1)  # inside the mbarrier, so that no flag has this key
    return unused_byte + cluster_began(warp_of(strand).block) * _KEY_MIXER


@native
def arrive_after_products(strand: Strand, mask: int, addresses: Ptr[U32], parities: Ptr[U32]) -> None:
    warp = warp_of(strand)
    for lane in lanes(0 if is_full(warp.block.run) else mask):
        carry(warp.block.run, barrier_key(strand, addresses[lane], parities[lane]), warp.products)


@native
def _pass_relaxed(warp: WarpState, mask: int, clock: Clock) -> None:
    """What the barrier carries is left for the lanes' next fence to acquire."""
    run, states = warp.block.run, lanes_of(warp)
    learn(warp, mask, leniently(run, clock, Leniency.ARRIVAL))
    for lane in lanes(mask):
        states[lane].near = join(run, states[lane].near, clock)


@native
def at_mbarrier(
    strand: Strand, mask: int, addresses: Ptr[U32], parities: Ptr[U32], passes: int, queue: int, relaxed: int, far: int
) -> None:
    """An arrival of the lanes, or of their copies in a queue; or with `passes`, a wait that has ended."""
    warp = warp_of(strand)
    run, alive = warp.block.run, strand.warp.alive
    while mask and not is_full(run):
        first, group = trailing_zeros(mask), 0
        for lane in lanes(mask):
            if addresses[lane] == addresses[first] and parities[lane] == parities[first]:
                group |= 1 << lane
        key = barrier_key(strand, addresses[first], parities[first])
        if passes and relaxed:
            _pass_relaxed(warp, group, Clock(get(run.flags[0], key)))
        elif passes:
            learn(warp, group, Clock(get(run.flags[0], key)))
        elif queue:
            carry(run, key, with_lanes(Clock(0), warp, group if alive & ~group else 0, queue, tick(warp.block)))
        elif relaxed:
            carry(run, key, relaxed_arrival(warp, group, alive, far))
        else:
            carry(run, key, released(warp, group, alive))
        mask &= ~group
