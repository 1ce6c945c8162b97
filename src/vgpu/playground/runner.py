"""Compiles and runs the page's source, one run at a time and within limits."""

import os
import re
import threading
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from vgpu import profiles
from vgpu.ci.bounded import Limits
from vgpu.ci.isolated import run_isolated
from vgpu.errors import VgpuError
from vgpu.findings.records import Record
from vgpu.playground import counters
from vgpu.settings import Settings

# Title, and the GPU that an example needs.
_EXAMPLES = {
    "race.cu": ("A race", ""),
    "out_of_bounds.cu": ("Out of bounds", ""),
    "coalescing.cu": ("Coalescing", ""),
    "bank_conflicts.cu": ("Bank conflicts", ""),
    "l2_persistence.cu": ("L2 persistence", "nvidia/rtx3090"),
    "wavefront_sum.hip": ("HIP", "amd/mi300x"),
}
_SOURCE_NAMES = {"nvidia": "main.cu", "amd": "main.hip"}
_COMPILER_ERROR = re.compile(r"main\.(?:cu|hip)(?:\((\d+)\)|:(\d+):\d+): (?:fatal )?error: (.*)")


class Busy(VgpuError):
    """Another run is in progress."""


def start_data(settings: Settings) -> dict[str, object]:
    folder = files("vgpu.playground") / "examples"
    examples = [
        {"title": title, "gpu": gpu, "source": (folder / name).read_text()} for name, (title, gpu) in _EXAMPLES.items()
    ]
    cards = map(profiles.load, _gpu_ids(settings))
    gpus = [card.as_dict() | {"bandwidth": card.memory_bytes_per_second} for card in cards]
    return {"examples": examples, "gpus": gpus, "gpu": settings.gpu}


def _gpu_ids(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*profiles.ids(), settings.gpu]))


class Runner:
    def __init__(self, settings: Settings, limits: Limits) -> None:
        self.settings = settings
        self._limits = limits
        self._running = threading.Lock()
        self._cancel = threading.Event()

    def stop(self) -> None:
        self._cancel.set()

    def run(self, request: Mapping[str, object]) -> dict[str, object]:
        source, gpu = request.get("source"), request.get("gpu")
        if not isinstance(source, str) or gpu not in _gpu_ids(self.settings):
            raise VgpuError("A run needs a source text and a GPU from the catalogue.")
        if not self._running.acquire(blocking=False):
            raise Busy("Another run is in progress. Wait for it, or stop it.")
        try:
            self._cancel.clear()
            with TemporaryDirectory(prefix="vgpu-playground-", ignore_cleanup_errors=True) as folder:
                name = _SOURCE_NAMES[profiles.load(gpu).vendor]
                Path(folder, name).write_bytes(source.encode(errors="replace"))
                chosen = self.settings._replace(gpu=gpu, check="all" if request.get("check") else "")
                return self._run(folder, name, chosen, bool(request.get("counters")))
        finally:
            self._running.release()

    def _run(self, folder: str, name: str, chosen: Settings, count: bool) -> dict[str, object]:
        run, findings, not_run = run_isolated(("run", "--", name), chosen, self._limits, folder, self._cancel)
        errors = [
            {"line": int(cuda or hip), "message": text} for cuda, hip, text in _COMPILER_ERROR.findall(run.stderr)
        ]
        run = run._replace(stderr=run.stderr.replace(f"{folder}/", ""))
        answer = {**run._asdict(), "findings": [_finding(each, name) for each in findings + not_run], "errors": errors}
        if count and not run.stopped and not errors:
            answer |= counters.measure(name, chosen._replace(check=""), self._limits, folder, self._cancel)
        return answer


def _finding(finding: Record, name: str) -> dict[str, object]:
    places = [
        {"line": place["line"], "role": place.get("role", "")}
        for place in finding["locations"]
        if os.path.basename(place["file"] or "") == name
    ]
    return {"kind": finding["kind"], "message": finding["message"], "places": places}
