"""What a program has said about ranges of managed memory.

Host and GPUs share the same pages here, so nothing moves. The advice is kept to be read back.
"""

from __future__ import annotations

from collections.abc import Hashable

from vgpu.alignment import align_up
from vgpu.device.sizes import PAGE

Run = tuple[int, int, object]  # start, end, value


class Advice:
    """For one allocation: the value of each topic, by page."""

    def __init__(self) -> None:
        self._runs: dict[Hashable, list[Run]] = {}

    def set(self, topic: Hashable, address: int, size: int, value: object) -> None:
        """None takes the advice back."""
        first, last = address - address % PAGE, align_up(address + size, PAGE)
        runs = self._runs.get(topic, [])
        kept = [(start, min(end, first), old) for start, end, old in runs if start < first]
        kept += [(max(start, last), end, old) for start, end, old in runs if end > last]
        self._runs[topic] = kept if value is None else [*kept, (first, last, value)]

    def get(self, topic: Hashable, address: int, size: int) -> object:
        """The value if the whole range has the same one, and otherwise None."""
        overlaps = [
            (min(end, address + size) - max(start, address), value)
            for start, end, value in self._runs.get(topic, [])
            if start < address + size and address < end
        ]
        values = {value for _, value in overlaps}
        return values.pop() if len(values) == 1 and sum(length for length, _ in overlaps) == size else None

    def touches(self, topic: Hashable, address: int, size: int) -> bool:
        return any(start < address + size and address < end for start, end, _ in self._runs.get(topic, []))
