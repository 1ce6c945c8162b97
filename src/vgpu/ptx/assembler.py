"""Asks NVIDIA's ptxas, where there is one, how many registers a kernel takes."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from vgpu.paths import cache_folder
from vgpu.ptx import cubin, fatbin
from vgpu.toolkit import find_tool

TIME_LIMIT_SECONDS = 120
# Those of a build's options that bear on registers. No others are passed on, since a file may name any.
_KEPT_OPTION = re.compile(
    r"(?<!\S)(?:--?(?:maxrregcount|regUsageLevel|register-usage-level|O|opt-level)[= ]?\d+|-g)(?!\S)"
)


def _target(text: str, capability: int) -> str:
    return f"sm_{capability}a" if f"sm_{capability}a" in text else f"sm_{capability}"


def _assemble(
    ptxas: str, text: str, kernel: str, capability: int, linked: bool, options: list[str]
) -> cubin.Usage | None:
    with contextlib.suppress(OSError, subprocess.SubprocessError), tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "module.ptx"), Path(folder, "module.cubin")
        source.write_text(text)
        scope = ["--compile-only"] if linked else ["--entry", kernel]
        command = [ptxas, f"--gpu-name={_target(text, capability)}", *scope, *options, "-o", str(output), str(source)]
        subprocess.run(command, capture_output=True, check=True, timeout=TIME_LIMIT_SECONDS)
        return cubin.usage(output.read_bytes()).get(kernel)
    return None


def complaint_about(text: str, capability: int, whole: bool = False) -> str:
    """What ptxas finds wrong with the text, if anything. Raises `FileNotFoundError` without ptxas."""
    ptxas = find_tool("ptxas")
    if not ptxas:
        raise FileNotFoundError("ptxas")
    scope = [] if whole else ["--compile-only"]
    command = [ptxas, f"--gpu-name={_target(text, capability)}", *scope, "-o", os.devnull, "-"]
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)
    return result.stderr.strip() if result.returncode else ""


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


def assembled_usage(texts: Sequence[str], kernel: str, capability: int, built_with: str = "") -> cubin.Usage | None:
    """None without ptxas, or if it does not know this PTX or this GPU."""
    ptxas = find_tool("ptxas")
    text = next((text for text in texts if f".entry {kernel}" in text), None)
    if not ptxas or not text:
        return None
    options = " ".join(_KEPT_OPTION.findall(built_with)).split()
    inputs = f"{ptxas} {os.path.getmtime(ptxas)} {kernel} {capability} {options} {text}"
    key = hashlib.sha256(inputs.encode()).hexdigest()
    remembered = Path(cache_folder("registers"), key[:32])
    with contextlib.suppress(OSError, ValueError):
        registers, local_bytes, _end = remembered.read_text().split()
        return cubin.Usage(int(registers), int(local_bytes))
    usage = _assemble(ptxas, text, kernel, capability, len(texts) > 1, options)
    if usage:
        with contextlib.suppress(OSError):
            remembered.write_text(f"{usage.registers} {usage.local_bytes} end")
    return usage
