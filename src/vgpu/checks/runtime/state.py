"""What the checks keep for the program, a launch, a block and a warp. `docs/checks-design.md` explains it."""

from __future__ import annotations

from typing import Annotated

from vgpu.checks.runtime.codes import Leniency, WarpOrder
from vgpu.ir.spaces import CLUSTER_SHIFT
from vgpu.native.functions import native
from vgpu.native.types import I64, U8, U32, U64, PointsAt, Ptr, Struct
from vgpu.runtime.state import BARRIER_COUNT, Strand

LANES = 64
PAGE_SHIFT, LEAF_SHIFT, ADDRESS_BITS = 12, 30, 48
PAGE = 1 << PAGE_SHIFT
BITMAP_WORDS = PAGE // 64

# A record of an access is one word: from the top, its queue, time, thread, whether it writes, strength and place.
# So a synchronous access came before a time if its record is less than `time << TIME_SHIFT`. 0 is no record.
PLACES = 1 << 13
STRENGTH_SHIFT, THREAD_SHIFT, TIME_SHIFT, QUEUE_SHIFT = 13, 16, 26, 61
STRENGTH, WRITES = 3 << STRENGTH_SHIFT, 1 << 15
STAMP = (1 << THREAD_SHIFT) - 1  # the bits that all accesses of a place share
THREADS, TIMES = 1 << TIME_SHIFT - THREAD_SHIFT, 1 << QUEUE_SHIFT - TIME_SHIFT

# A cell is three records for a few bytes of memory: their last write, and the first and the last access since.
WRITE, FIRST, LAST = range(3)
CELL_RECORDS = 3

LEASE_SHIFT = 4  # a block takes this much of the one clock at a time, so a time says whose it is
LEASES_KEPT, WORKS_KEPT = 1 << 23, 1 << 16
GROUPS_KEPT = 16  # of a queue of asynchronous copies
EVENTS_KEPT, POLLS_KEPT = 256, 64
SOME_BLOCK = 0xFFFFFFFF  # holds the lease of a trial, whose footprints do not say which thread left them
RECENT_SHIFT = 11
RANKS = 16  # the most blocks in a cluster

COMPUTED = 1 << 31  # in the origin of an undefined value: arithmetic has been done on it
ARRAY_BASE = 1 << 62  # a pointer's base is an address in global memory, or this, a probe << 32 and an address
OFFSETS = (1 << CLUSTER_SHIFT) - 1  # the bits of an address that lie within one block's memory
TENSOR_OFFSET = 1 << CLUSTER_SHIFT - 1  # past any shared memory; from here on, an event's offset is in tensor memory


class Footprint(Struct):
    """The bytes of a page that a launch on trial has touched from one place."""

    next: Footprint
    record: I64  # it has no time until the trial has passed
    horizon: I64  # of that launch, as a record
    home: Shadow  # of the core that made it
    is_careful: U64
    padding: Annotated[Ptr[U64], 3]  # to a cache line
    bits: Annotated[Ptr[I64], BITMAP_WORDS]


class Draft(Struct):
    """What a trial has done to a page so far."""

    next: Draft
    page: Page
    host: U64
    original: U64  # the address of a copy of its bytes, once any is written
    stored_in_bulk: Ptr[I64]  # a bit for each byte, once any is
    footprints: Footprint
    lock: Annotated[Ptr[U64], 1]


class Recent(Struct):
    """A footprint that a core has used, by its page and stamp."""

    key: I64
    footprint: Footprint


class Trial(Struct):
    """What the cores share while a launch is on trial."""

    run: Run  # the launch's own
    time: U64  # of all its accesses, for later work
    arena: Arena  # one for all cores, so that it stays warm however they split the work
    keeps_footprints: U64
    careful: Ptr[U8]  # for each place, whether it needs the full checks
    careful_now: Ptr[U8]  # as that stood when this attempt began
    outcome: U64
    lock: Annotated[Ptr[U64], 1]  # for whatever allocates in the program's shadow


class Page(Struct):
    """The shadow of 4 KiB of our own addresses."""

    tracked: U32  # its definedness is followed
    cell_bits: U32  # it has 1 << cell_bits cells
    undefined: U64  # 0 for no bit, 1 for all, or the address of a page of bits
    origins: Annotated[Ptr[U32], PointsAt("PAGE // 4")]  # for every four bytes that were stored undefined
    # Every cell's `WRITE`, then every `FIRST`, then every `LAST`. So a cell's records lie 1 << cell_bits apart.
    cells: Annotated[Ptr[I64], PointsAt("CELL_RECORDS << cell_bits")]
    latest_write: I64  # no `WRITE` has a later time than this record
    latest_read: I64  # likewise for `FIRST` and `LAST`
    footprints: Footprint  # later accesses than its cells hold, the oldest first
    work: U64  # the launch whose shared memory it last was
    draft: Draft


