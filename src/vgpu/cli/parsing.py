"""Reads the command line."""

import argparse
import importlib
import re
import sys
from typing import NoReturn

from vgpu import __version__
from vgpu.cli import COMMANDS, USAGE_ERROR


def build_parser(loaded: str | None) -> argparse.ArgumentParser:
    """Lists every command, with the options of the one that is `loaded`."""
    parser = argparse.ArgumentParser(
        prog="vgpu",
        description="Run unmodified CUDA and HIP programs on a simulated GPU.",
        epilog="`vgpu COMMAND --help` describes a command.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"vgpu {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == loaded:
            module = importlib.import_module(f"vgpu.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            if examples := getattr(module, "EXAMPLES", ""):
                command.epilog = f"examples:\n{examples}"
            module.add_arguments(command)
            command.set_defaults(main=module.main, command_parser=command)
    return parser


def _refuse(word: str, parser: argparse.ArgumentParser) -> NoReturn:
    from vgpu.spelling import suggestion

    nearest = suggestion(word.partition("=")[0], re.findall(r"--[a-z][\w-]+", parser.format_usage()))
    parser.exit(USAGE_ERROR, f"vgpu: `{parser.prog}` does not take {word}.{nearest} --help lists what it does.\n")


def complete() -> None:
    from vgpu.cli import completion

    completion.complete(build_parser(completion.typed_command()))


def run_command(words: list[str]) -> int:
    parser = build_parser(words[0] if words else None)
    arguments, unknown = parser.parse_known_args(words)
    if unknown:
        _refuse(unknown[0], getattr(arguments, "command_parser", parser))
    if arguments.command is None:
        parser.print_help(sys.stderr)
        return USAGE_ERROR
    return arguments.main(arguments)
