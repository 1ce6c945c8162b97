"""The functions and variables of one PTX text. An address of code is a line of that text."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from elftools.dwarf.die import DIE
from elftools.dwarf.dwarf_expr import DWARFExprOp, DWARFExprParser
from elftools.dwarf.locationlists import LocationEntry

from vgpu.binaries.debug_files import dwarf_of
from vgpu.debugger.symbols.dwarf_types import TYPE_TAGS, attribute, described_by, name_of
from vgpu.debugger.symbols.sections import Sections
from vgpu.debugger.symbols.types import Type
from vgpu.findings.demangle import demangle
from vgpu.ptx.index import Routine, Unit

Place = tuple[str, int]

_VARIABLES = ("DW_TAG_variable", "DW_TAG_formal_parameter")
_INLINED_LINE = re.compile(r"\.loc\s+(\d+)\s+(\d+)\s+\d+\s*,\s*function_name\s+([\w$.]+)(?:\+(\d+))?")


class Piece(NamedTuple):
    """Where a variable is, or a part of it. With none of the three, it is nowhere."""

    register: str = ""
    symbol: str = ""  # it is in memory, at `offset` from this
    constant: int | None = None
    offset: int = 0
    size: int = 0  # 0 for the whole


class Call(NamedTuple):
    """A function that is running, in its own code or inlined."""

    function: str
    place: Place | None
    scopes: tuple[DIE, ...] = ()  # innermost first


def function_name(symbol: str) -> str:
    """Without its result and its parameters."""
    name = re.sub(r"\(anonymous namespace\)::|\[abi:\w+\]| const$", "", demangle(symbol.partition("#")[0]))
    start, end, depth = 0, len(name), 0
    for index in range(len(name) - 1, -1, -1):
        depth += (name[index] in ")>") - (name[index] in "(<")
        if depth == 0 and name[index] == "(" and end == len(name):
            end = index
        elif depth == 0 and name[index] == " " and not name[:index].endswith("operator"):
            start = index + 1
            break
    return re.sub(r"^_INTERNAL_\w+::", "", name[start:end])


def variables_in(scope: DIE) -> list[DIE]:
    return [entry for entry in scope.iter_children() if entry.tag in _VARIABLES and name_of(entry)]


def _covers(scope: DIE, address: int) -> bool:
    low, high = (scope.attributes.get(name) for name in ("DW_AT_low_pc", "DW_AT_high_pc"))
    if not low or not high:
        return False
    return low.value <= address < high.value + (0 if high.form == "DW_FORM_addr" else low.value)


def _descendants(entry: DIE) -> Iterator[DIE]:
    for child in entry.iter_children():
        yield child
        yield from _descendants(child)


class DebugInfo:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._sections = sections = Sections(unit)
        self._dwarf = dwarf_of(lambda name: bytes(sections.contents.get(name, b"")))
        self._functions: dict[str, DIE] = {}  # by symbol
        self.globals: dict[str, DIE] = {}
        self._types: dict[str, DIE] = {}
        self._enumerators: dict[str, DIE] = {}
        for each in self._dwarf.iter_CUs() if unit.debug and "debug_info" in sections.contents else ():
            self._index(each.get_top_DIE(), "")
        self.has_variables = any(map(variables_in, self._functions.values())) or (unit.debug and bool(self._types))
        self._inlined_names = {
            (unit.files.get(int(file)), int(line)): sections.string_at(label, int(offset or 0))
            for file, line, label, offset in set(_INLINED_LINE.findall(unit.text))
        }

    def _index(self, parent: DIE, prefix: str) -> None:
        for entry in parent.iter_children():
            if entry.tag == "DW_TAG_subprogram" and "DW_AT_low_pc" in entry.attributes:
                self._functions[_symbol_of(entry)] = entry
            elif entry.tag == "DW_TAG_variable":
                self.globals[prefix + name_of(entry)] = entry
            elif entry.tag == "DW_TAG_namespace":
                self._index(entry, f"{prefix}{name_of(entry)}::".removeprefix("::"))
            elif entry.tag in TYPE_TAGS:
                self._types.setdefault(prefix + name_of(entry), entry)
                if entry.tag == "DW_TAG_enumeration_type":
                    self._enumerators |= {prefix + name_of(each): each for each in entry.iter_children()}

    def type_named(self, name: str) -> Type | None:
        return described_by(self._types[name]) if name in self._types else None

    def enumerator(self, name: str) -> tuple[Type, int] | None:
        entry = self._enumerators.get(name)
        parent = entry.get_parent() if entry else None
        return (described_by(parent), attribute(entry, "const_value")) if entry and parent else None

    def calls_at(self, symbol: str, address: int, places: tuple[Place, ...]) -> list[Call]:
        """Innermost first. With -G the inlining is in the DWARF, and with -lineinfo in the lines."""
        function, own_name = self._functions.get(symbol.partition("#")[0]), function_name(symbol)
        if function is None or len(places) > 1:
            inlined = [Call(function_name(self._inlined_names.get(place) or "??"), place) for place in places[:-1]]
            return [*inlined, Call(own_name, places[-1] if places else None)]
        path = [function]
        while inner := next((each for each in path[-1].iter_children() if _covers(each, address)), None):
            path.append(inner)
        calls, scopes, place = [], [], places[0] if places else None
        for scope in reversed(path):
            scopes.append(scope)
            if scope.tag == "DW_TAG_inlined_subroutine":
                calls.append(Call(function_name(_symbol_of(scope)), place, tuple(scopes)))
                file = self._unit.files.get(attribute(scope, "call_file"))
                scopes, place = [], (file, attribute(scope, "call_line", 0)) if file else None
        return [*calls, Call(own_name, place, tuple(scopes))]

    def registers_of(self, routine: Routine) -> set[str]:
        """Those that ever hold one of its variables."""
        function = self._functions.get(routine.name.partition("#")[0])
        variables = [entry for entry in _descendants(function) if entry.tag in _VARIABLES] if function else []
        return {piece.register for each in variables for _, pieces in self._locations(each) for piece in pieces}

    def location(self, variable: DIE, address: int) -> list[Piece]:
        if isinstance(constant := attribute(variable, "const_value"), int):
            return [Piece(constant=constant)]
        found = (pieces for span, pieces in self._locations(variable) if span is None or address in span)
        return next(found, [Piece()])

    def _locations(self, variable: DIE) -> Iterator[tuple[range | None, list[Piece]]]:
        location, parser = attribute(variable, "location"), DWARFExprParser(variable.cu.structs)
        if isinstance(location, list):
            yield None, self._pieces(parser.parse_expr(location))
        elif isinstance(location, int) and (lists := self._dwarf.location_lists()):
            for entry in lists.get_location_list_at_offset(location, variable):
                if isinstance(entry, LocationEntry):
                    yield range(entry.begin_offset, entry.end_offset), self._pieces(parser.parse_expr(entry.loc_expr))

    def _pieces(self, steps: list[DWARFExprOp]) -> list[Piece]:
        """An expression that compilers are not known to write for PTX leaves the variable nowhere."""
        pieces, piece = [], Piece()
        for step in steps:
            name = step.op_name.removeprefix("DW_OP_")
            if name == "regx" and piece == Piece():  # the number spells the register's name
                piece = Piece(step.args[0].to_bytes(16, "big").lstrip(b"\0").decode(errors="replace"))
            elif name == "addr" and piece == Piece() and (symbol := self._sections.symbol_at(step.args[0])):
                piece = Piece(symbol=symbol[0], offset=symbol[1])
            elif name == "plus_uconst" and piece.symbol:
                piece = piece._replace(offset=piece.offset + step.args[0])
            elif name in ("constu", "consts") and piece == Piece() and _is_value(steps, step):
                piece = Piece(constant=step.args[0])
            elif name == "piece":
                pieces.append(piece._replace(size=step.args[0]))
                piece = Piece()
            elif name != "stack_value" or piece.symbol:
                return [Piece()]
        return pieces or [piece]


def _is_value(steps: list[DWARFExprOp], constant: DWARFExprOp) -> bool:
    """Rather than an address."""
    following = steps[steps.index(constant) + 1 :]
    return bool(following) and following[0].op_name == "DW_OP_stack_value"


def _symbol_of(function: DIE) -> str:
    return attribute(function, "MIPS_linkage_name") or attribute(function, "linkage_name") or name_of(function)


debug_info_of = functools.lru_cache(maxsize=64)(DebugInfo)