class Lease(Struct):
    """The block that holds some ticks of the clock."""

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
    """All that outlasts a launch. Besides the program's, each core has one for trials."""

    arena: Arena
    leaves: Annotated[Ptr[U64], PointsAt("1 << ADDRESS_BITS - LEAF_SHIFT")]  # each the address of an array of pages
    leases: Annotated[Ptr[Lease], PointsAt("LEASES_KEPT")]
    works: Annotated[Ptr[WorkPlace], PointsAt("WORKS_KEPT")]
    now: U64  # the start of the next lease
    free_cells: Annotated[Ptr[U64], PAGE_SHIFT + 1]
    free_pages: U64
    free_footprints: U64
    pedantic: U64  # races that are let through get an event for each pair of places, not just for each idiom
    returned_footprints: U64


class Entry(Struct):
    key: I64
    generation: U64
    value: I64


class Table(Struct):
    entries: Annotated[Ptr[Entry], PointsAt("capacity")]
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
    leniency: U64  # that a search needs to pass through it


class Probe(Struct):
    """An instrumented operation."""

    stamp: U64  # the bits that all its records share
    traits: U64
    space: U64
    element: U64  # in bytes
    size: U64
    alignment: U64
    lock: U64  # not 0 for an atomic that may take a lock, and equal for those that could take it in either order
    start: U64  # the range of global memory that it last touched
    length: U64
    delta: U64
    version: U64  # of the address table then
    base: U64  # the last one that was found to go with that range
    undefined_address: U64  # where it last read memory that nothing had written
    undefined_space: U64
    undefined_work: U64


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
    idiom: U64  # that lets a race through
    repeats: U64


class Access(Struct):
    """The access that is being checked. Nothing in it outlasts the call that checks it."""

    probe: Probe
    space: U64
    floor: U64  # records of earlier times are ordered before it, or are of shared memory that another block had
    delta: U64  # from the program's addresses to ours
    addresses: Ptr[U64]  # of each lane
    values: U64  # the address of the rows that a store writes, else 0
    mask: U64  # the lanes of that store
    same_as: U64  # for a bulk store: the time of the last one that wrote the same bytes to the same ranges


class Search(Struct):
    """A search through a clock, which is kept for the next question about the same one."""

    root: Clock
    frontier: Annotated[Ptr[U64], PointsAt("frontier_capacity")]  # a heap of the clocks to visit, the newest on top
    frontier_size: U64
    frontier_capacity: U64
    steps_left: I64
    answered: U64  # the last record that the root was found to know, less its place
    found: Annotated[Ptr[Table], 1]  # the clocks seen so far, and the times that they know of


class Run(Struct):
    """A launch, a copy or fill, or one core's share of a launch that is on trial."""

    shadow: Shadow
    arena: Arena
    work: U64
    horizon: U64  # whatever has an earlier time is ordered before the run by its stream
    seen: Annotated[Ptr[U64], PointsAt("streams")]  # for each stream, the position up to which its work is so ordered
    streams: U64
    probes: Annotated[Ptr[Probe], PointsAt("probe_count")]
    probe_count: U64
    piece_version: U64  # each launch sees pieces of its own, so this is added to the address table's version
    first_origin: U64
    tracks_definedness: U64
    manners: Ptr[U8]  # of each place; null for work that is no kernel
    has_volatile_data: U64
    trial: Trial  # from here to `recent`, all is 0 unless it is a share
    notes: Annotated[Ptr[Arena], 1]  # its piece of the trial's arena for drafts and footprints
    originals: Annotated[Ptr[Arena], 1]  # apart, so that those lie in the order in which they are judged
    draft_count: U64
    drafts: Draft
    last_draft: Draft
    borrowed: Draft  # the pages of global memory that its own shadow holds
    recent: Ptr[Recent]
    access: Annotated[Ptr[Access], 1]
    search: Annotated[Ptr[Search], len(Leniency)]
    joined: Clock  # the latest join
    epoch: U64  # counts whatever could end a loop's wait
    poll_count: U64
    event_count: U64
    flags: Annotated[Ptr[Table], 1]  # the clock that each address and mbarrier carries
    flags_written_after: Annotated[Ptr[Table], 1]  # each block's `flag_written_after`, which outlasts the block
    flag_uses: Annotated[Ptr[Table], 1]  # the `Manner` in which each word has been waited on or tested
    reported: Annotated[Ptr[Table], 1]
    blocks: Annotated[Ptr[Table], 1]  # states, by the address of the engine's block
    polled: Annotated[Ptr[U64], POLLS_KEPT]  # the starts of the allocations that waiting loops read
    events: Annotated[Ptr[Event], EVENTS_KEPT]


class BarrierState(Struct):
    phase: I64
    completed: I64
    gathered: Clock
    finished: Clock  # what had been gathered when the phase before ended
    fences: Clock  # like those two, for the warps' `fences_met`
    finished_fences: Clock
    probe: U64  # of the phase's first arrival, plus one
    thread: U64


