"""Debugs a program's kernels with cuda-gdb's commands, and can go backwards.

A .cu file is compiled with -G first. The exit status is the program's, or 1 if a command of -x or -ex failed.
"""

from __future__ import annotations

import argparse

from vgpu import settings as configuration
from vgpu.errors import VgpuError
from vgpu.shell.choice import machine_of_run

EXAMPLES = """\
  vgpu debug app.cu
  vgpu debug --check all ./app --its-own-option
  vgpu debug --batch -ex 'break app.cu:12 if threadIdx.x == 3' -ex run -ex 'info locals' ./app
  vgpu debug python kernels.py
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--batch", action="store_true", help="leave after the commands of -x and -ex")
    parser.add_argument(
        "-x",
        dest="commands",
        action="append",
        type="source {}".format,
        metavar="FILE",
        help="carry out a file of commands",
    )
    parser.add_argument("-ex", dest="commands", action="append", metavar="COMMAND", help="carry out one command")
    parser.add_argument(
        "--dap", action="store_true", help="speak the Debug Adapter Protocol on standard input and output"
    )
    configuration.add_arguments(parser)
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM [ARGUMENT ...]")


def main(arguments: argparse.Namespace) -> int:
    from vgpu.debugger.front.program import Target

    settings, variables = machine_of_run(configuration.resolve_arguments(arguments))
    command = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    target = Target(command, configuration.to_environment(settings) | variables)
    if arguments.dap:
        from vgpu.debugger.front.adapter import serve

        if arguments.batch or arguments.commands:
            raise VgpuError("--dap does not go with --batch, -x or -ex.")
        return serve(target)
    from vgpu.debugger.front.terminal import Terminal

    if not command:
        raise VgpuError("name a program to debug, as in `vgpu debug ./app` or `vgpu debug app.cu`.")
    ending = Terminal(target, "(vgpu) ").run(arguments.commands or (), arguments.batch)
    if ending.asked is not None:
        return ending.asked
    return 1 if arguments.batch and any(ending.errors) else ending.program
