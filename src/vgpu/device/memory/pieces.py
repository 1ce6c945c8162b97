"""The pieces into which a program's own pool cuts its allocations, such as PyTorch's tensors.

A pool takes a piece back at once, while work that was submitted earlier may still have to use it. So time is counted in
*moments*, one for each piece handed out or taken back, and work sees the pieces as they were when it was submitted.
"""

from __future__ import annotations

import threading
from array import array
from bisect import bisect, bisect_left
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Protocol

from vgpu.device.host import CallSite
from vgpu.device.memory.allocation import Allocation

FREES_REMEMBERED = 1 << 15
NEVER = 1 << 63


class When(NamedTuple):
    """The moments at which some work was submitted and, if it is a kernel in a graph, captured."""

    submitted: int
    captured: int = 0


NOW = When(NEVER - 1)
Caller = CallSite | int  # a framework's pool gives only the number of a Python stack, which is cheaper


def _site_of(caller: Caller) -> CallSite:
    return CallSite("", b"", 0, python_stack=caller) if isinstance(caller, int) else caller


class Piece:
    __slots__ = ("address", "arena", "born", "caller", "died", "free_caller", "noun", "size")

    def __init__(self, arena: Arena, address: int, size: int, noun: str, caller: Caller, born: int) -> None:
        self.arena = arena
        self.address = address
        self.size = size
        self.noun = noun  # what the program calls it
        self.caller = caller
        self.free_caller: Caller = 0
        self.born = born
        self.died = NEVER

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def site(self) -> CallSite:
        return _site_of(self.caller)

    @property
    def free_site(self) -> CallSite | None:
        return None if self.died == NEVER else _site_of(self.free_caller)

    def holds(self, address: int, size: int = 1) -> bool:
        return self.address <= address and address + size <= self.end


class Arena:
    """An allocation that is cut into pieces, or a reservation whose mappings are, or a heap: a declared part of one."""

    def __init__(self, allocation: Allocation) -> None:
        self.address, self.size = allocation.reservation or (allocation.address, allocation.size)
        self.owner = self.address  # of the allocation or the reservation
        self.is_heap = False
        # Work that is submitted outside these moments may use all of it. A heap's begin with its first piece.
        self.opened, self.closed = 0, NEVER
        # A graph fills its memory anew at each launch, so programs go on using pieces of it that they have freed.
        self.serves_graphs = False
        self.pieces: list[Piece] = []  # the live ones, in order
        self.starts, self.sizes = array("Q"), array("Q")

    @property
    def is_open_heap(self) -> bool:
        return self.is_heap and self.closed == NEVER


class PieceTable(NamedTuple):
    """The pieces at one moment, for kernels. `runtime/pieces.py` gives the layout."""

    moment: int
    address: int
    memory: Sequence[array[int]]


class PieceObserver(Protocol):
    def piece_allocated(self, piece: Piece) -> None: ...


def _table_of(*columns: array[int]) -> array[int]:
    return sum(columns, array("Q", [len(columns[0])]))


