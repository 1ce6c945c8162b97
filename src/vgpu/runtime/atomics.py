"""Atomic operations, applied in lane order."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import (
    below,
    lanes,
    peek,
    poke,
    rarely,
)
from vgpu.runtime.memory import locate_and_remember, site_cache
from vgpu.runtime.state import SCRATCH, Worker
from vgpu.runtime.turns import has_turn, holds_back, take_turn
from vgpu.runtime.updates import update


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
        cell = worker.address + SCRATCH + lane * (bits // 8)
        if is_early and holds_back(worker, address, host, peek(cell, bits=bits), operation=operation, bits=bits):
            continue
        second = peek(cell + width * (bits // 8), bits=bits) if operation == "cas" else 0
        old = update(host, peek(cell, bits=bits), second, operation=operation, bits=bits, private=private)
        poke(cell, old, bits=bits)
    turns.is_summing = 0
