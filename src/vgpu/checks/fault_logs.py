"""What the tools share that let a kernel go on after a fault, and report it when the launch ends."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING

from vgpu.device.work.kernels import Origin
from vgpu.engine.engine import variant_of
from vgpu.engine.workers import described
from vgpu.runtime.fault_logs import FaultLog

if TYPE_CHECKING:
    from vgpu.engine.launch import KernelFault, Launch
    from vgpu.engine.variant import Variant
    from vgpu.ir.notes import Notes


class FaultLogger(abc.ABC):
    """The part of an `Instrument` that gives each launch a `FaultLog`."""

    ordered = False

    def __init__(self) -> None:
        self._idle: list[FaultLog] = []
        self._running: dict[int, tuple[FaultLog, Variant, Launch]] = {}  # by the address of the log

    @abc.abstractmethod
    def report(self, fault: KernelFault, launch: Launch, origin: Origin) -> None: ...

    def begin(self, launch: Launch, notes: Notes) -> int:
        try:
            log = self._idle.pop()
        except IndexError:
            log = FaultLog.new()
        self._running[log.address] = log, variant_of(launch), launch
        return log.address

    def faults_in(self, state: int) -> list[KernelFault]:
        """The copies of an instruction that unrolling makes count once, even without line information."""
        log, variant, launch = self._running[state]
        faults: dict[object, KernelFault] = {}
        for index in range(log.length):
            fault = described(log.entries[index], variant, launch)
            place = fault.source and (fault.source.lines or fault.source.instruction)
            faults.setdefault((fault.kind, place), fault)
        return list(faults.values())

    def start_over(self, state: int) -> None:
        log = FaultLog(state)
        log.length = log.total = 0

    def end(self, launch: Launch, state: int) -> None:
        origin = launch.origin
        for fault in self.faults_in(state):
            assert isinstance(origin, Origin)
            fault.moments = origin.moment, origin.work.captured_moment
            self.report(fault, launch, origin)
        log, *_ = self._running.pop(state)
        self.start_over(state)
        self._idle.append(log)
