"""Gives PyTorch's builder of CUDA extensions a toolkit, where the user has set up none."""

from __future__ import annotations

import glob
import os
import subprocess
from types import ModuleType

import torch

_ASK = (
    "import os, sys; sys.path[:] = os.environ['VGPU_PYTHON_PATH'].split(os.pathsep); "
    "from vgpu.shell.tools import tools_folder; print(tools_folder('nvidia', shell=True))"
)


def supply_toolkit(cpp_extension: ModuleType) -> None:
    """It is that of `vgpu shell`: the machine's nvcc or the one beside vgpu, made to keep PTX, with -lcudart."""
    # ATen's headers include those of cuBLAS and cuSPARSE, which came with PyTorch's wheels. These are searched last.
    packages = glob.escape(os.path.dirname(os.path.dirname(torch.__file__)))
    headers = [os.environ.get("CPLUS_INCLUDE_PATH"), *sorted(glob.glob(f"{packages}/nvidia/*/include"))]
    os.environ["CPLUS_INCLUDE_PATH"] = os.pathsep.join(dict.fromkeys(filter(None, headers)))
    if os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return
    asked = subprocess.run([os.environ["VGPU_PYTHON"], "-I", "-c", _ASK], stdout=subprocess.PIPE)
    if asked.returncode == 0:
        vars(cpp_extension)["CUDA_HOME"] = os.path.dirname(os.fsdecode(asked.stdout).rstrip("\n"))
