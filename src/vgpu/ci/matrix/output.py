"""The results of a matrix run, for people and as JUnit XML."""

from collections.abc import Iterator, Sequence

from vgpu.ci.matrix.comparison import AGREE, NO_BASELINE, Row, ending, has_failed_checks, has_run, kinds, work
from vgpu.findings.junit import Case, Problem, document
from vgpu.findings.outcome import describe
from vgpu.messages import printable

_BRIEF_LINES = 8
_JUNIT_CHARACTERS = 1 << 16


def summary(rows: Sequence[Row], status: int, whole_diff: bool) -> Iterator[str]:
    width = max(len(row.cell.label) for row in rows)
    for row in rows:
        outcome = f"DIFFERS: {'; '.join(row.differences)}" if row.differences else "agrees"
        if status == NO_BASELINE:
            outcome = _outcome(row)
        if row is rows[0]:
            outcome = f"baseline, {_outcome(row)}"
        yield f"{row.cell.label:<{width}}  {row.result.run.seconds:5.1f} s  {outcome}"
    if status == NO_BASELINE:
        yield from ("", f"{_trouble(rows[0])} ({_outcome(rows[0])}).", *_last_words(rows[0], whole_diff))
        return
    differing = [row for row in rows if row.differences]
    alike: dict[tuple[str, ...], list[Row]] = {}
    for row in differing:
        alike.setdefault((*row.differences, *row.diff[2:]), []).append(row)
    for row, *others in alike.values():
        yield ""
        yield f"{', '.join(each.cell.label for each in (row, *others))}:"
        shown = row.diff if whole_diff else row.diff[: _BRIEF_LINES + 3]
        yield from map(printable, shown)
        if len(shown) < len(row.diff):
            yield "... --show-diff shows the rest"
        if row.result.run.stderr != rows[0].result.run.stderr:
            yield from _last_words(row, whole_diff)
    yield ""
    yield f"All {len(rows)} runs agree." if status == AGREE else f"{len(differing)} of {len(rows)} runs differ."
    if status == AGREE and rows[0].result.findings:  # under --error-exitcode 0
        yield from (f"All have the same findings: {kinds(rows[0].result)}.", *_last_words(rows[0], whole_diff))


def _trouble(baseline: Row) -> str:
    if not has_run(baseline.result):
        return "The baseline did not run"
    return "The baseline has findings" if has_failed_checks(baseline) else "Every run failed, the baseline too"


def _outcome(row: Row) -> str:
    result = row.result
    parts = [ending(result)]
    if result.findings:
        parts.append(kinds(result))
    if result.not_run:
        parts.append(work(result))
    return ", ".join(parts)


def _last_words(row: Row, whole: bool) -> list[str]:
    run = row.result.run
    lines = (run.stderr or ("" if row.diff else run.stdout)).splitlines()
    return [f"| {printable(line)}" for line in (lines if whole else lines[-_BRIEF_LINES:])]


def _problem(row: Row, status: int, baseline: Row) -> Problem | None:
    result = row.result
    if status == NO_BASELINE and has_run(baseline.result):
        return Problem("failure", _outcome(row))
    if status == NO_BASELINE:
        return Problem("error", f"the baseline did not run; this run: {ending(result)}")
    if result.not_run:
        return Problem("error", work(result), "\n".join(map(describe, result.not_run)))
    return Problem("failure", "; ".join(row.differences), "\n".join(row.diff)) if row.differences else None


def junit(rows: Sequence[Row], status: int, program: str) -> str:
    cases = []
    for row in rows:
        run = row.result.run
        outputs = {"system-out": run.stdout[-_JUNIT_CHARACTERS:], "system-err": run.stderr[-_JUNIT_CHARACTERS:]}
        time = {"time": f"{run.seconds:.3f}"}
        cases.append(Case(program, row.cell.label, _problem(row, status, rows[0]), time, outputs))
    return document(program, cases)
