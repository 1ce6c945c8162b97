"""Turns what native code noticed into findings that a person can read."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, assert_never

from vgpu.checks.passes.probes import SHUFFLED, WRITTEN
from vgpu.checks.runtime import state
from vgpu.checks.runtime.state import OFFSETS, Event, Problem, Run
from vgpu.checks.thrust_idioms import compares_past_tile, publishes_last_tile, scatters_to_one_slot
from vgpu.checks.wording import array_name, holder_of, kernel_name, place_of, position, shared_place, thread_name
from vgpu.compiler.passes.pointers import holds_ends_of_arrays
from vgpu.device.diagnostics import describe, history, stray_history
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.pieces import Piece
from vgpu.device.work.frees import Release
from vgpu.engine.workers import thread_position
from vgpu.findings.finding import Finding, Location
from vgpu.ir.spaces import Array, Space

if TYPE_CHECKING:
    from vgpu.checks.origins import Origins
    from vgpu.checks.passes.probes import Spot
    from vgpu.checks.shadow import Author, ShadowMemory
    from vgpu.device.system import System
    from vgpu.engine.launch import Launch


class _Case(NamedTuple):
    """An event, and where it happened."""

    event: Event
    author: Author
    spots: Sequence[Spot]
    arrays: Sequence[Array]

    @property
    def launch(self) -> Launch:
        assert self.author.launch
        return self.author.launch

    @property
    def spot(self) -> Spot:
        return self.spots[self.event.probe]

    @property
    def warp_size(self) -> int:
        return self.launch.kernel.module.signature(self.launch.kernel.name).warp_size

    @property
    def who(self) -> str:
        return position(self.launch, self.event.block, self.event.thread)

    def finding(self, kind: str, message: str, *others: Location, role: str = "") -> Finding:
        name = kernel_name(self.launch)
        here = Location.in_kernel(role or self.spot.role, self.spot.source)
        return Finding(kind, f"in kernel {name}, {message}", name, [here, *others], self.details)

    @property
    def details(self) -> dict[str, object]:
        launch, event = self.author.launch, self.event
        if not launch:
            return {}
        return {
            "block": thread_position(event.block, launch.grid),
            "thread": thread_position(event.thread, launch.block),
        }


def _may_be_one_array(first: Allocation | Piece, second: Allocation | Piece) -> bool:
    if isinstance(first, Piece):
        return False
    if isinstance(second, Piece):  # the pointer may be to the allocation around a heap
        return second.arena.is_heap and first.address <= second.address < first.end
    return first.kind is second.kind and first.kind in (Kind.MAPPED, Kind.REGISTERED)


def _handed_out_early(old: Piece, new: Piece) -> str:
    return (
        f"work in two streams races for the memory of {describe(old)}, which its pool has handed out again.\n"
        f"  A pool waits only for the stream that allocated. Keep the first {new.noun} until the other stream is done, "
        "or in PyTorch call record_stream."
    )


class Explainer:
    def __init__(self, system: System, shadow: ShadowMemory, origins: Origins) -> None:
        self._system = system
        self._shadow = shadow
        self._origins = origins
        self._findings: dict[int, Finding] = {}  # by the address of the event, while its launch runs

    def explain(self, event: Event, author: Author, spots: Sequence[Spot], arrays: Sequence[Array] = ()) -> None:
        finding = self._finding(_Case(event, author, spots, arrays))
        if finding:
            site = author.item.work.site
            is_wanted = site.python_stack or not finding.has_users_lines
            if author.launch and is_wanted and finding.kind != "stream-race":  # that names both of its launches
                finding = finding.with_context([self._system.symbols.location("launched", site)])
            self._system.findings.add(finding)
            if author.launch:
                self._findings[event.address] = finding

    def _finding(self, case: _Case) -> Finding | None:
        """None for an event that turns out to be no bug."""
        match problem := Problem(case.event.problem):
            case Problem.RACE:
                return self._race(case)
            case Problem.PROXY_RACE:
                return self._proxy_race(case)
            case Problem.UNDEFINED:
                return self._undefined(case)
            case Problem.OTHER_ALLOCATION:
                return self._other_allocation(case)
            case Problem.OUTSIDE_ARRAY:
                return self._outside_array(case)
            case Problem.DIVISION:
                return self._division(case)
            case Problem.OTHER_BARRIER:
                return self._other_barrier(case)
            case Problem.SKIPPED_BARRIER:
                return self._skipped_barrier(case)
            case Problem.NOT_IN_MASK:
                return self._not_in_mask(case)
            case Problem.MASKS_DIFFER:
                return self._masks_differ(case)
            case Problem.NEVER_CAME:
                return self._never_came(case)
            case _:
                assert_never(problem)

    def count_repeats(self, run: Run) -> None:
        for event in (run.events[index] for index in range(run.event_count)):
            if (finding := self._findings.pop(event.address, None)) and event.repeats > 1:
                self._system.findings.add(finding, event.repeats - 1)

    # Races

    def _side(self, author: Author, spot: Spot, block: int, thread: int, apart: bool) -> list[Location]:
        """One of a race's two accesses. Work in different streams is also shown where the host submitted it."""
        stream = author.item.queue.stream
        name = "the default stream" if stream is stream.context.legacy_stream else f"stream {stream.serial}"
        site, symbols = author.item.work.site, self._system.symbols
        if not author.launch:
            return [symbols.location(f"{spot.role} in {name}", site)]
        access = Location.in_kernel(f"{spot.role} by {position(author.launch, block, thread)}", spot.source)
        launched = (
            symbols.location(f"in kernel {kernel_name(author.launch)}, launched in {name}", site) if apart else None
        )
        return [access, launched] if launched else [access]

    def _race(self, case: _Case) -> Finding | None:
        event, author, other = case.event, case.author, self._shadow.author(case.event.other_work)
        apart = other.number != author.number
        place, allocation = place_of(self._system, event.space, event.accessed, case.arrays, author.when)
        earlier = other.places[event.other & state.PLACES - 1]
        if event.space == Space.SHARED and scatters_to_one_slot(case.launch.kernel.name, earlier, case.spot):
            return None
        first = self._side(other, earlier, event.other_block, event.other_thread, apart)
        second = self._side(author, case.spot, event.block, event.thread, apart)
        locations = [*first, *second, *history(self._system, allocation, freed=False)]
        pieces = self._system.memory.pieces
        holders = [pieces.at(event.accessed, each.when) for each in (author, other)]
        name = next((kernel_name(each.launch) for each in (author, other) if each.launch), None)
        if isinstance(author.item.work, Release):
            kind, message = "use-after-free", f"{place} is freed in one stream while another may still be using it."
        elif apart and holders[0] and holders[1] and holders[0].born != holders[1].born:
            old, new = sorted(filter(None, holders), key=lambda piece: piece.born)
            kind, message = "stream-race", _handed_out_early(old, new)
            locations = [*first, *second, *self._history_of_reuse(old, new)]
        else:
            kind = "stream-race" if apart else "shared-race" if event.space == Space.SHARED else "global-race"
            subject = "work in two streams races" if apart else f"in kernel {name}, two accesses race"
            message = f"{subject} for {place}.\n  {self._advice(case, apart)}"
        return Finding(
            kind, message, name, locations, {**case.details, "address": event.accessed}, [first[0], second[0]]
        )

    def _history_of_reuse(self, old: Piece, new: Piece) -> list[Location]:
        return [*history(self._system, old), self._system.symbols.location("handed out again", new.site)]

    @staticmethod
    def _advice(case: _Case, apart: bool) -> str:
        event = case.event
        if apart:
            return "No event or wait of the host's orders them."
        if event.other >> state.QUEUE_SHIFT:
            return "The first is asynchronous, and nothing makes the second wait until it is complete."
        if event.block != event.other_block:
            return "They are in different blocks, and no release and acquire (or pair of fences) orders them."
        if event.thread // case.warp_size == event.other_thread // case.warp_size:
            return "They are in one warp, whose lanes need not run in step; no __syncwarp or barrier lies between them."
        return "They are in different warps, and no barrier lies between them."

    def _proxy_race(self, case: _Case) -> Finding:
        event = case.event
        write = case.author.places[event.other & state.PLACES - 1]
        message = (
            f"an asynchronous operation reads {shared_place(case.arrays, event.accessed)}, "
            "with no fence.proxy.async since a thread wrote it."
        )
        return case.finding(
            "shared-race", message, *self._side(case.author, write, event.other_block, event.other_thread, False)
        )

    # Values and addresses

    def _undefined(self, case: _Case) -> Finding | None:
        read = self._origins.first_read(case.event.other, case.author)
        if read.spot and compares_past_tile(read.kernel, read.space, read.spot, case.spot):
            return None
        if publishes_last_tile(read.space, case.spot):
            return None
        if read.spot and read.spot.role == SHUFFLED:
            kind, what = "warp-mask", "shuffled from a lane that has exited or is not in the mask"
        else:
            kind, what = "uninitialized", f"read from {read.place}, which nothing had written"
        use = "stored, after arithmetic," if case.spot.role == WRITTEN else case.spot.role
        finding = case.finding(kind, f"{case.who} uses a value {what}.", role=f"then {use}")
        return finding._replace(locations=[read.location, *finding.locations, *read.context], folded_by=[read.location])

    def _other_allocation(self, case: _Case) -> Finding | None:
        event, when, memory = case.event, case.author.when, self._system.memory
        inside, at_end = event.other, event.other - 1  # a pointer may be just past its array
        meant = (
            memory.pieces.at(inside, when)
            or memory.pieces.at(at_end, when)
            or memory.find(inside)
            or memory.find(at_end)
        )
        hit = holder_of(self._system, event.accessed, when)
        if not meant or not hit or meant is hit or _may_be_one_array(meant, hit):
            return None
        if event.other == hit.end and holds_ends_of_arrays(case.launch.kernel.name):
            return None
        message = (
            f"{case.who} reaches byte {event.accessed - hit.address} of {describe(hit)}\n"
            f"  through a pointer into another: {describe(meant)}."
        )
        return case.finding("out-of-bounds", message, *stray_history(self._system, meant, hit))

    def _outside_array(self, case: _Case) -> Finding:
        event = case.event
        array = case.spots[(event.other ^ state.ARRAY_BASE) >> 32].array
        assert array
        if event.space == Space.LOCAL:
            whole = f"its function's {array.size} bytes of local variables"
            what = whole if array.name else f"a {array.size}-byte local variable"
        else:
            what = (
                f"the {array.size}-byte shared variable {array_name(array)}" if array.size else "dynamic shared memory"
            )
        offset = (event.accessed & OFFSETS) - (event.other & OFFSETS)
        return case.finding("out-of-bounds", f"{case.who} reaches {case.spot.size} bytes at offset {offset} of {what}.")

    def _division(self, case: _Case) -> Finding:
        return case.finding("division-by-zero", f"{case.who} divides the integer {case.event.other} by zero.")

    # Barriers and warps

    def _other_barrier(self, case: _Case) -> Finding:
        other, source = thread_name(case.launch, case.event.other_thread), case.spots[case.event.other].source
        message = f"{case.who} and {other} wait at different barriers, and a card takes the two for one."
        there = Location.in_kernel(f"{other} waited", source)
        return case.finding(
            "barrier-divergence", message, there, role=f"{thread_name(case.launch, case.event.thread)} waited"
        )

    def _skipped_barrier(self, case: _Case) -> Finding:
        other, source = thread_name(case.launch, case.event.other_thread), case.spots[case.event.other].source
        message = f"{case.who} waits at a barrier that {other} goes around."
        finding = case.finding("barrier-divergence", message, Location.in_kernel(f"{other} went on", source))
        return finding._replace(folded_by=finding.locations[:1])

    def _lane(self, case: _Case) -> str:
        return f"{case.who} (lane {case.event.thread % case.warp_size})"

    def _not_in_mask(self, case: _Case) -> Finding:
        mask = case.event.other
        return case.finding(
            "warp-mask", f"{self._lane(case)} calls a warp operation whose mask, {mask:#010x}, leaves it out."
        )

    def _masks_differ(self, case: _Case) -> Finding:
        event = case.event
        theirs = f"lane {event.other_thread}, which it names, gives {event.accessed:#010x}"
        return case.finding("warp-mask", f"{self._lane(case)} gives the mask {event.other:#010x}, but {theirs}.")

    def _never_came(self, case: _Case) -> Finding:
        missing = f"the lanes {case.event.other:#010x}, which wait elsewhere and never call it"
        return case.finding("warp-mask", f"{self._lane(case)} calls a warp operation whose mask names {missing}.")
