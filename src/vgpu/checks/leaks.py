"""Memory that the program never freed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from vgpu.checks.framework_memory import FrameworkMemory
from vgpu.device.memory import Allocation, Kind
from vgpu.device.observer import Observer
from vgpu.findings.finding import Finding

if TYPE_CHECKING:
    from vgpu.device.system import System
    from vgpu.device.work.streams import StreamContext

_OWNED = (Kind.DEVICE, Kind.MANAGED, Kind.PINNED, Kind.HEAP)


class Leaks(Observer):
    def __init__(self, system: System) -> None:
        self._system = system
        self._of_frameworks = FrameworkMemory(system)

    def context_ending(self, context: StreamContext) -> None:
        own = [each for each in self._system.memory.allocations() if each.context is context and not each.pool]
        self._report(own, "its context was reset or destroyed")

    def program_ending(self) -> None:
        if self._system.ended_in_order:
            self._report(self._system.memory.allocations(), "the program ended")

    def _report(self, allocations: list[Allocation], when: str) -> None:
        """After a fault nothing can be freed, so nothing counts."""
        by_site: dict[object, list[Allocation]] = {}
        for each in allocations:
            is_programs = each.kind in _OWNED and not (each.name or each.imported or each in self._of_frameworks)
            if is_programs and each.site and not each.free_site and not each.context.fault:
                by_site.setdefault((each.site.call, each.site.frames, each.site.python_stack, each.kind), []).append(
                    each
                )
        for first, *others in by_site.values():
            assert first.site
            size, count = first.size + sum(each.size for each in others), 1 + len(others)
            what = f"{size} bytes of {first.kind.value}" + (f", in {count} allocations," if others else "")
            role = "allocated in a kernel launched" if first.kind is Kind.HEAP else "allocated"
            place = self._system.symbols.location(role, first.site)
            details = {"bytes": size, "allocations": count, "address": first.address}
            self._system.findings.add(
                Finding("leak", f"{what} had not been freed when {when}.", None, [place], details)
            )
