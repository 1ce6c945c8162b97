"""The programs, and how each is fetched and built. They share the slow tests' downloads and builds."""

import functools
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests"))

from support import cutlass, python_stack  # noqa: E402
from support.programs import build  # noqa: E402

CUTLASS_EXAMPLES = ("05", "09", "16", "23", "24", "35", "41", "47", "48", "49")
LLAMA_PACKAGES = ("llama.cpp=7880=cuda129*", "libstdcxx", "libgcc", "libgomp")


class Program(NamedTuple):
    words: list[str | Path]  # that follow `vgpu run`
    success: str  # a pattern that its output must have
    fills_own_cache: bool = False  # so it is run once before it is timed


def _built(name: str, scratch: Path) -> Program:
    return Program([build(HERE / name, "-O2")], "^ok$")


def _cutlass(example: cutlass.Example, scratch: Path) -> Program:
    return Program([cutlass.program_of(example), *example.arguments.split()], "Passed")


def _triton(scratch: Path) -> Program:
    os.environ["TRITON_CACHE_DIR"] = str(scratch / "triton")
    return Program([python_stack.python_with("pypi-torch"), HERE / "triton_suite.py"], "^ok$", fills_own_cache=True)


def _llama(scratch: Path) -> Program:
    llama, model = python_stack.conda_packages("llama.cpp", *LLAMA_PACKAGES), scratch / "model.gguf"
    environment = {**os.environ, "PYTHONPATH": str(python_stack.unpacked_wheels("gguf", "gguf==0.19.0"))}
    subprocess.run([sys.executable, HERE / "llama_model.py", model], env=environment, check=True)
    options = ["-m", model, "-p", "0", "-n", "8", "-r", "1", "-t", "1", "--no-warmup"]
    return Program(["--gpu", "nvidia/a100", llama / "bin/llama-bench", *options], r"CUDA.*\btg8\b")


def _ctest(scratch: Path) -> Program:
    units, folder = build(HERE / "ctest/units.cu"), scratch / "ctest"
    subprocess.run(["cmake", "-S", HERE / "ctest", "-B", folder, f"-DUNITS={units}"], check=True, capture_output=True)
    return Program(["ctest", "--test-dir", folder], " 0 tests failed out of 200")


# Each is given a folder for files that need not be kept.
PROGRAMS: dict[str, Callable[[Path], Program]] = {
    "thrust": functools.partial(_built, "thrust.cu"),
    "cub": functools.partial(_built, "cub.cu"),
    **{
        f"cutlass_{example.number}": functools.partial(_cutlass, example)
        for example in cutlass.EXAMPLES
        if example.number in CUTLASS_EXAMPLES
    },
    "triton": _triton,
    "llama.cpp": _llama,
    "ctest": _ctest,
}
