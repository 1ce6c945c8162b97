"""The program's allocations, on all its GPUs."""

from __future__ import annotations

import bisect
import enum
import itertools
import threading
from collections import deque
from typing import TYPE_CHECKING

from vgpu.device.memory.address_space import HUGE_PAGE, PAGE, AddressSpace, Backing, round_up
from vgpu.device.memory.residence import Residence
from vgpu.device.status import DeviceError, Status

if TYPE_CHECKING:
    from vgpu.device.context import Context
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite
    from vgpu.device.system import System
    from vgpu.device.work.pools import MemoryPool
    from vgpu.engine.engine import Engine

FREES_REMEMBERED = 1 << 14
SMALL_GRANULE = 512


class Kind(enum.Enum):
    DEVICE = "device memory"
    MANAGED = "managed memory"
    PINNED = "pinned host memory"
    REGISTERED = "registered host memory"
    VARIABLE = "a variable"
    HEAP = "device heap memory"
    MAPPED = "mapped device memory"  # a mapping of a backing that someone else made
    GRAPH = "a graph's memory"


GRANTED_KINDS = (Kind.MAPPED, Kind.GRAPH)  # they belong to no context, and peer access does not open them
HOST_KINDS = (Kind.PINNED, Kind.REGISTERED)
HOST_VISIBLE_KINDS = (*HOST_KINDS, Kind.MANAGED)


class Allocation:
    """Addresses that kernels and copies may use. The bytes are at `local` in this process."""

    _serials = itertools.count(1)

    # Most allocations keep these defaults.
    name = ""  # a variable's
    flags = 0  # as the API got them
    writable = True
    open_to_owner = True  # otherwise even its own GPU must be a guest
    charged = 0  # bytes taken from the GPU's budget
    backing: Backing | None = None  # None for the memory that came with the reservation
    imported = False  # another process owns the memory
    pool: MemoryPool | None = None
    guests: frozenset[Gpu] = frozenset()  # other GPUs that were given access to this very allocation
    readers: frozenset[Gpu] = frozenset()  # those among them that may not write
    free_site: CallSite | None = None  # set from the call on, though a stream-ordered free happens later

    def __init__(self, kind: Kind, address: int, size: int, local: int, context: Context, site: CallSite | None):
        self.kind = kind
        self.address = address
        self.size = size
        self.local = local
        self.context = context
        self.site = site
        self.on_host = kind in HOST_KINDS
        self.synchronous = kind is Kind.MANAGED  # whether the program has asked for copies that wait
        self.serial = next(self._serials)

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_managed_variable(self) -> bool:
        return self.kind is Kind.MANAGED and bool(self.name)

    def is_writable_by(self, gpu: Gpu) -> bool:
        return self.writable and gpu not in self.readers

    def is_visible_to(self, gpu: Gpu) -> bool:
        owner = self.context.gpu
        if gpu in self.guests or (self.open_to_owner and (gpu is owner or self.kind in HOST_VISIBLE_KINDS)):
            return True
        return owner in gpu.peers and self.pool is None and self.kind not in GRANTED_KINDS


