"""What a cubin says about its kernels. Its machine code is never run."""

from __future__ import annotations

import itertools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vgpu.errors import InvalidCode

MAGIC = b"\x7fELF"

# pyelftools takes longer to import than a small program takes to run, and only these few fields are needed.
_HEADER = struct.Struct("<8xB23xQQI2xHHHHH")  # ABI version, two tables' offsets, flags, their entry sizes and counts
_SECTION = struct.Struct("<II16xQQII16x")  # name, type, offset, size, link, info
_SYMBOL = struct.Struct("<I20x")
CUDA_MACHINE = 190
_EXECUTABLE = 2
_PROGRAM_BITS, _STRINGS, _NO_BITS = 1, 3, 8
_PTX_SECTION = ".nv_debug_ptx_txt"
_ORIGIN_SECTIONS = (".note.nv.cuinfo", ".note.nv.cuver")  # CUDA 13's, and that of 12.8 and 12.9
_ORIGIN = struct.Struct("<26xH")
_FIRST_ABI_WITH_SHIFTED_ARCHITECTURE = 8
_SIZED_VALUE, _FRAME_SIZE, _REGISTER_COUNT = 4, 0x11, 0x2F
_DAMAGED = "a cubin is damaged or cut short; build or copy it again."


class Usage(NamedTuple):
    registers: int
    local_bytes: int


def total_size(read: Callable[[int, int], bytes]) -> int:
    """Of a cubin in memory, which has no stated length. `read` takes an offset and a size."""
    _, segments, sections, _, segment_size, segment_count, section_size, count, _ = _HEADER.unpack(
        read(0, _HEADER.size)
    )
    table = _SECTION.iter_unpack(read(sections, count * _SECTION.size))
    ends = [offset + size for _, kind, offset, size, _, _ in table if kind != _NO_BITS]
    return max(_HEADER.size, segments + segment_size * segment_count, sections + section_size * count, *ends)


def architecture(cubin: bytes) -> int:
    if len(cubin) < _HEADER.size:
        raise InvalidCode(_DAMAGED)
    abi, _, _, flags, *_ = _HEADER.unpack_from(cubin)
    return flags >> 8 & 0xFF if abi >= _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE else flags & 0xFF


def virtual_architecture(cubin: bytes) -> int:
    """That of the PTX which it was made from, or 0 if it does not say."""
    found = sections(cubin)
    note = next((found[name] for name in _ORIGIN_SECTIONS if name in found), b"")
    if len(note) >= _ORIGIN.size:
        return _ORIGIN.unpack_from(note)[0]
    abi, _, _, flags, *_ = _HEADER.unpack_from(cubin)
    return 0 if abi >= _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE else flags >> 16 & 0xFF


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.find(b"\0", offset)].decode(errors="replace")


def sections(cubin: bytes) -> dict[str, memoryview]:
    try:
        _, _, start, _, _, _, _, count, names_index = _HEADER.unpack_from(cubin)
        table = [_SECTION.unpack_from(cubin, start + index * _SECTION.size) for index in range(count)]
        contents = [memoryview(cubin)[offset : offset + size] for _, _, offset, size, _, _ in table]
        names = bytes(contents[names_index])
    except (struct.error, IndexError, OverflowError):
        raise InvalidCode(_DAMAGED) from None
    return {_string(names, section[0]): data for section, data in zip(table, contents, strict=True)}


def embedded_ptx(cubin: bytes) -> list[str]:
    """The PTX that -lineinfo and -G leave in a cubin: a text for each file that was linked into it."""
    found = (bytes(data) for name, data in sections(cubin).items() if name.startswith(_PTX_SECTION))
    return [_first_copy(text.replace(b"\0", b"\n").decode(errors="replace")) for text in found]


def _first_copy(text: str) -> str:
    """A section is named after its contents, so a file that is linked twice, as Numba's may be, is in it twice."""
    starts = [match.start() for match in re.finditer(r"(?m)^\.version ", text)]
    repeats = len({text[start:end].strip() for start, end in itertools.pairwise([*starts, None])}) == 1
    return text[: starts[1]] if len(starts) > 1 and repeats else text


def holding_ptx(texts: Sequence[str], capability: int) -> bytes:
    """A cubin with no machine code, for programs that expect one from the linker."""
    contents = {"": b"", ".shstrtab": b""}
    contents |= {f"{_PTX_SECTION}.{number}": text.encode() + b"\0" for number, text in enumerate(texts)}
    names = contents[".shstrtab"] = "".join(f"{name}\0" for name in contents).encode()
    start = offset = _HEADER.size + len(contents) * _SECTION.size
    table = bytes(_SECTION.size)
    for name, data in list(contents.items())[1:]:
        kind = _STRINGS if offset == start else _PROGRAM_BITS
        table += _SECTION.pack(names.index(f"{name}\0".encode()), kind, offset, len(data), 0, 0)
        offset += len(data)
    abi = _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE
    header = bytearray(_HEADER.pack(abi, 0, _HEADER.size, capability << 8, 0, 0, _SECTION.size, len(contents), 1))
    header[:8] = MAGIC + bytes([2, 1, 1, 0x41])  # 64 bits, little-endian, version 1, CUDA's ABI
    struct.pack_into("<HHI", header, 16, _EXECUTABLE, CUDA_MACHINE, 1)
    struct.pack_into("<H", header, 52, _HEADER.size)
    return bytes(header) + table + b"".join(contents.values())


def is_cubin(data: bytes) -> bool:
    return data.startswith(MAGIC) and int.from_bytes(data[18:20], "little") == CUDA_MACHINE


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 4 <= len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, offset)
        size = size if form == _SIZED_VALUE else 0
        yield attribute, info[offset + 4 : offset + 4 + size]
        offset += 4 + size


def usage(cubin: bytes) -> dict[str, Usage]:
    """By function."""
    found = sections(cubin)
    symbols, names = found.get(".symtab", b""), bytes(found.get(".strtab", b""))
    figures: dict[int, dict[str, int]] = {_FRAME_SIZE: {}, _REGISTER_COUNT: {}}
    for attribute, value in _attributes(bytes(found.get(".nv.info", b""))):
        if attribute in figures and len(value) == 8:
            symbol, figure = struct.unpack("<II", value)
            if (symbol + 1) * _SYMBOL.size <= len(symbols):
                figures[attribute][_string(names, *_SYMBOL.unpack_from(symbols, symbol * _SYMBOL.size))] = figure
    frames = figures[_FRAME_SIZE]
    return {name: Usage(registers, frames.get(name, 0)) for name, registers in figures[_REGISTER_COUNT].items()}
