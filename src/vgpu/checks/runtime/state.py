"""What the checks keep for the program, a launch, a block and a warp. `docs/checks-design.md` explains it."""

from __future__ import annotations

import enum
from typing import Annotated

from vgpu.native.functions import native
from vgpu.native.types import I64, U8, U32, U64, Ptr, Struct
from vgpu.runtime.state import BARRIER_COUNT, Strand

SLOT = 0
LANES = 64
PAGE_SHIFT, LEAF_SHIFT, ADDRESS_BITS = 12, 30, 48
PAGE = 1 << PAGE_SHIFT

# A record of an access is one word: from the top, its queue, time, thread, whether it writes, strength and place.
# So a plain access came before a time if its record is less than that time's.
PLACES = 1 << 13
STRENGTH_SHIFT, THREAD_SHIFT, TIME_SHIFT, QUEUE_SHIFT = 13, 16, 26, 61
STRENGTH, WRITES = 3 << STRENGTH_SHIFT, 1 << 15
THREADS, TIMES = 1 << TIME_SHIFT - THREAD_SHIFT, 1 << QUEUE_SHIFT - TIME_SHIFT

LEASE_SHIFT = 4  # a block takes this much of the one clock at a time, so a time says whose it is
LEASES_KEPT, WORKS_KEPT = 1 << 23, 1 << 16
GROUPS_KEPT = 16  # of a queue of asynchronous copies
EVENTS_KEPT, POLLS_KEPT = 256, 64

COMPUTED = 1 << 31  # in the origin of an undefined value: arithmetic has been done on it
ARRAY_BASE = 1 << 62  # a pointer's base is an address in global memory, or this, a probe << 32 and an address


class Strength(enum.IntEnum):
    WEAK = 0
    VOLATILE_SHARED = 1
    BLOCK = 2
    DEVICE = 3


class Queue(enum.IntEnum):
    """What completes an access."""

    NONE = 0
    COPIES = 1
    BULK = 2
    BARRIER = 3


class Trait(enum.IntFlag):
    """What is to be done at a probe."""

    SHARED_RACES = 1
    GLOBAL_RACES = 2
    DEFINEDNESS = 4
    SHADOWED = 8  # a store's values may be undefined
    OBSERVES = 16  # a strong read whose value is used
    ACQUIRES = 32
    RELEASES = 64
    VOLATILE = 128
    UPDATES = 256  # an atomic that computes with the old value
    UNRECORDED = 512  # checked against earlier accesses, but later ones are not checked against it
    NEEDS_PROXY_FENCE = 1024
    PLAIN = 4096  # weak, synchronous and aligned to its size
    IGNORES_REWRITES = 2048  # a store to global memory does not count in lanes where it changes nothing


class Problem(enum.IntEnum):
    RACE = 1
    PROXY_RACE = 2
    UNDEFINED = 3
    OTHER_ALLOCATION = 4
    OUTSIDE_ARRAY = 5
    DIVISION = 6
    OTHER_BARRIER = 7
    SKIPPED_BARRIER = 8
    NOT_IN_MASK = 9
    MASKS_DIFFER = 10
    NEVER_CAME = 11


class Page(Struct):
    """The shadow of 4 KiB of our own addresses."""

    tracked: U32  # its definedness is followed
    finer: U32  # it has 1 << finer cells
    undefined: U64  # 0 for no bit, 1 for all, or the address of a page of bits
    origins: Ptr[U32]  # for every four bytes that were stored undefined
    cells: Ptr[I64]  # each cell's last write, then the first and the last of the accesses since
    latest_write: I64  # no record among the writes is greater
    latest_read: I64  # nor among the other two
    work: U64  # the launch whose shared memory it last was


class Lease(Struct):
    work: U32
    block: U32


class WorkPlace(Struct):
    """Where a launch or a copy stands in its stream."""

    work: U64
    stream: U64
    position: U64
    released: U32  # it has published its writes through a flag
    by_host: U32  # it is no kernel


class Arena(Struct):
    """Memory goes on for a while past `end`, so that the operation that fills it can finish."""

    next: U64
    end: U64


class Shadow(Struct):
    """All that outlasts a launch."""

    arena: Arena
    leaves: Ptr[U64]
    leases: Ptr[Lease]
    works: Ptr[WorkPlace]
    now: U64
    free_cells: Annotated[Ptr[U64], PAGE_SHIFT + 1]
    free_pages: U64


class Entry(Struct):
    key: I64
    generation: U64
    value: I64


class Table(Struct):
    entries: Ptr[Entry]
    capacity: U64
    used: U64
    generation: U64  # entries of any other are free


class Clock(Struct):
    """What is known to have happened: all that `left` and `right` know, and some threads' accesses before `time`."""

    left: Clock
    right: Clock
    newest: U64  # the latest time that it knows of
    group: I64  # a warp or a block, and a queue
    lanes: U64  # 0 for the whole group
    time: U64


