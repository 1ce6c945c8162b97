"""Keeps what a kernel prints in the order of its blocks, when those take turns on several cores."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from vgpu.runtime.state import Worker

Write: TypeAlias = Callable[[], None]
Printer: TypeAlias = Callable[[Write], None]  # gets a launch's writes in their order


def print_now(write: Write) -> None:
    write()


class HeldOutput:
    """Of one worker. Its turn does not pass on while it holds any."""

    def __init__(self, worker: Worker, has_turn: Callable[[Worker], bool], printer: Printer) -> None:
        self._worker = worker
        self._has_turn = has_turn
        self._printer = printer
        self._held: list[Write] = []

    def add(self, write: Write) -> None:
        self._held.append(write)
        self._worker.turns_taken[0].holds_output = 1
        self.catch_up()

    def catch_up(self) -> bool:
        """Says whether it has written anything."""
        is_due = bool(self._held) and self._has_turn(self._worker)
        if is_due:
            self.release()
            self._worker.turns_taken[0].holds_output = 0
        return is_due

    def release(self) -> None:
        held, self._held = self._held, []
        for write in held:
            self._printer(write)
