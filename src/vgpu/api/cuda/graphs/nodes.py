"""Adding nodes, and reading and changing their parameters, in a graph or in an executable."""

import struct
from collections.abc import Callable

from vgpu.api.cuda import copies
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.graphs import handles
from vgpu.api.cuda.graphs.handles import (
    ExecutableHandle,
    GraphHandle,
    NodeHandle,
    dependencies_of,
    in_both,
    node_handle,
    with_edge_data,
    without_edge_data,
)
from vgpu.api.cuda.graphs.parameters import CODECS, work_of
from vgpu.api.cuda.launch_attributes import NodeAttribute, with_attribute
from vgpu.api.cuda.runtime import runtime
from vgpu.api.library import Function
from vgpu.api.registry import find_variable
from vgpu.api.thread import Thread
from vgpu.api.types import Int, Out, Pointer, Ref, Size, ULong
from vgpu.device.copies import Copy, Extent, Region
from vgpu.device.graphs.executable import Executable
from vgpu.device.graphs.graph import MEMORY_TYPES, Nested, Node, NodeType
from vgpu.device.kernels import KernelWork, LaunchAttributeId, Shape, validate
from vgpu.device.status import require
from vgpu.device.streams import Work
from vgpu.errors import Unsupported

UNION_OFFSET = COPY_OFFSET = 16  # in cudaGraphNodeParams, and in its member for copies
GIVEN_BY_VALUE = (NodeType.CHILD, NodeType.WAIT_EVENT, NodeType.RECORD_EVENT, NodeType.FREE)
FIXED_TYPES = (*MEMORY_TYPES, NodeType.CONDITIONAL)
MOVE_OWNERSHIP = 1


def _reshaped(work: KernelWork, shape: Shape) -> KernelWork:
    return KernelWork(work.site, work.function, validate(work.function, shape), work.parameters)


def _with_attributes_of(work: KernelWork, other: Shape) -> KernelWork:
    cluster = None if work.function.signature.required_cluster else other.cluster
    shape = work.shape._replace(cluster=cluster, cooperative=other.cooperative, attributes=other.attributes)
    return _reshaped(work, shape)


def change(node: Node, kind: NodeType, work: Work | None, executable: Executable | None = None) -> None:
    """A kernel node keeps its attributes."""
    require(node.type is kind, "the node is of another type")
    old = executable.step(node).work if executable else node.work
    if isinstance(work, KernelWork) and isinstance(old, KernelWork):
        work = _with_attributes_of(work, old.shape)
    if executable:
        executable.set_work(node, work)
        return
    for body in node.bodies:
        handles.forget(body)
    node.set_work(work)


def _declare_kind(kind: NodeType, name: str, getter: str, setter: str = "", settable_in_graph: bool = True) -> None:
    codec = CODECS[kind]

    def export(call: str) -> Callable[[Function], Function]:
        if kind is NodeType.MEMORY_OPERATIONS:
            return driver.entry(f"cu{call}")
        return in_both(call, *(("", "_v2") if kind is NodeType.KERNEL else ()), traced="Add" in call)

    @export(f"GraphAdd{name}Node")
    def add(
        thread: Thread, created: Out[Pointer], graph: GraphHandle, listed: Ref[Pointer], count: Size, given: Pointer
    ) -> None:
        dependencies = dependencies_of(listed, count)
        created.set(node_handle(graph.add(kind, codec.read(thread, given), dependencies)))

    def get(thread: Thread, node: NodeHandle, parameters: Pointer) -> None:
        require(node.type is kind, "the node is of another type")
        key = thread.binding.name
        if key not in node.descriptions:
            node.descriptions[key] = codec.describe(thread, node)
        thread.client.write(parameters, node.descriptions[key])

    def set_in_graph(thread: Thread, node: NodeHandle, given: Pointer) -> None:
        change(node, kind, codec.read(thread, given))

    def set_in_executable(thread: Thread, executable: ExecutableHandle, node: NodeHandle, given: Pointer) -> None:
        change(node, kind, codec.read(thread, given), executable)

    if getter:
        export(f"Graph{name}Node{getter}")(get)
    if setter:
        export(f"GraphExec{name}Node{setter}")(set_in_executable)
    if setter and settable_in_graph:
        export(f"Graph{name}Node{setter}")(set_in_graph)


_declare_kind(NodeType.KERNEL, "Kernel", "GetParams", "SetParams")
_declare_kind(NodeType.COPY, "Memcpy", "GetParams", "SetParams")
_declare_kind(NodeType.FILL, "Memset", "GetParams", "SetParams")
_declare_kind(NodeType.HOST, "Host", "GetParams", "SetParams")
_declare_kind(NodeType.CHILD, "ChildGraph", "GetGraph", "SetParams", settable_in_graph=False)
_declare_kind(NodeType.EMPTY, "Empty", "")
_declare_kind(NodeType.WAIT_EVENT, "EventWait", "GetEvent", "SetEvent")
_declare_kind(NodeType.RECORD_EVENT, "EventRecord", "GetEvent", "SetEvent")
_declare_kind(NodeType.ALLOCATE, "MemAlloc", "GetParams")
_declare_kind(NodeType.FREE, "MemFree", "GetParams")
_declare_kind(NodeType.MEMORY_OPERATIONS, "BatchMemOp", "", "SetParams")


