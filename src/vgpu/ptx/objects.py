"""The fatbins inside the host's programs, object files and archives."""

from __future__ import annotations

from collections.abc import Iterator

from vgpu.binaries import archive, elf
from vgpu.errors import InvalidCode
from vgpu.ptx import fatbin

RELOCATABLE_SECTION, SECTION = "__nv_relfatbin", ".nv_fatbin"


def fatbins_in(file: elf.Elf) -> list[bytes]:
    packed = file.contents(file.section(RELOCATABLE_SECTION)) or file.contents(file.section(SECTION))
    found = []
    start = packed.find(fatbin.MAGIC)
    while start >= 0:
        end = start + fatbin.total_size(packed[start : start + fatbin.HEADER.size])
        found.append(packed[start:end])
        start = packed.find(fatbin.MAGIC, end)
    return found


def fatbins_in_object(data: bytes) -> Iterator[bytes]:
    if not data.startswith(elf.MAGIC):
        raise InvalidCode("the input is not an object file.")
    try:
        yield from fatbins_in(elf.Elf(data))
    except elf.Damaged:
        raise InvalidCode("an object file is damaged or cut short; build or copy it again.") from None


def fatbins_in_archive(data: bytes) -> Iterator[bytes]:
    if not data.startswith(archive.MAGIC):
        raise InvalidCode("the input is not an archive of object files.")
    try:
        for member in archive.members(data):
            if member.startswith(elf.MAGIC):
                yield from fatbins_in_object(member)
    except elf.Damaged:
        raise InvalidCode("the archive is damaged.") from None
