"""An mbarrier is eight opaque bytes of shared memory. One worker runs a whole cluster, so no update need be atomic."""

from __future__ import annotations

import enum

from vgpu.ir.spaces import Space
from vgpu.native.functions import native
from vgpu.native.intrinsics import lanes, peek, poke, shift_right, sign_extend
from vgpu.native.types import U32, U64, Ptr
from vgpu.runtime.memory import locate
from vgpu.runtime.state import Action, Strand

# From the lowest bit: the arrivals that each phase expects, those pending, the bytes pending (signed), the parity.
LARGEST_COUNT = (1 << 20) - 1
PENDING_SHIFT, _BYTES_SHIFT, _BYTES_BITS, PARITY_SHIFT = 20, 40, 23, 63


class Misuse(enum.IntEnum):
    NONE = 0
    UNINITIALISED = 1
    SURPLUS = 2


@native
def _find(strand: Strand, address: int, action: int, lane: int) -> int:
    return locate(strand, Space.SHARED, address, 8, 8, action, lane)


@native
def _change(host: int, arrivals: int, leaving: int, more_bytes: int) -> int:
    """Starts the next phase once neither arrivals nor bytes are pending. Gives a `Misuse`."""
    word = peek(host, bits=64)
    if not word:
        return Misuse.UNINITIALISED
    expected, pending = (word & LARGEST_COUNT) - leaving, (word >> PENDING_SHIFT & LARGEST_COUNT) - arrivals
    if pending < 0 or expected < 0:
        return Misuse.SURPLUS
    size = sign_extend(word >> _BYTES_SHIFT, bits=_BYTES_BITS) + more_bytes & (1 << _BYTES_BITS) - 1
    parity = shift_right(word, PARITY_SHIFT)
    if not pending and not size:
        pending, parity = expected, parity ^ 1
    poke(host, expected | pending << PENDING_SHIFT | size << _BYTES_SHIFT | parity << PARITY_SHIFT, bits=64)
    return Misuse.NONE


@native
def initialise(strand: Strand, mask: int, addresses: Ptr[U32], counts: Ptr[U32]) -> None:
    """A count of 0 invalidates."""
    for lane in lanes(mask):
        poke(_find(strand, addresses[lane], Action.WRITE, lane), counts[lane] * (1 + (1 << PENDING_SHIFT)), bits=64)


@native
def arrive(
    strand: Strand, mask: int, addresses: Ptr[U32], counts: Ptr[U32], sizes: Ptr[U32], states: Ptr[U64], *, drop: int
) -> int:
    """Each lane expects more bytes and then arrives. A state is the barrier as it was before. Gives a `Misuse`."""
    known, host = -1, 0
    for lane in lanes(mask):
        if addresses[lane] != known:
            known = addresses[lane]
            host = _find(strand, known, Action.ATOMIC, lane)
        states[lane] = peek(host, bits=64)
        misuse = _change(host, counts[lane], counts[lane] * drop, sign_extend(sizes[lane], bits=32))
        if misuse:
            return misuse
    return Misuse.NONE


@native
def read_parity(strand: Strand, mask: int, addresses: Ptr[U32], parities: Ptr[U32]) -> None:
    """Of the phase in progress."""
    known, parity = -1, 0
    for lane in lanes(mask):
        if addresses[lane] != known:
            known = addresses[lane]
            parity = shift_right(peek(_find(strand, known, Action.READ, lane), bits=64), PARITY_SHIFT)
        parities[lane] = parity


@native
def deliver(strand: Strand, address: int, size: int, lane: int) -> int:
    """Counts bytes that have come. Gives the parity of the phase that they count towards, or -1 for no barrier."""
    host = _find(strand, address, Action.ATOMIC, lane)
    parity = shift_right(peek(host, bits=64), PARITY_SHIFT)
    return -1 if _change(host, 0, 0, -size) else parity
