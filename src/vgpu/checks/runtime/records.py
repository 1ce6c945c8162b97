"""Makes and reads the word that records an access. `state.py` gives its layout."""

from __future__ import annotations

from vgpu.checks.runtime.codes import Manner, Strength, Trait
from vgpu.checks.runtime.state import (
    LEASE_SHIFT,
    LEASES_KEPT,
    PLACES,
    QUEUE_SHIFT,
    STRENGTH,
    STRENGTH_SHIFT,
    THREAD_SHIFT,
    THREADS,
    TIME_SHIFT,
    TIMES,
    WRITES,
    BlockState,
    Lease,
    Probe,
    Run,
    WarpState,
    access_of,
)
from vgpu.ir.spaces import Space
from vgpu.native.functions import inlined, native


@inlined
def record_of_probe(warp: WarpState, probe: Probe) -> int:
    """Of an access that the warp's first lane makes now."""
    return probe.stamp | warp.block.now << TIME_SHIFT | warp.first_thread << THREAD_SHIFT


@native
def record_of_access(warp: WarpState) -> int:
    """The same for the access being checked, whose strength may depend on the memory that it turned out to reach."""
    access = access_of(warp)
    record = record_of_probe(warp, access.probe)
    if access.probe.traits & Trait.VOLATILE and access.space == Space.SHARED:
        return record & ~STRENGTH | Strength.VOLATILE_SHARED << STRENGTH_SHIFT
    return record


@inlined
def for_lane(record: int, lane: int) -> int:
    """The same access by the thread that many lanes further on."""
    return record + (lane << THREAD_SHIFT)


@inlined
def time_of(record: int) -> int:
    return (record >> TIME_SHIFT) & (TIMES - 1)


@inlined
def thread_of(record: int) -> int:
    return (record >> THREAD_SHIFT) & (THREADS - 1)


@inlined
def queue_of(record: int) -> int:
    return record >> QUEUE_SHIFT


@inlined
def strength_of(record: int) -> int:
    return (record & STRENGTH) >> STRENGTH_SHIFT


@inlined
def is_strong(record: int) -> bool:
    return record & STRENGTH != 0


@inlined
def is_write(record: int) -> bool:
    return record & WRITES != 0


@native
def owner_of(run: Run, record: int) -> Lease:
    """The work and the block that made an access."""
    return run.shadow.leases[(time_of(record) >> LEASE_SHIFT) & (LEASES_KEPT - 1)]


@native
def manner_of(run: Run, record: int) -> int:
    """Other work's strong accesses all count as atomic."""
    if not run.manners or owner_of(run, record).work != run.work:
        return Manner.ATOMIC
    return run.manners[record & (PLACES - 1)]


@native
def is_from_block(warp: WarpState, record: int) -> bool:
    """Whether the warp's own block made an access."""
    owner = owner_of(warp.block.run, record)
    return owner.work == warp.block.run.work and owner.block == warp.block.number & 0xFFFFFFFF


@inlined
def shared_horizon(block: BlockState) -> int:
    """The time before which every access to a block's shared memory is ordered before all of its threads.

    In a cluster other blocks reach that memory too, and this block's barriers say nothing of them.
    """
    return block.leader.began if block.leader else block.last_barrier


@native
def horizon_of(warp: WarpState) -> int:
    """Records less than this are ordered before every lane of the access being checked.

    It is 0 for an access that has more to do with an earlier one than to follow it.
    """
    access = access_of(warp)
    if access.probe.traits & (Trait.UNRECORDED | Trait.NEEDS_PROXY_FENCE | Trait.READ_ONLY):
        return 0
    return (shared_horizon(warp.block) if access.space == Space.SHARED else access.floor) << TIME_SHIFT
