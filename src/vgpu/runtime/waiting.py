"""Lanes that wait for each other: within a warp, at a block's barriers, and across a cluster."""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import lanes, popcount, stack_array, trailing_zeros
from vgpu.native.types import U64
from vgpu.runtime.state import (
    BARRIER_COUNT,
    ROW_BYTES,
    Cluster,
    Reason,
    State,
    Strand,
    ThreadBlock,
    Warp,
    Worker,
)
from vgpu.runtime.strands import outgoing, point_of, split, wake_together

_VALUE_ROW = ROW_BYTES // 8


@native
def lanes_in_state(warp: Warp, state: int) -> int:
    found, strand = 0, warp.strands
    while strand:
        if strand.state == state:
            found |= strand.lanes
        strand = strand.next
    return found


@cold
def release_syncs(warp: Warp, force: int) -> bool:
    """A lane goes on once every live lane that it names has named the same ones. With `force`, all go on."""
    members, values = stack_array(U64, 64), stack_array(U64, 64)
    arrived, strand = 0, warp.strands
    while strand:
        if strand.state == State.AT_SYNC:
            arrived |= strand.lanes
            rows, carries = outgoing(strand), point_of(strand).detail
            for lane in lanes(strand.lanes):
                members[lane] = rows[lane] & warp.alive | 1 << lane
                values[lane] = rows[_VALUE_ROW + lane] if carries else 0
        strand = strand.next
    released = arrived
    if not force:
        undecided = arrived
        while undecided:
            named, agreeing = members[trailing_zeros(undecided)], 0
            for lane in lanes(undecided):
                if members[lane] == named:
                    agreeing |= 1 << lane
            undecided &= ~agreeing
            if agreeing != named:
                released &= ~agreeing
    strand = warp.strands
    while strand:
        if strand.lanes & released:
            if strand.lanes & ~released:
                split(strand, released)
            strand.frame.request[0] = released
            rows = outgoing(strand)
            for lane in lanes(released):
                rows[_VALUE_ROW + lane] = values[lane]
        strand = strand.next
    wake_together(warp, released)
    return released != 0


@native
def release_barrier(worker: Worker, block: ThreadBlock, number: int) -> None:
    barrier = block.barriers[number]
    votes, threads = barrier.votes, barrier.threads
    barrier.warps = barrier.votes = barrier.threads = 0
    barrier.phase += 1
    block.releases += 1
    for index in range(worker.warp_count):
        warp = block.warps[index]
        strand = warp.strands
        if strand and strand.state == State.IN_BARRIER and warp.barrier == number:
            strand.state = State.READY
            while strand:
                strand.frame.request[0], strand.frame.request[1] = votes, threads
                strand = strand.next
            if warp.strands.next:
                wake_together(warp, warp.alive)


@native
def arrive(worker: Worker, warp: Warp) -> None:
    """Every live lane of the warp has come to a barrier."""
    block, strand = warp.block, warp.strands
    number = strand.frame.request[0] & BARRIER_COUNT - 1
    barrier = block.barriers[number]
    barrier.warps += 1
    barrier.threads += popcount(warp.alive)
    barrier.expected = strand.frame.request[1]
    warp.barrier = number
    waits = worker.code.points[strand.frame.point].reason != Reason.ARRIVE
    while strand:
        barrier.votes += strand.frame.request[2]
        strand.state = State.IN_BARRIER if waits else State.READY
        strand = strand.next
    if not waits and warp.strands.next:
        wake_together(warp, warp.alive)
    expected = barrier.expected if barrier.expected else block.alive_warps * worker.code.warp_size
    if barrier.warps * worker.code.warp_size >= expected:
        release_barrier(worker, block, number)


@cold
def settle_warp(worker: Worker, warp: Warp) -> None:
    """After a strand of a split warp has stopped or lost lanes."""
    if lanes_in_state(warp, State.AT_SYNC):
        release_syncs(warp, 0)
    elif warp.alive and lanes_in_state(warp, State.AT_BARRIER) == warp.alive:
        arrive(worker, warp)


@cold
def settle_cluster(worker: Worker, cluster: Cluster) -> bool:
    """Ends the cluster barrier's phase if every live thread has arrived."""
    for rank in range(worker.cluster_blocks):
        for index in range(worker.warp_count):
            warp = cluster.blocks[rank].warps[index]
            if warp.alive & ~warp.cluster_arrived:
                return False
    for rank in range(worker.cluster_blocks):
        for index in range(worker.warp_count):
            warp = cluster.blocks[rank].warps[index]
            warp.cluster_arrived = 0
            wake_together(warp, lanes_in_state(warp, State.IN_CLUSTER_BARRIER))
    return True


@cold
def unblock(worker: Worker, cluster: Cluster) -> bool:
    """When nothing can run: lets go of what waits only for threads that have exited, or that cannot come.

    Cards, too, run on past a warp operation that names a lane which is held at a barrier.
    """
    freed = False
    for rank in range(worker.cluster_blocks):
        block = cluster.blocks[rank]
        for number in range(BARRIER_COUNT):
            if block.alive_warps and block.barriers[number].warps >= block.alive_warps:
                release_barrier(worker, block, number)
                freed = True
    if freed or settle_cluster(worker, cluster):
        return True
    for rank in range(worker.cluster_blocks):
        for index in range(worker.warp_count):
            if release_syncs(cluster.blocks[rank].warps[index], 1):
                freed = True
    return freed


@native
def first_waiting(worker: Worker, cluster: Cluster) -> Strand:
    for rank in range(worker.cluster_blocks):
        for index in range(worker.warp_count):
            if cluster.blocks[rank].warps[index].strands:
                return cluster.blocks[rank].warps[index].strands
    return Strand(0)
