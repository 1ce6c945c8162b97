"""Compares each run with the first, the baseline."""

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from vgpu.ci.isolated import Result
from vgpu.ci.matrix.cells import Cell

AGREE, DIFFER, NO_BASELINE = 0, 3, 4

_COULD_NOT_START = (126, 127)
_NO_GPU = re.compile(r"(?m)^vgpu: .*finds no GPU on ")
_MOST_DIFFED_LINES = 2000


class Row(NamedTuple):
    cell: Cell
    result: Result
    differences: list[str]  # from the baseline
    diff: list[str]


def compare(runs: Sequence[tuple[Cell, Result]], ignored: Sequence[re.Pattern[str]]) -> list[Row]:
    first_cell, first = runs[0]
    expected = _lines(first_cell, first, ignored)
    rows = []
    for cell, result in runs:
        lines = _lines(cell, result, ignored)
        differences = [
            f"{describe(result)}, not {describe(first)}"
            for describe in (ending, kinds, work)
            if describe(result) != describe(first)
        ]
        diff = _diff(expected, lines, first_cell.label, cell.label) if lines != expected else []
        if diff:
            differences.append("other output")
        rows.append(Row(cell, result, differences, diff))
    return rows


def verdict(rows: Sequence[Row]) -> int:
    """A baseline that fails by itself where another run succeeds has run: that is a difference between cards."""
    first = rows[0].result
    if not has_run(first) or has_failed_checks(rows[0]) or all(row.result.run.status for row in rows):
        return NO_BASELINE
    return DIFFER if any(row.differences for row in rows) else AGREE


def has_run(result: Result) -> bool:
    run = result.run
    return not (run.stopped or run.status in _COULD_NOT_START or result.not_run or _NO_GPU.search(run.stderr))


def has_failed_checks(row: Row) -> bool:
    return bool(row.result.findings and row.cell.settings.error_exitcode)


def work(result: Result) -> str:
    causes = {entry["cause"] for entry in result.not_run} | (
        {"no-code"} if _NO_GPU.search(result.run.stderr) else set()
    )
    return f"work left undone ({', '.join(sorted(causes))})" if causes else "all work done"


def ending(result: Result) -> str:
    return f"stopped at the {result.run.stopped} limit" if result.run.stopped else f"exit {result.run.status}"


def kinds(result: Result) -> str:
    return " and ".join(sorted({finding["kind"] for finding in result.findings})) or "no findings"


def _lines(cell: Cell, result: Result, ignored: Sequence[re.Pattern[str]]) -> list[str]:
    lines = result.run.stdout.replace(cell.gpu_name, "<GPU>").split("\n")
    return [line for line in lines if not any(pattern.search(line) for pattern in ignored)]


def _diff(expected: list[str], actual: list[str], first_label: str, label: str) -> list[str]:
    """difflib takes quadratic time at worst, so it sees only a window from the first difference."""
    pairs = enumerate(zip(expected, actual, strict=False))
    first = next((number for number, (old, new) in pairs if old != new), min(len(expected), len(actual)))
    window = slice(max(first - 2, 0), first + _MOST_DIFFED_LINES)

    def renumber(match: re.Match[str]) -> str:
        return f"{match[1]}{int(match[2]) + window.start}"

    diff = difflib.unified_diff(expected[window], actual[window], first_label, label, n=2, lineterm="")
    return [re.sub(r"( [-+])(\d+)", renumber, line) if line.startswith("@@") else line for line in diff]
