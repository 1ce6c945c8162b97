"""Runs a warp's strands for one turn each, and does what their code stopped for."""

from __future__ import annotations

from vgpu.ir.specials import Special
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import call_code, fill_bytes, peek, rarely, trailing_zeros
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.faults import raise_fault
from vgpu.runtime.state import STACK, Frame, Point, Reason, State, Strand, Warp, Worker
from vgpu.runtime.strands import (
    LOOP_BUDGET,
    POLL_BUDGET,
    aligned,
    allocate,
    discard,
    isolate_running_lanes,
    new_strand,
    release,
)
from vgpu.runtime.waiting import arrive, release_barrier, settle_cluster, settle_warp

_FREE_LOCALS = Worker.field("free_locals").offset


@native
def clear_locals(worker: Worker, warp: Warp) -> None:
    """The memory was used before, and may hold the host's addresses, which differ from run to run."""
    if worker.code.recursion_bytes:  # most of so large a stack is never reached
        warp.local_cleared = 0
        _clear_locals_up_to(worker, warp, worker.code.points[0].local_bytes)
    else:
        warp.local_cleared = worker.local_stride
        fill_bytes(warp.local, 0, worker.local_stride * worker.code.warp_size)


@native
def _clear_locals_up_to(worker: Worker, warp: Warp, end: int) -> None:
    start = warp.local_cleared
    if start < end:
        for lane in range(worker.code.warp_size):
            fill_bytes(warp.local + lane * worker.local_stride + start, 0, end - start)
        warp.local_cleared = end


@native
def start_warp(worker: Worker, warp: Warp) -> bool:
    """A warp takes memory only when it first runs, so warps that never wait all use the same, cached, piece."""
    strand = new_strand(worker)
    if worker.local_stride:
        warp.local = allocate(worker, worker.address + _FREE_LOCALS, worker.local_stride * worker.code.warp_size)
    if rarely(not strand or (worker.local_stride and not warp.local)):
        worker.fault[0].kind = FaultKind.OUT_OF_MEMORY
        return False
    if worker.local_stride:
        clear_locals(worker, warp)
    frame = Frame(strand.address + STACK)
    frame.point = frame.caller_bytes = frame.local_base = 0
    frame.active = strand.lanes = warp.alive
    strand.next, strand.worker, strand.warp, strand.frame = Strand(0), worker, warp, frame
    frame.next = Frame(0)
    strand.state = strand.round = strand.spinning = strand.stopped = 0
    strand.budget, strand.polls = LOOP_BUDGET, POLL_BUDGET
    strand.local_limit = worker.code.points[0].local_bytes
    warp.strands = strand
    return True


@native
def end_strand(worker: Worker, strand: Strand) -> None:
    warp = strand.warp
    warp.alive &= ~strand.lanes
    discard(strand)
    worker.progressed = 1
    if rarely(warp.strands.address):
        settle_warp(worker, warp)
        return
    if worker.local_stride:
        release(worker.address + _FREE_LOCALS, warp.local)
    block = warp.block
    block.alive_warps -= 1
    if not block.alive_warps:
        block.cluster.alive_blocks -= 1
    elif rarely(block.barriers[0].warps == block.alive_warps) and not block.barriers[0].expected:
        release_barrier(worker, block, 0)


@native
def _call(worker: Worker, strand: Strand, point: Point) -> None:
    frame, callee = strand.frame, worker.code.points[point.detail]
    local_base = aligned(frame.local_base + point.local_bytes, 16)
    top = frame.address + point.frame_bytes + callee.extent - strand.address - STACK
    if top > worker.stack_bytes or local_base + callee.local_bytes > worker.local_stride:
        worker.source = point.source
        raise_fault(strand, FaultKind.STACK_OVERFLOW, trailing_zeros(frame.active))
        return
    inner = Frame(frame.address + point.frame_bytes)
    inner.point, inner.caller_bytes, inner.local_base = point.detail, point.frame_bytes, local_base
    inner.active = frame.active
    strand.frame, strand.local_limit = inner, local_base + callee.local_bytes
    _clear_locals_up_to(worker, strand.warp, strand.local_limit)
    worker.budget -= 1


