"""Runs the debugger in batch mode on the programs of tests/debugger."""

import re
from pathlib import Path

from support.programs import build, vgpu

PROGRAMS = Path(__file__).parents[1] / "debugger/programs"
BUGS = PROGRAMS / "bugs.cu"


def line_of(comment, source=BUGS):
    (number,) = [
        at
        for at, line in enumerate(source.read_text().splitlines(), 1)
        if line.endswith((f"// {comment}", f"# {comment}"))
    ]
    return number


def at(comment, source=BUGS):
    return f"{source.name}:{line_of(comment, source)}"


def batch(program, commands, *options, **keywords):
    """`commands` has one on each line, or between semicolons."""
    words = [word for command in re.split(r"[;\n]", commands) for word in ("-ex", command.strip())]
    return vgpu("debug", "--batch", *options, *words, *program, **keywords)


def debug(case, commands, *options, flag="-G"):
    return batch([build(BUGS, flag), *case.split()], commands, *options)


def printed(result):
    return re.findall(r"(?m)^\$\d+ = (.*)", result.stdout)


def lines_shown(result):
    return [int(number) for number in re.findall(r"(?m)^(\d+)\t", result.stdout)]


def threads_in_focus(result):
    """The x of each block and thread."""
    found = re.findall(r"Switching focus .* block \((\d+),\S+ thread \((\d+),", result.stdout)
    return [(int(block), int(thread)) for block, thread in found]
