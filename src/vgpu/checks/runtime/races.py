"""Finds the cells that an access covers, and checks each for races."""

from __future__ import annotations

from vgpu.checks.runtime.cells import prepare_cells
from vgpu.checks.runtime.clocks import lease
from vgpu.checks.runtime.fast_paths.one_cell import try_one_cell
from vgpu.checks.runtime.pages import drop_cells, in_page, page_of
from vgpu.checks.runtime.records import for_lane, horizon_of, is_write, record_of_access
from vgpu.checks.runtime.rule import check_cell
from vgpu.checks.runtime.state import PAGE, PAGE_SHIFT, TIME_SHIFT, WarpState, access_of, is_full
from vgpu.native.functions import apart, native
from vgpu.native.intrinsics import lanes, rarely, trailing_zeros
from vgpu.native.types import I64, Ptr


@native
def _check(
    warp: WarpState, lane: int, host: int, record: int, cell: Ptr[I64], stride: int, horizon: int, *, writes: int
) -> None:
    if rarely(not try_one_cell(cell, stride, record, horizon, writes=writes)):
        check_cell(warp, lane, host, record, cell, stride)


@native
def check_lanes(warp: WarpState, mask: int, *, writes: int) -> None:
    """For a weak access that is aligned to its size, so that each lane's bytes lie in one page."""
    shadow, access = warp.block.run.shadow, access_of(warp)
    addresses, delta, size = access.addresses, access.delta, access.probe.size
    record, horizon, cell_bits = record_of_access(warp), horizon_of(warp), PAGE_SHIFT - trailing_zeros(size)
    page_number, cells, stride, cell_shift = -1, Ptr[I64](0), 0, 0
    for lane in lanes(mask):
        host = addresses[lane] + delta
        if host >> PAGE_SHIFT != page_number:
            page_number, page = host >> PAGE_SHIFT, page_of(shadow, host)
            prepare_cells(shadow, page, cell_bits, record)
            cells, stride, cell_shift = page.cells, 1 << page.cell_bits, PAGE_SHIFT - page.cell_bits
        cell, own = cells[(host & (PAGE - 1)) >> cell_shift :], for_lane(record, lane)
        _check(warp, lane, host, own, cell, stride, horizon, writes=writes)
        for index in range(1, size >> cell_shift):
            _check(warp, lane, host + (index << cell_shift), own, cell[index:], stride, horizon, writes=writes)


@apart
def check_range(warp: WarpState, lane: int, host: int, size: int, record: int) -> None:
    """For any access by one lane."""
    run, end, horizon = warp.block.run, host + size, horizon_of(warp)
    while host < end and not is_full(run):
        page, length = page_of(run.shadow, host), in_page(host, end)
        all_ordered = max(page.latest_write, page.latest_read) < access_of(warp).floor << TIME_SHIFT
        if length == PAGE and is_write(record) and all_ordered:
            drop_cells(run.shadow, page)  # one cell will do for the whole page again
        prepare_cells(run.shadow, page, PAGE_SHIFT - trailing_zeros(host | length), record)
        cell_shift, stride = PAGE_SHIFT - page.cell_bits, 1 << page.cell_bits
        for at in range(host, host + length, 1 << cell_shift):
            cell = page.cells[(at & (PAGE - 1)) >> cell_shift :]
            if is_write(record):
                _check(warp, lane, at, record, cell, stride, horizon, writes=1)
            else:
                _check(warp, lane, at, record, cell, stride, horizon, writes=0)
        host += length


@native
def check_for_host(warp: WarpState, address: int, host: int, size: int, rows: int, pitch: int) -> None:
    """For work that is not a kernel, which counts as one thread."""
    access_of(warp).delta = host - address
    if not warp.block.now:
        lease(warp.block)
    for row in range(rows):
        check_range(warp, 0, host + row * pitch, size, record_of_access(warp))
