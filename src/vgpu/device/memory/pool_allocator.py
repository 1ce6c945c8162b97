"""The program's memory pools, and allocation from them."""

from __future__ import annotations

from collections.abc import Mapping

from vgpu.device.gpu import Gpu
from vgpu.device.host import CallSite
from vgpu.device.memory.allocation import Allocation, Primary
from vgpu.device.memory.allocator import Memory
from vgpu.device.memory.kinds import Kind
from vgpu.device.memory.pools import MemoryPool
from vgpu.device.sizes import HUGE_PAGE
from vgpu.device.status import DeviceError


class PoolAllocator:
    def __init__(self, memory: Memory, primaries: Mapping[Gpu, Primary]) -> None:
        self._memory = memory
        self._primaries = primaries
        self._pools: tuple[MemoryPool, ...] = ()  # replaced, never changed, so reading needs no lock

    def create(self, gpu: Gpu, kind: Kind = Kind.DEVICE, max_size: int = 0, identity: int = 0) -> MemoryPool:
        pool = MemoryPool(gpu, kind, max_size, identity)
        with self._memory.lock:
            self._pools = (*self._pools, pool)
        return pool

    def destroy(self, pool: MemoryPool) -> None:
        with self._memory.lock:
            self._pools = tuple(other for other in self._pools if other is not pool)

    def allocate(self, pool: MemoryPool, size: int, site: CallSite) -> Allocation:
        pool.require_room(size)
        memory, owner = self._memory, self._primaries[pool.gpu]
        owner.activate()
        pool.gpu.injector.before_allocation()
        if pool.kind is Kind.PINNED and not pool.is_open_to(pool.gpu):
            with memory.lock:  # as on a card, it must not share a page with memory that kernels can use
                memory.space.release(memory.space.reserve(HUGE_PAGE, shared=True), HUGE_PAGE)
        try:
            allocation = memory.create(pool.kind, size, owner, site)
        except DeviceError:
            pool.wait_for_frees()  # a card would reuse what is on its way back
            allocation = memory.create(pool.kind, size, owner, site)
        self.adopt(pool, allocation)
        return memory.add(allocation)

    def adopt(self, pool: MemoryPool, allocation: Allocation) -> None:
        allocation.pool, allocation.granted_to = pool, pool.granted_to
        allocation.open_to_owner = pool.kind is not Kind.PINNED
        self._memory.update_visibility(allocation)
        pool.take(allocation.size)

    def set_access(self, pool: MemoryPool, gpu: Gpu | None, allowed: bool) -> None:
        """None is the host. What has been allocated from the pool already follows the change."""
        pool.set_access(gpu, allowed)
        own = [allocation for allocation in self._memory.allocations() if allocation.pool is pool]
        for allocation in own:
            allocation.granted_to = pool.granted_to
        self._memory.update_visibility(*own)

    def release_unused(self, gpu: Gpu) -> None:
        """Whenever the host waits for the GPU."""
        for pool in self._pools:
            if pool.gpu is gpu:
                pool.release_unused()
