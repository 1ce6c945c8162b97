"""The list of the races that a plain run has noticed in one launch. `engine/hazards.py` words them."""

from __future__ import annotations

from vgpu.native.functions import cold
from vgpu.native.intrinsics import copy_bytes
from vgpu.runtime.locks import acquire, release
from vgpu.runtime.state import MOST_HAZARDS, Hazard, Hazards


@cold
def add_hazard(hazards: Hazards, new: Hazard) -> None:
    """Keeps one for each kind and pair of places: that of the lowest block, so that any number of workers agree."""
    if hazards.ignored >> new.kind & 1:
        return
    acquire(hazards.lock)
    index = 0
    while index < hazards.length:
        old = hazards.entries[index]
        if old.kind == new.kind and old.source == new.source and old.other_source == new.other_source:
            break
        index += 1
    if index < MOST_HAZARDS and (index == hazards.length or new.block < hazards.entries[index].block):
        copy_bytes(hazards.entries[index].address, new.address, Hazard.sizeof())
        hazards.length = max(hazards.length, index + 1)
    release(hazards.lock)
