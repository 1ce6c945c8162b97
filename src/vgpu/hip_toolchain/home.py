"""The toolchain and the shim's libraries, laid out as /opt/rocm is, for compilers and CMake to find."""

from __future__ import annotations

import os
import zlib
from pathlib import Path

from vgpu.hip_toolchain.places import folder, headers, tool, unpacked, version
from vgpu.paths import TOOLS_PREFIX, cache_folder, make_links

_CMAKE = Path(__file__).parent / "cmake"
# The number in each library's soname, in ROCm 6 and in ROCm 7.
_LIBRARIES = {
    "amdhip64": (6, 7), "hiprtc": (6, 7), "rocblas": (4, 5), "hipblas": (2, 3), "hipblaslt": (0, 1), "hipfft": (0, 0),
    "hiprand": (1, 1), "rccl": (1, 1),
}  # fmt: skip
_HEADER_PACKAGES = ("rocprim", "hipcub", "rocthrust", "rocrand")


def layout(shim: str) -> dict[str, str]:
    """The links that make a folder pass for ROCm's. `shim` is the folder of vgpu's libraries, or empty."""
    links = {
        "include": headers(),
        "llvm": folder() / "llvm",
        "amdgcn": folder() / "llvm/lib/amdgcn",
        "share/hip/version": _version_file(),
        "bin/amdclang": tool("clang"),
        "bin/amdclang++": tool("clang++"),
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


def _version_file() -> Path:
    """Clang reads HIP's version from it."""
    found = version()
    path = Path(cache_folder(f"{TOOLS_PREFIX}hip"), str(found))
    text = "".join(f"HIP_VERSION_{name.upper()}={number}\n" for name, number in found._asdict().items())
    if not path.exists():
        draft = path.with_name(f"{found}.{os.getpid()}")
        draft.write_text(text)
        draft.replace(path)
    return path


def rocm_folder(shim: str) -> Path:
    links = layout(shim)
    path = cache_folder(f"{TOOLS_PREFIX}rocm-{zlib.crc32(ascii(links).encode()):08x}")
    make_links(path, links)
    return Path(path)
