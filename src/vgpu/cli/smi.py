"""nvidia-smi, for the machine that this command is in, or the one that is up, or else an idle one."""

import argparse

from vgpu import settings
from vgpu.machine.folder import MACHINE_KEYS
from vgpu.shell import nvidia_smi
from vgpu.shell.choice import machine_to_read

EXAMPLES = """\
  vgpu smi --gpu nvidia/l4 --count 4
  vgpu smi --query-gpu=name,memory.used --format=csv -l 1"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _add_own_options(parser)
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help="nvidia-smi's own options")
    parser.set_defaults(parser=parser)
    parser.prefix_chars = "\0"  # the words may begin with an option of nvidia-smi, so main() sorts them


def _add_own_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--machine", metavar="NAME", help="the running machine to show")
    settings.add_arguments(parser, MACHINE_KEYS)


def main(arguments: argparse.Namespace) -> int:
    parser, words = arguments.parser, arguments.words
    parser.prefix_chars = "-"
    if words in (["-h"], ["--help"]):
        print(parser.format_help(), nvidia_smi.HELP, sep="\n")
        return 0
    # dmon and pmon have a --count of their own.
    end = next((index for index, word in enumerate(words) if word in ("dmon", "pmon")), len(words))
    own = argparse.ArgumentParser(parser.prog, add_help=False, allow_abbrev=False)
    _add_own_options(own)
    flags, rest = own.parse_known_args(words[:end])
    return nvidia_smi.main(machine_to_read(settings.resolve_arguments(flags), flags.machine), rest + words[end:])
