"""Decides whether an access with constant lane offsets can be a few plain vector loads or stores."""

from __future__ import annotations

import functools
from typing import NamedTuple

from vgpu.ir.addressing import Addressing
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import ATOMIC, LOAD
from vgpu.ir.shapes import SMALLEST_GROUP
from vgpu.ir.spaces import Space

_SPARSEST_LOAD = 4  # elements read for each one wanted


class Piece(NamedTuple):
    """One vector access that serves a run of lanes."""

    group: int
    start: int  # in bytes from the group's lowest address
    length: int  # in elements
    positions: tuple[int, ...]  # of each lane's first element


class Plan(NamedTuple):
    pieces: tuple[Piece, ...]  # none when the lanes lie too far apart, and go one by one
    lowest: tuple[int, ...]  # for each group, the offset of its lowest address
    span: int  # the most bytes that any group covers


@functools.lru_cache(maxsize=1024)
def plan_access(code: Opcode, addressing: Addressing, lanes: int, scalar: bool) -> Plan | None:
    """`scalar` says that the values moved are the same in every lane."""
    access, groups = addressing.access, addressing.groups
    if code is ATOMIC or not groups or access.space == Space.LOCAL:
        return None
    if scalar and groups == 1 and not addressing.offsets:
        piece = Piece(group=0, start=0, length=access.count, positions=(0,))
        return Plan(pieces=(piece,), lowest=(0,), span=access.size)
    offsets, element = addressing.offsets or (0,) * lanes, access.bits // 8
    if any(offset % max(access.required_alignment, element) for offset in offsets):
        return None
    size = lanes // groups
    lowest = tuple(min(offsets[first : first + size]) for first in range(0, lanes, size))
    span = max(offset - lowest[lane // size] for lane, offset in enumerate(offsets)) + access.size
    # Tries one piece for each group, then two, and so on, and keeps the choice that moves the fewest elements.
    choices, run = [], size
    while run >= SMALLEST_GROUP:
        pieces = []
        for first in range(0, lanes, run):
            wanted = offsets[first : first + run]
            positions = tuple((offset - min(wanted)) // element for offset in wanted)
            start = min(wanted) - lowest[first // size]
            length = max(positions) + access.count
            pieces.append(Piece(group=first // size, start=start, length=length, positions=positions))
        if all(_is_dense(code, piece, access.count) for piece in pieces):
            choices.append(tuple(pieces))
        run //= 2
    best = min(choices, key=lambda pieces: sum(piece.length for piece in pieces), default=())
    return Plan(best, lowest, span) if span < 1 << 31 else None


def _is_dense(code: Opcode, piece: Piece, count: int) -> bool:
    wanted = len(piece.positions) * count
    if code is LOAD:
        return piece.length <= _SPARSEST_LOAD * wanted
    return sorted(piece.positions) == list(range(0, wanted, count))
