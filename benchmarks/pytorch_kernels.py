"""Times PyTorch's first CUDA operation after its import, and measures the memory that vgpu adds.

Give it a Python that has conda-forge's PyTorch, whose own kernels it simulates.
The cache of compiled code is empty. Memory is the peak resident size
of the program and of its device process, less that of the same program on the CPU without vgpu.
The exit status is 1 if a goal is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile

from vgpu.paths import cache_folder

GOAL_SECONDS = 10
GOAL_BYTES = 2e9
PROGRAM = r"""
import glob, os, re, sys, time
import torch

start = time.monotonic()
assert (torch.ones(10, device=sys.argv[1]) + 1).tolist() == [2] * 10
seconds, peak = time.monotonic() - start, 0
for process in glob.glob("/proc/[0-9]*"):
    try:
        if os.environ["BENCHMARK_MARK"].encode() in open(f"{process}/environ", "rb").read():
            peak += 1024 * int(re.search(r"VmHWM:\s*(\d+)", open(f"{process}/status").read())[1])
    except (OSError, TypeError):
        pass
print(seconds, peak)
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    python = parser.parse_args().python
    with tempfile.TemporaryDirectory() as cache:
        subprocess.run([sys.executable, "-m", "vgpu", "run", "true"], check=True)  # builds the shim
        if os.path.isdir(shim := os.path.join(cache_folder(), "shim")):
            os.symlink(shim, os.path.join(cache, "shim"))
        environment = {**os.environ, "VGPU_CACHE_DIR": cache, "BENCHMARK_MARK": cache}

        def measure(device: str, *prefix: str) -> list[float]:
            output = subprocess.check_output([*prefix, python, "-c", PROGRAM, device], env=environment)
            return [float(figure) for figure in output.split()]

        _, plain = measure("cpu")
        seconds, peak = measure(
            "cuda", sys.executable, "-m", "vgpu", "run", "--gpu", "nvidia/rtx5090", "--pytorch", "kernels"
        )
    print(f"first CUDA operation: {seconds:.1f} s after the import (goal {GOAL_SECONDS} s)")
    print(f"extra memory: {(peak - plain) / 1e9:.2f} GB (goal {GOAL_BYTES / 1e9:.0f} GB)")
    return int(seconds > GOAL_SECONDS or peak - plain > GOAL_BYTES)


if __name__ == "__main__":
    sys.exit(main())
