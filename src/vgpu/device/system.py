"""One program's GPUs, with their contexts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from vgpu.compiler.activity import is_compiling
from vgpu.device.context import Context
from vgpu.device.status import Status
from vgpu.device.system_state import SystemState
from vgpu.device.work.streams import AllStreams
from vgpu.findings.records import Cause

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import Host
    from vgpu.device.observer import Observer, UnwrittenMemory
    from vgpu.findings.collector import Findings
    from vgpu.machine.machine import Machine
    from vgpu.settings import Settings

_WAIT_STEP_SECONDS = 0.05


class System(SystemState):
    def __init__(
        self, host: Host, settings: Settings, machine: Machine, findings: Findings, environment: Mapping[str, str]
    ) -> None:
        """`environment` is the program's, as it is when the program first uses a GPU."""
        self.observers: list[Observer] = []
        super().__init__(host, settings, machine, findings, environment, self.observers)
        self.unwritten: UnwrittenMemory | None = None  # if it is checked
        self.ended_in_order = False  # the program has called exit(), and has not crashed
        self.contexts: list[Context] = []  # the active ones
        self.all_streams = AllStreams(self.contexts, self.observers)
        self.primaries: Mapping[Gpu, Context] = {gpu: self.create_context(gpu) for gpu in self.gpus}

    def create_context(self, gpu: Gpu, flags: int = 0) -> Context:
        return Context(self, self.all_streams, self.contexts, gpu, flags)

    def stop_work(self, reason: str) -> None:
        for context in list(self.contexts):
            context.abort(Status.OUT_OF_MEMORY, reason, Cause.HOST)
        for gpu in self.gpus:
            gpu.cancel_kernels()

    def finish_work(self, seconds: float, occasion: str) -> None:
        """Waits for all that has been submitted. Time spent compiling does not count."""
        marks = [stream.mark for context in self.contexts for stream in context.streams]
        with self.all_streams.host_waiting():
            for stream, position in marks:
                while seconds > 0 and not stream.wait_until(position, _WAIT_STEP_SECONDS):
                    seconds -= 0 if is_compiling() else _WAIT_STEP_SECONDS
        if not all(mark.reached for mark in marks):
            message = f"{occasion} while the GPU was still working; that work was dropped, unchecked."
            self.findings.add_not_run(Cause.DROPPED, f"{message} Wait for it first, as cudaDeviceSynchronize does.")


def whole_system(part: SystemState) -> System:
    """The system of a context, which knows it only as the part that it needs."""
    assert isinstance(part, System)
    return part
