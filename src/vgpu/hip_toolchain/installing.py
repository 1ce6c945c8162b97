"""Downloads the toolchain, without root."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from vgpu.errors import VgpuError
from vgpu.hip_toolchain.places import FOLDER_VARIABLE, HEADERS_VARIABLE, folder, tool, unpacked

# LLVM 19 does some unsigned 64-bit divisions in 32 bits, and gets them wrong.
PACKAGES = ("clangxx=20", "clang-tools=20", "lld=20", "llvm-tools=20", "rocm-device-libs=6.4")
_DEBIAN_PACKAGES = """
    libamdhip64-dev hipify-perl librocblas-dev libhipblas-dev libhipblas-common-dev libhipblaslt-dev libhipfft-dev
    libhiprand-dev librocrand-dev librccl-dev librocprim-dev libhipcub-dev librocthrust-dev
"""
_DEBIAN_ARCHIVE = "http://deb.debian.org/debian"
_DEBIAN_KEYS = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_KEPT = ("include", "bin/hipify-perl")


def install() -> None:
    """It does nothing if the toolchain is there."""
    try:
        folder().mkdir(parents=True, exist_ok=True)
        with open(folder() / "lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not _has_llvm():
                _conda_create(folder() / "llvm", *PACKAGES)
            if not unpacked().exists():
                _install_headers()
    except OSError as error:
        raise VgpuError(f"cannot install in {folder()}: {error.strerror}. See {FOLDER_VARIABLE}.") from None


def _has_llvm() -> bool:
    """Conda writes the packages into the history once all are in place."""
    history = folder() / "llvm/conda-meta/history"
    return tool("clang++").exists() and history.exists() and "::rocm-device-libs" in history.read_text()


def _run(command: Sequence[str | Path], cwd: Path | None = None) -> None:
    if subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        raise VgpuError(f"the HIP toolchain was not installed: `{' '.join(map(str, command))}` failed.")


def _conda_create(prefix: Path, *words: str) -> None:
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not manager:
        raise VgpuError("installing the HIP toolchain needs micromamba, mamba or conda on PATH.")
    _run([manager, "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", *words])


def _install_headers() -> None:
    with tempfile.TemporaryDirectory(dir=folder()) as name:
        scratch = Path(name)
        try:
            prefix = _from_debian(scratch)
        except (VgpuError, FileNotFoundError):  # apt has said why, or there is none
            if os.environ.get(HEADERS_VARIABLE):
                return
            raise VgpuError(
                "HIP's headers could not be fetched with apt-get from Debian. "
                f"Install those of HIP 6 or later, and name their folder in {HEADERS_VARIABLE}."
            ) from None
        draft = scratch / "draft"
        (draft / "bin").mkdir(parents=True)
        for part in _KEPT:
            if (prefix / part).exists():
                (prefix / part).rename(draft / part)
        draft.rename(unpacked())


def _debian_mirror() -> str:
    """The machine's own, if it has one. Of the sources that apt knows, only Debian's archive has a suite of updates."""
    listing = subprocess.run(["apt-get", "update", "--print-uris"], capture_output=True, text=True).stdout
    found = re.search(r"^'(\S+debian\S*)/dists/\w+-updates/InRelease'", listing, re.MULTILINE)
    return found[1] if found else _DEBIAN_ARCHIVE


def _unpack(folder: Path, prefix: Path) -> None:
    for archive in folder.glob("*.deb"):
        _run(["dpkg-deb", "--extract", archive, prefix])
        archive.unlink()


def _debian_keys(scratch: Path) -> Path:
    """Ubuntu does not install them, but has a package of them."""
    if _DEBIAN_KEYS.exists():
        return _DEBIAN_KEYS
    _run(["apt-get", "-qq", "download", "debian-archive-keyring"], cwd=scratch)
    _unpack(scratch, scratch / "keys")
    return scratch / "keys" / _DEBIAN_KEYS.relative_to("/")


def _from_debian(scratch: Path) -> Path:
    """Only the unstable suite has them all. Apt gets a state of its own, so the machine's stays as it is."""
    source = f"deb [signed-by={_debian_keys(scratch)}] {_debian_mirror()} unstable main\n"
    for part in ("lists/partial", "none"):
        (scratch / part).mkdir(parents=True)
    (scratch / "sources.list").write_text(source)
    (scratch / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{scratch}/sources.list"; Dir::Etc::SourceParts "{scratch}/none";\n'
        f'Dir::State::Lists "{scratch}/lists"; Dir::State::status "/dev/null"; Dir::Cache "{scratch}/none";\n'
        'Acquire::Languages "none"; APT::Default-Release ""; APT::Sandbox::User "root";\n'
        "#clear APT::Update;\n"  # the machine's hooks
    )
    apt = ("apt-get", "-qq", "-c", scratch / "apt.conf")
    _run([*apt, "update"])
    _run([*apt, "download", *_DEBIAN_PACKAGES.split()], cwd=scratch)
    _unpack(scratch, scratch / "debian")
    return scratch / "debian/usr"
