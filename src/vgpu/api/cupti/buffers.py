"""Keeps finished records, and hands them to the program in its own buffers and by its own clock."""

from __future__ import annotations

import ctypes
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from ctypes import Structure
from typing import NamedTuple

from vgpu.server.thread import Thread

_BUFFER = struct.Struct("<3Q")  # its address, its size, and the most records that it may hold or 0
_TIMES = ("start", "end", "completed", "deviceTimestamp")
_READINGS = 5  # of the program's clock, of which the quickest counts


class Entry(NamedTuple):
    record: Structure  # its times are by time.monotonic_ns
    name: str = ""  # for the record's field of that name


class Clock:
    """The time of day, unless the program has given a function. That may count anything, such as cycles."""

    def __init__(self, thread: Thread | None = None, function: int = 0) -> None:
        self._function = function
        self._first = self._reading(thread) if thread else (0, 0)

    def now(self, thread: Thread) -> int:
        return thread.client.call_here(self._function) if self._function else time.time_ns()

    def converter(self, thread: Thread) -> Callable[[int], int]:
        ours, theirs = self._reading(thread)
        rate = (theirs - self._first[1]) / (ours - self._first[0]) if self._function else 1
        return lambda moment: theirs + round((moment - ours) * rate)

    def _reading(self, thread: Thread) -> tuple[int, int]:
        """Our time and the program's, at one moment."""
        readings = [(time.monotonic_ns(), self.now(thread), time.monotonic_ns()) for _ in range(_READINGS)]
        before, theirs, after = min(readings, key=lambda reading: reading[2] - reading[0])
        return (before + after) // 2, theirs


class _Buffer(NamedTuple):
    address: int
    size: int
    most_records: int


class Buffers:
    """Any thread may add records. The program's functions are called only from its own calls."""

    def __init__(self) -> None:
        self.request = self.complete = 0  # the program's functions
        self.clock = Clock()
        self.dropped = 0
        self._waiting: deque[Entry] = deque()
        self._taken: list[Entry] = []  # those that the open buffer has room for
        self._used = 0
        self._open: _Buffer | None = None
        self._lock = threading.RLock()  # the program's functions may flush

    def add(self, record: Structure, name: str = "") -> None:
        self._waiting.append(Entry(record, name))

    def keep_up(self, thread: Thread) -> bool:
        """Hands over the buffers that are full, and keeps one open: PyTorch flushes only if it has given one.

        Says whether it asked for a buffer.
        """
        if not self.request or not self._lock.acquire(blocking=False):
            return False
        try:
            before = self._open
            self._open = self._open or self._ask(thread)
            self._fill(thread)
            return self._open is not before
        finally:
            self._lock.release()

    def flush(self, thread: Thread) -> None:
        with self._lock:
            if self.request:
                self._fill(thread)
                self._hand_over(thread)

    def _fill(self, thread: Thread) -> None:
        while self._waiting:
            buffer = self._open = self._open or self._ask(thread)
            size = ctypes.sizeof(self._waiting[0].record)
            if buffer and self._used + size <= buffer.size and len(self._taken) < (buffer.most_records or buffer.size):
                self._taken.append(self._waiting.popleft())
                self._used += size
            elif self._taken:
                self._hand_over(thread)
            else:  # the program has no room for it
                self._waiting.popleft()
                self.dropped += 1

    def _ask(self, thread: Thread) -> _Buffer | None:
        answer = thread.client.allocate(bytes(_BUFFER.size))
        thread.call_back(self.request, answer, answer + 8, answer + 16)
        buffer = _Buffer(*_BUFFER.unpack(thread.client.read(answer, _BUFFER.size)))
        thread.client.call("free", answer)
        return buffer if buffer.address else None

    def _hand_over(self, thread: Thread) -> None:
        buffer, entries = self._open, self._taken
        self._open, self._taken, self._used = None, [], 0
        if buffer:
            convert = self.clock.converter(thread)
            data = b"".join(_finished(thread, entry, convert) for entry in entries)
            thread.client.write(buffer.address, data)
            thread.call_back(self.complete, 0, 0, buffer.address, buffer.size, len(data))


def _finished(thread: Thread, entry: Entry, convert: Callable[[int], int]) -> bytes:
    record = entry.record
    for field in _TIMES:
        if moment := getattr(record, field, 0):
            setattr(record, field, convert(moment))
    if entry.name:
        record.name = thread.client.intern(entry.name)
    return bytes(record)
