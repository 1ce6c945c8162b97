"""The general path, for any load, store or atomic. It finds the memory, and hands it to each check."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import tick, with_copy
from vgpu.checks.runtime.clusters import note_visit
from vgpu.checks.runtime.codes import Manner, Problem, Strength, Trait
from vgpu.checks.runtime.definedness import load, mark, store, update
from vgpu.checks.runtime.events import probe_number, report
from vgpu.checks.runtime.flags import at_flag, barrier_key, carry, may_publish
from vgpu.checks.runtime.idioms import changing_lanes, note_bulk_store, note_flag_write
from vgpu.checks.runtime.races import check_lanes, check_range
from vgpu.checks.runtime.records import for_lane, is_strong, is_write, manner_of, record_of_access
from vgpu.checks.runtime.state import (
    ARRAY_BASE,
    OFFSETS,
    PAGE,
    STRENGTH_SHIFT,
    WRITES,
    Access,
    Clock,
    Row,
    WarpState,
    access_of,
    cluster_began,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.trials.accesses import give_up, mark_bulk_range, mark_group
from vgpu.checks.runtime.trials.skimming import note_any_store, note_group_store
from vgpu.checks.runtime.volatiles import note_use_as_flag
from vgpu.ir.asynchrony import Range
from vgpu.ir.spaces import WINDOW_BYTES, Space
from vgpu.native.functions import apart, cold, inlined, native
from vgpu.native.intrinsics import below, fill_bytes, lanes, rarely, stack_array, trailing_zeros
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.memory import find_range
from vgpu.runtime.pieces import find_global
from vgpu.runtime.state import Action, Region, Strand


@native
def find_memory(strand: Strand, access: Access, address: int, found: Region) -> None:
    """Finds the range that an address should lie in, and sets the access's space, delta and floor."""
    block, probe = warp_of(strand).block, access.probe
    version = strand.worker.table.version + block.run.piece_version
    if below(address - probe.start, probe.length) and probe.version == version:
        found.start, found.size, found.delta, space = probe.start, probe.length, probe.delta, int(Space.GLOBAL)
    else:
        space = find_range(strand, probe.space, address, 0, found)
        if space == Space.GLOBAL or space == Space.CONSTANT:
            space, probe.version, probe.base = Space.GLOBAL, version, 0
            probe.start, probe.length, probe.delta = found.start, found.size, found.delta
    access.space, access.delta, access.floor = space, found.delta, block.run.horizon
    if space == Space.SHARED:
        access.floor = cluster_began(block)


@native
def _next_group(strand: Strand, access: Access, mask: int) -> int:
    """The lanes that reach the same range as the lowest. Those that are about to fault are left out."""
    found, probe, addresses = stack_array(Region, 1)[0], access.probe, access.addresses
    find_memory(strand, access, addresses[trailing_zeros(mask)], found)
    start, room, low_bits = found.start, max(found.size - probe.size + 1, 0), probe.alignment - 1
    group = 0
    for lane in lanes(mask):
        if below(addresses[lane] - start, room) and not addresses[lane] & low_bits:
            group |= 1 << lane
    return group


@native
def _without(mask: int, group: int) -> int:
    """The lowest lane goes too: if the group lacks it, it is about to fault."""
    return mask & (mask - 1) & ~group


@apart
def _check_base(strand: Strand, lane: int, base: int) -> int:
    """An access must stay in the allocation or the array that its pointer came from. Gives the `Problem`, or 0."""
    warp = warp_of(strand)
    run, access = warp.block.run, access_of(warp)
    probe = access.probe
    address, problem = access.addresses[lane], 0
    if base & ARRAY_BASE:
        array, start = run.probes[(base ^ ARRAY_BASE) >> 32], base & OFFSETS
        size = array.size if array.size else strand.worker.shared_limit - start
        room = max(size - probe.size + 1, 0)
        if array.space == access.space and not below((address & OFFSETS) - start, room):
            problem, address = Problem.OUTSIDE_ARRAY, address & WINDOW_BYTES - 1
    elif access.space == Space.GLOBAL:
        found = stack_array(Region, 1)[0]
        find_global(strand.worker, base, found)
        if found.start != probe.start and base - found.start <= found.size and found.size:
            problem = Problem.OTHER_ALLOCATION
        else:
            probe.base = base
    if problem:
        event = report(warp, lane, problem, probe_number(run, probe), 0)
        if event:
            event.space, event.accessed, event.other = access.space, address, base
    return problem


