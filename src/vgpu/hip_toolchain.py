"""A HIP compiler for machines without ROCm: conda-forge's clang and device libraries over the system's HIP headers."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vgpu.errors import VgpuError
from vgpu.paths import cache_folder, path_without_tools

FOLDER_VARIABLE, HEADERS_VARIABLE = "VGPU_HIP_TOOLCHAIN_DIR", "VGPU_HIP_INCLUDE"
# LLVM 19 does some unsigned 64-bit divisions in 32 bits, and gets them wrong.
PACKAGES = ("clangxx=20", "clang-tools=20", "lld=20", "llvm-tools=20", "rocm-device-libs=6.4")
_VERSION_HEADER = "hip/hip_version.h"
_SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx")
_WITHOUT_LINKING = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--cuda-device-only", "--offload-device-only"}

# HIP 5's headers call a fence and two atomics that later compilers lack.
_FOR_OLD_HEADERS = """
#define atomicInc __old_atomicInc
#define atomicDec __old_atomicDec
#include <hip/hip_runtime.h>
#undef atomicInc
#undef atomicDec
__device__ inline unsigned atomicInc(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_inc32(address, limit, __ATOMIC_RELAXED, "agent");
}
__device__ inline unsigned atomicDec(unsigned* address, unsigned limit) {
  return __builtin_amdgcn_atomic_dec32(address, limit, __ATOMIC_RELAXED, "agent");
}
extern "C" __device__ __attribute__((weak, always_inline))
void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order, __memory_scope scope) {
  if (scope == __memory_scope_all_svm_devices) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
  else if (scope == __memory_scope_device) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}
"""


def folder() -> Path:
    return Path(os.environ.get(FOLDER_VARIABLE) or cache_folder("hip-toolchain")).absolute()


def tool(name: str) -> Path:
    """One of LLVM's, such as llvm-objdump."""
    return folder() / "llvm/bin" / name


def is_installed() -> bool:
    return (folder() / "old_headers.h").exists()


def _find_headers() -> Path | None:
    if chosen := os.environ.get(HEADERS_VARIABLE):
        if not Path(chosen, _VERSION_HEADER).exists():
            raise VgpuError(f"{HEADERS_VARIABLE} is {chosen}, which has no {_VERSION_HEADER}.")
        return Path(chosen).absolute()
    homes = (os.environ.get("ROCM_PATH", "/opt/rocm"), "/usr", folder() / "debian/usr")
    return next((Path(home, "include") for home in homes if Path(home, "include", _VERSION_HEADER).exists()), None)


def _run(command: Sequence[str | Path], cwd: str | None = None) -> None:
    if subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise VgpuError(f"the HIP toolchain was not installed: `{' '.join(map(str, command))}` failed.")


def _download_headers() -> None:
    if not shutil.which("apt-get"):
        raise VgpuError(f"HIP's headers are missing. Install them, and name their folder in {HEADERS_VARIABLE}.")
    with tempfile.TemporaryDirectory() as scratch:
        _run(["apt-get", "download", "libamdhip64-dev"], cwd=scratch)
        for archive in Path(scratch).glob("*.deb"):
            _run(["dpkg-deb", "--extract", archive, folder() / "debian"])


def install() -> None:
    """Needs no root. It does nothing if the toolchain is there."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with open(folder() / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _find_headers():
                _download_headers()
            if not is_installed():
                _install_llvm()
                (folder() / "old_headers.h").write_text(_FOR_OLD_HEADERS)
    except OSError as error:
        raise VgpuError(f"cannot install in {folder()}: {error.strerror}. See {FOLDER_VARIABLE}.") from None


def _install_llvm() -> None:
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not manager:
        raise VgpuError("installing the HIP toolchain needs micromamba, mamba or conda on PATH.")
    _run(
        [manager, "create", "-q", "-y", "-p", folder() / "llvm", "--override-channels", "-c", "conda-forge", *PACKAGES]
    )


def _version(headers: Path) -> tuple[int, int]:
    numbers = dict(re.findall(r"define HIP_VERSION_(MAJOR|MINOR) +(\d+)", (headers / _VERSION_HEADER).read_text()))
    return int(numbers["MAJOR"]), int(numbers["MINOR"])


def command(words: Sequence[str], libraries: str) -> list[str]:
    """Takes hipcc's arguments. `libraries` is a folder with libamdhip64 to link against."""
    headers = _find_headers()
    if not is_installed() or not headers:
        raise VgpuError("vgpu's HIP toolchain is not installed. Run `vgpu hipcc --install`.")
    major, minor = _version(headers)
    options = [
        *("-O3", "-Wno-unused-command-line-argument", f"--hip-version={major}.{minor}.0", f"--rocm-path={folder()}"),
        f"--rocm-device-lib-path={folder()}/llvm/lib/amdgcn/bitcode",
        *("-idirafter" if headers == Path("/usr/include") else "-isystem", str(headers)),
    ]
    if "__atomic_work_item_fence" in (headers / "hip/amd_detail/amd_device_functions.h").read_text():
        options += ["-include", str(folder() / "old_headers.h")]
    for word in (*words, *shlex.split(os.environ.get("HIPCC_COMPILE_FLAGS_APPEND", ""))):
        if word.endswith(_SOURCE_SUFFIXES) and not word.startswith("-"):
            options += ["-x", "hip", word, "-x", "none"]
        else:
            options += ["--offload-device-only", "-c"] if word == "--genco" else [word]
    if not _WITHOUT_LINKING.intersection(options):
        options += ["--hip-link", "-no-hip-rt", f"{libraries}/libamdhip64.so.{major}", "-Wl,--allow-shlib-undefined"]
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
