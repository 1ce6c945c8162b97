"""Asks NVIDIA's ptxas, where there is one, how many registers a kernel takes."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import json
import os
import re
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from vgpu.errors import VgpuError
from vgpu.memfd import memfd_create
from vgpu.paths import cache_folder
from vgpu.ptx import cubin, fatbin
from vgpu.tied_process import tied
from vgpu.toolkit import find_tool

if TYPE_CHECKING:
    from vgpu.ptx.index import Unit

PROCESSOR_SECONDS = 600
_REFUSAL = re.compile(r"(?m)^ptxas.*\b(?:error|fatal) +: (?!Memory allocation)")  # of the text or the options
# Those of a build's options that bear on registers. No others are passed on, since a file may name any.
_KEPT_OPTION = re.compile(
    r"(?<!\S)(?:--?(?:maxrregcount|regUsageLevel|register-usage-level|O|opt-level)[= ]?\d+|-g)(?!\S)"
)


def _target(text: str, capability: int) -> str:
    return f"sm_{capability}a" if f"sm_{capability}a" in text else f"sm_{capability}"


def _run(ptxas: str, options: Sequence[str], text: str) -> tuple[bytes, str]:
    """The cubin, or else the complaint. Raises `VgpuError` if ptxas could not finish, so that nobody guesses."""
    try:
        # Files in memory leave nothing behind if this process is killed.
        with open(memfd_create("ptx"), "w") as source, open(memfd_create("cubin"), "rb") as output:
            source.write(text)
            source.flush()
            files = ["-o", f"/proc/self/fd/{output.fileno()}", "/proc/self/fd/0"]
            command = tied(PROCESSOR_SECONDS, ptxas, *options, *files)
            result = subprocess.run(
                command, stdin=source, capture_output=True, text=True, errors="replace", pass_fds=[output.fileno()]
            )
            machine_code = output.read()
    except OSError as error:
        raise VgpuError(f"{ptxas} could not be started: {error.strerror}") from None
    if not result.returncode:
        return machine_code, ""
    if result.returncode > 0 and _REFUSAL.search(result.stderr):
        return b"", result.stderr.strip().replace("/proc/self/fd/0", "input")
    last_line = result.stderr.strip().rpartition("\n")[2]
    reason = last_line or f"it was killed, or took more than {PROCESSOR_SECONDS} s of processor time"
    raise VgpuError(
        f"{ptxas} ended before it could answer ({reason}). Run again, or build with machine code for the simulated GPU."
    )


def complaint_about(text: str, capability: int, whole: bool = False) -> str:
    """What ptxas finds wrong with the text, if anything. Raises `FileNotFoundError` without ptxas."""
    ptxas = find_tool("ptxas")
    if not ptxas:
        raise FileNotFoundError("ptxas")
    scope = [] if whole else ["--compile-only"]
    _, complaint = _run(ptxas, [f"--gpu-name={_target(text, capability)}", *scope], text)
    return complaint


def shared_memory_complaint(fatbins: Iterable[bytes]) -> str:
    """For code that vgpu built for sm_90a unasked. That target lifts the limit which a usual build is held to."""
    entries = (entry for each in fatbins for entry in fatbin.entries(each) if entry.kind == fatbin.PTX)
    texts = (entry.text() for entry in entries)
    for text in texts:
        if ".target sm_90a" in text and re.search(r"(?m)^\s*\.shared", text):
            complaint = complaint_about(text.replace("sm_90a", "sm_90"), 90, whole=True)
            if found := re.search(r"Entry function .* too much shared data.*", complaint):
                return f"{found[0]}. Make it dynamic shared memory, or build with -arch=sm_90a"
    return ""


def assembled_usage(units: Sequence[Unit], kernel: str, capability: int, built_with: str = "") -> cubin.Usage | None:
    """None without ptxas, or if it does not know this PTX or this GPU."""
    from vgpu.ptx.excerpt import excerpt

    ptxas = find_tool("ptxas")
    unit = next((unit for unit in units if kernel in unit.symbols), None)
    if not ptxas or not unit:
        return None
    options = " ".join(_KEPT_OPTION.findall(built_with)).split()
    is_linked = len(units) > 1
    if is_linked:
        options.append("--compile-only")
    if unit.debug or "-g" in options:
        # Debug information keeps variables in registers, and cannot be cut by kernel. One run answers for them all.
        text = unit.text
    else:
        text = excerpt(unit, kernel)
        options += [] if is_linked else ["--entry", kernel]
    return _usages(ptxas, [f"--gpu-name={_target(text, capability)}", *options], text).get(kernel)


def _usages(ptxas: str, options: Sequence[str], text: str) -> dict[str, cubin.Usage]:
    """By function, and empty if ptxas refuses the text. The cache remembers either answer."""
    with _locked_record(f"{ptxas} {os.path.getmtime(ptxas)} {options} {text}") as record:
        with contextlib.suppress(ValueError):  # the record is new, or its writer was killed
            return {name: cubin.Usage(*figures) for name, figures in json.load(record).items()}
        machine_code, _ = _run(ptxas, options, text)
        usages = cubin.usage(machine_code) if machine_code else {}
        with contextlib.suppress(OSError):
            os.ftruncate(record.fileno(), 0)
            os.write(record.fileno(), json.dumps(usages).encode())
        return usages


def _locked_record(question: str) -> TextIO:
    """The cache's file for an answer. Whoever else asks the same waits until it is closed, and then reads it."""
    path = Path(cache_folder("registers"), hashlib.sha256(question.encode()).hexdigest()[:32])
    try:
        record = path.open("a+", errors="replace")
    except OSError:
        return open(os.devnull, "r+")
    with contextlib.suppress(OSError):
        fcntl.flock(record, fcntl.LOCK_EX)
    record.seek(0)
    return record
