"""Which work is certain to finish before which, by streams, events and what the host has waited for."""

from __future__ import annotations

import bisect
import itertools
from collections import deque
from typing import TYPE_CHECKING

from vgpu.checks.dependent_launches import may_overlap
from vgpu.device.memory.pieces import NEVER
from vgpu.device.work.events import Wait

if TYPE_CHECKING:
    from vgpu.device.work.streams import Stream, Work

Clock = dict[int, int]  # for each stream's slot, the position up to which its work is known to be done
_REMEMBERED = 1 << 14  # items of one stream; what is older counts as done


def merge(clock: Clock, other: Clock) -> None:
    for slot, position in other.items():
        if clock.get(slot, 0) < position:
            clock[slot] = position


class Item:
    """One submission of some work."""

    __slots__ = ("before", "clock", "done", "moment", "overlaps", "position", "queue", "work")

    def __init__(self, queue: Queue, work: Work, position: int, clock: Clock) -> None:
        self.queue = queue
        self.work = work
        self.position = position  # among the items of all streams
        self.before = queue.stream.submitted  # the stream's own count
        self.moment = queue.stream.context.system.memory.pieces.moment
        self.clock = clock
        self.done = False
        self.overlaps = 0  # the position of the kernel before it, if it may run beside that one


class Queue:
    def __init__(self, stream: Stream, slot: int) -> None:
        self.stream = stream
        self.slot = slot
        self.clock: Clock = {}  # of its last item
        self.unstarted: deque[Item] = deque()
        self.unawaited: deque[Item] = deque(maxlen=_REMEMBERED)  # by the host


class StreamOrder:
    """What one host thread has waited for counts for all, since we cannot see how they order themselves."""

    def __init__(self) -> None:
        self._queues: dict[Stream, Queue] = {}
        self._host: Clock = {}
        self._positions = itertools.count(1)
        self._free_slots: list[int] = []
        self._starts: list[list[tuple[int, int]]] = []  # for each slot, the positions that have begun, and when
        self._flag_orders: deque[tuple[int, int, Clock]] = deque(maxlen=64)
        self._landing: dict[Item, tuple[Stream, ...]] = {}  # uploads that have returned, with the streams of that time

    @property
    def slots(self) -> int:
        return len(self._starts)

    def _queue(self, stream: Stream) -> Queue:
        if stream not in self._queues:
            for old in [old for old, queue in self._queues.items() if old.closed and not queue.unawaited]:
                self._free_slots.append(self._queues.pop(old).slot)
            if not self._free_slots:
                self._free_slots.append(len(self._starts))
                self._starts.append([])
            self._queues[stream] = Queue(stream, self._free_slots.pop())
        return self._queues[stream]

    def submit(self, stream: Stream, work: Work) -> Item:
        queue, legacy = self._queue(stream), stream.context.legacy_stream
        if self._landing:
            self.let_land(stream)
        clock = dict(queue.clock)
        merge(clock, self._host)
        if stream is legacy:
            for other in self._queues.values():
                if other.stream.blocking and other.stream.context is stream.context:
                    merge(clock, other.clock)
        elif stream.blocking and legacy in self._queues:
            merge(clock, self._queues[legacy].clock)
        if isinstance(work, Wait):
            merge(clock, self._clock_at(*work.record.mark))
        item = Item(queue, work, next(self._positions), clock)
        if clock == queue.clock and queue.unawaited:  # nothing else holds it back
            last = queue.unawaited[-1]
            if self._host.get(queue.slot, 0) < last.position and may_overlap(last.work, work):
                item.overlaps = last.position
        clock[queue.slot], queue.clock = item.position, clock
        queue.unstarted.append(item)
        queue.unawaited.append(item)
        return item

    def _clock_at(self, stream: Stream, position: int) -> Clock:
        items = self._queues[stream].unawaited if stream in self._queues else ()
        return next((item.clock for item in reversed(items) if item.before < position), {})

    def start(self, stream: Stream, work: Work) -> Item | None:
        """None for work that runs as a part of other work."""
        unstarted = self._queue(stream).unstarted
        item = next((item for item in unstarted if item.work is work), None)
        if item:
            unstarted.remove(item)
        return item

    def oldest_moment_outside(self, stream: Stream) -> int:
        """No unfinished work of another stream was submitted before this moment of the pools' pieces."""
        others = (other for other in self._queues if other is not stream and other.backlog)
        return min((other.moment for other in others), default=NEVER)

    def last(self, stream: Stream) -> Item | None:
        items = self._queue(stream).unawaited
        return items[-1] if items else None

    def host_waited(self, stream: Stream, position: int) -> None:
        """Work that is done in place, as a blocking copy is, does not count in the stream's position."""
        items = self._queues[stream].unawaited if stream in self._queues else deque[Item]()
        is_at_end, last = position == stream.submitted, None
        while items and (items[0].before < position or (is_at_end and items[0].done)):
            last = items.popleft()
        if last:
            merge(self._host, last.clock)
        if stream is stream.context.legacy_stream:
            # A context forgets a stream that is closed and idle, and so never waits for it.
            for old in [old for old in self._queues if old.closed and old not in old.context.streams]:
                if old is not stream and not old.backlog:
                    self.host_waited(old, old.submitted)

    def still_landing(self, upload: Item) -> None:
        """Its call has returned, but only its stream's order says when its last bytes are on the GPU."""
        self._landing = {item: streams for item, streams in self._landing.items() if item.queue is not upload.queue}
        self._landing[upload] = upload.queue.stream.context.streams

    def let_land(self, user: Stream | None = None) -> None:
        """Uploads land in less time than it takes to allocate memory, to make a stream, or to turn to another GPU."""
        for upload, streams in list(self._landing.items()):
            if user not in streams:
                merge(self._host, upload.clock)
                del self._landing[upload]

    def order_by_flag(self, item: Item, learnt: Clock) -> None:
        """An item has learnt more than its stream told it, through a flag in memory. So has all that follows it."""
        self._flag_orders.append((item.queue.slot, item.position, learnt))

    def everything_begun(self) -> Clock:
        return {slot: starts[-1][0] for slot, starts in enumerate(self._starts) if starts}

    def awaited(self) -> Clock:
        return dict(self._host)

    def host_learns(self, clock: Clock) -> None:
        merge(self._host, clock)

    def begin(self, item: Item, now: int) -> tuple[Clock, int]:
        """Gives all that an item comes after, and a time before which nothing else had begun."""
        clock = dict(item.clock) if self._flag_orders else item.clock
        for slot, position, learnt in self._flag_orders:
            if clock.get(slot, 0) >= position:
                merge(clock, learnt)
        if item.overlaps:
            clock = {**clock, item.queue.slot: item.overlaps - 1}
        horizon = now
        for slot, starts in enumerate(self._starts):
            if starts and starts[-1][0] > clock.get(slot, 0):
                horizon = min(horizon, starts[bisect.bisect(starts, (clock.get(slot, 0) + 1, 0))][1])
        starts = self._starts[item.queue.slot]
        starts.append((max(item.position, starts[-1][0] if starts else 0), now))
        if len(starts) > 2 * _REMEMBERED:
            del starts[:_REMEMBERED]
        return clock, horizon
