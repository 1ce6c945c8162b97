"""What is let through in the algorithms of Thrust and CUB, and reported in any other code."""

from __future__ import annotations

import re

from vgpu.checks.passes.probes import BRANCHED, WRITTEN, Spot
from vgpu.ir.spaces import Array, Space

_THRUST_FILE = re.compile(r"/(thrust/system|cub/(agent|block|warp))/")
_THRUST_SYMBOL = re.compile(r"_ZZ?N(6thrust|3cub)")
_MERGING_FILE = re.compile(r"/(thrust/system|cub)/.*(set_operations|merge|merge_sort)\.(h|cuh)$")
_TILE_STATUS_FILE = re.compile(r"/cub/detail/strong_store\.cuh$")


def _lines(spot: Spot) -> tuple[tuple[str, int], ...]:
    return spot.source.lines if spot.source else ()


def _is_thrusts(kernel: str, spot: Spot) -> bool:
    """Whether an access is in the algorithms of Thrust or CUB."""
    lines = _lines(spot)
    return bool(_THRUST_FILE.search(lines[0][0]) if lines else _THRUST_SYMBOL.match(kernel))


def scatters_to_one_slot(kernel: str, variable: Array | None, first: Spot, second: Spot) -> bool:
    """For a race in shared memory. Their scatters send the items that they drop to one slot, which nothing reads.

    The slot is in a variable of theirs, or in the dynamic shared memory that their kernel was launched with. What a
    user's functor declares is neither.
    """
    is_their_memory = _THRUST_SYMBOL.match(variable.name if variable else kernel)
    is_one_store = first.role == second.role == WRITTEN and _lines(first) == _lines(second)
    return bool(is_their_memory) and is_one_store and _is_thrusts(kernel, first)


def _is_in(files: re.Pattern[str], spot: Spot) -> bool:
    return any(files.search(path) for path, _ in _lines(spot)[:1])


def compares_past_tile(kernel: str, space: int, read: Spot, use: Spot) -> bool:
    """For an undefined value. Their merging loops read past a tile, and compare that before they drop it.

    The tile is in shared memory. With -G the loop's variables are in local memory, so it is last read from there.
    """
    from_tile = space == Space.SHARED or (space == Space.LOCAL and _is_in(_MERGING_FILE, use))
    return from_tile and use.role == BRANCHED and _is_thrusts(kernel, read)


def publishes_last_tile(space: int, use: Spot) -> bool:
    """For an undefined value. A scan adds up the unused items of its last tile, and publishes that total to nobody.

    Only -G keeps those items in memory. Undefined input is still found, where the scan stores its results.
    """
    return space == Space.LOCAL and use.role == WRITTEN and _is_in(_TILE_STATUS_FILE, use)
