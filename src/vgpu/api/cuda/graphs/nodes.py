"""Adding nodes, and reading and changing their parameters, in a graph or in an executable."""

from vgpu.api.cuda.driver.contexts import ContextOrCurrent
from vgpu.api.cuda.driver.library import called_driver, driver
from vgpu.api.cuda.graphs import handles
from vgpu.api.cuda.graphs.handles import (
    ExecutableHandle,
    GraphHandle,
    NodeHandle,
    dependencies_of,
    node_handle,
)
from vgpu.api.cuda.graphs.kernel_nodes import require_own_context, with_attributes_of
from vgpu.api.cuda.graphs.parameters import CODECS, FIRST_KERNEL_CODEC, Codec
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.executable import Executable
from vgpu.device.graphs.graph import MEMORY_TYPES, Nested, Node, NodeType, check_edge
from vgpu.device.status import Status, require
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.streams import Work
from vgpu.server.accepted import Choice
from vgpu.server.library import EntryPoint
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, ULong

UNION_OFFSET = COPY_OFFSET = 16  # in cudaGraphNodeParams, and in its member for copies
GIVEN_BY_VALUE = (NodeType.CHILD, NodeType.WAIT_EVENT, NodeType.RECORD_EVENT, NodeType.FREE)
FIXED_TYPES = (*MEMORY_TYPES, NodeType.CONDITIONAL)
WITH_CONTEXT = (NodeType.COPY, NodeType.FILL)  # the driver takes one; any context of a GPU can reach its memory here
GENERAL_BYTES = 256
MEMBER_BYTES = {  # of its union, in the runtime and in the driver
    NodeType.KERNEL: (56, 72),
    NodeType.COPY: (176, 216),
    NodeType.FILL: (40, 48),
    NodeType.EMPTY: (0, 0),
    NodeType.ALLOCATE: (120, 120),
    NodeType.MEMORY_OPERATIONS: (32, 32),
    NodeType.CONDITIONAL: (24, 32),
    **dict.fromkeys((NodeType.HOST, NodeType.CHILD), (16, 16)),
    **dict.fromkeys((NodeType.WAIT_EVENT, NodeType.RECORD_EVENT, NodeType.FREE), (8, 8)),
    **dict.fromkeys((NodeType.SIGNAL_SEMAPHORES, NodeType.WAIT_SEMAPHORES), (24, 24)),
}
NODE_TYPE = Choice("node type", {int(each): each for each in NodeType})
MOVES = Choice("ownership", {0: False, 1: True}, otherwise=0)


def change(thread: Thread, node: Node, kind: NodeType, work: Work | None, executable: Executable | None = None) -> None:
    """A kernel node keeps its attributes."""
    require(node.type is kind, "the node is of another type")
    old = executable.step(node).work if executable else node.work
    if isinstance(work, KernelWork) and isinstance(old, KernelWork):
        work = with_attributes_of(work, old, cluster=not executable)  # an executable keeps its own
    if executable:
        executable.set_work(node, work)
        return
    for body in node.bodies:
        handles.forget(thread, body)
    node.set_work(work)


