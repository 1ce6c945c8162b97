"""Puts source lines back into the PTX that a cubin holds, which is all that we get from Triton and Pallas.

ptxas leaves a blank line for each `.loc` directive and comment. But it writes two line tables for its machine code, one
to the source and one to the PTX, and an address joins them.
"""

from __future__ import annotations

import bisect
import re

from vgpu.binaries.line_programs import Row, sequences

_PLAIN_PATH = re.compile(r'[^"\\\x00-\x1f\ud800-\udfff]+')  # it can stand in quotes as it is
_LIBRARY_FILE = re.compile(r"-packages/|/include/")


def _users_row(row: Row) -> Row:
    while row.caller and _LIBRARY_FILE.search(row.file):
        row = row.caller
    return row


def _sources(to_source: bytes, to_ptx: bytes) -> dict[int, Row]:
    """By the index of a line of PTX."""
    sources: dict[int, Row] = {}
    for source_rows, ptx_rows in zip(sequences(to_source), sequences(to_ptx), strict=False):
        if source_rows[-1].address != ptx_rows[-1].address:
            return {}
        addresses = [row.address for row in source_rows]
        for row in ptx_rows[:-1]:
            if index := bisect.bisect(addresses, row.address):
                sources.setdefault(row.line - 1, _users_row(source_rows[index - 1]))
    return sources


def _is_inline_assembly(line: str) -> bool:
    """LLVM puts a tab after the name of each instruction that it prints itself."""
    return bool(line) and "\t" not in line and not line.endswith(":")


def _depth_in_assembly(lines: list[str], index: int) -> int:
    """LLVM gives each line of a Triton kernel's inline assembly a `.loc`, each with a source line one further on."""
    first = index
    while first > 1 and not lines[first - 1] and _is_inline_assembly(lines[first]):
        if not _is_inline_assembly(lines[first - 2]):
            break
        first -= 2
    return (index - first) // 2


def _gap_before(lines: list[str], index: int) -> int | None:
    """The nearest blank line above an instruction, if a directive can stand there."""
    while index >= 0 and lines[index]:
        if ".entry" in lines[index] or ".func" in lines[index]:
            return None
        index -= 1
    previous = next((lines[above] for above in range(index, -1, -1) if lines[above]), "")
    return index if previous.rstrip().endswith((";", "{", "}", ":")) else None


def with_source_lines(text: str, to_source: bytes, to_ptx: bytes) -> str:
    """The text keeps the numbers of its lines."""
    lines, files = text.split("\n"), dict[str, int]()
    directives: dict[int, str] = {}
    for index, row in sorted(_sources(to_source, to_ptx).items()):
        is_instruction = 0 <= index < len(lines) and lines[index].rstrip().endswith(";")
        if is_instruction and _PLAIN_PATH.fullmatch(row.file) and (gap := _gap_before(lines, index)) is not None:
            line = row.line - (_depth_in_assembly(lines, index) if row.file.endswith(".py") else 0)
            directives.setdefault(gap, f".loc {files.setdefault(row.file, len(files) + 1)} {max(line, 0)} 0")
    lines = [directives.get(index, line) for index, line in enumerate(lines)]
    return "\n".join([*lines, *(f'.file {number} "{file}"\n' for file, number in files.items())])
