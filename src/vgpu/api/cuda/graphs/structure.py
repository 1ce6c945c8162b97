"""Making graphs, and reading and changing their shape."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated

from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.devices import Device
from vgpu.api.cuda.driver.library import called_driver, driver
from vgpu.api.cuda.graphs import handles
from vgpu.api.cuda.graphs.handles import (
    GraphHandle,
    NodeHandle,
    graph_handle,
    node_handle,
    null,
)
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.dot import Detail, as_dot
from vgpu.device.graphs.edges import PLAIN_EDGE
from vgpu.device.graphs.graph import Graph, Node, NodeType
from vgpu.device.graphs.user_objects import UserObject
from vgpu.device.status import DeviceError, Status, require
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, UInt, ULong, handle

USED, USED_HIGH, RESERVED, RESERVED_HIGH = range(4)

user_objects: Handles[UserObject] = Handles("user object", Status.INVALID_VALUE)
UserObjectHandle = Annotated[UserObject, handle(user_objects.find)]
AssignDefault = Annotated[int, Flags("flags", {1: "cudaGraphCondAssignDefault"})]
UserObjectFlags = Annotated[int, Choice("set of flags for a user object", {1: "cudaUserObjectNoDestructorSync"})]
# They choose what is shown, and a card ignores those that it does not know.
Details = Annotated[int, Flags("flags", {each.value: str(each.name) for each in Detail}, others_ignored=True)]
Move = Annotated[int, Flags("flags", {1: "cudaGraphUserObjectMove"})]
MemoryAttribute = Annotated[int, Choice("attribute of graphs' memory", numbers(range(4)))]


@runtime.entry("cudaGraphCreate")
def create(thread: Thread, created: Out[Pointer], _flags: NoFlags) -> None:
    thread.system.gpu(0)
    created.set(graph_handle(thread, Graph()))


@runtime.entry("cudaGraphDestroy")
def destroy(thread: Thread, graph: GraphHandle) -> None:
    require(not graph.parent, "the graph belongs to a node of another")
    require(not graph.is_being_captured, "the graph is being captured", Status.ILLEGAL_STATE)
    handles.forget(thread, graph)


@runtime.entry("cudaGraphClone")
def clone(thread: Thread, created: Out[Pointer], graph: GraphHandle) -> None:
    created.set(graph_handle(thread, graph.clone()))


@runtime.entry("cudaGraphNodeFindInClone")
def find_in_clone(thread: Thread, found: Out[Pointer], original: NodeHandle, graph: GraphHandle) -> None:
    twin = next((node for node in graph.nodes if node.original is original), None)
    require(twin, "the graph has no clone of that node")
    found.set(node_handle(thread, twin))


@runtime.entry("cudaGraphDestroyNode")
def destroy_node(thread: Thread, node: NodeHandle) -> None:
    node.graph.remove(node)
    handles.nodes.remove(thread, node.handle)
    for body in node.bodies:
        handles.forget(thread, body)


@runtime.entry("cudaGraphNodeGetType")
def node_type(thread: Thread, node: NodeHandle, kind: Out[Int]) -> None:
    known = node.type is not NodeType.MEMORY_OPERATIONS or called_driver(thread)
    require(known, "only the driver API has a number for a batch of memory operations", Status.UNKNOWN)
    kind.set(node.type)


def _answer(
    thread: Thread, count: Out[Size], found: Ref[int], nodes: Sequence[Node], *more: tuple[Ref[int], Sequence[int]]
) -> None:
    """Gives the number of nodes if there is no array for them. Otherwise it fills the arrays, padded with nulls."""
    if not found:
        require(not any(array for array, _ in more), "the first array is null, and another is not")
        return count.set(len(nodes))
    room = count.get()
    require(room < 1 << 28 and (room or not thread.on_nvidia), "the count makes no sense")
    for array, column in ((found, [node_handle(thread, node) for node in nodes]), *more):
        if array:
            array.set_many([*column[:room], *[0] * (room - len(column))])
    count.set(min(room, len(nodes)))


@runtime.entry("cudaGraphGetNodes")
def all_nodes(thread: Thread, graph: GraphHandle, found: Ref[Pointer], count: Out[Size]) -> None:
    _answer(thread, count, found, list(graph.nodes))


@runtime.entry("cudaGraphGetRootNodes")
def root_nodes(thread: Thread, graph: GraphHandle, found: Ref[Pointer], count: Out[Size]) -> None:
    _answer(thread, count, found, [node for node in graph.nodes if not node.dependencies])


@runtime.entry("cudaGraphGetEdges", versions=(13,))
@runtime.entry("cudaGraphGetEdges_v2", versions=(12,))
def edges_with_data(
    thread: Thread, graph: GraphHandle, sources: Ref[Pointer], targets: Ref[Pointer], data: Ref[ULong], count: Out[Size]
) -> None:
    require(bool(sources) == bool(targets), "only one of the arrays is given")
    edges = graph.edges()
    if sources and not data:
        handles.require_plain(edge for _, _, edge in edges)
    earlier, later = [edge[0] for edge in edges], [node_handle(thread, edge[1]) for edge in edges]
    _answer(thread, count, sources, earlier, (targets, later), (data, [edge for _, _, edge in edges]))


@runtime.entry("cudaGraphGetEdges", versions=(11, 12))
def plain_edges(
    thread: Thread, graph: GraphHandle, sources: Ref[Pointer], targets: Ref[Pointer], count: Out[Size]
) -> None:
    edges_with_data(thread, graph, sources, targets, null(thread), count)


def _declare_neighbours(name: str, neighbours: Callable[[Node], Mapping[Node, int]]) -> None:
    @runtime.entry(f"cuda{name}", versions=(13,))
    @runtime.entry(f"cuda{name}_v2", versions=(12,))
    def with_data(thread: Thread, node: NodeHandle, found: Ref[Pointer], data: Ref[ULong], count: Out[Size]) -> None:
        edges = neighbours(node)
        if found and not data:
            handles.require_plain(edges.values())
        require(found or not data, "edges cannot be had without their nodes")
        _answer(thread, count, found, list(edges))
        if data:
            data.set_many(list(edges.values())[: count.get()])

    driver.share(with_data, f"cu{name}_v2")

    @runtime.entry(f"cuda{name}", versions=(11, 12))
    def plain(thread: Thread, node: NodeHandle, found: Ref[Pointer], count: Out[Size]) -> None:
        with_data(thread, node, found, null(thread), count)

    driver.share(plain, f"cu{name}")


_declare_neighbours("GraphNodeGetDependencies", lambda node: node.dependencies)
_declare_neighbours("GraphNodeGetDependentNodes", lambda node: node.dependents)


def _pairs(thread: Thread, sources: Ref[Pointer], targets: Ref[Pointer], count: int) -> Iterator[tuple[Node, Node]]:
    for earlier, later in zip(sources.get_many(count), targets.get_many(count), strict=True):
        yield handles.nodes.find(thread, earlier), handles.nodes.find(thread, later)


def _declare_edge_change(name: str, change: Callable[[Graph, Node, Node, int], None]) -> None:
    """As on a card, the changes before one that fails stay."""

    @runtime.entry(f"cuda{name}", versions=(13,))
    @runtime.entry(f"cuda{name}_v2", versions=(12,))
    def with_data(
        thread: Thread, graph: GraphHandle, sources: Ref[Pointer], targets: Ref[Pointer], data: Ref[ULong], count: Size
    ) -> None:
        for (earlier, later), edge in zip(
            _pairs(thread, sources, targets, count), handles.edge_data(data, count), strict=True
        ):
            change(graph, earlier, later, edge)

    driver.share(with_data, f"cu{name}_v2")

    @runtime.entry(f"cuda{name}", versions=(11, 12))
    def plain(thread: Thread, graph: GraphHandle, sources: Ref[Pointer], targets: Ref[Pointer], count: Size) -> None:
        for earlier, later in _pairs(thread, sources, targets, count):
            change(graph, earlier, later, later.dependencies.get(earlier, PLAIN_EDGE))  # it removes an edge of any kind

    driver.share(plain, f"cu{name}")


_declare_edge_change("GraphAddDependencies", Graph.connect)
_declare_edge_change("GraphRemoveDependencies", Graph.disconnect)


@runtime.entry("cudaGraphDebugDotPrint")
def print_dot(thread: Thread, graph: GraphHandle, path: Text, details: Details) -> None:
    try:
        with open(os.path.join(f"/proc/{thread.client.pid}/cwd", path or ""), "w") as file:
            file.write(as_dot(graph, Detail(details)))
    except OSError as error:
        raise DeviceError(Status.OPERATING_SYSTEM, f"cannot write {path}: {error.strerror}") from None


@runtime.entry
def cudaGraphConditionalHandleCreate(
    thread: Thread, created: Out[ULong], graph: GraphHandle, default: UInt, assign_default: AssignDefault
) -> None:
    condition = thread.system.conditions.create(default if assign_default else None)
    graph.conditions.append(condition)
    created.set(condition.handle)


@driver.entry
def cuGraphConditionalHandleCreate(
    thread: Thread, created: Out[ULong], graph: GraphHandle, _context: Pointer, default: UInt, flags: AssignDefault
) -> None:
    cudaGraphConditionalHandleCreate(thread, created, graph, default, flags)


@runtime.entry("cudaUserObjectCreate")
def create_user_object(
    thread: Thread, created: Out[Pointer], data: Pointer, destructor: Pointer, references: UInt, _flags: UserObjectFlags
) -> None:
    created.set(user_objects.add(thread, UserObject(thread.system.host, destructor, data, references)))


@runtime.entry("cudaUserObjectRetain")
def retain_user_object(thread: Thread, user_object: UserObjectHandle, count: UInt) -> None:
    user_object.retain(count)


@runtime.entry("cudaUserObjectRelease")
def release_user_object(thread: Thread, user_object: UserObjectHandle, count: UInt) -> None:
    user_object.release(count)


@runtime.entry("cudaGraphRetainUserObject")
def graph_retain(thread: Thread, graph: GraphHandle, user_object: UserObjectHandle, count: UInt, move: Move) -> None:
    require(0 < count < 1 << 31, "the count is 0 or too large")
    if not move:
        user_object.retain(count)
    graph.user_objects[user_object] += count


@runtime.entry("cudaGraphReleaseUserObject")
def graph_release(thread: Thread, graph: GraphHandle, user_object: UserObjectHandle, count: UInt) -> None:
    require(0 < count < 1 << 31, "the count is 0 or too large")
    if held := min(count, graph.user_objects[user_object]):
        graph.user_objects -= Counter({user_object: held})
        user_object.release(held)


@runtime.entry("cudaDeviceGraphMemTrim")
def trim_memory(thread: Thread, gpu: Device) -> None:
    thread.system.graph_memory[gpu].trim()


@runtime.entry("cudaDeviceGetGraphMemAttribute")
def memory_attribute(thread: Thread, gpu: Device, attribute: MemoryAttribute, value: Out[ULong]) -> None:
    """A card counts all that is mapped for graphs as used, until it is trimmed."""
    value.set(
        thread.system.graph_memory[gpu].reserved
        if attribute in (USED, RESERVED)
        else thread.system.graph_memory[gpu].reserved_high
    )


@runtime.entry("cudaDeviceSetGraphMemAttribute")
def reset_memory_attribute(thread: Thread, gpu: Device, attribute: MemoryAttribute, value: Ref[ULong]) -> None:
    require(attribute in (USED_HIGH, RESERVED_HIGH) and not value.get(), "only the high marks can be set, and to 0")
    thread.system.graph_memory[gpu].reserved_high = thread.system.graph_memory[gpu].reserved


driver.share(create, "cuGraphCreate")
driver.share(destroy, "cuGraphDestroy")
driver.share(clone, "cuGraphClone")
driver.share(find_in_clone, "cuGraphNodeFindInClone")
driver.share(destroy_node, "cuGraphDestroyNode")
driver.share(node_type, "cuGraphNodeGetType")
driver.share(all_nodes, "cuGraphGetNodes")
driver.share(root_nodes, "cuGraphGetRootNodes")
driver.share(edges_with_data, "cuGraphGetEdges_v2")
driver.share(plain_edges, "cuGraphGetEdges")
driver.share(print_dot, "cuGraphDebugDotPrint")
driver.share(create_user_object, "cuUserObjectCreate")
driver.share(retain_user_object, "cuUserObjectRetain")
driver.share(release_user_object, "cuUserObjectRelease")
driver.share(graph_retain, "cuGraphRetainUserObject")
driver.share(graph_release, "cuGraphReleaseUserObject")
driver.share(trim_memory, "cuDeviceGraphMemTrim")
driver.share(memory_attribute, "cuDeviceGetGraphMemAttribute")
driver.share(reset_memory_attribute, "cuDeviceSetGraphMemAttribute")
