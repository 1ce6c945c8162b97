"""Runs kernels one at a time, in the order in which they were submitted, so that estimates repeat from run to run."""

from __future__ import annotations

import itertools
import threading

_LONGEST_IDLE_SECONDS = 0.5  # with nothing running, before a kernel stops waiting for earlier ones to start


class KernelQueue:
    """A kernel goes out of order only if those ahead of it may be waiting for it: they poll, or have not started."""

    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._unfinished: dict[int, None] = {}  # an ordered set
        self._making_progress: set[int] = set()
        self._changed = threading.Condition()

    def add(self) -> int:
        """Gives the kernel's number, which the other methods take."""
        with self._changed:
            number = next(self._numbers)
            self._unfinished[number] = None
            return number

    def wait_to_start(self, number: int, in_order: bool) -> None:
        with self._changed:
            while self._making_progress or (in_order and self._has_earlier(number)):
                timed_out = not self._changed.wait(_LONGEST_IDLE_SECONDS)
                if timed_out and not self._making_progress:
                    self._unfinished = {other: None for other in self._unfinished if other >= number}
            self._making_progress.add(number)

    def let_others_start(self, number: int) -> None:
        """For a running kernel that polls, and so may be waiting for one behind it."""
        with self._changed:
            self._making_progress.discard(number)

    def remove(self, number: int) -> None:
        with self._changed:
            self._making_progress.discard(number)
            self._unfinished.pop(number, None)
            self._changed.notify_all()

    def _has_earlier(self, number: int) -> bool:
        return next(iter(self._unfinished), number) < number
