"""The clocks that a kernel can read. They follow the host's, so a kernel that waits for a time does wait."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import clock_gettime, stack_array
from vgpu.runtime.state import Worker

_REALTIME, _MONOTONIC = 0, 1


@native
def read_clock(worker: Worker, *, unit: str) -> int:
    time = stack_array(int, 2)
    clock_gettime(_MONOTONIC if unit == "cycles" else _REALTIME, time)
    seconds, nanoseconds = time[0], time[1]
    if unit == "cycles":
        microseconds = seconds * 1_000_000 + nanoseconds // 1000
        return microseconds * worker.grid.clock_mhz + nanoseconds % 1000 * worker.grid.clock_mhz // 1000
    return seconds * 1_000_000_000 + nanoseconds
