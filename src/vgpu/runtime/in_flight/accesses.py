"""What a kernel calls ahead of its loads and stores, and as it issues asynchronous operations."""

from __future__ import annotations

from vgpu.ir.asynchrony import Range
from vgpu.ir.spaces import CLUSTER_SHIFT, WINDOW_BYTES, WINDOWS, Space
from vgpu.native.functions import native, vectorized
from vgpu.native.intrinsics import lanes, peek, trailing_zeros
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.in_flight.completion import phase_of
from vgpu.runtime.in_flight.global_memory import check_global, conflicting_range, keep_range, same_store
from vgpu.runtime.in_flight.operations import begin_operation, pending_at
from vgpu.runtime.in_flight.shared_memory import check_shared, first_in_use, mark
from vgpu.runtime.in_flight.state import OFFSET_MASK, Flight, Queue, block_at
from vgpu.runtime.state import Action, Strand, ThreadBlock
from vgpu.runtime.units.digests import digest_of_store

_LANES, _GROUP_WARPS = 32, 4
_NO_ADDRESS = 1 << 62


@native
def _may_conflict(strand: Strand, lowest: int, end: int, other_action: int) -> bool:
    """A quick test of everything between the lanes' addresses."""
    return end >> CLUSTER_SHIFT != 0 or first_in_use(strand.worker, strand.warp.block, other_action, lowest, end) >= 0


@native
def _check_lanes(
    strand: Strand, mask: int, addresses: Ptr[U32], offset: int, size: int, action: int, other_action: int
) -> None:
    for lane in lanes(mask):
        if check_shared(strand, lane, addresses[lane] + offset, size, action, other_action):
            return


@vectorized
def before_shared(
    strand: Strand, mask: int, addresses: Ptr[U32], offsets: Ptr[U32], count: int, size: int, action: int
) -> None:
    """For `count` accesses, each at an offset from the lanes' addresses. The offsets rise from 0."""
    lowest, highest = _NO_ADDRESS, 0
    for lane in range(_LANES):
        lowest = min(lowest, addresses[lane] if mask >> lane & 1 else _NO_ADDRESS)
        highest = max(highest, addresses[lane] if mask >> lane & 1 else 0)
    end = highest + offsets[count - 1] + size
    for other_action in range(Action.READ, Action.WRITE + 1):
        conflicts = action == Action.WRITE or other_action == Action.WRITE
        if conflicts and _may_conflict(strand, lowest, end, other_action):
            for index in range(count):
                _check_lanes(strand, mask, addresses, offsets[index], size, action, other_action)


@native
def before_small_copy(strand: Strand, mask: int, addresses: Ptr[U32], values: Ptr[U32], *, words: int) -> None:
    """A copy of what is there already changes nothing that a load could see, and warps do repeat each other's."""
    worker, block = strand.worker, strand.warp.block
    time = begin_operation(strand, block, Queue.COPIES, Ptr[U64](0))
    for lane in lanes(mask):
        address, differences = addresses[lane], 0
        if address + 4 * words > worker.shared_limit:
            continue
        for word in range(words):
            differences |= peek(block.shared + address + 4 * word, bits=32) ^ values[word * _LANES + lane]
        if differences:
            check_shared(strand, lane, address, 4 * words, Action.WRITE, Action.READ)
            mark(worker, block, Action.WRITE, address, 4 * words, time)


@vectorized
def before_global(
    strand: Strand, mask: int, addresses: Ptr[U64], offsets: Ptr[U32], count: int, size: int, action: int
) -> None:
    """Like `before_shared`."""
    lowest, highest = _NO_ADDRESS, 0
    for lane in range(_LANES):
        lowest = min(lowest, addresses[lane] if mask >> lane & 1 else _NO_ADDRESS)
        highest = max(highest, addresses[lane] if mask >> lane & 1 else 0)
    if conflicting_range(strand.warp.block, lowest, highest + offsets[count - 1] + size, action):
        for lane in lanes(mask):
            for index in range(count):
                if check_global(strand, lane, addresses[lane] + offsets[index], size, action):
                    return


@native
def _is_shared(touched: Range) -> bool:
    return touched.start & -WINDOW_BYTES == WINDOWS[Space.SHARED]


@native
def _follow_shared(strand: Strand, lane: int, ranges: Ptr[Range], count: int, queue: int) -> None:
    known_block, known_barrier, time = ThreadBlock(0), 0, 0
    for index in range(count):
        touched = ranges[index]
        address = touched.start & WINDOW_BYTES - 1
        block, phase = block_at(strand, address), phase_of(strand, touched.barrier, touched.parity)
        if not _is_shared(touched) or not touched.size or not block or not phase:
            continue
        if block.address != known_block.address or touched.barrier != known_barrier:
            known_block, known_barrier = block, touched.barrier
            time = begin_operation(strand, block, queue, phase)
        action = Action.READ if touched.action == Action.READ else Action.WRITE
        other_action = Action.WRITE if action == Action.READ else Action.READ
        check_shared(strand, lane, address, touched.size, action, other_action)
        mark(strand.worker, block, action, address & OFFSET_MASK, touched.size, time)


@native
def _follow_global(strand: Strand, lane: int, touched: Range, queue: int, digest: int) -> None:
    """A store may repeat one that is in flight, since their order cannot matter. CUTLASS has all lanes issue each."""
    block, phase = strand.warp.block, phase_of(strand, touched.barrier, touched.parity)
    if not phase or not touched.size:
        return
    twin = same_store(block, touched.start, digest)
    if not twin:
        check_global(strand, lane, touched.start, touched.size, touched.action)
    is_own_twin = twin.address != 0 and pending_at(block, twin.time).warp == strand.warp.index
    time = begin_operation(strand, block, queue, phase)
    if is_own_twin:  # a warp's groups end in order, so one range does for both
        twin.time = time
    else:
        keep_range(block, touched.action, touched.start, touched.size, time, digest)


@native
def after_ranges(strand: Strand, mask: int, address: int, count: int, shared_queue: int, global_queue: int) -> None:
    """Takes the operands of a `Touched` note, and the queues that complete its accesses to each kind of memory.

    Of the rows of a box in global memory, the first and the last stand for all.
    """
    lane, ranges, first, last = trailing_zeros(mask), Ptr[Range](address), -1, -1
    _follow_shared(strand, lane, ranges, count, shared_queue)
    for index in range(count):
        if not _is_shared(ranges[index]):
            first, last = index if first < 0 else first, index
    digest = digest_of_store(strand, ranges, count) if global_queue == Queue.BULK else 0
    if first >= 0:
        _follow_global(strand, lane, ranges[first], global_queue, digest)
    if last > first:
        _follow_global(strand, lane, ranges[last], global_queue, digest)


@native
def after_product(strand: Strand, mask: int, address: int, count: int) -> None:
    """A product starts once all four warps have issued it. They share an operand, so the last stands for all."""
    warps, index = Flight(strand.warp.block.flight).warps, strand.warp.index
    warps[index].products += 1
    first = index - index % _GROUP_WARPS
    for other in range(first, min(first + _GROUP_WARPS, strand.worker.warp_count)):
        if warps[other].products < warps[index].products:
            return
    _follow_shared(strand, 0, Ptr[Range](address), count, Queue.MATRIX)
