"""A graph and its nodes, as the program edits them."""

from __future__ import annotations

import copy
import enum
import heapq
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from vgpu.device.graphs.edges import PLAIN_EDGE, PROGRAMMATIC_EDGE, PROGRAMMATIC_START_EDGE, START_EDGE
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.streams import Work

if TYPE_CHECKING:
    from vgpu.device.conditions import Condition
    from vgpu.device.graphs.user_objects import UserObject
    from vgpu.device.host import CallSite

Dependencies = Mapping["Node", int]  # with each edge's data


class NodeType(enum.IntEnum):
    KERNEL = 0
    COPY = 1
    FILL = 2
    HOST = 3
    CHILD = 4
    EMPTY = 5
    WAIT_EVENT = 6
    RECORD_EVENT = 7
    SIGNAL_SEMAPHORES = 8
    WAIT_SEMAPHORES = 9
    ALLOCATE = 10
    FREE = 11
    MEMORY_OPERATIONS = 12
    CONDITIONAL = 13


MEMORY_TYPES = (NodeType.ALLOCATE, NodeType.FREE)


class Outcome(enum.IntEnum):
    """Of an instantiation."""

    SUCCESS = 0
    ERROR = 1
    INVALID_STRUCTURE = 2
    NODE_NOT_SUPPORTED = 3
    UNUSED_CONDITION = 5


class InstantiationError(DeviceError):
    def __init__(self, outcome: Outcome, reason: str, node: Node | None = None) -> None:
        super().__init__(Status.INVALID_VALUE, reason)
        self.outcome = outcome
        self.node = node


def check_edge(earlier: NodeType, later: NodeType, edge: int) -> None:
    if edge == PLAIN_EDGE:
        return
    require(edge in (PROGRAMMATIC_EDGE, PROGRAMMATIC_START_EDGE, START_EDGE), f"{edge:#x} is no data of an edge")
    require(earlier is NodeType.KERNEL, "such an edge starts at a kernel")
    require(later is NodeType.KERNEL or edge == START_EDGE, "a programmatic edge ends at a kernel")


class NodeWork(Work):
    """Work that only a graph has, and that has a say in which graph."""

    def enter(self, graph: Graph, kind: NodeType) -> None:
        """Its node is being added."""


class Nested(NodeWork):
    """The work of a child graph node. A launch runs `bodies` as they were when the graph was instantiated."""

    def __init__(self, site: CallSite, *bodies: Graph) -> None:
        super().__init__(site)
        self.bodies = bodies

    def enter(self, graph: Graph, kind: NodeType) -> None:
        for body in self.bodies:
            require(body not in graph.enclosing(), "a graph cannot be moved into itself")
            require(
                not body.contains(NodeType.CONDITIONAL), "a child cannot have conditional nodes", Status.NOT_SUPPORTED
            )


class Node:
    def __init__(self, graph: Graph, kind: NodeType, work: Work | None) -> None:
        self.graph = graph
        self.type = kind
        self._work = work  # replaced, never changed, so clones and executables can share it
        self.lent_arguments = 0  # where the program has a kernel's, which it may write to
        self.dependencies: dict[Node, int] = {}
        self.dependents: dict[Node, int] = {}
        self.original: Node | None = None  # the node that it is a clone of
        self.descriptions: dict[str, bytes] = {}  # its parameters as each call has returned them
        self.handle = 0

    @property
    def work(self) -> Work | None:
        work = self._work
        if not (self.lent_arguments and isinstance(work, KernelWork)):
            return work
        current = copy.copy(work)
        current.parameters = work.function.module.context.system.host.read(self.lent_arguments, len(work.parameters))
        return current

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return self._work.bodies if isinstance(self._work, Nested) else ()

    def set_work(self, work: Work | None, lent_arguments: int = 0) -> None:
        self._work, self.lent_arguments, self.descriptions = work, lent_arguments, {}
        for body in self.bodies:
            body.parent = self


