"""Fetches a package of NVIDIA's into the cache. pip does it, so the user's index, proxy and certificates apply."""

from __future__ import annotations

import fcntl
import os
import re
import shlex
import sys

from vgpu.errors import VgpuError
from vgpu.messages import say
from vgpu.paths import cache_folder

# A wheel needs no code to be run. With one short try, a machine that is offline finds that out soon.
_OPTIONS = (
    "--no-deps",
    "--only-binary=:all:",
    "--no-user",
    "--no-input",
    "--no-compile",
    "--retries=0",
    "--timeout=10",
)
_QUIET = ("--quiet", "--disable-pip-version-check")
_MOST_SECONDS = 120


class FetchFailed(VgpuError):
    """Its message says why, and how to do it by hand."""


def fetched_folder() -> str:
    """Holds a folder for each requirement."""
    return cache_folder("runtimes")


def fetched(requirement: str, purpose: str, is_allowed: bool) -> str:
    """The folder in which it is installed. It appears whole or not at all, so any process may use it at any time."""
    folder = os.path.join(fetched_folder(), re.sub(r"[^\w.]+", "-", requirement).strip("-."))
    by_hand = shlex.join(["pip", "install", "--no-deps", "--target", folder, requirement])
    if os.path.isdir(folder):
        return folder
    if not is_allowed:
        raise FetchFailed(f"The setting `fetch` is off. This does it by hand:\n  {by_hand}")
    try:
        with open(os.path.join(fetched_folder(), ".lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.path.isdir(folder):
                say(f"fetching {requirement} with pip, for {purpose}. It stays in the cache; --fetch off forbids this.")
                _install(requirement, folder)
    except (OSError, FetchFailed) as error:
        raise FetchFailed(f"Fetching it failed ({error}). This does it by hand:\n  {by_hand}") from None
    return folder


def _install(requirement: str, folder: str) -> None:
    import subprocess
    import tempfile

    with tempfile.TemporaryDirectory(prefix=".", dir=fetched_folder()) as scratch:
        draft = os.path.join(scratch, "draft")
        command = [sys.executable, "-I", "-m", "pip", "install", *_OPTIONS, *_QUIET, "--target", draft, requirement]
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_MOST_SECONDS)
        except subprocess.TimeoutExpired:
            raise FetchFailed(f"pip took over {_MOST_SECONDS} s") from None
        if result.returncode:
            last_line = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise FetchFailed(f"offline? pip said: {last_line}")
        os.rename(draft, folder)
