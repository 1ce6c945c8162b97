"""What a block knows of the asynchronous operations that touch its memory. It lies after the block's shared memory.

Times are readings of `Worker.issued`, which counts those operations.
"""

from __future__ import annotations

import enum
from typing import Annotated

from vgpu.ir.spaces import CLUSTER_SHIFT
from vgpu.native.functions import native
from vgpu.native.intrinsics import fill_bytes
from vgpu.native.types import U32, U64, PointsAt, Ptr, Struct
from vgpu.runtime.state import Strand, ThreadBlock, Worker
from vgpu.runtime.strands import aligned

PAGE_SHIFT, WORD_SHIFT, PAGE_WORDS = 7, 2, 32
OFFSET_MASK = (1 << CLUSTER_SHIFT) - 1
# Whatever is older than these many counts as complete.
GROUPS_KEPT, ARRIVALS_KEPT, RANGES_KEPT, OPERATIONS_KEPT = 16, 32, 32, 4096
MOST_WARPS = 32


class Queue(enum.IntEnum):
    """A warp's queues of groups. A card keeps them for the warp too, so any lane's wait serves all its lanes."""

    COPIES = 0
    BULK = 1
    BULK_READS = 2  # the same groups, which `wait_group.read` finishes sooner
    MATRIX = 3
    TENSOR = 4
    TENSOR_LOADS = 5
    TENSOR_STORES = 6
    NONE = 7  # an mbarrier completes the operation


class Groups(Struct):
    commits: U64
    done: U64  # operations from before this time are complete
    closed: Annotated[Ptr[U64], GROUPS_KEPT]  # when the latest groups were committed


class Arrival(Struct):
    """By `cp.async.mbarrier.arrive` or `tcgen05.commit`, a phase completes what a queue had before a time."""

    queue: U64
    time: U64
    phase: Ptr[U64]  # in `Flight.phases`


class WarpQueues(Struct):
    queues: Annotated[Ptr[Groups], Queue.NONE.value]
    products: U64  # the wgmma instructions that it has issued
    arrival_count: U64
    arrivals: Annotated[Ptr[Arrival], ARRIVALS_KEPT]


class Operation(Struct):
    time: U64
    phase: Ptr[U64]  # in `Flight.phases`, if it has no queue
    queue: U32
    source: U32
    rank: U32  # of the block that issued it
    warp: U32


class Marks(Struct):
    """The words of shared memory that operations write, or those that they read. Complete ones go lazily."""

    page_count: U64
    pages: Annotated[Ptr[U32], PointsAt("page_count")]  # a bit for each marked word
    swept: Annotated[Ptr[U32], PointsAt("page_count")]  # `Worker.waits` when each page was last swept
    times: Annotated[Ptr[U32], PointsAt("page_count * PAGE_WORDS")]  # of the latest operation on each marked word


class GlobalRange(Struct):
    start: U64
    end: U64
    action: U64
    time: U64
    digest: U64  # of the bulk store that it is part of; otherwise 0


class Flight(Struct):
    marks: Annotated[Ptr[Marks], 2]  # by `Action`: read, then written
    phases: Ptr[U64]  # for each place of an mbarrier and each parity, when a wait for it last succeeded
    range_count: U64
    ranges: Annotated[Ptr[GlobalRange], RANGES_KEPT]
    warps: Annotated[Ptr[WarpQueues], MOST_WARPS]
    operations: Annotated[Ptr[Operation], OPERATIONS_KEPT]  # by their times


_PAGE_BYTES = 2 * (4 + 4 + 4 * PAGE_WORDS) + 2 * (1 << PAGE_SHIFT)  # two sets of marks, and the phases


@native
def _page_count(worker: Worker) -> int:
    """It is even, which keeps the phases aligned."""
    return aligned((worker.shared_limit >> PAGE_SHIFT) + 1, 2)


@native
def flight_bytes(worker: Worker) -> int:
    return Flight.sizeof() + _page_count(worker) * _PAGE_BYTES


@native
def reset_flight(worker: Worker, block: ThreadBlock) -> None:
    flight, count = Flight(block.flight), _page_count(worker)
    free = flight.address + Flight.sizeof()
    for action in range(2):
        marks = flight.marks[action]
        marks.page_count = count
        marks.pages, marks.swept, marks.times = Ptr[U32](free), Ptr[U32](free + 4 * count), Ptr[U32](free + 8 * count)
        fill_bytes(free, 0, 8 * count)
        free += (8 + 4 * PAGE_WORDS) * count
    flight.phases, flight.range_count = Ptr[U64](free), 0
    fill_bytes(flight.warps.address, 0, worker.warp_count * WarpQueues.sizeof())


@native
def block_at(strand: Strand, address: int) -> ThreadBlock:
    """The block that a shared address lies in. Null for a bad address, which faults elsewhere."""
    worker, block, peer = strand.worker, strand.warp.block, address >> CLUSTER_SHIFT
    if peer > worker.cluster_blocks or address & OFFSET_MASK >= worker.shared_limit:
        return ThreadBlock(0)
    return block.cluster.blocks[peer - 1] if peer else block
