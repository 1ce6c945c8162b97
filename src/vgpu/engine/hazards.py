"""Turns the races that a plain run has noticed into findings."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from vgpu.engine.launch import Launch
from vgpu.engine.variant import Variant
from vgpu.engine.workers import thread_position
from vgpu.findings.demangle import demangle
from vgpu.findings.finding import Finding, Location
from vgpu.ir.module import Sharing, Source
from vgpu.ir.spaces import Space
from vgpu.runtime.codes import HazardKind
from vgpu.runtime.state import Action, Hazard, Hazards

_DONE: dict[int, str] = {Action.READ: "read", Action.WRITE: "written", Action.ATOMIC: "updated atomically"}
_TENSOR_WAITS: dict[int, tuple[str, str]] = {
    HazardKind.UNCOMMITTED: ("a product or a copy", "No wait for the mbarrier of its tcgen05.commit has come first"),
    HazardKind.UNFINISHED_LOAD: ("a tcgen05.ld", "Its warp has not yet come to a tcgen05.wait::ld"),
    HazardKind.UNFINISHED_STORE: ("a tcgen05.st", "Its warp has not yet come to a tcgen05.wait::st"),
}
_TENSOR_FENCES: dict[int, str] = {
    HazardKind.UNFENCED_BEFORE: "The first one's warp has had no tcgen05.fence::before_thread_sync since",
    HazardKind.UNFENCED_AFTER: "The second one's warp has had no tcgen05.fence::after_thread_sync since the first",
}


class _Case:
    def __init__(self, hazard: Hazard, variant: Variant, launch: Launch) -> None:
        self.hazard = hazard
        self.launch = launch
        self.kernel = demangle(launch.kernel.name)
        self.source: Source | None = variant.details.sources[hazard.source][0]
        self.other_source: Source | None = variant.details.sources[hazard.other_source][0]

    def _who(self, block: int, thread: int) -> str:
        return (
            f"thread {thread_position(thread, self.launch.block)} of block {thread_position(block, self.launch.grid)}"
        )

    def _finding(self, kind: str, message: str, other_role: str | None) -> Finding:
        hazard = self.hazard
        role = f"{_DONE[hazard.action]} by {self._who(hazard.block, hazard.thread)}"
        others = [Location.in_kernel(other_role, self.other_source)] if other_role else []
        locations = [*others, Location.in_kernel(role, self.source)]
        details = {
            "block": thread_position(hazard.block, self.launch.grid),
            "thread": thread_position(hazard.thread, self.launch.block),
            "address": hazard.accessed,
        }
        return Finding(kind, f"in kernel {self.kernel}, {message}", self.kernel, locations, details)

    def missing_wait(self, kinds: Collection[str]) -> Finding:
        """With the race checks on it takes their kind, and so is one finding with theirs."""
        hazard, is_shared = self.hazard, self.hazard.space == Space.SHARED
        place = f"shared memory at offset {hazard.accessed}" if is_shared else f"global memory at {hazard.accessed:#x}"
        doing = "reading" if hazard.other_action == Action.READ else "writing"
        message = (
            f"{place} is {_DONE[hazard.action]} while an asynchronous operation may still be {doing} it.\n"
            "  No wait for that operation's group or mbarrier has come first."
        )
        race = "shared-race" if is_shared else "global-race"
        role = f"{_DONE[hazard.other_action]} asynchronously"
        return self._finding(race if race in kinds else "missing-wait", message, role)

    def _in_tensor_memory(self) -> str:
        lane, column = divmod(self.hazard.accessed, 1 << 16)
        return f"tensor memory at column {column}, lane {lane}"

    def missing_tensor_wait(self, kinds: Collection[str]) -> Finding:
        hazard = self.hazard
        operation, wait = _TENSOR_WAITS[hazard.kind]
        doing = "reading" if hazard.other_action == Action.READ else "writing"
        done = "freed" if self.source and "dealloc" in self.source.instruction else _DONE[hazard.action]
        message = f"{self._in_tensor_memory()} is {done} while {operation} may still be {doing} it.\n  {wait}."
        kind = "shared-race" if "shared-race" in kinds else "missing-wait"
        return self._finding(kind, message, f"{_DONE[hazard.other_action]} asynchronously")

    def missing_tensor_fence(self) -> Finding:
        message = (
            f"two uses of {self._in_tensor_memory()} are not kept in order.\n  {_TENSOR_FENCES[self.hazard.kind]}."
        )
        return self._finding("missing-wait", message, f"{_DONE[self.hazard.other_action]} asynchronously")

    def unwritten(self) -> Finding:
        message = f"{self._in_tensor_memory()} is read, but nothing has written it since it was allocated."
        return self._finding("uninitialized", message, None)

    def is_harmless(self, sharing: Sharing) -> bool:
        """`docs/checks-races.md` gives the reason for each."""
        hazard = self.hazard
        if hazard.action == Action.ATOMIC:
            return False
        if self.source in sharing.extreme_loads and hazard.other_action == Action.WRITE:
            return False
        if self.source not in sharing.data_loads or hazard.kind == HazardKind.IDLE_READ:
            return True
        return hazard.other_action == Action.ATOMIC and self.other_source not in sharing.sums

    def race(self) -> Finding:
        hazard = self.hazard
        why = "They are in different blocks, which run in no fixed order."
        if hazard.block == hazard.other_block:
            why = "They are in different warps, and no barrier lies between them."
        message = f"two accesses race for global memory at {hazard.accessed:#x}.\n  {why} --race looks at every access."
        role = f"{_DONE[hazard.other_action]} by {self._who(hazard.other_block, hazard.other_thread)}"
        return self._finding("sampled-race", message, role)


def _place(source: Source | None) -> object:
    """Equal for the copies of an instruction that unrolling makes, even without line information."""
    return source and (source.lines or source.instruction)


def findings_of(hazards: Hazards, variant: Variant, launch: Launch, kinds: Collection[str]) -> Iterable[Finding]:
    entries = [hazards.entries[index] for index in range(hazards.length)]
    findings: dict[object, Finding] = {}
    for hazard in sorted(entries, key=lambda each: (each.block, each.source, each.other_source)):
        case = _Case(hazard, variant, launch)
        places = _place(case.source), _place(case.other_source)
        if places in findings:
            continue
        if hazard.kind == HazardKind.MISSING_WAIT:
            findings[places] = case.missing_wait(kinds)
        elif hazard.kind in _TENSOR_WAITS:
            findings[places] = case.missing_tensor_wait(kinds)
        elif hazard.kind == HazardKind.UNWRITTEN:
            findings[places] = case.unwritten()
        elif hazard.kind in _TENSOR_FENCES:
            findings[places] = case.missing_tensor_fence()
        elif variant.program.sharing and not case.is_harmless(variant.program.sharing):
            findings[places] = case.race()
    return findings.values()
