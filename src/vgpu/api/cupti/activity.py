"""CUPTI's activity interface: records of calls and of work, which the program collects in buffers."""

import ctypes
from typing import Annotated

from vgpu.api.cupti.abi import RECORDS, Activity, Domain
from vgpu.api.cupti.buffers import Clock
from vgpu.api.cupti.library import Result, cupti, listed
from vgpu.api.cupti.numbering import NAMES
from vgpu.api.cupti.tracer import CALL_KINDS, external_ids, tracers
from vgpu.device.status import LibraryError, require
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Byte, Out, Pointer, Ref, Size, UInt, ULong

_KINDS = dict(enumerate(listed("kinds.txt"), 1))
_OTHER_KINDS = {number: name for number, name in _KINDS.items() if name not in Activity.__members__}
Kind = Annotated[Activity, Choice("kind of activity", numbers(Activity), _OTHER_KINDS, Result.NOT_COMPATIBLE)]
KindToDisable = Annotated[int, Choice("kind of activity", numbers(_KINDS), status=Result.NOT_COMPATIBLE)]
ExternalKind = Annotated[int, Choice("kind of external id", numbers(range(1, 6)))]
Flush = Annotated[int, Flags("flags of a flush", {1: "CUPTI_ACTIVITY_FLAG_FLUSH_FORCED"}, others_ignored=True)]
Attribute = Annotated[int, Choice("attribute", numbers(range(11)))]
ThreadIdFunction = Annotated[str, Choice("type of thread id", {0: "pthread_self", 1: "gettid"})]


@cupti.entry
def cuptiActivityRegisterCallbacks(thread: Thread, request: Pointer, complete: Pointer) -> None:
    require(request and complete, "a function is null")
    buffers = tracers.of(thread).buffers
    buffers.request, buffers.complete = request, complete


@cupti.entry
def cuptiActivityEnable(thread: Thread, kind: Kind) -> None:
    tracer = tracers.of(thread)
    tracer.kinds |= {kind}
    tracer.left_out = {call for call in tracer.left_out if CALL_KINDS[call[0]] != kind}
    tracer.attach_if_needed(thread)


@cupti.entry
def cuptiActivityDisable(thread: Thread, kind: KindToDisable) -> None:
    tracer = tracers.of(thread)
    tracer.kinds -= {kind}
    tracer.attach_if_needed(thread)


@cupti.entry("cuptiActivityEnableRuntimeApi", variant={"domain": Domain.RUNTIME_API})
@cupti.entry("cuptiActivityEnableDriverApi", variant={"domain": Domain.DRIVER_API})
def enable_one_call(thread: Thread, number: UInt, enable: Byte, *, domain: Domain) -> None:
    require(number < len(NAMES[domain]), "there is no such call")
    left_out = tracers.of(thread).left_out
    (left_out.discard if enable else left_out.add)((domain, number))


@cupti.entry
def cuptiActivityEnableCudaEventDeviceTimestamps(thread: Thread, enable: Byte) -> None:
    tracers.of(thread).times_events = bool(enable)


@cupti.entry
def cuptiActivitySetAttribute(thread: Thread, _attribute: Attribute, size: Ref[Size], value: Pointer) -> None:
    """They size and place the memory in which a card keeps records. Ours wait in a list, which has no limit."""
    require(size and value, "a pointer is null")


@cupti.entry
def cuptiActivityFlushAll(thread: Thread, _flags: Flush) -> None:
    """Work that has not finished has no record yet, and comes with a later flush."""
    tracer = tracers.of(thread)
    tracer.buffers.flush(thread)
    tracer.attach_if_needed(thread)


@cupti.entry
def cuptiActivityGetNextRecord(thread: Thread, buffer: Pointer, size: Size, record: Out[Pointer]) -> None:
    require(buffer, "the buffer is null")
    following = buffer
    if previous := record.get():
        kind = thread.reference(UInt, previous).get()
        if kind not in RECORDS:
            raise LibraryError(Result.INVALID_KIND, f"there is no record at {previous:#x}")
        following = previous + ctypes.sizeof(RECORDS[kind])
    if following >= buffer + size:
        raise LibraryError(Result.MAX_LIMIT_REACHED, "")
    record.set(following)


@cupti.entry
def cuptiActivityGetNumDroppedRecords(thread: Thread, _context: Pointer, _stream: UInt, count: Out[Size]) -> None:
    buffers = tracers.of(thread).buffers
    count.set(buffers.dropped)
    buffers.dropped = 0


@cupti.entry
def cuptiActivityPushExternalCorrelationId(thread: Thread, kind: ExternalKind, number: ULong) -> None:
    external_ids.of(thread).setdefault(kind, []).append(number)


@cupti.entry
def cuptiActivityPopExternalCorrelationId(thread: Thread, kind: ExternalKind, number: Ref[ULong]) -> None:
    if not (stack := external_ids.of(thread).get(kind)):
        raise LibraryError(Result.QUEUE_EMPTY, "no such id has been pushed")
    number.set_if_given(stack.pop())


@cupti.entry
def cuptiActivityRegisterTimestampCallback(thread: Thread, function: Pointer) -> None:
    require(function, "the function is null")
    tracers.of(thread).buffers.clock = Clock(thread, function)


@cupti.entry
def cuptiGetTimestamp(thread: Thread, nanoseconds: Out[ULong]) -> None:
    nanoseconds.set(tracers.of(thread).buffers.clock.now(thread))


@cupti.entry
def cuptiSetThreadIdType(thread: Thread, function: ThreadIdFunction) -> None:
    tracers.of(thread).thread_id_function = function


@cupti.entry
def cuptiFinalize(thread: Thread) -> None:
    tracer = tracers.of(thread)
    tracer.kinds, tracer.subscriber = frozenset(), None
    cuptiActivityFlushAll(thread, 0)
