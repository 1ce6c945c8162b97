"""How much of a kernel fits on a GPU at once, under the preferences that the program has set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.device.limits import CachePreference
from vgpu.device.work.modules import Function
from vgpu.profiles import occupancy

if TYPE_CHECKING:
    from vgpu.profiles import Profile

LARGEST_CLUSTER = 16  # when the kernel allows sizes that are not portable
MOST_CLUSTERED_BLOCKS = 8  # on a multiprocessor
# A cluster stays within one group of multiprocessors. By capability and their number, as an H200's answers imply.
GROUPS = {(90, 132): (18, 18, 16, 16, 16, 16, 16, 8, 2, 2, 2, 2)}
CARVEOUT_KIB = (0, 8, 16, 32, 64, 100, 132, 164, 196)
CARVEOUT_PERCENT = {
    CachePreference.NONE: -1,
    CachePreference.SHARED: 100,
    CachePreference.L1: 0,
    CachePreference.EQUAL: 50,
}


def carveout_percent(function: Function) -> int:
    """The share of shared memory that the program prefers, or -1."""
    if function.shared_carveout >= 0:
        return function.shared_carveout
    return CARVEOUT_PERCENT[function.cache_preference or function.module.context.cache_preference]


def resident_blocks(function: Function, threads: int, dynamic_shared: int) -> int:
    """On one multiprocessor."""
    if dynamic_shared > function.max_dynamic_shared:
        return 0
    shared = function.signature.shared_bytes + dynamic_shared
    profile = function.module.context.gpu.profile
    if (percent := carveout_percent(function)) >= 0 and profile.vendor == "nvidia":
        profile = profile._replace(shared_per_multiprocessor=_carved_out(profile, percent, shared))
    most = occupancy.resident_blocks(profile, threads, 0, shared)
    if not function.has_resources and _fewest_by_registers(function, threads) >= most:
        return most  # the assembler takes time, and could not change the answer
    return occupancy.resident_blocks(profile, threads, function.resources.registers, shared)


def _fewest_by_registers(function: Function, threads: int) -> int:
    """The blocks that fit whatever the assembler does. It keeps to a kernel's launch bounds."""
    profile = function.module.context.gpu.profile
    is_promised = threads <= (function.signature.max_threads or 0)
    return max(occupancy.block_limits(profile, threads, profile.registers_per_thread, 0).registers, is_promised)


def _carved_out(profile: Profile, percent: int, block_bytes: int) -> int:
    """The first size that the card offers which meets the preference and holds one block."""
    whole = profile.shared_per_multiprocessor
    needed = max(whole * percent // 100, block_bytes + profile.shared_reserved_per_block)
    sizes = CARVEOUT_KIB[3:] if profile.capability == 75 else CARVEOUT_KIB
    return min(next((size << 10 for size in sizes if size << 10 >= needed), whole), whole)


def shared_to_spare(function: Function, blocks: int) -> int:
    """The most dynamic shared memory that each block can have with this many on a multiprocessor."""
    profile = function.module.context.gpu.profile
    whole, unit, percent = profile.shared_per_multiprocessor, profile.shared_allocation_unit, carveout_percent(function)
    share = (_carved_out(profile, percent, 0) if percent >= 0 and blocks > 1 else whole) // blocks // unit * unit
    return max(min(share - function.signature.shared_bytes, function.max_dynamic_shared), 0)


def largest_block(function: Function) -> int:
    profile, signature = function.module.context.gpu.profile, function.signature
    sizes = range(profile.threads_per_block, 0, -profile.warp_size)
    fitting = (
        size for size in sizes if occupancy.block_limits(profile, size, function.resources.registers, 0).registers
    )
    return min(next(fitting, 0), signature.max_threads or profile.threads_per_block)


def largest_cluster(function: Function) -> int:
    portable = function.module.context.gpu.profile.blocks_per_cluster
    return LARGEST_CLUSTER if portable and function.any_cluster_size else portable


def resident_clusters(function: Function, threads: int, dynamic_shared: int, size: int) -> int:
    """On the whole GPU. Where its groups are not known, this is an upper bound."""
    profile = function.module.context.gpu.profile
    blocks = min(resident_blocks(function, threads, dynamic_shared), MOST_CLUSTERED_BLOCKS)
    groups = GROUPS.get((profile.capability, profile.multiprocessors), (profile.multiprocessors,))
    return sum(blocks * group // size for group in groups if group >= size)
