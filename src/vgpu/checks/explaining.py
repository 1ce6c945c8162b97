"""Turns what native code noticed into findings that a person can read."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, assert_never

from vgpu.checks.causes import Causes, Symptom
from vgpu.checks.dependent_launches import missing_wait
from vgpu.checks.idiom_names import IDIOM_NAMES
from vgpu.checks.passes.probes import SHUFFLED, WRITTEN
from vgpu.checks.runtime import state
from vgpu.checks.runtime.codes import Idiom, Problem
from vgpu.checks.runtime.state import OFFSETS, Event
from vgpu.checks.thrust_idioms import compares_past_tile, publishes_last_tile, scatters_to_one_slot
from vgpu.checks.wording import (
    array_name,
    block_name,
    holder_of,
    kernel_name,
    place_of,
    position,
    shared_place,
    shared_variable,
    thread_name,
)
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

_RACES = (Problem.RACE, Problem.VOLATILE_RACE, Problem.READ_ONLY_RACE, Problem.PROXY_RACE)
_HELD_SECONDS = 1.0  # for which a running kernel's race waits for others of the same cause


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
    def is_within_launch(self) -> bool:
        """For a race."""
        return self.event.other_work == self.author.number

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


def _reason_and_fix(case: _Case) -> tuple[str, str]:
    """For a race within a launch."""
    event = case.event
    if event.problem == Problem.READ_ONLY_RACE:
        return (
            "The second goes through the read-only cache, which no barrier or fence brings up to date.",
            "Read it without __ldg, and not through a const __restrict__ pointer.",
        )
    if event.idiom == Idiom.LOCK_TAKEN_FIRST:
        return (
            "The first thread took a lock with no fence, or too narrow a one. They race whenever it takes it second.",
            "Call __threadfence() after taking the lock, or take it with an acquiring atomic.",
        )
    if event.other >> state.QUEUE_SHIFT:
        return (
            "The first is asynchronous, and nothing makes the second wait until it is complete.",
            "Wait for its group or mbarrier first, and only then tell other threads.",
        )
    if event.block != event.other_block:
        reason = "They are in different blocks, and no release and acquire (or pair of fences) orders them."
        if event.problem == Problem.VOLATILE_RACE:
            fix = "Call __threadfence() before setting the flag and after reading it: volatile orders nothing."
            return reason, fix
        in_cluster = event.space == Space.SHARED
        return reason, "Put cluster.sync() between them; a relaxed arrival orders no memory." if in_cluster else ""
    if event.thread // case.warp_size == event.other_thread // case.warp_size:
        return (
            "They are in one warp, whose lanes need not run in step; no __syncwarp or barrier lies between them.",
            "Put __syncwarp() between them; neither volatile nor a vote orders memory.",
        )
    fix = "Put __syncthreads() between them; in a loop, one is needed after the reads too."
    return "They are in different warps, and no barrier lies between them.", fix


def _gap(case: _Case) -> range:
    """For a race within a launch."""
    sources = case.author.places[case.event.other & state.PLACES - 1].source, case.spot.source
    lines = [source.code_line for source in sources if source]
    return range(min(lines), max(lines)) if lines and case.event.space == Space.SHARED else range(0)


class _Launch:
    """What is kept while one runs."""

    def __init__(self) -> None:
        self.held: list[_Case] = []
        self.held_since = 0.0
        self.undecided: list[_Case] = []
        self.outcomes: list[tuple[Event, Finding | Idiom]] = []


class Explainer:
    def __init__(self, system: System, shadow: ShadowMemory, origins: Origins) -> None:
        self._system = system
        self._shadow = shadow
        self._origins = origins
        self._causes = Causes(system.findings)
        self._launches: dict[int, _Launch] = {}  # by their numbers
        shadow.state.pedantic = self._pedantic = system.settings.pedantic

    def explain(self, event: Event, author: Author, spots: Sequence[Spot], arrays: Sequence[Array] = ()) -> None:
        """A kernel's races are held back until `report_overdue` or `finish`."""
        case = _Case(event, author, spots, arrays)
        if not author.launch:
            return self._report([case], _Launch())
        launch = self._launches.setdefault(author.number, _Launch())
        if event.problem == Problem.VOLATILE_RACE:
            launch.undecided.append(case)
        elif event.problem in _RACES:
            launch.held_since = launch.held_since if launch.held else time.monotonic()
            launch.held.append(case)
        else:
            self._report([case], launch)

    def report_overdue(self, author: Author) -> None:
        launch = self._launches.get(author.number)
        patience = 0 if self._system.findings.listener else _HELD_SECONDS
        if launch and launch.held and time.monotonic() - launch.held_since >= patience:
            held, launch.held = launch.held, []
            self._report(held, launch)

    def finish(self, author: Author) -> None:
        """At the end of a launch."""
        if launch := self._launches.pop(author.number, None):
            self._report([*launch.held, *launch.undecided], launch)
            for event, outcome in launch.outcomes:
                if isinstance(outcome, Idiom):
                    self._system.findings.let_through(IDIOM_NAMES[outcome], event.repeats - 1)
                elif event.repeats > 1:
                    self._causes.count(outcome, event.repeats - 1)

    def _report(self, cases: Sequence[_Case], launch: _Launch) -> None:
        symptoms = []
        for case in cases:
            idiom = self._idiom(case)
            if idiom and not self._pedantic:
                self._system.findings.let_through(IDIOM_NAMES[idiom], 1)
                launch.outcomes.append((case.event, idiom))
            elif finding := self._finding(case):
                symptoms.append(self._symptom(case, finding, idiom))
                launch.outcomes.append((case.event, symptoms[-1].finding))
        self._causes.report(symptoms)

    @staticmethod
    def _idiom(case: _Case) -> Idiom:
        event = case.event
        if event.problem == Problem.RACE and event.space == Space.SHARED and not event.idiom and case.is_within_launch:
            earlier = case.author.places[event.other & state.PLACES - 1]
            variable = shared_variable(case.arrays, event.accessed)
            if scatters_to_one_slot(case.launch.kernel.name, variable, earlier, case.spot):
                return Idiom.DROPPED_ITEMS
        return Idiom.NONE if event.problem == Problem.FLAG_AFTER_ALL else Idiom(event.idiom)

    def _symptom(self, case: _Case, finding: Finding, idiom: Idiom) -> Symptom:
        if idiom:
            name = IDIOM_NAMES[idiom]
            message = f"{finding.message}\n  Only pedantic reports this: it follows the idiom {name}."
            finding = finding._replace(message=message, details={**finding.details, "idiom": name})
        site = case.author.item.work.site
        is_wanted = site.python_stack or not finding.has_users_lines
        if case.author.launch and is_wanted and finding.kind != "stream-race":  # that names both of its launches
            finding = finding.with_context([self._system.symbols.location("launched", site)])
        if case.event.problem in _RACES and case.is_within_launch and not idiom:
            return Symptom(finding, finding.locations[:2], _gap(case))
        return Symptom(finding)

    def _finding(self, case: _Case) -> Finding | None:
        """None for an event that turns out to be no bug."""
        match problem := Problem(case.event.problem):
            case Problem.RACE | Problem.VOLATILE_RACE | Problem.READ_ONLY_RACE:
                return self._race(case)
            case Problem.FLAG_AFTER_ALL:
                return None
            case Problem.OWNER_LEFT:
                return self._owner_left(case)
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

    # Races

    def _side(self, author: Author, spot: Spot, block: int, thread: int, apart: bool) -> list[Location]:
        """One of a race's two accesses. Work in different streams is also shown where the host submitted it."""
        stream = author.item.queue.stream
        name = "the default stream" if stream is stream.context.legacy_stream else f"stream {stream.serial}"
        site, symbols = author.item.work.site, self._system.symbols
        if not author.launch:
            return [symbols.location(f"{spot.role} in {name}", site)]
        who = "one of its threads" if block == state.SOME_BLOCK else position(author.launch, block, thread)
        access = Location.in_kernel(f"{spot.role} by {who}", spot.source)
        launched = (
            symbols.location(f"in kernel {kernel_name(author.launch)}, launched in {name}", site) if apart else None
        )
        return [access, launched] if launched else [access]

    def _race(self, case: _Case) -> Finding:
        event, author, other = case.event, case.author, self._shadow.author(case.event.other_work)
        if author.launch and other.item.position == author.item.overlaps:
            return missing_wait(self._system, event, other, author, case.spot)
        apart = other.number != author.number
        place, allocation = place_of(self._system, event.space, event.accessed, case.arrays, author.when)
        earlier = other.places[event.other & state.PLACES - 1]
        first = self._side(other, earlier, event.other_block, event.other_thread, apart)
        second = self._side(author, case.spot, event.block, event.thread, apart)
        locations = [*first, *second, *history(self._system, allocation, freed=False)]
        pieces = self._system.memory.pieces
        holders = [pieces.at(event.accessed, each.when) for each in (author, other)]
        name = next((kernel_name(each.launch) for each in (author, other) if each.launch), None)
        reason, fix = ("No event or wait of the host's orders them.", "") if apart else _reason_and_fix(case)
        if isinstance(author.item.work, Release):
            kind, message = "use-after-free", f"{place} is freed in one stream while another may still be using it."
        elif apart and holders[0] and holders[1] and holders[0].born != holders[1].born:
            old, new = sorted(filter(None, holders), key=lambda piece: piece.born)
            kind, message = "stream-race", _handed_out_early(old, new)
            locations = [*first, *second, *self._history_of_reuse(old, new)]
        else:
            kind = "stream-race" if apart else "shared-race" if event.space == Space.SHARED else "global-race"
            subject = "work in two streams races" if apart else f"in kernel {name}, two accesses race"
            message = f"{subject} for {place}.\n  {reason}"
        details = {**case.details, "address": event.accessed}
        return Finding(kind, message, name, locations, details, [first[0], second[0]], fix)

    def _history_of_reuse(self, old: Piece, new: Piece) -> list[Location]:
        return [*history(self._system, old), self._system.symbols.location("handed out again", new.site)]

    def _proxy_race(self, case: _Case) -> Finding:
        event = case.event
        write = case.author.places[event.other & state.PLACES - 1]
        message = (
            f"an asynchronous operation reads {shared_place(case.arrays, event.accessed)}, "
            "with no fence.proxy.async since a thread wrote it."
        )
        written = self._side(case.author, write, event.other_block, event.other_thread, False)
        fix = "Have each writing thread run fence.proxy.async before the barrier that the operation follows."
        return case.finding("shared-race", message, *written)._replace(own_fix=fix)

    def _owner_left(self, case: _Case) -> Finding:
        place, owner = shared_place(case.arrays, case.event.accessed), block_name(case.launch, case.event.other_block)
        message = f"{case.who} reaches {place} in {owner}, which may have exited by then."
        fix = "End the kernel with cluster.sync(), so that no block exits while others use its shared memory."
        return case.finding("use-after-free", message)._replace(own_fix=fix)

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
