"""Runs a program on simulated GPUs. Its child processes see them too.

A .cu file is compiled first. The output, signals and exit status are the program's own, except that work which was
not done makes the status 69, and a finding 66.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from vgpu import settings as configuration
from vgpu.cli.launcher import program_of, run_program, write_reports
from vgpu.resident.choice import variables_without_run
from vgpu.shell.choice import machine_of_run
from vgpu.shell.environment import program_variables

if TYPE_CHECKING:
    import argparse

EXAMPLES = """\
  vgpu run ./app
  vgpu run --gpu nvidia/l4 --count 2 ./app --its-own-option
  vgpu run --check all --report findings.json app.cu
  vgpu run pytest tests/
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    from argparse import REMAINDER

    configuration.add_arguments(parser)
    parser.add_argument(
        "--preload",
        action="store_true",
        help="load vgpu's libraries ahead of all others; this is always done, so the flag changes nothing",
    )
    parser.add_argument("--machine", metavar="NAME", help="run on this machine of `vgpu serve`")
    parser.add_argument("--print-env", action="store_true", help="print the variables as shell commands; run nothing")
    parser.add_argument("program", nargs=REMAINDER, metavar="PROGRAM [ARGUMENT ...]")


def _replay_command(settings: configuration.Settings, command: list[str]) -> str:
    """Spells out the settings that shape a run, wherever they came from."""
    import shlex

    words, defaults = ["vgpu", "run"], configuration.Settings()
    for key in ("gpu", "count", "check", "race", "strict", "max_steps", "ptx", "scheduler", "scheduler_seed"):
        option, value = configuration.OPTIONS[key], getattr(settings, key)
        if value != getattr(defaults, key) or (key == "scheduler_seed" and settings.scheduler != defaults.scheduler):
            words += [option.flag] if value is True else [f"{option.flag}={value}"]
    return shlex.join([*words, *command])


def main(arguments: argparse.Namespace) -> int:
    return run(arguments.program, vars(arguments), arguments.machine, arguments.print_env)


def run(words: list[str], flags: Mapping[str, object], machine: str | None = None, print_env: bool = False) -> int:
    settings, variables = machine_of_run(configuration.resolve_with_note(flags), machine)
    if print_env:
        import shlex

        variables |= program_variables(settings) | variables_without_run(settings)
        sys.stdout.writelines(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        return 0
    command = words[1:] if words[:1] == ["--"] else words
    if settings.asks_for_checks:
        from vgpu.findings.outcome import REPLAY_VARIABLE

        variables[REPLAY_VARIABLE] = _replay_command(settings, command)
    write_reports(settings, command)  # so that a source file which does not compile leaves no earlier run's
    return run_program(program_of(words, settings, "run"), settings, variables)
