"""Tells volatile flags from volatile data. A location is a flag if some thread of the launch waits on it."""

from __future__ import annotations

from vgpu.checks.runtime.codes import Idiom, Manner, Problem
from vgpu.checks.runtime.state import OFFSETS, Run
from vgpu.checks.runtime.tables import get, put
from vgpu.ir.spaces import Space
from vgpu.native.functions import cold, native


@native
def _key(space: int, address: int) -> int:
    """Of a word. One that is a flag in one block's shared memory is so in every block's."""
    return ~((address & OFFSETS) >> 2) if space == Space.SHARED else address >> 2


@native
def use_as_flag(run: Run, space: int, address: int) -> int:
    """`Manner.WAITING`, `Manner.TESTING`, or 0 if no thread has used the location in either way so far."""
    return get(run.flag_uses[0], _key(space, address))


@cold
def note_use_as_flag(run: Run, space: int, address: int, size: int, manner: int) -> None:
    """A flag may be written before anyone waits on it, so this also takes back the events of such writes."""
    for word in range(address, address + size, 4):
        key = _key(space, word)
        known = get(run.flag_uses[0], key)
        if known != manner and known != Manner.WAITING:
            put(run.arena, run.flag_uses[0], key, manner)
            _take_back(run, key, manner)


@native
def _take_back(run: Run, key: int, manner: int) -> None:
    for index in range(run.event_count):
        event = run.events[index]
        if event.problem == Problem.VOLATILE_RACE and _key(event.space, event.accessed) == key:
            if manner == Manner.WAITING:
                event.problem = Problem.FLAG_AFTER_ALL
            elif not event.idiom:
                event.idiom = Idiom.TESTED_FLAG
