"""Follows commits, waits and mbarriers, and so says whether the program may rely on an operation yet."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.in_flight.state import (
    ARRIVALS_KEPT,
    GROUPS_KEPT,
    OFFSET_MASK,
    Flight,
    Operation,
    Queue,
    WarpQueues,
    block_at,
)
from vgpu.runtime.state import Cluster, Strand


@native
def _queues_of(strand: Strand) -> WarpQueues:
    return Flight(strand.warp.block.flight).warps[strand.warp.index]


@native
def commit(strand: Strand, mask: int, queue: int) -> None:
    groups = _queues_of(strand).queues[queue]
    groups.closed[groups.commits % GROUPS_KEPT] = strand.worker.issued
    groups.commits += 1


@native
def wait(strand: Strand, mask: int, queue: int, pending: int) -> None:
    groups = _queues_of(strand).queues[queue]
    newest_complete = groups.commits - 1 - min(pending, GROUPS_KEPT - 1)
    if newest_complete >= 0:
        groups.done = max(groups.done, groups.closed[newest_complete % GROUPS_KEPT])
        strand.worker.waits += 1


@native
def finish(strand: Strand, mask: int, queue: int) -> None:
    commit(strand, mask, queue)
    wait(strand, mask, queue, 0)


@native
def phase_of(strand: Strand, barrier: int, parity: int) -> Ptr[U64]:
    """Null for a bad address."""
    block = block_at(strand, barrier)
    if not block:
        return Ptr[U64](0)
    return Flight(block.flight).phases[(barrier & OFFSET_MASK) // 8 * 2 + parity :]


@native
def pass_phase(strand: Strand, mask: int, barriers: Ptr[U32], parities: Ptr[U32]) -> None:
    """The lanes have waited for these phases, or have initialised the barriers."""
    known = -1
    for lane in lanes(mask):
        if barriers[lane] * 2 + parities[lane] != known:
            known = barriers[lane] * 2 + parities[lane]
            phase = phase_of(strand, barriers[lane], parities[lane])
            if phase:
                phase[0] = strand.worker.issued
                strand.worker.waits += 1


@native
def arrive_after(strand: Strand, mask: int, barriers: Ptr[U32], parities: Ptr[U32], queue: int) -> None:
    warp, worker, known = _queues_of(strand), strand.worker, 0
    for lane in lanes(mask):
        phase = phase_of(strand, barriers[lane], parities[lane])
        if phase and phase.address != known:
            known = phase.address
            arrival = warp.arrivals[warp.arrival_count % ARRIVALS_KEPT]
            forgotten = warp.queues[arrival.queue]
            forgotten.done = max(forgotten.done, arrival.time)
            arrival.queue, arrival.time, arrival.phase = queue, worker.issued, phase
            warp.arrival_count += 1
            worker.issued += 1  # so that a wait from before it is told from one after


@native
def is_complete(cluster: Cluster, operation: Operation) -> bool:
    if operation.queue == Queue.NONE:
        return operation.phase[0] > operation.time
    warp = Flight(cluster.blocks[operation.rank].flight).warps[operation.warp]
    if warp.queues[operation.queue].done > operation.time:
        return True
    if operation.queue == Queue.COPIES or operation.queue == Queue.TENSOR:
        for index in range(min(warp.arrival_count, ARRIVALS_KEPT)):
            arrival = warp.arrivals[index]
            if arrival.queue == operation.queue and arrival.time > operation.time and arrival.phase[0] > arrival.time:
                return True
    return False
