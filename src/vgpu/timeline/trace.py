"""Joins the events that a run's processes have recorded into one trace."""

from __future__ import annotations

import json
from collections.abc import Iterable

from vgpu.findings.journal import Entry

KEY = "timeline"
Event = dict[str, object]  # as in the file, but with times in nanoseconds


def as_json(entries: Iterable[Entry], is_estimated: bool) -> str:
    events = [event for entry in entries for event in entry.get(KEY, ())]
    origin = min((event["ts"] for event in events if "ts" in event), default=0)
    for event in events:
        if "ts" in event:
            event["ts"] = (event["ts"] - origin) / 1000
        if "dur" in event:
            event["dur"] /= 1000
    time = "estimated for the card" if is_estimated else "of the simulation on the host, not of a card"
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"time": time}}) + "\n"
