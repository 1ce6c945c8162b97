"""Stream capture."""

import struct
from collections.abc import Iterable
from typing import Annotated

from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.graphs import handles
from vgpu.api.cuda.graphs.handles import (
    GraphHandle,
    frontier_of,
    null,
)
from vgpu.api.cuda.runtime import runtime
from vgpu.device.graphs.capture import Capture, Mode, capture_of
from vgpu.device.graphs.graph import Graph
from vgpu.device.status import Status, require
from vgpu.device.work.streams import Stream
from vgpu.server.accepted import Choice, Flags
from vgpu.server.handles import StreamHandle
from vgpu.server.state import PerThread
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, ULong

NOT_CAPTURING, ACTIVE, INVALIDATED = range(3)

MODES = {int(each): each for each in Mode}
CaptureMode = Annotated[Mode, Choice("capture mode", MODES)]
THREAD_MODE = Choice("capture mode", MODES, otherwise=Mode.GLOBAL)
Replace = Annotated[int, Flags("flags", {1: "cudaStreamSetCaptureDependencies"})]

_heap_arrays: PerThread[dict[tuple[str, int], int]] = PerThread(dict)  # addresses, by purpose and stream


@runtime.entry("cudaStreamBeginCapture")
def begin_capture(thread: Thread, stream: StreamHandle, mode: CaptureMode) -> None:
    Capture(stream, thread.site, mode, Graph(), {})


@runtime.entry("cudaStreamBeginCaptureToGraph")
def begin_capture_to_graph(
    thread: Thread,
    stream: StreamHandle,
    graph: GraphHandle,
    listed: Ref[Pointer],
    edges: Ref[ULong],
    count: Size,
    mode: CaptureMode,
) -> None:
    Capture(stream, thread.site, mode, graph, frontier_of(thread, listed, count, edges))


@runtime.entry("cudaStreamEndCapture")
def end_capture(thread: Thread, stream: StreamHandle, graph: Ref[Pointer]) -> None:
    graph.set_if_given(0)
    graph.set_if_given(handles.graph_handle(thread, capture_of(stream).end(stream, thread.site)))


@runtime.entry("cudaThreadExchangeStreamCaptureMode")
def exchange_mode(thread: Thread, mode: Out[Int]) -> None:
    modes, wanted = thread.system.capture_modes, THREAD_MODE(thread, mode.get())
    mode.set(modes.get(thread.number, Mode.GLOBAL))
    modes[thread.number] = wanted


@runtime.entry("cudaStreamIsCapturing")
def is_capturing(thread: Thread, stream: StreamHandle, status: Out[Int]) -> None:
    context = stream.context
    implied = stream is context.legacy_stream and any(other.blocking and other.capture for other in context.streams)
    require(not implied, "a stream that the legacy stream waits for is being captured", Status.CAPTURE_IMPLICIT)
    status.set(NOT_CAPTURING if not stream.capture else INVALIDATED if stream.capture.failure else ACTIVE)


def _on_heap(thread: Thread, stream: Stream, purpose: str, values: Iterable[int]) -> int:
    """An array on the program's heap, which lasts until the thread next asks the same of the stream."""
    data, key = b"".join(struct.pack("<Q", value) for value in values), (purpose, stream.serial)
    arrays = _heap_arrays.of(thread)
    thread.client.call("free", arrays.get(key, 0))
    arrays[key] = thread.client.allocate(data) if data else 0
    return arrays[key]


@runtime.entry("cudaStreamGetCaptureInfo", versions=(13,))
@runtime.entry("cudaStreamGetCaptureInfo_v3", versions=(12,))
def capture_info(
    thread: Thread,
    stream: StreamHandle,
    status: Out[Int],
    serial: Ref[ULong],
    graph: Ref[Pointer],
    listed: Ref[Pointer],
    edges: Ref[Pointer],
    count: Ref[Size],
) -> None:
    is_capturing(thread, stream, status)
    if not stream.capture or stream.capture.failure:
        return
    capture = capture_of(stream)
    require(listed or not edges, "edges cannot be had without their nodes")
    frontier = capture.frontiers[stream]
    serial.set_if_given(capture.serial)
    graph.set_if_given(handles.graph_handle(thread, capture.graph))
    count.set_if_given(len(frontier))
    if listed:
        listed.set(_on_heap(thread, stream, "dependencies", [handles.node_handle(thread, node) for node in frontier]))
    if edges:
        edges.set(_on_heap(thread, stream, "edges", frontier.values()))
    elif listed:
        handles.require_plain(frontier.values())


@runtime.entry("cudaStreamGetCaptureInfo_v2", versions=(11, 12))
def capture_info_without_edges(
    thread: Thread,
    stream: StreamHandle,
    status: Out[Int],
    serial: Ref[ULong],
    graph: Ref[Pointer],
    listed: Ref[Pointer],
    count: Ref[Size],
) -> None:
    capture_info(thread, stream, status, serial, graph, listed, null(thread), count)


@runtime.entry("cudaStreamGetCaptureInfo", versions=(11, 12))
def capture_serial(thread: Thread, stream: StreamHandle, status: Out[Int], serial: Ref[ULong]) -> None:
    capture_info_without_edges(thread, stream, status, serial, null(thread), null(thread), null(thread))


@runtime.entry("cudaStreamUpdateCaptureDependencies", versions=(13,))
@runtime.entry("cudaStreamUpdateCaptureDependencies_v2", versions=(12,))
def update_dependencies(
    thread: Thread, stream: StreamHandle, listed: Ref[Pointer], edges: Ref[ULong], count: Size, replace: Replace
) -> None:
    capture_of(stream).set_frontier(stream, frontier_of(thread, listed, count, edges), bool(replace))


@runtime.entry("cudaStreamUpdateCaptureDependencies", versions=(11, 12))
def update_plain_dependencies(
    thread: Thread, stream: StreamHandle, listed: Ref[Pointer], count: Size, flags: Replace
) -> None:
    update_dependencies(thread, stream, listed, null(thread), count, flags)


driver.share(begin_capture, "cuStreamBeginCapture_v2")
driver.share(begin_capture_to_graph, "cuStreamBeginCaptureToGraph")
driver.share(end_capture, "cuStreamEndCapture")
driver.share(exchange_mode, "cuThreadExchangeStreamCaptureMode")
driver.share(is_capturing, "cuStreamIsCapturing")
driver.share(capture_info, "cuStreamGetCaptureInfo_v3")
driver.share(capture_info_without_edges, "cuStreamGetCaptureInfo_v2")
driver.share(capture_serial, "cuStreamGetCaptureInfo")
driver.share(update_dependencies, "cuStreamUpdateCaptureDependencies_v2")
driver.share(update_plain_dependencies, "cuStreamUpdateCaptureDependencies")
