"""Checks any load, store or atomic, a lane at a time: it finds the memory, and hands it to each check."""

from __future__ import annotations

from vgpu.checks.runtime.clocks import tick, with_copy
from vgpu.checks.runtime.definedness import load, mark, probe_number, store, update
from vgpu.checks.runtime.flags import barrier_key, carry, exchange
from vgpu.checks.runtime.races import changing_lanes, check_lanes, check_range, stamp
from vgpu.checks.runtime.state import (
    ARRAY_BASE,
    PAGE,
    STRENGTH,
    STRENGTH_SHIFT,
    THREAD_SHIFT,
    WRITES,
    Clock,
    Problem,
    Row,
    Run,
    Strength,
    Trait,
    WarpState,
    is_full,
    warp_of,
)
from vgpu.checks.runtime.tables import put, report
from vgpu.ir.asynchrony import Range
from vgpu.ir.attributes import CLUSTER_SHIFT, WINDOW_BYTES, Space
from vgpu.native.functions import apart, cold, native
from vgpu.native.intrinsics import below, fill_bytes, lanes, rarely, stack_array, trailing_zeros
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.memory import find_range
from vgpu.runtime.regions import find_region
from vgpu.runtime.state import Action, Region, Strand


@native
def _aim(strand: Strand, run: Run, address: int, found: Region) -> None:
    """Finds the range that an address should lie in, and describes it in the run."""
    probe, version = run.probe, strand.worker.table.version
    if below(address - probe.start, probe.length) and probe.version == version:
        found.start, found.size, found.delta, space = probe.start, probe.length, probe.delta, int(Space.GLOBAL)
    else:
        space = find_range(strand, probe.space, address, 0, found)
        if space == Space.GLOBAL or space == Space.CONSTANT:
            space, probe.version, probe.base = Space.GLOBAL, version, 0
            probe.start, probe.length, probe.delta = found.start, found.size, found.delta
    block = warp_of(strand).block
    run.space, run.delta, run.floor = space, found.delta, run.horizon
    if space == Space.SHARED:
        run.floor = block.leader.birth if block.leader else block.birth


@native
def _next_group(strand: Strand, run: Run, mask: int) -> int:
    """The lanes that reach the same range as the lowest. Those that are about to fault are left out."""
    found, probe, addresses = stack_array(Region, 1)[0], run.probe, run.addresses
    _aim(strand, run, addresses[trailing_zeros(mask)], found)
    start, room, low_bits = found.start, max(found.size - probe.size + 1, 0), probe.alignment - 1
    group = 0
    for lane in lanes(mask):
        if below(addresses[lane] - start, room) and not addresses[lane] & low_bits:
            group |= 1 << lane
    return group


@apart
def _check_base(strand: Strand, lane: int, base: int) -> None:
    """An access must stay in the allocation or the array that its pointer came from."""
    warp = warp_of(strand)
    run, probe = warp.block.run, warp.block.run.probe
    address, problem = run.addresses[lane], 0
    if base & ARRAY_BASE:
        array, offsets = run.probes[(base ^ ARRAY_BASE) >> 32], (1 << CLUSTER_SHIFT) - 1
        size = array.size if array.size else strand.worker.shared_limit - (base & offsets)
        if array.space == run.space and not below(
            (address & offsets) - (base & offsets), max(size - probe.size + 1, 0)
        ):
            problem, address = Problem.OUTSIDE_ARRAY, address & WINDOW_BYTES - 1
    elif run.space == Space.GLOBAL:
        found = stack_array(Region, 1)[0]
        find_region(strand.worker.table, base, found)
        if found.start != probe.start and base - found.start <= found.size and found.size:
            problem = Problem.OTHER_ALLOCATION
        else:
            probe.base = base
    if problem:
        event = report(warp, lane, problem, probe_number(run, probe), 0)
        if event:
            event.space, event.accessed, event.other = run.space, address, base


@native
def check_bases(strand: Strand, mask: int, probe: int, addresses: Ptr[U64], bases: Ptr[U64]) -> None:
    run = warp_of(strand).block.run
    run.probe, run.addresses = run.probes[probe], addresses
    while mask:
        group = _next_group(strand, run, mask)
        for lane in lanes(group):
            if bases[lane] > 0 and bases[lane] != run.probe.base:
                _check_base(strand, lane, bases[lane])
        mask &= ~group & mask - 1


@native
def _checks_races(run: Run) -> bool:
    wanted = Trait.SHARED_RACES if run.space == Space.SHARED else Trait.GLOBAL_RACES if run.space == Space.GLOBAL else 0
    return run.probe.traits & wanted != 0


