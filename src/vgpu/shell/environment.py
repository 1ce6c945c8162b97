"""The variables that put a program on simulated GPUs."""

import contextlib
import os

from vgpu.errors import VgpuError
from vgpu.messages import say
from vgpu.paths import path_without_tools
from vgpu.settings import Settings, profile_of, to_environment
from vgpu.shell.python_packages import package_variables
from vgpu.shell.tools import tools_folder
from vgpu.shim.environment import shim_variables


def program_variables(settings: Settings) -> dict[str, str]:
    profile = profile_of(settings)  # a bad profile should fail here, not inside the program
    modelled = settings.timing == "model"
    if modelled and not settings.quiet:
        calibrated = profile.timing.get("calibrated")
        say(
            f"--timing model: events and clocks show estimated time for {profile.id}, not measured time."
            + ("" if calibrated else " This profile is uncalibrated.")
        )
    shim = shim_variables(os.environ, modelled, profile.vendor, watches_host="host-race" in settings.kinds)
    variables = {**to_environment(settings), **shim}
    if profile.vendor == "nvidia":
        variables |= package_variables(profile.capability)
    path = os.environ.get("PATH", os.defpath)
    if path == path_without_tools(path):
        with contextlib.suppress(VgpuError):  # with a read-only cache, a program can do without nvidia-smi
            variables["PATH"] = f"{tools_folder(profile.vendor, shell=False)}:{path}"
    return variables
