"""Turns hipcc's arguments into clang's."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Sequence

from vgpu.errors import VgpuError
from vgpu.hip_toolchain.home import rocm_folder
from vgpu.hip_toolchain.places import headers, is_installed, tool
from vgpu.paths import path_without_tools

_SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx")
_WITHOUT_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--cuda-device-only", "--offload-device-only"}


def command(words: Sequence[str], libraries: str) -> list[str]:
    """Takes hipcc's arguments. `libraries` is the shim's folder, to link against; without linking, it may be empty."""
    rocm = rocm_folder(libraries)
    options = ["-O3", "-Wno-unused-command-line-argument", f"--rocm-path={rocm}", f"--hip-path={rocm}"]
    options += ["-isystem", str(headers())]
    for word in (*words, *shlex.split(os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", ""))):
        if word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-"):
            options += ["-x", "hip", word, "-x", "none"]
        else:
            options += ["--offload-device-only", "-c"] if word == "--genco" else [word]
    if not _WITHOUT_LINKING.intersection(options):
        options += ["--hip-link", f"-L{rocm}/lib", "-Wl,--allow-shlib-undefined"]
    return [str(tool("clang++")), *options]


def needs_target(words: Sequence[str]) -> bool:
    named = any(word.startswith(("--offload-arch", "--amdgpu-target")) for word in words)
    return "--offload-arch=native" in words or not (named or list(words) == ["--version"])


def with_target(words: Sequence[str], target: str) -> list[str]:
    """hipcc's arguments, with this as the target where they name none or the native one."""
    chosen = [f"--offload-arch={target}"] if needs_target(words) else []
    return [*chosen, *(word for word in words if word != "--offload-arch=native")]


def any_command(words: Sequence[str], libraries: str) -> list[str]:
    """With vgpu's toolchain if it is installed, or else with the machine's hipcc."""
    if is_installed():
        return command(words, libraries)
    if hipcc := shutil.which("hipcc", path=path_without_tools(os.environ.get("PATH", os.defpath))):
        return ["env", "HIP_PLATFORM=amd", hipcc, *words]  # it would choose nvcc if it found one
    raise VgpuError(
        "compiling for an AMD GPU needs a compiler. Run `vgpu hipcc --install`, or put ROCm's hipcc on PATH."
    )
