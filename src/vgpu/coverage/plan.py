"""What a kernel's counters stand for, and the counts of lines and branches that follow from them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vgpu.ir.module import Lines


class Counted(NamedTuple):
    """An instruction. A function that is inlined twice has each of its own twice."""

    lines: Lines
    code_line: int
    counter: int


class Plan:
    """It is pickled with the kernel."""

    def __init__(self) -> None:
        self.lines: list[Counted] = []
        self.branches: list[tuple[Counted, int]] = []  # each with the counter of the threads that jump
        self.size = 0

    def new_counter(self) -> int:
        self.size += 1
        return self.size - 1

    def line_counts(self, values: Sequence[int]) -> Iterator[tuple[tuple[str, int], int]]:
        """For each chain of calls, a line has run as often as its busiest instruction."""
        instructions: defaultdict[Lines, Counter[int]] = defaultdict(Counter)
        for lines, code_line, counter in self.lines:
            instructions[lines][code_line] += values[counter]
        counts = {lines: max(each.values()) for lines, each in instructions.items()}
        for lines, count in list(counts.items()):
            for depth in range(1, len(lines)):  # a call that was inlined may have no instruction of its own
                counts[lines[depth:]] = counts.get(lines[depth:]) or count
        return ((lines[0], count) for lines, count in counts.items())
