"""Turning the work that streams are given into a graph, and the rules that hold meanwhile."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from vgpu.device.graphs.edges import PLAIN_EDGE, PROGRAMMATIC_EDGE
from vgpu.device.graphs.graph import Dependencies, Graph, Node, NodeType
from vgpu.device.graphs.memory import BlockWork, free_work
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.copies import Copy, Fill
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId
from vgpu.device.work.memory_operations import MemoryOperations
from vgpu.device.work.streams import Stream, Work
from vgpu.device.work.tasks import HostFunction

if TYPE_CHECKING:
    from vgpu.device.gpu import Gpu
    from vgpu.device.host import CallSite

_NODE_TYPES: dict[type[Work], NodeType] = {
    Copy: NodeType.COPY,
    Fill: NodeType.FILL,
    HostFunction: NodeType.HOST,
    MemoryOperations: NodeType.MEMORY_OPERATIONS,
}


class Mode(enum.IntEnum):
    GLOBAL = 0
    THREAD_LOCAL = 1
    RELAXED = 2


class Point(NamedTuple):
    """The nodes that a stream had reached when an event was recorded in it."""

    capture: Capture
    nodes: Dependencies

    def join(self, stream: Stream) -> None:
        self.capture.join(stream, self.nodes)

    def require_active(self) -> None:
        self.capture.require_active()


class Capture:
    def __init__(self, stream: Stream, site: CallSite, mode: Mode, graph: Graph, start: Dependencies) -> None:
        unsupported = Status.CAPTURE_UNSUPPORTED
        if not stream.capture:
            stream.check_capture()
        require(stream is not stream.context.legacy_stream, "the legacy stream cannot be captured", unsupported)
        require(not stream.capture and not graph.is_being_captured, "a capture has begun already", Status.ILLEGAL_STATE)
        require(all(node in graph.nodes for node in start), "a dependency is a node of another graph")
        self.origin = stream
        self.thread = site.thread
        self.mode = mode
        self.graph = graph
        self.serial = next(stream.context.system.capture_serials)
        self.failure = ""  # why it was invalidated
        self.frontiers: dict[Stream, Dependencies] = {}  # what the next node of each stream will depend on
        self._system = stream.context.system
        self._system.captures.append(self)
        graph.is_being_captured = True
        self._include(stream, start)

    def _include(self, stream: Stream, nodes: Dependencies) -> None:
        self.frontiers[stream] = {**self.frontiers.get(stream, {}), **nodes}
        stream.capture = self
        self._system.host.revoke_permits()

    def check(self) -> None:
        require(not self.failure, f"the capture has failed: {self.failure}", Status.CAPTURE_INVALIDATED)

    def refuse(self, reason: str, status: Status = Status.CAPTURE_UNSUPPORTED) -> NoReturn:
        self.failure = self.failure or reason
        raise DeviceError(status, reason)

    def add(self, stream: Stream, work: Work) -> None:
        if isinstance(work, HostFunction) and work.stream_handle is not None:
            self.refuse("stream callbacks cannot be captured; host functions can")
        if isinstance(work, KernelWork):
            work.captured_pieces = self._system.memory.pieces.table()
        kind = next((kind for made, kind in _NODE_TYPES.items() if isinstance(work, made)), NodeType.KERNEL)
        self.add_node(stream, kind, work)

    def add_node(self, stream: Stream, kind: NodeType, work: Work) -> Node:
        self.check()
        earlier = self.frontiers[stream]
        if isinstance(work, KernelWork) and work.shape.attribute(LaunchAttributeId.PROGRAMMATIC_STREAM_SERIALIZATION):
            earlier = {
                node: PROGRAMMATIC_EDGE if node.type is NodeType.KERNEL and edge == PLAIN_EDGE else edge
                for node, edge in earlier.items()
            }
        node = self.graph.add(kind, work, earlier)
        self.frontiers[stream] = {node: PLAIN_EDGE}
        return node

    def add_event_node(self, stream: Stream, work: Work, waits: bool) -> None:
        self.add_node(stream, NodeType.WAIT_EVENT if waits else NodeType.RECORD_EVENT, work)

    def allocate(self, stream: Stream, site: CallSite, gpu: Gpu, size: int) -> int:
        self.check()
        block = self._system.graph_memory[gpu].create(size, site)
        self.add_node(stream, NodeType.ALLOCATE, BlockWork(site, block))
        return block.allocation.address

    def free(self, stream: Stream, site: CallSite, address: int) -> None:
        self.add_node(stream, NodeType.FREE, free_work(self._system, site, address))

    def point(self, stream: Stream, edge: int = PLAIN_EDGE) -> Point:
        self.check()
        return Point(self, {node: edge or own for node, own in self.frontiers[stream].items()})

    def require_active(self) -> None:
        require(self in self._system.captures, "the event was last recorded in a capture, which has ended")

    def join(self, stream: Stream, nodes: Dependencies) -> None:
        """Makes a stream wait for a point of this capture, which it thereby becomes part of."""
        self.require_active()
        self.check()
        if stream is stream.context.legacy_stream:
            self.refuse("the legacy stream cannot join a capture", Status.CAPTURE_IMPLICIT)
        if stream.capture and stream.capture is not self:
            stream.capture.failure = "it waited for an event of another capture"
            self.refuse("two captures cannot be merged", Status.CAPTURE_MERGE)
        self._include(stream, nodes)

    def set_frontier(self, stream: Stream, nodes: Dependencies, replace: bool) -> None:
        self.check()
        require(all(node in self.graph.nodes for node in nodes), "a dependency is a node of another graph")
        self.frontiers[stream] = nodes if replace else {**self.frontiers[stream], **nodes}

    def end(self, stream: Stream, site: CallSite) -> Graph:
        if stream is not self.origin:
            self.refuse("the capture began in another stream", Status.CAPTURE_UNMATCHED)
        joined = self._all_joined()
        self.abandon()
        same_thread = self.mode is Mode.RELAXED or site.thread == self.thread
        require(same_thread, "the capture began on another thread", Status.CAPTURE_WRONG_THREAD)
        self.check()
        require(joined, "a stream's work was not joined back into the first stream", Status.CAPTURE_UNJOINED)
        return self.graph

    def abandon(self) -> None:
        for member in self.frontiers:
            member.capture = None
        self.graph.is_being_captured = False
        self._system.captures.remove(self)

    def _all_joined(self) -> bool:
        reached, pending = set(), list(self.frontiers[self.origin])
        while pending:
            if (node := pending.pop()) not in reached:
                reached.add(node)
                pending += node.dependencies
        return all(node in reached for frontier in self.frontiers.values() for node in frontier)

    def guard_unsafe_call(self, site: CallSite) -> None:
        """Refuses a call that a replay of the graph would leave out, if the modes say so."""
        thread_mode = self._system.capture_modes.get(site.thread, Mode.GLOBAL)
        if site.thread == self.thread:
            forbidden = Mode.RELAXED not in (self.mode, thread_mode)
        else:
            forbidden = self.mode == thread_mode == Mode.GLOBAL
        if forbidden:
            self.refuse(f"{site.call} is not allowed while a stream is being captured")


def capture_of(stream: Stream) -> Capture:
    if not isinstance(stream.capture, Capture):
        raise DeviceError(Status.ILLEGAL_STATE, "the stream is not being captured")
    return stream.capture
