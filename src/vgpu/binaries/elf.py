"""Reads and writes 64-bit little-endian ELF: programs, libraries, object files, cubins and AMD code objects.

pyelftools takes longer to import than a small program takes to run, so it is used only for DWARF.
"""

import mmap
import os
import struct
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple, Self

from vgpu.alignment import align_up

MAGIC = b"\x7fELF"

EXECUTABLE_FILE, SHARED_FILE = 2, 3
X86_64, AARCH64, CUDA, AMDGPU = 62, 183, 190, 224
# Kinds of section, and their flags
PROGRAM_BITS, SYMBOLS, STRINGS, RELOCATIONS, DYNAMIC, NOTES, NO_BITS, DYNAMIC_SYMBOLS = 1, 2, 3, 4, 6, 7, 8, 11
WRITABLE, ALLOCATED, EXECUTABLE = 1, 2, 4
# Kinds of symbol, and one of their bindings
OBJECT, FUNCTION = 1, 2
GLOBAL = 1

_HEADER = struct.Struct("<4s5B7xHHIQQQI6H")
_SECTION = struct.Struct("<IIQQQQII16x")
_SEGMENT = struct.Struct("<I4xQQ8xQ16x")
_SYMBOL = struct.Struct("<IBxHQQ")
_RELOCATION = struct.Struct("<QIIq")
_DYNAMIC_ENTRY = struct.Struct("<qQ")
_NOTE = struct.Struct("<III")
_64_BITS, _LITTLE_ENDIAN, _BIG_ENDIAN = 2, 1, 2
_LOADED_SEGMENT, _NEEDED_LIBRARY = 1, 1
_INDEX_IS_ELSEWHERE = 0xFFFF


class Damaged(ValueError):
    """Whoever reads a file knows what it is to the user, and turns this into a message."""


class Header(NamedTuple):
    magic: bytes = MAGIC
    word_size: int = _64_BITS
    byte_order: int = _LITTLE_ENDIAN
    header_version: int = 1
    abi: int = 0
    abi_version: int = 0
    kind: int = EXECUTABLE_FILE
    machine: int = 0
    file_version: int = 1
    entry: int = 0
    segments_offset: int = 0
    sections_offset: int = 0
    flags: int = 0
    header_size: int = _HEADER.size
    segment_size: int = 0
    segment_count: int = 0
    section_size: int = _SECTION.size
    section_count: int = 0
    names_section: int = 0


class _SectionHeader(NamedTuple):
    name_offset: int = 0
    kind: int = 0
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0


class Section(NamedTuple):
    number: int
    name: str
    kind: int
    flags: int
    address: int
    offset: int  # in the file
    size: int
    link: int  # the number of the section that holds its strings or symbols


class Symbol(NamedTuple):
    name: str
    kind: int
    binding: int
    section: int  # 0 if another file defines it
    address: int
    size: int


class Relocation(NamedTuple):
    place: int
    kind: int
    symbol: int  # an index into the symbols that the section links to
    addend: int


class Note(NamedTuple):
    owner: str
    kind: int
    data: bytes


def _header_of(data: bytes) -> Header:
    if len(data) < _HEADER.size or not data.startswith(MAGIC):
        raise Damaged("it does not start with an ELF header")
    return Header._make(_HEADER.unpack_from(data))


def _section_headers(header: Header, read: Callable[[int, int], bytes]) -> list[_SectionHeader]:
    count = header.section_count
    if header.sections_offset and not count:  # too many for the header's 16 bits
        count = _SectionHeader._make(_SECTION.unpack(read(header.sections_offset, _SECTION.size))).size
    table = read(header.sections_offset, count * _SECTION.size)
    return [_SectionHeader._make(fields) for fields in _SECTION.iter_unpack(table)]


def _string_at(table: bytes, offset: int) -> str:
    end = table.find(b"\0", offset)
    if end < 0:
        raise Damaged("a name lies outside its table")
    return table[offset:end].decode(errors="replace")


def _whole_entries(layout: struct.Struct, data: bytes) -> Iterator[tuple[int, ...]]:
    if len(data) % layout.size:
        raise Damaged("a table ends inside an entry")
    return layout.iter_unpack(data)


def total_size(read: Callable[[int, int], bytes]) -> int:
    """Of a file that lies in a program's memory, with no stated length. `read` takes an offset and a size."""
    header = _header_of(read(0, _HEADER.size))
    sections = _section_headers(header, read)
    return max(
        _HEADER.size,
        header.segments_offset + header.segment_size * header.segment_count,
        header.sections_offset + _SECTION.size * len(sections),
        *(section.offset + section.size for section in sections if section.kind != NO_BITS),
    )


