"""Makes the records of the work in streams, and of the host's waits for it."""

from __future__ import annotations

from collections.abc import Collection
from ctypes import Structure

from vgpu.api.cupti.abi import (
    NO_ID,
    Activity,
    CopyRecord,
    EventRecord,
    FillRecord,
    KernelRecord,
    PeerCopyRecord,
    WaitRecord,
)
from vgpu.api.cupti.numbering import context_id, id_of_handle
from vgpu.device.context import whole_context
from vgpu.device.host import Trait
from vgpu.device.memory import Kind
from vgpu.device.work.copies import Copy, Fill, Place
from vgpu.device.work.events import Record
from vgpu.device.work.kernels import KernelWork
from vgpu.device.work.streams import Stream, Work
from vgpu.server.handles import find_stream
from vgpu.server.thread import Thread

_DEVICE_MEMORY = 3
_MEMORY_KINDS = {None: 1, Kind.PINNED: 2, Kind.REGISTERED: 2, Kind.MANAGED: 5}
_COPY_KINDS = {(True, False): 1, (False, True): 2, (False, False): 8, (True, True): 9}  # from and to the host
_PEER_COPY = 10
_FEWEST_REGISTERS = 16  # that a card gives a thread
_COMPUTE_CHANNEL, _COPY_CHANNEL = 1, 2

# The calls that wait: the type of their record, and the places of their stream and their event among the arguments.
_WAITS = {
    f"{prefix}{name}": wait
    for prefix in ("cuda", "cu")
    for names, wait in {
        "EventSynchronize EventQuery": (1, None, 0),
        "StreamWaitEvent": (2, 0, 1),
        "StreamSynchronize StreamQuery": (3, 0, None),
        "DeviceSynchronize CtxSynchronize CtxSynchronize_v2": (4, None, None),
    }.items()
    for name in names.split()
}


def record_of(work: Work, stream: Stream, kinds: Collection[Activity], asynchronous: bool) -> Structure | None:
    """It lacks only what the call and the clock give. None if a card has no record of such work, or none is wanted."""
    record = _described(work, stream, kinds, asynchronous)
    if record is None or record.kind not in kinds:
        return None
    record.deviceId, record.contextId = stream.context.gpu.ordinal, context_id(stream.context)
    record.streamId = stream.serial
    return record


def _described(work: Work, stream: Stream, kinds: Collection[Activity], asynchronous: bool) -> Structure | None:
    kernel = Activity.CONCURRENT_KERNEL if Activity.CONCURRENT_KERNEL in kinds else Activity.KERNEL
    match work:
        case KernelWork():
            return _kernel(kernel, work)
        case Copy():
            return _copy(work, stream, asynchronous)
        case Fill():
            value, memory = int.from_bytes(work.pattern, "little"), _memory_kind(work.destination)
            return FillRecord(
                Activity.MEMSET,
                value,
                work.extent.size,
                flags=asynchronous,
                memoryKind=memory,
                channelType=_COPY_CHANNEL,
            )
        case Record(event=event):
            return EventRecord(Activity.CUDA_EVENT, eventId=id_of_handle(event.handle)) if event.handle else None
        case _ if Trait.COMPUTED_ON_HOST in work.site.traits and (work.computes or work.writes() is not None):
            return _launch(kernel, (1, 1, 1), (1, 1, 1))  # a card would run the vendor's kernels
    return None


def _launch(kind: Activity, grid: tuple[int, ...], block: tuple[int, ...]) -> KernelRecord:
    record = KernelRecord(kind, channelType=_COMPUTE_CHANNEL)
    record.gridX, record.gridY, record.gridZ = grid
    record.blockX, record.blockY, record.blockZ = block
    return record


def _kernel(kind: Activity, work: KernelWork) -> KernelRecord:
    function, shape = work.function, work.shape
    record = _launch(kind, shape.grid, shape.block)
    record.clusterX, record.clusterY, record.clusterZ = shape.cluster or (0, 0, 0)
    record.staticSharedMemory, record.dynamicSharedMemory = function.signature.shared_bytes, shape.dynamic_shared
    record.registersPerThread = max(function.resources.registers, _FEWEST_REGISTERS)
    record.localMemoryPerThread = function.resources.local_bytes
    record.launchType = shape.cooperative
    record.isDeviceLaunched = work.site.from_kernel
    return record


def _memory_kind(place: Place) -> int:
    return _MEMORY_KINDS.get(place.kind, _DEVICE_MEMORY)


def _copy(work: Copy, stream: Stream, asynchronous: bool) -> Structure:
    source, target = work.source, work.destination
    common = (_memory_kind(source), _memory_kind(target), asynchronous, work.extent.size)
    first, second = (stream.context.system.memory.find(place.region.address) for place in (source, target))
    if common[:2] == (_DEVICE_MEMORY,) * 2 and first and second and first.context.gpu is not second.context.gpu:
        record = PeerCopyRecord(Activity.MEMCPY2, _PEER_COPY, *common, channelType=_COPY_CHANNEL)
        record.srcDeviceId, record.srcContextId = first.context.gpu.ordinal, context_id(whole_context(first.context))
        record.dstDeviceId, record.dstContextId = second.context.gpu.ordinal, context_id(whole_context(second.context))
        return record
    direction = _COPY_KINDS[source.on_host, target.on_host]
    return CopyRecord(Activity.MEMCPY, direction, *common, channelType=_COPY_CHANNEL, copyCount=1)


def record_of_wait(thread: Thread, arguments: tuple[object, ...]) -> WaitRecord | None:
    """For the thread's call, which has succeeded."""
    if thread.binding.plain_name not in _WAITS or not thread.current:
        return None
    kind, stream_at, event_at = _WAITS[thread.binding.plain_name]
    handles = [each for each in arguments if isinstance(each, int)]
    record = WaitRecord(Activity.SYNCHRONIZATION, kind, contextId=context_id(thread.current))
    record.streamId = NO_ID if stream_at is None else find_stream(thread, handles[stream_at]).serial
    record.cudaEventId = NO_ID if event_at is None else id_of_handle(handles[event_at])
    return record
