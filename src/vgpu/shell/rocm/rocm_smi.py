"""rocm-smi."""

import argparse
import csv
import json
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.errors import VgpuError
from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu
from vgpu.shell.rocm import readings

WIDTH = 90
Fields = dict[str, object]


class Section(NamedTuple):
    flags: tuple[str, ...]
    title: str
    read: Callable[[Gpu], Fields]


def _tenths(value: float | None) -> str:
    return "N/A" if value is None else f"{value:.1f}"


def _memory_percent(gpu: Gpu) -> int:
    return 100 * gpu.memory_used // gpu.memory_total


def _temperatures(gpu: Gpu) -> Fields:
    sensors = {"edge": gpu.temperature, "junction": gpu.temperature, "memory": gpu.memory_temperature}
    return {f"Temperature (Sensor {name}) (C)": _tenths(value) for name, value in sensors.items() if value is not None}


def _clocks(gpu: Gpu) -> Fields:
    return {
        "mclk clock speed:": f"({gpu.memory_clock}Mhz)",
        "sclk clock speed:": f"({gpu.clock}Mhz)",
        "pcie clock level": f"{gpu.link_generation} (x{gpu.link_width})",
    }


def _power(gpu: Gpu) -> Fields:
    kind = "Current Socket" if (gpu.profile.major, gpu.profile.minor) in ((9, 4), (9, 5)) else "Average"
    return {f"{kind} Graphics Package Power (W)": _tenths(gpu.power)}


def _product(gpu: Gpu) -> Fields:
    return {
        "Card Series": gpu.profile.name,
        "Card Model": f"{gpu.board.pci_device_id:#06x}",
        "Card Vendor": readings.VENDOR_NAME,
        "Node ID": readings.node(gpu),
        "GUID": readings.driver_id(gpu),
        "GFX Version": gpu.profile.target,
    }


def _errors(gpu: Gpu) -> Fields:
    fields: Fields = {}
    for block, (corrected, uncorrected) in readings.error_counts(gpu).items():
        fields[f"{block} Status"] = "ENABLED" if gpu.profile.ecc else "DISABLED"
        fields |= {f"{block} Correctable Error": corrected, f"{block} Uncorrectable Error": uncorrected}
    return fields


def _pages(gpu: Gpu) -> Fields:
    return {f"Page {page:#x}": "reserved" if reserved else "pending" for page, reserved in readings.bad_pages(gpu)}


def _links(gpu: Gpu) -> Fields:
    others = (index for index in range(gpu.machine.settings.count) if index != gpu.index)
    kind, hops, weight = readings.link(gpu)
    facts = {"Link type": kind, "Hops": hops, "Weight": weight}
    return {f"(Topology) {name} to GPU{other}": value for other in others for name, value in facts.items()}


