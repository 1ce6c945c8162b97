"""Streams, their attributes, and host functions in them."""

import struct
from typing import Annotated

from vgpu.api.cuda.capturing import LiveStream, UncapturedStream
from vgpu.api.cuda.choices import NoFlags
from vgpu.api.cuda.events import External
from vgpu.api.cuda.launch_attributes import PRIORITY, StreamAttribute, clamped_priority
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import require
from vgpu.device.work.tasks import HostFunction
from vgpu.server.accepted import Choice, Flags
from vgpu.server.handles import EventHandle, find_stream, streams
from vgpu.server.launching import attributes_of_stream
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, UInt, ULong

NON_BLOCKING = 1

StreamFlags = Annotated[int, Flags("stream flags", {NON_BLOCKING: "cudaStreamNonBlocking"})]
# How the thread that runs host functions waits for the next one. That changes only how soon it starts.
HostTaskSync = Annotated[str, Choice("synchronization mode", {0: "blocking", 1: "spinning"})]


@runtime.entry
def cudaStreamCreateWithPriority(thread: Thread, created: Out[Pointer], flags: StreamFlags, priority: Int) -> None:
    stream = thread.context.create_stream(not flags, clamped_priority(priority))
    stream.handle = streams.add(thread, stream)
    created.set(stream.handle)


@runtime.entry
def cudaStreamCreateWithFlags(thread: Thread, created: Out[Pointer], flags: StreamFlags) -> None:
    cudaStreamCreateWithPriority(thread, created, flags, 0)


@runtime.entry
def cudaStreamCreate(thread: Thread, created: Out[Pointer]) -> None:
    cudaStreamCreateWithPriority(thread, created, 0, 0)


@runtime.entry
def cudaStreamDestroy(thread: Thread, handle: Pointer) -> None:
    stream = streams.remove(thread, handle)
    stream.close()
    stream.context.check()


@runtime.entry
def cudaStreamSynchronize(thread: Thread, stream: UncapturedStream) -> None:
    thread.system.guard_unsafe_call(thread.site)
    stream.synchronize(thread.site)


@runtime.entry
def cudaStreamQuery(thread: Thread, stream: UncapturedStream) -> None:
    thread.system.guard_unsafe_call(thread.site)
    stream.context.query(thread.site, stream.marks())


@runtime.entry
def cudaStreamWaitEvent(thread: Thread, stream: LiveStream, event: EventHandle, flags: External) -> None:
    event.hold(stream, thread.site, as_node=bool(flags))


@runtime.entry
def cudaStreamGetFlags(thread: Thread, stream: UncapturedStream, flags: Out[UInt]) -> None:
    flags.set(0 if stream.blocking else NON_BLOCKING)


@runtime.entry
def cudaStreamGetPriority(thread: Thread, stream: LiveStream, priority: Out[Int]) -> None:
    priority.set(stream.priority)


@runtime.entry
def cudaStreamGetId(thread: Thread, stream: UncapturedStream, serial: Out[ULong]) -> None:
    serial.set(stream.serial)


@runtime.entry
def cudaStreamGetDevice(thread: Thread, stream: UncapturedStream, ordinal: Out[Int]) -> None:
    ordinal.set(stream.context.gpu.ordinal)


@runtime.entry
def cudaStreamSetAttribute(thread: Thread, stream: LiveStream, attribute: StreamAttribute, value: Pointer) -> None:
    data = attribute.read(thread, value)
    if attribute is PRIORITY:
        stream.priority = clamped_priority(*struct.unpack("i", data))
    else:
        stream.attributes = {**stream.attributes, attribute.number: data}  # queued kernels keep the old ones
    thread.client.revoke_permits()


@runtime.entry
def cudaStreamGetAttribute(thread: Thread, stream: LiveStream, attribute: StreamAttribute, value: Pointer) -> None:
    thread.client.write(value, attributes_of_stream(stream).get(attribute.number, attribute.default))


@runtime.entry
def cudaStreamCopyAttributes(thread: Thread, destination: LiveStream, source: LiveStream) -> None:
    destination.attributes, destination.priority = source.attributes, source.priority
    thread.client.revoke_permits()


@runtime.entry
def cudaLaunchHostFunc(thread: Thread, stream: LiveStream, function: Pointer, data: Pointer) -> None:
    require(function, "the function is null")
    stream.submit(HostFunction(thread.site, function, data))


@runtime.entry
def cudaLaunchHostFunc_v2(
    thread: Thread, stream: LiveStream, function: Pointer, data: Pointer, _mode: HostTaskSync
) -> None:
    cudaLaunchHostFunc(thread, stream, function, data)


@runtime.entry
def cudaStreamAddCallback(thread: Thread, handle: Pointer, function: Pointer, data: Pointer, _flags: NoFlags) -> None:
    require(function, "the function is null")
    find_stream(thread, handle).submit(HostFunction(thread.site, function, data, handle))
