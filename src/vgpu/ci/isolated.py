"""Runs a vgpu command with exactly the given settings, on a machine of its own, and collects its findings."""

import json
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from vgpu.ci.bounded import Finished, Limits, run_vgpu
from vgpu.findings.journal import JOURNAL_VARIABLE
from vgpu.findings.records import Record
from vgpu.machine.folder import MACHINE_VARIABLE
from vgpu.settings import Settings, to_environment


class Result(NamedTuple):
    run: Finished
    findings: list[Record]
    not_run: list[Record]


def run_isolated(
    words: Sequence[str],
    settings: Settings,
    limits: Limits,
    folder: str | None,
    cancel: threading.Event | None = None,
    variables: Mapping[str, str] = {},
    on_terminal: bool = False,
) -> Result:
    with tempfile.TemporaryDirectory(prefix="vgpu-run-", ignore_cleanup_errors=True) as scratch:
        report = Path(scratch, "report.json")
        # A runtime folder of its own keeps the run off any served machine.
        environment = {**os.environ, "VGPU_CONFIG": os.devnull, "VGPU_RUNTIME_DIR": scratch, "VGPU_GPU": settings.gpu}
        for name in (MACHINE_VARIABLE, JOURNAL_VARIABLE):
            environment.pop(name, None)
        environment |= to_environment(
            settings._replace(report=str(report), sarif="", junit="", coverage="", timeline=""), environment
        )
        run = run_vgpu(words, limits, folder, {**environment, **variables}, cancel, on_terminal)
        try:
            fields = json.loads(report.read_text())
        except (OSError, ValueError):  # it never started, or was killed
            return Result(run, [], [])
        return Result(run, fields["findings"], fields["not_run"])
