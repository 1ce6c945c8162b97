"""Streams, events, host functions, and waiting for and writing values."""

import ctypes

import numpy as np

from sweep.areas._execution import (
    DO_NOTHING,
    DRIVER,
    FLOAT,
    INT,
    RUNTIME,
    UINT,
    WORD,
    WRITE_TIME,
    asked,
    event,
    in_both,
    seen_in,
    start,
    stream,
    words,
)
from sweep.calling import Device, after_case, made, must
from sweep.cases import around, bits, sweep

QUEUES = {"own": stream, "null": lambda: 0, "legacy": lambda: 1, "per_thread": lambda: 2}


@in_both(flags=bits(2), priority=[0, None, -1, -5, -6, 1, -(1 << 31)])
def create_stream(api, flags, priority):
    call = api.StreamCreateWithFlags if priority is None else api.StreamCreateWithPriority
    status, queue = asked(call, WORD, flags, priority or 0)
    if status:
        return status
    return asked(api.StreamGetFlags, queue, UINT), asked(api.StreamGetPriority, queue, INT), api.StreamDestroy(queue)


@sweep()
def create_plainly():
    queue, point = made(RUNTIME.StreamCreate), made(RUNTIME.EventCreate)
    return asked(RUNTIME.StreamGetFlags, queue, UINT), RUNTIME.StreamDestroy(queue), RUNTIME.EventDestroy(point)


@in_both(
    "call queue",
    "call result",
    call=["StreamGetFlags", "StreamGetPriority", "StreamGetDevice", "StreamIsCapturing"],
    queue=QUEUES,
    result={"given": INT, "null": 0},
)
def ask_stream(api, call, queue, result):
    return asked(api[call], queue(), result)


@in_both("first second", first=QUEUES, second=QUEUES)
def stream_identity(api, first, second):
    (status, one), (_, other) = (asked(api.StreamGetId, each(), WORD) for each in (first, second))
    return status, one == other


@sweep("call queue", call=["StreamGetCtx", "StreamGetCtx_v2", "StreamGetGreenCtx"], queue=QUEUES)
def stream_context(call, queue):
    status, context, green = asked(DRIVER[call], queue(), WORD, WORD)
    return status, "current" if context == start() else context, green


@in_both("call queue", call=["StreamSynchronize", "StreamQuery"], queue=QUEUES)
def idle_stream(api, call, queue):
    must(api.DeviceSynchronize())
    return api[call](queue())


@in_both(queue=[0, 1, 2])
def destroy_default_stream(api, queue):
    return api.StreamDestroy(queue)


@in_both("to source", to=QUEUES, source=QUEUES)
def copy_attributes(api, to, source):
    return api.StreamCopyAttributes(to(), source())


@in_both(queue=QUEUES, function={"given": WRITE_TIME, "null": 0})
def host_function(api, queue, function):
    mark = words()
    return api.LaunchHostFunc(queue(), function, mark), api.DeviceSynchronize(), bool(mark[0])


@in_both(queue=QUEUES, function={"given": DO_NOTHING, "null": 0}, flags=bits(1))
def callback(api, queue, function, flags):
    return api.StreamAddCallback(queue(), function, 0, flags)


@in_both(flags=[*bits(4), 7])
def create_event(api, flags):
    status, point = asked(api.EventCreateWithFlags, WORD, flags)
    return status or (api.EventQuery(point), api.EventSynchronize(point), api.EventDestroy(point))


EVENT_FLAGS = [0, 1, 2, 3, 6]


@in_both(queue=QUEUES, event_flags=EVENT_FLAGS, flags=bits(2))
def record_and_wait(api, queue, event_flags, flags):
    point, queue = event(event_flags), queue()
    return api.EventRecordWithFlags(point, queue, flags), api.StreamWaitEvent(stream(), point, flags)


