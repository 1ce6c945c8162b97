"""Lets a kernel go on after a stray load, store or atomic, so that one fault does not hide the next."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from vgpu.checks.fault_logs import FaultLogger
from vgpu.device.diagnostics import explain_failure
from vgpu.runtime.fault_logs import FaultLog
from vgpu.runtime.state import Status, Worker
from vgpu.runtime.tool_slots import ToolSlot

if TYPE_CHECKING:
    from vgpu.device.system import System
    from vgpu.device.work.kernels import Origin
    from vgpu.engine.launch import KernelFault, Launch
    from vgpu.ir.nodes import Kernel

KINDS = frozenset({"out-of-bounds", "use-after-free", "misaligned"})  # what a skipped access may turn out to be
_MOST_STEPS = 1 << 24  # of a launch that has skipped one: the zero that a load gave may keep a loop from ending


class StrayAccesses(FaultLogger):
    """`runtime/memory.py` does the skipping, in any launch that has this tool."""

    name = key = ""
    slot = ToolSlot.STRAYS
    marks_arrays = False

    def __init__(self, system: System) -> None:
        super().__init__()
        self._system = system

    def apply(self, kernel: Kernel) -> None:
        """The code stays as it is."""

    def supervise(self, run_slice: Callable[..., int], worker: int, grid: int, quota: int) -> int:
        status = run_slice(worker, grid, quota)
        if status == Status.PAUSED and Worker(worker).steps > _MOST_STEPS:
            state = Worker(worker).grid.tools[self.slot]
            if FaultLog(state).length:
                raise self.faults_in(state)[0]
        return status

    def report(self, fault: KernelFault, launch: Launch, origin: Origin) -> None:
        explain_failure(self._system, origin.stream.context.gpu, origin.site, launch.kernel.name, fault)
