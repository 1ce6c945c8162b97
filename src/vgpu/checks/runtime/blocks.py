"""The start of a block."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import lease
from vgpu.checks.runtime.definedness import mark
from vgpu.checks.runtime.pages import drop_cells, page_of
from vgpu.checks.runtime.state import (
    PAGE,
    BlockState,
    Run,
    WarpState,
)
from vgpu.checks.runtime.tables import get, put, take
from vgpu.checks.runtime.trials.skimming import begin_zones
from vgpu.native.functions import native
from vgpu.native.intrinsics import fill_bytes, popcount
from vgpu.native.types import Ptr
from vgpu.runtime.state import Strand, ThreadBlock, Worker
from vgpu.runtime.tool_slots import ToolSlot

_CLEARED = WarpState.field("polled_probe").offset  # the fields from here on are written before they are read
_BLOCK_CLEARED = BlockState.field("barriers").offset  # each of those is cleared at its first use


@native
def _begin_block(run: Run, worker: Worker, block: ThreadBlock) -> BlockState:
    state = BlockState(get(run.blocks[0], block.address))
    if not state:
        state = BlockState(take(run.arena, BlockState.sizeof() + worker.warp_count * WarpState.sizeof()))
        put(run.arena, run.blocks[0], block.address, state.address)
    fill_bytes(state.address, 0, _BLOCK_CLEARED)
    state.run, state.number, state.warps = run, block.number, Ptr[WarpState](state.address + BlockState.sizeof())
    lease(state)
    state.began = state.last_barrier = state.now
    for index in range(worker.warp_count):
        warp = state.warps[index]
        fill_bytes(warp.address, 0, _CLEARED)
        warp.block, warp.width, warp.first_thread = state, worker.code.warp_size, index * worker.code.warp_size
        block.warps[index].tool = warp.address
        state.threads_left += popcount(block.warps[index].alive)
    block.tool = state.address
    start, end = block.shared + worker.code.shared_start, block.shared + worker.shared_limit
    if start < end:
        begin_zones(state, block.shared, worker.code.shared_start, worker.shared_limit)
        for host in range(start & -PAGE, end, PAGE):
            page = page_of(run.shadow, host)
            if page.work != run.work:
                page.work = run.work
                drop_cells(run.shadow, page)
        if run.tracks_definedness:
            mark(run.shadow, start, end - start, 1)
    return state


@native
def enter(strand: Strand, mask: int) -> None:
    """The first thing that each warp does."""
    worker, block = strand.worker, strand.warp.block
    run = Run(worker.trial if worker.trial else worker.grid.tools[ToolSlot.CHECKS])
    run.epoch += 1
    if not block.tool:
        for rank in range(worker.cluster_blocks):
            state = _begin_block(run, worker, block.cluster.blocks[rank])
            if worker.cluster_blocks > 1:
                state.leader = BlockState(block.cluster.blocks[0].tool)
                state.leader.threads_left += state.threads_left if rank else 0
