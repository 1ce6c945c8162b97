"""The random and adversarial orders of blocks and warps. Each choice follows from the seed and from counts."""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import leading_zeros, shift_right
from vgpu.runtime.blocks import enter_block
from vgpu.runtime.codes import Order
from vgpu.runtime.state import Cluster, Worker
from vgpu.runtime.warps import run_warp

_STARVED_FOR = 16  # rounds
_LONGEST_WINDOW = 64  # clusters


@native
def _scramble(seed: int, number: int) -> int:
    mixed = (seed + 1) * 0x9E3779B97F4A7C15 + number * 0xD1342543DE82EF95
    mixed = (mixed ^ shift_right(mixed, 32)) * 0xD6E8FEB86659FD93
    return shift_right(mixed ^ shift_right(mixed, 29), 1)


@native
def _permute(seed: int, index: int, count: int) -> int:
    bits = 64 - leading_zeros(count - 1)
    while True:
        for step in range(3):
            key = _scramble(seed, step)
            index = index * (key | 1) + (key >> 32) & (1 << bits) - 1
            index ^= index >> bits // 2 + 1
        if index < count:
            return index


@cold
def shuffled_cluster(worker: Worker, number: int) -> int:
    """Moves only within a window that fits on the card, since a block may wait for any block before it."""
    window = min(max(worker.grid.resident_blocks // worker.cluster_blocks // 2, 1), _LONGEST_WINDOW)
    first = number - number % window
    count = min(window, worker.clusters - first)
    if worker.order == Order.ADVERSARIAL:
        return first + count - 1 - (number - first)
    return first + _permute(worker.seed + first, number - first, count)


@native
def _is_passed_over(worker: Worker, cluster: Cluster, place: int) -> bool:
    if worker.order == Order.RANDOM:
        return _scramble(worker.seed + worker.turns, place) & 1 != 0
    starved = _scramble(worker.seed + cluster.blocks[0].number, place) & 1
    return starved != 0 and (worker.turns * 0x9E3779B97F4A7C15 >> 40) % _STARVED_FOR != 0


@cold
def run_shuffled_round(worker: Worker, cluster: Cluster) -> bool:
    """Warps that are passed over still run if no other can."""
    count, ran = worker.cluster_blocks * worker.warp_count, False
    worker.turns += 1
    for sweep in range(2):
        for step in range(count):
            place = count - 1 - step
            if worker.order == Order.RANDOM:
                place = _permute(worker.seed + worker.turns, step, count)
            block = cluster.blocks[place // worker.warp_count]
            warp = block.warps[place % worker.warp_count]
            if warp.alive and (sweep or not _is_passed_over(worker, cluster, place)):
                enter_block(worker, block)
                if run_warp(worker, warp):
                    ran = True
        if ran:
            break
    return ran
