"""Findings as SARIF, for code scanning."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from vgpu.findings.outcome import Outcome
from vgpu.findings.records import Record, source_lines
from vgpu.version import __version__

_ROOT = "%SRCROOT%"


def _repository_root() -> Path:
    """Code scanning matches files by their paths from there."""
    here = Path.cwd()
    found = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return Path(os.environ.get("GITHUB_WORKSPACE") or found)


def _sarif_location(file: str, line: int, role: str, root: Path) -> dict[str, object]:
    path = Path(os.path.realpath(file))
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}
    else:
        artifact = {"uri": path.as_uri()}
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}},
        "message": {"text": role},
    }


def _sarif_result(finding: Record, program: str, root: Path) -> dict[str, object]:
    """Code scanning drops a result that has no place, so the program stands in."""
    places = [_sarif_location(*place, root) for place in source_lines(finding)]
    places = places or [_sarif_location(program, 1, "in this program, at no known line", root)]
    return {
        "ruleId": finding["kind"],
        "level": "error",
        "message": {"text": finding["message"]},
        "locations": places[:1],
        "relatedLocations": [{"id": number, **place} for number, place in enumerate(places[1:], 1)],
        "occurrenceCount": finding["count"],
        "properties": {
            key: finding.get(key) for key in ("kernel", "fix", "replay", "cause", "call") if finding.get(key)
        },
    }


def sarif(outcome: Outcome, command: Sequence[str], exit_code: int | None) -> str:
    entries, root = [*outcome.findings, *outcome.not_run], _repository_root().resolve()
    rules = [{"id": kind} for kind in sorted({entry["kind"] for entry in entries})]
    run = {
        "tool": {"driver": {"name": "vgpu", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": exit_code is not None and not outcome.not_run}],
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().rstrip("/") + "/"}},
        "results": [_sarif_result(entry, command[0], root) for entry in entries],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"
