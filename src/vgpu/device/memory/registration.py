"""Host memory that the program already has, and registers so that kernels can use it.

Its pages are moved into the file that backs pinned memory, which both processes map. Two registered ranges may
share a page, so pages are moved and moved back by runs. Memory that is already a shared mapping of a file must stay
so; this process maps the same file.
"""

from __future__ import annotations

import contextlib
import glob
import os
from typing import TYPE_CHECKING

from vgpu.alignment import align_up
from vgpu.device.host_symbols import Mapping, read_mappings
from vgpu.device.memory.address_space import Backing
from vgpu.device.memory.allocation import Allocation, Owner
from vgpu.device.memory.allocator import Memory
from vgpu.device.memory.kinds import Kind
from vgpu.device.sizes import PAGE
from vgpu.device.status import Status, require

if TYPE_CHECKING:
    from vgpu.device.host import CallSite


def _pages(address: int, size: int) -> tuple[int, int]:
    return address - address % PAGE, align_up(address + size, PAGE)


class Registrations:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._host = memory.host
        self._space = memory.space
        self._inode = os.fstat(self._space.shared_backing.descriptor).st_ino
        self._offsets: dict[int, int] = {}  # where in the file the first and last page of each registration are

    def register(self, context: Owner, site: CallSite, address: int, size: int, flags: int, writable: bool) -> None:
        require(address and size, "the range is empty")
        self._memory.guard_unsafe_call(site)
        memory = self._memory
        with memory.lock:
            require(address not in self._space, "the memory is the GPU's, or is pinned already")
            overlaps = any(
                other.address < address + size and address < other.end for other in memory.neighbours(address)
            )
            require(not overlaps, "part of the range is registered already", Status.ALREADY_REGISTERED)
            first, end = _pages(address, size)
            mappings = self._usable_mappings(first, end, writable)
            movable = all(item.permissions == "rw-p" or item.inode == self._inode for item in mappings)
            file = None if movable else self._file_behind(mappings)
            if movable:
                alias = self._share(first, end)
            elif file:
                alias = self._map_too(file, mappings[0], first, end)
            else:
                alias = 0  # copies can reach it, but kernels cannot
            local = alias and self._space.local(alias) + address - first
            allocation = memory.describe(Kind.REGISTERED, address, size, local, context, site)
            allocation.flags, allocation.writable, allocation.backing = flags, writable, file
            allocation.release = self.unregister
            memory.add(allocation)

    def _usable_mappings(self, first: int, end: int, writable: bool) -> list[Mapping]:
        mappings, needed = self._mappings(first, end), "rw" if writable else "r"
        usable = mappings and all(item.permissions.startswith(needed) for item in mappings)
        require(usable, "the range is not all mapped, or is read-only")
        return mappings

    def _file_behind(self, mappings: list[Mapping]) -> Backing | None:
        """Only root can open a mapping that has no name and no descriptor left."""
        (mapping, *others), process = mappings, f"/proc/{self._host.pid}"
        if others or mapping.permissions != "rw-s":
            return None
        for path in (
            mapping.path,
            *glob.glob(f"{process}/fd/*"),
            f"{process}/map_files/{mapping.start:x}-{mapping.end:x}",
        ):
            with contextlib.suppress(OSError):
                if (
                    os.path.isfile(path)
                    and os.stat(path).st_ino == mapping.inode
                    and os.path.realpath(path) == mapping.path
                ):
                    return Backing(0, os.open(path, os.O_RDWR))
        return None

    def _map_too(self, file: Backing, mapping: Mapping, first: int, end: int) -> int:
        alias = self._space.reserve(end - first)
        self._space.attach(alias, end - first, file, mapping.offset + first - mapping.start)
        return alias

    def _mappings(self, first: int, end: int) -> list[Mapping]:
        """The program's mappings of a range; none if they leave a hole."""
        mappings = [item for item in read_mappings(self._host.pid) if item.start < end and first < item.end]
        covered = sum(min(item.end, end) - max(item.start, first) for item in mappings)
        return mappings if covered == end - first else []

    def _own_pages(self, first: int, end: int) -> tuple[int, int]:
        """Without the pages at either end that another registration is using."""
        start = first + PAGE if first in self._offsets else first
        stop = end - PAGE if end - PAGE in self._offsets else end
        return start, max(start, stop)

    def _share(self, first: int, end: int) -> int:
        """Returns the address in the shared zone that stands for `first`."""
        space, backing = self._space, self._space.shared_backing
        alias = space.reserve(end - first, shared=True)
        shift = alias - space.shared.start - first
        start, stop = self._own_pages(first, end)
        if start < stop:
            self._host.share_pages(start, stop - start, backing.descriptor, start + shift)
        for page in {first, end - PAGE}:
            if self._offsets.setdefault(page, page + shift) != page + shift:
                space.attach(alias + page - first, PAGE, backing, self._offsets[page])
        return alias

    def unregister(self, allocation: Allocation) -> None:
        memory = self._memory
        with memory.lock:
            if not memory.remove(allocation) or not allocation.local:
                return
            first, end = _pages(allocation.address, allocation.size)
            alias = self._space.address_of(allocation.local) - allocation.address % PAGE
            if allocation.backing:
                self._space.detach(alias, end - first)
                self._space.release(alias, end - first)
                return allocation.backing.close()
            others = [
                _pages(other.address, other.size) for other in memory.neighbours(allocation.address) if other.local
            ]
            kept = {page for start, stop in others for page in (start, stop - PAGE)}
            edges = [self._offsets.pop(page) for page in {first, end - PAGE} - kept]
            start, stop = self._own_pages(first, end)
            if start < stop:
                mappings = self._mappings(start, stop)
                still_mapped = bool(mappings) and all(item.inode == self._inode for item in mappings)
                self._host.unshare_pages(start, stop - start, still_mapped)
            for offset in edges:
                self._space.discard(self._space.shared.start + offset, PAGE)
            if end - first > 2 * PAGE:
                self._space.discard(alias + PAGE, end - first - 2 * PAGE)
