"""Finds the shim's libraries. A wheel carries them; a source checkout builds them when they are stale."""

from __future__ import annotations

import functools
import os
import zlib
from collections.abc import Iterator

from vgpu.errors import VgpuError
from vgpu.paths import cache_folder
from vgpu.shim.files import PRELOAD_LIST

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
PREBUILT = os.path.join(PACKAGE, "shim", "lib")
BUILDS_KEPT = 8


def _file_states(folder: str) -> Iterator[tuple[str, int, int]]:
    for item in os.scandir(folder):
        if not item.is_dir():
            status = item.stat()
            yield item.path, status.st_size, status.st_mtime_ns
        elif item.name != "__pycache__":
            yield from _file_states(item.path)


@functools.cache
def _source_stamp() -> str:
    parts = "api", "libraries", "server", "shim"
    states = sorted(state for part in parts for state in _file_states(os.path.join(PACKAGE, part)))
    text = repr([states, os.uname().machine]).encode()
    return f"{zlib.crc32(text):08x}{zlib.adler32(text):08x}"


def _build_into(folder: str) -> None:
    import fcntl
    import shutil
    import tempfile
    from pathlib import Path

    from vgpu.shim.build import build

    builds = Path(folder).parent
    builds.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    builds.mkdir(mode=0o700, exist_ok=True)
    with open(builds / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if os.path.exists(os.path.join(folder, PRELOAD_LIST)):
            return
        earlier = sorted(filter(Path.is_dir, builds.iterdir()), key=os.path.getmtime, reverse=True)
        with tempfile.TemporaryDirectory(dir=builds) as scratch:
            draft = Path(scratch, "draft")
            draft.mkdir()
            build(draft, earlier)
            shutil.rmtree(folder, ignore_errors=True)
            draft.rename(folder)
        for old in earlier[BUILDS_KEPT:]:
            if str(old) != folder:
                shutil.rmtree(old, ignore_errors=True)


def _builds_folder() -> str:
    """The checkout's own, so that clearing the cache of compiled kernels does not cost a build; or else the cache."""
    checkout = os.path.dirname(os.path.dirname(PACKAGE))
    usable = os.path.exists(os.path.join(checkout, "hatch_build.py")) and os.access(checkout, os.W_OK)
    return os.path.join(checkout, "build", "shim") if usable else cache_folder("shim")


def shim_folder() -> str:
    if os.path.isdir(PREBUILT):
        return PREBUILT
    folder = os.path.join(_builds_folder(), _source_stamp())
    if not os.path.exists(os.path.join(folder, PRELOAD_LIST)):
        try:
            _build_into(folder)
        except OSError as error:
            raise VgpuError(
                f"cannot build vgpu's libraries in {_builds_folder()}: {error.strerror}. "
                "Make that folder writable, or install vgpu with `pip install .`."
            ) from error
    return folder