@native
def check_bases(strand: Strand, mask: int, probe: int, addresses: Ptr[U64], bases: Ptr[U64]) -> None:
    """For an access whose lanes' pointers may have come from different places."""
    warp = warp_of(strand)
    access = access_of(warp)
    access.probe, access.addresses = warp.block.run.probes[probe], addresses
    while mask:
        group = _next_group(strand, access, mask)
        for lane in lanes(group):
            if bases[lane] > 0 and bases[lane] != access.probe.base:
                _check_base(strand, lane, bases[lane])
        mask = _without(mask, group)


@native
def _checks_races(access: Access) -> bool:
    if access.space == Space.SHARED:
        return access.probe.traits & Trait.SHARED_RACES != 0
    return access.space == Space.GLOBAL and access.probe.traits & Trait.GLOBAL_RACES != 0


@apart
def _check_one_by_one(warp: WarpState, mask: int) -> None:
    """For strong accesses, which lanes take in turn, and for those that are not aligned to their size."""
    run, access = warp.block.run, access_of(warp)
    probe = access.probe
    if is_write(probe.stamp) and is_strong(probe.stamp) and access.space == Space.GLOBAL:
        note_flag_write(warp.block)
    manner = manner_of(run, record_of_access(warp)) if run.has_volatile_data else Manner.ATOMIC
    for lane in lanes(mask):
        if manner == Manner.WAITING or manner == Manner.TESTING:
            note_use_as_flag(run, access.space, access.addresses[lane], probe.size, manner)
        if _checks_races(access):
            record = for_lane(record_of_access(warp), lane)  # a release by the lane before has moved the time on
            check_range(warp, lane, access.addresses[lane] + access.delta, probe.size, record)
        if is_strong(probe.stamp) and (run.flags[0].used or probe.lock or may_publish(warp)):
            at_flag(warp, lane)


@cold
def _without_straddlers(warp: WarpState, mask: int, stride: int) -> int:
    """An access that crosses from one page to the next counts as defined."""
    run, access = warp.block.run, access_of(warp)
    for lane in lanes(mask):
        host = access.addresses[lane] + access.delta + lane * stride
        if (host & PAGE - 1) + access.probe.size > PAGE:
            mask &= ~(1 << lane)
            if access.probe.stamp & WRITES:
                mark(run.shadow, host, access.probe.size, 0)
    return mask


@inlined
def _check_races(warp: WarpState, group: int, *, action: int) -> None:
    access = access_of(warp)
    probe = access.probe
    if action == Action.ATOMIC or rarely(is_strong(probe.stamp) or probe.alignment < probe.size):
        if probe.traits & (Trait.SHARED_RACES | Trait.GLOBAL_RACES) and access.space <= Space.SHARED:
            _check_one_by_one(warp, group)
    elif _checks_races(access):
        if action == Action.WRITE and rarely(probe.traits & Trait.IGNORES_REWRITES and access.space == Space.GLOBAL):
            group = changing_lanes(warp, group)
        check_lanes(warp, group, writes=action)


@inlined
def _follow_definedness(strand: Strand, group: int, bits: int, origins: Ptr[U32], *, action: int) -> None:
    warp = warp_of(strand)
    access = access_of(warp)
    stride = strand.worker.local_stride if access.space == Space.LOCAL else 0
    if rarely(access.probe.alignment < access.probe.size):
        group = _without_straddlers(warp, group, stride)
    if action == Action.WRITE:
        store(warp, group, stride, bits, origins)
    else:
        load(warp, group, stride, bits, origins)
    if action == Action.ATOMIC:
        if access.probe.traits & Trait.UPDATES:
            update(warp, group, stride, bits, origins)
        elif not access.probe.traits & Trait.CARRIES:
            store(warp, group, stride, 0, Ptr[U32](0))


