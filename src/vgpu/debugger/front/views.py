"""A stop as an editor shows it: threads, frames and trees of variables, each under a number."""

from __future__ import annotations

import functools
import itertools
import os
from collections.abc import Callable
from typing import Generic, TypeVar

from vgpu.debugger.front import wording
from vgpu.debugger.front.framing import Json
from vgpu.debugger.front.session import Session
from vgpu.debugger.messages import DebuggerError, Dim3, Focus, FrameInfo, Shown, ThreadRun

T = TypeVar("T")
Position = tuple[Dim3, Dim3]
Children = Callable[[int, int], list[Shown]]  # takes a start and a count


class Numbered(Generic[T]):
    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._numbers: dict[T, int] = {}
        self._items: list[T] = []

    def number(self, item: T) -> int:
        if item not in self._numbers:
            self._items.append(item)
            self._numbers[item] = len(self._items)
        return self._numbers[item]

    def __getitem__(self, number: int) -> T:
        if not 0 < number <= len(self._items):
            raise DebuggerError(f"There is no {self._noun} {number} at this stop.")
        return self._items[number - 1]


class View:
    """Good until the program goes on. The numbers of `threads` last longer."""

    def __init__(self, session: Session, threads: Numbered[Position]) -> None:
        self._session = session
        self._threads = threads
        self._frames = Numbered[tuple[int, int]]("frame")  # a thread's number, and a depth
        self._children = Numbered[Children]("variable")
        self._named: dict[tuple[int, str], Shown] = {}  # by the parent's number

    def focused(self) -> int:
        focus: Focus = self._session.ask("focus")
        return self._threads.number((focus.block, focus.thread))

    def threads(self) -> list[Json]:
        """Those of the block that are running."""
        focus: Focus = self._session.ask("focus")
        runs: list[ThreadRun] = self._session.ask("threads")
        states = (run.state for run in runs for _ in range(run.threads))
        positions = (zyx[::-1] for zyx in itertools.product(*map(range, focus.block_size[::-1])))
        running = [(x, y, z) for (x, y, z), state in zip(positions, states, strict=True) if not state]
        block = wording.triple(focus.block)
        return [
            {"id": self._threads.number((focus.block, each)), "name": f"block {block} thread {wording.triple(each)}"}
            for each in running
        ]

    def focus_on(self, thread: int) -> None:
        if not self._session.ask("move_focus", *self._threads[thread]):
            raise DebuggerError("That thread is not running at this stop.")

    def depth_of(self, frame: int | None) -> int:
        """Puts its thread in focus too."""
        if not frame:
            return 0
        thread, depth = self._frames[frame]
        self.focus_on(thread)
        return depth

    def frames(self, thread: int) -> list[Json]:
        self.focus_on(thread)
        frames: list[FrameInfo] = self._session.ask("frames")
        return [
            {"id": self._frames.number((thread, depth)), "name": frame.function, "line": frame.line, "column": 1}
            | (
                {"source": {"name": os.path.basename(frame.file), "path": os.path.abspath(frame.file)}}
                if frame.file
                else {}
            )
            for depth, frame in enumerate(frames)
        ]

    def scopes(self, frame: int) -> list[Json]:
        listings = {"Locals": self._locals, "Warp": self._in_lanes, "Registers": self._registers}
        return [
            {
                "name": name,
                "variablesReference": self._children.number(functools.partial(listing, frame)),
                "expensive": False,
            }
            for name, listing in listings.items()
        ]

    def _locals(self, frame: int, *_: int) -> list[Shown]:
        depth = self.depth_of(frame)
        return self._session.ask("variables", depth, True) + self._session.ask("variables", depth, False)

    def _registers(self, frame: int, *_: int) -> list[Shown]:
        return self._session.ask("registers", self.depth_of(frame))

    def _in_lanes(self, frame: int, *_: int) -> list[Shown]:
        """A negative handle is the number of a listing of our own."""

        def lanes(name: str, *_: int) -> list[Shown]:
            return self._session.ask("in_each_lane", name, self.depth_of(frame))

        names = dict.fromkeys(each.name for each in self._locals(frame) or self._registers(frame))
        return [
            Shown(name, "in each lane", "", -self._children.number(functools.partial(lanes, name))) for name in names
        ]

    def described(self, value: Shown) -> Json:
        reference = max(-value.handle, 0)
        if value.parts:
            reference = self._children.number(functools.partial(self._session.ask, "parts", value.handle))
        counted = {"indexedVariables": value.parts} if value.is_array else {}
        return {"type": value.type, "variablesReference": reference, **counted}

    def variables(self, parent: int, start: int, count: int) -> list[Json]:
        values = self._children[parent](start, count)
        self._named |= {(parent, each.name): each for each in reversed(values)}
        return [{"name": each.name, "value": each.text, **self.described(each)} for each in values]

    def child(self, parent: int, name: str) -> Shown:
        value = self._named.get((parent, name))
        if value is None or value.handle <= 0:
            raise DebuggerError(f"{name} is not a value.")
        return value
