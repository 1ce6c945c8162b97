"""Builds HIP programs with vgpu's own toolchain, which the first use downloads. Only slow tests may use this."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from support.programs import BUILDS
from vgpu import hip_toolchain
from vgpu.shim.locate import shim_folder

GPUS = {
    "gfx90a": "amd/mi250x",
    "gfx942": "amd/mi300x",
    "gfx1030": "amd/rx6900xt",
    "gfx1100": "amd/rx7900xtx",
    "gfx950": "amd/mi355x",
    "gfx1201": "amd/rx9070xt",
}
PROGRAMS = Path(__file__).parent.parent / "hip/programs"


def llvm_tool(name):
    hip_toolchain.install()
    return str(hip_toolchain.tool(name))


def build(source, *flags, targets=tuple(GPUS), name="program.hip"):
    """`source` is a path or HIP text. The result is kept."""
    hip_toolchain.install()
    text, name = (source.read_text(), source.name) if isinstance(source, Path) else (source, name)
    words = ["-std=c++17", "-w", f"-I{PROGRAMS}", *flags, *(f"--offload-arch={target}" for target in targets)]
    recipe = [text, words, (PROGRAMS / "check.h").read_text(), hip_toolchain.headers(), hip_toolchain.version()]
    folder = BUILDS / hashlib.sha256(repr([recipe, hip_toolchain.PACKAGES]).encode()).hexdigest()[:20]
    program = folder / Path(name).stem
    if not program.exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        draft = folder / f"draft.{os.getpid()}"
        command = hip_toolchain.command([*words, str(folder / name), "-o", str(draft)], shim_folder())
        result = subprocess.run(command, capture_output=True, text=True, timeout=1200)
        assert result.returncode == 0, result.stderr[-4000:]
        draft.rename(program)
    return program


def hipified(text):
    """Everyday CUDA as HIP, line for line. Build it with `-include hip/hip_runtime.h`."""
    for pattern, replacement in (
        (r"#include <cuda(_runtime)?\.h>", ""),
        (r"\bcudaDeviceProp\b", "hipDeviceProp_t"),
        (r"\bcudaMallocHost\b", "hipHostMalloc"),
        (r"(cudaStreamWaitEvent\([^,]+, [^,)]+)\)", r"\1, 0)"),
        (r"\bcuda(?=[A-Z])", "hip"),
        (r"(__shfl\w*)_sync\([^,]+, ([^;]*?)\)", r"\1(\2, 32)"),
        (r"__syncwarp\(\)", "__builtin_amdgcn_wave_barrier()"),
    ):
        text = re.sub(pattern, replacement, text)
    return text
