"""Keeps track of unwritten memory outside kernels: as it is allocated, copied and computed with."""

from __future__ import annotations

import ctypes
from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

from vgpu.alignment import align_up
from vgpu.checks.framework_memory import FrameworkMemory
from vgpu.checks.runtime import definedness
from vgpu.checks.runtime.definedness import count_defined
from vgpu.checks.runtime.state import Shadow
from vgpu.checks.shadow import LARGEST_FOLLOWED
from vgpu.checks.wording import place_of
from vgpu.device.diagnostics import history
from vgpu.device.memory import Allocation, Kind
from vgpu.device.memory.pieces import Piece, When
from vgpu.device.sizes import PAGE
from vgpu.findings.finding import Finding, Location
from vgpu.ir.spaces import Space
from vgpu.native.functions import native

if TYPE_CHECKING:
    from vgpu.checks.origins import Origins
    from vgpu.checks.shadow import ShadowMemory
    from vgpu.device.host import CallSite
    from vgpu.device.system import System
    from vgpu.device.work.streams import Touch


@native
def _find_undefined(shadow: Shadow, host: int, size: int, rows: int, pitch: int) -> int:
    """The first undefined byte in some rows, or 0."""
    for row in range(rows):
        defined = count_defined(shadow, host + row * pitch, size)
        if defined < size:
            return host + row * pitch + defined
    return 0


