"""The toolchain and the shim's libraries, laid out as /opt/rocm is, for compilers and CMake to find."""

from __future__ import annotations

import hashlib
import os
import shlex
import zlib
from pathlib import Path

from vgpu.errors import VgpuError
from vgpu.hip_toolchain.places import folder, headers, tool, unpacked, version
from vgpu.paths import TOOLS_PREFIX, cache_folder, make_links

_CMAKE = Path(__file__).parent / "cmake"
# The number in each library's soname, in ROCm 6 and in ROCm 7.
_LIBRARIES = {
    "amdhip64": (6, 7), "hiprtc": (6, 7), "rocblas": (4, 5), "hipblas": (2, 3), "hipblaslt": (0, 1), "hipfft": (0, 0),
    "hiprand": (1, 1), "rccl": (1, 1),
}  # fmt: skip
_TOOLS = ("llvm-*", "clang-offload-*", "llc", "opt", "lld", "ld.lld")
_HEADER_PACKAGES = ("rocprim", "hipcub", "rocthrust", "rocrand")


def layout(shim: str) -> dict[str, str]:
    """The links that make a folder pass for ROCm's. `shim` is the folder of vgpu's libraries, or empty."""
    links = {
        "include": headers(),
        **{f"llvm/bin/{path.name}": path for pattern in _TOOLS for path in (folder() / "llvm/bin").glob(pattern)},
        "llvm/bin/clang": _for_the_host("clang"),
        "llvm/bin/clang++": _for_the_host("clang++"),
        "amdgcn": folder() / "llvm/lib/amdgcn",
        "share/hip/version": _version_file(),
        "bin/amdclang": _for_the_host("clang"),
        "bin/amdclang++": _for_the_host("clang++"),
        "bin/hipify-perl": unpacked() / "bin/hipify-perl",
        "lib/libvgpu.so": Path(shim, "libvgpu.so"),  # the linker looks for it beside the others
    }
    for name, numbers in _LIBRARIES.items():
        soname = f"lib{name}.so.{numbers[version().major > 6]}"
        links[f"lib/lib{name}.so"] = links[f"lib/{soname}"] = Path(shim, soname)
    for package in ("hip", "hip-lang", *_LIBRARIES.keys() - {"amdhip64"}, *_HEADER_PACKAGES):
        own = _CMAKE / f"{package}.cmake"
        links[f"lib/cmake/{package}/{package}-config.cmake"] = own if own.exists() else _CMAKE / "library.cmake"
    for package in ("hip", "hip-lang"):
        links[f"lib/cmake/{package}/{package}-config-version.cmake"] = _CMAKE / "version.cmake"
    return {name: str(target) for name, target in sorted(links.items()) if target.is_absolute() and target.exists()}


def _file_with(text: str) -> Path:
    path = Path(cache_folder(f"{TOOLS_PREFIX}hip"), hashlib.sha256(os.fsencode(text)).hexdigest()[:16])
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        try:
            draft.write_bytes(os.fsencode(text))
            draft.chmod(0o700)
            draft.replace(path)
        except OSError as error:
            raise VgpuError(f"cannot write in {path.parent}: {error.strerror}. Set VGPU_CACHE_DIR.") from None
    return path


def _version_file() -> Path:
    """Clang reads HIP's version from it."""
    return _file_with("".join(f"HIP_VERSION_{name.upper()}={part}\n" for name, part in version()._asdict().items()))


def _for_the_host(compiler: str) -> Path:
    """Conda's clang brings its own C and C++ libraries, which do not link with what the host's g++ compiles."""
    options = f"--no-default-config --target={os.uname().machine}-linux-gnu --gcc-toolchain=/usr"
    options += f" -isystem {shlex.quote(str(headers()))}"  # or those of a HIP in /usr/include would come first
    quietly = f"--start-no-unused-arguments {options} --end-no-unused-arguments"
    return _file_with(f'#!/bin/sh\nexec {shlex.quote(str(tool(compiler)))} {quietly} "$@"\n')


def rocm_folder(shim: str) -> Path:
    links = layout(shim)
    path = cache_folder(f"{TOOLS_PREFIX}rocm-{zlib.crc32(ascii(links).encode()):08x}")
    make_links(path, links)
    return Path(path)