def _read_any(thread: Thread, address: int, changing: bool = False) -> tuple[NodeType, Work | None]:
    """Reads a cudaGraphNodeParams."""
    number = thread.reference(Int, address).get()
    require(0 <= number <= max(NodeType), f"there is no node type {number}")
    if number not in set(NodeType):
        raise Unsupported("nodes for external semaphores are not supported.")
    kind, member = NodeType(number), address + UNION_OFFSET
    require(not (changing and kind in FIXED_TYPES), "the parameters of such a node cannot be changed")
    given = thread.client.read_pointer(member) if kind in GIVEN_BY_VALUE else member
    if kind is NodeType.CHILD and not changing and thread.reference(Int, member + 8).get() == MOVE_OWNERSHIP:
        require(not handles.graphs.get(given).parent, "the graph belongs to another node")
        return kind, Nested(thread.site, handles.graphs.get(given))
    return kind, CODECS[kind].read(thread, given + (COPY_OFFSET if kind is NodeType.COPY else 0))


@with_edge_data("GraphAddNode")
def add_any(
    thread: Thread,
    created: Out[Pointer],
    graph: GraphHandle,
    listed: Ref[Pointer],
    edges: Ref[ULong],
    count: Size,
    given: Pointer,
) -> None:
    dependencies = dependencies_of(listed, count, edges)
    created.set(node_handle(graph.add(*_read_any(thread, given), dependencies)))


@without_edge_data("GraphAddNode")
def add_any_plainly(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, listed: Ref[Pointer], count: Size, given: Pointer
) -> None:
    add_any(thread, created, graph, listed, handles.null(thread), count, given)


@in_both("GraphNodeSetParams")
def set_any(thread: Thread, node: NodeHandle, given: Pointer) -> None:
    change(node, *_read_any(thread, given, changing=True))


@in_both("GraphExecNodeSetParams")
def set_any_in_executable(thread: Thread, executable: ExecutableHandle, node: NodeHandle, given: Pointer) -> None:
    change(node, *_read_any(thread, given, changing=True), executable)


def _linear_copy(thread: Thread, destination: int, source: int, size: int, fourth: int, fifth: int) -> Copy | None:
    """The calls for symbols end with an offset and a direction; the others with just the direction."""
    name = thread.binding.name
    if name.endswith("1D"):
        return copies.make_copy(thread, Region(destination), Region(source), Extent(size), fourth & 0xFFFFFFFF)
    to_symbol = name.endswith("ToSymbol")
    symbol, other = (destination, source) if to_symbol else (source, destination)
    return copies.symbol_copy(thread, find_variable(thread, symbol), other, size, fourth, fifth, to_symbol)


def _linear_forms(name: str) -> list[str]:
    return [name + form for form in ("1D", "ToSymbol", "FromSymbol")]


@runtime.entry(*_linear_forms("cudaGraphAddMemcpyNode"), traced=True)
def add_linear_copy(
    thread: Thread,
    created: Out[Pointer],
    graph: GraphHandle,
    listed: Ref[Pointer],
    count: Size,
    destination: Pointer,
    source: Pointer,
    size: Size,
    fourth: Size,
    fifth: Int,
) -> None:
    work = _linear_copy(thread, destination, source, size, fourth, fifth)
    require(work, "there is nothing to copy")
    created.set(node_handle(graph.add(NodeType.COPY, work, dependencies_of(listed, count))))


@runtime.entry(*_linear_forms("cudaGraphMemcpyNodeSetParams"))
def set_linear_copy(
    thread: Thread, node: NodeHandle, destination: Pointer, source: Pointer, size: Size, fourth: Size, fifth: Int
) -> None:
    change(node, NodeType.COPY, _linear_copy(thread, destination, source, size, fourth, fifth))


@runtime.entry(*_linear_forms("cudaGraphExecMemcpyNodeSetParams"))
def set_linear_copy_in_executable(
    thread: Thread,
    executable: ExecutableHandle,
    node: NodeHandle,
    destination: Pointer,
    source: Pointer,
    size: Size,
    fourth: Size,
    fifth: Int,
) -> None:
    change(node, NodeType.COPY, _linear_copy(thread, destination, source, size, fourth, fifth), executable)


def _kernel_of(node: Node) -> KernelWork:
    require(node.type is NodeType.KERNEL, "the node is of another type")
    return work_of(node, KernelWork)


@in_both("GraphKernelNodeGetAttribute")
def kernel_attribute(thread: Thread, node: NodeHandle, attribute: NodeAttribute, value: Pointer) -> None:
    shape = _kernel_of(node).shape
    values = {
        **(shape.attributes or {}),
        LaunchAttributeId.COOPERATIVE: struct.pack("i", shape.cooperative),
        LaunchAttributeId.CLUSTER_DIMENSION: struct.pack("3I", *shape.cluster or (0, 0, 0)),
    }
    thread.client.write(value, values.get(attribute.number, attribute.default))


@in_both("GraphKernelNodeSetAttribute")
def set_kernel_attribute(thread: Thread, node: NodeHandle, attribute: NodeAttribute, value: Pointer) -> None:
    work = _kernel_of(node)
    node.set_work(_reshaped(work, with_attribute(work.shape, attribute.number, attribute.read(thread, value))))


@in_both("GraphKernelNodeCopyAttributes")
def copy_kernel_attributes(thread: Thread, destination: NodeHandle, source: NodeHandle) -> None:
    destination.set_work(_with_attributes_of(_kernel_of(destination), _kernel_of(source).shape))
