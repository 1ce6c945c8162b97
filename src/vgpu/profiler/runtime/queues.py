"""Waiting in line, and the model's list of coming events."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import OnlyNative, intrinsic
from vgpu.profiler.runtime.state import Model, Queue

# An event is its time since the launch began, in eighths of a cycle, above the number of a warp or a block's place.
NUMBER_BITS, IS_PLACE, _TICKS = 20, 1 << 19, 8.0


@native
def serve(queue: Queue, now: float, cost: float) -> float:
    """Gives the time from now until the request is done."""
    queue.free = max(queue.free, now) + cost
    queue.busy += cost
    return queue.free - now


@native
def time_of(model: Model, event: int) -> float:
    return model.started + (event >> NUMBER_BITS) / _TICKS


@native
def schedule(model: Model, time: float, number: int) -> None:
    """The events are a binary heap, with the earliest first."""
    events, at = model.events, model.event_count
    event = int((time - model.started) * _TICKS) << NUMBER_BITS | number
    model.event_count += 1
    while at and events[(at - 1) >> 1] > event:
        events[at] = events[(at - 1) >> 1]
        at = (at - 1) >> 1
    events[at] = event


@native
def drop_first(model: Model) -> None:
    """Moves the gap down to a leaf before it fills it, which needs no branch that is hard to predict."""
    model.event_count -= 1
    events, count, at = model.events, model.event_count, 0
    last = events[count]
    while 2 * at + 2 <= count:
        child = 2 * at + 1
        child += int(events[child + 1] < events[child])
        events[at], at = events[child], child
    while at and events[(at - 1) >> 1] > last:
        events[at] = events[(at - 1) >> 1]
        at = (at - 1) >> 1
    events[at] = last


@intrinsic("{r}.p = inttoptr i64 {address} to ptr", "call void @llvm.prefetch.p0(ptr {r}.p, i32 1, i32 3, i32 1)")
def prefetch(address: int) -> None:
    raise OnlyNative
