"""Turns the program's return addresses into source lines."""

from __future__ import annotations

import contextlib
import os
import struct
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from vgpu.binaries import elf
from vgpu.device.host import CallSite
from vgpu.findings.demangle import demangle
from vgpu.findings.finding import Frame, Location

if TYPE_CHECKING:
    from vgpu.binaries.source_lines import SourceLines
    from vgpu.device.python_stacks import PythonStacks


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


def _file_among(mappings: list[Mapping], address: int) -> str:
    return next((each.path for each in mappings if each.start <= address < each.end), "")


def files_at(pid: int, addresses: Iterable[int]) -> Iterator[str]:
    mappings = read_mappings(pid)
    return (_file_among(mappings, address) for address in addresses)


def calling_file(pid: int, frames: bytes) -> str:
    """Of the code that made a call. A whole stack, which the checks ask for, starts inside our own libraries."""
    paths = files_at(pid, (address for (address,) in struct.iter_unpack("<Q", frames)))
    return next((path for path in paths if not _is_plumbing(path)), "")


def _is_plumbing(path: str) -> bool:
    folder, name = os.path.split(path)
    return name.startswith(("libc.so", "ld-linux")) or os.path.exists(os.path.join(folder, "libvgpu.so"))


class HostSymbols:
    def __init__(self, pid: int, python_stacks: PythonStacks) -> None:
        self._pid = pid
        self._python_stacks = python_stacks
        self._mappings: list[Mapping] = []
        self._frames: dict[int, list[Frame]] = {}
        self._lines: dict[str, SourceLines] = {}  # by file

    def location(self, role: str, site: CallSite) -> Location:
        """`role` is a verb such as "freed"; the call's name is added to it."""
        role = f"{role} by {site.call}" if site.call else role
        if python_frames := self._python_stacks.frames(site.python_stack):
            return Location(role, python_frames)
        addresses = [address - 1 for (address,) in struct.iter_unpack("<Q", site.frames)]  # inside the call
        self._look_up([address for address in addresses if address not in self._frames])
        frames = [frame for address in addresses for frame in self._frames[address]]
        frames = [frame for frame in frames if "/nvtxDetail/" not in frame.file]  # NVTX's calls are inline functions
        # <<<...>>> calls a host function that has the kernel's name and line, and that calls the stub.
        stub = max((index for index, frame in enumerate(frames) if "__device_stub_" in frame.function), default=-2)
        return Location(role, frames[stub + 2 :] or frames)

    def _look_up(self, addresses: list[int]) -> None:
        if not addresses:
            return
        self._mappings = read_mappings(self._pid) or self._mappings
        for address in addresses:
            path = _file_among(self._mappings, address)
            is_wanted = os.path.isfile(path) and not _is_plumbing(path)
            self._frames[address] = self._frames_at(path, address) if is_wanted else []

    def _frames_at(self, path: str, address: int) -> list[Frame]:
        """Through inlining. Without debug information, a frame names the program's file in place of a source file."""
        from vgpu.binaries.source_lines import SourceLines

        offset = address - min(item.start for item in self._mappings if item.path == path)
        try:
            if path not in self._lines:
                self._lines[path] = SourceLines.of_path(path)
        except (OSError, elf.Damaged):
            return [Frame(f"{path}+{offset:#x}", 0)]
        lines = self._lines[path]
        has_fixed_addresses = lines.file.header.kind == elf.EXECUTABLE_FILE
        found = lines.frames_at(address if has_fixed_addresses else offset)
        return [Frame(file if line else path, line, demangle(function)) for file, line, function in found]
