"""Assembles the debug sections that PTX carries as text.

The address of a label in code is its line in the PTX. A variable's address is a number that stands for its name.
"""

from __future__ import annotations

import re

from vgpu.ptx.index import Unit
from vgpu.ptx.tokens import COMMENT, IDENTIFIER

_FIRST_SYMBOL, _SYMBOL_SPACING = 1 << 56, 1 << 32
_CODE_LABEL = re.compile(rf"(?m)^[ \t]*({IDENTIFIER}):")
_ITEM = re.compile(rf"({IDENTIFIER}):|\.b(8|16|32|64)[ \t]+([^\n}}]*)")
_TERM = re.compile(r"([+-]?)\s*([\w$.%]+)")


class Sections:
    def __init__(self, unit: Unit) -> None:
        self.contents: dict[str, bytearray] = {}  # by name, without the dot
        self.labels: dict[str, int] = {}
        self._symbols: dict[str, int] = {}
        pending: list[tuple[bytearray, int, int, str]] = []  # what may name a label that is still to come
        for name, start, end in unit.parts:
            if name.startswith(".debug"):
                text = re.sub(COMMENT, "", unit.text[unit.text.index("{", start) : end])
                self._assemble(self.contents.setdefault(name[1:], bytearray()), text, pending)
            else:
                line = unit.line_at(start)
                for match in _CODE_LABEL.finditer(unit.text, start, end):
                    line, start = line + unit.text.count("\n", start, match.start()), match.start()
                    self.labels[match[1]] = line
        for data, offset, size, expression in pending:
            total = sum(self._value(term) * (-1 if sign == "-" else 1) for sign, term in _TERM.findall(expression))
            data[offset : offset + size] = (total % (1 << 8 * size)).to_bytes(size, "little")
        self._names = list(self._symbols)

    def _assemble(self, data: bytearray, text: str, pending: list[tuple[bytearray, int, int, str]]) -> None:
        for label, bits, values in _ITEM.findall(text):
            if label:
                self.labels[label] = len(data)
                continue
            for value in values.split(","):
                if bits == "8" and value.isdigit():
                    data.append(int(value) & 255)
                else:
                    pending.append((data, len(data), int(bits) // 8, value))
                    data += bytes(int(bits) // 8)

    def _value(self, term: str) -> int:
        if term[0].isdigit():
            return int(term, 16 if term[:2].lower() == "0x" else 10)
        if term.startswith("."):  # the start of a section
            return 0
        if term in self.labels:
            return self.labels[term]
        return self._symbols.setdefault(term, _FIRST_SYMBOL + _SYMBOL_SPACING * len(self._symbols))

    def symbol_at(self, address: int) -> tuple[str, int] | None:
        """The name that an address stands for, and the offset from it."""
        number, offset = divmod(address - _FIRST_SYMBOL, _SYMBOL_SPACING)
        return (self._names[number], offset) if 0 <= number < len(self._names) else None

    def string_at(self, label: str, offset: int) -> str:
        strings = self.contents.get("debug_str", bytearray())
        start = self.labels.get(label, len(strings)) + offset
        return strings[start : strings.find(0, start)].decode(errors="replace")
