"""The commands that start, move and end the program, and what is said when it stops."""

from __future__ import annotations

import re
import shlex
import signal

from vgpu.debugger.front import wording
from vgpu.debugger.front.commands import Console, Quit, command, whole_number
from vgpu.debugger.front.looking import show_displays
from vgpu.debugger.front.session import Exit, Session
from vgpu.debugger.messages import DebuggerError, Dim3, Focus, Go, Motion, Reason, Stop

_COORDINATE = re.compile(r"\s*(block|thread|warp|lane|kernel)\b\s*(\([^)]*\)|\d[\d,]*)?")


def stop_heading(session: Session, stop: Stop) -> str:
    point = session.last_point
    if point and point.watched:
        return f"\n{wording.point_title(point)}: {point.watched.expression}\n\n{stop.text.strip()}\n"
    if stop.reason is Reason.FINDING:  # the device process has printed it whole
        return f"\nCUDA thread stopped at a finding of the kind {stop.text.partition(':')[0]}.\n"
    if stop.reason is Reason.INTERRUPT:
        return "\nCUDA thread interrupted.\n"
    return f"{stop.text}\n" * bool(stop.text) + (f"\nCUDA thread hit {wording.point_title(point)}, " if point else "")


def unplaced_warnings(session: Session) -> list[str]:
    return [
        f"warning: {wording.point_title(point)} at {wording.point_place(point)} is in no kernel that ran. "
        "Only device code can stop, and a line needs -G or -lineinfo."
        for point in session.points.values()
        if point.enabled and point.number not in session.placed
    ]


def announce(console: Console, event: Stop | Exit) -> None:
    session, console.frame, console.listed = console.session, 0, None
    if isinstance(event, Exit):
        how = f"exited with code {event.code}" if event.code else "exited normally"
        how = f"was ended by {signal.strsignal(-event.code)}" if event.code < 0 else how
        console.write("\n".join([*unplaced_warnings(session), f"[Inferior 1 (process {event.process}) {how}]"]))
        console.shown = ()
        return
    frames, before = console.frames(), console.shown
    console.shown = event.focus, len(frames), frames[0].function
    if before[:1] != (event.focus,):
        console.write(f"[Switching focus to CUDA {wording.focus_text(event.focus)}]")
    is_plain_step = event.reason is Reason.STEP and before == console.shown
    frame = "" if is_plain_step else f"{console.frame_text(0, frames[0])}\n"
    console.write(stop_heading(session, event) + frame + wording.source_line(frames[0]))
    show_displays(console)
    console.is_due += console.actions.get(event.point, ())


def set_arguments(session: Session, text: str) -> None:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise DebuggerError(f"Cannot read the arguments: {error}.") from None
    if redirection := next((word for word in shlex.split(text, posix=False) if re.match(r"\d?[<>|]", word)), None):
        raise DebuggerError(f"`{redirection}` needs a shell. Debug `sh -c '...'`, whose child processes are followed.")
    session.target = session.target._replace(command=[*session.target.command[:1], *words])


@command("run [ARGUMENT ...]", "r")
def run(console: Console, text: str) -> None:
    """Start the program, or start it again."""
    if text:
        set_arguments(console.session, text)
    console.session.start()
    console.shown = ()
    console.is_due.clear()
    console.wait(console)


@command("continue [COUNT]", "c", "fg", repeats=True)
def go_on(console: Console, text: str) -> None:
    """Go on to the next stop. With a count, pass this breakpoint by one time fewer than that."""
    if (count := whole_number(text, 1)) > 1 and console.session.stop:
        console.session.ignored[console.session.stop.point] = count - 1
    console.go(Motion())


def _step(console: Console, text: str, motion: Motion) -> None:
    for _ in range(whole_number(text, 1)):
        console.go(motion)
        if not console.session.stop or console.session.stop.reason is not Reason.STEP:
            break


@command("next [COUNT]", "n", repeats=True)
def next_line(console: Console, text: str) -> None:
    """Go to the thread's next line, over any calls."""
    _step(console, text, Motion(Go.NEXT))


@command("step [COUNT]", "s", repeats=True)
def step(console: Console, text: str) -> None:
    """Go to the thread's next line, into any call."""
    _step(console, text, Motion(Go.STEP))


