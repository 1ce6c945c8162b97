"""Races in tensor memory. Each band of each column has a cell, as a word of shared memory does.

A warp's load or store counts as its first lane's. Whether it has been waited for is for `runtime/tensor_memory/`.
"""

from __future__ import annotations

from vgpu.checks.runtime.clocks import tick, with_copy
from vgpu.checks.runtime.codes import Trait
from vgpu.checks.runtime.races import check_range
from vgpu.checks.runtime.records import for_lane, record_of_access
from vgpu.checks.runtime.state import TENSOR_OFFSET, WRITES, access_of, cluster_began, is_full, warp_of
from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, trailing_zeros
from vgpu.runtime.state import Action, Strand
from vgpu.runtime.tensor_memory.state import COLUMNS, TensorMemory


@native
def after_uses(strand: Strand, mask: int, probe: int) -> None:
    warp, memory, lane = warp_of(strand), TensorMemory(strand.warp.block.tensor_memory), trailing_zeros(mask)
    run, access = warp.block.run, access_of(warp)
    access.probe, access.values, access.same_as = run.probes[probe], 0, 0
    access.space, access.floor = Space.SHARED, cluster_began(warp.block)
    time = tick(warp.block)
    for index in range(memory.use_count):
        use = memory.uses[index]
        record = for_lane(record_of_access(warp), lane) | (0 if use.action == Action.READ else WRITES)
        start = use.block.tensor_memory  # any addresses that are the block's own will do for the cells
        access.delta = start - TENSOR_OFFSET
        for band in lanes(use.bands):
            check_range(warp, lane, start + 4 * (band * COLUMNS + use.first), 4 * use.count, record)
    if access.probe.traits & Trait.PRODUCT and not is_full(run):
        warp.products = with_copy(run, warp.products, time)
    tick(warp.block)
