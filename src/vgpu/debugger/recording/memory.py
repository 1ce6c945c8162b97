"""Memory as it was at any time of the log.

Global memory is what it holds now, with the later writes undone.
Shared and local memory is what the earlier writes left.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vgpu.debugger.recording.history import Bytes, History, Numbers, Truths, has_lane
from vgpu.debugger.recording.log import FLAT_SHARED, Kind
from vgpu.device.memory.address_space import view
from vgpu.ir.spaces import WINDOWS, Space

if TYPE_CHECKING:
    from vgpu.device.memory import Memory

_HIDDEN = -1
_CHUNK = 1 << 15  # entries whose lanes are looked at together


class _Changes(NamedTuple):
    """Of single bytes."""

    addresses: Numbers
    times: Numbers
    places: Numbers  # of the bytes in the log's data


class PastMemory:
    def __init__(self, history: History, memory: Memory, parameters: bytes) -> None:
        self._history = history
        self._memory = memory
        self._parameters = np.frombuffer(parameters, np.uint8)

    def exists(self, address: int) -> bool:
        return address >= FLAT_SHARED or bool(self._now(np.array([address]))[1][0])

    def read(self, addresses: Numbers, size: int, times: Numbers) -> tuple[Bytes, Truths]:
        """A row of bytes for each flat address, and which of them are known."""
        each_byte, times = (addresses[:, None] + np.arange(size)).ravel(), np.repeat(times, size)
        data, known = self._now(each_byte)
        known &= (times >= self._history.log.blind_until) | (each_byte >= WINDOWS[Space.PARAMETER])
        for chosen, undo in ((known.copy(), True), (each_byte >= FLAT_SHARED, False)):
            if chosen.any():
                found, places = self._nearest_changes(each_byte[chosen], times[chosen], undo)
                changed = np.flatnonzero(chosen)[found]
                data[changed], known[changed] = self._history.words.view(np.uint8)[places], places != _HIDDEN
        return data.reshape(len(addresses), size), known.reshape(len(addresses), size)

    def _now(self, addresses: Numbers) -> tuple[Bytes, Truths]:
        data, known = np.zeros(len(addresses), np.uint8), np.zeros(len(addresses), bool)
        ranges = [(WINDOWS[Space.PARAMETER], self._parameters)]
        low, high = int(addresses.min(initial=FLAT_SHARED)), int(addresses.max(initial=0))
        for allocation in self._memory.allocations() if low < FLAT_SHARED else ():
            if allocation.address <= high and low < allocation.end and allocation.local:
                ranges.append((allocation.address, np.frombuffer(view(allocation.local, allocation.size), np.uint8)))
        for start, contents in ranges:
            inside = (addresses >= start) & (addresses < start + len(contents))
            data[inside], known[inside] = contents[addresses[inside] - start], True
        return data, known

    def _nearest_changes(self, addresses: Numbers, times: Numbers, undo: bool) -> tuple[Truths, Numbers]:
        """The first change of each byte from its time on if it is to be undone, and else the last one before."""
        history, (wanted, ranks) = self._history, np.unique(addresses, return_inverse=True)
        start, end = (int(times.min()), None) if undo else (0, int(times.max()))
        entries = history.near(int(wanted[0]), int(wanted[-1]) + 1, start, end)
        kinds = history["kind"][entries]
        writes = entries[kinds == Kind.WRITE]
        parts = [self._of_lanes(writes[at : at + _CHUNK], wanted, undo) for at in range(0, len(writes), _CHUNK)]
        parts += [self._of_range(time, wanted) for time in entries[kinds > Kind.WRITE].tolist()]
        changes = _Changes(*map(np.concatenate, zip(*parts, strict=True))) if parts else None
        if changes is None or not len(changes.times):
            return np.zeros(len(addresses), bool), np.zeros(0, np.int64)
        span = history.end + 1
        keys = np.searchsorted(wanted, changes.addresses) * span + changes.times
        order = np.argsort(keys)
        nearest = np.searchsorted(keys[order], ranks * span + times) - (not undo)
        found = (nearest >= 0) & (nearest < len(keys))
        found[found] = keys[order[nearest[found]]] // span == ranks[found]
        return found, changes.places[order[nearest[found]]]

    def _of_lanes(self, times: Numbers, wanted: Numbers, undo: bool) -> _Changes:
        history, width = self._history, self._history.width
        starts, sizes = history["data"][times].astype(np.int64), history["detail"][times].astype(np.int64)
        addresses = history.words[starts[:, None] + np.arange(width)]
        matters = (addresses <= wanted[-1]) & (addresses + sizes[:, None] > wanted[0])
        rows, lanes = np.nonzero(matters & has_lane(history["reached"][times][:, None], np.arange(width)))
        sizes = sizes[rows]
        places = 8 * (starts[rows] + width) + (lanes + (0 if undo else width)) * sizes
        owners = np.repeat(np.arange(len(rows)), sizes)
        offsets = np.arange(len(owners)) - (np.cumsum(sizes) - sizes)[owners]
        each_byte = addresses[rows, lanes][owners] + offsets
        kept = wanted[np.minimum(np.searchsorted(wanted, each_byte), len(wanted) - 1)] == each_byte
        return _Changes(each_byte[kept], times[rows][owners][kept], (places[owners] + offsets)[kept])

    def _of_range(self, time: int, wanted: Numbers) -> _Changes:
        history = self._history
        low, high = history["low"][time], history["high"][time]
        inside = wanted[(wanted >= low) & (wanted < high)]
        places = 8 * int(history["data"][time]) + inside - low
        is_hidden = history["kind"][time] == Kind.HIDDEN
        return _Changes(inside, np.full(len(inside), time), np.full(len(inside), _HIDDEN) if is_hidden else places)