class Pieces:
    def __init__(
        self, find_allocation: Callable[[int], Allocation | None], observers: Sequence[PieceObserver], enforced: bool
    ) -> None:
        """Unless they are `enforced`, work may use the whole of an arena."""
        self.moment = 0
        self._find_allocation = find_allocation
        self._observers = observers
        self._enforced = enforced
        self._lock = threading.RLock()
        self._live: dict[int, Piece] = {}
        self._freed: deque[Piece] = deque(maxlen=FREES_REMEMBERED)
        self._arenas: list[Arena] = []  # in order, like the columns and the tables below
        self._starts, self._sizes, self._table_addresses, self._serve_graphs = (array("Q") for _ in range(4))
        self._tables: list[array[int]] = []
        self._changed: set[Arena] = set()  # since their tables were made
        self._table: PieceTable | None = None

    # What the pool does

    def allocate(self, address: int, size: int, noun: str, caller: Caller, capturing: bool) -> None:
        """It replaces any pieces that it overlaps. A range that is not in an allocation is ignored."""
        known = self.arena_at(address)
        arena = known or self._new_arena(address)
        if not arena or not 0 < size <= arena.address + arena.size - address:
            return
        with self._lock:
            if not known:
                self._add_arena(arena)
            pieces, index = arena.pieces, bisect(arena.starts, address + size - 1)
            while index and pieces[index - 1].end > address:
                index -= 1
                self.free(pieces[index].address, caller)
            self.moment += 1
            piece = self._live[address] = Piece(arena, address, size, noun, caller, self.moment)
            arena.opened = min(arena.opened, self.moment)
            pieces.insert(index, piece)
            arena.starts.insert(index, address)
            arena.sizes.insert(index, size)
            arena.serves_graphs |= capturing
            self._changed.add(arena)
        # A framework's tensors start unwritten, but another pool may well hand out memory that it has cleared.
        for observer in () if arena.is_heap else self._observers:
            observer.piece_allocated(piece)

    def free(self, address: int, caller: Caller) -> None:
        with self._lock:
            if piece := self._live.pop(address, None):
                arena = piece.arena
                index = bisect(arena.starts, address) - 1
                del arena.pieces[index], arena.starts[index], arena.sizes[index]
                self.moment += 1
                piece.died, piece.free_caller = self.moment, caller
                self._freed.append(piece)
                self._changed.add(arena)

    def free_all(self, arena: Arena, caller: Caller) -> None:
        with self._lock:
            for piece in reversed(arena.pieces[:]):
                self.free(piece.address, caller)

    def open_heap(self, address: int, size: int) -> bool:
        """Says whether the range can be one: it must be in an allocation, and in no arena but closed heaps."""
        arena = self._new_arena(address)
        if not arena or not 0 < size <= arena.address + arena.size - address:
            return False
        arena.address, arena.size, arena.is_heap, arena.opened = address, size, True, NEVER
        with self._lock:
            earlier = self._arenas_in(address, size)
            if any(each.closed == NEVER for each in earlier):
                return False
            for each in earlier:
                self._remove_arena(each)
            self._add_arena(arena)
            self._changed.add(arena)
        return True

    def close_heaps(self, address: int, size: int, caller: Caller) -> None:
        """Those that a range overlaps. They are kept, to explain the faults of work that is still to run."""
        with self._lock:
            for arena in self._arenas_in(address, size):
                if arena.is_open_heap:
                    self.free_all(arena, caller)
                    self.moment += 1
                    arena.closed = self.moment
                    self._changed.add(arena)

    def give_to_graphs(self, address: int) -> None:
        with self._lock:
            if (arena := self.arena_at(address)) and not arena.serves_graphs:
                arena.serves_graphs = True
                self._changed.add(arena)

    def _new_arena(self, address: int) -> Arena | None:
        allocation = self._find_allocation(address)
        return Arena(allocation) if allocation else None

    def _add_arena(self, arena: Arena) -> None:
        index = bisect(self._starts, arena.address)
        self._arenas.insert(index, arena)
        self._tables.insert(index, array("Q"))
        self._starts.insert(index, arena.address)
        self._sizes.insert(index, arena.size)
        self._table_addresses.insert(index, 0)
        self._serve_graphs.insert(index, 0)

    def _remove_arena(self, arena: Arena) -> None:
        self.free_all(arena, 0)
        index = bisect_left(self._starts, arena.address)
        del self._arenas[index], self._tables[index]
        del self._starts[index], self._sizes[index], self._table_addresses[index], self._serve_graphs[index]
        self._changed.discard(arena)
        self._table = None

    def _arenas_in(self, address: int, size: int) -> list[Arena]:
        first, end = max(bisect(self._starts, address) - 1, 0), bisect_left(self._starts, address + size)
        return [arena for arena in self._arenas[first:end] if address < arena.address + arena.size]

    def drop_arena(self, address: int) -> None:
        """For an allocation or a reservation that is going, and its heaps."""
        with self._lock:
            index = bisect_left(self._starts, address)
            while index < len(self._arenas) and self._arenas[index].owner == address:
                self._remove_arena(self._arenas[index])

    # What work sees

    def arena_at(self, address: int) -> Arena | None:
        with self._lock:
            index = bisect(self._starts, address) - 1
            return self._arenas[index] if index >= 0 and address < self._starts[index] + self._sizes[index] else None

    def table(self) -> PieceTable | None:
        """Later changes leave it as it is."""
        with self._lock:
            if self._enforced and self._arenas and (self._changed or not self._table):
                for arena in self._changed:
                    index = bisect(self._starts, arena.address) - 1
                    self._tables[index] = _table_of(arena.starts, arena.sizes)
                    is_kept_to = arena.opened <= self.moment < arena.closed
                    self._table_addresses[index] = self._tables[index].buffer_info()[0] if is_kept_to else 0
                    self._serve_graphs[index] = arena.serves_graphs
                self._changed.clear()
                arenas = _table_of(self._starts, self._sizes, self._table_addresses, self._serve_graphs)
                self._table = PieceTable(self.moment, arenas.buffer_info()[0], [arenas, *self._tables])
            return self._table

    def _moment_for(self, arena: Arena, when: When) -> int:
        """0 if the work may use all of the arena."""
        moment = when.captured if arena.serves_graphs else when.submitted
        return moment if arena.opened <= moment < arena.closed else 0

    def are_kept_to(self, address: int, when: When) -> bool:
        """Whether some work may use only pieces at an address."""
        arena = self.arena_at(address)
        return bool(self._enforced and arena and self._moment_for(arena, when))

    def _freed_since(self, moment: int) -> Iterator[Piece]:
        """The latest first."""
        for piece in reversed(self._freed):
            if piece.died <= moment:
                return
            yield piece

    def at(self, address: int, when: When = NOW) -> Piece | None:
        """The piece that held an address, as some work sees it."""
        with self._lock:
            arena = self.arena_at(address)
            if not arena:
                return None
            moment, index = self._moment_for(arena, when) or when.submitted, bisect(arena.starts, address)
            if index and (live := arena.pieces[index - 1]).holds(address) and live.born <= moment:
                return live
            return next((old for old in self._freed_since(moment) if old.born <= moment and old.holds(address)), None)

    def around(self, address: int, when: When) -> list[Piece]:
        """All the pieces of an address's arena, as some work sees them."""
        with self._lock:
            arena = self.arena_at(address)
            if not arena:
                return []
            moment = self._moment_for(arena, when)
            pieces = [*arena.pieces, *self._freed_since(moment)]
            return [piece for piece in pieces if piece.arena is arena and piece.born <= moment]

    def last_freed(self, address: int, when: When = NOW) -> Piece | None:
        """The last piece that held an address, of those that were freed before some work."""
        with self._lock:
            held = (old for old in reversed(self._freed) if old.holds(address))
            return next((old for old in held if old.died <= self._moment_for(old.arena, when)), None)

    def was_in_use_since(self, piece: Piece, moment: int) -> bool:
        """Whether another piece has held any of its memory since then."""
        with self._lock:
            earlier = (old for old in self._freed_since(moment) if old.died < piece.born)
            return self._has_forgotten(moment) or any(
                old.address < piece.end and piece.address < old.end for old in earlier
            )

    def _has_forgotten(self, moment: int) -> bool:
        return len(self._freed) == FREES_REMEMBERED and self._freed[0].died > moment

    def allow(self, address: int, size: int, when: When = NOW) -> bool:
        """Whether a range is in one piece, or in no arena."""
        if not self.moment:
            return True
        with self._lock:
            if not self.are_kept_to(address, when) or self._has_forgotten(when.submitted):
                return True
            piece = self.at(address, when)
            return bool(piece and piece.holds(address, size))
