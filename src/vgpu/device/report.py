"""The --report file. Each device process appends its findings to a journal, which `vgpu run` turns into the report."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Mapping
from typing import Any

from vgpu.memfd import memfd_create

FORMAT_VERSION = 1
JOURNAL_VARIABLE = "VGPU_JOURNAL"
REPLAY_VARIABLE = "VGPU_REPLAY"  # the command that repeats this run


def new_journal() -> str:
    """A path that lasts as long as this process."""
    return f"/proc/{os.getpid()}/fd/{memfd_create('vgpu-journal')}"


def append(journal: str | None, finding: Mapping[str, Any]) -> None:
    if not journal:
        return
    with contextlib.suppress(OSError):  # this program has outlived its `vgpu run`, or has become another user's
        descriptor = os.open(journal, os.O_WRONLY | os.O_APPEND)
        os.write(descriptor, json.dumps(finding).encode() + b"\n")
        os.close(descriptor)


def read_journal(journal: str) -> list[dict[str, Any]]:
    with open(journal) as lines:
        return fold([json.loads(line) for line in lines if line.endswith("\n")])


def fold(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The findings among a journal's entries. Their repeats come later, in entries of their own."""
    findings = [entry for entry in entries if "repeats" not in entry]
    named = {finding.pop("id", None): finding for finding in findings}
    for entry in entries:
        for name, times in entry.get("repeats", {}).items():
            if name in named:
                named[name]["count"] += times
    return findings


def format_of(path: str) -> str:
    return "sarif" if path.endswith((".sarif", ".sarif.json")) else "junit" if path.endswith(".xml") else "json"


def as_text(format: str, findings: list[dict[str, Any]], **fields: Any) -> str:
    if format == "json":
        return json.dumps({"version": FORMAT_VERSION, **fields, "findings": findings}, indent=2) + "\n"
    from vgpu.device.report_formats import junit, sarif

    return sarif(findings) if format == "sarif" else junit(findings, fields["command"], fields["exit_code"])
