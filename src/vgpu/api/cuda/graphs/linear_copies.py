"""The runtime's short forms of a copy node: between two pointers, and to or from a variable."""

from vgpu.api.cuda import copies
from vgpu.api.cuda.abi import Copy3D, Extent3D, PitchedPointer
from vgpu.api.cuda.copies import Way
from vgpu.api.cuda.graphs.copy_nodes import require_copy
from vgpu.api.cuda.graphs.handles import ExecutableHandle, GraphHandle, NodeHandle, dependencies_of, node_handle
from vgpu.api.cuda.graphs.nodes import change
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.graph import NodeType
from vgpu.device.status import require
from vgpu.device.work.copies import Copy
from vgpu.server.registry import find_variable
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Ref, Size


def _between(thread: Thread, to: int, source: int, size: int, direction: int) -> Copy:
    described = Copy3D(
        srcPtr=PitchedPointer(ptr=source),
        dstPtr=PitchedPointer(ptr=to),
        extent=Extent3D(width=size, height=1, depth=1),
        kind=direction,
    )
    return require_copy(copies.copy_3d(thread, described))


@runtime.entry(traced=True)
def cudaGraphAddMemcpyNode1D(
    thread: Thread,
    created: Out[Pointer],
    graph: GraphHandle,
    listed: Ref[Pointer],
    count: Size,
    to: Pointer,
    source: Pointer,
    size: Size,
    direction: Way,
) -> None:
    work = _between(thread, to, source, size, direction)
    created.set(node_handle(thread, graph.add(NodeType.COPY, work, dependencies_of(thread, listed, count))))


@runtime.entry
def cudaGraphMemcpyNodeSetParams1D(
    thread: Thread, node: NodeHandle, to: Pointer, source: Pointer, size: Size, direction: Way
) -> None:
    change(thread, node, NodeType.COPY, _between(thread, to, source, size, direction))


@runtime.entry
def cudaGraphExecMemcpyNodeSetParams1D(
    thread: Thread,
    executable: ExecutableHandle,
    node: NodeHandle,
    to: Pointer,
    source: Pointer,
    size: Size,
    direction: Way,
) -> None:
    change(thread, node, NodeType.COPY, _between(thread, to, source, size, direction), executable)


def _declare_for_symbols(suffix: str, to_symbol: bool) -> None:
    def work_for(thread: Thread, to: int, source: int, size: int, offset: int, direction: int) -> Copy:
        symbol, other = (to, source) if to_symbol else (source, to)
        variable = find_variable(thread, symbol)
        require(offset + size <= variable.size, "the copy passes the end of the symbol")
        return require_copy(copies.symbol_copy(thread, variable, other, size, offset, direction, to_symbol))

    @runtime.entry(f"cudaGraphAddMemcpyNode{suffix}", traced=True)
    def add(
        thread: Thread,
        created: Out[Pointer],
        graph: GraphHandle,
        listed: Ref[Pointer],
        count: Size,
        to: Pointer,
        source: Pointer,
        size: Size,
        offset: Size,
        direction: Way,
    ) -> None:
        work = work_for(thread, to, source, size, offset, direction)
        created.set(node_handle(thread, graph.add(NodeType.COPY, work, dependencies_of(thread, listed, count))))

    @runtime.entry(f"cudaGraphMemcpyNodeSetParams{suffix}")
    def set_in_graph(
        thread: Thread, node: NodeHandle, to: Pointer, source: Pointer, size: Size, offset: Size, direction: Way
    ) -> None:
        change(thread, node, NodeType.COPY, work_for(thread, to, source, size, offset, direction))

    @runtime.entry(f"cudaGraphExecMemcpyNodeSetParams{suffix}")
    def set_in_executable(
        thread: Thread,
        executable: ExecutableHandle,
        node: NodeHandle,
        to: Pointer,
        source: Pointer,
        size: Size,
        offset: Size,
        direction: Way,
    ) -> None:
        change(thread, node, NodeType.COPY, work_for(thread, to, source, size, offset, direction), executable)


_declare_for_symbols("ToSymbol", to_symbol=True)
_declare_for_symbols("FromSymbol", to_symbol=False)
