"""The host's CUDA toolkit as it would be on a machine with a driver: its own files, and ours for what it lacks."""

from __future__ import annotations

import os
import re
import subprocess
import zlib
from pathlib import Path
from typing import NamedTuple

from vgpu.paths import TOOLS_PREFIX, cache_folder, make_links
from vgpu.shim.locate import shim_folder
from vgpu.toolkit import find_tool

_PROGRAMS = ("bin2c", "cu++filt", "cudafe++", "cuobjdump", "fatbinary", "nvdisasm", "nvlink", "nvprune", "ptxas")
_OUR_LIBRARIES = ("libcu", "libnccl", "libnvidia-ml", "libvgpu")  # the linker looks for the last beside the others
# By the toolkit's major version, where its headers do not describe our newest.
_OLDER_LIBRARIES = {
    11: ("libcudart.so.11.0", "libcublas.so.11", "libcublasLt.so.11", "libcufft.so.10", "libcusolver.so.11"),
    12: ("libcudart.so.12", "libcublas.so.12", "libcublasLt.so.12", "libcufft.so.11", "libcusolver.so.11"),
}


class Toolkit(NamedTuple):
    home: Path
    major: int

    @classmethod
    def find(cls) -> Toolkit | None:
        """Asks nvcc, because the one on PATH may be a script that calls it."""
        if not (nvcc := find_tool("nvcc")):
            return None
        plan = subprocess.run([nvcc, "--dryrun", "-E", "-x", "cu", os.devnull], capture_output=True, text=True).stderr
        found = re.search(r"(?s)_HERE_=([^\n]+).*__CUDACC_VER_MAJOR__=(\d+)", plan)
        return cls(Path(found[1]).parent, int(found[2])) if found else None

    def _folder(self, witness: str, *names: str) -> Path | None:
        folders = (self.home / place / name for place in (f"targets/{os.uname().machine}-linux", "") for name in names)
        return next((folder for folder in folders if (folder / witness).exists()), None)

    def library_folder(self) -> str:
        """All that a build may link with, under the names that `-l` looks for."""
        shim, own = Path(shim_folder()), self._folder("libcudart_static.a", "lib64", "lib")
        files = {path.name: path for path in sorted(own.iterdir())} if own else {}
        ours = {path.name: path for path in sorted(shim.glob("*.so")) if path.name.startswith(_OUR_LIBRARIES)}
        ours |= {_plain(name): shim / name for name in _OLDER_LIBRARIES.get(self.major, ())}
        # PyPI's packages have only the names with versions.
        unversioned = {_plain(name): path for name, path in files.items() if ".so." in name}
        files.pop("stubs", None)
        links = unversioned | ours | files | {f"stubs/{name}": path for name, path in ours.items()}
        folder = cache_folder(f"{TOOLS_PREFIX}lib-{zlib.crc32(ascii(links).encode()):08x}")
        make_links(folder, links)
        return folder

    def layout(self) -> dict[str, str]:
        """The links that make a folder, with nvcc in its bin, pass for the toolkit."""
        libraries = Path(self.library_folder())
        links = {f"bin/{name}": self.home / "bin" / name for name in _PROGRAMS}
        links |= {name: self.home / name for name in ("nvvm", "extras", "version.json", "targets")}
        links |= {"lib64": libraries, "lib": libraries}
        if headers := self._folder("cuda_runtime.h", "include"):
            links["include"] = headers
        return {name: str(target) for name, target in links.items() if target.exists()}


def _plain(name: str) -> str:
    return name.partition(".so")[0] + ".so"
