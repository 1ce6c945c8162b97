"""rocm_agent_enumerator: each agent's target, which is how build systems find what to compile for."""

import argparse

from vgpu.machine import identity
from vgpu.machine.machine import Machine
from vgpu.shell.rocm.rocminfo import visible_gpus

CPU = "gfx000"


def main(machine: Machine, words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        "rocm_agent_enumerator", description="The target of each agent of this vgpu machine."
    )
    parser.add_argument(
        "-t", dest="kind", type=str.upper, choices=("ALL", "CPU", "GPU"), default="ALL", help="only these"
    )
    parser.add_argument("-name", action="store_true", help="show the GPUs' targets with their features")
    options = parser.parse_args(words)
    if options.kind != "GPU" and not options.name:
        print(CPU)
    for gpu in visible_gpus(machine) if options.kind != "CPU" else ():
        print(identity.amd_target_id(gpu.profile) if options.name else gpu.profile.target)
    return 0
