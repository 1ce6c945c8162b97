"""What each subcommand of amd-smi shows for a GPU, as nested sections."""

from collections.abc import Callable
from typing import Any, NamedTuple

from vgpu.machine.readings import PCIE_TRANSFERS_PER_MICROSECOND, Gpu
from vgpu.shell.rocm import readings

Fields = dict[str, object]
MIB = 1 << 20


class Quantity(NamedTuple):
    value: float | None
    unit: str


def _speed(generation: int | None) -> Quantity:
    return Quantity(generation and PCIE_TRANSFERS_PER_MICROSECOND[generation] / 1000, "GT/s")


def _watts(value: float | None) -> Quantity:
    return Quantity(value and round(value), "W")


def listing(gpu: Gpu) -> Fields:
    return {
        "bdf": readings.address(gpu),
        "uuid": readings.uuid(gpu),
        "kfd_id": readings.driver_id(gpu),
        "node_id": readings.node(gpu),
        "partition_id": 0,
    }


def _asic(gpu: Gpu) -> Fields:
    return {
        "market_name": gpu.profile.name,
        "vendor_id": f"{readings.VENDOR_ID:#06x}",
        "vendor_name": readings.VENDOR_NAME,
        "device_id": f"{gpu.board.pci_device_id:#06x}",
        "asic_serial": f"0x{readings.unique_id(gpu).upper()}",
        "num_compute_units": readings.compute_units(gpu),
        "target_graphics_version": gpu.profile.target,
    }


def _bus(gpu: Gpu) -> Fields:
    return {
        "bdf": readings.address(gpu),
        "max_pcie_width": gpu.board.pcie_width,
        "max_pcie_speed": _speed(gpu.board.pcie_generation),
        "pcie_interface_version": f"Gen {gpu.board.pcie_generation}",
    }


def _limits(gpu: Gpu) -> Fields:
    watts = {"max": gpu.board.power_limit_watts, "min": gpu.min_power_limit, "socket": gpu.power_limit}
    return {f"{name}_power": _watts(value) for name, value in watts.items()}


