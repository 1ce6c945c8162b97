"""Finds a finding's accesses in the log."""

from __future__ import annotations

import numpy as np

from vgpu.debugger.recording.history import Numbers, Truths
from vgpu.debugger.recording.launches import Moment, Recording, Thread
from vgpu.debugger.recording.log import FLAT_LOCAL, FLAT_SHARED, LOCAL_BITS, Kind
from vgpu.findings.finding import Finding
from vgpu.ir.spaces import CLUSTER_SHIFT


def _is_at_its_places(recording: Recording, finding: Finding, times: Numbers) -> Truths:
    lines = {place.stack[0][:2] for place in finding.locations if place.stack}
    notes = " ".join(place.note for place in finding.locations if place.is_in_device_code)
    sources = (site.source for site in recording.code.table.sites)
    named = [each.lines[0] in lines if each.lines else f"line {each.code_line} " in notes for each in sources]
    return np.array(named)[recording.history["site"][times]]


def _touches(recording: Recording, times: Numbers, lane: int, address: int) -> Truths:
    """A finding gives shared and local addresses as offsets."""
    history = recording.history
    is_access = np.isin(history["kind"][times], (Kind.READ, Kind.WRITE))
    flat = history.words[np.where(is_access, history["data"][times], 0) + lane]
    size = np.select([flat >= FLAT_LOCAL, flat >= FLAT_SHARED], [1 << LOCAL_BITS, 1 << CLUSTER_SHIFT], 1 << 62)
    return is_access & ((address % (1 << 62) - flat) % size < history["detail"][times])


def moment_of(recording: Recording, finding: Finding) -> Moment | None:
    """Just before the access that is wrong. None if that part of the launch is not in the log."""
    history, details = recording.history, finding.details
    block, position, address = (details.get(key) for key in ("block", "thread", "address"))
    if not isinstance(block, tuple) or not isinstance(position, tuple):  # it is stuck, or was cut short
        return recording.moment(history.end - 1) if history.end else None
    thread = recording.thread_at(block, position)
    times = history.of_thread(*thread)
    times = times[times >= history.start]
    if not len(times):
        return None
    evidence = 2 * history["suspect"][times]
    if isinstance(address, int):
        evidence = evidence + _touches(recording, times, thread.lane, address)
    score = 4 * _is_at_its_places(recording, finding, times) + evidence
    if score.max() < 2:
        return None
    best = np.flatnonzero(score == score.max())
    return recording.moment(int(times[best[0] if evidence[best[0]] else best[-1]]), thread.lane)


def other_access(recording: Recording, finding: Finding, moment: Moment) -> Moment | None:
    """Of a race whose second access is at `moment`."""
    history, time = recording.history, moment.time
    if not finding.kind.endswith(("race", "missing-wait")) or history["kind"][time] not in (Kind.READ, Kind.WRITE):
        return None
    low = int(history.addresses(time)[moment.thread.lane])
    high = low + int(history["detail"][time])
    times = history.near(low, high, history.start)
    conflicts = (history["kind"][times] != Kind.READ) | (history["kind"][time] != Kind.READ)
    times = times[conflicts & _is_at_its_places(recording, finding, times)]
    for other in [*times[times <= time][::-1].tolist(), *times[times > time].tolist()]:
        for lane in history.lanes_touching(other, low, high):
            is_bulk = history["kind"][other] > Kind.WRITE
            if is_bulk or Thread(int(history["warp"][other]), lane) != moment.thread:
                return recording.moment(other, lane)
    return None
