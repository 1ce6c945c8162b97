"""The nodes that allocate and free memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.graphs.graph import Graph, NodeType, NodeWork
from vgpu.device.memory.graph_memory import Block
from vgpu.device.status import Status, require

if TYPE_CHECKING:
    from vgpu.device.host import CallSite
    from vgpu.device.system_state import SystemState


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


def free_work(system: SystemState, site: CallSite, address: int) -> BlockWork:
    found = system.memory.find(address)
    return BlockWork(site, system.graph_memory[found.context.gpu if found else system.gpu(0)].block_at(address))
