"""Virtual memory management: the program reserves addresses, makes memory, and maps one onto the other."""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING

from vgpu.device.memory.address_space import Backing
from vgpu.device.memory.allocation import Allocation, Owner
from vgpu.device.memory.allocator import Memory
from vgpu.device.memory.kinds import Kind
from vgpu.device.sizes import HUGE_PAGE
from vgpu.device.status import DeviceError, NotDone, Status, require
from vgpu.findings.records import Cause
from vgpu.memfd import memfd_create

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite

GRANULARITY = HUGE_PAGE
NO_ACCESS, READ, READ_WRITE = 0, 1, 3
_FILE_NAME = "vgpu-memory-on-"  # and then the place, which an importer needs


def _require_granular(**sizes: int) -> None:
    for name, size in sizes.items():
        require(size % GRANULARITY == 0, f"the {name} is not a multiple of {GRANULARITY}")


class Physical:
    """Memory with no address. It lasts as long as a handle or a mapping refers to it."""

    def __init__(self, gpu: Gpu, backing: Backing, charged: int, on_host: bool = False) -> None:
        self.gpu = gpu
        self.backing = backing
        self.charged = charged
        self.on_host = on_host
        self.handles = 1
        self.mappings = 0
        self.handle = 0
        self.description = b""  # its properties, as the API was given them


class Mapped:
    def __init__(self, allocation: Allocation, physical: Physical) -> None:
        self.allocation = allocation
        self.physical = physical
        self.access: dict[Gpu | None, int] = {}  # None is the host

    @property
    def usable(self) -> bool:
        return any(self.access.values())


