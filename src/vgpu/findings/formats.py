"""The report of a run, as JSON, SARIF or JUnit XML."""

import json
import os
from collections.abc import Sequence

from vgpu.findings.fixes import fix_lines
from vgpu.findings.junit import Case, Problem, document
from vgpu.findings.outcome import Outcome
from vgpu.findings.records import NOT_RUN, Record, source_lines
from vgpu.findings.sarif import sarif

FORMAT_VERSION = 1


def _test_case(record: Record, program: str) -> Case:
    """A finding is a failed test, and work that was not done an error."""
    places = source_lines(record)
    lines = (f"{role} at {file}:{line}" for file, line, role in places)
    text = "\n".join([record["message"], *lines, *fix_lines(record.get("fix", ""))])
    tag = "error" if record["kind"] == NOT_RUN else "failure"
    problem = Problem(tag, record["message"].partition("\n")[0], text, record["kind"])
    group = record["kernel"] or program
    if not places:
        return Case(group, record["kind"], problem)
    file, line, _ = places[0]
    return Case(group, f"{record['kind']} at {os.path.basename(file)}:{line}", problem, {"file": file, "line": line})


def _junit(outcome: Outcome, command: Sequence[str], exit_code: int | None) -> str:
    program = os.path.basename(command[0])
    ending = "the program did not end" if exit_code is None else f"exit status {exit_code}"
    cases = [Case(program, "exit status", None if exit_code == 0 else Problem("error", ending))]
    cases += (_test_case(record, program) for record in (*outcome.findings, *outcome.not_run))
    return document(f"vgpu {program}", cases)


def format_of(path: str) -> str:
    return "sarif" if path.endswith((".sarif", ".sarif.json")) else "junit" if path.endswith(".xml") else "json"


def as_text(format: str, outcome: Outcome, command: Sequence[str], gpu: str, exit_code: int | None) -> str:
    """`exit_code` is the program's own, or None if it has not ended."""
    if format == "json":
        fields = {"version": FORMAT_VERSION, "command": command, "gpu": outcome.gpu or gpu, "exit_code": exit_code}
        results = {"findings": outcome.findings, "not_run": outcome.not_run}
        idioms = {"let_through": outcome.let_through} if outcome.let_through else {}
        return json.dumps({**fields, **results, **idioms}, indent=2) + "\n"
    return (sarif if format == "sarif" else _junit)(outcome, command, exit_code)
