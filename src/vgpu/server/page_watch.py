"""Our end of shim/watch/, which notes the program's own accesses to pages that it shares with us."""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import os
import struct
from collections.abc import Sequence
from typing import Protocol

from vgpu.device.host import HostAccess, Span
from vgpu.device.host_symbols import read_mappings
from vgpu.device.status import DeviceError
from vgpu.server.channel import ProgramEnded

_ACCESSES = 1 << 14
_WRITES, _ATOMIC = 1, 2
_COUNT = struct.Struct("<Q")  # the log starts with two: the accesses noted, and those taken
_ACCESS = struct.Struct("<4Q96s")  # address, size, traits, Python stack, frames


class Program(Protocol):
    pid: int

    def symbol(self, name: str, /) -> int: ...

    def call(self, name: str, *arguments: int) -> int: ...

    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


class PageWatch:
    """Implements `vgpu.device.host.Watch`."""

    def __init__(self, client: Program) -> None:
        self._client = client
        self._log = 0
        self._taken = 0
        self._shared: dict[int, tuple[int, int, int]] = {}  # by key: a start, an end and what leads to our addresses

    def obstacle(self) -> str:
        if os.uname().machine != "x86_64":
            return "that needs an x86-64 processor"
        with open(f"/proc/{self._client.pid}/status", errors="replace") as status:
            is_traced = any(line.startswith("TracerPid:") and int(line.split()[1]) for line in status)
        if is_traced or any("vgpreload" in each.path for each in read_mappings(self._client.pid)):
            return "a debugger, a tracer or Valgrind has the program's signals"
        self._log = self._client.symbol("vgpu_host_accesses")
        return "" if self._log else "the check was not on when `vgpu run` or `vgpu shell` started"

    def watch(self, key: int, pages: Span, delta: int, reads: bool, steps: int) -> None:
        start, end = pages[0], sum(pages)
        lowest, highest, _ = self._shared.get(key, (start, end, delta))
        self._shared[key] = min(start, lowest), max(end, highest), delta
        self._client.call("vgpu_watch_pages", key, start, end, 0 if reads else mmap.PROT_READ, steps)

    def unwatch(self, key: int) -> None:
        with contextlib.suppress(ProgramEnded):
            self._client.call("vgpu_watch_pages", key, 0, 0, 0, 0)

    def forget(self, key: int) -> None:
        self._shared.pop(key, None)

    def take_accesses(self) -> list[HostAccess]:
        with contextlib.suppress(DeviceError):  # the program has ended
            (noted,) = _COUNT.unpack(self._client.read(self._log, _COUNT.size))
            if noted != self._taken:
                return self._take_until(noted)
        return []

    def _take_until(self, noted: int) -> list[HostAccess]:
        ring, data = self._log + 2 * _COUNT.size, b""
        while self._taken < noted:
            first = self._taken % _ACCESSES
            count = min(noted - self._taken, _ACCESSES - first)
            data += self._client.read(ring + first * _ACCESS.size, count * _ACCESS.size)
            self._taken += count
        self._client.write(self._log + _COUNT.size, _COUNT.pack(noted))
        return [
            HostAccess(address, size, bool(traits & _WRITES), bool(traits & _ATOMIC), frames, python_stack)
            for address, size, traits, python_stack, frames in _ACCESS.iter_unpack(data)
        ]

    def copy_watched(self, local: Sequence[Span], remote: Sequence[Span], outward: bool) -> list[tuple[Span, Span]]:
        """The system refuses us protected pages, so they go through our own mapping. Gives the pairs that are left."""
        left, shared = [], list(self._shared.values())
        for (here, size), (there, _) in zip(local, remote, strict=True):
            while size:
                found = next((each for each in shared if each[0] <= there < each[1]), None)
                ends = [found[1]] if found else [start for start, _, _ in shared if start > there]
                part = min([there + size, *ends]) - there
                if not found:
                    left.append(((here, part), (there, part)))
                elif outward:
                    ctypes.memmove(there + found[2], here, part)
                else:
                    ctypes.memmove(here, there + found[2], part)
                here, there, size = here + part, there + part, size - part
        return left
