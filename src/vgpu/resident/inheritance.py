"""What a process passes on to those that it starts. A parent serves only a program that would pass on the same."""

import errno
import os
from collections.abc import Callable

from vgpu.processes import parent_of

_STATUS_LINES = (
    b"Umask", b"Uid", b"Gid", b"Groups", b"TracerPid", b"Cap", b"NoNewPrivs", b"Seccomp", b"Speculation",
    b"Cpus_allowed", b"Mems_allowed", b"THP_enabled",
)  # fmt: skip
_FILES = ("limits", "cgroup", "oom_score_adj", "attr/current")
_NAMESPACES = ("cgroup", "ipc", "mnt", "net", "pid_for_children", "time_for_children", "user", "uts")


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, 1 << 16)
    finally:
        os.close(descriptor)


def _if_present(look: Callable[[str], object], path: str) -> object:
    """A kernel may be built without it."""
    try:
        return look(path)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.EINVAL):
            raise
        return None


def thread_folder(process: int, thread: int) -> str:
    return f"/proc/{process}/task/{thread}"


def inheritance_of(process: int, thread: int) -> list[object]:
    """Raises OSError if that cannot be seen."""
    folder = thread_folder(process, thread)
    root = os.stat(f"{folder}/root")
    return [
        [line for line in _read(f"{folder}/status").splitlines() if line.startswith(_STATUS_LINES)],
        [_if_present(_read, f"{folder}/{name}") for name in _FILES],
        [_if_present(os.readlink, f"{folder}/ns/{name}") for name in _NAMESPACES],
        (root.st_dev, root.st_ino),
        (os.getpriority(os.PRIO_PROCESS, thread), os.sched_getscheduler(thread)),
    ]


def has_same_keeper(process: int, orphan: int) -> bool:
    """Whether the process descends from the one that has adopted the orphan.

    A test runner that adopts orphans may end them with all their children, so those must be working for it alone.
    """
    keeper = parent_of(orphan)
    while process > 1 and process != keeper:
        process = parent_of(process)
    return process == keeper or keeper <= 1
