"""The NVTX ranges that a program has open."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable
from typing import NamedTuple

from vgpu.device.host import ApiCall


class Range(NamedTuple):
    domain: str  # empty for the default one
    name: str
    thread: int  # that opened it
    start: int  # in nanoseconds
    is_nested: bool  # pushed on its thread's stack; any thread may end the other kind


class Ranges:
    def __init__(self) -> None:
        self.listeners: list[Callable[[Range], None]] = []  # each gets every range that ends
        self._caller = threading.local()
        self._stacks: dict[tuple[int, str], list[Range]] = {}
        self._started: dict[int, Range] = {}
        self._numbers = itertools.count(1)

    def entered(self, call: ApiCall) -> None:
        """As a hook, it learns whose ranges a launch is made in."""
        self._caller.number = call.thread

    def left(self, call: ApiCall, result: int, reason: str) -> None:
        self._caller.number = None

    def push(self, opened: Range) -> int:
        """Gives its depth, from 0."""
        stack = self._stacks.setdefault((opened.thread, opened.domain), [])
        stack.append(opened)
        return len(stack) - 1

    def pop(self, thread: int, domain: str) -> int:
        """Gives its depth, or -1 if none was open."""
        stack = self._stacks.get((thread, domain))
        if not stack:
            return -1
        self.tell(stack.pop())
        return len(stack)

    def start(self, opened: Range) -> int:
        number = next(self._numbers)
        self._started[number] = opened
        return number

    def end(self, number: int) -> None:
        if ended := self._started.pop(number, None):
            self.tell(ended)

    def tell(self, ended: Range) -> None:
        for listener in self.listeners:
            listener(ended)

    def still_open(self) -> list[Range]:
        """Each stack's outermost comes first."""
        return [*self._started.values(), *itertools.chain(*list(self._stacks.values()))]

    def around_call(self) -> list[Range]:
        thread = getattr(self._caller, "number", None)
        return [each for each in self.still_open() if each.thread == thread or not each.is_nested]
