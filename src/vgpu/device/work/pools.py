"""Stream-ordered allocation.

A pool keeps a card's accounts but not its memory: every allocation gets fresh addresses, so that a use after a
stream-ordered free is caught.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.address_space import HUGE_PAGE, round_up
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.streams import Mark, Stream, Work

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite

GROWTH_BYTES = 32 << 20


class Release(Work):
    __slots__ = ("allocation",)

    quick = True
    survives_fault = True

    def __init__(self, site: CallSite, allocation: Allocation) -> None:
        super().__init__(site)
        self.allocation = allocation

    def run(self, stream: Stream) -> None:
        stream.context.system.memory.free(self.allocation)


class MemoryPool:
    def __init__(self, gpu: Gpu, kind: Kind = Kind.DEVICE, max_size: int = 0, identity: int = 0) -> None:
        self.gpu = gpu
        self.kind = kind
        self.max_size = max_size
        self.identity = identity  # the same in each process that shares the pool; 0 if it cannot be shared
        self.handle = 0
        self.imported = self.exported = self.wants_fabric = False
        self.open_to_host = kind is Kind.PINNED
        self.release_threshold = 0
        self.follows_events = self.reuses_opportunistically = self.adds_dependencies = True
        self.used = self.used_high = self.reserved = self.reserved_high = 0
        self.guests: frozenset[Gpu] = frozenset()
        self._pending_frees: dict[Stream, Mark] = {}
        self._lock = threading.Lock()
        gpu.pools = (*gpu.pools, self)

    def allocate(self, size: int, site: CallSite) -> Allocation:
        require(not self.imported, "only the process that made a pool can allocate from it")
        fits = not self.max_size or self.used + size <= round_up(self.max_size, GROWTH_BYTES)
        require(fits, "the pool is at its largest size", Status.OUT_OF_MEMORY)
        memory = self.gpu.system.memory
        self.gpu.primary.activate()
        self.gpu.health.before_allocation()
        if self.kind is Kind.PINNED and not self.is_open_to(self.gpu):
            with memory.lock:  # as on a card, it must not share a page with memory that kernels can use
                memory.space.release(memory.space.reserve(HUGE_PAGE, shared=True), HUGE_PAGE)
        try:
            allocation = memory.create(self.kind, size, self.gpu.primary, site)
        except DeviceError:
            for mark in list(self._pending_frees.values()):  # a card would reuse what is on its way back
                mark.wait()
            allocation = memory.create(self.kind, size, self.gpu.primary, site)
        self.adopt(allocation)
        return memory.add(allocation)

    def adopt(self, allocation: Allocation) -> None:
        allocation.pool, allocation.guests = self, self.guests
        allocation.open_to_owner = self.kind is not Kind.PINNED
        self.gpu.system.memory.update_visibility(allocation)
        with self._lock:
            self.used += allocation.size
            self.reserved = max(self.reserved, round_up(self.used, GROWTH_BYTES))
            self.used_high = max(self.used_high, self.used)
            self.reserved_high = max(self.reserved_high, self.reserved)

    def take_back(self, allocation: Allocation, when: Mark | None = None) -> None:
        with self._lock:
            self.used -= allocation.size
            if when:
                waiting = {stream: mark for stream, mark in self._pending_frees.items() if not mark.reached}
                self._pending_frees = {**waiting, when.stream: when}

    def trim(self, keep: int) -> None:
        with self._lock:
            self.reserved = min(self.reserved, max(round_up(each, GROWTH_BYTES) % 2**64 for each in (self.used, keep)))

    def release_unused(self) -> None:
        """Whenever the host waits."""
        self.trim(self.release_threshold - self.release_threshold % GROWTH_BYTES)

    def is_open_to(self, gpu: Gpu | None) -> bool:
        """None is the host."""
        if gpu is None:
            return self.open_to_host
        return gpu in self.guests or (gpu is self.gpu and self.kind is Kind.DEVICE)

    def set_access(self, gpu: Gpu | None, allowed: bool) -> None:
        if gpu is None:
            require(allowed or self.kind is Kind.MANAGED, "the host always has access", Status.NOT_SUPPORTED)
            self.open_to_host = allowed
            return
        if self.kind is Kind.DEVICE:
            if gpu is self.gpu:
                return require(allowed, "a pool's own GPU always has access", Status.INVALID_DEVICE)
            require(gpu.can_access(self.gpu), "the GPUs are not peers", Status.INVALID_DEVICE)
        self.guests = self.guests | {gpu} if allowed else self.guests - {gpu}
        own = [allocation for allocation in gpu.system.memory.allocations() if allocation.pool is self]
        for allocation in own:
            allocation.guests = self.guests
        gpu.system.memory.update_visibility(*own)

    def destroy(self) -> None:
        self.gpu.pools = tuple(pool for pool in self.gpu.pools if pool is not self)