def _declare_kind(kind: NodeType, name: str, getter: str, setter: str = "", settable_in_graph: bool = True) -> None:
    usual = CODECS[kind]

    def add(
        thread: Thread,
        created: Out[Pointer],
        graph: GraphHandle,
        listed: Ref[Pointer],
        count: Size,
        given: Pointer,
        *,
        codec: Codec = usual,
    ) -> None:
        dependencies = dependencies_of(thread, listed, count)
        created.set(node_handle(thread, graph.add(kind, codec.read(thread, given), dependencies)))

    def get(thread: Thread, node: NodeHandle, parameters: Pointer, *, codec: Codec = usual) -> None:
        require(node.type is kind, "the node is of another type")
        call = thread.site.call
        if call not in node.descriptions:
            node.descriptions[call] = codec.describe(thread, node)
        thread.client.write(parameters, node.descriptions[call])

    def set_in_graph(thread: Thread, node: NodeHandle, given: Pointer, *, codec: Codec = usual) -> None:
        change(thread, node, kind, codec.read(thread, given))

    def set_in_executable(
        thread: Thread, executable: ExecutableHandle, node: NodeHandle, given: Pointer, *, codec: Codec = usual
    ) -> None:
        change(thread, node, kind, codec.read(thread, given), executable)

    def add_in_context(
        thread: Thread,
        created: Out[Pointer],
        graph: GraphHandle,
        listed: Ref[Pointer],
        count: Size,
        given: Pointer,
        _context: ContextOrCurrent,
    ) -> None:
        add(thread, created, graph, listed, count, given)

    def set_in_context(
        thread: Thread, executable: ExecutableHandle, node: NodeHandle, given: Pointer, _context: ContextOrCurrent
    ) -> None:
        set_in_executable(thread, executable, node, given)

    def export(call: str, function: EntryPoint, in_context: EntryPoint | None = None, traced: bool = False) -> None:
        if kind is NodeType.MEMORY_OPERATIONS:  # which the runtime lacks
            driver.entry(f"cu{call}")(function)
            return
        runtime.entry(f"cuda{call}", traced=traced)(function)
        if kind is NodeType.KERNEL:
            driver.share(function, f"cu{call}", variant={"codec": FIRST_KERNEL_CODEC})
            driver.share(function, f"cu{call}_v2")
        elif kind in WITH_CONTEXT and in_context:
            driver.entry(f"cu{call}", traced=traced)(in_context)
        else:
            driver.share(function, f"cu{call}")

    export(f"GraphAdd{name}Node", add, add_in_context, traced=True)
    export(f"Graph{name}Node{getter}", get)
    if setter:
        export(f"GraphExec{name}Node{setter}", set_in_executable, set_in_context)
    if setter and settable_in_graph:
        export(f"Graph{name}Node{setter}", set_in_graph)


_declare_kind(NodeType.KERNEL, "Kernel", "GetParams", "SetParams")
_declare_kind(NodeType.COPY, "Memcpy", "GetParams", "SetParams")
_declare_kind(NodeType.FILL, "Memset", "GetParams", "SetParams")
_declare_kind(NodeType.HOST, "Host", "GetParams", "SetParams")
_declare_kind(NodeType.CHILD, "ChildGraph", "GetGraph", "SetParams", settable_in_graph=False)
_declare_kind(NodeType.WAIT_EVENT, "EventWait", "GetEvent", "SetEvent")
_declare_kind(NodeType.RECORD_EVENT, "EventRecord", "GetEvent", "SetEvent")
_declare_kind(NodeType.ALLOCATE, "MemAlloc", "GetParams")
_declare_kind(NodeType.FREE, "MemFree", "GetParams")
_declare_kind(NodeType.MEMORY_OPERATIONS, "BatchMemOp", "GetParams", "SetParams")


@runtime.entry("cudaGraphAddEmptyNode")
def add_empty(thread: Thread, created: Out[Pointer], graph: GraphHandle, listed: Ref[Pointer], count: Size) -> None:
    created.set(node_handle(thread, graph.add(NodeType.EMPTY, None, dependencies_of(thread, listed, count))))


def _type_at(thread: Thread, address: int) -> NodeType:
    """Of a cudaGraphNodeParams."""
    data = thread.client.read(address, GENERAL_BYTES)
    kind = NODE_TYPE(thread, int.from_bytes(data[:4], "little", signed=True))
    require(kind is not NodeType.MEMORY_OPERATIONS or called_driver(thread), "only the driver API has such nodes")
    if thread.on_nvidia:
        used = MEMBER_BYTES[kind][called_driver(thread)]
        reserved = data[4:UNION_OFFSET] + data[UNION_OFFSET + used :]
        flags = data[UNION_OFFSET : UNION_OFFSET + 8] if kind is NodeType.COPY else b""
        require(not any(reserved + flags), "the reserved and unused bytes of the parameters must be 0")
    return kind


