"""Environments, as they pass between processes, and the variables that a parent cannot change once it has started."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping

from vgpu.settings.options import OPTIONS

Environment = Mapping[bytes, bytes]

# What the loader, the C library and Python read before any code of ours runs.
_READ_AT_START = (b"LD_", b"GLIBC_", b"MALLOC_", b"LANG", b"LC_", b"TZ", b"COVERAGE_", b"VGPU_PYTHON")


def parsed(block: bytes) -> dict[bytes, bytes]:
    """Of two with one name, the first counts."""
    entries = (entry.partition(b"=") for entry in reversed(block.split(b"\0")))
    return {name: value for name, equals, value in entries if name and equals}


def read_at_start(environment: Environment) -> dict[bytes, bytes]:
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


def adopt(environment: Environment) -> None:
    for name in os.environb.keys() - environment.keys():
        del os.environb[name]
    os.environb.update(environment)


def is_turned_off(environment: Environment) -> bool:
    """The program may have been given another setting than its run has."""
    option = OPTIONS["resident"]
    try:
        return option.read(os.fsdecode(environment.get(option.variable.encode(), b"")).strip() or "auto") == "off"
    except ValueError:
        return True


@contextlib.contextmanager
def noting_reads() -> Iterator[set[bytes]]:
    """Collects the names that are looked up, since what a module makes of one when it is imported stays for good."""
    names: set[bytes] = set()
    plain = type(os.environ)

    def look_up(environment: os._Environ[str], name: str) -> str:
        names.add(os.fsencode(name))
        return plain.__getitem__(environment, name)

    os.environ.__class__ = type("NotingEnviron", (plain,), {"__getitem__": look_up})
    try:
        yield names
    finally:
        os.environ.__class__ = plain
