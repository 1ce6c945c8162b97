"""Times kernels on vgpu, on two OpenCL runtimes and as OpenMP loops, and measures what is paid outside kernels.

Needs g++, PoCL (Debian's pocl-opencl-icd) and the `benchmarks` extra. Prints Markdown. Run it on an idle machine.
"""

import argparse
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from cases import CASES, TUNED, UNTUNED

from vgpu.shim.locate import shim_folder
from vgpu.toolkit import nvcc_command

HERE = Path(__file__).parent
PEERS = "intel", "pocl"
VGPU = [sys.executable, "-m", "vgpu", "run"]
ARITHMETIC = ("collatz", "mandelbrot", "nbody", "hash")


def output(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout


def build(folder: Path) -> None:
    nvcc = [*nvcc_command(), "-O3", "-arch=compute_80", "-cudart", "shared", f"-L{shim_folder()}"]
    library = ["-shared", "-Xcompiler", "-fPIC", "--device-entity-has-hidden-visibility=false"]
    output(*nvcc, *library, HERE / "kernels.cu", "-o", folder / "kernels.so")
    output(*nvcc, HERE / "host.cu", "-o", folder / "host")
    flags = ["-O3", "-march=native", "-fopenmp", "-fno-math-errno", "-shared", "-fPIC"]
    output("g++", *flags, HERE / "loops.cpp", "-o", folder / "loops.so")


def with_intels_runtime() -> list[str]:
    """Its wheel does not register it with OpenCL's loader."""
    files = importlib.metadata.files("intel-opencl-rt") or ()
    library = next(Path(file.locate()).resolve() for file in files if file.name == "libintelocl.so")
    return ["env", f"OCL_ICD_VENDORS={library}", f"LD_LIBRARY_PATH={library.parent}"]


def timings(backend: str, folder: Path, names: list[str], *options: str) -> dict[str, Any]:
    prefix = [*VGPU, *options] if backend == "vgpu" else with_intels_runtime() if backend == "intel" else []
    return json.loads(output(*prefix, sys.executable, HERE / "backends.py", backend, folder, *names))


def check_results(folder: Path, name: str) -> None:
    expected = np.load(folder / f"loop.{name}.npy")
    for backend in ("vgpu", *PEERS):
        agreeing = np.isclose(np.load(folder / f"{backend}.{name}.npy"), expected, rtol=1e-3).mean()
        # Compilers fuse multiplies and adds differently, which moves a few points on the set's edge.
        if agreeing < (0.99 if name == "mandelbrot" else 1):
            sys.exit(f"{name} on {backend} differs from the loop in {1 - agreeing:.2%} of its results")


def compare_kernels(folder: Path, names: list[str]) -> None:
    ours, *others = (timings(backend, folder, names) for backend in ("vgpu", *PEERS, "loop"))
    print("| Kernel | vgpu, ms | First run, ms | Intel, ms | PoCL, ms | Loop, ms |", end="")
    print(" Intel / vgpu | PoCL / vgpu | Loop / vgpu |\n|---" + "|--:" * 8 + "|")
    ratios = {}
    for name in names:
        check_results(folder, name)
        theirs = [each[name]["best"] for each in others]
        ratios[name] = [each / ours[name]["best"] for each in theirs]
        times = [f"{1000 * each:.1f}" for each in (ours[name]["best"], ours[name]["first"], *theirs)]
        print(f"| {name} | {' | '.join(times)} | {' | '.join(f'{each:.2f}' for each in ratios[name])} |")
    print_means("Geometric mean", list(ratios.values()))
    if ratios.pop("tensor_product", None) and ratios:  # OpenCL has no tensor cores
        print_means("The same without tensor_product", list(ratios.values()))
    print()


def print_means(title: str, rows: list[list[float]]) -> None:
    means = " | ".join(f"**{statistics.geometric_mean(column):.2f}**" for column in zip(*rows, strict=True))
    print(f"| {title} | | | | | | {means} |")


def peak_megabytes(*command: object) -> tuple[float, str]:
    """Of the program and of its device process, which is not its child, by sampling."""
    marker, peak = f"speed-{time.time_ns()}", 0
    environment = {**os.environ, "BENCHMARK_MARKER": marker}
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.PIPE, text=True) as process:
        while process.poll() is None:
            found = psutil.process_iter(["environ", "memory_info"])
            ours = [each.info for each in found if (each.info["environ"] or {}).get("BENCHMARK_MARKER") == marker]
            peak = max(peak, sum(each["memory_info"].rss for each in ours))
            time.sleep(0.05)
        return peak / 2**20, process.communicate()[0]


def measure_host(folder: Path) -> None:
    host = [*VGPU, folder / "host"]
    print("| Measurement | Figure |\n|---|--:|")
    print(f"| Empty launches a second | {float(output(*host, 'launches')):,.0f} |")
    plain = float(output(*host, "memcpy", 256))
    for what, label in (("upload", "to"), ("download", "from")):
        rate = float(output(*host, what, 256))
        print(f"| Copying 256 MiB {label} the device | {rate:.1f} GB/s, {rate / plain:.0%} of memcpy |")
    for megabytes in (200, 2000):
        seconds, (peak, _) = float(output(*host, "scale", megabytes)), peak_megabytes(*host, "scale", megabytes)
        print(f"| A kernel over {megabytes} MiB | {1000 * seconds:.0f} ms, {peak:.0f} MiB at the peak |")
    one, two = (timings("vgpu", folder, list(ARITHMETIC), "--threads", threads) for threads in ("1", "2"))
    gain = statistics.geometric_mean(one[name]["best"] / two[name]["best"] for name in ARITHMETIC)
    print(f"| Two cores against one ({', '.join(ARITHMETIC)}) | {gain:.2f} times as fast |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help="time only these")
    names = parser.parse_args().kernels
    if unknown := set(names) - set(CASES):
        parser.error(f"no kernel is called {min(unknown)}; choose from {', '.join(CASES)}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["VGPU_CACHE_DIR"] = str(folder / "cache")
        build(folder)
        for group in (TUNED, UNTUNED):
            if chosen := [each for each in names or group if each in group]:
                compare_kernels(folder, chosen)
        if not names:
            measure_host(folder)


if __name__ == "__main__":
    main()
