"""The commands for breakpoints and watchpoints."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence

from vgpu.debugger.front import wording
from vgpu.debugger.front.commands import Console, command, whole_number
from vgpu.debugger.messages import DebuggerError, Point, Trigger

_CONDITION = re.compile(r"(?:^|\s)if\b\s*")
_LINE = re.compile(r"(?:(.+):)?(\d{1,9})")
_FUNCTION = re.compile(r"(?:[^:]+\.\w+:(?!:))?([A-Za-z_][\w:]*(?:<.*>)?(?:::[\w~]+|\(\))*(?:\(.*\))?)")


def _with_condition(text: str) -> tuple[str, str]:
    what, *condition = _CONDITION.split(text, maxsplit=1)
    if condition == [""]:
        raise DebuggerError("A condition must follow `if`.")
    return what.strip(), "".join(condition)


def _point_at(console: Console, place: str) -> Point:
    line, here = _LINE.fullmatch(place), console.frames()[console.frame] if console.session.stop else None
    if line and line[1]:
        return Point(0, line[1].strip("'\""), int(line[2]))
    if line or not place:
        if not here or not here.file:
            raise DebuggerError("There is no current source file, so write FILE:LINE.")
        return Point(0, here.file, int(line[2]) if line else here.line)
    if function := _FUNCTION.fullmatch(place.strip("'")):
        return Point(0, function=function[1])
    raise DebuggerError(f"`{place}` is not FILE:LINE, a line or a function.")


def _add_breakpoint(console: Console, text: str, temporary: bool) -> None:
    place, condition = _with_condition(text)
    point = console.session.add(_point_at(console, place)._replace(condition=condition, temporary=temporary))
    console.write(f"{wording.point_title(point)} at {wording.point_place(point)}.")


@command("break [PLACE] [if CONDITION]", "b", "br")
def add_breakpoint(console: Console, text: str) -> None:
    """Stop at FILE:LINE, or at the start of a kernel or a device function."""
    _add_breakpoint(console, text, False)


@command("tbreak [PLACE] [if CONDITION]")
def add_temporary_breakpoint(console: Console, text: str) -> None:
    """Stop there once."""
    _add_breakpoint(console, text, True)


def _add_watchpoint(console: Console, text: str, trigger: Trigger) -> None:
    expression, condition = _with_condition(re.sub(r"^-l(ocation)?\s+", "", text))
    watched = console.session.ask("watch", expression, console.frame)
    point = console.session.add(Point(0, watched=watched, trigger=trigger, condition=condition))
    console.write(f"{wording.point_title(point)}: {expression}")


@command("watch EXPRESSION [if CONDITION]")
def watch(console: Console, text: str) -> None:
    """Stop when a kernel changes that memory."""
    _add_watchpoint(console, text, Trigger.CHANGE)


@command("rwatch EXPRESSION [if CONDITION]")
def watch_reads(console: Console, text: str) -> None:
    """Stop when a kernel reads that memory."""
    _add_watchpoint(console, text, Trigger.READ)


@command("awatch EXPRESSION [if CONDITION]")
def watch_accesses(console: Console, text: str) -> None:
    """Stop when a kernel reads or writes that memory."""
    _add_watchpoint(console, text, Trigger.ACCESS)


def _point_numbered(console: Console, text: str) -> Point:
    if point := console.session.points.get(whole_number(text)):
        return point
    raise DebuggerError(f"No breakpoint number {text}.")


def _chosen(console: Console, text: str) -> list[Point]:
    return [_point_numbered(console, word) for word in text.split()] or list(console.session.points.values())


@command("delete [NUMBER ...]", "d")
def delete(console: Console, text: str) -> None:
    """Remove breakpoints and watchpoints, by default all."""
    console.session.remove([point.number for point in _chosen(console, text)])


@command("disable [NUMBER ...]", "dis")
def disable(console: Console, text: str) -> None:
    """Turn them off."""
    for point in _chosen(console, text):
        console.session.change(point._replace(enabled=False))


@command("enable [NUMBER ...]")
def enable(console: Console, text: str) -> None:
    """Turn them on."""
    for point in _chosen(console, text):
        console.session.change(point._replace(enabled=True))


@command("condition NUMBER [CONDITION]")
def set_condition(console: Console, text: str) -> None:
    """Change or remove a breakpoint's condition."""
    number, _, condition = text.partition(" ")
    console.session.change(_point_numbered(console, number)._replace(condition=condition.strip()))


@command("ignore NUMBER COUNT")
def ignore(console: Console, text: str) -> None:
    """Pass a breakpoint by so many times."""
    number, _, count = text.partition(" ")
    console.session.ignored[_point_numbered(console, number).number] = whole_number(count.strip())


@command("commands [NUMBER]")
def set_commands(console: Console, text: str) -> None:
    """Give a breakpoint the commands that follow, up to `end`."""
    lines = [line.strip() for line in itertools.takewhile(lambda line: line.strip() != "end", console.lines)]
    point = _point_numbered(console, text or str(max(console.session.points, default=0)))
    if "silent" in lines:
        raise DebuggerError('vgpu\'s debugger has no command "silent".')
    console.actions[point.number] = lines


@command("info breakpoints", "info watchpoints")
def list_points(console: Console, text: str) -> None:
    """List the breakpoints and watchpoints."""
    session = console.session
    rows: list[Sequence[object]] = [("Num", "Type", "Disp", "Enb", "Hits", "What")]
    for point in session.points.values():
        kind, what = point.trigger.value if point.watched else "breakpoint", wording.point_place(point)
        what += f" if {point.condition}" * bool(point.condition) + " <PENDING>" * (point.number not in session.placed)
        flags = "del" if point.temporary else "keep", "y" if point.enabled else "n"
        rows.append((point.number, kind, *flags, session.hits[point.number], what))
    console.write(wording.table(rows) if session.points else "No breakpoints or watchpoints.")
