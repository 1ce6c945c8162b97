"""Times a command together with every process that it leads to, those that detach or stay resident included."""

import contextlib
import ctypes
import os
import resource
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

import psutil

PR_SET_CHILD_SUBREAPER = 36
SETTLING_SECONDS = 0.1


class Times(NamedTuple):
    wall: float
    processor: float


def adopt_orphans() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def _processor_seconds() -> float:
    """Of all of our descendants so far."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = ended.ru_utime + ended.ru_stime
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def _settled_seconds() -> float:
    """Work that goes on after the command has ended counts too."""
    before, now = -1.0, _processor_seconds()
    while now != before:
        time.sleep(SETTLING_SECONDS)
        before, now = now, _processor_seconds()
    return now


def timed(command: list[str | Path], cache: Path, folder: Path) -> tuple[Times, subprocess.CompletedProcess[str]]:
    environment = {**os.environ, "VGPU_CACHE_DIR": str(cache)}
    used, began = _processor_seconds(), time.perf_counter()
    result = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True, errors="replace")
    wall = time.perf_counter() - began
    return Times(wall, _settled_seconds() - used), result


def end_descendants() -> None:
    """So that the next cold run finds nothing resident."""
    left = psutil.Process().children(recursive=True)
    for process in left:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(left)
