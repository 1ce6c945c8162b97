"""What is let through in the algorithms of Thrust and CUB, and reported in any other code."""

from __future__ import annotations

import re

from vgpu.checks.passes.probes import BRANCHED, WRITTEN, Spot

_THRUST_FILE = re.compile(r"/(thrust/system|cub/(agent|block|warp))/")


def _lines(spot: Spot) -> tuple[tuple[str, int], ...]:
    return spot.source.lines if spot.source else ()


def _is_thrusts(kernel: str, spot: Spot) -> bool:
    """Whether an access is in the algorithms of Thrust or CUB."""
    lines = _lines(spot)
    return bool(_THRUST_FILE.search(lines[0][0]) if lines else kernel.startswith(("_ZN6thrust", "_ZN3cub")))


def scatters_to_one_slot(kernel: str, first: Spot, second: Spot) -> bool:
    """For a race in shared memory. Their scatters send the items that they drop to one slot, which nothing reads."""
    return first.role == second.role == WRITTEN and _lines(first) == _lines(second) and _is_thrusts(kernel, first)


def compares_past_tile(kernel: str, read: Spot, use: Spot) -> bool:
    """For undefined shared memory. Their merging loops read past a tile, and compare that before they drop it."""
    return use.role == BRANCHED and _is_thrusts(kernel, read)
