"""Streams and events."""

from vgpu.api.cuda import events, streams
from vgpu.api.cuda.driver.library import driver, share
from vgpu.device.status import Status, require
from vgpu.server.handles import EventHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Float, Ref

share(streams.cudaStreamCreateWithFlags, "cuStreamCreate")
share(streams.cudaStreamCreateWithPriority, "cuStreamCreateWithPriority")
share(streams.cudaStreamDestroy, "cuStreamDestroy", "cuStreamDestroy_v2")
share(streams.cudaStreamSynchronize, "cuStreamSynchronize")
share(streams.cudaStreamQuery, "cuStreamQuery")
share(streams.cudaStreamWaitEvent, "cuStreamWaitEvent")
share(streams.cudaStreamGetFlags, "cuStreamGetFlags")
share(streams.cudaStreamGetPriority, "cuStreamGetPriority")
share(streams.cudaStreamGetId, "cuStreamGetId")
share(streams.cudaStreamGetDevice, "cuStreamGetDevice")
share(streams.cudaStreamGetAttribute, "cuStreamGetAttribute")
share(streams.cudaStreamSetAttribute, "cuStreamSetAttribute")
share(streams.cudaStreamCopyAttributes, "cuStreamCopyAttributes")
share(streams.cudaStreamAddCallback, "cuStreamAddCallback")
share(streams.cudaLaunchHostFunc, "cuLaunchHostFunc")
share(streams.cudaLaunchHostFunc_v2, "cuLaunchHostFunc_v2")
share(events.cudaEventCreateWithFlags, "cuEventCreate")
share(events.cudaEventDestroy, "cuEventDestroy", "cuEventDestroy_v2")
share(events.cudaEventRecord, "cuEventRecord")
share(events.cudaEventRecordWithFlags, "cuEventRecordWithFlags")
share(events.cudaEventQuery, "cuEventQuery")
share(events.cudaEventSynchronize, "cuEventSynchronize")


@driver.entry("cuEventElapsedTime", "cuEventElapsedTime_v2")
def cuEventElapsedTime(thread: Thread, milliseconds: Ref[Float], start: EventHandle, end: EventHandle) -> None:
    require(milliseconds, "the pointer for the result is null", Status.INVALID_HANDLE)
    milliseconds.set(end.milliseconds_since(start, thread.site))
