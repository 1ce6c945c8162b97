"""Watches launches for the races that are findings in a plain run: missing waits, and those that a sample shows."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import TYPE_CHECKING

from vgpu.engine.launch import Launch
from vgpu.engine.runner import Extras, runtime_function
from vgpu.engine.sampling import begin_sample
from vgpu.engine.variant import Variant
from vgpu.engine.workers import reserve
from vgpu.runtime.codes import HazardKind
from vgpu.runtime.sampling.logs import Sample
from vgpu.runtime.state import Hazards

if TYPE_CHECKING:
    from vgpu.findings.finding import Finding


class Watch:
    """The memory for one launch, and what its `Grid` is to say of it."""

    def __init__(self) -> None:
        size = Hazards.sizeof() + Sample.sizeof()
        self._memory, address = reserve(size, size)
        self.hazards = Hazards(address)
        self.sample = Sample(address + Hazards.sizeof())
        self.extras = Extras()

    def start_over(self) -> None:
        self.hazards.length = 0
        for index in range(self.sample.log_count if self.extras.sample else 0):
            log = self.sample.logs[index]
            log.length = log.unsettled = 0


class Watcher:
    """`kinds` are the kinds of finding that are on. Several threads may use it at once."""

    def __init__(
        self, kinds: Collection[str], report: Callable[[Finding, Launch], None], pedantic: bool = False
    ) -> None:
        self.finds_missing_waits = "missing-wait" in kinds
        self.samples = "sampled-race" in kinds and "global-race" not in kinds
        self._tracks_every_block = "shared-race" in kinds
        self._kinds = kinds
        self._ignored = 0 if pedantic else 1 << HazardKind.UNFENCED_BEFORE | 1 << HazardKind.UNFENCED_AFTER
        if "uninitialized" not in kinds:
            self._ignored |= 1 << HazardKind.UNWRITTEN
        self._report = report
        self._idle: list[Watch] = []

    def begin(self, variant: Variant, launch: Launch, is_taken: bool) -> Watch | None:
        """None for a launch that goes unwatched. `is_taken` is the answer of the variant's schedule."""
        flight_stride = 0
        if variant.tracks_flight:
            flight_stride = 1 if self._tracks_every_block else variant.schedule.flight_stride(launch, is_taken)
        sharing = variant.program.sharing if is_taken and not launch.cluster else None  # a cluster orders its blocks
        if not sharing and not flight_stride:
            return None
        try:
            watch = self._idle.pop()
        except IndexError:
            watch = Watch()
            watch.hazards.ignored = self._ignored
        if sharing:
            begin_sample(watch.sample, sharing, launch)
        sample = watch.sample.address if sharing else 0
        watch.extras = Extras(hazards=watch.hazards.address, sample=sample, flight_stride=flight_stride)
        return watch

    def end(self, watch: Watch, variant: Variant, launch: Launch) -> None:
        """Called however the launch ended."""
        hazards = watch.hazards
        if watch.extras.sample:
            compare = runtime_function("sampling.conflicts", "find_conflicts", 3)
            compare(watch.sample.address, hazards.address, variant.code.warp_size)
        if hazards.length:
            from vgpu.engine.hazards import findings_of

            for finding in findings_of(hazards, variant, launch, self._kinds):
                self._report(finding, launch)
            hazards.length = 0
        self._idle.append(watch)