@command("finish", "fin", repeats=True)
def finish(console: Console, text: str) -> None:
    """Go on until the function returns."""
    console.go(Motion(Go.FINISH))


@command("reverse-continue", "rc", repeats=True)
def reverse_continue(console: Console, text: str) -> None:
    """Go back to the previous breakpoint, watchpoint, finding or other access of a race."""
    console.go(Motion(backwards=True))


@command("reverse-next [COUNT]", "rn", repeats=True)
def reverse_next(console: Console, text: str) -> None:
    """Go back to the thread's previous line, over any calls."""
    _step(console, text, Motion(Go.NEXT, True))


@command("reverse-step [COUNT]", "rs", repeats=True)
def reverse_step(console: Console, text: str) -> None:
    """Go back to the thread's previous line, into any call."""
    _step(console, text, Motion(Go.STEP, True))


@command("reverse-finish", repeats=True)
def reverse_finish(console: Console, text: str) -> None:
    """Go back to the call of this function."""
    console.go(Motion(Go.FINISH, True))


@command("last-write [EXPRESSION]")
def last_write(console: Console, text: str) -> None:
    """Go back to the last write to some memory. Alone, go to the other access of the race at hand."""
    console.go(Motion(Go.TO_WRITE, True, memory=console.session.ask("watch", text, console.frame) if text else None))


def _coordinates(text: str) -> Dim3:
    numbers = [whole_number(each.strip()) for each in text.strip("()").split(",")]
    if len(numbers) > 3:
        raise DebuggerError(f"`{text}` has more than three coordinates.")
    x, y, z, *_ = *numbers, 0, 0
    return x, y, z


def _wanted_thread(focus: Focus, asked: dict[str, str]) -> tuple[Dim3, Dim3]:
    if whole_number(asked.get("kernel", ""), focus.launch) != focus.launch:
        raise DebuggerError("Only the kernel that has stopped can be in focus.")
    thread = _coordinates(asked["thread"]) if asked.get("thread") else focus.thread
    if asked.get("warp") or asked.get("lane"):
        warp, lane = whole_number(asked.get("warp", ""), focus.warp), whole_number(asked.get("lane", ""), focus.lane)
        if lane >= focus.warp_size:
            raise DebuggerError(f"A warp has {focus.warp_size} lanes.")
        row, x = divmod(warp * focus.warp_size + lane, focus.block_size[0])
        thread = x, row % focus.block_size[1], row // focus.block_size[1]
    return _coordinates(asked["block"]) if asked.get("block") else focus.block, thread


@command("cuda [block X,Y,Z] [thread X,Y,Z] [warp N] [lane N]")
def cuda(console: Console, text: str) -> None:
    """Move the focus to another thread of the launch, or with no numbers show it."""
    if stray := _COORDINATE.sub("", text).strip():
        raise DebuggerError(f"`cuda` takes block, thread, warp, lane and kernel, not `{stray}`.")
    session, asked = console.session, dict(_COORDINATE.findall(text))
    focus: Focus = session.ask("focus")
    if not any(asked.values()):
        parts = re.split(r", (?=[a-z])", wording.focus_text(focus))
        return console.write(", ".join(part for part in parts if not asked or part.split()[0] in asked))
    thread = _wanted_thread(focus, asked)
    if not session.ask("move_focus", *thread):
        return console.go(Motion(Go.TO_THREAD, thread=thread))
    focus, frames, console.frame, console.listed = session.ask("focus"), console.frames(), 0, None
    console.shown = focus, len(frames), frames[0].function
    console.write(f"[Switching focus to CUDA {wording.focus_text(focus)}]\n{wording.source_line(frames[0])}")


@command("kill", "k")
def kill(console: Console, text: str) -> None:
    """End the program."""
    if not console.session.is_started:
        raise DebuggerError("The program is not being run.")
    console.session.kill()
    console.write("[Inferior 1 killed]")


@command("quit [STATUS]", "q", "exit")
def leave(console: Console, text: str) -> None:
    """End the program and the debugger."""
    raise Quit(whole_number(text) if text else None)
