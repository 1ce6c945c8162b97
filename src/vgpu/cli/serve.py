"""Keep a simulated machine up until Ctrl-C.

While it is up, `vgpu run`, `vgpu smi` and `vgpu fault` use it, from any terminal of this user.
"""

import argparse
import os
import signal

from vgpu import settings
from vgpu.cli.values import add_load_argument, whole
from vgpu.errors import VgpuError
from vgpu.machine import folder
from vgpu.machine.folder import MACHINE_KEYS
from vgpu.machine.machine import Machine
from vgpu.machine.membership import Membership

EXAMPLES = """\
  vgpu serve --gpu nvidia/l4 --count 4 --load 0.6 &
  vgpu run nvitop
  vgpu fault inject --gpu 2 --ecc uncorrected"""

_ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    settings.add_arguments(parser, MACHINE_KEYS)
    add_load_argument(parser)
    parser.add_argument(
        "--alloc-mb", type=whole(0), default=0, metavar="MIB", help="hold this much of each GPU's memory"
    )
    parser.add_argument(
        "--machine", default=folder.SERVED, metavar="NAME", help="a name; other commands then need --machine NAME too"
    )


def main(arguments: argparse.Namespace) -> int:
    chosen = settings.from_arguments(arguments)
    profile = settings.profile_of(chosen)
    name = arguments.machine
    path = folder.path_of(name)
    if path in folder.running():
        raise VgpuError(f"the machine '{name}' is already up. Stop it, or name this one with --machine.")
    if arguments.alloc_mb > profile.memory_bytes >> 20:
        raise VgpuError(f"--alloc-mb: each GPU has only {profile.memory_bytes >> 20} MiB.")
    signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
    machine = Machine(path, chosen, arguments.load)
    try:
        if arguments.alloc_mb:
            holder = Membership(machine, os.getpid())
            for index in range(chosen.count):
                holder.set_context(index, True)
                holder.reserve(index, arguments.alloc_mb << 20)
        flag = "" if name == folder.SERVED else f" --machine {name}"
        print(f"The machine '{name}' is up, with {chosen.count} x {profile.name}. Ctrl-C ends it.")
        print(f"  vgpu smi{flag}\n  vgpu run{flag} PROGRAM\n  vgpu fault show{flag}\n  vgpu shell --machine {name}")
        print(f'  eval "$(vgpu run{flag} --print-env)"   # puts this terminal on it', flush=True)
        signal.sigwait(_ENDING_SIGNALS)
    finally:
        folder.remove(path)
        machine.close()
    return 0
