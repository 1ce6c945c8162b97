"""What the AMD tools share: how they name a GPU, and the changes that they can make to one."""

from collections.abc import Sequence

from vgpu.errors import VgpuError
from vgpu.machine import identity
from vgpu.machine.machine import Machine
from vgpu.machine.readings import Gpu, read_gpus

VENDOR_ID, VENDOR_NAME = 0x1002, "Advanced Micro Devices, Inc. [AMD/ATI]"
DRIVER_VERSION = "6.12.12"
PAGE_BYTES = 4096
_MOST_BAD_PAGES = 256


def present_gpus(machine: Machine) -> list[Gpu]:
    """A GPU that has fallen off the bus is not listed."""
    return [gpu for gpu in read_gpus(machine) if not gpu.faults.lost]


def chosen_gpus(machine: Machine, names: Sequence[str] | None) -> list[Gpu]:
    """By index, PCI address or UUID."""
    if not names or "all" in names:
        return present_gpus(machine)
    gpus = []
    for name in names:
        known = (gpu for gpu in read_gpus(machine) if name.lower() in (str(gpu.index), address(gpu), uuid(gpu)))
        gpu = next(known, None)
        if gpu is None:
            raise VgpuError(f"there is no GPU '{name}'. This machine has {machine.settings.count}, numbered from 0.")
        if gpu.faults.lost:
            raise VgpuError(f"GPU {gpu.index} has fallen off the bus. `vgpu fault reset` brings it back.")
        gpus.append(gpu)
    return gpus


def address(gpu: Gpu) -> str:
    return identity.pci_address(gpu.index).lower()


def uuid(gpu: Gpu) -> str:
    return gpu.uuid.removeprefix("GPU-")


def unique_id(gpu: Gpu) -> str:
    return identity.amd_unique_id(gpu.profile, gpu.index)


def node(gpu: Gpu) -> int:
    """In the kernel driver's topology, where the CPU is node 0."""
    return gpu.index + 1


def driver_id(gpu: Gpu) -> int:
    return int(unique_id(gpu)[:4], 16)


def compute_units(gpu: Gpu) -> int:
    """HIP counts RDNA's in pairs."""
    return gpu.profile.multiprocessors * (2 if gpu.profile.warp_size == 32 else 1)


def bad_pages(gpu: Gpu) -> list[tuple[int, bool]]:
    """The number of each, and whether it is reserved yet."""
    return [(page + 1, page < gpu.faults.rows_remapped) for page in range(min(gpu.bad_rows, _MOST_BAD_PAGES))]


def error_counts(gpu: Gpu) -> dict[str, tuple[int | None, int | None]]:
    """Corrected and uncorrected errors, by the block that reports them."""
    blocks = {"UMC": "dram", "GFX": "sram"}
    return {
        block: (gpu.ecc_count("corrected", location=place), gpu.ecc_count("uncorrected", location=place))
        for block, place in blocks.items()
    }


def link(gpu: Gpu) -> tuple[str, int, int]:
    """To any other GPU: its type, hops and weight."""
    return ("XGMI", 1, 15) if gpu.board.nvlinks else ("PCIE", 2, 40)


def set_power_cap(gpu: Gpu, watts: float) -> None:
    """0 restores the default."""
    if watts and not (gpu.min_power_limit or 0) <= watts <= gpu.board.power_limit_watts:
        raise VgpuError(f"the power cap must be from {gpu.min_power_limit} to {gpu.board.power_limit_watts} W.")
    with gpu.machine.change_faults() as faults:
        faults.gpus[gpu.index].power_limit_watts = watts


def reset(gpu: Gpu) -> None:
    if gpu.processes:
        raise VgpuError(f"GPU {gpu.index} cannot be reset while process {gpu.processes[0].pid} uses it.")
    with gpu.machine.change_faults() as faults:
        faults.reset(gpu.index, keep_lifetime_counts=True)