@apart
def _check_one_by_one(warp: WarpState, mask: int) -> None:
    """For strong accesses, which lanes take in turn, and for those that are not aligned to their size."""
    run = warp.block.run
    probe, block = run.probe, warp.block
    if (
        probe.stamp & WRITES
        and probe.stamp & STRENGTH
        and run.space == Space.GLOBAL
        and block.signalled < block.settled
    ):
        block.signalled = block.settled
        put(run.arena, run.signals[0], block.number + 1, block.settled)
    for lane in lanes(mask):
        if _checks_races(run):
            check_range(warp, lane, run.addresses[lane] + run.delta, probe.size, stamp(warp) + (lane << THREAD_SHIFT))
        if probe.stamp & STRENGTH and (run.flags[0].used or warp.informed or probe.traits & Trait.RELEASES):
            exchange(warp, lane)


@cold
def _without_straddlers(run: Run, mask: int, stride: int) -> int:
    """An access that crosses from one page to the next counts as defined."""
    for lane in lanes(mask):
        host = run.addresses[lane] + run.delta + lane * stride
        if (host & PAGE - 1) + run.probe.size > PAGE:
            mask &= ~(1 << lane)
            if run.probe.stamp & WRITES:
                mark(run.shadow, host, run.probe.size, 0)
    return mask


@native
def _check(strand: Strand, mask: int, base: int, bits: int, origins: Ptr[U32], *, action: int) -> None:
    warp = warp_of(strand)
    run, probe = warp.block.run, warp.block.run.probe
    warp.busy = 1
    while mask and not is_full(run):
        group = _next_group(strand, run, mask)
        mask &= ~group & mask - 1
        for lane in lanes(group if base > 0 else 0):
            if base != probe.base:
                _check_base(strand, lane, base)
        irregular = probe.alignment < probe.size
        if action == Action.ATOMIC or rarely(probe.stamp & STRENGTH or irregular):
            if probe.traits & (Trait.SHARED_RACES | Trait.GLOBAL_RACES) and run.space <= Space.SHARED:
                _check_one_by_one(warp, group)
        elif _checks_races(run):
            rewrites = action == Action.WRITE and probe.traits & Trait.IGNORES_REWRITES and run.space == Space.GLOBAL
            check_lanes(warp, changing_lanes(warp, group) if rarely(rewrites) else group, writes=action)
        if probe.traits & Trait.DEFINEDNESS and run.space != Space.PARAMETER:
            stride = strand.worker.local_stride if run.space == Space.LOCAL else 0
            if rarely(irregular):
                group = _without_straddlers(run, group, stride)
            if action == Action.WRITE:
                store(warp, group, stride, bits, origins)
            else:
                load(warp, group, stride, bits, origins)
            if action == Action.ATOMIC:
                if probe.traits & Trait.UPDATES:
                    update(warp, group, stride, bits, origins)
                else:
                    store(warp, group, stride, 0, Ptr[U32](0))


@apart
def check_read(
    strand: Strand, mask: int, probe: int, base: int, addresses: Ptr[U64], bits: Row, origins: Ptr[U32], *, action: int
) -> None:
    """For loads and atomics. The results are as `quick.before_load` has them."""
    warp = warp_of(strand)
    run = warp.block.run
    run.probe, run.addresses, run.values = run.probes[probe], addresses, 0
    if action == Action.ATOMIC:
        fill_bytes(bits.address, 0, origins.address + 4 * warp.width - bits.address)
    _check(strand, mask, base, bits.address, origins, action=action)


@apart
def check_store(strand: Strand, mask: int, storing: int, probe: int, base: int, addresses: Ptr[U64], rows: Row) -> None:
    """`storing` holds the lanes that have been checked already, too."""
    warp = warp_of(strand)
    run = warp.block.run
    run.probe, run.addresses, run.values, run.mask = run.probes[probe], addresses, rows.address, storing
    bits = rows.address + run.probe.size * warp.width
    origins = bits + run.probe.size * warp.width if run.probe.traits & Trait.SHADOWED else 0
    _check(strand, mask, base, bits, Ptr[U32](origins), action=Action.WRITE)


@native
def after_ranges(strand: Strand, mask: int, probe: int, ranges: int, count: int) -> None:
    """For a bulk copy or a matrix product. Whatever it writes counts as defined."""
    warp, found, lane = warp_of(strand), stack_array(Region, 1)[0], trailing_zeros(mask)
    run = warp.block.run
    run.probe, run.values = run.probes[probe], 0
    time, carried = tick(warp.block), 0
    for index in range(count):
        touched = Ptr[Range](ranges)[index]
        _aim(strand, run, touched.start, found)
        if is_full(run) or not below(touched.start - found.start, max(found.size - touched.size + 1, 0)):
            continue
        host, record = touched.start + found.delta, stamp(warp) + (lane << THREAD_SHIFT)
        if touched.action != Action.READ:
            record |= WRITES | (Strength.DEVICE << STRENGTH_SHIFT if touched.action == Action.ATOMIC else 0)
            mark(run.shadow, host, touched.size, 0)
        if _checks_races(run):
            check_range(warp, lane, host, touched.size, record)
        if touched.barrier and touched.barrier != carried:
            carried = touched.barrier
            carry(run, barrier_key(strand, carried, touched.parity), with_copy(run, Clock(0), time))
    tick(warp.block)
