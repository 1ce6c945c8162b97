"""amd-smi."""

import argparse
import csv
import itertools
import json
import sys
import time
from collections.abc import Iterator

from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu
from vgpu.shell.rocm import amd_smi_fields as fields
from vgpu.shell.rocm import readings
from vgpu.shell.rocm.amd_smi_fields import Fields, Quantity

_WITH_SECTIONS = {"static": fields.STATIC, "metric": fields.METRIC, "monitor": fields.MONITOR}
_PLAIN = {
    "list": fields.listing,
    "process": fields.processes,
    "bad-pages": fields.bad_pages,
    "topology": fields.topology,
}
_SUMMARIES = {
    "version": "the versions of the tool and of ROCm",
    "list": "the GPUs' addresses and identifiers",
    "static": "what does not change",
    "metric": "use, power, clocks, temperatures and errors",
    "monitor": "the main readings, one line for each GPU",
    "process": "the processes that use each GPU",
    "bad-pages": "retired and pending pages",
    "topology": "the links between the GPUs",
    "set": "set the power cap",
    "reset": "reset a GPU, or its power cap",
}


def _positive(text: str) -> float:
    if not 0 < float(text) < 1e9:
        raise ValueError
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("amd-smi", description="The AMD GPUs of this vgpu machine.")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in _SUMMARIES.items():
        command = commands.add_parser(name, help=summary)
        command.set_defaults(watch=None, sections=[])
        command.add_argument(
            "-g", "--gpu", nargs="+", required=name in ("set", "reset"), help="indices, BDFs, UUIDs or all"
        )
        command.add_argument("--json", action="store_true", help="print JSON")
        command.add_argument("--csv", action="store_true", help="print CSV")
        for section, (flags, _) in _WITH_SECTIONS.get(name, {}).items():
            command.add_argument(
                *flags.split(), dest="sections", action="append_const", const=section, help="only this"
            )
        if name in ("metric", "monitor", "process"):
            command.add_argument("-w", "--watch", type=_positive, metavar="SECONDS", help="repeat at this interval")
            command.add_argument("-W", "--watch_time", type=_positive, metavar="SECONDS", help="for this long")
            command.add_argument("-i", "--iterations", type=int, metavar="N", help="or this many times")
        elif name == "set":
            command.add_argument("-o", "--power-cap", type=_positive, required=True, metavar="WATTS")
        elif name == "reset":
            choice = command.add_mutually_exclusive_group(required=True)
            choice.add_argument("-G", "--gpureset", action="store_true", help="the GPU")
            choice.add_argument("-o", "--power-cap", action="store_true", help="its power cap")
    return parser


def main(machine: Machine, words: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(words)
    if options.command is None:
        parser.print_help()
    elif options.command == "version":
        _print_version(machine, options)
    else:
        for _ in _rounds(options):
            gpus = readings.chosen_gpus(machine, options.gpu)
            _print([{"gpu": gpu.index, **_read(gpu, options)} for gpu in gpus], options)
    return 0


def _print_version(machine: Machine, options: argparse.Namespace) -> None:
    version = {"tool": "AMDSMI Tool", "version": "25.3.0+vgpu", "rocm_version": machine.settings.rocm_version}
    if options.json or options.csv:
        _print([dict(version)], options)
    else:
        print("{tool}: {version} | ROCm version: {rocm_version}".format(**version))


def _rounds(options: argparse.Namespace) -> Iterator[None]:
    began = time.monotonic()
    for count in itertools.count(1):
        yield
        if not options.watch or count >= (options.iterations or count + 1):
            return
        if options.watch_time and time.monotonic() - began + options.watch > options.watch_time:
            return
        sys.stdout.flush()
        time.sleep(options.watch)


def _read(gpu: Gpu, options: argparse.Namespace) -> Fields:
    if options.command in _PLAIN:
        return _PLAIN[options.command](gpu)
    if options.command in _WITH_SECTIONS:
        table = _WITH_SECTIONS[options.command].items()
        found = {name: read(gpu) for name, (_, read) in table if name in options.sections or not options.sections}
        return (
            {key: value for part in found.values() for key, value in part.items()}
            if options.command == "monitor"
            else found
        )
    if options.command == "reset" and options.gpureset:
        readings.reset(gpu)
        return {"gpu_reset": "Successfully reset GPU"}
    watts = options.power_cap if options.command == "set" else 0
    readings.set_power_cap(gpu, watts)
    return {"powercap": f"Successfully set power cap to {watts or gpu.board.power_limit_watts:g}"}


def _print(records: list[Fields], options: argparse.Namespace) -> None:
    if options.json:
        print(json.dumps(_as_json(records), indent=4))
    elif options.csv:
        rows = [dict(_flattened(record)) for record in records]
        writer = csv.DictWriter(sys.stdout, list(dict.fromkeys(itertools.chain(*rows))), "N/A", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    elif options.command == "monitor":
        table = [[key.upper() for key in record] for record in records[:1]]
        table += [[_as_text(value) for value in record.values()] for record in records]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        print(*("  ".join(map(str.rjust, row, widths)) for row in table), sep="\n")
    else:
        for record in records:
            print(f"GPU: {record.pop('gpu')}", *_indented(record, 1), "", sep="\n")


def _as_text(value: object) -> str:
    if isinstance(value, Quantity):
        return "N/A" if value.value is None else f"{value.value} {'°C' if value.unit == 'C' else value.unit}"
    return "N/A" if value is None else str(value)


def _as_json(value: object) -> object:
    if isinstance(value, Quantity):
        return "N/A" if value.value is None else value._asdict()
    if isinstance(value, dict):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_json(each) for each in value]
    return "N/A" if value is None else value


def _indented(record: Fields, depth: int) -> Iterator[str]:
    for key, value in record.items():
        head = "    " * depth + f"{key.upper()}:"
        if isinstance(value, dict | list):
            yield head
            for each in value if isinstance(value, list) else [value]:
                yield from _indented(each, depth + 1)
        else:
            yield f"{head} {_as_text(value)}"


def _flattened(record: Fields, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """A column leaves out the name of its outermost section."""
    for key, value in record.items():
        if isinstance(value, list):
            for index, each in enumerate(value):
                yield from _flattened(each, f"{prefix}{key}_{index}_", depth + 1)
        elif isinstance(value, dict):
            keeps_name = depth or key in ("driver", "vbios", "fan")  # their fields' names say too little
            yield from _flattened(value, f"{prefix}{key}_" if keeps_name else prefix, depth + 1)
        else:
            yield prefix + key, _as_text(value.value if isinstance(value, Quantity) else value)
