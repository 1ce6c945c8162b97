"""Memory that graphs allocate. Its address is fixed when its node is made, and stays valid while the node lasts."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable
from typing import TYPE_CHECKING

from vgpu.device.graphs.graph import Graph, NodeType, NodeWork
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.address_space import round_up
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.pools import GROWTH_BYTES

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite
    from vgpu.device.system import System


class GraphMemory:
    """One GPU's accounts. They are kept as work is submitted, not as it runs."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.blocks: weakref.WeakValueDictionary[int, Block] = weakref.WeakValueDictionary()
        self.held: set[Block] = set()  # allocated by a launch and not yet freed
        self.reserved = self.reserved_high = 0
        self._orphans: list[Allocation] = []
        self._lock = threading.Lock()

    def create(self, size: int, site: CallSite, guests: Iterable[Gpu] = ()) -> Block:
        require(size, "a graph cannot allocate 0 bytes")
        require(size <= self.gpu.profile.memory_bytes, "the GPU is smaller than that", Status.OUT_OF_MEMORY)
        memory = self.gpu.system.memory
        while self._orphans:
            memory.free(self._orphans.pop())
        allocation = memory.create(Kind.GRAPH, size, self.gpu.primary, site)
        allocation.guests = frozenset(guests)
        block = self.blocks[allocation.address] = Block(self, memory.add(allocation))
        weakref.finalize(block, self._orphans.append, allocation)
        return block

    def block_at(self, address: int) -> Block:
        if block := self.blocks.get(address):
            return block
        raise DeviceError(Status.INVALID_VALUE, "the pointer is not one that a graph allocates")

    def take(self, block: Block) -> None:
        with self._lock:
            self._resize(max(self.reserved, self._needed(self.held | {block})))
            self.held.add(block)

    def give_back(self, block: Block) -> None:
        with self._lock:
            require(block in self.held, "no launch has allocated the memory, or it has been freed")
            self.held.remove(block)

    def trim(self) -> None:
        with self._lock:
            self._resize(self._needed(self.held))

    @staticmethod
    def _needed(blocks: Iterable[Block]) -> int:
        return round_up(sum(block.allocation.size for block in blocks), GROWTH_BYTES)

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
        self.owner: Graph | None = None  # the graph that allocates it
        self.freed_by: weakref.WeakSet[Graph] = weakref.WeakSet()

    @property
    def held(self) -> bool:
        return self in self.accounts.held

    def free(self) -> None:
        self.accounts.give_back(self)


class BlockWork(NodeWork):
    """The work of an allocation node or of a free node."""

    def __init__(self, site: CallSite, block: Block) -> None:
        super().__init__(site)
        self.block = block

    def enter(self, graph: Graph, kind: NodeType) -> None:
        require(not graph.is_child, "a child graph cannot be given memory nodes", Status.NOT_SUPPORTED)
        block = self.block
        if kind is NodeType.ALLOCATE:
            block.owner = graph
        else:
            freed = graph in block.freed_by or block.owner in block.freed_by
            require(not freed, "this graph, or the one that allocates the memory, frees it already")
            block.freed_by.add(graph)


def free_work(system: System, site: CallSite, address: int) -> BlockWork:
    found = system.memory.find(address)
    return BlockWork(site, (found.context.gpu if found else system.gpu(0)).graph_memory.block_at(address))
