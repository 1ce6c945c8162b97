"""How much more memory the host can give this process."""

import contextlib
import os
from collections.abc import Iterator
from typing import NamedTuple

# For each version of control groups: where it is mounted, and its files for the limit and the use.
_CONTROL_GROUPS = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Room(NamedTuple):
    free: int
    total: int
    reserve: int = 0  # the user's choice of margin

    @property
    def margin(self) -> int:
        """What is left for the program and the system."""
        return self.reserve or min(512 << 20, self.total // 8)


def ram() -> Room:
    """Under the tightest of the machine's size and its control groups' limits."""
    figures = _figures("/proc/meminfo")
    machine = Room(figures["MemAvailable:"] << 10, figures["MemTotal:"] << 10)
    return min([machine, *_control_group_rooms(machine.total)])


def disk(descriptor: int) -> Room:
    status = os.fstatvfs(descriptor)
    return Room(status.f_bavail * status.f_frsize, status.f_blocks * status.f_frsize)


def resident_bytes() -> int:
    """Of this process, less the pages of files, which the system can take back."""
    figures = _figures("/proc/self/status")
    return (figures.get("RssAnon:", figures["VmRSS:"]) + figures.get("RssShmem:", 0)) << 10


def _read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def _figures(path: str) -> dict[str, int]:
    rows = map(str.split, _read(path).splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}


def _control_group_rooms(machine_total: int) -> Iterator[Room]:
    with contextlib.suppress(OSError):
        for line in _read("/proc/self/cgroup").splitlines():
            _, controller, path = line.split(":", 2)
            if controller not in _CONTROL_GROUPS:
                continue
            root, limit_file, use_file, prefix = _CONTROL_GROUPS[controller]
            parts = path.rstrip("/").split("/")
            for depth in range(len(parts)):
                folder = root + "/".join(parts[: depth + 1])
                with contextlib.suppress(OSError, ValueError):  # no such group here, or no limit
                    if (limit := int(_read(f"{folder}/{limit_file}"))) < machine_total:
                        use = _figures(f"{folder}/memory.stat")
                        cached = use.get(f"{prefix}inactive_file", 0) + use.get(f"{prefix}active_file", 0)
                        yield Room(limit - int(_read(f"{folder}/{use_file}")) + cached, limit)
