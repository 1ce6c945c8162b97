"""All the GPUs of one program, and what they share."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from vgpu.compiler.activity import is_compiling
from vgpu.device.gpu import Gpu
from vgpu.device.memory import Memory
from vgpu.device.status import DeviceError, Status
from vgpu.findings.records import Cause
from vgpu.machine import identity
from vgpu.machine.membership import Membership

if TYPE_CHECKING:
    from vgpu.device.graphs.capture import Capture, Mode
    from vgpu.device.host import CallSite, Host
    from vgpu.device.host_symbols import HostSymbols
    from vgpu.device.memory.registration import Registrations
    from vgpu.device.memory.virtual_memory import VirtualMemory
    from vgpu.device.observer import Observer
    from vgpu.device.work.streams import Stream
    from vgpu.engine.instrumentation import Instrument, Supervisor
    from vgpu.findings.collector import Findings
    from vgpu.findings.finding import Finding
    from vgpu.machine.machine import Machine
    from vgpu.settings import Settings

_WAIT_STEP_SECONDS = 0.05


class System:
    def __init__(
        self, host: Host, settings: Settings, machine: Machine, findings: Findings, environment: Mapping[str, str]
    ) -> None:
        """`environment` is the program's, as it is when the program first uses a GPU."""
        self.host = host
        self.settings = settings
        self.machine = machine
        self.profile = machine.profile
        self.findings = findings
        # If this is a list, an aborted kernel waits in it, and is a finding only if the program never learns of it.
        self.unread_aborts: list[tuple[Status, Finding]] | None = None
        self.explained_calls: set[CallSite] = set()  # refused calls that have had a finding
        self.membership = Membership(machine, host.pid)
        self.observers: list[Observer] = []
        self.instruments: list[Instrument] = []  # for each GPU's engine
        self.supervisor: Supervisor | None = None
        self.ended_in_order = False  # the program has called exit(), and has not crashed
        self.clock: Callable[[Stream], int] = lambda _: time.monotonic_ns()  # what an event in that stream reads
        self.launches_block = environment.get("CUDA_LAUNCH_BLOCKING") == "1"
        self.ignores_machine_code = environment.get("CUDA_FORCE_PTX_JIT") == "1"
        self.captures: list[Capture] = []  # those in progress
        self.capture_modes: dict[int, Mode] = {}  # by thread
        self.memory = Memory(self)
        present = [index for index, faults in enumerate(machine.faults().gpus) if not faults.lost]
        indices = identity.visible(self.profile, present, environment)
        self.gpus = [Gpu(self, ordinal, index) for ordinal, index in enumerate(indices)]

    def gpu(self, ordinal: int) -> Gpu:
        if not self.gpus:
            raise DeviceError(Status.NO_DEVICE, "every GPU is lost, or hidden by CUDA_VISIBLE_DEVICES")
        if not 0 <= ordinal < len(self.gpus):
            raise DeviceError(Status.INVALID_DEVICE, f"there is no GPU {ordinal}")
        return self.gpus[ordinal]

    @cached_property
    def symbols(self) -> HostSymbols:
        from vgpu.device.host_symbols import HostSymbols

        return HostSymbols(self.host.pid)

    @cached_property
    def registrations(self) -> Registrations:
        from vgpu.device.memory.registration import Registrations

        return Registrations(self)

    @contextmanager
    def host_waiting(self) -> Iterator[None]:
        for observer in self.observers:
            observer.host_waiting(True)
        try:
            yield
        finally:
            for observer in self.observers:
                observer.host_waiting(False)

    @cached_property
    def virtual_memory(self) -> VirtualMemory:
        from vgpu.device.memory.virtual_memory import VirtualMemory

        return VirtualMemory(self)

    def guard_unsafe_call(self, site: CallSite) -> None:
        """For calls that take effect at once, and that a stream capture may therefore forbid."""
        for capture in self.captures:
            capture.guard_unsafe_call(site)

    def finish_work(self, seconds: float, occasion: str) -> None:
        """Waits for all that has been submitted. Time spent compiling does not count."""
        marks = [stream.mark for gpu in self.gpus for context in gpu.contexts for stream in context.streams]
        with self.host_waiting():
            for stream, position in marks:
                while seconds > 0 and not stream.wait_until(position, _WAIT_STEP_SECONDS):
                    seconds -= 0 if is_compiling() else _WAIT_STEP_SECONDS
        if not all(mark.reached for mark in marks):
            message = f"{occasion} while the GPU was still working; that work was dropped, unchecked."
            self.findings.add_not_run(Cause.DROPPED, f"{message} Wait for it first, as cudaDeviceSynchronize does.")
