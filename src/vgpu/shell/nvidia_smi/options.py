"""Reads nvidia-smi's command line, whose rules (`-lms`, `-l` with or without a value) and errors are its own."""

from collections.abc import Mapping

from vgpu.shell.nvidia_smi.errors import OTHER, SmiError

SWITCH, VALUE, OPTIONAL_NUMBER = "switch", "value", "optional number"


def parse(words: list[str], known: Mapping[str, str]) -> dict[str, str]:
    """`known` maps an option's spellings, joined by spaces, to its kind. The result is by first spelling."""
    kinds = {spelling: (names.split()[0], kind) for names, kind in known.items() for spelling in names.split()}
    options = {}
    rest = list(words)
    while rest:
        spelling, equals, value = rest.pop(0).partition("=")
        if spelling not in kinds:
            raise SmiError(f"ERROR: Option {spelling} is not recognized. Please run 'nvidia-smi -h'.\n", OTHER)
        name, kind = kinds[spelling]
        if rest and not equals and (kind == VALUE or (kind == OPTIONAL_NUMBER and not rest[0].startswith("-"))):
            value = rest.pop(0)
        if kind == VALUE and not value:
            message = f"ERROR: Option {spelling} is missing its value. Please run 'nvidia-smi -h' for help.\n"
            raise SmiError(message, OTHER)
        options[name] = value
    return options


def positive(options: Mapping[str, str], name: str, default: int) -> int:
    text = options.get(name)
    if not text:
        return default
    if not text.isdecimal() or not 0 < int(text) < 1 << 31:
        raise SmiError(f"ERROR: Option {name} needs a whole number above 0. Please run 'nvidia-smi -h' for help.\n")
    return int(text)