@native
def _return(worker: Worker, strand: Strand) -> None:
    frame = Frame(strand.frame.address - strand.frame.caller_bytes)
    point = worker.code.points[frame.point]
    strand.frame, strand.local_limit = frame, frame.local_base + point.local_bytes
    frame.active &= strand.lanes
    if not frame.active:
        frame.point = point.rest


@native
def _spin(worker: Worker, strand: Strand) -> bool:
    """Says whether to go straight on. Lanes that keep polling may be waiting for their own warp, so they leave it."""
    worker.spun = 1
    worker.steps += POLL_BUDGET - worker.polls
    worker.polls = POLL_BUDGET
    active, before = strand.frame.active, strand.spinning
    strand.spinning = active
    if active != strand.lanes and active != before:
        return True
    isolate_running_lanes(strand)
    return False


@cold
def _wait(worker: Worker, strand: Strand, reason: int) -> None:
    warp = strand.warp
    if reason == Reason.HOST:
        strand.state, strand.next_at_host = State.AT_HOST, worker.at_host
        worker.at_host = strand
    elif reason == Reason.CLUSTER_ARRIVE:
        warp.cluster_arrived |= strand.frame.active
        settle_cluster(worker, warp.block.cluster)
    elif reason != Reason.CLUSTER_WAIT:
        isolate_running_lanes(strand)
        strand.state = State.AT_SYNC if reason == Reason.SYNC else State.AT_BARRIER
    elif warp.cluster_arrived & strand.frame.active:
        isolate_running_lanes(strand)
        strand.state = State.IN_CLUSTER_BARRIER
    settle_warp(worker, warp)


@native
def _run_strand(worker: Worker, strand: Strand) -> None:
    points = worker.code.points
    worker.strand, worker.budget, worker.polls = strand, strand.budget, strand.polls
    while True:
        frame = strand.frame
        target = points[frame.point].target
        if not strand.stopped:
            call_code(peek(target, bits=64), worker.address, frame.address, target)
        strand.stopped = 0
        point = points[frame.point]
        reason = point.reason
        if reason == Reason.END and frame.caller_bytes:
            _return(worker, strand)
        elif reason == Reason.CALL:
            _call(worker, strand, point)
        elif reason != Reason.SPIN or not _spin(worker, strand):
            break
        if worker.budget <= 0:
            reason = Reason.YIELD
            break
    used = strand.budget - worker.budget
    worker.steps += used
    worker.quota -= used + 1
    strand.budget, strand.polls = worker.budget if worker.budget > 0 else LOOP_BUDGET, worker.polls
    if reason == Reason.PLAIN_BARRIER:
        frame.request[0] = frame.request[1] = frame.request[2] = 0
        reason = Reason.BARRIER
    if reason == Reason.END:
        end_strand(worker, strand)
    elif reason == Reason.BARRIER and frame.active == strand.warp.alive:
        arrive(worker, strand.warp)
    elif reason > Reason.SPIN:
        _wait(worker, strand, reason)
    elif rarely(strand.lanes != strand.warp.alive):
        settle_warp(worker, strand.warp)


@native
def run_warp(worker: Worker, warp: Warp) -> bool:
    """Says whether anything ran."""
    if not warp.strands and not start_warp(worker, warp):
        return False
    worker.specials[Special.WARP_INDEX] = warp.index
    ran, strand = False, warp.strands
    while strand and not worker.fault[0].kind:
        if strand.state == State.READY and strand.round != worker.round:
            strand.round, ran = worker.round, True
            _run_strand(worker, strand)
            strand = warp.strands
        else:
            strand = strand.next
    return ran
