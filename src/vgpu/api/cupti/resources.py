"""Tells a subscriber of the contexts, streams and graphs that the program makes and destroys."""

from __future__ import annotations

import ctypes
import enum
import itertools
import threading
from collections.abc import Iterator
from typing import NamedTuple, TypeVar

from vgpu.api.cuda.driver.contexts import context_handle
from vgpu.api.cuda.graphs.handles import executables, graph_handle, graphs, node_handle, nodes
from vgpu.api.cupti.abi import Domain, GraphData, ResourceData
from vgpu.api.cupti.subscriber import Subscriber
from vgpu.device.context import Context
from vgpu.device.graphs.graph import Node
from vgpu.device.work.streams import Stream
from vgpu.server.handles import streams
from vgpu.server.thread import Thread

T = TypeVar("T")


class Change(enum.IntEnum):
    CONTEXT_CREATED = 1
    CONTEXT_DESTROY_STARTING = 2
    STREAM_CREATED = 3
    STREAM_DESTROY_STARTING = 4
    GRAPH_CREATED = 9
    GRAPH_DESTROY_STARTING = 10
    GRAPH_CLONED = 11
    GRAPHNODE_CREATED = 13
    GRAPHEXEC_CREATED = 18
    GRAPHEXEC_DESTROY_STARTING = 19
    GRAPHNODE_CLONED = 20


class _News(NamedTuple):
    change: Change
    stream: int = 0
    graph: GraphData | None = None
    context: Context | None = None  # unless it is the current one


# The calls that destroy their first argument.
_DESTROYERS = {
    **dict.fromkeys(("cudaStreamDestroy", "cuStreamDestroy_v2"), Change.STREAM_DESTROY_STARTING),
    **dict.fromkeys(("cudaGraphDestroy", "cuGraphDestroy"), Change.GRAPH_DESTROY_STARTING),
    **dict.fromkeys(("cudaGraphExecDestroy", "cuGraphExecDestroy"), Change.GRAPHEXEC_DESTROY_STARTING),
}


class Resources:
    """What is new shows in its handle, since handles only grow."""

    def __init__(self, thread: Thread, subscriber: Subscriber) -> None:
        self._subscriber = subscriber
        self._lock = threading.Lock()
        self._newest = 0
        self._contexts: set[Stream] = set()  # by their legacy streams, which a reset replaces
        self._news(thread)

    def before_call(self, thread: Thread, arguments: tuple[object, ...]) -> None:
        match _DESTROYERS.get(thread.binding.plain_name), arguments:
            case Change.STREAM_DESTROY_STARTING as change, (int(stream),) if stream in streams.of(thread):
                self._tell(thread, _News(change, stream))
            case Change.GRAPH_DESTROY_STARTING as change, (graph,) if graph in graphs.of(thread):
                self._tell(thread, _News(change, graph=GraphData(graph)))
            case Change.GRAPHEXEC_DESTROY_STARTING as change, (executable,) if executable in executables.of(thread):
                self._tell(thread, _News(change, graph=GraphData(graphExec=executable)))

    def after_call(self, thread: Thread) -> None:
        for news in self._news(thread):
            self._tell(thread, news)

    def context_ending(self, thread: Thread, context: Context) -> None:
        self._tell(thread, _News(Change.CONTEXT_DESTROY_STARTING, context=context))

    def _news(self, thread: Thread) -> list[_News]:
        with self._lock:
            news = [*self._new_contexts(thread), *self._new_handles(thread)]
            self._newest = thread.session.new_handle()
            return news

    def _new_contexts(self, thread: Thread) -> Iterator[_News]:
        for context in list(thread.session.started.contexts) if thread.session.started else ():
            if context.legacy_stream not in self._contexts:
                self._contexts.add(context.legacy_stream)
                yield _News(Change.CONTEXT_CREATED, context=context)

    def _added(self, table: dict[int, T]) -> list[tuple[int, T]]:
        return list(itertools.takewhile(lambda item: item[0] > self._newest, reversed(table.copy().items())))[::-1]

    def _new_handles(self, thread: Thread) -> Iterator[_News]:
        new_nodes = self._added(nodes.of(thread))
        for handle, _ in self._added(streams.of(thread)):
            yield _News(Change.STREAM_CREATED, handle)
        for handle, graph in self._added(graphs.of(thread)):
            yield _News(Change.GRAPH_CREATED, graph=GraphData(handle))
            for node in [node for node in graph.nodes if not node.handle]:
                yield from _of_node(thread, node)
            if graph.original:
                yield _News(Change.GRAPH_CLONED, graph=GraphData(handle, graph.original.handle))
        for _, node in new_nodes:
            yield from _of_node(thread, node)
        for handle, executable in self._added(executables.of(thread)):
            yield _News(Change.GRAPHEXEC_CREATED, graph=GraphData(executable.graph.handle, graphExec=handle))

    def _tell(self, thread: Thread, news: _News) -> None:
        if (Domain.RESOURCE, news.change) not in self._subscriber.enabled:
            return
        size = ctypes.sizeof(ResourceData)
        address = thread.client.allocate(bytes(size) + bytes(news.graph or GraphData()))
        data = ResourceData(context_handle(thread, news.context or thread.current), news.stream)
        data.resourceDescriptor = address + size if news.graph else 0
        thread.client.write(address, bytes(data))
        self._subscriber.tell(thread, Domain.RESOURCE, news.change, address)
        thread.client.call("free", address)


def _of_node(thread: Thread, node: Node) -> Iterator[_News]:
    graph, handle = graph_handle(thread, node.graph), node_handle(thread, node)
    yield _News(Change.GRAPHNODE_CREATED, graph=GraphData(graph, 0, handle, 0, node.type))
    if original := node.original:
        data = GraphData(graph, original.graph.handle, handle, original.handle, node.type)
        yield _News(Change.GRAPHNODE_CLONED, graph=data)
