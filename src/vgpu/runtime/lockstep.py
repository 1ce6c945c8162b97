"""The fast way to run a block: its warps form a ring, and the code itself goes from one to the next.

A warp that reaches a plain barrier hands over to its neighbour, and one that ends leaves the ring. So a turn of the
ring is a phase of the barrier, and nothing needs counting. In a kernel with no barrier, meetings hand over
instead. At any other stop, the block goes to the full scheduler.
"""

from __future__ import annotations

from vgpu.ir.specials import Special
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import call_code, peek, popcount, rarely
from vgpu.runtime.blocks import assign, claim, enter_block, lanes_of_warp, new_cluster
from vgpu.runtime.sampling.logs import Sample, log_of
from vgpu.runtime.state import STACK, Cluster, Frame, Reason, State, ThreadBlock, Worker
from vgpu.runtime.strands import LONG_RUN, LOOP_BUDGET, POLL_BUDGET, point_of
from vgpu.runtime.warps import clear_locals, end_strand, start_warp


@native
def _make_ring(worker: Worker) -> bool:
    cluster = new_cluster(worker)
    if not cluster:
        return False
    warps = cluster.blocks[0].warps
    for index in range(worker.warp_count):
        if not start_warp(worker, warps[index]):
            return False
        warps[index].strands.frame.warp_index = index
    worker.ring = cluster
    return True


@cold
def _leave_lockstep(worker: Worker, block: ThreadBlock) -> None:
    """Leaves the block as the full scheduler would have."""
    stopped = worker.strand
    stopped.stopped = 1
    for index in range(worker.warp_count):
        strand = block.warps[index].strands
        strand.frame.next = Frame(0)
        if strand.address != stopped.address and point_of(strand).reason == Reason.END:
            end_strand(worker, strand)
    for index in range(stopped.warp.index):
        warp = block.warps[index]
        if warp.strands and point_of(warp.strands).reason == Reason.PLAIN_BARRIER:
            warp.strands.state = State.IN_BARRIER
            block.barriers[0].warps += 1
            block.barriers[0].threads += popcount(warp.alive)
    worker.current, worker.ring, worker.ring_steps = block.cluster, Cluster(0), 0


@native
def _begin_block(worker: Worker, number: int) -> None:
    block, count = worker.ring.blocks[0], worker.warp_count
    assign(worker, block, number)
    block.tool = 0
    warps, whole, alive = block.warps, lanes_of_warp(worker, 0), lanes_of_warp(worker, count - 1)
    following = warps[0].strands.frame
    for index in range(count - 1, -1, -1):
        strand = warps[index].strands
        frame = Frame(strand.address + STACK)
        frame.point, frame.next = 0, following
        frame.active = strand.lanes = warps[index].alive = alive
        following, alive = frame, whole
    if worker.local_stride:
        for index in range(count):
            clear_locals(worker, warps[index])
    worker.strand, worker.previous = warps[0].strands, warps[count - 1].strands.frame
    worker.specials[Special.WARP_INDEX] = 0
    worker.polls = POLL_BUDGET


@native
def run_in_lockstep(worker: Worker) -> None:
    """Runs blocks until the quota or the grid is used up, or until one becomes `worker.current`."""
    while worker.quota > 0:
        if not worker.ring_steps:
            number = claim(worker)
            if number < 0 or (not worker.ring and not _make_ring(worker)):
                return
            if rarely(worker.grid.sample) and Sample(worker.grid.sample).counts_barriers and log_of(worker, number):
                worker.claimed -= 1  # the full scheduler claims it again
                return
            _begin_block(worker, number)
        block = worker.ring.blocks[0]
        enter_block(worker, block)
        worker.budget = LOOP_BUDGET
        target = point_of(worker.strand).target
        call_code(peek(target, bits=64), worker.address, worker.strand.frame.address, target)
        steps, reason = LOOP_BUDGET - worker.budget, point_of(worker.strand).reason
        worker.steps += steps
        worker.quota -= steps + worker.warp_count
        goes_on = reason == Reason.YIELD and worker.ring_steps < LONG_RUN
        worker.ring_steps = worker.ring_steps + steps if goes_on else 0
        if (reason != Reason.END and not goes_on) or worker.fault[0].kind:
            _leave_lockstep(worker, block)
            return
