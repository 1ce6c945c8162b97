"""Decides whether an index that has wrapped was meant to reach further."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import below, lanes, stack_array
from vgpu.native.types import U64, Ptr
from vgpu.runtime.codes import FaultKind
from vgpu.runtime.fault_logs import add_fault, log_in
from vgpu.runtime.faults import begin_fault
from vgpu.runtime.pieces import find_global
from vgpu.runtime.state import Fault, Region, Strand
from vgpu.runtime.tool_slots import ToolSlot


@native
def note_wrap(
    strand: Strand, mask: int, size: int, action: int, addresses: Ptr[U64], unwrapped: Ptr[U64], pointers: Ptr[U64]
) -> None:
    """A signed index wraps to below its allocation, and then only the pointer shows which that is."""
    found, fault = stack_array(Region, 1)[0], stack_array(Fault, 1)[0]
    for lane in lanes(mask):
        find_global(strand.worker, unwrapped[lane], found)
        is_own = below(addresses[lane] - found.start, found.size) or below(pointers[lane] - found.start, found.size)
        if is_own and below(unwrapped[lane] - found.start, found.size):
            begin_fault(fault, strand, FaultKind.WRAPPED_INDEX, lane)
            fault.accessed, fault.pointer = addresses[lane], unwrapped[lane]
            fault.size, fault.space, fault.action = size, Space.GLOBAL, action
            add_fault(log_in(strand.worker, ToolSlot.INDICES), fault)
            return
