"""Compiles and runs the page's source, one run at a time and within limits."""

import threading
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from vgpu import profiles
from vgpu.ci.bounded import Limits
from vgpu.ci.isolated import run_isolated
from vgpu.errors import VgpuError
from vgpu.findings.sanitizing import Sanitizing
from vgpu.playground import counters, outcome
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
_NEEDS_WARM_L2 = "l2_persistence.cu"
_SOURCE_NAMES = {"nvidia": "main.cu", "amd": "main.hip"}
_IDLE, _RUNNING, _COUNTING = "idle", "running", "counting"


class Busy(VgpuError):
    """Another run is in progress."""


def start_data(settings: Settings) -> dict[str, object]:
    folder = files("vgpu.playground") / "examples"
    examples = [
        {"title": title, "gpu": gpu, "source": (folder / name).read_text(), "keepsL2": name == _NEEDS_WARM_L2}
        for name, (title, gpu) in _EXAMPLES.items()
    ]
    cards = map(profiles.load, _gpu_ids(settings))
    gpus = [card.as_dict() | {"bandwidth": card.memory_bytes_per_second} for card in cards]
    return {"examples": examples, "gpus": gpus, "gpu": settings.gpu}


def _gpu_ids(settings: Settings) -> list[str]:
    return list(dict.fromkeys([*profiles.ids(), settings.gpu]))


class Runner:
    """A run goes on in a thread, so a page that was reloaded meanwhile can still follow it, or stop it."""

    def __init__(self, settings: Settings, limits: Limits) -> None:
        self.settings = settings
        self.state: dict[str, object] = {"phase": _IDLE}  # of the latest run; it is replaced, and never changed
        self._limits = limits
        self._starting = threading.Lock()
        self._cancel = threading.Event()

    def stop(self) -> None:
        self._cancel.set()

    def start(self, request: Mapping[str, object]) -> threading.Thread:
        source, gpu = request.get("source"), request.get("gpu")
        if not isinstance(source, str) or gpu not in _gpu_ids(self.settings):
            raise VgpuError("A run needs a source text and a GPU from the catalogue.")
        with self._starting:
            if self.state["phase"] != _IDLE:
                raise Busy("Another run is in progress.")
            self._cancel.clear()
            self.state = {"phase": _RUNNING, "source": source, "gpu": gpu, "check": bool(request.get("check"))}
        thread = threading.Thread(target=self._run_in_folder, args=(source, gpu, request))
        thread.start()
        return thread

    def _run_in_folder(self, source: str, gpu: str, request: Mapping[str, object]) -> None:
        try:
            with TemporaryDirectory(prefix="vgpu-playground-", ignore_cleanup_errors=True) as folder:
                name = _SOURCE_NAMES[profiles.load(gpu).vendor]
                Path(folder, name).write_bytes(source.encode(errors="replace"))
                self._run(folder, name, self.settings._replace(gpu=gpu), request)
        except (OSError, VgpuError) as error:
            self.state = self.state | {"error": str(error)}
        finally:
            self.state = self.state | {"phase": _IDLE}

    def _run(self, folder: str, name: str, chosen: Settings, request: Mapping[str, object]) -> None:
        checked, words = chosen._replace(check="all" if request.get("check") else ""), ("run", "--", name)
        # A learner wants to see every refused call, even one whose error the program reads.
        variables = Sanitizing(reports_failed_calls=True).as_variables()
        result = run_isolated(words, checked, self._limits, folder, self._cancel, variables, on_terminal=True)
        run = result.run._replace(stderr=result.run.stderr.replace(f"{folder}/", ""))
        shown = {**run._asdict(), "verdict": outcome.verdict(result), "cards": outcome.cards(result, name)}
        self.state = self.state | {"result": shown}
        if not request.get("counters") or run.stopped or not outcome.has_compiled(result):
            return
        if any(finding["kind"] == "deadlock" for finding in result.findings):
            self.state = self.state | {"counters": {"note": "A kernel that never ends cannot be counted."}}
            return
        self.state = self.state | {"phase": _COUNTING}
        keeps_l2 = bool(request.get("keepsL2"))
        counted = counters.measure(name, keeps_l2, chosen._replace(check=""), self._limits, folder, self._cancel)
        self.state = self.state | {"counters": counted}
