"""Show each setting and where it comes from. A flag beats the environment, which beats the file."""

import argparse
import json
import os

from vgpu import settings
from vgpu.cli.outputs import check_writable, write_output
from vgpu.cli.table import print_table
from vgpu.errors import VgpuError

EXAMPLES = """\
  vgpu config
  vgpu config init
  vgpu config --config ci.yaml --json"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        choices=("show", "keys", "init"),
        default="show",
        help="show the settings (the default), explain each key, or write a starter file",
    )
    parser.add_argument("path", nargs="?", metavar="FILE", help="for init (vgpu.yaml)")
    parser.add_argument("--force", action="store_true", help="let init replace a file")
    parser.add_argument("--json", action="store_true", help="print as JSON")
    settings.add_arguments(parser, settings.OPTIONS)


def main(arguments: argparse.Namespace) -> int:
    if arguments.action != "init" and (arguments.path or arguments.force):
        raise VgpuError("only `config init` takes a file or --force. To show a file's settings, use --config FILE.")
    if arguments.action != "show" and arguments.json:
        raise VgpuError("--json goes only with `config show`.")
    if arguments.action == "keys":
        rows = [(key, option.variable, option.help) for key, option in settings.OPTIONS.items()]
        print_table(("SETTING", "VARIABLE", "MEANING"), rows)
    elif arguments.action == "init":
        chosen = settings.resolve({**vars(arguments), "config": ""}, {})
        _write_starter(arguments.path or "vgpu.yaml", arguments.force, chosen)
    else:
        _show(arguments)
    return 0


def _write_starter(path: str, force: bool, chosen: settings.Resolved) -> None:
    if os.path.isfile(path) and not force:
        raise VgpuError(f"{path} exists. --force replaces it.")
    lines = ["# Settings for vgpu. Those behind a # are at their defaults; remove it to change one.", "version: 1"]
    for key, value in chosen.settings._asdict().items():
        default = "" if value == "" else _shown(value)
        line = f"{key}: {json.dumps(value)}" if key in chosen.sources else f"#{key}: {default}"
        lines += ["", f"# {settings.OPTIONS[key].help}", line.rstrip()]
    check_writable(path, make_folder=True)
    write_output(path, "\n".join([*lines, ""]))
    print(f"Wrote {path}.")


def _show(arguments: argparse.Namespace) -> None:
    resolved = settings.resolve_arguments(arguments)
    settings.profile_of(resolved.settings)  # a broken profile file is a broken setting
    values = resolved.settings._asdict()
    sources = {key: resolved.sources.get(key, "default") for key in values}
    if arguments.json:
        entries = {key: {"value": value, "source": sources[key]} for key, value in values.items()}
        print(json.dumps({"version": 1, "file": resolved.file, "settings": entries}, indent=2))
        return
    print(f"Settings file: {resolved.file or 'none'}\n")
    rows = [(key, _shown(value), sources[key], settings.OPTIONS[key].variable) for key, value in values.items()]
    print_table(("SETTING", "VALUE", "SOURCE", "VARIABLE"), rows)


def _shown(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value) or "-"
