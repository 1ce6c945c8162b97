"""Builds CUDA programs, once for each source and set of flags, and runs them under `vgpu run`."""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from vgpu import settings
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import nvcc_command

BUILDS = Path(os.environ.get("VGPU_TEST_BUILDS") or Path(tempfile.gettempdir(), f"vgpu-test-builds-{os.geteuid()}"))
VGPU = [sys.executable, "-m", "vgpu"]
SIMULATED = Path(__file__).parents[1] / "api/programs/simulated.cu"  # scenarios that need no card's answers
TARGET_FLAGS = ("-arch", "-gencode", "--gpu-architecture")


def build(source, *flags, nvcc=None, name=None):
    """`source` is a path, or CUDA text. Without a target flag it is built as PTX for compute_80, which is quickest.

    The shim's libraries stand in at link time, so `-cudart shared`, `-lcuda` and `-lcublas` work with any nvcc.
    """
    nvcc = nvcc or nvcc_command()
    flags = [
        *map(str, flags),
        *([] if any(str(flag).startswith(TARGET_FLAGS) for flag in flags) else ["-arch=compute_80"]),
    ]
    if isinstance(source, Path):
        inputs = [source, *sorted(source.parent.glob("*.h")), *(Path(flag) for flag in flags if os.path.isfile(flag))]
        # Line information holds the paths, so another checkout's build of the same text will not do.
        content = b"".join(bytes(path.resolve()) + path.read_bytes() for path in inputs)
    else:
        content = source.encode()
    folder = BUILDS / hashlib.sha256(content + repr([nvcc, flags]).encode()).hexdigest()[:20]
    program = folder / (name or (source.stem if isinstance(source, Path) else "program"))
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            if not isinstance(source, Path):
                (source := folder / "program.cu").write_bytes(content)
            command = [*nvcc, "-std=c++17", str(source), *flags, f"-L{shim_folder()}", "-o", str(folder / "draft")]
            result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
            assert result.returncode == 0, result.stdout + result.stderr
            (folder / "draft").rename(program)
    return program


def environment(**variables):
    """Ours, without the settings or the machine of the person who runs the tests."""
    personal = {option.variable for option in settings.OPTIONS.values()} | {"VGPU_MACHINE", "CUDA_VISIBLE_DEVICES"}
    kept = {name: value for name, value in os.environ.items() if name not in personal}
    # With the default, the time of an earlier run would decide where a device process comes from.
    kept["VGPU_RESIDENT"] = "run"
    return {**kept, "VGPU_CONFIG": os.devnull, "VGPU_DEBUG": "1", "VGPU_FETCH": "off", **variables}


def vgpu(*words, env=None, timeout=120, **options):
    """Runs the command in a process of its own. `env` adds to the environment."""
    return subprocess.run(
        [*VGPU, *map(str, words)],
        env=environment(**(env or {})),
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        **options,
    )


def run(*words, **options):
    """`vgpu run`: its options, the program, and the program's arguments."""
    return vgpu("run", *words, **options)


def complaints(result):
    """Standard error without the count of races that were let through, which correct programs have too."""
    return re.sub(r"(?m)^vgpu: let through .*\n", "", result.stderr)


def output_of(*words, **options):
    """The standard output of a run that must succeed, with no complaint on standard error."""
    result = run(*words, **options)
    assert (result.returncode, complaints(result)) == (0, ""), result.stdout[-2000:] + result.stderr
    return result.stdout
