"""A set-associative cache.

A set is an array of entries, the most recently used first. An entry holds its line's number plus one, then flags,
then the way whose `Line` has the rest. So moving an entry moves one word.
"""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import copy_bytes, shift_right
from vgpu.native.types import I64, Ptr
from vgpu.profiler.runtime.state import Cache, Line

WAY_MASK, DIRTY, PARTIAL, PERSISTING, TAG_SHIFT = 31, 32, 64, 128, 8


@native
def scramble(number: int) -> int:
    """31 bits that look random."""
    number *= -0x61C8864680B583EB
    return shift_right((number ^ shift_right(number, 32)) * -0x40A7B892E31B1A47, 33)


@native
def clear(cache: Cache) -> None:
    for first in range(0, cache.sets * cache.ways, cache.ways):
        for way in range(cache.ways):
            cache.entries[first + way] = way


@native
def set_of(cache: Cache, line: int) -> Ptr[I64]:
    """Consecutive lines fill the sets evenly; each run of them starts at a random set, so strides spread too."""
    index = (line + scramble(line // cache.sets)) % cache.sets
    return Ptr[I64](cache.entries.address + index * cache.ways * 8)


@native
def find(cache: Cache, entries: Ptr[I64], line: int) -> int:
    """The line's position in its set, or -1."""
    for position in range(cache.ways):
        if entries[position] >> TAG_SHIFT == line + 1:
            return position
    return -1


@native
def line_at(cache: Cache, entries: Ptr[I64], position: int) -> Line:
    first_of_set = (entries.address - cache.entries.address) >> 3
    return cache.lines[first_of_set + (entries[position] & WAY_MASK)]


@native
def to_front(entries: Ptr[I64], position: int) -> None:
    if position:
        entry = entries[position]
        copy_bytes(entries.address + 8, entries.address, 8 * position)
        entries[0] = entry


@native
def replace(cache: Cache, entries: Ptr[I64], position: int, line: int) -> None:
    entries[position] = ((line + 1) << TAG_SHIFT) | (entries[position] & WAY_MASK)
    state = line_at(cache, entries, position)
    state.words = state.dirty = state.last_sectors = 0
    state.ready = 0.0


@native
def oldest_over(cache: Cache, entries: Ptr[I64], flag: int, allowed: int) -> int:
    """The position of the oldest entry with a flag if more than `allowed` have it, else -1."""
    count, oldest = 0, -1
    for position in range(cache.ways):
        if entries[position] & flag:
            count, oldest = count + 1, position
    return oldest if count > allowed else -1
