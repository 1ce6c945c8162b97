"""Memory that graphs allocate. Its address is fixed when its node is made, and stays valid while the node lasts."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable

from vgpu.alignment import align_up
from vgpu.device.gpu import Gpu
from vgpu.device.host import CallSite
from vgpu.device.memory.allocation import Allocation, Owner
from vgpu.device.memory.allocator import Memory
from vgpu.device.memory.kinds import Kind
from vgpu.device.memory.pools import GROWTH_BYTES
from vgpu.device.status import DeviceError, Status, require


class GraphMemory:
    """One GPU's accounts. They are kept as work is submitted, not as it runs."""

    def __init__(self, memory: Memory, owner: Owner, guards: bool) -> None:
        """With `guards`, work cannot use a block before it is allocated or after it is freed."""
        self.gpu = owner.gpu
        self._memory = memory
        self._owner = owner
        self._guards = guards
        self.blocks: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()
        self.held: set[Block] = set()  # allocated by a launch and not yet freed
        self.reserved = self.reserved_high = 0
        self._unreferenced: list[Allocation] = []
        self._lock = threading.Lock()

    def create(self, size: int, site: CallSite, granted_to: Iterable[Gpu] = ()) -> Block:
        require(size, "a graph cannot allocate 0 bytes")
        require(size <= self.gpu.profile.memory_bytes, "the GPU is smaller than that", Status.OUT_OF_MEMORY)
        memory = self._memory
        while self._unreferenced:
            memory.free(self._unreferenced.pop())
        allocation = memory.create(Kind.GRAPH, size, self._owner, site)
        allocation.granted_to, allocation.dormant = frozenset(granted_to), self._guards
        block = self.blocks[allocation.address] = Block(self, memory.add(allocation))
        weakref.finalize(block, self._unreferenced.append, allocation)
        return block

    def block_at(self, address: int) -> Block:
        if block := self.blocks.get(address):
            return block
        raise DeviceError(Status.INVALID_VALUE, "the pointer is not one that a graph allocates")

    def take(self, block: Block) -> None:
        with self._lock:
            self._resize(max(self.reserved, self._needed(self.held | {block})))
            self.held.add(block)
            block.lives += 1

    def give_back(self, block: Block) -> None:
        with self._lock:
            require(block in self.held, "no launch has allocated the memory, or it has been freed")
            self.held.remove(block)

    def begin_life(self, block: Block, life: int) -> None:
        """This and the next are called as the work runs."""
        with self._memory.lock:
            block.life, block.allocation.dormant, block.allocation.free_site = life, False, None
            self._memory.update_visibility(block.allocation)

    def end_life(self, block: Block, life: int, site: CallSite) -> None:
        with self._memory.lock:
            if block.life == life:  # or else a launch in another stream has allocated it again
                block.allocation.dormant, block.allocation.free_site = self._guards, site
                self._memory.update_visibility(block.allocation)

    def trim(self) -> None:
        with self._lock:
            self._resize(self._needed(self.held))

    @staticmethod
    def _needed(blocks: Iterable[Block]) -> int:
        return align_up(sum(block.allocation.size for block in blocks), GROWTH_BYTES)

    def _resize(self, size: int) -> None:
        if size > self.reserved:
            self.gpu.charge(size - self.reserved)
        else:
            self.gpu.refund(self.reserved - size)
        self.reserved, self.reserved_high = size, max(size, self.reserved_high)


class Block:
    def __init__(self, accounts: GraphMemory, allocation: Allocation) -> None:
        self.accounts = accounts
        self.allocation = allocation
        self.lives = 0  # allocations of it that have been submitted
        self.life = 0  # the latest of them that has run
        self.owner: object = None  # the graph that allocates it; graphs are only compared here
        self.freed_by: weakref.WeakSet[object] = weakref.WeakSet()

    @property
    def held(self) -> bool:
        return self in self.accounts.held
