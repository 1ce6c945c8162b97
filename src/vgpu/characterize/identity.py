"""Reads what a card says about itself."""

import ctypes

from vgpu.characterize.card import Card
from vgpu.profiles import cuda_attributes
from vgpu.profiles.profile import NVML_BRANDS

_MOST_NVLINKS = 18
_GRAPHICS_CLOCK, _VIDEO_CLOCK = 0, 3
_SLOT_ATTRIBUTES = ("host_numa_id", "numa_id", "multi_gpu_board_group_id", "compute_mode", "mps_enabled")


def measure(card: Card) -> dict[str, object]:
    attributes = card.attributes()
    driver = card.nvml_text("nvmlSystemGetDriverVersion")
    major, minor = divmod(card.get("cuDriverGetVersion"), 1000)
    fields = {
        "name": card.name(),
        "target": f"sm_{attributes['compute_capability_major']}{attributes['compute_capability_minor']}",
        "evidence": "measured",
        "sources": [f"Read from the card by `vgpu characterize`, driver {driver}, CUDA {major}.{minor // 10}"],
        "memory_bytes": card.get("cuDeviceTotalMem_v2", card.device, kind=ctypes.c_size_t),
        **fields_from(attributes),
    }
    fields["board"] = _board(card, attributes)
    return fields


def fields_from(attributes: dict[str, int]) -> dict[str, object]:
    fields: dict[str, object] = {field: attributes[name] for name, field in cuda_attributes.FIELDS.items()}
    fields["ecc"], fields["integrated"] = bool(fields["ecc"]), bool(fields["integrated"])
    fields["block_dimensions"] = tuple(attributes[f"max_block_dim_{axis}"] for axis in "xyz")
    fields["grid_dimensions"] = tuple(attributes[f"max_grid_dim_{axis}"] for axis in "xyz")
    fields["persisting_l2_share"] = attributes["max_persisting_l2_cache_size"] / attributes["l2_cache_size"]
    fields["attributes"] = {name: value for name, value in attributes.items() if name not in _SLOT_ATTRIBUTES}
    return fields


def _board(card: Card, attributes: dict[str, int]) -> dict[str, object]:
    def first(name: str, *arguments: object, results: int = 1) -> int:
        return (card.nvml_numbers(name, *arguments, results=results) or [0])[0]

    max_clock = first("nvmlDeviceGetMaxClockInfo", _GRAPHICS_CLOCK)
    return {
        "brand": NVML_BRANDS.get(first("nvmlDeviceGetBrand"), "NVIDIA"),
        "reserved_memory_bytes": card.memory()["reserved"],
        "context_memory_bytes": card.context_bytes,
        "bar1_bytes": card.bar1_bytes(),
        "power_limit_watts": first("nvmlDeviceGetPowerManagementDefaultLimit") // 1000,
        "min_power_limit_watts": first("nvmlDeviceGetPowerManagementLimitConstraints", results=2) // 1000,
        "max_clock_mhz": max_clock if max_clock * 1000 > attributes["clock_rate"] else 0,
        "video_clock_mhz": first("nvmlDeviceGetMaxClockInfo", _VIDEO_CLOCK),
        "pcie_generation": first("nvmlDeviceGetMaxPcieLinkGeneration"),
        "pcie_width": first("nvmlDeviceGetMaxPcieLinkWidth"),
        "pci_device_id": attributes.get("gpu_pci_device_id", 0) >> 16 & 0xFFFF,
        "pci_subsystem_id": attributes.get("gpu_pci_subsystem_id", 0) >> 16 & 0xFFFF,
        "nvlinks": sum(
            card.nvml_numbers("nvmlDeviceGetNvLinkState", link) is not None for link in range(_MOST_NVLINKS)
        ),
        "fan": card.nvml_numbers("nvmlDeviceGetFanSpeed") is not None,
        "mig": card.nvml_numbers("nvmlDeviceGetMigMode", results=2) is not None,
        "vbios": card.nvml_text("nvmlDeviceGetVbiosVersion", card.handle),
        "part_number": card.nvml_text("nvmlDeviceGetBoardPartNumber", card.handle),
        "inforom": card.nvml_text("nvmlDeviceGetInforomImageVersion", card.handle),
    }
