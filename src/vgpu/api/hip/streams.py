"""Streams, events, and memory that is allocated in stream order."""

from typing import Annotated

from vgpu.api.cuda import events, pools, streams
from vgpu.api.hip.library import hip
from vgpu.device.status import DeviceError, require
from vgpu.server.accepted import Flags
from vgpu.server.handles import find_stream
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref

LOWEST_PRIORITY, HIGHEST_PRIORITY = 1, -1
# These choose which caches an event flushes.
RELEASE_FLAGS = {
    1 << 29: "hipEventDisableSystemFence",
    1 << 30: "hipEventReleaseToDevice",
    1 << 31: "hipEventReleaseToSystem",
}

EventFlags = Annotated[int, Flags("event flags", events.EVENT_FLAGS | RELEASE_FLAGS)]

hip.share(streams.cudaStreamCreate, "hipStreamCreate")
hip.share(streams.cudaStreamCreateWithFlags, "hipStreamCreateWithFlags")
hip.share(streams.cudaStreamDestroy, "hipStreamDestroy")
hip.share(streams.cudaStreamSynchronize, "hipStreamSynchronize")
hip.share(streams.cudaStreamQuery, "hipStreamQuery")
hip.share(streams.cudaStreamWaitEvent, "hipStreamWaitEvent")
hip.share(streams.cudaStreamGetFlags, "hipStreamGetFlags")
hip.share(streams.cudaStreamGetPriority, "hipStreamGetPriority")
hip.share(streams.cudaStreamGetDevice, "hipStreamGetDevice")
hip.share(streams.cudaStreamGetId, "hipStreamGetId")
hip.share(streams.cudaStreamCopyAttributes, "hipStreamCopyAttributes")
hip.share(streams.cudaStreamAddCallback, "hipStreamAddCallback")
hip.share(streams.cudaLaunchHostFunc, "hipLaunchHostFunc")
hip.share(events.cudaEventCreate, "hipEventCreate")
hip.share(events.cudaEventDestroy, "hipEventDestroy")
hip.share(events.cudaEventRecord, "hipEventRecord")
hip.share(events.cudaEventRecordWithFlags, "hipEventRecordWithFlags")
hip.share(events.cudaEventQuery, "hipEventQuery")
hip.share(events.cudaEventSynchronize, "hipEventSynchronize")
hip.share(events.cudaEventElapsedTime, "hipEventElapsedTime")
hip.share(pools.cudaMallocAsync, "hipMallocAsync")
hip.share(pools.cudaMallocFromPoolAsync, "hipMallocFromPoolAsync")
hip.share(pools.cudaFreeAsync, "hipFreeAsync")
hip.share(pools.cudaDeviceGetDefaultMemPool, "hipDeviceGetDefaultMemPool")
hip.share(pools.cudaDeviceGetMemPool, "hipDeviceGetMemPool")
hip.share(pools.cudaDeviceSetMemPool, "hipDeviceSetMemPool")
hip.share(pools.cudaMemPoolCreate, "hipMemPoolCreate")
hip.share(pools.cudaMemPoolDestroy, "hipMemPoolDestroy")
hip.share(pools.cudaMemPoolTrimTo, "hipMemPoolTrimTo")
hip.share(pools.cudaMemPoolGetAttribute, "hipMemPoolGetAttribute")
hip.share(pools.cudaMemPoolSetAttribute, "hipMemPoolSetAttribute")
hip.share(pools.cudaMemPoolSetAccess, "hipMemPoolSetAccess")
hip.share(pools.cudaMemPoolGetAccess, "hipMemPoolGetAccess")


@hip.entry
def hipDeviceGetStreamPriorityRange(thread: Thread, lowest: Ref[Int], highest: Ref[Int]) -> None:
    thread.context.check()
    lowest.set_if_given(LOWEST_PRIORITY)
    highest.set_if_given(HIGHEST_PRIORITY)


@hip.entry
def hipStreamCreateWithPriority(
    thread: Thread, created: Out[Pointer], flags: streams.StreamFlags, priority: Int
) -> None:
    streams.cudaStreamCreateWithFlags(thread, created, flags)
    find_stream(thread, created.get()).priority = min(max(priority, HIGHEST_PRIORITY), LOWEST_PRIORITY)


@hip.entry
def hipGetStreamDeviceId(thread: Thread, stream: Pointer) -> Int:
    """It has no status to give, so a bad stream is -1."""
    try:
        return find_stream(thread, stream).context.gpu.ordinal
    except DeviceError:
        return -1


@hip.entry
def hipEventCreateWithFlags(thread: Thread, created: Out[Pointer], flags: EventFlags) -> None:
    require((flags & sum(RELEASE_FLAGS)).bit_count() <= 1, "the flags name several ways to release")
    events.cudaEventCreateWithFlags(thread, created, flags)
