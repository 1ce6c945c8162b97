"""The device layer, with this very process as its program."""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

from vgpu import tools
from vgpu.device.context import Context
from vgpu.device.host import HostClock, Span
from vgpu.device.memory.address_space import MAP_FAILED, MAP_FIXED, PRIVATE, map_memory
from vgpu.device.python_stacks import PythonStacks
from vgpu.device.system import System
from vgpu.errors import Unsupported
from vgpu.findings.collector import Findings
from vgpu.findings.finding import Finding
from vgpu.machine.machine import Machine
from vgpu.settings import Settings

if TYPE_CHECKING:
    from vgpu.profiler.results import KernelProfile

_LARGEST_RANGE = 1 << 39  # so that a process has room for many sets of settings


class OwnProcess:
    """A `Host`."""

    def __init__(self) -> None:
        self.pid = os.getpid()
        self.python_stacks = PythonStacks()
        self.clock = HostClock()
        self.output = bytearray()

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(address, size)

    def write(self, address: int, data: bytes) -> None:
        ctypes.memmove(address, data, len(data))

    def transfer(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> None:
        for (ours, size), (theirs, _) in zip(local, remote, strict=True):
            ctypes.memmove(*((theirs, ours) if outward else (ours, theirs)), size)

    def copy_within(self, target: int, source: int, size: int) -> bool:
        return False

    def reserve(self, address: int, size: int) -> int | None:
        reserved = map_memory(0, size, PRIVATE) if size < _LARGEST_RANGE else MAP_FAILED
        return None if reserved == MAP_FAILED else reserved

    def map_shared(self, address: int, size: int, descriptor: int, offset: int) -> None:
        map_memory(address, size, mmap.MAP_SHARED | MAP_FIXED, descriptor, offset)

    def unmap_shared(self, address: int, size: int) -> None:
        map_memory(address, size, PRIVATE | MAP_FIXED)

    def _refuse(self, *arguments: int) -> NoReturn:
        raise Unsupported("the Python API has no registered memory and no host callbacks")

    share_pages = unshare_pages = call_back = _refuse

    def buffer_output(self, text: bytes, descriptor: int = 1) -> None:
        self.output += text

    def flush_output(self) -> None:
        """The output stays here until the launch returns it."""

    def revoke_permits(self) -> None:
        """No launch is ever repeated behind our back."""


class KeptFindings(Findings):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.kinds, settings.suppressions)
        self.kept: list[Finding] = []

    def publish(self, finding: Finding, name: str, times: int) -> None:
        self.kept.append(finding)


class Simulator:
    """One launch runs at a time, so all that these collect is that launch's."""

    def __init__(self, settings: Settings) -> None:
        self.lock = threading.Lock()
        self.process = OwnProcess()
        self.findings = KeptFindings(settings)
        self.system = System(self.process, settings, Machine("", settings), self.findings, {})
        self.abandoned: list[Context] = []  # of GPUs that have been collected
        self._counters: list[KernelProfile] = []
        tools.attach(self.system, {}, self._counters.append)

    def reset_abandoned(self) -> None:
        """The caller holds the lock."""
        while self.abandoned:
            self.abandoned.pop().reset()

    def take_counters(self) -> KernelProfile | None:
        return self._counters.pop() if self._counters else None


# Address space is never given back, so GPUs with equal settings share theirs.
simulator_for = functools.cache(Simulator)
