"""The fast path for the lanes that no full row holds.

It takes them in groups of any length: neighbouring lanes that touch neighbouring elements, or that read the same one.
"""

from __future__ import annotations

from vgpu.checks.runtime.cells import prepare_cells
from vgpu.checks.runtime.codes import Trait
from vgpu.checks.runtime.fast_paths.neighbours import chain_length, followed_at, with_next
from vgpu.checks.runtime.fast_paths.obvious import is_ordered, slot_for_read
from vgpu.checks.runtime.fast_paths.one_cell import try_broadcast
from vgpu.checks.runtime.fast_paths.scattered_reads import take_scattered_reads
from vgpu.checks.runtime.pages import bits_of, is_defined, page_of
from vgpu.checks.runtime.records import for_lane, record_of_probe
from vgpu.checks.runtime.state import FIRST, LAST, PAGE, PAGE_SHIFT, WRITE, Page, Probe, WarpState
from vgpu.native.functions import apart, inlined, vectorized
from vgpu.native.intrinsics import (
    below,
    fill_bytes,
    popcount,
    rarely,
    shift_right,
    trailing_zeros,
)
from vgpu.native.types import I64, U64, Ptr

_FEW_NEIGHBOURS = 4  # below this, reads count as scattered


@inlined
def _try_reads(cells: Ptr[I64], stride: int, count: int, record: int, shift: int, horizon: int) -> bool:
    """Each lane has `1 << shift` of the `count` cells. The loops never stop early, so that they vectorise."""
    ordered_writes, ordered_firsts = 0, 0
    for index in range(count):
        own = for_lane(record, shift_right(index, shift))
        ordered_writes += is_ordered(cells[WRITE * stride + index], own, horizon)
        ordered_firsts += is_ordered(cells[FIRST * stride + index], own, horizon)
    if rarely(ordered_writes != count):
        return False
    if ordered_firsts == count or not ordered_firsts:
        slots = cells[(FIRST if ordered_firsts else LAST) * stride :]
        for index in range(count):
            slots[index] = for_lane(record, shift_right(index, shift))
        return True
    for index in range(count):
        own = for_lane(record, shift_right(index, shift))
        slot = slot_for_read(cells[FIRST * stride + index], own, horizon)
        cells[slot * stride + index] = own
    return True


@inlined
def _try_writes(cells: Ptr[I64], stride: int, count: int, record: int, shift: int, horizon: int) -> bool:
    ordered = 0
    for index in range(count):
        own = for_lane(record, shift_right(index, shift))
        after_write = is_ordered(cells[WRITE * stride + index], own, horizon)
        after_first = is_ordered(cells[FIRST * stride + index], own, horizon)
        ordered += after_write & after_first & (cells[LAST * stride + index] < horizon)
    if rarely(ordered != count):
        return False
    for index in range(count):
        cells[WRITE * stride + index] = for_lane(record, shift_right(index, shift))
    for index in range(count):
        cells[FIRST * stride + index] = 0
    return True


@inlined
def _try_consecutive(
    cells: Ptr[I64], stride: int, count: int, record: int, shift: int, horizon: int, *, writes: int
) -> bool:
    if writes:
        return _try_writes(cells, stride, count, record, shift, horizon)
    return _try_reads(cells, stride, count, record, shift, horizon)


@inlined
def _try_group(
    page: Page, offset: int, size_shift: int, elements: int, lanes: int, record: int, horizon: int, *, writes: int
) -> bool:
    """The lanes touch an element of `1 << size_shift` bytes each, or they all read one."""
    cell_shift, stride = PAGE_SHIFT - page.cell_bits, 1 << page.cell_bits
    cells, shift = page.cells[offset >> cell_shift :], size_shift - cell_shift
    if elements > 1 and not shift:  # as below, in a copy from which the compiler drops the shifts
        return _try_consecutive(cells, stride, elements, record, 0, horizon, writes=writes)
    if elements > 1 or writes:
        return _try_consecutive(cells, stride, elements << shift, record, shift, horizon, writes=writes)
    highest, latest_write = for_lane(record, lanes - 1), page.latest_write
    if not try_broadcast(cells, stride, record, highest, horizon, latest_write):
        return False
    for index in range(1, 1 << shift):
        if not try_broadcast(cells[index:], stride, record, highest, horizon, latest_write):
            return False
    return True


@apart
@vectorized
def take_lane_groups(
    warp: WarpState,
    mask: int,
    probe: Probe,
    addresses: Ptr[U64],
    start: int,
    length: int,
    delta: int,
    lane_stride: int,
    races: int,
    horizon: int,
    *,
    writes: int,
    width: int,
) -> int:
    """Gives the lanes that are left. In local memory, `lane_stride` lies between the lanes' own memories."""
    shadow, size, traits = warp.block.run.shadow, probe.size, probe.traits
    size_shift, record = trailing_zeros(size), record_of_probe(warp, probe)
    # A lane's bit links it to the next lane, whose element is the next one, or the same one.
    neighbours = 0 if lane_stride else with_next(mask)
    consecutive, same = neighbours & followed_at(addresses, size, width=width), 0
    if not writes and consecutive != neighbours:
        same = neighbours & followed_at(addresses, 0, width=width)
    if races and not writes and popcount(consecutive | same) < _FEW_NEIGHBOURS:
        mask = take_scattered_reads(shadow, mask, addresses, start, length, delta, size, record, horizon)
        consecutive, same = consecutive & with_next(mask), same & with_next(mask)

    left = 0
    while mask:
        lane = trailing_zeros(mask)
        address = addresses[lane]
        host = address + delta + lane * lane_stride
        offset = host & (PAGE - 1)
        elements = min(chain_length(consecutive, lane), (PAGE - offset) >> size_shift)
        count = elements if elements > 1 else chain_length(same, lane)
        group, span = shift_right(-1, 64 - count) << lane, elements << size_shift
        mask &= ~group
        if rarely(not below(address - start, length) or address - start + span > length or host & (size - 1)):
            left |= group
            continue
        page = page_of(shadow, host)
        taken = writes or not traits & Trait.DEFINEDNESS or is_defined(page, offset, span)
        if taken and races:
            prepare_cells(shadow, page, PAGE_SHIFT - size_shift, record)
            taken = _try_group(
                page, offset, size_shift, elements, count, for_lane(record, lane), horizon, writes=writes
            )
        if rarely(not taken):
            left |= group
        elif writes and page.undefined:
            fill_bytes(bits_of(shadow, page) + offset, 0, span)
    return left
