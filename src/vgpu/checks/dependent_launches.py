"""A programmatic dependent launch that never waits for the kernel before it. On a card the two overlap."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.checks.runtime.state import PLACES
from vgpu.checks.wording import kernel_name, place_of
from vgpu.device.diagnostics import history
from vgpu.device.work.kernels import KernelWork, LaunchAttributeId
from vgpu.findings.finding import Finding, Location

if TYPE_CHECKING:
    from vgpu.checks.passes.probes import Spot
    from vgpu.checks.runtime.state import Event
    from vgpu.checks.shadow import Author
    from vgpu.device.system import System
    from vgpu.device.work.streams import Work


def may_overlap(earlier: Work, later: Work) -> bool:
    """Of two neighbours in a stream."""
    if not (isinstance(earlier, KernelWork) and isinstance(later, KernelWork)):
        return False
    if later.function.module.image.services:  # its child launches are ordered by its place in the stream
        return False
    starts_early = later.shape.attribute(LaunchAttributeId.PROGRAMMATIC_STREAM_SERIALIZATION)
    is_let_in = earlier.function.signature.launches_dependents
    return bool(starts_early) and is_let_in and not later.function.signature.awaits_prerequisite


def missing_wait(system: System, event: Event, earlier: Author, later: Author, spot: Spot) -> Finding:
    """For a race between two such launches."""
    assert earlier.launch
    assert later.launch
    place, holder = place_of(system, event.space, event.accessed, (), later.when)
    name, earlier_name = kernel_name(later.launch), kernel_name(earlier.launch)
    accesses = [Location.in_kernel(each.role, each.source) for each in (earlier.places[event.other & PLACES - 1], spot)]
    locations = [
        accesses[0],
        system.symbols.location(f"in kernel {earlier_name}, launched", earlier.item.work.site),
        accesses[1],
        system.symbols.location(f"in kernel {name}, launched as its dependent", later.item.work.site),
        *history(system, holder, freed=False),
    ]
    message = (
        f"kernel {name} races with the kernel before it for {place}.\n"
        "  Its launch lets it start early, and it never waits."
    )
    fix = "Call cudaGridDependencySynchronize before using what the earlier kernel uses."
    return Finding("stream-race", message, name, locations, {"address": event.accessed}, accesses, fix)
