"""Break a GPU of a running machine on purpose. Programs, NVML and nvidia-smi all see the fault."""

import argparse
import json

from vgpu import scalars
from vgpu.cli.values import seconds, whole
from vgpu.errors import VgpuError
from vgpu.machine import faults as model
from vgpu.machine.faults import Faults
from vgpu.machine.machine import Machine
from vgpu.machine.readings import find_gpu
from vgpu.profiles import Profile
from vgpu.shell import fault_report
from vgpu.shell.choice import machine_to_change

EXAMPLES = """\
  vgpu fault inject --ecc corrected --count 3
  vgpu fault inject --pcie replay
  vgpu fault arm --bitflip --seed 7
  vgpu fault arm --alloc 3
  vgpu fault lose --gpu 1
  vgpu fault reset"""

Arguments = argparse.Namespace


def _word(text: str) -> str:
    return text.lower().replace("-", "_")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)

    def action(name: str, summary: str) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary.capitalize() + ".", allow_abbrev=False)
        command.add_argument("--gpu", default="all", metavar="N", help="an index or a UUID; by default, every GPU")
        command.add_argument("--machine", metavar="NAME", help="the machine, where several are up")
        return command

    inject = action("inject", "record errors now")
    kind = inject.add_mutually_exclusive_group(required=True)
    kind.add_argument("--ecc", type=_word, choices=model.ECC_KINDS, help="an uncorrected one ends running contexts")
    kind.add_argument("--pcie", type=_word, choices=model.PCIE_COUNTERS, metavar="COUNTER", help="one of %(choices)s")
    kind.add_argument("--xid", type=whole(1, 999), metavar="N", help="an Xid event, in NVML and dmesg")
    inject.add_argument("--location", type=_word, choices=model.ECC_LOCATIONS, default="dram", help="of ECC errors")
    inject.add_argument("--count", type=whole(1), default=1, metavar="N", help="how many")

    arm = action("arm", "make a program's next work go wrong")
    kind = arm.add_mutually_exclusive_group(required=True)
    kind.add_argument("--bitflip", action="store_true", help="silently flip one bit of device memory")
    kind.add_argument("--hang", action="store_true", help="the next kernel hangs until a reset")
    kind.add_argument("--ecc", type=_word, choices=model.ECC_KINDS, help="the next kernel meets an ECC error")
    kind.add_argument("--alloc", type=whole(1), metavar="N", help="the Nth allocation from now fails")
    arm.add_argument(
        "--on", choices=("copy", "kernel"), default="copy", help="a bit flips at a copy from the GPU, or after a kernel"
    )
    arm.add_argument("--seed", type=whole(0, 2**63), default=0, metavar="N", help="chooses the bits that flip")
    arm.add_argument("--seconds", type=seconds, metavar="S", help="a hang times out after this long")
    arm.add_argument("--count", type=whole(1), default=1, metavar="N", help="how many times")

    lose = action("lose", "make a GPU fall off the bus")
    link = action("link", "degrade the PCIe link")
    link.add_argument("--gen", type=whole(1), default=0, metavar="N", help="the generation")
    link.add_argument("--width", type=int, choices=(1, 2, 4, 8, 16), default=0, help="the lanes")
    throttle = action("throttle", "halve the clock")
    reasons = ", ".join(model.THROTTLE_REASONS)
    throttle.add_argument("--reason", type=_word, default="sw_thermal", metavar="LIST", help=f"among {reasons}")
    throttle.add_argument("--seconds", type=seconds, metavar="S", help="end after this long")
    for command in (lose, link, throttle):
        command.add_argument("--clear", action="store_true", help="undo it")

    action("show", "list the faults").add_argument("--json", action="store_true", help="print as JSON")
    reset = action("reset", "remove all faults")
    reset.add_argument(
        "--aggregate", dest="volatile", action="store_false", default=False, help="lifetime counts too (the default)"
    )
    reset.add_argument("--volatile", action="store_true", help="keep the lifetime counts, as a real reset does")


def main(arguments: Arguments) -> int:
    machine = machine_to_change(arguments.machine)
    indices = _chosen_gpus(machine, arguments.gpu)
    if arguments.action != "show":
        with machine.change_faults() as faults:
            for index in indices:
                _ACTIONS[arguments.action](faults, index, machine.profile, arguments)
    if getattr(arguments, "json", False):
        print(json.dumps(fault_report.as_document(machine, indices), indent=2))
    else:
        print(*fault_report.as_lines(machine, indices), sep="\n")
    return 0


def _chosen_gpus(machine: Machine, name: str) -> list[int]:
    count = machine.settings.count
    if name.lower() == "all":
        return list(range(count))
    index = find_gpu(machine, name)
    if index is None:
        raise VgpuError(f"the machine has no GPU '{name}'. Give an index from 0 to {count - 1}, a UUID, or all.")
    return [index]


def _require_ecc(profile: Profile) -> None:
    if not profile.ecc:
        raise VgpuError(f"{profile.name} has no ECC to report errors. `vgpu fault arm --bitflip` corrupts its memory.")


def _inject(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    if arguments.ecc:
        _require_ecc(profile)
        faults.ecc_error(index, arguments.ecc, arguments.location, arguments.count)
    elif arguments.pcie:
        faults.pcie_error(index, arguments.pcie, arguments.count)
    else:
        for _ in range(min(arguments.count, model.LOG_LENGTH)):
            faults.xid(index, arguments.xid)


def _arm(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    armed = faults.gpus[index].armed
    if arguments.seconds is not None and not arguments.hang:
        raise VgpuError("--seconds goes with --hang.")
    if arguments.bitflip:
        armed["bitflip"] = {"count": arguments.count, "seed": arguments.seed, "on": arguments.on}
    elif arguments.hang:
        armed["hang"] = {"count": arguments.count, "seconds": arguments.seconds}
    elif arguments.ecc:
        _require_ecc(profile)
        armed["ecc"] = {"count": arguments.count, "kind": arguments.ecc}
    else:
        armed["allocation"] = {"count": arguments.count, "after": arguments.alloc - 1}


def _lose(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    if arguments.clear:
        faults.gpus[index].lost = False
    else:
        faults.lose(index)


def _link(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    board = profile.board
    if not board.pcie_generation:
        raise VgpuError(f"the profile of {profile.name} has no PCIe link to degrade.")
    if arguments.clear == bool(arguments.gen or arguments.width):
        raise VgpuError("give --gen, --width or both; or --clear alone.")
    if arguments.gen > board.pcie_generation or arguments.width > board.pcie_width:
        raise VgpuError(f"the link of {profile.name} is at most Gen{board.pcie_generation} x{board.pcie_width}.")
    gpu = faults.gpus[index]
    gpu.link_generation = 0 if arguments.clear else arguments.gen or gpu.link_generation
    gpu.link_width = 0 if arguments.clear else arguments.width or gpu.link_width


def _throttle(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    words = [word if word == "hw_slowdown" else word.removesuffix("_slowdown") for word in arguments.reason.split(",")]
    try:
        reasons = [scalars.choice(word, model.THROTTLE_REASONS) for word in words]
    except ValueError as error:
        raise VgpuError(f"--reason: {error}") from None
    faults.throttle(index, [] if arguments.clear else reasons, arguments.seconds)


def _reset(faults: Faults, index: int, profile: Profile, arguments: Arguments) -> None:
    faults.reset(index, keep_lifetime_counts=arguments.volatile)


_ACTIONS = {"inject": _inject, "arm": _arm, "lose": _lose, "link": _link, "throttle": _throttle, "reset": _reset}