class VirtualMemory:
    def __init__(self, memory: Memory, primaries: Mapping[Gpu, Owner]) -> None:
        self._memory = memory
        self._primaries = primaries
        self._lock = threading.RLock()
        self.reservations: dict[int, int] = {}  # the size at each address
        self._mappings: dict[int, Mapped] = {}

    def reserve(self, size: int, alignment: int) -> int:
        require(size and alignment & (alignment - 1) == 0, "the size is 0, or the alignment is not a power of two")
        _require_granular(size=size)
        with self._lock, self._memory.lock:
            address = self._memory.space.reserve(size, max(alignment, GRANULARITY))
            self.reservations[address] = size
        return address

    def free_addresses(self, address: int, size: int) -> None:
        with self._lock, self._memory.lock:
            require(self.reservations.get(address) == size, "the range is not one that was reserved")
            require(not self._overlapping(address, size), "part of the range is still mapped")
            del self.reservations[address]
            self._memory.pieces.drop_arena(address)
            self._memory.space.release(address, size)

    def reservation_of(self, address: int) -> tuple[int, int] | None:
        with self._lock:
            return next(
                ((start, size) for start, size in self.reservations.items() if 0 <= address - start < size), None
            )

    def _is_reserved(self, address: int, size: int) -> bool:
        start, length = self.reservation_of(address) or (0, 0)
        return address + size <= start + length

    def create(self, gpu: Gpu, size: int, on_host: bool = False) -> Physical:
        require(size, "the size is 0")
        _require_granular(size=size)
        charged = 0 if on_host else size
        gpu.injector.before_allocation()
        gpu.charge(charged)
        try:
            descriptor = memfd_create(f"{_FILE_NAME}{'host' if on_host else gpu.index}")
            os.ftruncate(descriptor, size)
            return Physical(gpu, Backing(size, descriptor), charged, on_host)
        except OSError as error:
            gpu.refund(charged)
            reason = f"cannot make more memory: {error.strerror} (see `ulimit -n`)"
            raise NotDone(Status.OUT_OF_MEMORY, reason, Cause.HOST) from error

    def adopt(self, descriptor: int) -> Physical:
        """Memory that another process exported, and pays for."""
        named = re.match(rf"/memfd:{_FILE_NAME}(\d+|host) ", os.readlink(f"/proc/self/fd/{descriptor}"))
        gpu = named and next((gpu for gpu in self._primaries if named[1] in ("host", str(gpu.index))), None)
        if not named or not gpu:
            os.close(descriptor)
            raise DeviceError(Status.UNKNOWN, "the descriptor is not of exported memory on a visible GPU")
        return Physical(gpu, Backing(os.fstat(descriptor).st_size, descriptor), 0, on_host=named[1] == "host")

    def retain(self, address: int) -> Physical:
        with self._lock:
            physical = self.mapping_at(address).physical
            physical.handles += 1
            return physical

    def release(self, physical: Physical) -> None:
        with self._lock:
            physical.handles -= 1
            self._drop_if_unused(physical)

    def _drop_if_unused(self, physical: Physical) -> None:
        if not physical.handles and not physical.mappings:
            physical.backing.close()
            physical.gpu.refund(physical.charged)

    def map(self, address: int, size: int, physical: Physical, offset: int, site: CallSite) -> None:
        whole = not offset and size == physical.backing.size
        require(size, "the size is 0")
        require(whole, "a mapping must be of all the memory", Status.NOT_SUPPORTED)
        _require_granular(address=address)
        with self._lock:
            require(self._is_reserved(address, size), "the range is not inside a reservation")
            require(not self._overlapping(address, size), "part of the range is mapped already")
            space = self._memory.space
            space.attach(address, size, physical.backing)
            owner = self._primaries[physical.gpu]
            allocation = self._memory.describe(Kind.MAPPED, address, size, space.local(address), owner, site)
            allocation.backing, allocation.open_to_owner = physical.backing, False
            allocation.on_host, allocation.reservation = physical.on_host, self.reservation_of(address)
            self._mappings[address] = Mapped(allocation, physical)
            physical.mappings += 1

    def unmap(self, address: int, size: int, site: CallSite) -> None:
        with self._lock:
            require(size and self._is_reserved(address, size), "the range is not inside a reservation")
            for mapped in self._whole_mappings(address, size):
                allocation = mapped.allocation
                allocation.free_site = site
                self._memory.remove(allocation)
                self._memory.space.detach(allocation.address, allocation.size)
                if mapped.access.get(None):
                    self._memory.host.unmap_shared(allocation.address, allocation.size)
                del self._mappings[allocation.address]
                mapped.physical.mappings -= 1
                self._drop_if_unused(mapped.physical)

    def set_access(self, address: int, size: int, access: Mapping[Gpu | None, int]) -> None:
        with self._lock:
            mappings = self._whole_mappings(address, size)
            require(size and sum(each.allocation.size for each in mappings) == size, "part of the range is not mapped")
            for physical in (mapped.physical for mapped in mappings):
                for gpu in access:
                    require(gpu or physical.on_host, "the host cannot map a GPU's memory", Status.NOT_SUPPORTED)
                    reachable = not gpu or physical.on_host or gpu is physical.gpu or gpu.can_access(physical.gpu)
                    require(reachable, "the GPUs are not peers", Status.INVALID_DEVICE)
            for mapped in mappings:
                self._change_access(mapped, access)

    def _change_access(self, mapped: Mapped, access: Mapping[Gpu | None, int]) -> None:
        allocation, was_usable = mapped.allocation, mapped.usable
        mapped.access.update(access)
        if access.get(None):
            self._memory.host.map_shared(allocation.address, allocation.size, mapped.physical.backing.descriptor, 0)
        allocation.granted_to = frozenset()  # so that the engines map it afresh
        self._memory.update_visibility(allocation)
        allocation.granted_to = frozenset(gpu for gpu, flags in mapped.access.items() if gpu and flags)
        allocation.readers = frozenset(gpu for gpu, flags in mapped.access.items() if gpu and flags == READ)
        allocation.writable = READ_WRITE in mapped.access.values()
        if mapped.usable == was_usable:
            self._memory.update_visibility(allocation)
        else:
            (self._memory.add if mapped.usable else self._memory.remove)(allocation)

    def allocation_at(self, address: int) -> Allocation | None:
        with self._lock:
            return next((mapped.allocation for mapped in self._overlapping(address, 1)), None)

    def mapping_at(self, address: int) -> Mapped:
        with self._lock:
            found = self._overlapping(address, 1)
        require(found, f"nothing is mapped at {address:#x}")
        return found[0]

    def _overlapping(self, address: int, size: int) -> list[Mapped]:
        return [
            mapped
            for start, mapped in self._mappings.items()
            if start < address + size and address < mapped.allocation.end
        ]

    def _whole_mappings(self, address: int, size: int) -> list[Mapped]:
        found = self._overlapping(address, size)
        inside = all(address <= each.allocation.address and each.allocation.end <= address + size for each in found)
        require(inside, "the range holds only part of a mapping")
        return found
