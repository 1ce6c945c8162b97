"""Findings as SARIF, for code scanning, and as JUnit XML, for test dashboards."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree import ElementTree

from vgpu import __version__
from vgpu.device.report import NOT_RUN, Outcome

Fields = Mapping[str, Any]
_ROOT = "%SRCROOT%"
_NOT_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _repository_root() -> Path:
    """Code scanning matches files by their paths from there."""
    here = Path.cwd()
    found = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    return Path(os.environ.get("GITHUB_WORKSPACE") or found)


def _sarif_location(file: str, line: int, role: str, root: Path) -> dict[str, Any]:
    path = Path(os.path.realpath(file))
    if path.is_relative_to(root):
        artifact = {"uri": quote(os.fsencode(path.relative_to(root))), "uriBaseId": _ROOT}
    else:
        artifact = {"uri": path.as_uri()}
    return {
        "physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line}},
        "message": {"text": role},
    }


def _sarif_result(finding: Fields, program: str, root: Path) -> dict[str, Any]:
    """Code scanning drops a result that has no place, so the program stands in."""
    known = (place for place in finding["locations"] if place["file"])
    places = [_sarif_location(place["file"], place["line"], place["role"], root) for place in known]
    places = places or [_sarif_location(program, 1, "in this program, at no known line", root)]
    return {
        "ruleId": finding["kind"],
        "level": "error",
        "message": {"text": finding["message"]},
        "locations": places[:1],
        "relatedLocations": [{"id": number, **place} for number, place in enumerate(places[1:], 1)],
        "occurrenceCount": finding.get("count", 1),
        "properties": {key: finding[key] for key in ("kernel", "replay", "cause", "call") if finding.get(key)},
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


def junit(outcome: Outcome, command: Sequence[str], exit_code: int | None) -> str:
    """A failed test for each finding, an error for work not done, and one test for the program's own exit status."""

    def add(parent: ElementTree.Element, tag: str, text: str = "", **attributes: object) -> ElementTree.Element:
        cleaned = {name: _NOT_XML.sub("?", str(value)) for name, value in attributes.items() if value is not None}
        element = ElementTree.SubElement(parent, tag, cleaned)
        element.text = _NOT_XML.sub("?", text) or None
        return element

    root, program = ElementTree.Element("testsuites"), os.path.basename(command[0])
    entries, errors = [*outcome.findings, *outcome.not_run], len(outcome.not_run) + (exit_code != 0)
    counts: dict[str, Any] = {"tests": len(entries) + 1, "failures": len(outcome.findings), "errors": errors}
    suite = add(root, "testsuite", name=f"vgpu {program}", **counts)
    ending = add(suite, "testcase", classname=program, name="exit status")
    if exit_code != 0:
        add(ending, "error", message="the program did not end" if exit_code is None else f"exit status {exit_code}")
    for finding in entries:
        places = [place for place in finding["locations"] if place["file"]]
        file, line = (places[0]["file"], places[0]["line"]) if places else (None, None)
        name = f"{finding['kind']} at {os.path.basename(file)}:{line}" if file else finding["kind"]
        case = add(suite, "testcase", classname=finding["kernel"] or program, name=name, file=file, line=line)
        lines = [finding["message"], *(f"{place['role']} at {place['file']}:{place['line']}" for place in places)]
        tag = "error" if finding["kind"] == NOT_RUN else "failure"
        add(case, tag, "\n".join(lines), type=finding["kind"], message=finding["message"].partition("\n")[0])
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
