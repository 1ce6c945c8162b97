"""Turns the program's return addresses into source lines, with binutils' addr2line."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
import struct
import subprocess
from typing import NamedTuple

from vgpu.device.host import CallSite
from vgpu.findings.finding import Frame, Location

FIXED_ADDRESS_PROGRAM = b"\2\0"  # ET_EXEC
_PLACE = re.compile(r"(.*):(\d+)")


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    offset: int
    inode: int
    path: str


def read_mappings(pid: int) -> list[Mapping]:
    """Empty once the process has ended."""
    mappings = []
    with contextlib.suppress(OSError), open(f"/proc/{pid}/maps", errors="surrogateescape") as lines:
        for line in lines:
            span, permissions, offset, _, inode, *path = line.rstrip("\n").split(maxsplit=5)
            start, end = (int(bound, 16) for bound in span.split("-"))
            mappings.append(Mapping(start, end, permissions, int(offset, 16), int(inode), "".join(path)))
    return mappings


@functools.cache
def _default_files(path: str) -> dict[str, str]:
    """For each DWARF 5 unit's own file, the file that its lines are in until the table names another.

    binutils 2.40 gives the first for the second. They differ for nvcc's units, which it generates from the user's.
    """
    from elftools.common.exceptions import DWARFError, ELFError
    from elftools.elf.elffile import ELFFile

    found = {}
    with contextlib.suppress(OSError, ELFError, DWARFError), open(path, "rb") as file:
        dwarf = ELFFile(file).get_dwarf_info()
        for table in filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs())):
            if table["version"] >= 5 and len(table["file_entry"]) > 1:
                folders = table["include_directory"]
                own, default = (os.path.join(folders[0], folders[e.dir_index], e.name) for e in table["file_entry"][:2])
                found[os.fsdecode(own)] = os.fsdecode(default)
    return found


def file_at(pid: int, address: int) -> str:
    return next((each.path for each in read_mappings(pid) if each.start <= address < each.end), "")


def calling_file(pid: int, frames: bytes) -> str:
    """Of the code that made a call. A whole stack, which the checks ask for, starts inside our own libraries."""
    mappings = read_mappings(pid)
    addresses = (address for (address,) in struct.iter_unpack("<Q", frames))
    paths = (next((each.path for each in mappings if each.start <= address < each.end), "") for address in addresses)
    return next((path for path in paths if not _is_plumbing(path)), "")


def _is_plumbing(path: str) -> bool:
    folder, name = os.path.split(path)
    return name.startswith(("libc.so", "ld-linux")) or os.path.exists(os.path.join(folder, "libvgpu.so"))


def _source_frames(path: str, addresses: list[int]) -> list[list[Frame]]:
    """For each address, its frames through inlining. None are known without debug information."""
    found: list[list[Frame]] = []
    if tool := shutil.which("addr2line") or shutil.which("llvm-addr2line"):
        command = [tool, "-a", "-i", "-f", "-C", "-e", path, *map(hex, addresses)]
        with contextlib.suppress(subprocess.SubprocessError):
            output = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60).stdout
            for answer in re.split(r"(?m)^0x[0-9a-f]+\n", output)[1:]:
                lines = answer.splitlines()
                frames = []
                for function, place in zip(lines[::2], lines[1::2], strict=False):
                    match = _PLACE.match(place)
                    file, line = (match[1], int(match[2])) if match and int(match[2]) else (path, 0)
                    if file.endswith(".cudafe1.cpp"):
                        file = _default_files(path).get(file, file)
                    frames.append(Frame(file, line, "" if function == "??" else function))
                found.append(frames)
    return found if len(found) == len(addresses) else [[Frame(f"{path}+{address:#x}", 0)] for address in addresses]


class HostSymbols:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._mappings: list[Mapping] = []
        self._frames: dict[int, list[Frame]] = {}

    def location(self, role: str, site: CallSite) -> Location:
        """`role` is a verb such as "freed"; the call's name is added to it."""
        addresses = [address - 1 for (address,) in struct.iter_unpack("<Q", site.frames)]  # inside the call
        self._look_up([address for address in addresses if address not in self._frames])
        frames = [frame for address in addresses for frame in self._frames[address]]
        # <<<...>>> calls a host function that has the kernel's name and line, and that calls the stub.
        stub = max((index for index, frame in enumerate(frames) if "__device_stub_" in frame.function), default=-2)
        return Location(f"{role} by {site.call}", frames[stub + 2 :] or frames)

    def _look_up(self, addresses: list[int]) -> None:
        if not addresses:
            return
        self._mappings = read_mappings(self._pid) or self._mappings
        by_file: dict[str, list[int]] = {}
        for address in addresses:
            self._frames[address] = []
            path = next((item.path for item in self._mappings if item.start <= address < item.end), "")
            if os.path.isfile(path) and not _is_plumbing(path):
                by_file.setdefault(path, []).append(address)
        for path, inside in by_file.items():
            base = self._load_address(path)
            self._frames.update(zip(inside, _source_frames(path, [address - base for address in inside]), strict=True))

    def _load_address(self, path: str) -> int:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            if file.read(18)[16:] == FIXED_ADDRESS_PROGRAM:
                return 0
        return min(item.start for item in self._mappings if item.path == path)
