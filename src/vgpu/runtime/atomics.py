"""Atomic operations, applied in lane order."""

from __future__ import annotations

from vgpu.native.functions import native, vectorized
from vgpu.native.intrinsics import below, lanes, peek, poke, popcount, rarely
from vgpu.native.types import U32, Ptr
from vgpu.native.vectors import WIDTH, Ints, any_lane
from vgpu.runtime.memory import locate_and_remember, site_cache
from vgpu.runtime.state import SCRATCH, SiteCache, Worker
from vgpu.runtime.turns import has_turn, holds_back, take_turn
from vgpu.runtime.updates import update


@native
def _update_lane(worker: Worker, lane: int, host: int, *, operation: str, bits: int, private: int, width: int) -> None:
    cell = worker.address + SCRATCH + lane * (bits // 8)
    second = peek(cell + width * (bits // 8), bits=bits) if operation == "cas" else 0
    poke(cell, update(host, peek(cell, bits=bits), second, operation=operation, bits=bits, private=private), bits=bits)


@native
def atomic(worker: Worker, number: int, mask: int, *, operation: str, bits: int, private: int, width: int) -> None:
    """The operands are rows of the scratch area, and the old values replace the first.

    Memory is `private` when only this worker can reach it.
    """
    site, addresses = worker.code.sites[number], worker.addresses
    cache = site_cache(worker, site)
    start, room, delta = cache.start, cache.lane_room, cache.delta
    turns, is_early = worker.turns_taken[0], False
    if operation in ("fadd", "fadd_ftz") and not private and worker.grid.takes_turns:
        turns.is_summing, is_early = 1, not has_turn(worker)
        if not is_early and turns.held_count:
            take_turn(worker)
    for lane in lanes(mask):
        address = addresses[lane]
        host = address + delta
        if rarely(not below(address - start, room) or address & bits // 8 - 1):
            host = locate_and_remember(worker, site, address, lane)
            start, room, delta = cache.start, cache.lane_room, cache.delta
        operand = peek(worker.address + SCRATCH + lane * (bits // 8), bits=bits)
        if not is_early or not holds_back(worker, address, host, operand, operation=operation, bits=bits):
            _update_lane(worker, lane, host, operation=operation, bits=bits, private=private, width=width)
    turns.is_summing = 0


@native
def _all_inside(offsets: Ptr[Ints], cache: SiteCache, *, size: int, width: int) -> bool:
    """Shared memory lies far below 2**31, so the comparisons can have a sign."""
    wrong = Ints(0)
    for part in range(width // WIDTH):
        some = offsets[part]
        wrong |= (some < cache.start) | (some > cache.start + cache.lane_room - 1) | some & size - 1
    return not any_lane(wrong)


@vectorized
def shared_atomic(worker: Worker, number: int, mask: int, *, operation: str, bits: int, width: int) -> None:
    """`atomic` for addresses of 32 bits. A whole warp has its bounds checked at once."""
    offsets, cache = Ptr[U32](worker.addresses.address), site_cache(worker, worker.code.sites[number])
    if popcount(mask) == width and _all_inside(Ptr[Ints](offsets.address), cache, size=bits // 8, width=width):
        delta = cache.delta
        for lane in range(width):
            _update_lane(worker, lane, offsets[lane] + delta, operation=operation, bits=bits, private=1, width=width)
        return
    for lane in range(width - 1, -1, -1):
        worker.addresses[lane] = offsets[lane]
    atomic(worker, number, mask, operation=operation, bits=bits, private=1, width=width)
