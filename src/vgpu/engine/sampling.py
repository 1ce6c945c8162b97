"""Chooses the launches and the blocks that a plain run watches for races, so that watching costs little."""

from __future__ import annotations

import math

from vgpu.engine.launch import Launch
from vgpu.ir.module import Dim3, Sharing
from vgpu.runtime.sampling.logs import MOST_POINTERS, Sample

_FIRST_LAUNCHES, _MOST_GRIDS = 4, 16
_FIRST_THREADS, _CLUSTERS_TRACKED = 1 << 18, 8


class Schedule:
    """Of one kernel."""

    def __init__(self) -> None:
        self._launches = 0
        self._next = _FIRST_LAUNCHES * 4
        self._grids: set[Dim3] = set()
        self._threads_left = _FIRST_THREADS

    def takes(self, grid: Dim3) -> bool:
        """The first launches, ever rarer ones after those, and the first with each size of grid."""
        self._launches += 1
        if grid not in self._grids and len(self._grids) < _MOST_GRIDS:
            self._grids.add(grid)
            return True
        if self._launches >= self._next:
            self._next *= 4
            return True
        return self._launches <= _FIRST_LAUNCHES

    def flight_stride(self, launch: Launch, is_taken: bool) -> int:
        """For `Grid.flight_stride`. All blocks are tracked at first, and later a few of the launches that are taken."""
        blocks = math.prod(launch.grid)
        threads = blocks * math.prod(launch.block)
        if threads <= self._threads_left:
            self._threads_left -= threads
            return 1
        clusters = blocks // math.prod(launch.cluster or ())
        return clusters // _CLUSTERS_TRACKED | 1 if is_taken else 0


def _blocks(grid: Dim3) -> list[int]:
    """The first few and the last, and from the first along each axis its neighbour, the middle and the end."""
    total = grid[0] * grid[1] * grid[2]
    numbers, stride = {0, min(2, total - 1), total - 1}, 1
    for size in grid:
        numbers.update(place * stride for place in (min(1, size - 1), size // 2, size - 1))
        stride *= size
    return sorted(numbers)


def begin_sample(sample: Sample, sharing: Sharing, launch: Launch) -> None:
    blocks = _blocks(launch.grid)
    sample.log_count = len(blocks)
    for index, number in enumerate(blocks):
        log = sample.logs[index]
        log.block, log.length, log.unsettled = number, 0, 0
    offsets = sharing.written_parameters if len(sharing.written_parameters) <= MOST_POINTERS else ()
    sample.pointer_count = len(offsets)
    for index, offset in enumerate(offsets):
        sample.pointers[index] = int.from_bytes(launch.parameters[offset : offset + 8], "little")
    sample.compares_warps, sample.counts_barriers = sharing.compares_warps, sharing.counts_barriers
