"""Runs a built-in kernel through the CUDA runtime and checks its result. It needs no compiler."""

import argparse
import os
import sys

from vgpu import settings as configuration
from vgpu.cli.launcher import run_program
from vgpu.cli.values import whole
from vgpu.errors import VgpuError
from vgpu.shell.choice import machine_of_run

DEMOS = ("vectoradd",)
EXAMPLES = """\
  vgpu demo vectoradd
  vgpu demo vectoradd --gpu nvidia/t4 -n 1000000
"""


def demo_command(name: str, length: int) -> list[str]:
    return [sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "demos", f"{name}.py"), str(length)]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=DEMOS, default=DEMOS[0], help="the demo")
    parser.add_argument("-n", type=whole(1, 1 << 28), default=65536, metavar="N", help="how many elements")
    configuration.add_arguments(parser)


def main(arguments: argparse.Namespace) -> int:
    settings, variables = machine_of_run(configuration.resolve_arguments(arguments), None)
    if configuration.profile_of(settings).vendor != "nvidia":
        raise VgpuError(f"the demo is a CUDA program, and {settings.gpu} runs HIP. Try `vgpu run app.hip` on it.")
    return run_program(demo_command(arguments.name, arguments.n), settings, variables)
