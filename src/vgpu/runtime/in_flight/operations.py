"""A block's record of recent operations, and the report of an access that comes too soon for one."""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import stack_array
from vgpu.native.types import U64, Ptr
from vgpu.runtime.codes import HazardKind
from vgpu.runtime.hazards import add_hazard
from vgpu.runtime.in_flight.completion import is_complete
from vgpu.runtime.in_flight.state import OPERATIONS_KEPT, Flight, Operation
from vgpu.runtime.state import Hazard, Strand, ThreadBlock


@native
def begin_operation(strand: Strand, block: ThreadBlock, queue: int, phase: Ptr[U64]) -> int:
    """Records one with the block whose memory it uses, and gives its time."""
    worker = strand.worker
    operation = Flight(block.flight).operations[worker.issued % OPERATIONS_KEPT]
    operation.time, operation.queue, operation.phase, operation.source = worker.issued, queue, phase, worker.source
    operation.rank, operation.warp = strand.warp.block.rank, strand.warp.index
    worker.issued += 1
    return operation.time


@native
def operation_at(block: ThreadBlock, time: int) -> Operation:
    """The one whose time has these low 32 bits. Null if it is forgotten."""
    operation = Flight(block.flight).operations[time % OPERATIONS_KEPT]
    return Operation(0) if (operation.time ^ time) & 0xFFFFFFFF else operation


@native
def pending_at(block: ThreadBlock, time: int) -> Operation:
    """Likewise, but null too if it is complete."""
    operation = operation_at(block, time)
    return operation if operation and not is_complete(block.cluster, operation) else Operation(0)


@native
def report(
    strand: Strand, lane: int, space: int, address: int, action: int, operation: Operation, other_action: int
) -> None:
    report_as(strand, HazardKind.MISSING_WAIT, lane, space, address, action, operation, other_action)


@cold
def report_as(
    strand: Strand, kind: int, lane: int, space: int, address: int, action: int, operation: Operation, other_action: int
) -> None:
    worker, block, hazard = strand.worker, strand.warp.block, stack_array(Hazard, 1)[0]
    hazard.kind, hazard.space, hazard.accessed = kind, space, address
    hazard.source, hazard.action, hazard.block = worker.source, action, block.number
    hazard.thread = strand.warp.index * worker.code.warp_size + lane
    hazard.other_source, hazard.other_action = operation.source, other_action
    hazard.other_block = block.cluster.blocks[operation.rank].number
    if not worker.fault[0].kind:
        add_hazard(worker.grid.hazards, hazard)
