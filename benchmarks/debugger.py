"""Times `vgpu debug` to a conditional breakpoint in the last block of a million threads, against `vgpu run` to the end.

The program is built with -G, and its threads each loop so many rounds. The cache is warm, the cases take turns, and
each figure is the best of its runs. The exit status is 1 if a condition that names the block misses the goal.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from vgpu.toolkit import nvcc_command

GOAL_RATIO = 5
PROGRAM = r"""#include <cstdlib>
__global__ void iterate(float* out, int rounds) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  float value = index;
  for (int round = 0; round < rounds; round++)
    value = value * 0.5f + 1;
  out[index] = value;  // line 7
}
int main(int, char** arguments) {
  float* out;
  cudaMalloc(&out, sizeof(float) << 20);
  iterate<<<4096, 256>>>(out, atoi(arguments[1]));
  return cudaDeviceSynchronize();
}
"""
BY_BLOCK = "blockIdx.x == 4095 && threadIdx.x == 255"
BY_VARIABLE = "index == 1048575"  # it does not name the block, so every block is recorded
CASES = ((1, BY_BLOCK), (1000, BY_BLOCK), (1, BY_VARIABLE), (10, BY_VARIABLE))


def seconds(words: list[str], expected: str = "") -> float:
    began = time.perf_counter()
    result = subprocess.run([sys.executable, "-m", "vgpu", *words], capture_output=True, text=True, check=True)
    assert expected in result.stdout, result.stdout + result.stderr
    return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, worst = parser.parse_args().runs, 0.0
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(folder, "iterate.cu"), f"{folder}/iterate"
        source.write_text(PROGRAM)
        subprocess.run([*nvcc_command(), "-G", "-arch=compute_80", source, "-o", program], check=True)
        plain, stopped = defaultdict[int, list[float]](list), defaultdict[object, list[float]](list)
        for rounds, condition in CASES * runs:
            commands = ["-ex", f"break iterate.cu:7 if {condition}", "-ex", "run", "-ex", "print index"]
            plain[rounds].append(seconds(["run", program, str(rounds)]))
            debugged = ["debug", "--batch", *commands, program, str(rounds)]
            stopped[rounds, condition].append(seconds(debugged, "$1 = 1048575"))
    for rounds, condition in CASES:
        ours, theirs = min(stopped[rounds, condition]), min(plain[rounds])
        worst = max(worst, ours / theirs if condition == BY_BLOCK else 0)
        print(f"{rounds:5} rounds, if {condition:42} {ours:5.2f} s / {theirs:.2f} s = {ours / theirs:.1f}")
    return int(worst > GOAL_RATIO)


if __name__ == "__main__":
    sys.exit(main())
