"""Which work may pass order to or from the host through memory, where no API call shows it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from vgpu.device.work.copies import Copy, Fill
from vgpu.device.work.frees import BlockAllocation, Release
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.operators import WorkOnArrays
from vgpu.device.work.tasks import HostFunction
from vgpu.errors import VgpuError
from vgpu.ir.attributes import Atomic, CacheHint, Fence, MemoryOrder, MemoryScope
from vgpu.ir.module import Target
from vgpu.ir.nodes import resolved
from vgpu.ir.ops import ATOMIC, FENCE, LOAD, STORE
from vgpu.ir.spaces import Space

if TYPE_CHECKING:
    from vgpu.device.work.streams import Work
    from vgpu.engine.launch import LoadedKernel
    from vgpu.ir.nodes import Op


def _signals(op: Op, is_machine_code: bool) -> bool:
    """An atomic sum is data. A swap, or an update that changes nothing, is how flags are set and polled."""
    if op.code is FENCE:
        return is_machine_code or op.attribute(Fence).scope is MemoryScope.SYSTEM
    if op.code not in (LOAD, STORE, ATOMIC) or op.access.space not in (Space.GLOBAL, Space.GENERIC):
        return False
    if op.code is not ATOMIC:
        return op.access.order is not MemoryOrder.WEAK or op.access.hint is CacheHint.CV
    is_swap = op.access.operation in (Atomic.EXCH, Atomic.CAS)
    return op.access.scope is MemoryScope.SYSTEM or is_swap or resolved(op.args[2]).constant == 0


class HostSignals:
    def __init__(self, capability: int) -> None:
        self._target = Target(capability, None, flat=False)
        self._kernels: dict[LoadedKernel, bool] = {}

    def may_signal(self, work: Work, launched: Iterable[LoadedKernel]) -> bool:
        """`launched` are the kernels that it has run so far."""
        if isinstance(work, KernelWork):
            return any(map(self._kernel_signals, {work.function.kernel, *launched}))
        return not isinstance(work, Copy | Fill | Release | BlockAllocation | WorkOnArrays | HostFunction)

    def _kernel_signals(self, kernel: LoadedKernel) -> bool:
        """This is asked only once there is a conflict, so few kernels are lowered again for it."""
        if kernel not in self._kernels:
            try:
                lowered = kernel.module.lower(kernel.name, self._target)
            except VgpuError:  # its launch says so
                return False
            operations = (op for function in lowered.functions for op in function.operations())
            self._kernels[kernel] = any(_signals(op, lowered.lockstep) for op in operations)
        return self._kernels[kernel]
