"""Declares what entry points keep from one call to the next. The session or the thread holds it, never a module.

_plans: PerProgram[dict[int, Plan]] = PerProgram(dict)
_plans.of(thread)[number] = plan
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, TypeVar

if TYPE_CHECKING:
    from vgpu.server.thread import Thread

T = TypeVar("T")


class PerProgram(Generic[T]):
    """A value that `make` gives each program when it is first asked for."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def of(self, thread: Thread) -> T:
        try:
            return thread.session.state[self]
        except KeyError:  # of two threads that get here at once, both must take the same value
            return thread.session.state.setdefault(self, self._make())


class PerThread(Generic[T]):
    """The same, for each thread of the program."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._make = make

    def of(self, thread: Thread) -> T:
        if self not in thread.state:
            thread.state[self] = self._make()
        return thread.state[self]