def _vram(gpu: Gpu) -> Fields:
    size = Quantity(gpu.memory_total // MIB, "MB")
    return {"type": gpu.board.memory_type or None, "size": size, "bit_width": gpu.profile.memory_bus_bits}


def _memory(gpu: Gpu) -> Fields:
    sizes = {"total": gpu.memory_total, "used": gpu.memory_used, "free": gpu.memory_free}
    return {f"{name}_vram": Quantity(size // MIB, "MB") for name, size in sizes.items()}


def _clocks(gpu: Gpu) -> Fields:
    clocks = {"gfx_0": (gpu.clock, gpu.max_clock), "mem_0": (gpu.memory_clock, gpu.memory_clock)}
    return {
        name: {"clk": Quantity(now, "MHz"), "max_clk": Quantity(most, "MHz")} for name, (now, most) in clocks.items()
    }


def _temperatures(gpu: Gpu) -> Fields:
    sensors = {"edge": gpu.temperature, "hotspot": gpu.temperature, "mem": gpu.memory_temperature}
    return {name: Quantity(value, "C") for name, value in sensors.items()}


def _pcie(gpu: Gpu) -> Fields:
    counters = {
        "replay_count": "replay",
        "l0_to_recovery_count": "l0_to_recovery",
        "replay_roll_over_count": "replay_rollover",
        "nak_sent_count": "naks_sent",
        "nak_received_count": "naks_received",
    }
    counts = {name: gpu.faults.pcie.get(counter, 0) for name, counter in counters.items()}
    return {"width": gpu.link_width, "speed": _speed(gpu.link_generation), **counts}


def _error_totals(gpu: Gpu) -> Fields:
    return {
        "total_correctable_count": gpu.ecc_count("corrected"),
        "total_uncorrectable_count": gpu.ecc_count("uncorrected"),
    }


def _errors_by_block(gpu: Gpu) -> Fields:
    counts = readings.error_counts(gpu).items()
    return {block: {"correctable_count": good, "uncorrectable_count": bad} for block, (good, bad) in counts}


# By section: the options that ask for it, and how it is read.
Sections = dict[str, tuple[str, Callable[[Gpu], Any]]]
STATIC: Sections = {
    "asic": ("-a --asic", _asic),
    "bus": ("-b --bus", _bus),
    "vbios": ("-V --vbios", lambda gpu: {"version": gpu.board.vbios or None}),
    "limit": ("-l --limit", _limits),
    "driver": ("-d --driver", lambda gpu: {"name": "amdgpu", "version": readings.DRIVER_VERSION}),
    "board": ("-B --board", lambda gpu: {"product_serial": gpu.serial, "product_name": gpu.profile.name}),
    "ras": ("-r --ras", lambda gpu: {"ecc_state": "ENABLED" if gpu.profile.ecc else "DISABLED"}),
    "vram": ("-v --vram", _vram),
}
METRIC: Sections = {
    "usage": (
        "-u --usage",
        lambda gpu: {
            "gfx_activity": Quantity(gpu.utilization, "%"),
            "umc_activity": Quantity(gpu.memory_utilization, "%"),
        },
    ),
    "power": (
        "-p --power",
        lambda gpu: {
            "socket_power": _watts(gpu.power),
            "throttle_status": "THROTTLED" if gpu.throttle_reasons else "UNTHROTTLED",
        },
    ),
    "clock": ("-c --clock", _clocks),
    "temperature": ("-t --temperature", _temperatures),
    "pcie": ("-P --pcie", _pcie),
    "ecc": ("-e --ecc", _error_totals),
    "ecc_blocks": ("-k --ecc-blocks", _errors_by_block),
    "fan": ("-f --fan", lambda gpu: {"usage": Quantity(gpu.fan_percent, "%")}),
    "perf_level": ("-l --perf-level", lambda gpu: "AMDSMI_DEV_PERF_LEVEL_AUTO"),
    "energy": (
        "-E --energy",
        lambda gpu: {"total_energy_consumption": Quantity(round(gpu.energy_joules or 0, 3), "J")},
    ),
    "mem_usage": ("-m --mem-usage", _memory),
}
MONITOR: Sections = {
    "power": ("-p --power-usage", lambda gpu: {"power_usage": _watts(gpu.power)}),
    "temperature": (
        "-t --temperature",
        lambda gpu: {
            "hotspot_temperature": Quantity(gpu.temperature, "C"),
            "memory_temperature": Quantity(gpu.memory_temperature, "C"),
        },
    ),
    "gfx": ("-u --gfx", lambda gpu: {"gfx": Quantity(gpu.utilization, "%"), "gfx_clock": Quantity(gpu.clock, "MHz")}),
    "mem": (
        "-m --mem",
        lambda gpu: {"mem": Quantity(gpu.memory_utilization, "%"), "mem_clock": Quantity(gpu.memory_clock, "MHz")},
    ),
    "ecc": (
        "-e --ecc",
        lambda gpu: {
            "single_bit_ecc": gpu.ecc_count("corrected"),
            "double_bit_ecc": gpu.ecc_count("uncorrected"),
            "pcie_replay": gpu.faults.pcie.get("replay", 0),
        },
    ),
    "vram": (
        "-v --vram-usage",
        lambda gpu: {f"vram_{name}": _memory(gpu)[f"{name}_vram"] for name in ("used", "total")},
    ),
}


def processes(gpu: Gpu) -> Fields:
    found: list[Fields | str] = [
        {"name": each.name, "pid": each.pid, "memory_usage": {"vram_mem": Quantity(each.memory, "B")}}
        for each in gpu.processes
    ]
    return {"process_list": [{"process_info": each} for each in found or ["No running processes detected"]]}


def bad_pages(gpu: Gpu) -> Fields:
    def pages(reserved: bool) -> list[Fields] | str:
        numbers = [page for page, state in readings.bad_pages(gpu) if state == reserved]
        return [{"page_address": page, "page_size": readings.PAGE_BYTES} for page in numbers] or "No bad pages found."

    return {"retired": pages(True), "pending": pages(False)}


def topology(gpu: Gpu) -> Fields:
    links = []
    for other in readings.present_gpus(gpu.machine):
        kind, hops, weight = ("SELF", 0, 0) if other.index == gpu.index else readings.link(gpu)
        links.append(
            {"gpu": other.index, "bdf": readings.address(other), "weight": weight, "link_type": kind, "num_hops": hops}
        )
    return {"bdf": readings.address(gpu), "links": links}
