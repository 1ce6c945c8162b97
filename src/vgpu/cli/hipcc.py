"""Compiles HIP on a machine without ROCm. It takes hipcc's options, and --install fetches the compiler first.

Without --offload-arch it compiles for the GPU of the settings.
"""

import argparse
import os

from vgpu import hip_toolchain, settings
from vgpu.errors import VgpuError
from vgpu.shim.locate import shim_folder

EXAMPLES = """\
  vgpu hipcc --install
  vgpu hipcc -g --offload-arch=gfx942 app.hip -o app"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="...", help="--install, or hipcc's own options")
    parser.set_defaults(parser=parser)
    parser.prefix_chars = "\0"  # the words may begin with an option of the compiler


def main(arguments: argparse.Namespace) -> int:
    words = arguments.words
    if words in ([], ["-h"], ["--help"]):
        arguments.parser.print_help()
        return 0 if words else 2
    if words == ["--install"]:
        hip_toolchain.install()
        print(f"The toolchain for HIP {hip_toolchain.version()} is in {hip_toolchain.folder()}.")
        return 0
    if hip_toolchain.needs_target(words):
        profile = settings.profile_of(settings.resolve({}).settings)
        if profile.vendor != "amd":
            raise VgpuError(
                "name a target, as in --offload-arch=gfx942, or choose an AMD GPU, as in VGPU_GPU=amd/mi300x."
            )
        words = hip_toolchain.with_target(words, profile.target)
    command = hip_toolchain.command(words, shim_folder())
    os.execv(command[0], command)
