"""Finds NVIDIA's compiler tools: the machine's own, or those that `pip install` put beside vgpu."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator

from vgpu.errors import VgpuError
from vgpu.fetching import fetched_folder
from vgpu.paths import is_tools_folder, path_without_tools

INSTALL_HINT = "Install the CUDA toolkit, or run `pip install '.[nvcc]'` in vgpu's source folder."


def _homes() -> Iterator[str]:
    named = (os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"))
    yield from (home for home in named if home and not is_tools_folder(home))
    yield from (os.path.join(entry, "nvidia", "cu13") for entry in sys.path if entry)
    yield "/usr/local/cuda"


def find_tool(name: str) -> str | None:
    path = path_without_tools(os.environ.get("PATH", os.defpath))  # not the nvcc of `vgpu shell`
    return shutil.which(name, path=os.pathsep.join((path, *(f"{home}/bin" for home in _homes()))))


def nvcc_command() -> list[str]:
    """Enough to build a program with the static runtime."""
    nvcc = find_tool("nvcc")
    if not nvcc:
        raise VgpuError(f"compiling CUDA needs nvcc, and there is none. {INSTALL_HINT}")
    home = os.path.dirname(os.path.dirname(nvcc))
    from_pypi = os.path.basename(os.path.dirname(home)) == "nvidia"  # its nvcc looks in lib64, but it has lib
    return [nvcc, f"-L{home}/lib"] if from_pypi else [nvcc]


def nvcc_architectures(nvcc: str) -> list[int]:
    import subprocess

    listed = subprocess.run([nvcc, "--list-gpu-arch"], capture_output=True, text=True).stdout.split()
    return sorted(int(name[8:]) for name in listed if name[8:].isdigit())


def nvcc_target(nvcc: list[str], capability: int) -> str:
    """The option for the newest architecture that both the compiler and the GPU know, with the GPU's own extensions.

    It asks for machine code as well as PTX, because only the assembler holds a kernel to the GPU's limits.
    """
    listed = nvcc_architectures(nvcc[0])
    known = [each for each in listed if each <= capability]
    if listed and not known:
        raise VgpuError(f"{nvcc[0]} is too new for a GPU of capability {capability / 10}. Use an older CUDA toolkit.")
    best = max(known, default=capability)
    name = f"{best}a" if best == capability == 90 else str(best)
    return f"-gencode=arch=compute_{name},code=[compute_{name},sm_{name}]"


def _homes_with_nvccs() -> list[str]:
    nvcc = find_tool("nvcc")
    own = [os.path.dirname(os.path.dirname(os.path.realpath(nvcc)))] if nvcc else []
    return [*own, *_homes()]


def find_header(name: str) -> str | None:
    return next(filter(os.path.isfile, (f"{home}/include/{name}" for home in _homes_with_nvccs())), None)


def _library_folders(near: str = "") -> list[str]:
    """Of every toolkit that can be found, nvcc's first. `near` is a file whose Python environment is searched too."""
    import glob

    homes = [*_homes_with_nvccs(), *glob.glob("/usr/local/cuda-*"), os.environ.get("CONDA_PREFIX", "/usr"), "/usr"]
    homes += [os.path.join(entry, "nvidia", "cuda_runtime") for entry in sys.path if entry]
    packages, found, _ = near.partition("-packages/")
    for parent in [*([packages + found] if found else []), *sorted(glob.glob(f"{glob.escape(fetched_folder())}/*"))]:
        homes += glob.glob(f"{glob.escape(parent)}/nvidia/cu*")
    machine = os.uname().machine
    folders = ("lib64", "lib", f"targets/{machine}-linux/lib", f"lib/{machine}-linux-gnu")
    return [f"{home}/{folder}" for home in homes for folder in folders]


def find_library(pattern: str, beside: str = "") -> str | None:
    """The folder of the file `beside` comes first."""
    import glob

    folders = [*([os.path.dirname(beside)] if beside else []), *_library_folders(near=beside)]
    found = (path for folder in folders for path in sorted(glob.glob(f"{glob.escape(folder)}/{pattern}")))
    return next(found, None)


def static_runtimes(near: str = "") -> list[str]:
    """Every libcudart_static.a that can be found, those in VGPU_CUDART_STATIC first."""
    paths = os.environ.get("VGPU_CUDART_STATIC", "").split(os.pathsep)
    paths += [f"{folder}/libcudart_static.a" for folder in _library_folders(near)]
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if os.path.isfile(path)))
