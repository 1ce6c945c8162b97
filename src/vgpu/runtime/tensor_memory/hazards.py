"""Finds uses of tensor memory that come before a wait, and reads of what nothing has written.

Products, copies and shifts are taken to run in the order of their issue, and so are one warp's loads and stores.
Any other two operations on the same place, unless both read, need the first one's wait between them. The manual
also wants fences between those of different warps, which CUTLASS and Triton leave out.
"""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import lanes, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.codes import HazardKind
from vgpu.runtime.in_flight.completion import is_complete
from vgpu.runtime.in_flight.operations import begin_operation, operation_at, report_as
from vgpu.runtime.in_flight.state import Operation, Queue
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.tensor_memory.state import BAND, BANDS, LANE_SHIFT, TensorMemory

_KINDS_FROM_QUEUES = HazardKind.UNCOMMITTED - Queue.TENSOR


@cold
def _report(strand: Strand, kind: int, cell: int, action: int, operation: Operation, other_action: int) -> None:
    address, lane = cell % BANDS * BAND << LANE_SHIFT | cell // BANDS, trailing_zeros(strand.frame.active | 1 << 31)
    report_as(strand, kind, lane, 0, address, action, operation, other_action)


@native
def fence(strand: Strand, mask: int, is_after: int) -> None:
    TensorMemory(strand.warp.block.tensor_memory).fenced_at[2 * strand.warp.index + is_after] = strand.worker.issued


@native
def _has_fenced(block: ThreadBlock, warp: int, is_after: int, earlier: Operation) -> bool:
    return TensorMemory(block.tensor_memory).fenced_at[2 * warp + is_after] > earlier.time


@native
def _missing(strand: Strand, block: ThreadBlock, earlier: Operation, queue: int) -> int:
    """What a use of a queue lacks, to come after an earlier one: a `HazardKind`, or -1. A commit is a fence too."""
    warp, is_pipelined = strand.warp, earlier.queue == Queue.TENSOR
    is_own = not is_pipelined and earlier.warp == warp.index and earlier.rank == warp.block.rank
    if (is_pipelined and queue == Queue.TENSOR) or (is_own and queue != Queue.TENSOR):
        return -1
    if not is_complete(block.cluster, earlier):
        return earlier.queue + _KINDS_FROM_QUEUES
    if is_own or queue == Queue.NONE:
        return -1
    if not is_pipelined and not _has_fenced(block, earlier.warp, 0, earlier):
        return HazardKind.UNFENCED_BEFORE
    return -1 if _has_fenced(warp.block, warp.index, 1, earlier) else HazardKind.UNFENCED_AFTER


@native
def _check(
    strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, action: int, queue: int, other_action: int
) -> None:
    memory, known, kinds = TensorMemory(block.tensor_memory), 0, 0
    times = memory.read_at if other_action == Action.READ else memory.written_at
    for column in range(first, first + count):
        for band in lanes(bands):
            cell = column * BANDS + band
            if times[cell] and times[cell] != known:
                known = times[cell]
                earlier = operation_at(block, known - 1)
                kind = _missing(strand, block, earlier, queue) if earlier else -1
                if kind >= 0 and not kinds >> kind & 1:
                    kinds |= 1 << kind
                    _report(strand, kind, cell, action, earlier, other_action)


@native
def _check_written(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, reader: Operation) -> None:
    """One written band will do for a column: programs load 32 lanes to get the 16 that a product has filled."""
    times = TensorMemory(block.tensor_memory).written_at
    for column in range(first, first + count):
        written = 0
        for band in lanes(bands):
            written |= times[column * BANDS + band]
        if not written:
            cell = column * BANDS + trailing_zeros(bands)
            _report(strand, HazardKind.UNWRITTEN, cell, Action.READ, reader, Action.READ)
            return


@native
def follow(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int, action: int, queue: int) -> None:
    memory, time = TensorMemory(block.tensor_memory), begin_operation(strand, block, queue, Ptr[U64](0))
    _check(strand, block, first, count, bands, min(action, Action.WRITE), queue, Action.WRITE)
    if action != Action.READ:
        _check(strand, block, first, count, bands, Action.WRITE, queue, Action.READ)
    if action != Action.WRITE:
        _check_written(strand, block, first, count, bands, operation_at(block, time))
    times = memory.read_at if action == Action.READ else memory.written_at
    for column in range(first, first + count):
        for band in lanes(bands):
            times[column * BANDS + band] = time + 1


@native
def check_idle(strand: Strand, block: ThreadBlock, first: int, count: int, bands: int) -> None:
    """For columns that are freed, and that another block may then write."""
    for other_action in range(Action.READ, Action.WRITE + 1):
        _check(strand, block, first, count, bands, Action.WRITE, Queue.NONE, other_action)
