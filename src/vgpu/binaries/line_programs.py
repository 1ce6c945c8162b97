"""Reads the DWARF line tables of a cubin, which stand alone, with no unit that refers to them."""

from __future__ import annotations

import io
import os
import struct
from typing import NamedTuple

_HEADER = struct.Struct("<IHIBBbBB")
_EXTENDED, _COPY, _ADVANCE_ADDRESS, _ADVANCE_LINE, _SET_FILE, _ADVANCE_MOST, _ADVANCE_FIXED = 0, 1, 2, 3, 4, 8, 9
_END_SEQUENCE, _SET_ADDRESS, _INLINED_CALL = 1, 2, 0x90  # the last is NVIDIA's own


class Row(NamedTuple):
    address: int  # from the start of its function
    file: str
    line: int
    caller: Row | None  # where it was inlined


def _number(stream: io.BytesIO, signed: bool = False) -> int:
    value, shift, byte = 0, 0, 0x80
    while byte & 0x80:
        byte = stream.read(1)[0]
        value |= (byte & 0x7F) << shift
        shift += 7
    return value - (1 << shift) if signed and byte & 0x40 else value


def _name(stream: io.BytesIO) -> str:
    return os.fsdecode(bytes(iter(lambda: stream.read(1)[0], 0)))


def _files(stream: io.BytesIO) -> list[str]:
    folders, files = ["", *iter(lambda: _name(stream), "")], [""]
    while name := _name(stream):
        folder, _time, _size = (_number(stream) for _ in range(3))
        files.append(os.path.join(folders[folder], name))
    return files


def sequences(section: bytes) -> list[list[Row]]:
    """The rows of each function; its last marks its end. A damaged table, or one of a later DWARF, gives none."""
    try:
        return _read(section)
    except (IndexError, ZeroDivisionError, struct.error):
        return []


def _read(section: bytes) -> list[list[Row]]:
    length, version, header_length, unit, _, line_base, line_range, first_special = _HEADER.unpack_from(section)
    if version > 3:
        return []
    stream = io.BytesIO(section[: length + 4])
    stream.seek(_HEADER.size)
    operand_counts, files = stream.read(first_special - 1), _files(stream)
    stream.seek(10 + header_length)
    found: list[list[Row]] = []
    rows: list[Row] = []
    address, file, line, caller = 0, 1, 1, None

    def add_row() -> None:
        rows.append(Row(address, files[file] if file < len(files) else "", line, caller))

    while opcode := stream.read(1):
        code = opcode[0]
        if code >= first_special:
            steps, lines = divmod(code - first_special, line_range)
            address, line = address + steps * unit, line + line_base + lines
            add_row()
        elif code == _EXTENDED:
            operands = io.BytesIO(stream.read(min(_number(stream), length)))
            kind = operands.read(1)[0]
            if kind == _END_SEQUENCE:
                add_row()
                found.append(rows)
                rows, address, file, line, caller = [], 0, 1, 1, None
            elif kind == _SET_ADDRESS:
                address = 0
            elif kind == _INLINED_CALL:
                number = _number(operands)
                caller = rows[number - 1] if 0 < number <= len(rows) else None
        elif code == _COPY:
            add_row()
        elif code == _ADVANCE_ADDRESS:
            address += _number(stream) * unit
        elif code == _ADVANCE_LINE:
            line += _number(stream, signed=True)
        elif code == _SET_FILE:
            file = _number(stream)
        elif code == _ADVANCE_MOST:
            address += (255 - first_special) // line_range * unit
        elif code == _ADVANCE_FIXED:
            address += int.from_bytes(stream.read(2), "little")
        else:
            for _ in range(operand_counts[code - 1]):
                _number(stream)
    return found
