"""The table of device address ranges. One thread at a time changes it; kernels read it without a lock."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import atomic_load, below, copy_bytes, fence
from vgpu.runtime.state import AddressTable, Region


@native
def _after(table: AddressTable, address: int) -> int:
    """The index of the first region that starts above an address."""
    low, high = 0, table.count
    while low < high:
        middle = low + high >> 1
        if below(address, table.regions[middle].start):
            high = middle
        else:
            low = middle + 1
    return low


@native
def find_region(table: AddressTable, address: int, found: Region) -> None:
    """Copies out the last region that starts at or below an address, or an empty one."""
    while True:
        version = atomic_load(table.address)
        index = _after(table, address) - 1
        found.start = found.size = 0
        if index >= 0:
            copy_bytes(found.address, table.regions[index].address, Region.sizeof())
        fence(order="acquire")
        if atomic_load(table.address) == version and not version & 1:
            return


@native
def change_region(table: AddressTable, start: int, size: int, delta: int, writable: int) -> None:
    """Maps a range, or with a size of 0 unmaps the one that starts there."""
    table.version += 1
    fence(order="seq_cst")
    index = _after(table, start)
    if size:
        _insert(table, index, start, size, delta, writable)
    elif index and table.regions[index - 1].start == start and table.regions[index - 1].size:
        table.regions[index - 1].size = 0
        table.dead += 1
        if table.dead > 1024 and table.dead * 2 > table.count:
            _drop_dead(table)
    fence(order="seq_cst")
    table.version += 1


@native
def _insert(table: AddressTable, index: int, start: int, size: int, delta: int, writable: int) -> None:
    regions = table.regions
    if index and regions[index - 1].start == start:
        index -= 1
    end = _after(table, start + size - 1)
    # Dead entries inside the new range would hide it.
    table.dead -= min(end - index, table.dead)
    copy_bytes(regions[index + 1].address, regions[end].address, (table.count - end) * Region.sizeof())
    table.count += index + 1 - end
    region = regions[index]
    region.start, region.size, region.delta, region.writable = start, size, delta, writable


@native
def _drop_dead(table: AddressTable) -> None:
    kept = 0
    for index in range(table.count):
        if table.regions[index].size:
            copy_bytes(table.regions[kept].address, table.regions[index].address, Region.sizeof())
            kept += 1
    table.count, table.dead = kept, 0
