"""Readies a page's cells for use: splits them, and enters the footprints that large launches have left."""

from __future__ import annotations

from vgpu.checks.runtime.bitmaps import next_clear, next_set
from vgpu.checks.runtime.fast_paths.obvious import slot_for_read
from vgpu.checks.runtime.pages import give_back_footprint, split_cells
from vgpu.checks.runtime.state import FIRST, LAST, PAGE, PAGE_SHIFT, WRITE, WRITES, Footprint, Page, Shadow
from vgpu.native.functions import apart, inlined, native
from vgpu.native.intrinsics import rarely, trailing_zeros


@inlined
def note_latest(page: Page, record: int) -> None:
    if record & WRITES:
        page.latest_write = max(page.latest_write, record)
    else:
        page.latest_read = max(page.latest_read, record)


@inlined
def _ensure_cells(shadow: Shadow, page: Page, cell_bits: int) -> None:
    if rarely(not page.cells or page.cell_bits < cell_bits):
        split_cells(shadow, page, cell_bits)


@native
def _enter_range(shadow: Shadow, page: Page, footprint: Footprint, start: int, end: int) -> None:
    """Its trial has shown that all which it conflicts with came before it."""
    _ensure_cells(shadow, page, PAGE_SHIFT - trailing_zeros(start | end))
    record, stride, shift = footprint.record, 1 << page.cell_bits, PAGE_SHIFT - page.cell_bits
    for index in range(start >> shift, end >> shift):
        cell = page.cells[index:]
        if record & WRITES:
            cell[WRITE * stride], cell[FIRST * stride], cell[LAST * stride] = record, 0, 0
        else:
            cell[slot_for_read(cell[FIRST * stride], record, footprint.horizon) * stride] = record


@apart
def enter_footprints(shadow: Shadow, page: Page) -> None:
    while page.footprints:
        footprint = page.footprints
        start = next_set(footprint.bits, 0)
        while start < PAGE:
            end = next_clear(footprint.bits, start)
            _enter_range(shadow, page, footprint, start, end)
            start = next_set(footprint.bits, end)
        page.footprints = footprint.next
        give_back_footprint(footprint)


@native
def prepare_cells(shadow: Shadow, page: Page, cell_bits: int, record: int) -> None:
    """Readies a page for records that differ from this one only in their thread."""
    if rarely(page.footprints.address):
        enter_footprints(shadow, page)
    _ensure_cells(shadow, page, cell_bits)
    note_latest(page, record)