class Graph:
    def __init__(self) -> None:
        self.nodes: dict[Node, None] = {}  # in the order of their making
        self.parent: Node | None = None
        self.original: Graph | None = None  # the graph that it is a clone of
        self.is_being_captured = False
        self.conditions: list[Condition] = []
        self.user_objects: Counter[UserObject] = Counter()
        self.executables = 0
        self.handle = 0

    def add(self, kind: NodeType, work: Work | None, dependencies: Dependencies) -> Node:
        require(all(node in self.nodes for node in dependencies), "a dependency is a node of another graph")
        if isinstance(work, NodeWork):
            work.enter(self, kind)
        node = Node(self, kind, None)
        node.set_work(work)
        self.nodes[node] = None
        for earlier, edge in dependencies.items():
            node.dependencies[earlier] = earlier.dependents[node] = edge
        return node

    def remove(self, node: Node) -> None:
        self._require_no_memory_nodes("its nodes cannot be destroyed")
        for earlier in node.dependencies:
            del earlier.dependents[node]
        for later in node.dependents:
            del later.dependencies[node]
        del self.nodes[node]

    def connect(self, earlier: Node, later: Node, edge: int) -> None:
        require(earlier in self.nodes and later in self.nodes, "a node belongs to another graph")
        require(earlier is not later, "a node cannot depend on itself")
        require(earlier not in later.dependencies, "the edge exists already")
        check_edge(earlier.type, later.type, edge)
        later.dependencies[earlier] = earlier.dependents[later] = edge

    def disconnect(self, earlier: Node, later: Node, edge: int) -> None:
        self._require_no_memory_nodes("its edges cannot be removed")
        require(later in self.nodes and later.dependencies.get(earlier) == edge, "there is no such edge")
        del later.dependencies[earlier], earlier.dependents[later]

    def enclosing(self) -> Iterator[Graph]:
        """This one, and all that it is nested in."""
        yield self
        if self.parent:
            yield from self.parent.graph.enclosing()

    @property
    def is_child(self) -> bool:
        return bool(self.parent and self.parent.type is NodeType.CHILD)

    def edges(self) -> list[tuple[Node, Node, int]]:
        return [(earlier, node, edge) for node in self.nodes for earlier, edge in node.dependencies.items()]

    def graphs(self) -> Iterator[Graph]:
        """This one, and all that are nested in it."""
        yield self
        for node in self.nodes:
            for body in node.bodies:
                yield from body.graphs()

    def contains(self, *kinds: NodeType) -> bool:
        return any(node.type in kinds for graph in self.graphs() for node in graph.nodes)

    def _require_no_memory_nodes(self, consequence: str) -> None:
        if self.contains(*MEMORY_TYPES):
            raise DeviceError(Status.NOT_SUPPORTED, f"the graph allocates or frees memory, so {consequence}")

    def in_order(self) -> list[Node]:
        """Each node after those that it depends on, and otherwise in the order of their making."""
        nodes = list(self.nodes)
        rank = {node: index for index, node in enumerate(nodes)}
        waiting = {node: len(node.dependencies) for node in nodes}
        ready = [rank[node] for node in nodes if not node.dependencies]
        order = []
        while ready:
            order.append(nodes[heapq.heappop(ready)])
            for later in order[-1].dependents:
                waiting[later] -= 1
                if not waiting[later]:
                    heapq.heappush(ready, rank[later])
        if len(order) != len(nodes):
            raise InstantiationError(Outcome.INVALID_STRUCTURE, "the graph has a cycle")
        return order

    def clone(self) -> Graph:
        self._require_no_memory_nodes("it cannot be cloned")
        require(not self.contains(NodeType.CONDITIONAL), "conditional nodes cannot be cloned", Status.NOT_SUPPORTED)
        clone, twins = Graph(), {}
        clone.original = self
        for node in self.nodes:
            work = Nested(node.work.site, node.bodies[0].clone()) if isinstance(node.work, Nested) else node.work
            twin = twins[node] = clone.add(node.type, work, {})
            twin.original = node
        for earlier, later, edge in self.edges():
            twins[later].dependencies[twins[earlier]] = twins[earlier].dependents[twins[later]] = edge
        for user_object, count in self.user_objects.items():
            user_object.retain(count)
        clone.user_objects.update(self.user_objects)
        return clone

    def destroy(self) -> None:
        for graph in self.graphs():
            while graph.user_objects:
                user_object, count = graph.user_objects.popitem()
                user_object.release(count)
