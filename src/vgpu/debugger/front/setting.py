"""The commands that set the session up."""

from __future__ import annotations

import os
import re

from vgpu.debugger.front import wording
from vgpu.debugger.front.commands import COMMANDS, Console, command
from vgpu.debugger.front.running import set_arguments
from vgpu.debugger.messages import DebuggerError

# Scripts ask for these, and they are how this debugger always behaves.
_ALWAYS_SO = ("pagination off", "confirm off", "breakpoint pending on", "height 0", "width 0", "print pretty off")


def _choice(text: str, off: str, *on: str) -> bool:
    if text not in (off, *on):
        raise DebuggerError(f"The setting takes {' or '.join((off, *on))}, not `{text}`.")
    return text != off


@command("set SETTING")
def set_other(console: Console, text: str) -> None:
    """Accept a setting of gdb's that always holds here, such as `pagination off`."""
    if re.match(r"var(iable)?\b|[^=]*=", text):
        raise DebuggerError("The debugger only reads: it cannot change a variable.")
    if " ".join(text.split()) not in _ALWAYS_SO:
        raise DebuggerError(f"vgpu's debugger cannot honour `set {text}`.")


@command("set args [ARGUMENT ...]")
def set_args(console: Console, text: str) -> None:
    """Give the program its arguments."""
    set_arguments(console.session, text)


@command("set environment NAME=VALUE")
def set_environment(console: Console, text: str) -> None:
    """Give the program a variable."""
    if not (match := re.fullmatch(r"([^\s=\0]+)\s*[ =]\s*([^\0]*)", text)):
        raise DebuggerError("Write `set environment NAME=VALUE`.")
    target = console.session.target
    console.session.target = target._replace(environment={**target.environment, match[1]: match[2]})


@command("set record [all|needed]")
def set_record(console: Console, text: str) -> None:
    """Record every block of a large launch, or only those in which a breakpoint can stop."""
    console.session.records_all = _choice(text, "needed", "all")
    console.session.tell_wishes()


@command("set cuda break_on_launch [application|none]")
def set_break_on_launch(console: Console, text: str) -> None:
    """Stop at the first line of every kernel."""
    console.session.stops_at_launch = _choice(text, "none", "application", "all")
    console.session.tell_wishes()


@command("file PROGRAM")
def set_file(console: Console, text: str) -> None:
    """Name the program to debug."""
    target = console.session.target
    console.session.target = target._replace(command=[os.path.expanduser(text), *target.command[1:]] if text else [])


@command("source FILE")
def source(console: Console, text: str) -> None:
    """Carry out the commands in a file."""
    console.source(os.path.expanduser(text))


@command("echo TEXT")
def echo(console: Console, text: str) -> None:
    """Print a line."""
    console.write(text.replace("\\n", "\n").replace("\\t", "\t").removesuffix("\n"))


@command("help [COMMAND]", "h")
def show_help(console: Console, text: str) -> None:
    """List the commands."""
    rows = [(each.usage, each.summary) for name, each in COMMANDS.items() if name.startswith(text)]
    if not rows:
        raise DebuggerError(f'vgpu\'s debugger has no command "{text}".')
    console.write(wording.table(rows))