@native
def _check(strand: Strand, mask: int, base: int, bits: int, origins: Ptr[U32], *, action: int) -> None:
    warp = warp_of(strand)
    run, access = warp.block.run, access_of(warp)
    probe = access.probe
    warp.accessed_since_sync = 1
    while mask and not is_full(run):
        group = _next_group(strand, access, mask)
        if run.trial and not group & mask & -mask:  # the lowest lane is about to fault
            break
        mask = _without(mask, group)
        strays = 0  # their races with what they have hit would be a second finding for one cause
        for lane in lanes(group if base > 0 else 0):
            if base != probe.base and _check_base(strand, lane, base) == Problem.OTHER_ALLOCATION:
                strays |= 1 << lane
        if run.trial and not mark_group(strand, group, action, origins):
            continue
        if run.trial and action != Action.READ and access.space == Space.SHARED:
            note_group_store(warp, group)
        if rarely(warp.block.leader.address) and group and access.space == Space.SHARED:
            first = trailing_zeros(group)
            note_visit(strand, access.addresses[first], for_lane(record_of_access(warp), first))
        _check_races(warp, group & ~strays, action=action)
        if probe.traits & Trait.DEFINEDNESS and access.space != Space.PARAMETER:
            _follow_definedness(strand, group, bits, origins, action=action)
    if mask and run.trial:
        give_up(strand)


@apart
def check_read(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], bits: Row, origins: Ptr[U32], *, action: int
) -> None:
    """For loads and atomics. The results are as `before_load` has them."""
    warp = warp_of(strand)
    run, access = warp.block.run, access_of(warp)
    access.probe, access.addresses, access.values = run.probes[probe], addresses, 0
    if action == Action.ATOMIC:
        fill_bytes(bits.address, 0, origins.address + 4 * warp.width - bits.address)
    _check(strand, mask, base, bits.address, origins, action=action)


@apart
def check_store(strand: Strand, mask: int, storing: int, probe: int, base: int, addresses: Ptr[U64], rows: Row) -> None:
    """`storing` holds the lanes that have been checked already, too."""
    warp = warp_of(strand)
    run, access = warp.block.run, access_of(warp)
    access.probe, access.addresses, access.values, access.mask = run.probes[probe], addresses, rows.address, storing
    warp.has_stored |= access.probe.traits & Trait.GLOBAL_RACES
    bits = rows.address + access.probe.size * warp.width
    origins = bits + access.probe.size * warp.width if access.probe.traits & Trait.SHADOWED else 0
    _check(strand, mask, base, bits, Ptr[U32](origins), action=Action.WRITE)


@native
def after_ranges(strand: Strand, mask: int, probe: int, ranges: int, count: int) -> None:
    """For a bulk copy or a matrix product. Whatever it writes counts as defined."""
    warp, found, lane = warp_of(strand), stack_array(Region, 1)[0], trailing_zeros(mask)
    run, access = warp.block.run, access_of(warp)
    access.probe, access.values = run.probes[probe], 0
    time, carried = tick(warp.block), 0
    note_bulk_store(strand, Ptr[Range](ranges), count, time)
    for index in range(count):
        touched = Ptr[Range](ranges)[index]
        find_memory(strand, access, touched.start, found)
        if is_full(run) or not below(touched.start - found.start, max(found.size - touched.size + 1, 0)):
            continue
        host, record = touched.start + found.delta, for_lane(record_of_access(warp), lane)
        if touched.action != Action.READ:
            record |= WRITES | (Strength.DEVICE << STRENGTH_SHIFT if touched.action == Action.ATOMIC else 0)
        needs_cells = True
        if run.trial and access.space == Space.GLOBAL:
            needs_cells = mark_bulk_range(run, access.probe, host, touched.size, record)
        if needs_cells and touched.action != Action.READ:
            mark(run.shadow, host, touched.size, 0)
            if run.trial and access.space == Space.SHARED:
                note_any_store(warp.block, touched.start, touched.size, record)
        if warp.block.leader and access.space == Space.SHARED and touched.barrier:
            note_visit(strand, touched.start, record)
        if needs_cells and _checks_races(access):
            check_range(warp, lane, host, touched.size, record)
        if touched.barrier and touched.barrier != carried:
            carried = touched.barrier
            carry(run, barrier_key(strand, carried, touched.parity), with_copy(run, Clock(0), time))
    if access.probe.traits & Trait.PRODUCT and not is_full(run):
        warp.products = with_copy(run, warp.products, time)
    tick(warp.block)
