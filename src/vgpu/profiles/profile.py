"""What vgpu knows about one kind of GPU. Each field is a key of a profile file."""

from collections.abc import Mapping
from typing import Any, NamedTuple

FORMAT_VERSION = 1
EVIDENCE = ("measured", "reported", "datasheet")
MIB = 1 << 20
NVML_BRANDS = {1: "Quadro", 2: "Tesla", 5: "GeForce", 6: "Titan", 12: "Quadro RTX", 13: "NVIDIA RTX", 14: "NVIDIA"}


class Board(NamedTuple):
    """What management tools show. A figure that no source gives is 0 or empty, and is shown as not available."""

    brand: str = ""
    chip: str = ""
    memory_type: str = ""
    reserved_memory_bytes: int = 0  # held by the driver, on top of `memory_bytes`
    context_memory_bytes: int = 0  # what an empty context takes
    bar1_bytes: int = 0
    power_limit_watts: int = 0
    min_power_limit_watts: int = 0
    max_clock_mhz: int = 0  # where it is above the boost clock that CUDA reports
    video_clock_mhz: int = 0
    pcie_generation: int = 0
    pcie_width: int = 0
    pci_device_id: int = 0
    pci_subsystem_id: int = 0
    nvlinks: int = 0
    fan: bool = False
    mig: bool = False
    vbios: str = ""
    part_number: str = ""
    inforom: str = ""  # the version of its image


class Profile(NamedTuple):
    id: str  # nvidia/h100, or the absolute path of a user's file
    vendor: str  # nvidia or amd
    name: str
    target: str  # sm_90, gfx942
    architecture: str  # Hopper
    evidence: str  # one of EVIDENCE
    sources: tuple[str, ...]

    major: int
    minor: int
    multiprocessors: int
    memory_bytes: int  # what a program sees as the total
    l2_bytes: int
    clock_khz: int
    memory_clock_khz: int
    memory_bus_bits: int
    memory_transfers_per_clock: int  # 1 where the clock that a card reports is the data rate
    ecc: bool
    integrated: bool
    copy_engines: int
    peer_access: bool

    warp_size: int
    cores_per_multiprocessor: int
    threads_per_block: int
    block_dimensions: tuple[int, ...]
    grid_dimensions: tuple[int, ...]
    threads_per_multiprocessor: int
    blocks_per_multiprocessor: int
    blocks_per_cluster: int  # the portable limit; 0 without clusters
    registers_per_thread: int
    registers_per_block: int
    registers_per_multiprocessor: int
    register_allocation_unit: int  # a warp's registers are rounded up to this
    schedulers_per_multiprocessor: int
    shared_per_block: int
    shared_per_block_optin: int
    shared_per_multiprocessor: int
    shared_reserved_per_block: int
    shared_allocation_unit: int
    constant_bytes: int
    parameter_bytes: int
    local_bytes_per_thread: int
    persisting_l2_share: float  # the most that can be set aside, as a part of L2
    access_policy_window_bytes: int

    board: Board
    attributes: Mapping[str, int]  # the vendor API's remaining device attributes, by name
    cache: Mapping[str, float]  # parameters of the cache model
    timing: Mapping[str, float]  # parameters of the time estimate

    @property
    def capability(self) -> int:
        """90 for 9.0."""
        return self.major * 10 + self.minor

    @property
    def persisting_l2_bytes(self) -> int:
        return round(self.l2_bytes * self.persisting_l2_share)

    @property
    def memory_bytes_per_second(self) -> int:
        """The peak."""
        return self.memory_transfers_per_clock * self.memory_clock_khz * 1000 * self.memory_bus_bits // 8

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "board": self.board._asdict()}

    def as_document(self) -> dict[str, Any]:
        """The profile as a file holds it."""
        return {"version": FORMAT_VERSION, **self.as_dict()}


def from_dict(fields: Mapping[str, Any]) -> Profile:
    return Profile(**{**fields, "board": Board(**fields["board"])})
