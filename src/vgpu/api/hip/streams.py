"""Streams, events, and memory that is allocated in stream order."""

from typing import Annotated

import vgpu.api.cuda.pools  # noqa: F401
from vgpu.api.cuda import events, streams
from vgpu.api.hip.library import borrow, hip
from vgpu.device.status import require
from vgpu.server.accepted import Flags
from vgpu.server.handles import StreamHandle, find_stream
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

borrow(
    """
    StreamCreate StreamCreateWithFlags StreamDestroy StreamSynchronize StreamQuery StreamWaitEvent StreamGetFlags
    StreamGetPriority StreamGetDevice StreamAddCallback LaunchHostFunc EventCreate EventDestroy EventRecord
    EventRecordWithFlags EventQuery EventSynchronize EventElapsedTime MallocAsync MallocFromPoolAsync FreeAsync
    DeviceGetDefaultMemPool DeviceGetMemPool DeviceSetMemPool MemPoolCreate MemPoolDestroy MemPoolTrimTo
    MemPoolGetAttribute MemPoolSetAttribute MemPoolSetAccess MemPoolGetAccess
    """
)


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
def hipGetStreamDeviceId(thread: Thread, stream: StreamHandle) -> Int:
    return stream.context.gpu.ordinal


@hip.entry
def hipEventCreateWithFlags(thread: Thread, created: Out[Pointer], flags: EventFlags) -> None:
    require((flags & sum(RELEASE_FLAGS)).bit_count() <= 1, "the flags name several ways to release")
    events.cudaEventCreateWithFlags(thread, created, flags)
