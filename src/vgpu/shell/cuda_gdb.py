"""cuda-gdb, with gdb's options and exit status."""

from __future__ import annotations

import os
import sys

from vgpu.debugger.front.program import Target
from vgpu.debugger.front.terminal import Terminal
from vgpu.errors import VgpuError
from vgpu.machine.machine import Machine
from vgpu.version import __version__

_USAGE = """\
usage: cuda-gdb [OPTION ...] PROGRAM
       cuda-gdb [OPTION ...] --args PROGRAM [ARGUMENT ...]

vgpu's debugger for device code. Its `help` command lists the commands.

  -x FILE, -ex COMMAND     carry out commands; -ix and -iex come before the others
  --batch, --batch-silent  then leave
  --return-child-result    exit with the program's status
  --cd FOLDER              work there
  -q, -nx, -nh, -nw        change nothing: there is no banner, start-up file or window"""
_EARLY = {"ix": "source {}", "init-command": "source {}", "iex": "{}", "init-eval-command": "{}"}
_LATE = {"x": "source {}", "command": "source {}", "ex": "{}", "eval-command": "{}"}
_FLAGS = ("batch", "batch-silent", "return-child-result", "q", "quiet", "silent", "n", "nx", "nh", "nw", "nowindows")


class _BadOption(VgpuError):
    pass


def main(machine: Machine, words: list[str]) -> int:
    try:
        return _run(words)
    except _BadOption as error:
        print(f"cuda-gdb: {error}", file=sys.stderr)
        return 1


def _run(words: list[str]) -> int:
    early: list[str] = []
    late: list[str] = []
    program: list[str] = []
    flags, rest = set(), iter(words)
    for word in rest:
        name, equals, value = word.lstrip("-").partition("=")
        if not word.startswith("-"):
            if program:
                raise _BadOption(
                    f"vgpu cannot open a core file or attach to a process ({word}). Arguments need --args."
                )
            program = [word]
        elif name in ("help", "version"):
            print(_USAGE if name == "help" else f"cuda-gdb from vgpu {__version__}")
            return 0
        elif name == "args":
            program += rest
        elif name in _FLAGS:
            flags.add(name)
        elif name in (*_EARLY, *_LATE, "cd"):
            if (given := value if equals else next(rest, None)) is None:
                raise _BadOption(f"option '{word}' requires an argument")
            if name == "cd":
                _enter(given)
            else:
                (early if name in _EARLY else late).append((_EARLY | _LATE)[name].format(given))
        else:
            raise _BadOption(f"vgpu cannot honour the option '{word}'. --help lists those that it can.")
    is_batch = bool({"batch", "batch-silent"} & flags)
    ending = Terminal(Target(program), "(cuda-gdb) ", "batch-silent" in flags).run(early + late, is_batch)
    if ending.asked is not None:
        return ending.asked
    if "return-child-result" in flags and ending.program:
        return ending.program
    return int(is_batch and any(ending.errors[-1:]))  # as in gdb, only the last command counts


def _enter(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise _BadOption(f"{folder}: {error.strerror}.") from None
