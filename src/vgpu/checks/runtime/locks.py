"""Follows locks, to find a thread that takes one with no fence even when it happens to take it first.

Such a thread learns nothing from the lock. That is a race only if another held the lock before it, so in this run its
accesses may well be ordered before the next holder's. They are then compared as if the two had changed places.
"""

from __future__ import annotations

import enum

from vgpu.checks.runtime.clocks import knows, lanes_of, tick
from vgpu.checks.runtime.codes import Leniency, Strength, Trait
from vgpu.checks.runtime.definedness import read_element
from vgpu.checks.runtime.records import is_from_block, owner_of, strength_of, thread_of, time_of
from vgpu.checks.runtime.state import TIMES, Probe, Section, WarpState, access_of, is_full
from vgpu.checks.runtime.tables import get, put, take
from vgpu.native.functions import native
from vgpu.native.intrinsics import copy_bytes

_KEY_MIXER = 0xA0761D6478BD642F  # keeps a lock's key apart from those of flags
OPERAND_SHIFT = 2


class Taking(enum.IntEnum):
    """`Probe.lock` holds one of these, and above it the low 32 bits of the atomic's first operand."""

    CAS = 1
    EXCH = 2
    OR = 3


@native
def holds_lock(warp: WarpState, lane: int) -> bool:
    return warp.has_lane_states != 0 and warp.lanes[lane].section[0].lock != 0


@native
def _is_free(probe: Probe, host: int) -> bool:
    held, operand = read_element(host, probe.size) & 0xFFFFFFFF, probe.lock >> OPERAND_SHIFT
    taking = probe.lock & (1 << OPERAND_SHIFT) - 1
    if taking == Taking.CAS:
        return held == operand
    return held != operand if taking == Taking.EXCH else held & operand == 0


@native
def note_attempt(warp: WarpState, lane: int, host: int, flag_key: int) -> None:
    """Lanes that try together all find the lock free. They get the same turn, so none counts as following another."""
    probe = access_of(warp).probe
    if not _is_free(probe, host):
        return
    state = lanes_of(warp)[lane]
    section = state.section[0]
    section.lock, section.key, section.known = host, flag_key + probe.lock * _KEY_MIXER, state.known
    last = Section(get(warp.block.run.flags[0], section.key))
    section.turn = last.turn + 1 if last else 0
    section.block, section.thread = warp.block.number & 0xFFFFFFFF, warp.first_thread + lane
    section.taken, section.near_fenced, section.far_fenced = tick(warp.block), TIMES, TIMES
    if probe.traits & Trait.ACQUIRES:
        note_fence(warp, lane, strength_of(probe.stamp) == Strength.DEVICE)


@native
def note_fence(warp: WarpState, lane: int, far: int) -> None:
    """For one that acquires."""
    if holds_lock(warp, lane):
        section = warp.lanes[lane].section[0]
        if section.near_fenced == TIMES:
            section.near_fenced = tick(warp.block)
        if far and section.far_fenced == TIMES:
            section.far_fenced = tick(warp.block)


@native
def note_unlock(warp: WarpState, lane: int, host: int) -> None:
    """For any strong write that is no attempt at a lock."""
    run = warp.block.run
    if not holds_lock(warp, lane) or is_full(run):
        return
    section = warp.lanes[lane].section[0]
    if section.lock == host:
        note_fence(warp, lane, 1)  # what it does from here on lies outside the section
        kept = get(run.flags[0], section.key)
        if not kept:
            kept = take(run.arena, Section.sizeof())
            put(run.arena, run.flags[0], section.key, kept)
        copy_bytes(kept, section.address, Section.sizeof())
        section.lock = 0


@native
def ordered_by_luck(warp: WarpState, lane: int, earlier: int) -> bool:
    """For a lane that holds a lock: whether its last holder made an access before any fence that reaches this lane."""
    run, ours = warp.block.run, warp.lanes[lane].section[0]
    theirs, block = Section(get(run.flags[0], ours.key)), owner_of(run, earlier).block
    if not theirs or theirs.turn + 1 != ours.turn or theirs.block != block or theirs.thread != thread_of(earlier):
        return False
    fenced = theirs.near_fenced if is_from_block(warp, earlier) else theirs.far_fenced
    if time_of(earlier) < theirs.taken or time_of(earlier) >= fenced:
        return False
    return not ours.known or not knows(warp, ours.known, earlier, block, Leniency.NONE)