class Unwritten:
    """Addresses named `local` are this process's."""

    def __init__(self, system: System, shadow: ShadowMemory, origins: Origins, is_on: bool) -> None:
        self._system = system
        self._shadow = shadow
        self._origins = origins
        self._is_on = is_on
        self._followed: set[Allocation] = set()  # those that may hold undefined bytes
        self._exposed: set[Allocation] = set()  # to other processes
        self._new_pieces: deque[Piece] = deque()  # not marked yet
        self._of_frameworks = FrameworkMemory(system)

    # Allocations

    def allocated(self, allocation: Allocation) -> None:
        fresh = allocation.kind in (Kind.DEVICE, Kind.HEAP, Kind.GRAPH) and allocation.site and not allocation.imported
        if self._is_on and fresh and allocation.size <= LARGEST_FOLLOWED and allocation.local:
            with self._shadow.lock:
                self._shadow.call(definedness.mark, allocation.local, align_up(allocation.size, PAGE), 1)
                self._followed.add(allocation)

    def forget(self, allocation: Allocation, is_exposed: bool) -> None:
        """Drops all of its shadow, that of the race checks too."""
        with self._shadow.lock:
            if allocation.local and (allocation.size <= LARGEST_FOLLOWED or allocation in self._followed):
                self._shadow.call(definedness.forget, allocation.local, allocation.size)
            self._followed.discard(allocation)
            (self._exposed.add if is_exposed else self._exposed.discard)(allocation)

    def piece_allocated(self, piece: Piece) -> None:
        if self._is_on and piece.size <= LARGEST_FOLLOWED:
            self._new_pieces.append(piece)

    def mark_pieces(self, moment: int, oldest_unfinished: int) -> None:
        """Before work that was submitted at `moment`, and so may use the pieces that had been allocated by then.

        A piece is left as it is if unfinished work of another stream may be using its memory as an earlier piece.
        """
        if not self._new_pieces:
            return
        pieces = self._system.memory.pieces
        with self._shadow.lock:
            while self._new_pieces and self._new_pieces[0].born <= moment:
                piece = self._new_pieces.popleft()
                if piece.died <= moment or piece.arena.serves_graphs:
                    continue
                if piece.born <= oldest_unfinished or not pieces.was_in_use_since(piece, oldest_unfinished):
                    self._mark_piece(piece)

    def _mark_piece(self, piece: Piece) -> None:
        address = piece.address
        while address < piece.end and (allocation := self._system.memory.find(address)):
            end = min(allocation.end, piece.end)  # it may span several mappings
            if allocation.kind in (Kind.DEVICE, Kind.MAPPED) and allocation not in self._exposed:
                self._shadow.call(definedness.mark, allocation.local + address - allocation.address, end - address, 1)
                self._followed.add(allocation)
            address = end

    # Work

    def written(self, touches: Iterable[Touch]) -> None:
        if self._followed:
            with self._shadow.lock:
                for touch in touches:
                    self._shadow.call(definedness.mark_rows, touch.local, touch.size, touch.rows, touch.pitch)

    def anything_written(self) -> None:
        with self._shadow.lock:
            for allocation in self._followed:
                self._shadow.call(definedness.mark, allocation.local, align_up(allocation.size, PAGE), 0)

    def copied(self, rows: Iterable[tuple[int, int, int]]) -> None:
        """Each row is a local target, a local source and a size."""
        if self._followed:
            with self._shadow.lock:
                for row in rows:
                    self._shadow.call(definedness.copy, *row)

    def computed_with(self, site: CallSite, moment: int, touches: Iterable[Touch]) -> None:
        for touch in touches if self._followed else ():
            if found := self._first_unwritten(touch):
                return self._report_operand(site, When(moment), *found)

    def _first_unwritten(self, touch: Touch) -> tuple[int, int] | None:
        """Its address, and its origin."""
        with self._shadow.lock:
            local = self._shadow.call(_find_undefined, touch.local, touch.size, touch.rows, touch.pitch)
            if not local:
                return None
            return touch.address + local - touch.local, self._shadow.call(definedness.origin_at, local)

    def _report_operand(self, site: CallSite, when: When, address: int, origin: int) -> None:
        system = self._system
        place, holder = place_of(system, Space.GLOBAL, address, (), when)
        locations = [system.symbols.location("read", site), *history(system, holder, freed=False)]
        if origin:
            read = self._origins.first_read(origin)
            place, locations = f"a copy of {read.place}", [locations[0], read.location, *read.context]
        message = (
            f"{site.call} computes with {place}, which nothing had written.\n"
            "  Fill the operand first. If it is a result that is added to, clear it or pass a beta of 0."
        )
        system.findings.add(Finding("uninitialized", message, None, locations, folded_by=locations[:1]))

    def reaching_host(self, site: CallSite, when: When, touches: Iterable[Touch]) -> None:
        """A tensor is copied for its values to be used. Other memory may be structs with padding, or half full."""
        for touch in touches if self._followed and site.python_stack else ():
            if found := self._first_unwritten(touch):
                allocation = self._system.memory.find(touch.address)
                if allocation and allocation in self._of_frameworks:
                    self._report_copy(site, when, *found)
                return

    def _report_copy(self, site: CallSite, when: When, address: int, origin: int) -> None:
        system = self._system
        if origin:
            return self._report_use(origin, system.symbols.location("then copied to the host", site))
        place, holder = place_of(system, Space.GLOBAL, address, (), when)
        locations = [system.symbols.location("copied to the host", site), *history(system, holder, freed=False)]
        system.findings.add(
            Finding("uninitialized", f"the host gets {place}, which nothing had written.", None, locations)
        )

    def _report_use(self, origin: int, *uses: Location) -> None:
        read = self._origins.first_read(origin)
        message = f"the host gets a value that comes from {read.place}, which nothing had written."
        locations = [read.location, *uses, *read.context]
        self._system.findings.add(
            Finding("uninitialized", message, None, locations, folded_by=[read.location, *read.context])
        )

    # For a framework that computes its operators itself

    def is_in(self, local: int, size: int) -> bool:
        with self._shadow.lock:
            return bool(self._followed) and self._shadow.call(count_defined, local, size) < size

    def bits(self, local: int, size: int) -> bytes:
        buffer = ctypes.create_string_buffer(size)
        with self._shadow.lock:
            self._shadow.call(definedness.export_bits, local, size, ctypes.addressof(buffer))
        return buffer.raw

    def origin_for(self, site: CallSite, address: int, local: int) -> int:
        with self._shadow.lock:
            return self._shadow.call(definedness.origin_at, local) or self._origins.add_operator(site, address)

    def add_bits(self, local: int, bits: bytes, origin: int) -> None:
        buffer = ctypes.create_string_buffer(bits, len(bits))
        with self._shadow.lock:
            self._shadow.call(definedness.add_bits, local, len(bits), ctypes.addressof(buffer), origin)

    def decided_answer(self, site: CallSite, origin: int) -> None:
        self._report_use(origin, self._system.symbols.location("given to the host", site))
