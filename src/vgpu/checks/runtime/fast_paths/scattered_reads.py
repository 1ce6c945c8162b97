"""The fast path for reads whose lanes are far apart, in pages that have not been written since the horizon."""

from __future__ import annotations

from vgpu.checks.runtime.fast_paths.obvious import slot_for_read
from vgpu.checks.runtime.pages import page_of
from vgpu.checks.runtime.records import for_lane
from vgpu.checks.runtime.state import FIRST, LANES, PAGE, PAGE_SHIFT, Shadow
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import below, lanes, prefetch, rarely, stack_array, trailing_zeros
from vgpu.native.types import I64, U64, Ptr


@inlined
def take_scattered_reads(
    shadow: Shadow,
    mask: int,
    addresses: Ptr[U64],
    start: int,
    length: int,
    delta: int,
    size: int,
    record: int,
    horizon: int,
) -> int:
    """Gives the lanes that are left. Their cells miss the processor's cache, so all are fetched before any is used."""
    shift, room = trailing_zeros(size), max(length - size + 1, 0)
    cells, stride, taken = stack_array(U64, LANES), PAGE >> shift, 0
    for lane in lanes(mask):
        host = addresses[lane] + delta
        if rarely(not below(addresses[lane] - start, room) or host & (size - 1)):
            continue
        page = page_of(shadow, host)
        has_cell = page.cell_bits == PAGE_SHIFT - shift and not page.footprints
        if rarely(not has_cell or page.undefined or page.latest_write >= horizon):
            continue
        if rarely(page.latest_read < record):
            page.latest_read = record
        cell = page.cells[(host & (PAGE - 1)) >> shift :]
        prefetch(cell[FIRST * stride :].address)
        cells[lane] = cell.address
        taken |= 1 << lane
    for lane in lanes(taken):
        cell, own = Ptr[I64](cells[lane]), for_lane(record, lane)
        slot = slot_for_read(cell[FIRST * stride], own, horizon)
        cell[slot * stride] = own
    return mask & ~taken
