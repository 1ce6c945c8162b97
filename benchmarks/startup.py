"""Times a small program from start to exit, against importing LLVM, which a new device process cannot do without.

Cold means an empty VGPU_CACHE_DIR. The cases take turns, and each figure is the best of its runs, with the median
beside it. The exit status is 1 if a goal is missed.
"""

import argparse
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from vgpu.toolkit import nvcc_command

WARM_GOAL_RATIO = 1
COLD_GOAL_SECONDS = 2
COLD_RUNS = 3
PAUSE_SECONDS = 0.05  # so that no case pays for the end of the one before
PROGRAM = r"""
#include <cstdio>
__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
int main() {
  const int n = 10000;
  static float x[n], y[n];
  for (int i = 0; i < n; i++) x[i] = i, y[i] = 1;
  float *device_x, *device_y;
  cudaMalloc(&device_x, sizeof x), cudaMalloc(&device_y, sizeof y);
  cudaMemcpy(device_x, x, sizeof x, cudaMemcpyHostToDevice), cudaMemcpy(device_y, y, sizeof y, cudaMemcpyHostToDevice);
  saxpy<<<(n + 255) / 256, 256>>>(n, 2, device_x, device_y);
  cudaMemcpy(y, device_y, sizeof y, cudaMemcpyDeviceToHost);
  cudaFree(device_x), cudaFree(device_y);
  return y[n - 1] != 2 * n - 1;
}
"""


def seconds(action: Callable[[], object]) -> float:
    time.sleep(PAUSE_SECONDS)
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def starting(*command: str, **variables: str) -> Callable[[], object]:
    return lambda: subprocess.run(command, env={**os.environ, **variables}, check=True)


def start_again(suite: subprocess.Popen[bytes]) -> None:
    assert suite.stdin and suite.stdout
    suite.stdin.write(b"\n")
    if suite.stdout.readline() != b"0\n":
        sys.exit("the program failed")


def measure(folder: Path, runs: int) -> dict[str, list[float]]:
    run, program = [str(Path(sysconfig.get_path("scripts"), "vgpu")), "run"], str(folder / "saxpy")
    # It starts the program for each line, as ctest does for each test.
    loop = [*run, "sh", "-c", 'while read -r line; do "$0"; echo $?; done', program]
    with subprocess.Popen(loop, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as suite:
        cases = {
            "import llvmlite.binding": starting(sys.executable, "-c", "import llvmlite.binding"),
            "warm": starting(*run, program),
            "warm, with an option": starting(*run, "--gpu=nvidia/h100", program),
            "warm, inside a run": lambda: start_again(suite),
            "warm, nothing resident": starting(*run, program, VGPU_RESIDENT="off"),
        }
        for _ in range(4):  # compiles Python's bytecode and the kernel, and starts the resident parents
            for case in cases.values():
                case()
            time.sleep(2)
        rounds = [{name: seconds(case) for name, case in cases.items()} for _ in range(runs)]
    times = {name: [each[name] for each in rounds] for name in cases}
    caches = (str(folder / f"cache{index}") for index in range(COLD_RUNS))
    return {**times, "cold": [seconds(starting(*run, program, VGPU_CACHE_DIR=cache)) for cache in caches]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=30)
    runs = parser.parse_args().runs
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # The shared parent ends when its folder goes.
        os.environ |= {"VGPU_CACHE_DIR": str(folder / "cache"), "VGPU_RUNTIME_DIR": str(folder / "runtime")}
        (folder / "saxpy.cu").write_text(PROGRAM)
        subprocess.run([*nvcc_command(), "saxpy.cu", "-o", "saxpy"], cwd=folder, check=True)
        times = measure(folder, runs)
    baseline = min(times["import llvmlite.binding"])
    print(f"{'':24} {'best, ms':>9} {'median':>9} {'best / import':>14}")
    for case, each in times.items():
        print(f"{case:24} {1000 * min(each):9.1f} {1000 * statistics.median(each):9.1f} {min(each) / baseline:14.2f}")
    print(f"The goals are a ratio of {WARM_GOAL_RATIO} warm and inside a run, and {COLD_GOAL_SECONDS} s cold.")
    warm = max(min(times["warm"]), min(times["warm, inside a run"]))
    return int(warm > WARM_GOAL_RATIO * baseline or min(times["cold"]) > COLD_GOAL_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
