"""Records the first fault of a launch. Code runs on to its next stop, but touches no more memory."""

from __future__ import annotations

from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, trailing_zeros
from vgpu.runtime.state import SITE_CACHES, Fault, SiteCache, Strand, Worker


@native
def forget_ranges(worker: Worker) -> None:
    fill_bytes(worker.address + SITE_CACHES, 0, worker.code.site_count * SiteCache.sizeof())


@native
def begin_fault(fault: Fault, strand: Strand, kind: int, lane: int) -> None:
    """Says who and where, which is `worker.source`."""
    worker, block = strand.worker, strand.warp.block
    fault.kind, fault.source = kind, worker.source
    fault.x, fault.y, fault.z = block.x, block.y, block.z
    fault.thread = strand.warp.index * worker.code.warp_size + lane
    fault.accessed = fault.size = fault.pointer = 0


@cold
def raise_fault(strand: Strand, kind: int, lane: int) -> bool:
    """Blames `worker.source`. Says whether this is the first fault, whose details the caller may then fill in."""
    worker = strand.worker
    fault = worker.fault[0]
    if fault.kind:
        return False
    begin_fault(fault, strand, kind, lane)
    worker.budget = worker.polls = 0
    forget_ranges(worker)
    return True


@native
def trap(strand: Strand, mask: int, kind: int) -> None:
    raise_fault(strand, kind, trailing_zeros(mask))
