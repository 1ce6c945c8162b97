"""Checks the installation. Given a program, says what would keep it from running, without running it.

The exit status is 1 if there is a problem.
"""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from vgpu import __version__
from vgpu import settings as configuration
from vgpu.cli.demo import demo_command
from vgpu.cli.examination import NOTE, OK, PROBLEM, Remark, examine
from vgpu.cli.launcher import program_of
from vgpu.errors import VgpuError
from vgpu.paths import cache_folder
from vgpu.settings import Settings
from vgpu.shell.environment import program_variables
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import INSTALL_HINT, find_tool

EXAMPLES = """\
  vgpu doctor
  vgpu doctor --gpu nvidia/t4 ./app
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "program", nargs="?", metavar="PROGRAM", help="a program, a shared library, or a .cu or .hip file"
    )
    configuration.add_arguments(parser, ["gpu", "ptx"])


def _cache() -> Remark:
    try:
        os.makedirs(cache_folder(), mode=0o700, exist_ok=True)
        tempfile.TemporaryFile(dir=cache_folder()).close()
    except OSError as error:
        return NOTE, f"cannot write to {cache_folder()} ({error.strerror}), so each run compiles. Set VGPU_CACHE_DIR."
    return OK, f"cache: {cache_folder()}"


def _trial(settings: Settings) -> Remark:
    """The trial is a CUDA program, so it cannot run on an AMD GPU."""
    gpu = settings.gpu if configuration.profile_of(settings).vendor == "nvidia" else Settings().gpu
    environment = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    environment |= program_variables(Settings(gpu=gpu))
    try:
        result = subprocess.run(demo_command("vectoradd", 1000), env=environment, capture_output=True, timeout=120)
    except subprocess.TimeoutExpired:
        return PROBLEM, "a trial kernel did not finish in 2 minutes."
    if result.returncode:
        return PROBLEM, f"a trial kernel failed: {(result.stderr or result.stdout).decode(errors='replace').strip()}"
    if gpu != settings.gpu:
        return NOTE, f"a trial kernel runs on {gpu}; HIP was not tried. `vgpu run --gpu {settings.gpu} app.hip` does."
    return OK, f"a trial kernel runs on {gpu}"


def _tool(name: str, loss: str) -> Remark:
    path = find_tool(name)
    if not path:
        return NOTE, f"no {name}, so {loss}"
    try:
        subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return PROBLEM, f"`{path} --version` fails, so {loss}"
    return OK, f"{name}: {path}"


def _installation(settings: Settings) -> Iterator[Remark]:
    yield OK, f"vgpu {__version__} on Python {sys.version.split()[0]}, {os.uname().machine}"
    yield OK, f"GPU: {configuration.profile_of(settings).name} ({settings.gpu})"
    yield _cache()
    yield OK, f"libraries: {shim_folder()}"
    yield _trial(settings)
    wanted = {
        "nvcc": f"`vgpu run app.cu` cannot compile. {INSTALL_HINT}",
        "ptxas": "register counts, and so occupancy, are estimates for programs with no machine code for the GPU.",
    }
    yield from (_tool(name, loss) for name, loss in wanted.items())


def main(arguments: argparse.Namespace) -> int:
    resolved = configuration.resolve_arguments(arguments)
    settings = resolved.settings
    if arguments.program is not None:
        (program,) = program_of([arguments.program], settings, "doctor")
        path = program if os.path.exists(program) else shutil.which(program)
        if not path or not os.path.isfile(path):
            raise VgpuError(f"cannot examine {arguments.program}: there is no such file.")
        remarks = examine(path, settings, gpu_is_free="gpu" not in resolved.sources)
    else:
        remarks = _installation(settings)
    levels = set()
    try:
        for level, text in remarks:
            print(f"{level:8}{text}", flush=True)
            levels.add(level)
    except VgpuError as error:
        print(f"{PROBLEM:8}{error}")
        return 1
    return int(PROBLEM in levels)
