"""A cluster's barrier, and blocks that exit while others may still be using their shared memory."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import acquired, join, knows, lanes_of, learn, leniently, released
from vgpu.checks.runtime.codes import Leniency, Problem
from vgpu.checks.runtime.events import probe_number, report
from vgpu.checks.runtime.flags import relaxed_arrival
from vgpu.checks.runtime.records import thread_of
from vgpu.checks.runtime.state import RANKS, BlockState, Clock, WarpState, access_of, is_full, warp_of
from vgpu.ir.spaces import CLUSTER_SHIFT, WINDOW_BYTES
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import below, lanes, popcount, shift_right, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Strand


@native
def _phase_clock(warp: WarpState, mask: int) -> Ptr[U64]:
    """Where the lanes' phase of the barrier gathers what is known."""
    block = warp.block.leader if warp.block.leader else warp.block
    return block.cluster_clocks[lanes_of(warp)[trailing_zeros(mask)].cluster_phase :]


@native
def _gather(warp: WarpState, mask: int, clock: Clock) -> None:
    gathered = _phase_clock(warp, mask)
    gathered[0] = join(warp.block.run, Clock(gathered[0]), clock).address


@native
def arrive(strand: Strand, mask: int, relaxed: int) -> None:
    warp, alive = warp_of(strand), strand.warp.alive
    if not is_full(warp.block.run):
        _gather(warp, mask, relaxed_arrival(warp, mask, alive, 1) if relaxed else released(warp, mask, alive))


@native
def depart(strand: Strand, mask: int) -> None:
    warp = warp_of(strand)
    if not is_full(warp.block.run):
        learn(warp, mask, Clock(_phase_clock(warp, mask)[0]))
        phase = warp.lanes[trailing_zeros(mask)].cluster_phase
        for lane in lanes(mask):
            warp.lanes[lane].cluster_phase = phase ^ 1


@cold
def note_visit(strand: Strand, address: int, record: int) -> None:
    """For an access to shared memory, by a block that is in a cluster."""
    warp, rank = warp_of(strand), ((address & WINDOW_BYTES - 1) >> CLUSTER_SHIFT) - 1
    if not below(rank, min(strand.worker.cluster_blocks, RANKS)):
        return
    if strand.warp.block.cluster.blocks[rank].tool != warp.block.address:
        visit = warp.visits[rank]
        visit.record, visit.probe, visit.accessed = record, probe_number(warp.block.run, access_of(warp).probe), address
        warp.visited |= 1 << rank


@native
def _block_of(strand: Strand, rank: int) -> BlockState:
    return BlockState(strand.warp.block.cluster.blocks[rank].tool)


@native
def _known_at_exit(block: BlockState, warps: int) -> Clock:
    """A block's memory lasts as long as any of its threads, so it is enough that one of them has waited."""
    clock = Clock(0)
    for index in range(warps):
        warp = block.warps[index]
        clock = join(block.run, clock, acquired(warp, shift_right(-1, 64 - warp.width)))
    return clock


@native
def _check_visit(visitor: WarpState, rank: int, owner: BlockState, known: Clock) -> None:
    visit = visitor.visits[rank]
    if known and knows(visitor, known, visit.record, visitor.block.number, Leniency.ARRIVAL):
        return
    event = report(visitor, thread_of(visit.record) - visitor.first_thread, Problem.OWNER_LEFT, visit.probe, 0)
    if event:
        event.accessed, event.other_block = visit.accessed, owner.number


@cold
def _check_visits(strand: Strand) -> None:
    """Once the whole cluster has ended, so that the order in which its blocks ran makes no difference."""
    blocks, warps = strand.worker.cluster_blocks, strand.worker.warp_count
    for rank in range(blocks):
        owner = _block_of(strand, rank)
        known = _known_at_exit(owner, warps)
        for index in range(blocks * warps):
            visitor = _block_of(strand, index // warps).warps[index % warps]
            if visitor.visited >> rank & 1:
                _check_visit(visitor, rank, owner, known)


@native
def leave(strand: Strand, mask: int) -> None:
    """The last thing that each thread does."""
    warp = warp_of(strand)
    run, leader = warp.block.run, warp.block.leader
    if not leader or is_full(run):
        return
    if warp.visited:  # the barrier no longer waits for these threads, as if they had made a relaxed arrival
        _gather(warp, mask, leniently(run, released(warp, mask, -1), Leniency.ARRIVAL))
    leader.threads_left -= popcount(mask)
    if not leader.threads_left:
        _check_visits(strand)
