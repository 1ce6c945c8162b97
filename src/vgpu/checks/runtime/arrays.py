"""Narrows a range of shared or local memory to the variable that a pointer's base names."""

from __future__ import annotations

from vgpu.checks.runtime.state import ARRAY_BASE, Run
from vgpu.ir.spaces import WINDOW_BYTES
from vgpu.native.functions import inlined


@inlined
def is_array(base: int) -> bool:
    return base >= ARRAY_BASE


@inlined
def array_start(base: int, start: int) -> int:
    return max(start, base & (WINDOW_BYTES - 1))


@inlined
def array_end(run: Run, base: int, end: int) -> int:
    """Dynamic shared memory has no size of its own."""
    size = run.probes[(base ^ ARRAY_BASE) >> 32].size
    return min(end, (base & (WINDOW_BYTES - 1)) + size) if size else end
