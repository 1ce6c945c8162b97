"""The kind `index-overflow`: a 32-bit index wraps, in an allocation that is large enough for the unwrapped one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.checks.fault_logs import FaultLogger
from vgpu.checks.wording import holder_of, kernel_name
from vgpu.device.diagnostics import describe, history, launch_in_python
from vgpu.device.memory.pieces import When
from vgpu.device.observer import Observer
from vgpu.findings.finding import Finding, Location
from vgpu.runtime.tool_slots import ToolSlot

if TYPE_CHECKING:
    from vgpu.device.memory import Allocation
    from vgpu.device.system import System
    from vgpu.device.work.kernels import Origin
    from vgpu.engine.launch import KernelFault, Launch
    from vgpu.ir.nodes import Kernel

_REACH_OF_INT = 1 << 31
_ROLES = {"read": "read", "write": "written", "atomic": "updated atomically"}


class IndexChecks(FaultLogger, Observer):
    """Kernels are left as they are until the program makes an allocation that a 32-bit index cannot span."""

    slot = ToolSlot.INDICES

    def __init__(self, system: System) -> None:
        super().__init__()
        self._system = system
        self.name = self.key = ""

    def allocated(self, allocation: Allocation) -> None:
        if allocation.size > _REACH_OF_INT:
            self.name = self.key = "indices"

    def apply(self, kernel: Kernel) -> None:
        # AMD's code does 64-bit arithmetic in 32-bit halves, the lower of which is meant to wrap.
        if self.key and not kernel.lockstep:
            from vgpu.checks.passes.indices import check_indices

            for function in kernel.functions:
                check_indices(function, kernel.warp_size)

    def report(self, fault: KernelFault, launch: Launch, origin: Origin) -> None:
        system, name, meant = self._system, kernel_name(launch), fault.pointer
        holder = holder_of(system, meant, When(*fault.moments)) or system.memory.find_freed(meant)
        if not holder:
            return
        message = (
            f"in kernel {name}, block {fault.block}, thread {fault.thread}, a 32-bit index wraps.\n"
            f"  The access goes to offset {fault.address - holder.address}, and not {meant - holder.address}, "
            f"of {describe(holder)}."
        )
        locations = [Location.in_kernel(_ROLES[fault.access], fault.source), *history(system, holder, freed=False)]
        details = {"block": fault.block, "thread": fault.thread, "address": fault.address, "unwrapped_address": meant}
        finding = Finding("index-overflow", message, name, locations, details, locations[:1])
        system.findings.add(finding.with_context(launch_in_python(system, origin.site)))
