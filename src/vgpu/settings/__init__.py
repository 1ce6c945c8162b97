"""Settings. A flag beats the environment, which beats the file.

A command calls `add_arguments` and `from_arguments`, and hands the result on with `to_environment`.
The processes that it starts call `from_environment`.
"""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from vgpu import profiles
from vgpu.errors import VgpuError
from vgpu.settings.options import KINDS, OPTIONS, OUTPUT_KEYS, Settings

if TYPE_CHECKING:
    import argparse

__all__ = [
    "KINDS",
    "OPTIONS",
    "OUTPUT_KEYS",
    "RUN_KEYS",
    "Resolved",
    "Settings",
    "add_arguments",
    "from_arguments",
    "from_environment",
    "profile_of",
    "resolve",
    "resolve_arguments",
    "resolve_with_note",
    "to_environment",
]

RUN_KEYS = tuple(key for key in OPTIONS if key != "os")  # those that bear on a program


class Resolved(NamedTuple):
    settings: Settings
    sources: dict[str, str]  # a flag, a variable or file:line, for each setting that is not at its default
    file: str | None
    note: str


def add_arguments(parser: "argparse.ArgumentParser", keys: Iterable[str] = RUN_KEYS) -> None:
    """Adds the flags of these settings, and --config."""
    for option in (OPTIONS[key] for key in keys):
        if option.key == "check":
            parser.add_argument(option.flag, action="append", metavar=option.metavar, help=option.help)
        elif option.metavar:
            parser.add_argument(option.flag, dest=option.key, metavar=option.metavar, help=option.help)
        else:
            parser.add_argument(option.flag, dest=option.key, action="store_const", const="1", help=option.help)
    parser.add_argument("--config", metavar="FILE", help="the settings file")


def from_arguments(arguments: "argparse.Namespace") -> Settings:
    return resolve_arguments(arguments).settings


def resolve_arguments(arguments: "argparse.Namespace") -> Resolved:
    return resolve_with_note(vars(arguments))


def resolve_with_note(flags: Mapping[str, object]) -> Resolved:
    resolved = resolve(flags)
    if resolved.note and not resolved.settings.quiet:
        print(f"vgpu: {resolved.note}", file=sys.stderr)
    return resolved


def resolve(flags: Mapping[str, object], environment: Mapping[str, str] = os.environ) -> Resolved:
    """`flags` holds values by setting key, and `config`; None means not given."""
    values: dict[str, Any] = {}
    sources = {}
    note = ""
    path = _find_file(flags.get("config"), environment)
    if path:
        from vgpu.settings import file

        found, ignored = file.read(path)
        for key, (text, place) in found.items():
            values[key] = _read(key, text, f"{place}: {key}", os.path.dirname(path))
            sources[key] = place
        if ignored:
            note = f"{path}: ignoring {', '.join(ignored)}: only PantheonSim has a use for that."
    for key, option in OPTIONS.items():
        if (given := flags.get(key)) is not None:
            text = ",".join(given) if isinstance(given, list) else str(given)
            values[key], sources[key] = _read(key, text, option.flag), option.flag
        elif environment.get(option.variable, "").strip():
            values[key], sources[key] = _read(key, environment[option.variable], option.variable), option.variable
    return Resolved(Settings(**values), sources, path, note)


def to_environment(settings: Settings, inherited: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The variables to lay over `inherited` so that `from_environment` gives these settings."""
    return {
        OPTIONS[key].variable: str(int(value) if isinstance(value, bool) else value)
        for key, value in settings._asdict().items()
        if value != Settings._field_defaults[key] or OPTIONS[key].variable in inherited
    }


def from_environment(environment: Mapping[str, str] = os.environ) -> Settings:
    """Reads no file: the command that started this process has, and the program may since have changed folder."""
    return resolve({"config": ""}, environment).settings


def profile_of(settings: Settings) -> profiles.Profile:
    """The chosen GPU's profile, with `vram_mb` applied."""
    profile = profiles.load(settings.gpu)
    if not settings.vram_mb:
        return profile
    board = profile.board._replace(reserved_memory_bytes=0, context_memory_bytes=0)
    return profile._replace(memory_bytes=settings.vram_mb << 20, board=board)


def _find_file(flag: object, environment: Mapping[str, str]) -> str | None:
    if flag is not None:
        return os.path.expanduser(str(flag)) or None  # an empty one means that no file is read
    if named := environment.get("VGPU_CONFIG"):
        return os.path.expanduser(named)
    home = environment.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    personal = (f"{home}/{name}" for name in ("vgpu/vgpu.yaml", "vgpu/config.yaml", "pantheonsim/config.yaml"))
    candidates = ("vgpu.yaml", "pantheonsim.yaml", *personal)
    return next((path for path in candidates if os.path.isfile(path)), None)


def _read(key: str, text: str, source: str, folder: str = "") -> object:
    """Paths in a settings file are relative to its folder."""
    try:
        if key == "gpu":
            return profiles.resolve(text, folder)
        if key in (*OUTPUT_KEYS, "suppressions", "memory_dir"):
            return text and os.path.abspath(os.path.join(folder, os.path.expanduser(text)))
        return OPTIONS[key].read(text.strip())
    except (ValueError, VgpuError) as error:
        raise VgpuError(f"{source}: {error}") from None