class Zones(Struct):
    """For `trials/skimming.py`. From `skimmed` on, each field has a bit for each zone of a block's shared memory."""

    host: U64
    start: U64
    end: U64
    shift: U64
    time: U64  # of the barrier since which the next four hold
    skimmers: U64  # a bit for each place that has skimmed, modulo 64
    skimmed: U64
    stored: U64
    tested: U64
    defined: U64
    ever_copied_to: U64


class BlockState(Struct):
    run: Run
    leader: BlockState  # the first of its cluster; null unless that has several blocks
    warps: Ptr[WarpState]
    number: U64
    began: U64  # this and the next four are times
    now: U64
    last_barrier: U64  # of the whole block; `began` until there is one
    proxy_fenced: U64
    flag_written_after: U64  # the last barrier after which it wrote a flag
    read_foreign_flag: U64  # it has read a flag that another block wrote
    skipped: U64  # a bit for each barrier that some thread has gone past without arriving
    skipper: U64
    skipper_probe: U64
    threads_left: U64  # in a leader: those of its cluster that have not exited
    zones: Annotated[Ptr[Zones], 1]
    used_barriers: U64  # a bit for each
    cluster_clocks: Annotated[Ptr[U64], 2]
    barriers: Annotated[Ptr[BarrierState], BARRIER_COUNT]


class Section(Struct):
    """A thread's time with a lock. It follows only the last lock that it took."""

    lock: U64  # our address of it; 0 once it has been given back
    key: I64  # under which the lock's last finished section is kept
    turn: U64
    block: U64
    thread: U64
    taken: U64  # this and the next two are times
    near_fenced: U64  # of the first acquire since, or `TIMES`
    far_fenced: U64  # likewise, for one that reaches past the block
    known: Clock  # before it took the lock


class LaneState(Struct):
    known: Clock  # what it has acquired
    near: Clock  # read from flags, for a fence of any scope to acquire
    far: Clock  # and for one that reaches past the block
    near_release: Clock  # what its last fence released, with its own accesses before `near_time`
    far_release: Clock
    near_time: U64
    far_time: U64
    cluster_phase: U64
    section: Annotated[Ptr[Section], 1]
    commits: Annotated[Ptr[U64], 2]


class Visit(Struct):
    """A warp's latest access to the shared memory of another block."""

    record: I64
    probe: U64
    accessed: U64


class WarpState(Struct):
    block: BlockState
    first_thread: U64
    width: U64
    synced: U64  # when all its lanes last met
    partly_synced: U64  # when some of them last did
    met_by: Annotated[Ptr[U64], len(WarpOrder)]  # when all its lanes last met, at least that strongly
    accessed_since_sync: U64
    has_stored: U64  # to what may be global memory
    visited: U64  # the ranks that have an entry in `visits`
    fences: Clock  # what its lanes' fences have released, for `Leniency.FENCE`
    fences_met: Clock  # the same for all the fences that lie before a barrier which it has passed
    products: Clock  # the reads of all the matrix products that it has issued
    product_commits: U64
    has_lane_states: U64  # `lanes` is in use
    updated_flags: U64  # the lanes whose `near` and `far` hold what an atomic update read
    barrier_epoch: U64  # in which it last passed a barrier
    stall_epoch: U64
    stalled_once: U64
    stalled: U64
    polling: U64  # the lanes that have a `polled_probe`
    polled_probe: Annotated[Ptr[U32], LANES]
    polled_address: Annotated[Ptr[U64], LANES]
    lanes: Annotated[Ptr[LaneState], LANES]
    met: Annotated[Ptr[U64], LANES * LANES]  # once `partly_synced`: the time up to which each lane knows each other
    lane_met_by: Annotated[Ptr[U64], len(WarpOrder) * LANES]  # likewise: `met_by` for each lane, whoever it met
    visits: Annotated[Ptr[Visit], RANKS]
    product_groups: Annotated[Ptr[U64], GROUPS_KEPT]  # `products` at its latest commits
    committed: Annotated[Ptr[U64], LANES * 2 * GROUPS_KEPT]  # the times of each lane's latest groups of copies


Row = Ptr[U8]  # of elements whose size the probe gives


@native
def warp_of(strand: Strand) -> WarpState:
    return WarpState(strand.warp.tool)


@native
def access_of(warp: WarpState) -> Access:
    return warp.block.run.access[0]


@native
def cluster_began(block: BlockState) -> int:
    """What shared memory remembers from before this time was another cluster's."""
    return block.leader.began if block.leader else block.began


@native
def is_full(run: Run) -> bool:
    """Checking stops when there is no memory left for it."""
    return run.arena.next > run.arena.end or run.shadow.arena.next > run.shadow.arena.end
