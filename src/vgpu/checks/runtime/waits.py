"""Loops that wait. A lane is stalled once a whole iteration has changed nothing that could end its loop."""

from __future__ import annotations

from vgpu.checks.runtime.state import POLLS_KEPT, Run, warp_of
from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, stack_array
from vgpu.native.types import U64, Ptr
from vgpu.runtime.memory import find_range
from vgpu.runtime.state import Region, Strand


@native
def progressed(strand: Strand, mask: int) -> None:
    warp_of(strand).block.run.epoch += 1


@native
def passed_barrier(strand: Strand, mask: int) -> None:
    warp = warp_of(strand)
    warp.barrier_epoch = warp.block.run.epoch


@native
def stalled(strand: Strand, mask: int) -> None:
    """The first such iteration may have begun before the epoch did, so it takes two."""
    warp = warp_of(strand)
    if warp.stall_epoch != warp.block.run.epoch:
        warp.stall_epoch, warp.stalled_once, warp.stalled = warp.block.run.epoch, 0, 0
    warp.stalled |= warp.stalled_once & mask
    warp.stalled_once |= mask


@native
def _remember(run: Run, start: int) -> None:
    for index in range(min(run.poll_count, POLLS_KEPT)):
        if run.polled[index] == start:
            return
    if run.poll_count < POLLS_KEPT:
        run.polled[run.poll_count] = start
    run.poll_count = min(run.poll_count, POLLS_KEPT) + 1


@native
def polled(strand: Strand, mask: int, probe: int, addresses: Ptr[U64]) -> None:
    """Notes what a loop reads, once it has begun to stall."""
    warp, found = warp_of(strand), stack_array(Region, 1)[0]
    run = warp.block.run
    warp.polling |= mask
    for lane in lanes(mask):
        warp.polled_probe[lane], warp.polled_address[lane] = probe, addresses[lane]
        if warp.stall_epoch == run.epoch and warp.stalled_once >> lane & 1:
            space = find_range(strand, run.probes[probe].space, addresses[lane], lane, found)
            if space == Space.GLOBAL or space == Space.CONSTANT:
                _remember(run, found.start)
