"""The one place that attaches tools. A tool that the settings do not ask for is not even imported.

A tool has three ways in: an `ApiHook` sees each call, an `Observer` (device/observer.py) follows memory and the work in
streams, and an `Instrument` (engine/instrumentation.py) changes kernels' code.
"""

from __future__ import annotations

import functools
import struct
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Protocol

from vgpu.findings.records import Cause
from vgpu.messages import say
from vgpu.settings.options import DEBUGGER_VARIABLE

if TYPE_CHECKING:
    from vgpu.device.host import ApiCall, Host
    from vgpu.device.observer import Observer
    from vgpu.device.ranges import Ranges
    from vgpu.device.system import System
    from vgpu.findings.collector import Findings
    from vgpu.findings.journal import Entry
    from vgpu.profiler.results import KernelProfile
    from vgpu.settings import Settings
    from vgpu.timeline.recorder import Recorder

NVTX_VARIABLE = "VGPU_NVTX"  # the shim reads it too
_DIM3 = struct.Struct("<3I")


class ApiHook(Protocol):
    """Called on the thread that answers the call. While there is a hook, the shim repeats no launch unseen."""

    def entered(self, call: ApiCall) -> None: ...

    def left(self, call: ApiCall, result: int, reason: str) -> None:
        """`reason` is empty unless the call failed."""


class Trace:
    """`--trace`."""

    def entered(self, call: ApiCall) -> None:
        """A call is shown once it has its result."""

    def left(self, call: ApiCall, result: int, reason: str) -> None:
        say(f"{call.name}({', '.join(map(_shown, call.arguments))}) = {result}" + (f": {reason}" if reason else ""))


def _shown(value: object) -> str:
    if isinstance(value, bytes):
        return str(_DIM3.unpack(value)) if len(value) == _DIM3.size else "{...}"
    return hex(value) if isinstance(value, int) and value >= 1 << 32 else str(value)


class CallTools:
    """These come first, since calls are made before a GPU is used."""

    def __init__(self, host: Host, settings: Settings, findings: Findings, environment: Mapping[str, str]) -> None:
        self.hooks: list[ApiHook] = [Trace()] if settings.trace else []
        self.recorder: Recorder | None = None
        self._clock = host.clock if settings.timing == "model" else None
        if environment.get(NVTX_VARIABLE):
            self.hooks.append(self.ranges)
        if settings.timeline:
            from vgpu.timeline.recorder import Recorder

            self.recorder = Recorder(host.pid, self.ranges, self.now, _publisher(findings, "--timeline"))
            self.hooks.append(self.recorder)

    @functools.cached_property
    def ranges(self) -> Ranges:
        from vgpu.device.ranges import Ranges

        return Ranges()

    def now(self) -> int:
        """On the clock of the program's thread whose call is being answered."""
        return self._clock.now if self._clock else time.monotonic_ns()


def _publisher(findings: Findings, flag: str) -> Callable[[Entry], None]:
    def publish(entry: Entry) -> None:
        if not findings.journal.append(entry):
            findings.add_not_run(Cause.HOST, f"the file of {flag} is written by `vgpu run`, and none is around this.")

    return publish


class OwnTools:
    """Tools that the program turns on and off itself, through CUPTI, before or after it first uses a GPU."""

    def __init__(self, api_hooks: list[ApiHook]) -> None:
        self._api_hooks = api_hooks
        self._observers: list[Observer] = []  # the system's, once there is one

    def follow(self, system: System) -> None:
        system.observers += self._observers
        self._observers = system.observers

    def add(self, hook: ApiHook, observer: Observer) -> None:
        """They come last, so that removing them disturbs no thread that is going through the others."""
        self._api_hooks.append(hook)
        self._observers.append(observer)

    def remove(self, hook: ApiHook, observer: Observer) -> None:
        self._api_hooks.remove(hook)
        self._observers.remove(observer)


def attach(
    system: System,
    environment: Mapping[str, str],
    profile_listener: Callable[[KernelProfile], None] | None = None,
    calls: CallTools | None = None,
) -> None:
    """Adds the observers and instruments. `environment` is that of the process that simulates."""
    settings = system.settings
    if settings.asks_for_checks:
        from vgpu import checks

        checks.attach(system)
    if settings.counters or settings.timing == "model" or environment.get("VGPU_NCU"):
        from vgpu.profiler.attach import attach as attach_profiler

        profiler = attach_profiler(system, environment)
        if profile_listener:
            profiler.listeners.append(profile_listener)
        if calls and environment.get(NVTX_VARIABLE):
            profiler.ranges = calls.ranges
        if calls and calls.recorder and profiler.timeline:
            calls.recorder.stream_clock = profiler.timeline
    if calls and calls.recorder:
        system.observers.append(calls.recorder)  # after the model, whose times it reads
    if settings.coverage:
        from vgpu.coverage.tool import Coverage

        coverage = Coverage(_publisher(system.findings, "--coverage"))
        system.instruments.insert(0, coverage)  # first, so that no other pass meets the marks of lines
        system.observers.append(coverage)
    if address := environment.get(DEBUGGER_VARIABLE):
        from vgpu.debugger.agent import attach as attach_debugger

        attach_debugger(system, address)
