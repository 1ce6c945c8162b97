"""The handles of graphs, nodes and executables."""

from collections.abc import Iterable
from typing import Annotated, TypeVar

from vgpu.device.graphs.edges import PLAIN_EDGE
from vgpu.device.graphs.executable import Executable
from vgpu.device.graphs.graph import Graph, Node, NodeType, check_edge
from vgpu.device.status import Status, require
from vgpu.errors import Unsupported
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Ref, ULong, handle

T = TypeVar("T")

graphs: Handles[Graph] = Handles("graph", Status.INVALID_VALUE)
nodes: Handles[Node] = Handles("graph node", Status.INVALID_VALUE)
executables: Handles[Executable] = Handles("executable graph", Status.INVALID_VALUE)

GraphHandle = Annotated[Graph, handle(graphs.find)]
NodeHandle = Annotated[Node, handle(nodes.find)]
ExecutableHandle = Annotated[Executable, handle(executables.find)]


def graph_handle(thread: Thread, graph: Graph) -> int:
    graph.handle = graph.handle or graphs.add(thread, graph)
    return graph.handle


def node_handle(thread: Thread, node: Node | None) -> int:
    if not node:
        return 0
    node.handle = node.handle or nodes.add(thread, node)
    return node.handle


def work_of(node: Node, kind: type[T]) -> T:
    work = node.work
    if not isinstance(work, kind):
        raise Unsupported("the node holds the work of a library, whose parameters cannot be read or changed.")
    return work


def forget(thread: Thread, graph: Graph) -> None:
    """Ends a graph, and the handles of all that is in it."""
    graph.destroy()
    for each in graph.graphs():
        graphs.of(thread).pop(each.handle, None)
        for node in each.nodes:
            nodes.of(thread).pop(node.handle, None)


def edge_data(given: Ref[ULong] | None, count: int) -> list[int]:
    return given.get_many(count) if given else [PLAIN_EDGE] * count


def frontier_of(thread: Thread, listed: Ref[Pointer], count: int, edges: Ref[ULong] | None) -> dict[Node, int]:
    """What a node that is still to come will depend on."""
    found = dict(
        zip([nodes.find(thread, each) for each in listed.get_many(count)], edge_data(edges, count), strict=True)
    )
    for node, edge in found.items():
        check_edge(node.type, NodeType.KERNEL, edge)
    return found


def dependencies_of(
    thread: Thread, listed: Ref[Pointer], count: int, edges: Ref[ULong] | None = None
) -> dict[Node, int]:
    found = frontier_of(thread, listed, count, edges)
    require(len(found) == count, "a dependency is listed twice")
    return found


def require_plain(edges: Iterable[int]) -> None:
    """For calls that have nowhere to put edge data."""
    require(not any(edges), "an edge has data that this call cannot return", Status.LOSSY_QUERY)


def null(thread: Thread) -> Ref[int]:
    """For an optional array that an earlier form of a call lacks."""
    return thread.reference(Pointer, 0)
