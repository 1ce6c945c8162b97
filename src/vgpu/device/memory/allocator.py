"""The program's allocations, on all its GPUs."""

from __future__ import annotations

import bisect
import itertools
import threading
from collections import deque
from typing import TYPE_CHECKING, Protocol

from vgpu.alignment import align_up
from vgpu.device.memory.address_space import AddressSpace
from vgpu.device.memory.allocation import Allocation, Owner
from vgpu.device.memory.kinds import HOST_VISIBLE_KINDS, Kind
from vgpu.device.memory.pieces import PieceObserver, Pieces
from vgpu.device.memory.residence import Residence
from vgpu.device.sizes import HUGE_PAGE, PAGE
from vgpu.device.status import DeviceError, Status, require

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite, Host
    from vgpu.engine.engine import Engine
    from vgpu.settings import Settings

FREES_REMEMBERED = 1 << 14
SMALL_GRANULE = 512


class MemoryObserver(PieceObserver, Protocol):
    """The hooks of `Observer` that memory calls."""

    def allocated(self, allocation: Allocation) -> None: ...

    def freed(self, allocation: Allocation) -> None: ...

    def exposed(self, allocation: Allocation) -> None: ...


class Memory:
    def __init__(
        self,
        host: Host,
        settings: Settings,
        observers: Sequence[MemoryObserver],
        guard_unsafe_call: Callable[[CallSite], None],
        stop_work: Callable[[str], None],
    ) -> None:
        """`guard_unsafe_call` raises if a stream capture forbids a call. `stop_work` is for a host that runs out."""
        self.host = host
        self.observers = observers
        self.guard_unsafe_call = guard_unsafe_call
        self.lock = threading.RLock()
        self.space = AddressSpace(host)
        self.residence = Residence(settings, self.space, self.lock, stop_work)
        self.pieces = Pieces(self.find, observers, enforced="out-of-bounds" in settings.kinds)
        self.imports: dict[tuple[Owner, int], Allocation] = {}  # other processes' memory, by its file's inode
        self._serials = itertools.count(1)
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

    def is_dormant(self, address: int) -> bool:
        """Work may be made for such memory, but not run on it."""
        found = self.find(address)
        return bool(found and found.dormant)

    def describe(
        self, kind: Kind, address: int, size: int, local: int, context: Owner, site: CallSite | None
    ) -> Allocation:
        """An allocation for memory that the caller has found. Nothing can use it until it is added."""
        return Allocation(kind, address, size, local, context, site, next(self._serials))

    def create(self, kind: Kind, size: int, context: Owner, site: CallSite | None, alignment: int = PAGE) -> Allocation:
        """An allocation that nothing can use yet: set its attributes, then `add` it."""
        charged = align_up(size, SMALL_GRANULE if size <= HUGE_PAGE // 2 else HUGE_PAGE) if kind is Kind.DEVICE else 0
        if charged:
            context.gpu.charge(charged)
        elif size > self.space.size // 16:
            raise DeviceError(Status.OUT_OF_MEMORY, f"{size} bytes are more than any host has")
        try:
            with self.lock:
                address = self.space.reserve(size, alignment, shared=kind in HOST_VISIBLE_KINDS)
                allocation = self.describe(kind, address, size, self.space.local(address), context, site)
                self._place(allocation)
        except DeviceError:
            context.gpu.refund(charged)
            raise
        if kind in HOST_VISIBLE_KINDS:
            offset = address - self.space.shared.start
            self.host.map_shared(address, align_up(size, PAGE), self.space.shared_backing.descriptor, offset)
        allocation.charged = charged
        return allocation

    def _place(self, allocation: Allocation) -> None:
        try:
            self.residence.place(allocation, can_spill=allocation.kind is Kind.DEVICE)
        except DeviceError:
            self.space.release(allocation.address, allocation.size)
            raise

    def allocate(self, kind: Kind, size: int, context: Owner, site: CallSite | None, flags: int = 0) -> Allocation:
        if kind in (Kind.DEVICE, Kind.MANAGED):
            context.gpu.injector.before_allocation()
        if site and kind is not Kind.HEAP:
            self.guard_unsafe_call(site)
        allocation = self.create(kind, size, context, site)
        allocation.flags = flags
        return self.add(allocation)

    def add(self, allocation: Allocation) -> Allocation:
        for observer in self.observers:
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
        if not allocation.reservation:
            self.pieces.drop_arena(allocation.address)
        for observer in self.observers:
            observer.freed(allocation)
        return True

    def free(self, allocation: Allocation) -> None:
        if allocation.release:
            return allocation.release(allocation)
        if not self.remove(allocation):
            return
        pages = align_up(allocation.size, PAGE)
        if allocation.kind in HOST_VISIBLE_KINDS:
            self.host.unmap_shared(allocation.address, pages)
        if allocation.backing:
            self.space.detach(allocation.address, pages)
            allocation.backing.close()
        with self.lock:
            self.residence.release(allocation)
            self.space.release(allocation.address, allocation.size)
        allocation.context.gpu.refund(allocation.charged)

    def start_mirror(self) -> None:
        with self.lock:
            if not self.space.mirror:
                self.space.start_mirror((each.address, each.size) for each in self._live.values())

    def connect(self, gpu: Gpu, engine: Engine) -> None:
        """From now on the engine sees what the GPU may."""
        with self.lock:
            self._engines[gpu] = engine, set()
            self.update_visibility(*self._live.values())

    def enable_peer(self, gpu: Gpu, peer: Gpu) -> None:
        require(gpu.can_access(peer), "the GPUs cannot be peers", Status.PEER_ACCESS_UNSUPPORTED)
        require(peer not in gpu.peers, "it is enabled already", Status.PEER_ACCESS_ALREADY_ENABLED)
        gpu.peers.add(peer)
        self.update_all_visibility()

    def disable_peer(self, gpu: Gpu, peer: Gpu) -> None:
        require(peer in gpu.peers, "it is not enabled", Status.PEER_ACCESS_NOT_ENABLED)
        gpu.peers.remove(peer)
        self.update_all_visibility()

    def update_all_visibility(self) -> None:
        self.update_visibility(*self.allocations())

    def update_visibility(self, *allocations: Allocation) -> None:
        with self.lock:
            for gpu, (engine, mapped) in self._engines.items():
                for allocation in allocations:
                    address = allocation.address
                    visible = self._live.get(address) is allocation and allocation.is_visible_to(gpu)
                    visible = visible and not allocation.dormant
                    if visible and allocation.local and address not in mapped:
                        engine.map(address, allocation.size, allocation.local, allocation.is_writable_by(gpu))
                        mapped.add(address)
                    elif not visible and address in mapped:
                        engine.unmap(address)
                        mapped.remove(address)
