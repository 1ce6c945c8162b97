"""Where vgpu keeps what it can rebuild. Much of that is code that it runs, so other users must not change it."""

import os
import stat
from collections.abc import Iterator, Mapping

from vgpu.errors import VgpuError

TOOLS_PREFIX = "vgpu-tools-"  # of the folders that hold a simulated machine's commands


def cache_folder(part: str = "") -> str:
    """The cache, or a folder in it. It is made if that can be done; if not, writing to it says why."""
    for root in _cache_roots():
        folder = os.path.join(root, part) if part else root
        try:
            if _made_private(root) and _made_private(folder):
                return folder
        except OSError:
            return folder
    raise VgpuError(f"other users can write to {folder}, so it cannot be the cache. Set VGPU_CACHE_DIR to your own.")


def _cache_roots() -> Iterator[str]:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    chosen = os.path.abspath(os.environ.get("VGPU_CACHE_DIR") or os.path.join(base, "vgpu"))
    yield chosen
    if _is_trusted(chosen) and os.stat(chosen).st_mode & stat.S_ISVTX:
        yield os.path.join(chosen, f"user-{os.geteuid()}")  # the sticky bit keeps others from replacing it
    yield os.path.abspath(os.path.join(os.environ.get("TMPDIR") or "/tmp", f"vgpu-cache-{os.geteuid()}"))


def _made_private(folder: str) -> bool:
    if not os.path.lexists(folder):
        os.makedirs(folder, mode=0o700, exist_ok=True)
    if not _is_trusted(folder):
        return False
    status = os.stat(folder)
    shared = status.st_mode & stat.S_IWOTH or (status.st_mode & stat.S_IWGRP and not _is_own_group(status.st_gid))
    return not (shared and stat.S_ISDIR(status.st_mode))


def _is_trusted(path: str) -> bool:
    """Whether it is this user's or root's, and so is the link to it, if it is one."""
    return all(look(path).st_uid in (os.geteuid(), 0) for look in (os.lstat, os.stat))


def _is_own_group(number: int) -> bool:
    """Many systems give each user a group of the same name, which can write to all their files."""
    import grp
    import pwd

    try:
        group, user = grp.getgrgid(number), pwd.getpwuid(os.geteuid())
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}


def make_links(folder: str, targets: Mapping[str, str | os.PathLike[str]]) -> None:
    """In a folder of the cache that is named after them."""
    for name, target in targets.items():
        link = os.path.join(folder, name)
        try:
            os.makedirs(os.path.dirname(link), mode=0o700, exist_ok=True)
            os.symlink(target, link)
        except OSError as error:
            if not os.path.islink(link):
                raise VgpuError(f"cannot write in {folder}: {error.strerror}. Set VGPU_CACHE_DIR.") from None


def is_tools_folder(path: str) -> bool:
    """Or a folder in one."""
    return f"/{TOOLS_PREFIX}" in path


def path_without_tools(path: str) -> str:
    return ":".join(entry for entry in path.split(":") if not is_tools_folder(entry))
