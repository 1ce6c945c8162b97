"""Looks in the cells for what one run did to the bytes that the host has touched. It records nothing."""

from __future__ import annotations

from vgpu.checks.runtime.cells import enter_footprints
from vgpu.checks.runtime.pages import in_page, page_of
from vgpu.checks.runtime.records import is_write, time_of
from vgpu.checks.runtime.state import CELL_RECORDS, LEASE_SHIFT, LEASES_KEPT, PAGE, PAGE_SHIFT, Shadow
from vgpu.native.functions import native
from vgpu.native.types import I64, Ptr

FIELDS = 3  # of an access: its local address, size and whether it writes. Of a conflict: an index, offset and record


@native
def _conflict_in_cell(shadow: Shadow, work: int, cell: Ptr[I64], stride: int, writes: int) -> int:
    for slot in range(CELL_RECORDS):
        record = cell[slot * stride]
        owner = shadow.leases[(time_of(record) >> LEASE_SHIFT) & (LEASES_KEPT - 1)]
        if record and owner.work == work and (writes or is_write(record)):
            return record
    return 0


@native
def _find_conflict(shadow: Shadow, work: int, access: Ptr[I64], conflict: Ptr[I64]) -> bool:
    at, end = access[0], access[0] + access[1]
    while at < end:
        page = page_of(shadow, at)
        enter_footprints(shadow, page)
        if not page.cells:
            at += in_page(at, end)
            continue
        shift = PAGE_SHIFT - page.cell_bits
        record = _conflict_in_cell(
            shadow, work, page.cells[(at & (PAGE - 1)) >> shift :], 1 << page.cell_bits, access[2]
        )
        if record:
            conflict[1], conflict[2] = at - access[0], record
            return True
        at = ((at >> shift) + 1) << shift
    return False


@native
def find_conflicts(shadow: Shadow, work: int, accesses: Ptr[I64], count: int, conflicts: Ptr[I64]) -> int:
    """Gives how many it has listed, which is at most one for each access."""
    found = 0
    for index in range(count):
        if _find_conflict(shadow, work, accesses[index * FIELDS :], conflicts[found * FIELDS :]):
            conflicts[found * FIELDS] = index
            found += 1
    return found
