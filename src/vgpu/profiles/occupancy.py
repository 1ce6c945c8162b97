"""How many blocks of a kernel fit on one multiprocessor."""

from typing import NamedTuple

from vgpu.alignment import align_up
from vgpu.profiles.profile import Profile


class BlockLimits(NamedTuple):
    """The number of resident blocks that each resource allows. The least of them holds."""

    blocks: int
    warps: int
    registers: int
    shared: int


def block_limits(profile: Profile, threads: int, registers: int, shared: int) -> BlockLimits:
    """`registers` is for one thread; `shared` is static plus dynamic bytes for one block."""
    warps = align_up(max(threads, 1), profile.warp_size) // profile.warp_size
    by_warps = profile.threads_per_multiprocessor // profile.warp_size // warps
    return BlockLimits(
        blocks=profile.blocks_per_multiprocessor,
        warps=by_warps if threads <= profile.threads_per_block else 0,
        registers=_by_registers(profile, warps, registers),
        shared=_by_shared(profile, shared),
    )


def resident_blocks(profile: Profile, threads: int, registers: int, shared: int) -> int:
    return min(block_limits(profile, threads, registers, shared))


def _by_registers(profile: Profile, warps: int, registers: int) -> int:
    if not registers:
        return profile.blocks_per_multiprocessor
    per_warp = align_up(registers * profile.warp_size, profile.register_allocation_unit)
    schedulers = profile.schedulers_per_multiprocessor
    if registers > profile.registers_per_thread or per_warp * align_up(warps, schedulers) > profile.registers_per_block:
        return 0
    # Each scheduler has its own part of the register file, and a warp lives in one part.
    return profile.registers_per_multiprocessor // schedulers // per_warp * schedulers // warps


def _by_shared(profile: Profile, shared: int) -> int:
    if shared > profile.shared_per_block_optin:
        return 0
    per_block = align_up(shared + profile.shared_reserved_per_block, profile.shared_allocation_unit)
    return profile.shared_per_multiprocessor // per_block if per_block else profile.blocks_per_multiprocessor
