"""Allocation and hash tables."""

from __future__ import annotations

from vgpu.checks.runtime.state import Arena, Entry, Table
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, shift_right
from vgpu.native.types import Ptr

MIXER = 0x9E3779B97F4A7C15


@native
def take(arena: Arena, size: int) -> int:
    piece = arena.next
    arena.next = (piece + size + 63) & -64
    return piece


@native
def _entry(table: Table, key: int) -> Entry:
    """The one that holds a key, or the free one that would."""
    index = shift_right(key * MIXER, 32)
    while True:
        entry = table.entries[index & table.capacity - 1]
        if entry.generation != table.generation or entry.key == key:
            return entry
        index += 1


@native
def get(table: Table, key: int) -> int:
    """0 for a key that is not there."""
    if not table.used:
        return 0
    entry = _entry(table, key)
    return entry.value if entry.generation == table.generation else 0


@cold
def _grow(arena: Arena, table: Table) -> bool:
    old, count = table.entries, table.capacity
    capacity = max(count * 4, 64)
    if count and arena.next + capacity * Entry.sizeof() > arena.end:
        arena.end = 0
        return False
    table.entries, table.capacity = Ptr[Entry](take(arena, capacity * Entry.sizeof())), capacity
    table.generation = max(table.generation, 1)
    fill_bytes(table.entries.address, 0, capacity * Entry.sizeof())
    for index in range(count):
        if old[index].generation == table.generation:
            entry = _entry(table, old[index].key)
            entry.key, entry.generation, entry.value = old[index].key, table.generation, old[index].value
    return True


@native
def put(arena: Arena, table: Table, key: int, value: int) -> None:
    if table.used * 2 >= table.capacity and not _grow(arena, table):
        return
    entry = _entry(table, key)
    if entry.generation != table.generation:
        entry.key, entry.generation = key, table.generation
        table.used += 1
    entry.value = value


@native
def clear(table: Table) -> None:
    table.generation += 1
    table.used = 0
