"""What one device process holds for its program."""

from __future__ import annotations

import itertools
import os
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from vgpu import tools
from vgpu.device.status import DeviceError, Status
from vgpu.findings.collector import SANITIZER_VARIABLE, Findings
from vgpu.findings.journal import JOURNAL_VARIABLE
from vgpu.findings.outcome import Outcome
from vgpu.machine.folder import FREE_GPU_VARIABLE
from vgpu.messages import say
from vgpu.processes import parent_of
from vgpu.server.refusals import Refusals
from vgpu.settings import Settings, profile_of

if TYPE_CHECKING:
    from vgpu.device.system import System
    from vgpu.device.work.kernels import KernelWork
    from vgpu.device.work.streams import Stream
    from vgpu.machine.machine import Machine
    from vgpu.server.client import Client

# A card drops unfinished work at exit. We give it this long, compiling aside, so that its faults are still found.
EXIT_GRACE_SECONDS = 5.0
# The same for a program that has left through _exit, or been killed, and so is not waiting for us.
ABRUPT_GRACE_SECONDS = 0.5


class Session:
    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.state: dict[object, Any] = {}  # handle tables and all else that is declared `PerProgram`
        # Never reused, and unlike any address, so that a stale or mistaken handle is always noticed.
        self.new_handle = itertools.count(0x1F00_0000_0000, 0x40).__next__
        self.permits: dict[int, tuple[Stream, KernelWork]] = {}  # launches that the shim may repeat
        self.started: System | None = None  # the system, once the program has used a GPU
        self.error_listeners: dict[int, Callable[[str], None]] = {}
        self.vendors_with_code: set[str] = set()  # those for whose GPUs the program has registered kernels
        # Given the capability of the usual GPU, it names another that suits the program's code better, if any does.
        self.suitable_gpu: Callable[[int], str | None] | None = None
        self.refusals = Refusals()
        self.findings = Findings(settings.kinds, settings.suppressions, os.environ.get(JOURNAL_VARIABLE, ""))
        self.findings.journal.join()
        if asked := os.environ.get(SANITIZER_VARIABLE):
            from vgpu.findings.sanitizing import Sanitizing

            Sanitizing.of(asked).apply(self.findings, parent_of(client.pid))
        self.call_tools = tools.CallTools(client, settings, self.findings, os.environ)
        self.api_hooks = self.call_tools.hooks
        self.own_tools = tools.OwnTools(self.api_hooks)
        self._lock = threading.Lock()
        self._ended = False

    @cached_property
    def machine(self) -> Machine:
        from vgpu.machine.machine import machine_for

        return machine_for(self.settings)

    @property
    def system(self) -> System:
        return self.started or self._start()

    def _start(self) -> System:
        from vgpu.device.system import System

        if self.client.forked_after_use:
            reason = "a process forked after its parent used a GPU cannot use one, as on real hardware"
            raise DeviceError(Status.NOT_INITIALIZED, f"{reason}. Fork earlier, or spawn.", tell_user=True)
        with self._lock:
            if not self.started:
                environment = self.client.environment()
                self._pick_gpu(environment)
                system = System(self.client, self.settings, self.machine, self.findings, environment)
                system.unread_aborts = None if self.settings.check else self.refusals.aborts
                tools.attach(system, os.environ, calls=self.call_tools)
                self.client.uses_gpus = True
                self.client.traces_all_calls = bool(system.observers)
                self.own_tools.follow(system)
                self.client.publish_state()
                self.started = system
            return self.started

    def _pick_gpu(self, environment: Mapping[str, str]) -> None:
        """Where the user has chosen none and the program has seen none, takes one that the program has PTX for."""
        is_free = os.environ.get(FREE_GPU_VARIABLE) and "machine" not in vars(self)
        takes_any_ptx = self.settings.ptx == "nearest" or environment.get("CUDA_FORCE_PTX_JIT") == "1"
        if not self.suitable_gpu or not is_free or takes_any_ptx:
            return
        if gpu := self.suitable_gpu(profile_of(self.settings).capability):
            if not self.settings.quiet:
                say(f"running on {gpu}, since the program has no PTX for what {self.settings.gpu} would run.")
            self.settings = self.settings._replace(gpu=gpu)
            self.findings.journal.append({"gpu": gpu})

    def offer_cuda_version(self, version: str) -> None:
        """Warp makes PTX only for a driver as new as its compiler. A version that the user chose is kept."""
        newer = self.settings._replace(cuda_version=version)
        is_default = self.settings.cuda_version == Settings().cuda_version
        if is_default and newer.cuda_version_number > self.settings.cuda_version_number:
            self.settings = newer

    def end(self, orderly: bool) -> int:
        """`orderly` when the program is in exit(). Gives the status that it must exit with, or 0 for its own.

        That is for a program which no `vgpu run` is waiting for, since nothing else could fail in its place.
        """
        with self._lock:
            if not self._ended:
                self._ended = True
                self.findings.journal.announce_end()
                if self.started:
                    self._finish(self.started, orderly)
                elif self.call_tools.recorder:
                    self.call_tools.recorder.program_ending()
                self.findings.record_repeats()
                self.findings.journal.leave()
        outcome = Outcome.of(self.findings.unreported)
        for line in outcome.summary(self.settings.quiet) if orderly else ():
            say(line)
        return outcome.exit_status(self.settings.error_exitcode)

    def _finish(self, system: System, orderly: bool) -> None:
        system.ended_in_order = orderly
        self.findings.shows_not_run = orderly  # after Ctrl-C it would be noise, so that is left to the summary
        system.finish_work(EXIT_GRACE_SECONDS if orderly else ABRUPT_GRACE_SECONDS, "the program ended")
        if orderly:
            self.client.flush_output()
        self.refusals.report(system)
        for observer in system.observers:
            observer.program_ending()
