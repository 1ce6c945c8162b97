"""Accesses whose lanes lie side by side, where the inline path gives up because some of them are switched off."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import below, copy_bytes, popcount, trailing_zeros
from vgpu.runtime.memory import expand_pattern, site_cache, transfer
from vgpu.runtime.state import SCRATCH, Worker


@native
def _copied_run(worker: Worker, number: int, mask: int, *, size: int, store: int) -> bool:
    """The edge of an array leaves one run of lanes, and only its ends need a check."""
    if not mask or mask + (mask & -mask) & mask:
        return False
    first, count = trailing_zeros(mask), popcount(mask)
    last, length = first + count - 1, (count - 1) * size
    expand_pattern(worker, number, 1 << first | 1 << last)
    site, address = worker.code.sites[number], worker.addresses[first]
    if worker.addresses[last] != address + length or address & site.alignment - 1:  # an index may have wrapped
        return False
    cache = site_cache(worker, site)
    if not below(address - cache.start, cache.lane_room) or not below(address + length - cache.start, cache.lane_room):
        return False
    host, cells = address + cache.delta, worker.address + SCRATCH + first * size
    copy_bytes(host if store else cells, cells if store else host, length + size)
    return True


@native
def transfer_run(worker: Worker, number: int, mask: int, *, bits: int, store: int, width: int) -> None:
    """`expand_pattern` and `transfer`, for one base and one element a lane, each just after the one before."""
    if not _copied_run(worker, number, mask, size=bits // 8, store=store):
        expand_pattern(worker, number, mask)
        transfer(worker, number, mask, bits=bits, count=1, store=store, width=width)
