"""clusterlaunchcontrol: a running cluster takes over the work of one that has not started, which then never does."""

from __future__ import annotations

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import fill_bytes, lanes, poke, stack_array, trailing_zeros
from vgpu.runtime.blocks import claim, place
from vgpu.runtime.shuffling import shuffled_cluster
from vgpu.runtime.state import Action, Strand, ThreadBlock, Worker
from vgpu.runtime.units.bulk import NO_MULTICAST, host_range, in_block, receivers, signal_barrier
from vgpu.runtime.units.journal import SHARED_WINDOW, Refusal, open_journal, record

# The response is opaque. Ours is four words: x, y and z of the cluster's first block, and 1 if it was cancelled.
RESPONSE_BYTES = 16


@native
def _take_cluster(worker: Worker) -> int:
    """Its number, or -1. As many clusters as fit on a card have started there at once, so those cannot be taken."""
    number = claim(worker)
    if number < 0:
        return -1
    if number * worker.cluster_blocks < worker.grid.resident_blocks:
        worker.claimed -= 1
        return -1
    return shuffled_cluster(worker, number) if worker.order else number


@native
def _respond(target: int, first: ThreadBlock, is_cancelled: bool) -> None:
    poke(target, first.x, bits=32)
    poke(target + 4, first.y, bits=32)
    poke(target + 8, first.z, bits=32)
    poke(target + 12, 1 if is_cancelled else 0, bits=32)


@native
def try_cancel(strand: Strand, mask: int, target: int, barrier: int, *, tells_all: bool) -> int:
    """One lane runs, and gives a `Refusal`."""
    worker, lane, journal = strand.worker, trailing_zeros(mask), open_journal(strand)
    number, first = _take_cluster(worker), stack_array(ThreadBlock, 1)[0]
    fill_bytes(first.address, 0, ThreadBlock.sizeof())
    if number >= 0:
        place(worker, first, number, 0)
    for block in lanes(receivers(strand, (1 << worker.cluster_blocks) - 1 if tells_all else NO_MULTICAST)):
        start, address = journal.length, in_block(target, block)
        host = host_range(strand, Space.SHARED, address, RESPONSE_BYTES, RESPONSE_BYTES, Action.WRITE, lane)
        if host:
            _respond(host, first, number >= 0)
        record(journal, SHARED_WINDOW + address, RESPONSE_BYTES, Action.WRITE, 0, 0)
        if signal_barrier(strand, journal, lane, in_block(barrier, block), RESPONSE_BYTES, start):
            return Refusal.BARRIER
    return Refusal.NONE
