"""Tells whether the code that this process has loaded is still the code that is installed."""

import operator
import os
import sys
from collections.abc import Iterator

from vgpu.shim.locate import PACKAGE

_COARSEST_TIME_NS = 2 * 10**9  # of file systems


def _files_in_use() -> Iterator[str]:
    from vgpu.compiler.cache import fingerprinted  # not before warming, which notes the variables that imports read

    yield sys.executable
    yield from sys.path  # a new package there could hide one that is loaded
    for module in list(sys.modules.values()):
        yield getattr(module, "__file__", None) or sys.executable
    in_keys = tuple(os.path.join(PACKAGE, folder) for folder in fingerprinted)
    for folder, children, names in os.walk(PACKAGE):
        children[:] = [child for child in children if child != "__pycache__"]
        yield folder
        # A module that is not loaded yet is read afresh, unless it has gone into the code cache's keys.
        is_in_keys = folder.startswith(in_keys)
        yield from (os.path.join(folder, name) for name in names if is_in_keys or not name.endswith(".py"))
    with open("/proc/self/maps", "rb") as maps:
        yield from (os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b" r-xp " in line and b"/" in line)


def _stamps(paths: list[bytes]) -> list[tuple[int, int]]:
    """Every program waits for this, so no line of Python runs for each file."""
    return list(map(operator.attrgetter("st_ctime_ns", "st_ino"), map(os.stat, paths)))


class Installation:
    def __init__(self) -> None:
        paths = sorted(set(map(os.fsencode, _files_in_use())))
        self._present = [path for path in paths if os.path.exists(path)]
        self._absent = sorted(set(paths) - set(self._present))
        self._stamps = _stamps(self._present)

    def is_older_than(self, time_ns: int) -> bool:
        """If not, a file may have changed between its loading and our look at it."""
        return all(changed < time_ns - _COARSEST_TIME_NS for changed, _ in self._stamps)

    def has_changed(self) -> bool:
        try:
            return _stamps(self._present) != self._stamps or any(map(os.path.exists, self._absent))
        except OSError:
            return True
