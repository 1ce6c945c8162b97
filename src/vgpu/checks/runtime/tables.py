"""Allocation, hash tables, and the list of what a run has found."""

from __future__ import annotations

from vgpu.checks.runtime.state import EVENTS_KEPT, Arena, Entry, Event, Probe, Run, Table, WarpState
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, shift_right
from vgpu.native.types import Ptr

_MIXER = 0x9E3779B97F4A7C15


@native
def take(arena: Arena, size: int) -> int:
    piece = arena.next
    arena.next = (piece + size + 63) & -64
    return piece


@native
def _entry(table: Table, key: int) -> Entry:
    """The one that holds a key, or the free one that would."""
    index = shift_right(key * _MIXER, 32)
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


@native
def probe_number(run: Run, probe: Probe) -> int:
    return (probe.address - run.probes.address) // Probe.sizeof()


@cold
def report(warp: WarpState, lane: int, problem: int, probe: int, distinction: int) -> Event:
    """Gives the event for the caller to complete, or null if it is a repeat.

    It is one if the problem, the probe and the distinction, which is any number, are all the same.
    """
    run = warp.block.run
    key = (distinction * _MIXER + probe) * 16 + problem
    known = get(run.reported[0], key)
    if known:
        Event(known).repeats += 1
        return Event(0)
    if run.event_count == EVENTS_KEPT:
        return Event(0)
    event = run.events[run.event_count]
    run.event_count += 1
    put(run.arena, run.reported[0], key, event.address)
    fill_bytes(event.address, 0, Event.sizeof())
    event.problem, event.probe, event.repeats = problem, probe, 1
    event.block, event.thread = warp.block.number, warp.first_thread + lane
    return event
