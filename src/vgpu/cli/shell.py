"""Start a shell on a simulated machine.

In it, programs see the GPUs, and nvcc, nvidia-smi, lspci, dmesg and /proc/driver/nvidia answer for them.
"""

import argparse
import os
import re
import shutil
import sys

from vgpu import settings
from vgpu.cli.launcher import become_program, run_program
from vgpu.cli.values import add_load_argument
from vgpu.errors import VgpuError
from vgpu.machine import folder
from vgpu.machine.folder import MACHINE_KEYS
from vgpu.machine.machine import Machine, shared_if_room
from vgpu.paths import path_without_tools
from vgpu.shell import choice, isolation, nvcc
from vgpu.shell.os_release import os_release
from vgpu.shell.tools import build_variables, tools_folder
from vgpu.shell.vendors import VENDORS

EXAMPLES = """\
  vgpu shell -y --gpu nvidia/l4 --count 4
  vgpu shell --gpu nvidia/t4 --os ubuntu:22.04 -c 'nvidia-smi && make test'"""

# It runs after the user's own start-up file, which may put another nvcc first.
_BASH_START = r"""
[ -f ~/.bashrc ] && . ~/.bashrc
PATH="$VGPU_TOOLS:$PATH"
PS1="(vgpu) $PS1"
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-y", "--yes", "--no-prompt", action="store_true", help="ask no questions")
    parser.add_argument("-c", "--command", dest="script", metavar="COMMAND", help="run this and exit with its status")
    parser.add_argument("--hostname", default="", metavar="NAME", help="the machine's host name")
    add_load_argument(parser)
    parser.add_argument("--machine", metavar="NAME", help="join this machine of `vgpu serve`")
    parser.add_argument("--no-isolate", action="store_true", help="make no namespace; /proc stays the host's")
    settings.add_arguments(parser, settings.OPTIONS)


def main(arguments: argparse.Namespace) -> int:
    if not re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9._-]{0,62})?", arguments.hostname):
        raise VgpuError("--hostname: expected up to 63 letters, digits, dots and hyphens.")
    interactive = arguments.script is None and sys.stdin.isatty()
    if interactive and not arguments.yes and not arguments.machine:
        _ask(arguments)
    resolved = settings.resolve_arguments(arguments)
    settings.profile_of(resolved.settings)
    release = os_release(resolved.settings.os, resolved.sources["os"]) if resolved.settings.os else ""
    if arguments.machine and arguments.load:
        raise VgpuError("--load is for a new machine. Give it to `vgpu serve`.")
    if arguments.machine:
        machine = choice.named_machine(arguments.machine, resolved)
    else:
        machine = shared_if_room(folder.new_path("shell"), resolved.settings, arguments.load)
    chosen = machine.applied_to(resolved.settings)
    view = isolation.View(VENDORS[machine.profile.vendor].proc_files(machine), release, arguments.hostname)
    refusal = "" if arguments.no_isolate else isolation.enter(view)
    if refusal and not chosen.quiet:
        print(
            f"vgpu: the system refuses a namespace ({refusal}), so the shell has no {', '.join(view.parts)}. "
            "All else works.",
            file=sys.stderr,
        )
    variables = _variables(machine)
    if arguments.hostname:
        variables["HOSTNAME"] = arguments.hostname
    if interactive and not chosen.quiet:
        print(f"vgpu: {chosen.count} x {machine.profile.name}. `exit` leaves the machine.", file=sys.stderr)
    command = _command(arguments.script, interactive)
    if interactive and not chosen.output_files:
        become_program(command, chosen, variables)
    return run_program(command, chosen, variables, is_shell=True)


def _ask(arguments: argparse.Namespace) -> None:
    for key, question in (("gpu", "GPU (`vgpu list-gpus` shows them)"), ("count", "How many")):
        resolved = settings.resolve(vars(arguments))
        while key not in resolved.sources:
            usual = getattr(resolved.settings, key)
            try:
                setattr(arguments, key, input(f"{question} [{usual}]: ").strip() or usual)
                resolved = settings.resolve(vars(arguments))
            except EOFError:
                setattr(arguments, key, None)
                return
            except VgpuError as error:
                print(error, file=sys.stderr)


def _variables(machine: Machine) -> dict[str, str]:
    tools = tools_folder(machine.profile.vendor, shell=True)
    # Defaults too, or a settings file in some folder would take commands there off the machine.
    variables = {settings.OPTIONS[key].variable: str(getattr(machine.settings, key)) for key in MACHINE_KEYS}
    variables |= {
        folder.MACHINE_VARIABLE: machine.path,
        folder.FREE_GPU_VARIABLE: "",
        "VGPU_TOOLS": tools,
        "PATH": f"{tools}:{path_without_tools(os.environ.get('PATH', os.defpath))}",
    }
    variables |= build_variables(tools, os.environ)
    if machine.settings.cuda_version != settings.Settings().cuda_version:
        variables[nvcc.RELEASE_VARIABLE] = machine.settings.cuda_version
    return variables


def _command(script: str | None, interactive: bool) -> list[str]:
    plain = shutil.which("bash") or "/bin/sh"
    if not interactive:
        return [plain] if script is None else [plain, "-c", script]
    shell = os.environ.get("SHELL") or plain
    if os.path.basename(shell) != "bash":
        return [shell]
    reading, writing = os.pipe()
    os.write(writing, f"{_BASH_START}exec {reading}<&-\n".encode())
    os.close(writing)
    os.set_inheritable(reading, True)
    return [shell, "--rcfile", f"/dev/fd/{reading}"]
