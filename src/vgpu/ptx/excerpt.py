"""Cuts a PTX text down to one kernel, since ptxas reads all of a module even when it is told to keep one entry."""

from __future__ import annotations

from vgpu.ptx.index import Global, Routine, Unit

_NAMES_OF_INLINED_FUNCTIONS = ".debug_str"  # .loc directives refer to it


def excerpt(unit: Unit, kernel: str) -> str:
    """Keeps the variables, and the functions that the kernel or a variable can lead to.

    Tables in global memory lose their values. The host may change those, so they have no bearing on the code.
    """
    needed = _needed_names(unit, kernel) | {_NAMES_OF_INLINED_FUNCTIONS}
    unneeded = [(start, end) for name, start, end in unit.parts if name not in needed]
    pieces, done = [], 0
    for start, end in sorted(unneeded + unit.table_values):
        pieces.append(unit.text[done:start])
        done = end
    pieces.append(unit.text[done:])
    return "".join(piece for piece in pieces if not piece.isspace())


def _needed_names(unit: Unit, kernel: str) -> set[str]:
    roots = {kernel, *unit.aliases, *unit.aliases.values()}
    for symbol in unit.symbols.values():
        if isinstance(symbol, Global) and symbol.initialiser:
            roots.update(relocation.symbol for relocation in symbol.initialiser.relocations)
    needed = _reached_from(unit, roots)
    if any(routine.calls_indirectly for routine in _routines(unit, needed)):
        # Any function whose address is taken may be the callee, and so bears on the kernel's registers. ptxas knows
        # that only from the code that takes the address.
        pointed_at = {routine.name for routine in _routines(unit, unit.moved_names())}
        takers = {routine.name for routine in _routines(unit, set(unit.symbols)) if pointed_at & routine.words}
        return _reached_from(unit, needed | takers)
    return needed


def _reached_from(unit: Unit, roots: set[str]) -> set[str]:
    reached, fresh = set(roots), roots
    while fresh:
        fresh = {word for routine in _routines(unit, fresh) for word in routine.words} - reached
        reached |= fresh
    return reached


def _routines(unit: Unit, names: set[str]) -> list[Routine]:
    return [symbol for name in names if isinstance(symbol := unit.symbols.get(name), Routine)]
