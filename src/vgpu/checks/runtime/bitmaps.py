"""A bit for each byte of a page."""

from __future__ import annotations

from vgpu.checks.runtime.state import BITMAP_WORDS, PAGE
from vgpu.native.functions import inlined
from vgpu.native.intrinsics import shift_right, trailing_zeros
from vgpu.native.types import I64, Ptr


@inlined
def set_range(bits: Ptr[I64], start: int, size: int) -> bool:
    """Says whether any of them was set already."""
    index, last = start >> 6, (start + size - 1) >> 6
    wanted, held = -1 << (start & 63), 0
    while index < last:
        held |= bits[index] & wanted
        bits[index] |= wanted
        index, wanted = index + 1, -1
    wanted &= shift_right(-1, -(start + size))
    held |= bits[index] & wanted
    bits[index] |= wanted
    return held != 0


@inlined
def _next_with(bits: Ptr[I64], start: int, flip: int) -> int:
    wanted = -1 << (start & 63)
    for index in range(start >> 6, BITMAP_WORDS):
        word = (bits[index] ^ flip) & wanted
        if word:
            return (index << 6) + trailing_zeros(word)
        wanted = -1
    return PAGE


@inlined
def next_set(bits: Ptr[I64], start: int) -> int:
    """`PAGE` if there is none."""
    return _next_with(bits, start, 0)


@inlined
def next_clear(bits: Ptr[I64], start: int) -> int:
    return _next_with(bits, start, -1)


@inlined
def overlap(first: Ptr[I64], second: Ptr[I64]) -> bool:
    both = 0
    for index in range(BITMAP_WORDS):
        both |= first[index] & second[index]
    return both != 0


@inlined
def include(bits: Ptr[I64], other: Ptr[I64]) -> None:
    for index in range(BITMAP_WORDS):
        bits[index] |= other[index]


@inlined
def exclude(bits: Ptr[I64], other: Ptr[I64]) -> bool:
    """Says whether any bit is left."""
    left = 0
    for index in range(BITMAP_WORDS):
        bits[index] &= ~other[index]
        left |= bits[index]
    return left != 0
