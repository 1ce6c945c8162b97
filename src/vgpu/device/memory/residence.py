"""Decides whether an allocation lives in the host's RAM or on disk, and keeps the host from running out of either.

Memory is only taken when it is written. So an allocation is a promise, and one that RAM could not keep goes to disk,
where the system can put its pages aside. Promises may exceed both; a thread stops a program that writes it all.
"""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING

from vgpu.alignment import align_up
from vgpu.device.memory import host_room
from vgpu.device.sizes import PAGE
from vgpu.device.status import DeviceError, NotDone, Status
from vgpu.findings.records import Cause
from vgpu.paths import cache_folder

if TYPE_CHECKING:
    from collections.abc import Callable

    from vgpu.device.memory.address_space import AddressSpace
    from vgpu.device.memory.allocation import Allocation
    from vgpu.device.memory.spill import SpillFile
    from vgpu.settings import Settings

_UNCHECKED_BYTES = 16 << 20  # promised between two looks at the host
_WATCHED_BYTES = 64 << 20
_FASTEST_WRITING = 10e9  # bytes a second
_WAY_OUT = "Free some, or set ram_mb and memory_dir to keep device memory on a disk with room."


class Residence:
    """Call it with the memory's lock held."""

    def __init__(
        self, settings: Settings, space: AddressSpace, lock: threading.RLock, stop_work: Callable[[str], None]
    ) -> None:
        self._settings = settings
        self._space = space
        self._lock = lock
        self._stop_contexts = stop_work
        self._in_ram: dict[Allocation, int] = {}
        self._on_disk: dict[Allocation, int] = {}  # with their offsets in the file
        self._ram_promised = 0
        self._unchecked = 0
        self._baseline = 0  # what this process held before any promise
        self._file: SpillFile | None = None
        self._needs_watcher = self._settings.host_guard  # until it has been started
        self._last_used: dict[str, int] = {}

    def place(self, allocation: Allocation, can_spill: bool) -> None:
        """Raises where the host is short."""
        size, limit = allocation.size, self._settings.ram_mb << 20
        if can_spill and limit and self._ram_promised + size > limit:
            self._spill(allocation, required=True)
        elif not self._fits_ram(size, can_spill) and can_spill:
            self._spill(allocation, required=bool(self._settings.memory_dir))
        if allocation not in self._on_disk:
            self._in_ram[allocation] = size
            self._ram_promised += size
        if self._needs_watcher and (self._on_disk or self._ram_promised > _WATCHED_BYTES):
            self._needs_watcher = False
            threading.Thread(target=self._watch, name="host memory", daemon=True).start()

    def release(self, allocation: Allocation) -> None:
        self._ram_promised -= self._in_ram.pop(allocation, 0)
        if self._file and allocation in self._on_disk:
            self._file.detach(allocation.address, allocation.size, self._on_disk.pop(allocation))

    def discard(self, allocation: Allocation, address: int, size: int) -> None:
        """Zeroes whole pages of an allocation by giving them back."""
        if self._file and allocation in self._on_disk:
            self._file.discard(self._on_disk[allocation] + address - allocation.address, size)
        else:
            self._space.discard(address, size)

    def _fits_ram(self, size: int, can_spill: bool) -> bool:
        self._unchecked += size
        if self._unchecked < _UNCHECKED_BYTES or not self._settings.host_guard:
            return True
        room = host_room.ram()._replace(reserve=self._settings.host_reserve_mb << 20)
        resident = host_room.resident_bytes()
        if room.free - room.margin < min(size, room.total // 8):
            if can_spill and self._settings.memory_dir:
                return False
            raise _shortage("memory", room)
        self._unchecked = 0
        self._baseline = min(self._baseline or resident, resident)
        unwritten = max(0, self._ram_promised - (resident - self._baseline))
        return unwritten + size <= room.free - room.margin

    def _spill(self, allocation: Allocation, required: bool) -> None:
        """Puts it on disk if that is possible, and raises if it is not and is `required`."""
        from vgpu.device.memory.spill import SpillFile

        folder = self._settings.memory_dir or cache_folder()
        try:
            self._file = self._file or SpillFile(self._space, folder)
            room = host_room.disk(self._file.backing.descriptor)
            # A program that has filled its earlier allocations will fill this one too.
            expected = min(allocation.size, self._file.written_bytes)
            if room.free - room.margin < expected:
                if required or expected:
                    raise _shortage(f"disk space in {folder}", room)
                return
            self._on_disk[allocation] = self._file.attach(allocation.address, allocation.size)
        except OSError as error:
            if required:
                reason = f"cannot keep device memory in {folder}: {error.strerror}. Choose another memory_dir."
                raise NotDone(Status.OUT_OF_MEMORY, reason, Cause.HOST) from None

    def _watch(self) -> None:
        while True:
            time.sleep(min(max(self.look() / _FASTEST_WRITING, 0.005), 1.0))

    def look(self) -> int:
        """Stops the program's work if it is filling a host that is nearly full. Returns the room that is left."""
        readings = {"memory": (host_room.ram(), host_room.resident_bytes())}
        if self._file:
            readings["disk space"] = host_room.disk(self._file.backing.descriptor), self._file.written_bytes
        for what, (room, used) in readings.items():
            if room.free < room.margin // 2 and used > self._last_used.get(what, used) + (1 << 20):
                self._stop_work(str(_shortage(what, room)))
            self._last_used[what] = used
        return min(room.free - room.margin for room, _ in readings.values())

    def _stop_work(self, reason: str) -> None:
        """A fill or a copy cannot be interrupted, so its pages are dropped for as long as it writes them."""
        self._stop_contexts(f"the GPU's work was stopped: {reason}")
        with self._lock:
            for allocation in (*self._in_ram, *self._on_disk):
                self.discard(allocation, allocation.address, align_up(allocation.size, PAGE))


def _shortage(what: str, room: host_room.Room) -> DeviceError:
    reason = f"the host is short of {what} ({max(room.free, 0) >> 20} MiB are free). {_WAY_OUT}"
    return NotDone(Status.OUT_OF_MEMORY, reason, Cause.HOST)
