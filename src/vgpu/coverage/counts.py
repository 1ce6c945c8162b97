"""Counts of lines and branches: as entries of a journal, and as lcov's text."""

from __future__ import annotations

import itertools
import operator
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from vgpu.findings.finding import is_toolkit_file
from vgpu.findings.journal import Entry

_KEY = "coverage"
_LANGUAGE_FILE = re.compile(r"-packages/(triton|numba|numba_cuda|cupy|nvidia)/")


def is_covered_file(path: str) -> bool:
    """Not one of a compiler or of its libraries."""
    return not is_toolkit_file(path) and not _LANGUAGE_FILE.search(path)


class Branch(NamedTuple):
    file: str
    line: int
    number: int  # among those of its line


class Counts:
    def __init__(self) -> None:
        self.lines: Counter[tuple[str, int]] = Counter()
        self.ways: Counter[tuple[str, int, int, int]] = Counter()  # a `Branch`, and 0 to go on or 1 to jump

    def add_branch(self, branch: Branch, going_on: int, jumping: int) -> None:
        self.ways.update({(*branch, 0): going_on, (*branch, 1): jumping})

    def as_entry(self, folder: str) -> Entry:
        """`folder` is where relative paths start."""
        paths = {file: os.path.normpath(os.path.join(folder, file)) for file, _ in self.lines if is_covered_file(file)}
        tables = (
            [[paths[file], *place, count] for (file, *place), count in table.items() if file in paths]
            for table in (self.lines, self.ways)
        )
        return {_KEY: list(tables)}

    @classmethod
    def of(cls, entries: Iterable[Entry]) -> Counts:
        counts = cls()
        for lines, ways in (entry[_KEY] for entry in entries if _KEY in entry):
            for file, line, count in lines:
                counts.lines[file, line] += count
            for file, line, number, way, count in ways:
                counts.ways[file, line, number, way] += count
        return counts

    @property
    def files(self) -> set[str]:
        return {file for file, _ in self.lines}

    def as_lcov(self, files: Iterable[str]) -> str:
        lines, ways = _by_file(self.lines.items()), _by_file(self.ways.items())
        records = (_record(file, lines[file], ways.get(file, [])) for file in sorted(files))
        return "".join(f"{text}\n" for record in records for text in record)


def _by_file(counts: Iterable[tuple[tuple[str, *tuple[int, ...]], int]]) -> dict[str, list[list[int]]]:
    rows = sorted((file, [*place, count]) for (file, *place), count in counts)
    return {file: [row for _, row in own] for file, own in itertools.groupby(rows, operator.itemgetter(0))}


def _record(file: str, lines: list[list[int]], ways: list[list[int]]) -> Iterator[str]:
    reached = {line for line, count in lines if count}
    yield from ("TN:", f"SF:{file}")
    for line, number, way, count in ways:
        yield f"BRDA:{line},{number},{way},{count if line in reached else '-'}"
    yield from (f"BRF:{len(ways)}", f"BRH:{sum(count > 0 for *_, count in ways)}")
    yield from (f"DA:{line},{count}" for line, count in lines)
    yield from (f"LF:{len(lines)}", f"LH:{len(reached)}", "end_of_record")
