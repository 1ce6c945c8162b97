"""Streams and events."""

from vgpu.api.cuda import events, streams
from vgpu.api.cuda.driver.library import driver
from vgpu.device.status import Status, require
from vgpu.server.handles import EventHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Float, Ref

driver.share(streams.cudaStreamCreateWithFlags, "cuStreamCreate")
driver.share(streams.cudaStreamCreateWithPriority, "cuStreamCreateWithPriority")
driver.share(streams.cudaStreamDestroy, "cuStreamDestroy", "cuStreamDestroy_v2")
driver.share(streams.cudaStreamSynchronize, "cuStreamSynchronize")
driver.share(streams.cudaStreamQuery, "cuStreamQuery")
driver.share(streams.cudaStreamWaitEvent, "cuStreamWaitEvent")
driver.share(streams.cudaStreamGetFlags, "cuStreamGetFlags")
driver.share(streams.cudaStreamGetPriority, "cuStreamGetPriority")
driver.share(streams.cudaStreamGetId, "cuStreamGetId")
driver.share(streams.cudaStreamGetDevice, "cuStreamGetDevice")
driver.share(streams.cudaStreamGetAttribute, "cuStreamGetAttribute")
driver.share(streams.cudaStreamSetAttribute, "cuStreamSetAttribute")
driver.share(streams.cudaStreamCopyAttributes, "cuStreamCopyAttributes")
driver.share(streams.cudaStreamAddCallback, "cuStreamAddCallback")
driver.share(streams.cudaLaunchHostFunc, "cuLaunchHostFunc")
driver.share(streams.cudaLaunchHostFunc_v2, "cuLaunchHostFunc_v2")
driver.share(events.cudaEventCreateWithFlags, "cuEventCreate")
driver.share(events.cudaEventDestroy, "cuEventDestroy", "cuEventDestroy_v2")
driver.share(events.cudaEventRecord, "cuEventRecord")
driver.share(events.cudaEventRecordWithFlags, "cuEventRecordWithFlags")
driver.share(events.cudaEventQuery, "cuEventQuery")
driver.share(events.cudaEventSynchronize, "cuEventSynchronize")


@driver.entry("cuEventElapsedTime", "cuEventElapsedTime_v2")
def cuEventElapsedTime(thread: Thread, milliseconds: Ref[Float], start: EventHandle, end: EventHandle) -> None:
    require(milliseconds, "the pointer for the result is null", Status.INVALID_HANDLE)
    milliseconds.set(end.milliseconds_since(start, thread.site))