SECTIONS = (
    Section(
        ("-i", "--showid"),
        "ID",
        lambda gpu: {"Device Name": gpu.profile.name, "Device ID": f"{gpu.board.pci_device_id:#06x}"},
    ),
    Section(("--showuniqueid",), "Unique ID", lambda gpu: {"Unique ID": f"0x{readings.unique_id(gpu)}"}),
    Section(("-v", "--showvbios"), "VBIOS", lambda gpu: {"VBIOS version": gpu.board.vbios or None}),
    Section(("-t", "--showtemp"), "Temperature", _temperatures),
    Section(("-c", "-g", "--showclocks", "--showgpuclocks"), "Current clock frequencies", _clocks),
    Section(("-f", "--showfan"), "Current Fan Metric", lambda gpu: {"Fan speed (%)": gpu.fan_percent}),
    Section(("-p", "--showperflevel"), "Show Performance Level", lambda gpu: {"Performance Level": "auto"}),
    Section(
        ("-M", "--showmaxpower"), "Power Cap", lambda gpu: {"Max Graphics Package Power (W)": _tenths(gpu.power_limit)}
    ),
    Section(("-P", "--showpower"), "Power Consumption", _power),
    Section(("-u", "--showuse"), "% time GPU is busy", lambda gpu: {"GPU use (%)": gpu.utilization}),
    Section(
        ("--showmemuse",),
        "Current Memory Use",
        lambda gpu: {
            "GPU Memory Allocated (VRAM%)": _memory_percent(gpu),
            "GPU Memory Read/Write Activity (%)": gpu.memory_utilization,
        },
    ),
    Section(
        ("--showmeminfo",),
        "Memory Usage (Bytes)",
        lambda gpu: {"VRAM Total Memory (B)": gpu.memory_total, "VRAM Total Used Memory (B)": gpu.memory_used},
    ),
    Section(
        ("--showreplaycount",),
        "PCIe Replay Counter",
        lambda gpu: {"PCIe Replay Count": gpu.faults.pcie.get("replay", 0)},
    ),
    Section(("--showserial",), "Serial Number", lambda gpu: {"Serial Number": gpu.serial}),
    Section(("--showbus",), "PCI Bus ID", lambda gpu: {"PCI Bus": readings.address(gpu).upper()}),
    Section(("--showproductname",), "Product Info", _product),
    Section(("--showpagesinfo", "--showretiredpages", "--showpendingpages"), "Pages Info", _pages),
    Section(("--showrasinfo",), "RAS Info", _errors),
    Section(
        ("--showenergycounter",),
        "Consumed Energy",
        lambda gpu: {"Accumulated Energy (uJ)": gpu.energy_joules and round(gpu.energy_joules * 1e6)},
    ),
    Section(("--showtopo",), "Topology", _links),
)
_TAKE_WORDS = {"--showmeminfo": "TYPE", "--showrasinfo": "BLOCK"}
_CONCISE: dict[str, Callable[[Gpu], object]] = {
    "Device": lambda gpu: gpu.index,
    "Node": readings.node,
    "IDs": lambda gpu: f"{gpu.board.pci_device_id:#06x},   {readings.driver_id(gpu)}",
    "Temp": lambda gpu: f"{_tenths(gpu.temperature)}°C",
    "Power": lambda gpu: f"{_tenths(gpu.power)}W",
    "Partitions": lambda gpu: "NPS1, SPX, 0" if gpu.profile.target.startswith(("gfx94", "gfx95")) else "N/A, N/A, 0",
    "SCLK": lambda gpu: f"{gpu.clock}Mhz",
    "MCLK": lambda gpu: f"{gpu.memory_clock}Mhz",
    "Fan": lambda gpu: f"{gpu.fan_percent or 0}%",
    "Perf": lambda gpu: "auto",
    "PwrCap": lambda gpu: f"{_tenths(gpu.power_limit)}W",
    "VRAM%": lambda gpu: f"{_memory_percent(gpu)}%",
    "GPU%": lambda gpu: f"{gpu.utilization}%",
}
_SUBTITLES = {"IDs": "(DID,     GUID)", "Temp": "(Junction)", "Power": "(Socket)", "Partitions": "(Mem, Compute, ID)"}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("rocm-smi", description="The AMD GPUs of this vgpu machine.")
    parser.add_argument("-d", "--device", nargs="+", metavar="N", help="only these GPUs")
    parser.add_argument("-a", "--showallinfo", action="store_true", help="show everything")
    for section in SECTIONS:
        if words := _TAKE_WORDS.get(section.flags[0]):
            parser.add_argument(*section.flags, dest=section.title, nargs="*", metavar=words, help=section.title)
        else:
            description = section.title.replace("%", "%%")
            parser.add_argument(*section.flags, dest=section.title, action="store_const", const=[], help=description)
    parser.add_argument("--showpids", action="store_true", help="the processes that use a GPU")
    parser.add_argument("--showdriverversion", action="store_true", help="the kernel driver's version")
    parser.add_argument("-V", "--version", action="store_true", help="this tool's version")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--csv", action="store_true", help="print CSV")
    parser.add_argument("--setpoweroverdrive", type=float, metavar="WATTS", help="set the power cap")
    parser.add_argument("--resetpoweroverdrive", action="store_true", help="restore the power cap")
    parser.add_argument("--gpureset", action="store_true", help="reset the GPUs named with -d")
    parser.add_argument("--alldevices", action="store_true", help="changes nothing")
    parser.add_argument("--autorespond", metavar="ANSWER", help="changes nothing: there are no questions")
    return parser