class Elf:
    """Reads each part only when it is asked for, so any method may raise `Damaged`."""

    def __init__(self, data: bytes | mmap.mmap) -> None:
        self.data = data
        self.header = _header_of(data[: _HEADER.size])

    @classmethod
    def open(cls, path: str) -> Self:
        with open(path, "rb") as file:
            is_empty = not os.fstat(file.fileno()).st_size  # which cannot be mapped
            return cls(b"" if is_empty else mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ))

    @property
    def machine(self) -> int:
        """Right for 32-bit and big-endian files too, of which nothing else can be read."""
        stored = self.header.machine.to_bytes(2, "little")
        return int.from_bytes(stored, "big" if self.header.byte_order == _BIG_ENDIAN else "little")

    def _read(self, offset: int, size: int) -> bytes:
        if offset + size > len(self.data):
            raise Damaged("a part of it lies past its end")
        return self.data[offset : offset + size]

    @cached_property
    def sections(self) -> list[Section]:
        headers = _section_headers(self.header, self._read)
        if not headers:
            return []
        number = headers[0].link if self.header.names_section == _INDEX_IS_ELSEWHERE else self.header.names_section
        if number >= len(headers):
            raise Damaged("it has no table of section names")
        names = self._read(headers[number].offset, headers[number].size)
        return [
            Section(
                number=index,
                name=_string_at(names, each.name_offset),
                kind=each.kind,
                flags=each.flags,
                address=each.address,
                offset=each.offset,
                size=each.size,
                link=each.link,
            )
            for index, each in enumerate(headers)
        ]

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def sections_of(self, *kinds: int) -> list[Section]:
        return [section for section in self.sections if section.kind in kinds]

    def contents(self, section: Section | None) -> bytes:
        """Empty for a section that is absent, or that takes no room in the file."""
        return b"" if section is None or section.kind == NO_BITS else self._read(section.offset, section.size)

    def linked_to(self, section: Section) -> Section:
        if section.link >= len(self.sections):
            raise Damaged(f"section {section.name} refers to one that does not exist")
        return self.sections[section.link]

    def symbols(self, *tables: Section) -> list[Symbol]:
        found = []
        for table in tables:
            names = self.contents(self.linked_to(table))
            for name, info, section, address, size in _whole_entries(_SYMBOL, self.contents(table)):
                binding, kind = divmod(info, 16)
                found.append(Symbol(_string_at(names, name), kind, binding, section, address, size))
        return found

    def relocations(self, section: Section) -> list[Relocation]:
        return [Relocation._make(fields) for fields in _whole_entries(_RELOCATION, self.contents(section))]

    def notes(self) -> Iterator[Note]:
        for section in self.sections_of(NOTES):
            data, offset = self.contents(section), 0
            while offset + _NOTE.size <= len(data):
                owner_size, size, kind = _NOTE.unpack_from(data, offset)
                start = offset + _NOTE.size + align_up(owner_size, 4)
                yield Note(_string_at(data, offset + _NOTE.size), kind, data[start : start + size])
                offset = start + align_up(size, 4)

    def needed_libraries(self) -> list[str]:
        found = []
        for section in self.sections_of(DYNAMIC):
            names = self.contents(self.linked_to(section))
            entries = _whole_entries(_DYNAMIC_ENTRY, self.contents(section))
            found += [_string_at(names, value) for tag, value in entries if tag == _NEEDED_LIBRARY]
        return found

    def address_of(self, offset: int) -> int | None:
        """Where the loader puts the byte at an offset in the file, if it loads it."""
        table = self._read(self.header.segments_offset, self.header.segment_count * _SEGMENT.size)
        for kind, start, address, size in _SEGMENT.iter_unpack(table):
            if kind == _LOADED_SEGMENT and start <= offset < start + size:
                return address + offset - start
        return None


def _string_table(names: list[str]) -> tuple[bytes, list[int]]:
    """The table, and each name's offset in it."""
    table, offsets = b"", []
    for name in names:
        offsets.append(len(table))
        table += name.encode() + b"\0"
    return table, offsets


def function_table(addresses: Mapping[str, int]) -> tuple[bytes, bytes]:
    """A symbol table of global functions, and its table of names."""
    names, offsets = _string_table(list(addresses))
    info, any_section, size = GLOBAL * 16 + FUNCTION, 1, 0
    entries = zip(offsets, addresses.values(), strict=True)
    return b"".join(_SYMBOL.pack(offset, info, any_section, address, size) for offset, address in entries), names


def build(header: Header, contents: Mapping[str, bytes]) -> bytes:
    """A file that holds these sections and nothing to load."""
    names, name_offsets = _string_table(["", ".shstrtab", *contents])
    sections = [(STRINGS, names), *((PROGRAM_BITS, data) for data in contents.values())]
    table = [_SectionHeader()]
    offset = _HEADER.size + len(name_offsets) * _SECTION.size
    for name_offset, (kind, data) in zip(name_offsets[1:], sections, strict=True):
        table.append(_SectionHeader(name_offset=name_offset, kind=kind, offset=offset, size=len(data)))
        offset += len(data)
    header = header._replace(sections_offset=_HEADER.size, section_count=len(table), names_section=1)
    return b"".join([_HEADER.pack(*header), *(_SECTION.pack(*each) for each in table), *(data for _, data in sections)])
