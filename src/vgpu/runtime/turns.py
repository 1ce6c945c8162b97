"""Gives the bits of one core on many, for a kernel whose float sums depend on the order of its blocks.

The grid's *turn* goes from one claim of clusters to the next. A worker whose claim does not have it yet holds its float
additions back, and makes them when it does. That is sound while the kernel does nothing else with their memory. Once
it does, the worker waits for its turn before each addition instead.
"""

from __future__ import annotations

from vgpu.ir.spaces import WINDOWS, Space
from vgpu.native.functions import apart, cold, inlined, native
from vgpu.native.intrinsics import atomic_load, atomic_update, below, rarely, sleep_briefly, stack_array, yield_core
from vgpu.native.types import U64, Ptr
from vgpu.runtime.pieces import find_global
from vgpu.runtime.state import RANGES_NOTED, Cluster, Grid, HeldSum, Region, Turns, Worker
from vgpu.runtime.strands import LONG_RUN, allocate
from vgpu.runtime.updates import update

_TURN, _TAKES_TURNS, _FAILED_AT = (Grid.field(name).offset for name in ("turn", "takes_turns", "failed_at"))
_NO_FREE_LIST = Turns.field("no_free_list").offset
_SHARED_WINDOW = WINDOWS[Space.SHARED]
_MOST_HELD = 1 << 20
_YIELDS = 2000  # before a waiting worker sleeps
_LONGEST_TURN = 16 * LONG_RUN  # steps of one cluster, which may be waiting for a later one through plain loads
_SINGLE, _FLUSHED, _DOUBLE = range(3)  # in the low bits of a held sum's address


@native
def begin_turns(worker: Worker) -> None:
    turns = worker.turns_taken[0]
    turns.first, turns.held = -1, Ptr[HeldSum](0)
    turns.held_count = turns.holds_output = turns.is_direct = turns.is_summing = 0
    turns.summed_count = turns.accessed_count = turns.last_summed[0].size = 0


@native
def has_turn(worker: Worker) -> bool:
    grid = worker.grid
    is_free = not atomic_load(grid.address + _TAKES_TURNS)
    return is_free or atomic_load(grid.address + _TURN) == worker.turns_taken[0].first


@native
def _make_held_sums(turns: Turns) -> None:
    for index in range(turns.held_count):
        held = turns.held[index]
        kind, host = held.host & 3, held.host & -4
        if kind == _FLUSHED:
            update(host, held.operand, 0, operation="fadd_ftz", bits=32, private=0)
        elif kind == _SINGLE:
            update(host, held.operand, 0, operation="fadd", bits=32, private=0)
        else:
            update(host, held.operand, 0, operation="fadd", bits=64, private=0)
    turns.held_count = 0


@apart
def take_turn(worker: Worker) -> bool:
    """Waits for it, and catches up. False if an earlier claim has failed, so that it never comes."""
    turns, rounds = worker.turns_taken[0], 0
    while not has_turn(worker):
        if below(atomic_load(worker.grid.address + _FAILED_AT) - 1, turns.first):
            turns.held_count = 0
            return False
        rounds += 1
        if rounds < _YIELDS:
            yield_core()
        else:
            sleep_briefly()
    _make_held_sums(turns)
    return True


@apart
def pass_turn(worker: Worker) -> bool:
    """At the end of a claim. Says whether the worker may make another, which it may not until its output is out."""
    turns = worker.turns_taken[0]
    if not take_turn(worker) or (turns.holds_output and worker.grid.takes_turns):
        return False
    atomic_update(worker.grid.address + _TURN, worker.claimed_end, operation="xchg", bits=64)
    turns.first = -1
    return True


@native
def give_up_turn(worker: Worker) -> None:
    """For a worker that has failed. Earlier claims go on."""
    grid, place = worker.grid, worker.turns_taken[0].first + 1
    while place and not below(atomic_load(grid.address + _FAILED_AT) - 1, place):
        place = atomic_update(grid.address + _FAILED_AT, place, operation="xchg", bits=64)


@cold
def keeps_its_place(worker: Worker, cluster: Cluster) -> bool:
    """Whether a cluster that keeps polling must still not make way, since that would change the order of the sums."""
    if cluster.steps > _LONGEST_TURN:
        worker.grid.takes_turns = 0
    if not worker.grid.takes_turns:
        _make_held_sums(worker.turns_taken[0])
    return worker.grid.takes_turns != 0


@native
def _note_range(worker: Worker, start: int, own: Ptr[U64], count: int, others: Ptr[U64], other_count: int) -> int:
    """Adds a range to one of the worker's two lists, whose new length it gives. It must not be in both."""
    for index in range(count):
        if own[index] == start:
            return count
    is_mixed = count == RANGES_NOTED
    for index in range(other_count):
        is_mixed = is_mixed or others[index] == start
    if is_mixed:
        worker.turns_taken[0].is_direct = 1
        if worker.turns_taken[0].held_count:
            take_turn(worker)
        return count
    own[count] = start
    return count + 1


@apart
def note_access(worker: Worker, start: int) -> None:
    """Before anything but a float addition first reaches a range of global memory."""
    turns = worker.turns_taken[0]
    if not turns.is_direct and not turns.is_summing:
        turns.accessed_count = _note_range(
            worker, start, turns.accessed, turns.accessed_count, turns.summed, turns.summed_count
        )


@cold
def _note_sum(worker: Worker, address: int) -> None:
    turns, found = worker.turns_taken[0], stack_array(Region, 1)[0]
    find_global(worker, address, found)
    turns.last_summed[0].start, turns.last_summed[0].size = found.start, found.size
    turns.summed_count = _note_range(
        worker, found.start, turns.summed, turns.summed_count, turns.accessed, turns.accessed_count
    )
    if not turns.held:
        turns.held = Ptr[HeldSum](allocate(worker, turns.address + _NO_FREE_LIST, _MOST_HELD * HeldSum.sizeof()))
        turns.is_direct |= not turns.held


@inlined
def holds_back(worker: Worker, address: int, host: int, operand: int, *, operation: str, bits: int) -> bool:
    """For an addition by a worker that may not have its turn. False says that it is to be made now."""
    turns = worker.turns_taken[0]
    if not below(address, _SHARED_WINDOW) or host == worker.sink.address:
        return False
    if rarely(not below(address - turns.last_summed[0].start, turns.last_summed[0].size)) and not turns.is_direct:
        _note_sum(worker, address)
    if rarely(turns.is_direct or turns.held_count == _MOST_HELD):
        return not take_turn(worker)
    held = turns.held[turns.held_count]
    held.host = host | (_DOUBLE if bits == 64 else _FLUSHED if operation == "fadd_ftz" else _SINGLE)
    held.operand = operand
    turns.held_count += 1
    return True