def _work_at(thread: Thread, address: int, kind: NodeType) -> Work | None:
    member = address + UNION_OFFSET
    given = thread.client.read_pointer(member) if kind in GIVEN_BY_VALUE else member
    return CODECS[kind].read(thread, given + (COPY_OFFSET if kind is NodeType.COPY else 0))


def _new_work_at(thread: Thread, address: int, kind: NodeType) -> Work | None:
    member = address + UNION_OFFSET
    if kind is NodeType.CHILD and MOVES(thread, thread.reference(Int, member + 8).get()):
        moved = handles.graphs.find(thread, thread.client.read_pointer(member))
        require(not moved.parent, "the graph belongs to another node")
        return Nested(thread.site, moved)
    return _work_at(thread, address, kind)


def _change_any(thread: Thread, node: Node, address: int, executable: Executable | None) -> None:
    kind = _type_at(thread, address)
    require(node.type is kind, "the node is of another type")
    require(kind not in FIXED_TYPES, "the parameters of such a node cannot be changed", Status.NOT_SUPPORTED)
    change(thread, node, kind, _work_at(thread, address, kind), executable)


@runtime.entry("cudaGraphAddNode", versions=(13,))
@runtime.entry("cudaGraphAddNode_v2", versions=(12,))
def add_any(
    thread: Thread,
    created: Out[Pointer],
    graph: GraphHandle,
    listed: Ref[Pointer],
    edges: Ref[ULong],
    count: Size,
    given: Pointer,
) -> None:
    dependencies, kind = dependencies_of(thread, listed, count, edges), _type_at(thread, given)
    for earlier, edge in dependencies.items():
        check_edge(earlier.type, kind, edge)
    created.set(node_handle(thread, graph.add(kind, _new_work_at(thread, given, kind), dependencies)))


@runtime.entry("cudaGraphAddNode", versions=(11, 12))
def add_any_plainly(
    thread: Thread, created: Out[Pointer], graph: GraphHandle, listed: Ref[Pointer], count: Size, given: Pointer
) -> None:
    add_any(thread, created, graph, listed, handles.null(thread), count, given)


@runtime.entry("cudaGraphNodeSetParams")
def set_any(thread: Thread, node: NodeHandle, given: Pointer) -> None:
    _change_any(thread, node, given, None)


def _check_kernel_context(thread: Thread, address: int) -> None:
    """All that the forms of CUDA 13.4 add."""
    if _type_at(thread, address) is NodeType.KERNEL:
        require_own_context(thread, address + UNION_OFFSET)


@driver.entry
def cuGraphAddNode_v3(
    thread: Thread,
    created: Out[Pointer],
    graph: GraphHandle,
    listed: Ref[Pointer],
    edges: Ref[ULong],
    count: Size,
    given: Pointer,
) -> None:
    _check_kernel_context(thread, given)
    add_any(thread, created, graph, listed, edges, count, given)


@driver.entry
def cuGraphNodeSetParams_v2(thread: Thread, node: NodeHandle, given: Pointer) -> None:
    _check_kernel_context(thread, given)
    set_any(thread, node, given)


@runtime.entry("cudaGraphExecNodeSetParams")
def set_any_in_executable(thread: Thread, executable: ExecutableHandle, node: NodeHandle, given: Pointer) -> None:
    _change_any(thread, node, given, executable)


driver.share(add_empty, "cuGraphAddEmptyNode")
driver.share(add_any, "cuGraphAddNode_v2")
driver.share(add_any_plainly, "cuGraphAddNode")
driver.share(set_any, "cuGraphNodeSetParams")
driver.share(set_any_in_executable, "cuGraphExecNodeSetParams")
