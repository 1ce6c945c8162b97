"""Resolves names across the PTX texts of one module, and works out what each kernel can reach."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from vgpu.alignment import align_up
from vgpu.errors import InvalidCode
from vgpu.ir.components import strong_components
from vgpu.ir.spaces import WINDOW_BYTES, WINDOWS, Space
from vgpu.ptx.index import Global, Routine, Unit
from vgpu.ptx.syntax import Declaration

# Function pointers lie past every data window, so that reading through one is a fault.
_FIRST_FUNCTION_ADDRESS = WINDOWS[Space.PARAMETER] + WINDOW_BYTES
_FUNCTION_SPACING = 256
_DYNAMIC_SHARED_ALIGNMENT = 16


class SharedLayout(NamedTuple):
    """Offsets from the start of a block's own shared memory."""

    offsets: dict[tuple[Routine | Global, Declaration], int]  # by the owner of each declaration
    static_bytes: int  # dynamic shared memory begins here


class Program:
    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units
        self._mentions: dict[Routine, list[Routine | Global]] = {}
        self._recursive: dict[Routine, bool] = {}
        self._exported: dict[str, Routine | Global] = {}
        for unit in units:
            for name, symbol in unit.symbols.items():
                if symbol.linkage in ("visible", "weak", "common"):
                    self._export(name, symbol)
        # Every definition that survives linking, under a name of its own.
        self.symbols = dict(self._exported)
        for number, unit in enumerate(units):
            for name, symbol in unit.symbols.items():
                if symbol.linkage in ("", "extern"):
                    symbol.name = f"{name}#{number}" if name in self.symbols else name
                    self.symbols[symbol.name] = symbol

    def _export(self, name: str, symbol: Routine | Global) -> None:
        other = self._exported.get(name)
        if other and other.linkage == symbol.linkage == "visible":
            raise InvalidCode(f"{name} is defined in two of the linked PTX files")
        if other is None or symbol.linkage == "visible":
            self._exported[name] = symbol

    def find(self, unit: Unit, name: str) -> Routine | Global | None:
        name = unit.aliases.get(name, name)
        own = unit.symbols.get(name)
        return own if own and own.linkage in ("", "extern") else self._exported.get(name)

    @cached_property
    def function_addresses(self) -> dict[str, int]:
        names = [name for name, symbol in self.symbols.items() if isinstance(symbol, Routine)]
        return {name: _FIRST_FUNCTION_ADDRESS + _FUNCTION_SPACING * number for number, name in enumerate(names)}

    @cached_property
    def constants(self) -> list[Global]:
        return [
            each for each in self.symbols.values() if isinstance(each, Global) and each.declaration.space == "const"
        ]

    @cached_property
    def _has_functions_or_shared(self) -> bool:
        return any(
            not symbol.is_kernel if isinstance(symbol, Routine) else symbol.declaration.space == "shared"
            for symbol in self.symbols.values()
        )

    def _mentioned(self, routine: Routine) -> list[Routine | Global]:
        if not self._has_functions_or_shared:
            return []
        if routine not in self._mentions:
            found = (self.find(routine.unit, word) for word in sorted(routine.words))
            self._mentions[routine] = [symbol for symbol in found if symbol]
        return self._mentions[routine]

    @cached_property
    def address_taken(self) -> list[Routine]:
        """The device functions that a pointer may name."""
        found: set[Routine | Global | None] = set()
        for unit in self.units:
            names = unit.moved_names()
            for symbol in unit.symbols.values():
                if isinstance(symbol, Global) and symbol.initialiser:
                    names.update(relocation.symbol for relocation in symbol.initialiser.relocations)
            found.update(self.find(unit, name) for name in names)
        return [each for each in _device_functions(self.symbols.values()) if each in found]

    def callees(self, routine: Routine) -> list[Routine]:
        """At least every function that it calls."""
        indirect = self.address_taken if routine.calls_indirectly else []
        return _device_functions(self._mentioned(routine)) + indirect

    def reachable(self, kernel: Routine) -> list[Routine]:
        found, seen = [kernel], {kernel}
        for routine in found:
            for callee in self.callees(routine):
                if callee not in seen:
                    seen.add(callee)
                    found.append(callee)
        return found

    def is_recursive(self, routine: Routine) -> bool:
        if routine not in self._recursive:
            for cycle in strong_components([routine], self._undecided_callees):
                self._recursive.update(dict.fromkeys(cycle, len(cycle) > 1 or cycle[0] in self.callees(cycle[0])))
        return self._recursive[routine]

    def _undecided_callees(self, routine: Routine) -> list[Routine]:
        return [callee for callee in self.callees(routine) if callee not in self._recursive]

    def shared_layout(self, kernel: Routine) -> SharedLayout:
        routines = self.reachable(kernel)
        mentioned = {symbol for routine in routines for symbol in self._mentioned(routine)}
        owned: list[tuple[Routine | Global, Declaration]]
        owned = [(routine, declaration) for routine in routines for declaration in routine.memory]
        owned += [
            (symbol, symbol.declaration)
            for symbol in (self.symbols.values() if mentioned else ())
            if isinstance(symbol, Global) and symbol in mentioned
        ]
        shared = [(owner, declaration) for owner, declaration in owned if declaration.space == "shared"]
        offsets, end = {}, 0
        for owner, declaration in shared:
            if declaration.elements:
                offsets[owner, declaration] = start = align_up(end, declaration.alignment)
                end = start + declaration.size
        if dynamic := [key for key in shared if not key[1].elements]:
            end = align_up(end, max(_DYNAMIC_SHARED_ALIGNMENT, *(each.alignment for _, each in dynamic)))
            offsets.update(dict.fromkeys(dynamic, end))
        return SharedLayout(offsets, end)

    def local_bytes(self, kernel: Routine) -> int:
        """The frames along the deepest chain of calls, a recursive function counting once."""
        depths: dict[Routine, int] = {}
        callees_first = strong_components([kernel], self.callees)
        for routine in (each for cycle in callees_first for each in reversed(cycle)):
            own = sum(align_up(each.size, 8) for each in routine.memory if each.space == "local")
            depths[routine] = own + max((depths.get(callee, 0) for callee in self.callees(routine)), default=0)
        return depths[kernel]


def _device_functions(symbols: Iterable[Routine | Global]) -> list[Routine]:
    return [symbol for symbol in symbols if isinstance(symbol, Routine) and not symbol.is_kernel]


def parameter_offsets(kernel: Routine) -> list[int]:
    """Of each parameter, and then of the end."""
    offsets, end = [], 0
    for parameter in kernel.header.prototype.parameters:
        offsets.append(align_up(end, parameter.alignment))
        end = offsets[-1] + parameter.size
    return [*offsets, end]
