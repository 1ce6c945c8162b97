"""Findings as GitHub Actions annotations, which mark their lines in a pull request."""

import os
from collections.abc import Iterator

from vgpu.findings.records import Record, source_lines

ANNOTATE_VARIABLE = "VGPU_ANNOTATE"  # the Action sets it to "github"

_IN_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def workflow_commands(finding: Record, workspace: str) -> Iterator[str]:
    """A line for each place, or one without a place."""
    title = f"title={('vgpu: ' + finding['kind']).translate(_IN_PROPERTY)}"
    places = source_lines(finding)
    for file, line, role in places:
        path = os.path.abspath(file).removeprefix(workspace.rstrip("/") + "/" if workspace else "")
        message = f"{finding['message']}\nHere: {role}.".translate(_IN_MESSAGE)
        yield f"::error file={path.translate(_IN_PROPERTY)},line={line},{title}::{message}\n"
    if not places:
        yield f"::error {title}::{finding['message'].translate(_IN_MESSAGE)}\n"