def main(machine: Machine, words: list[str]) -> int:
    options = _parser().parse_args(words)
    if options.version:
        print(f"ROCM-SMI version: 3.0.0 (vgpu, as ROCm {machine.settings.rocm_version})")
        return 0
    if set(map(str.lower, vars(options)["Memory Usage (Bytes)"] or ())) - {"vram", "all"}:
        raise VgpuError("the only memory type here is vram.")
    changed = _change(machine, options)
    gpus = readings.chosen_gpus(machine, options.device)
    sections = [each for each in SECTIONS if options.showallinfo or vars(options)[each.title] is not None]
    system = _system_sections(gpus, options)
    if options.json or options.csv:
        if not sections and not system:
            raise VgpuError("the concise table has no JSON or CSV form. Name what to show, as in --showtemp.")
        _print_data(gpus, sections, system, as_json=options.json)
    elif sections or system:
        _print_sections(gpus, sections, system)
    elif not changed:
        _print_concise(gpus)
    return 0


def _change(machine: Machine, options: argparse.Namespace) -> bool:
    if options.gpureset and not options.device:
        raise VgpuError("name the GPU to reset with -d.")
    watts = 0 if options.resetpoweroverdrive else options.setpoweroverdrive
    for gpu in readings.chosen_gpus(machine, options.device):
        if watts is not None:
            readings.set_power_cap(gpu, watts)
            print(f"GPU[{gpu.index}]\t\t: Successfully set power to: {watts or gpu.board.power_limit_watts:g}W")
        if options.gpureset:
            readings.reset(gpu)
            print(f"GPU[{gpu.index}]\t\t: Successfully reset GPU {gpu.index}")
    return watts is not None or options.gpureset


def _system_sections(gpus: Sequence[Gpu], options: argparse.Namespace) -> dict[str, Fields]:
    sections: dict[str, Fields] = {}
    if options.showdriverversion or options.showallinfo:
        sections["Version of System Component"] = {"Driver version": readings.DRIVER_VERSION}
    if options.showpids or options.showallinfo:
        uses = [process for gpu in gpus for process in gpu.processes]
        sections["KFD Processes"] = {}
        for pid in dict.fromkeys(process.pid for process in uses):
            own = [process for process in uses if process.pid == pid]
            # The name, how many GPUs it uses, its memory, and two figures that vgpu does not keep.
            sections["KFD Processes"][f"PID{pid}"] = f"{own[0].name}, {len(own)}, {sum(p.memory for p in own)}, 0, 0"
    return sections


def _text(value: object) -> str:
    return "N/A" if value is None else str(value)


def _print_data(gpus: Sequence[Gpu], sections: Sequence[Section], system: dict[str, Fields], as_json: bool) -> None:
    cards = {
        f"card{gpu.index}": {key: _text(value) for section in sections for key, value in section.read(gpu).items()}
        for gpu in (gpus if sections else ())
    }
    shared = {key: _text(value) for fields in system.values() for key, value in fields.items()}
    if as_json:
        print(json.dumps(cards | ({"system": shared} if shared else {})))
        return
    writer = csv.writer(sys.stdout, lineterminator="\n")
    if cards:
        keys = list(dict.fromkeys(key for fields in cards.values() for key in fields))
        writer.writerow(["device", *keys])
        writer.writerows([card, *(fields.get(key, "N/A") for key in keys)] for card, fields in cards.items())
    if shared:
        writer.writerows([("name", "value"), *shared.items()])


def _rule(title: str = "", width: int = WIDTH) -> None:
    print((f" {title} " if title else "").center(width, "="))


def _print_sections(gpus: Sequence[Gpu], sections: Sequence[Section], system: dict[str, Fields]) -> None:
    print("\n")
    _rule("ROCm System Management Interface")
    for title, fields in system.items():
        _rule(title)
        print(*([f"{key}: {value}" for key, value in fields.items()] or ["No KFD PIDs currently running"]), sep="\n")
        _rule()
    for section in sections:
        _rule(section.title)
        for gpu in gpus:
            for key, value in section.read(gpu).items():
                print(f"GPU[{gpu.index}]\t\t: {key.removesuffix(':')}: {_text(value)}")
        _rule()
    _rule("End of ROCm SMI Log")


def _print_concise(gpus: Sequence[Gpu]) -> None:
    rows = [list(_CONCISE), [_SUBTITLES.get(name, "") for name in _CONCISE]]
    rows += [[str(read(gpu)) for read in _CONCISE.values()] for gpu in gpus]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    lines = ["".join(map(str.ljust, row, widths)) for row in rows]
    print("\n")
    _rule("ROCm System Management Interface", sum(widths))
    _rule("Concise Info", sum(widths))
    print(*lines[:2], "=" * sum(widths), *lines[2:], "=" * sum(widths), sep="\n")
    _rule("End of ROCm SMI Log", sum(widths))
