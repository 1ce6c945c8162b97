"""rocminfo: the CPU and each GPU, as HSA agents."""

import argparse
import os
from collections.abc import Iterator

from vgpu.machine import identity
from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu, read_gpus
from vgpu.shell.rocm import readings

_VALUE_COLUMN = 25
_LARGEST_GRID = (1 << 32) - 1


def visible_gpus(machine: Machine) -> list[Gpu]:
    """Only ROCR_VISIBLE_DEVICES hides a GPU at this level."""
    hiding = {name: value for name, value in os.environ.items() if name == "ROCR_VISIBLE_DEVICES"}
    gpus, present = read_gpus(machine), [gpu.index for gpu in readings.present_gpus(machine)]
    return [gpus[index] for index in identity.visible(machine.profile, present, hiding)]


def _both(number: int, unit: str = "") -> str:
    return f"{number}({number:#x}){unit}"


def _limits(gpu: Gpu) -> dict[str, object]:
    return {
        "Workgroup Max Size:": _both(gpu.profile.threads_per_block),
        "Workgroup Max Size per Dimension:": dict(zip("xyz", map(_both, gpu.profile.block_dimensions), strict=True)),
        "Grid Max Size:": _both(_LARGEST_GRID),
        "Grid Max Size per Dimension:": dict.fromkeys("xyz", _both(_LARGEST_GRID)),
    }


def _pool(segment: str, size: int, allocatable: bool) -> dict[str, object]:
    return {"Segment:": segment, "Size:": _both(size >> 10, " KB"), "Allocatable:": str(allocatable).upper()}


def _cpu() -> dict[str, object]:
    name, memory = f"{os.uname().machine} processor", os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {
        "Name:": name,
        "Uuid:": "CPU-XX",
        "Marketing Name:": name,
        "Vendor Name:": "CPU",
        "Feature:": "None specified",
        "Profile:": "FULL_PROFILE",
        "Node:": 0,
        "Device Type:": "CPU",
        "Compute Unit:": os.cpu_count(),
        "Pool Info:": {"Pool 1": _pool("GLOBAL; FLAGS: FINE GRAINED", memory, True)},
        "ISA Info:": {},
    }


def _gpu(gpu: Gpu) -> dict[str, object]:
    profile, units = gpu.profile, readings.compute_units(gpu)
    threads = profile.threads_per_multiprocessor
    isa = {
        "Name:": f"amdgcn-amd-amdhsa--{identity.amd_target_id(profile)}",
        "Machine Models:": "HSA_MACHINE_MODEL_LARGE",
        "Profiles:": "HSA_PROFILE_BASE",
        "Default Rounding Mode:": "NEAR",
        "Fast f16:": "TRUE",
        **_limits(gpu),
    }
    return {
        "Name:": profile.target,
        "Uuid:": f"GPU-{readings.unique_id(gpu)}",
        "Marketing Name:": profile.name,
        "Vendor Name:": "AMD",
        "Feature:": "KERNEL_DISPATCH",
        "Profile:": "BASE_PROFILE",
        "Float Round Mode:": "NEAR",
        "Node:": readings.node(gpu),
        "Device Type:": "GPU",
        "Cache Info:": {"L2:": _both(profile.l2_bytes >> 10, " KB")},
        "Chip ID:": _both(gpu.board.pci_device_id),
        "Max Clock Freq. (MHz):": gpu.max_clock,
        "BDFID:": identity.pci_bus(gpu.index) << 8,
        "Internal Node ID:": readings.node(gpu),
        "Compute Unit:": units,
        "SIMDs per CU:": profile.schedulers_per_multiprocessor * profile.multiprocessors // units,
        "Features:": "KERNEL_DISPATCH",
        "Fast F16 Operation:": "TRUE",
        "Wavefront Size:": _both(profile.warp_size),
        **_limits(gpu),
        "Max Waves Per CU:": _both(32),
        "Max Work-item Per CU:": _both(threads * profile.multiprocessors // units),
        "Pool Info:": {
            "Pool 1": _pool("GLOBAL; FLAGS: COARSE GRAINED", profile.memory_bytes, True),
            "Pool 2": _pool("GROUP", profile.shared_per_block, False),
        },
        "ISA Info:": {"ISA 1": isa},
    }


def _lines(fields: dict[str, object], depth: int) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield "  " * depth + name
            yield from _lines(value, depth + 1)
        else:
            yield "  " * depth + f"{name:<{_VALUE_COLUMN}}{value}"


def main(machine: Machine, words: list[str]) -> int:
    argparse.ArgumentParser("rocminfo", description="The HSA agents of this vgpu machine.").parse_args(words)
    system: dict[str, object] = {
        "Runtime Version:": "1.15",
        "System Timestamp Freq.:": "1000.000000MHz",
        "Machine Model:": "LARGE",
        "System Endianness:": "LITTLE",
        "XNACK enabled:": "NO",
    }
    print(f"ROCk module version {readings.DRIVER_VERSION} is loaded")
    print(
        "=" * 21, "HSA System Attributes", "=" * 21, *_lines(system, 0), "", "=" * 10, "HSA Agents", "=" * 10, sep="\n"
    )
    for number, agent in enumerate([_cpu(), *map(_gpu, visible_gpus(machine))], 1):
        print("*" * 7, f"Agent {number}", "*" * 7, *_lines(agent, 1), sep="\n")
    print("*** Done ***")
    return 0
