"""hipcc: a real compiler, told what the machine's GPU is."""

import os

from vgpu import hip_toolchain
from vgpu.machine.machine import Machine
from vgpu.shim.locate import shim_folder


def main(machine: Machine, words: list[str]) -> int:
    command = hip_toolchain.any_command(hip_toolchain.with_target(words, machine.profile.target), shim_folder())
    os.execvp(command[0], command)
