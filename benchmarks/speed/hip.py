"""Times each kernel as CUDA and as HIP, on one core of the engine's second tier, and prints Markdown.

Needs nvcc and `vgpu hipcc --install`. Times are CPU time, so a busy machine disturbs them little.
"""

import argparse
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from cases import CASES, Case

from vgpu import hip_toolchain
from vgpu.amdgpu.bundle import Bundle, reader_of
from vgpu.amdgpu.module import AmdModule
from vgpu.engine.engine import Engine
from vgpu.engine.launch import EngineOptions, Hardware, Launch, LoadedKernel
from vgpu.ir.code_module import CodeModule
from vgpu.ptx.module import PtxModule
from vgpu.toolkit import nvcc_command

SOURCE = str(Path(__file__).parent / "kernels.cu")
HARDWARE = Hardware(90, 132, 2048, 32)
RUNS = 3


def build(targets: list[str]) -> dict[str, CodeModule]:
    with tempfile.TemporaryDirectory() as folder:
        ptx, code = Path(folder, "kernels.ptx"), Path(folder, "kernels.co")
        subprocess.run([*nvcc_command(), "-O3", "-arch=compute_80", "-ptx", SOURCE, "-o", ptx], check=True)
        words = ["--genco", *(f"--offload-arch={target}" for target in targets), SOURCE, "-o", str(code)]
        subprocess.run(hip_toolchain.command(words, folder), check=True)
        bundle = Bundle(reader_of(code.read_bytes()))
        return {"CUDA": PtxModule([ptx.read_text()]), **{t: AmdModule(bundle.code_for(t) or b"") for t in targets}}


def measure(module: CodeModule, name: str, case: Case, inputs: list[Any]) -> tuple[float, Any]:
    """The best time, and the output."""
    engine, arrays = Engine(EngineOptions(threads=1, tier=2)), [inputs[0].copy(), *inputs[1:]]
    addresses = [1 << 44 | index << 32 for index in range(len(arrays))]
    for address, array in zip(addresses, arrays, strict=True):
        engine.map(address, array.nbytes, array.ctypes.data)
    parameters = struct.pack(f"<{len(arrays)}Qi", *addresses, case.size)
    launch = Launch(LoadedKernel(module, name, {}, HARDWARE, {}), (*case.grid, 1), (*case.block, 1), parameters)
    engine.prepare(launch.kernel, launch.block)
    times = []
    for _ in range(RUNS):
        began = time.process_time()
        engine.run(launch)
        times.append(time.process_time() - began)
    return min(times), arrays[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=[name for name in CASES if name != "tensor_product"])
    parser.add_argument("--targets", default="gfx90a,gfx942,gfx1030,gfx1100")
    options = parser.parse_args()
    targets = options.targets.split(",")
    modules = build(targets)
    ratios: dict[str, list[float]] = {target: [] for target in targets}
    print("| Kernel | CUDA, ms |", *(f"{target} / CUDA |" for target in targets))
    print("|---|--:|" + "--:|" * len(targets))
    for name in options.kernels:
        inputs = CASES[name].make()
        base, expected = measure(modules["CUDA"], name, CASES[name], inputs)
        for target in targets:
            seconds, output = measure(modules[target], name, CASES[name], inputs)
            # Compilers fuse multiplies and adds differently, which moves a few points on the set's edge.
            if np.isclose(output, expected, rtol=1e-3).mean() < (0.99 if name == "mandelbrot" else 1):
                sys.exit(f"{name} on {target} differs from CUDA")
            ratios[target].append(seconds / base)
        print(f"| {name} | {base * 1000:.1f} |", *(f"{ratios[target][-1]:.2f} |" for target in targets), flush=True)
    print("| Geometric mean | |", *(f"{statistics.geometric_mean(ratios[target]):.2f} |" for target in targets))


if __name__ == "__main__":
    main()