def _event_in_state(api, state):
    if state == "null":
        return 0
    point = event({"untimed": 2, "blocking": 1, "shared": 6}.get(state, 0))
    must(state != "new" and (api.EventRecord(point, 0) or api.EventSynchronize(point)))
    return point


STATES = ["recorded", "new", "untimed", "blocking", "shared", "null"]


@in_both("first second", first=STATES, second=STATES, result={"given": FLOAT, "null": 0})
def elapsed_time(api, first, second, result):
    return asked(api.EventElapsedTime, result, _event_in_state(api, first), _event_in_state(api, second))[0]


@in_both()
def no_time_from_an_event_to_itself(api):
    point = _event_in_state(api, "recorded")
    return asked(api.EventElapsedTime, FLOAT, point, point)


@in_both(call=["EventQuery", "EventSynchronize", "EventDestroy", "EventRecord", "StreamWaitEvent"])
def null_event(api, call):
    return api[call](0, 0, 0)


@sweep("call by", call=["Memset", "Memcpy"], by=["context", "allocation"])
def made_synchronous(call, by):
    """Whether the call waits for a host function that sleeps."""
    memory, sleep = _fives(), ctypes.cast(ctypes.CDLL(None).usleep, ctypes.c_void_p).value
    after_case.callback(DRIVER.CtxSetFlags, 0)
    must(
        DRIVER.CtxSetFlags(0x80 * (by == "context")) or DRIVER.PointerSetAttribute(words(by == "allocation"), 6, memory)
    )
    must(RUNTIME.LaunchHostFunc(0, sleep, 200_000) or RUNTIME.LaunchHostFunc(0, WRITE_TIME, mark := words()))
    must(RUNTIME[call](memory, 0 if call == "Memset" else memory.address + 8, 8, 4))
    return bool(mark[0]), RUNTIME.DeviceSynchronize()


def _fives():
    """Every kind of wait for 5 is over at once."""
    start()
    return Device(np.array([5, 5], WORD))


FLUSH = 1 << 30
OPERATIONS = [f"Stream{verb}Value{size}_v2" for verb in ("Wait", "Write") for size in (32, 64)]


@sweep("call flags", call=OPERATIONS, flags=[0, 1, 2, 3, 4, 8, FLUSH, FLUSH | 1, 1 << 31])
def value_flags(call, flags):
    memory = _fives()
    return DRIVER[call](stream(), memory, 5 if "Wait" in call else 0x1_0000_0009, flags), seen_in(memory)


@sweep("call flags", call=[name.removesuffix("_v2") for name in OPERATIONS], flags=[0, 1, 4])
def value_flags_of_older_calls(call, flags):
    return value_flags(call, flags)


@sweep("call place", call=OPERATIONS[2:], place=["4", "2", "null", "pageable", "pinned", "managed"])
def value_address(call, place):
    allocate = {"pinned": RUNTIME.MallocHost, "managed": RUNTIME.MallocManaged}.get(place)
    if allocate:
        address = made(allocate, 8, 1, destroy=RUNTIME.FreeHost if place == "pinned" else RUNTIME.Free)
    else:
        address = {"null": 0, "pageable": words()}[place] if place.isalpha() else _fives().address + int(place)
    after_case.callback(RUNTIME.DeviceSynchronize)
    return DRIVER[call](stream(), address, 9, 0)


@sweep(
    "operation own_flags",
    operation=around([2, 1, 3, 4, 5, 6]),
    own_flags=[0, 1, 2, 4],
    count=[1, 0, 255, 256, 257],
    flags=bits(1),
)
def batch(operation, own_flags, count, flags):
    memory = _fives()
    accesses = operation in (1, 2, 4, 5)
    one = [operation, memory.address, 5 + 4 * (operation in (2, 5)), own_flags, 0, 0]
    given = words(*(one if accesses else [operation % (1 << 32) | own_flags << 32, 0, 0, 0, 0, 0]) * max(count, 1))
    return DRIVER.StreamBatchMemOp_v2(stream(), count, given, flags), seen_in(memory)
