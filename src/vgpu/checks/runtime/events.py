"""The list of the problems that a run has met. Python turns them into findings between slices."""

from __future__ import annotations

from vgpu.checks.runtime.codes import Problem
from vgpu.checks.runtime.state import EVENTS_KEPT, Event, Probe, Run, WarpState, warp_of
from vgpu.checks.runtime.tables import MIXER, get, put
from vgpu.native.functions import cold, native
from vgpu.native.intrinsics import fill_bytes, trailing_zeros
from vgpu.native.types import U64, Ptr
from vgpu.runtime.state import Strand

_PROBLEM_BITS = max(Problem).bit_length()


@native
def probe_number(run: Run, probe: Probe) -> int:
    return (probe.address - run.probes.address) // Probe.sizeof()


@cold
def report(warp: WarpState, lane: int, problem: int, probe: int, distinction: int) -> Event:
    """Gives the event for the caller to complete, or null if it is a repeat.

    It is one if the problem, the probe and the distinction, which is any number, are all the same.
    """
    run = warp.block.run
    key = ((distinction * MIXER + probe) << _PROBLEM_BITS) + problem
    known = get(run.reported[0], key)
    if known:
        Event(known).repeats += 1
        return Event(0)
    if run.event_count == EVENTS_KEPT:
        return Event(0)
    event = run.events[run.event_count]
    run.event_count += 1
    put(run.arena, run.reported[0], key, event.address)
    fill_bytes(event.address, 0, Event.sizeof())
    event.problem, event.probe, event.repeats = problem, probe, 1
    event.block, event.thread = warp.block.number, warp.first_thread + lane
    return event


@native
def report_lanes(strand: Strand, mask: int, problem: int, probe: int, detail: Ptr[U64]) -> None:
    """Reports a problem that the kernel's own code has tested for. The lowest lane's detail goes into `Event.other`."""
    lane = trailing_zeros(mask)
    event = report(warp_of(strand), lane, problem, probe, 0)
    if event:
        event.other = detail[lane]