class Memory:
    def __init__(self, system: System) -> None:
        self.system = system
        self.space = AddressSpace(system.host)
        self.residence = Residence(system)
        self.lock = threading.RLock()
        self.freed: deque[Allocation] = deque(maxlen=FREES_REMEMBERED)
        self._live: dict[int, Allocation] = {}
        self._starts: list[int] = []
        self._engines: dict[Gpu, tuple[Engine, set[int]]] = {}  # each with the addresses that it has mapped

    def allocations(self) -> list[Allocation]:
        with self.lock:
            return list(self._live.values())

    def find(self, address: int) -> Allocation | None:
        """The live allocation that holds an address."""
        if found := self._live.get(address):
            return found
        with self.lock:
            index = bisect.bisect(self._starts, address)
            found = self._live[self._starts[index - 1]] if index else None
        return found if found and address < found.end else None

    def find_freed(self, address: int) -> Allocation | None:
        with self.lock:
            return next((old for old in reversed(self.freed) if old.address <= address < old.end), None)

    def neighbours(self, address: int) -> list[Allocation]:
        """The live allocations that start nearest below and above an address."""
        with self.lock:
            index = bisect.bisect(self._starts, address)
            return [self._live[start] for start in self._starts[max(index - 1, 0) : index + 1]]

    def locate(self, address: int, size: int) -> int | None:
        """Where a range is in this process, or None unless allocations hold all of it."""
        first = last = self.find(address)
        while last and last.end < address + size:
            last = self._live.get(last.end) if last.kind is Kind.MAPPED else None
        return first.local + address - first.address if first and last else None

    def create(
        self, kind: Kind, size: int, context: Context, site: CallSite | None, alignment: int = PAGE
    ) -> Allocation:
        """An allocation that nothing can use yet: set its attributes, then `add` it."""
        charged = round_up(size, SMALL_GRANULE if size <= HUGE_PAGE // 2 else HUGE_PAGE) if kind is Kind.DEVICE else 0
        if charged:
            context.gpu.charge(charged)
        elif size > self.space.size // 16:
            raise DeviceError(Status.OUT_OF_MEMORY, f"{size} bytes are more than any host has")
        try:
            with self.lock:
                address = self.space.reserve(size, alignment, shared=kind in HOST_VISIBLE_KINDS)
                allocation = Allocation(kind, address, size, self.space.local(address), context, site)
                self._place(allocation)
        except DeviceError:
            context.gpu.refund(charged)
            raise
        if kind in HOST_VISIBLE_KINDS:
            offset = address - self.space.shared.start
            self.system.host.map_shared(address, round_up(size, PAGE), self.space.shared_backing.descriptor, offset)
        allocation.charged = charged
        return allocation

    def _place(self, allocation: Allocation) -> None:
        try:
            self.residence.place(allocation, can_spill=allocation.kind is Kind.DEVICE)
        except DeviceError:
            self.space.release(allocation.address, allocation.size)
            raise

    def allocate(self, kind: Kind, size: int, context: Context, site: CallSite | None, flags: int = 0) -> Allocation:
        if kind in (Kind.DEVICE, Kind.MANAGED):
            context.gpu.health.before_allocation()
        if site and kind is not Kind.HEAP:
            self.system.guard_unsafe_call(site)
        allocation = self.create(kind, size, context, site)
        allocation.flags = flags
        return self.add(allocation)

    def add(self, allocation: Allocation) -> Allocation:
        for observer in self.system.observers:
            observer.allocated(allocation)
        with self.lock:
            self._live[allocation.address] = allocation
            bisect.insort(self._starts, allocation.address)
            self.update_visibility(allocation)
        return allocation

    def remove(self, allocation: Allocation) -> bool:
        """Undoes `add`, and says whether the allocation was still live. Its addresses stay reserved."""
        with self.lock:
            if self._live.get(allocation.address) is not allocation:
                return False
            del self._live[allocation.address]
            del self._starts[bisect.bisect_left(self._starts, allocation.address)]
            self.update_visibility(allocation)
            self.freed.append(allocation)
        for observer in self.system.observers:
            observer.freed(allocation)
        return True

    def free(self, allocation: Allocation) -> None:
        if allocation.kind is Kind.REGISTERED:
            return self.system.registrations.unregister(allocation)
        if not self.remove(allocation):
            return
        pages = round_up(allocation.size, PAGE)
        if allocation.kind in HOST_VISIBLE_KINDS:
            self.system.host.unmap_shared(allocation.address, pages)
        if allocation.backing:
            self.space.detach(allocation.address, pages)
            allocation.backing.close()
        with self.lock:
            self.residence.release(allocation)
            self.space.release(allocation.address, allocation.size)
        allocation.context.gpu.refund(allocation.charged)

    def connect(self, gpu: Gpu, engine: Engine) -> None:
        """From now on the engine sees what the GPU may."""
        with self.lock:
            self._engines[gpu] = engine, set()
            self.update_visibility(*self._live.values())

    def update_visibility(self, *allocations: Allocation) -> None:
        with self.lock:
            for gpu, (engine, mapped) in self._engines.items():
                for allocation in allocations:
                    address = allocation.address
                    visible = self._live.get(address) is allocation and allocation.is_visible_to(gpu)
                    if visible and allocation.local and address not in mapped:
                        engine.map(address, allocation.size, allocation.local, allocation.is_writable_by(gpu))
                        mapped.add(address)
                    elif not visible and address in mapped:
                        engine.unmap(address)
                        mapped.remove(address)