class Probe(Struct):
    """An instrumented operation."""

    stamp: U64  # the bits that all its records share
    traits: U64
    space: U64
    element: U64  # in bytes
    size: U64
    alignment: U64
    start: U64  # the range of global memory that it last touched
    length: U64
    delta: U64
    version: U64  # of the address table then
    base: U64  # the last one that was found to go with that range
    undefined_address: U64  # where it last read memory that nothing had written
    undefined_space: U64


class Event(Struct):
    """The first time that a launch met a problem at a pair of places."""

    problem: U64
    probe: U64
    block: U64
    thread: U64
    space: U64
    accessed: U64
    other: U64  # a record, an origin, a base, a probe or a mask
    other_work: U64
    other_block: U64
    other_thread: U64
    repeats: U64


class Run(Struct):
    """A launch, or a copy or fill."""

    shadow: Shadow
    arena: Arena
    work: U64
    horizon: U64  # whatever has an earlier time is ordered before the run by its stream
    seen: Ptr[U64]  # for each stream, the position up to which it is
    streams: U64
    probes: Ptr[Probe]
    first_origin: U64
    tracks_definedness: U64
    # The access being checked.
    probe: Probe
    space: U64
    floor: U64  # earlier records are ordered before it, or stale
    delta: U64
    addresses: Ptr[U64]
    values: U64
    mask: U64
    # The search through a clock, which is kept for the next question about the same one.
    root: Clock
    frontier: Ptr[U64]
    frontier_size: U64
    frontier_capacity: U64
    patience: I64
    answered: U64  # the last record that the root was found to know, less its place
    joined: Clock  # the latest join
    # Waiting in loops.
    epoch: U64  # counts whatever could end a wait
    poll_count: U64
    event_count: U64
    learnt: Annotated[Ptr[Table], 1]  # the times that the search has found
    flags: Annotated[Ptr[Table], 1]  # the clock that each address and mbarrier carries
    signals: Annotated[Ptr[Table], 1]  # for each block, the last barrier after which it wrote a flag
    reported: Annotated[Ptr[Table], 1]
    blocks: Annotated[Ptr[Table], 1]  # states, by the address of the engine's block
    polled: Annotated[Ptr[U64], POLLS_KEPT]  # the starts of the allocations that waiting loops read
    events: Annotated[Ptr[Event], EVENTS_KEPT]


class BarrierState(Struct):
    phase: I64
    completed: I64
    gathered: Clock
    finished: Clock  # what had been gathered when the phase before ended
    probe: U64  # of the phase's first arrival, plus one
    thread: U64


class BlockState(Struct):
    run: Run
    leader: BlockState  # the first of its cluster
    warps: Ptr[WarpState]
    number: U64
    birth: U64
    now: U64
    settled: U64  # the time of its last barrier
    proxy_fenced: U64
    signalled: U64  # its entry in `Run.signals`
    listened: U64  # it has read a flag that another block wrote
    skipped: U64  # a bit for each barrier that some thread has gone past without arriving
    skipper: U64
    skipper_probe: U64
    cluster_clocks: Annotated[Ptr[U64], 2]
    barriers: Annotated[Ptr[BarrierState], BARRIER_COUNT]


class LaneState(Struct):
    known: Clock
    near: Clock  # read from flags, for a fence of any scope to acquire
    far: Clock  # and for one that reaches past the block
    near_release: Clock  # what its last fence released, with its own accesses before `near_time`
    far_release: Clock
    near_time: U64
    far_time: U64
    cluster_phase: U64
    commits: Annotated[Ptr[U64], 2]


class WarpState(Struct):
    block: BlockState
    first_thread: U64
    width: U64
    synced: U64  # when all its lanes last met
    partly_synced: U64
    busy: U64  # it has touched memory since `synced`
    informed: U64  # `lanes` is in use
    ticketed: U64  # lanes whose `far` holds what an atomic update read
    barrier_epoch: U64  # in which it last passed a barrier
    stall_epoch: U64
    stalled_once: U64
    stalled: U64
    polling: U64  # the lanes that have a `polled_probe`
    polled_probe: Annotated[Ptr[U32], LANES]
    polled_address: Annotated[Ptr[U64], LANES]
    lanes: Annotated[Ptr[LaneState], LANES]
    met: Annotated[Ptr[U64], LANES * LANES]  # once `partly_synced`: the time up to which each lane knows each other
    committed: Annotated[Ptr[U64], LANES * 2 * GROUPS_KEPT]  # the times of each lane's latest groups of copies


Row = Ptr[U8]  # of elements whose size the probe gives


@native
def warp_of(strand: Strand) -> WarpState:
    return WarpState(strand.warp.tool)


@native
def is_full(run: Run) -> bool:
    """Checking stops when there is no memory left for it."""
    return run.arena.next > run.arena.end or run.shadow.arena.next > run.shadow.arena.end
