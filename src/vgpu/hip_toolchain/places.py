"""Where the toolchain's parts are."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from vgpu.errors import VgpuError
from vgpu.paths import cache_folder

FOLDER_VARIABLE, HEADERS_VARIABLE = "VGPU_HIP_TOOLCHAIN_DIR", "VGPU_HIP_INCLUDE"
_VERSION_HEADER = "hip/hip_version.h"


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    def __str__(self) -> str:
        return ".".join(map(str, self))


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or cache_folder("hip-toolchain")).absolute()


def unpacked() -> Path:
    """What the installer took from ROCm's packages."""
    return folder() / "rocm"


def tool(name: str) -> Path:
    """One of LLVM's, such as llvm-objdump."""
    return folder() / "llvm/bin" / name


def is_installed() -> bool:
    return (unpacked().exists() or bool(os.environ.get(HEADERS_VARIABLE))) and tool("clang++").exists()


def headers() -> Path:
    """Fails if there is no toolchain to use them with."""
    chosen = os.environ.get(HEADERS_VARIABLE)
    if chosen and not Path(chosen, _VERSION_HEADER).exists():
        raise VgpuError(f"{HEADERS_VARIABLE} is {chosen}, which has no {_VERSION_HEADER}.")
    if chosen and version(Path(chosen)).major < 6:
        raise VgpuError(f"{HEADERS_VARIABLE} names HIP {version(Path(chosen))}, and vgpu's compiler needs 6 or later.")
    if not is_installed():
        raise VgpuError("vgpu's HIP toolchain is not installed. Run `vgpu hipcc --install`.")
    return Path(chosen).absolute() if chosen else unpacked() / "include"


def version(include: Path | None = None) -> Version:
    """HIP's, in these headers or in the toolchain's."""
    path = (include or headers()) / _VERSION_HEADER
    numbers = dict(re.findall(r"define HIP_VERSION_(MAJOR|MINOR|PATCH) +(\d+)", path.read_text(errors="replace")))
    if len(numbers) < 3:
        raise VgpuError(f"{path} does not give HIP's version.")
    return Version(int(numbers["MAJOR"]), int(numbers["MINOR"]), int(numbers["PATCH"]))
