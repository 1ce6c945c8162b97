"""Looks through a stretch of the log for the place at which a breakpoint, a watchpoint or a step stops."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from vgpu.debugger.messages import DebuggerError, Go, Point, Reason, Trigger
from vgpu.debugger.recording.history import Numbers, Threads, Truths, has_lane
from vgpu.debugger.recording.launches import Moment, Recording, Thread
from vgpu.debugger.recording.log import Kind
from vgpu.debugger.symbols.debug_info import Place
from vgpu.debugger.symbols.types import Type
from vgpu.debugger.values.expressions import truth
from vgpu.debugger.values.printing import Printer
from vgpu.debugger.values.scopes import FrameScope
from vgpu.debugger.values.values import Held
from vgpu.findings.finding import Finding

_TESTED_AT_ONCE = 2048  # entries


class Hit(NamedTuple):
    moment: Moment
    reason: Reason
    point: int = 0
    text: str = ""
    finding: Finding | None = None


class Span(NamedTuple):
    """Watched memory."""

    low: int  # flat
    type: Type

    @property
    def high(self) -> int:
        return self.low + self.type.size


class Position(NamedTuple):
    level: int
    places: tuple[Place | None, ...]  # of the calls that are inlined at that level, outermost first

    @classmethod
    def at(cls, recording: Recording, time: int) -> Position:
        frames = recording.code.frames(int(recording.history["site"][time]))
        return cls(int(recording.history["level"][time]), tuple(frame.call.place for frame in reversed(frames)))

    def is_within(self, other: Position) -> bool:
        """On that line, or in what it calls."""
        return self.level > other.level or (self.level, self.places[: len(other.places)]) == other


class Step(NamedTuple):
    go: Go
    thread: Thread
    origin: Position

    def ends_at(self, position: Position) -> bool:
        level, places = self.origin
        if self.go is Go.FINISH:
            is_in_call = position.places[: len(places) - 1] == places[:-1] and len(position.places) >= len(places)
            return position.level < level or (position.level == level and not is_in_call)
        if position.level == level and position.places == places[: len(position.places)]:
            return False  # the same line, or the rest of the line that made the call
        return self.go is Go.STEP or not position.is_within(self.origin)


def scope_at(recording: Recording, moment: Moment, frame: int = 0) -> FrameScope:
    return FrameScope(recording, recording.stack(moment)[frame], Threads.of(moment.state, *moment.thread))


def _condition_holds(point: Point, scope: FrameScope, count: int) -> tuple[Truths, list[str] | None]:
    """Where to stop. As in gdb, a condition that cannot be tested stops too; the texts say why."""
    try:
        result = truth(point.condition, scope)
    except DebuggerError as error:
        return np.ones(count, bool), [f"Error in testing condition for breakpoint {point.number}:\n{error}"] * count
    known = np.broadcast_to(result.is_known, count)
    doubt = f"The condition of breakpoint {point.number} depends on a value that is unavailable."
    return result.numbers.astype(bool) | ~known, None if known.all() else ["" if each else doubt for each in known]


class Search:
    """Each method gives the first hit from `start` to `end`, or going backwards the last."""

    def __init__(self, recording: Recording, start: int, end: int, backwards: bool) -> None:
        self._recording, self._history = recording, recording.history
        self._start, self._end, self._backwards = start, end, backwards

    def nearest(self, hits: Iterable[Hit | None]) -> Hit | None:
        within = [hit for hit in hits if hit and self._start <= hit.moment.time < self._end]
        return min(within, key=lambda hit: hit.moment.time * (-1 if self._backwards else 1), default=None)

    def _in_order(self, times: Numbers) -> Numbers:
        times = times[(times >= self._start) & (times < self._end)]
        return times[::-1] if self._backwards else times

    def breakpoint(self, point: Point, sites: list[int], only: Thread | None) -> Hit | None:
        history = self._history
        times = self._start + np.flatnonzero(np.isin(history["site"][self._start : self._end], sites))
        if only:
            times = times[(history["warp"][times] == only.warp) & has_lane(history["mask"][times], only.lane)]
        times = self._in_order(times)
        if not point.condition:
            lane = only.lane if only else None
            return (
                Hit(self._recording.moment(int(times[0]), lane), Reason.BREAKPOINT, point.number)
                if len(times)
                else None
            )
        for at in range(0, len(times), _TESTED_AT_ONCE):
            some = times[at : at + _TESTED_AT_ONCE]
            frames = history["site"][some].astype(np.int64) << 32 | history["level"][some]
            if hit := self.nearest(self._meeting(point, some[frames == each], only) for each in np.unique(frames)):
                return hit
        return None

    def _meeting(self, point: Point, times: Numbers, only: Thread | None) -> Hit | None:
        """Tests the condition at entries that have one site and level."""
        history, recording = self._history, self._recording
        masks = history["mask"][times] if only is None else np.full(len(times), np.int64(1) << only.lane)
        rows, lanes = np.nonzero(has_lane(masks[:, None], np.arange(history.width)))
        frame = recording.code.frames(int(history["site"][times[0]]))[0]._replace(level=int(history["level"][times[0]]))
        scope = FrameScope(recording, frame, Threads(times[rows], history["warp"][times][rows], lanes))
        stops, texts = _condition_holds(point, scope, len(rows))
        if not stops.any():
            return None
        first = int(stops.argmax())
        moment = recording.moment(int(times[rows[first]]), int(lanes[first]))
        return Hit(moment, Reason.BREAKPOINT, point.number, texts[first] if texts else "")

    def watchpoint(self, point: Point, span: Span) -> Hit | None:
        """Going forwards it stops after the access, and going backwards before it."""
        history, recording = self._history, self._recording
        times = self._in_order(history.near(span.low, span.high, self._start, self._end))
        if point.trigger is not Trigger.ACCESS:
            times = times[(history["kind"][times] == Kind.READ) == (point.trigger is Trigger.READ)]
        step = max(_TESTED_AT_ONCE * 32 // span.type.size, 1)
        for at in range(0, len(times), step):
            some = times[at : at + step]
            old, new = self._contents(span, some), self._contents(span, some + 1)
            changes = ((old.data != new.data) | (old.known != new.known)).any(axis=1) | (
                history["kind"][some] == Kind.HIDDEN
            )
            for index in np.flatnonzero(changes | (point.trigger is not Trigger.CHANGE)).tolist():
                for lane in history.lanes_touching(int(some[index]), span.low, span.high):
                    moment = recording.moment(int(some[index]), lane, is_done=not self._backwards)
                    stops, texts = np.ones(1, bool), None
                    if point.condition:
                        stops, texts = _condition_holds(point, scope_at(recording, moment), 1)
                    if stops[0]:
                        text = "\n".join([*(texts or ()), self.change(span, moment)])
                        return Hit(moment, Reason.WATCHPOINT, point.number, text)
        return None

    def last_write(self, span: Span) -> Hit | None:
        """Whether or not it changed anything."""
        history = self._history
        for time in self._in_order(history.near(span.low, span.high, self._start, self._end)).tolist():
            if history["kind"][time] != Kind.READ and (lanes := history.lanes_touching(time, span.low, span.high)):
                moment = self._recording.moment(time, lanes[-1])
                return Hit(moment, Reason.MOVED, text=self.change(span, moment))
        return None

    def _contents(self, span: Span, times: Numbers) -> Held:
        return Held(span.type, *self._recording.memory.read(np.full(len(times), span.low), span.type.size, times))

    def change(self, span: Span, moment: Moment) -> str:
        scope = scope_at(self._recording, moment)
        old, new = (Printer(scope).text(self._contents(span, np.array([moment.time + late]))) for late in (0, 1))
        if self._history["kind"][moment.time] == Kind.READ:
            return f"Value = {old}"
        return f"Old value = {old}\nNew value = {new}"

    def step(self, step: Step) -> Hit | None:
        """An `EXIT` entry ends any step."""
        history = self._history
        times = self._in_order(history.of_thread(*step.thread))
        if step.go is not Go.FINISH:
            times = times[np.isin(history["kind"][times], (Kind.LINE, Kind.EXIT))]
        keys = history["site"][times].astype(np.int64) << 32 | history["level"][times]
        for first in np.sort(np.unique(keys, return_index=True)[1]).tolist():
            time = int(times[first])
            if history["kind"][time] == Kind.EXIT or step.ends_at(Position.at(self._recording, time)):
                return Hit(self._recording.moment(self._start_of_line(time, step), step.thread.lane), Reason.STEP)
        return None

    def _start_of_line(self, time: int, step: Step) -> int:
        """Going backwards, a line that has several entries is met at its last."""
        if not self._backwards or step.go is Go.FINISH:
            return time
        times, here = self._history.of_thread(*step.thread), Position.at(self._recording, time)
        times = times[(times < time) & (times >= self._start) & (self._history["kind"][times] == Kind.LINE)]
        for earlier in times[::-1].tolist():
            there = Position.at(self._recording, earlier)
            if there == here:
                time = earlier
            elif step.go is Go.STEP or not there.is_within(here):
                break
        return time
