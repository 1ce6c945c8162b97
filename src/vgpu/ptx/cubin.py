"""What a cubin says about its kernels. Its machine code is never run."""

from __future__ import annotations

import contextlib
import itertools
import re
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from vgpu.binaries import elf
from vgpu.errors import InvalidCode
from vgpu.ptx.cubin_lines import with_source_lines

_PTX_SECTION = ".nv_debug_ptx_txt"
_LINE_SECTIONS = (".debug_line", ".nv_debug_line_sass")  # to the source, and to the PTX
_ORIGIN_SECTIONS = (".note.nv.cuinfo", ".note.nv.cuver")  # CUDA 13's, and that of 12.8 and 12.9
_ORIGIN = struct.Struct("<26xH")
_CUDA_ABI, _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE = 0x41, 8
_SIZED_VALUE, _FRAME_SIZE, _REGISTER_COUNT = 4, 0x11, 0x2F


class Usage(NamedTuple):
    registers: int
    local_bytes: int


@contextlib.contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except elf.Damaged:
        raise InvalidCode("a cubin is damaged or cut short; build or copy it again.") from None


@_reporting_damage()
def total_size(read: Callable[[int, int], bytes]) -> int:
    """Of a cubin in memory, which has no stated length. `read` takes an offset and a size."""
    return elf.total_size(read)


@_reporting_damage()
def architecture(cubin: bytes) -> int:
    header = elf.Elf(cubin).header
    shift = 8 if header.abi_version >= _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE else 0
    return header.flags >> shift & 0xFF


@_reporting_damage()
def virtual_architecture(cubin: bytes) -> int:
    """That of the PTX which it was made from, or 0 if it does not say."""
    file = elf.Elf(cubin)
    for name in _ORIGIN_SECTIONS:
        note = file.contents(file.section(name))
        if len(note) >= _ORIGIN.size:
            return _ORIGIN.unpack_from(note)[0]
    return 0 if file.header.abi_version >= _FIRST_ABI_WITH_SHIFTED_ARCHITECTURE else file.header.flags >> 16 & 0xFF


@_reporting_damage()
def embedded_ptx(cubin: bytes) -> list[str]:
    """The PTX that -lineinfo and -G leave in a cubin: a text for each file that was linked into it."""
    file = elf.Elf(cubin)
    by_name = {section.name: section for section in file.sections if section.name.startswith(_PTX_SECTION)}
    texts = (file.contents(section).replace(b"\0", b"\n").decode(errors="replace") for section in by_name.values())
    found = [_first_copy(text) for text in texts]
    tables = [file.contents(file.section(name)) for name in _LINE_SECTIONS]
    return [with_source_lines(found[0], *tables)] if len(found) == 1 and all(tables) else found


def _first_copy(text: str) -> str:
    """A section is named after its contents, so a file that is linked twice, as Numba's may be, is in it twice."""
    starts = [match.start() for match in re.finditer(r"(?m)^\.version ", text)]
    repeats = len({text[start:end].strip() for start, end in itertools.pairwise([*starts, None])}) == 1
    return text[: starts[1]] if len(starts) > 1 and repeats else text


def holding_ptx(texts: Sequence[str], capability: int) -> bytes:
    """A cubin with no machine code, for programs that expect one from the linker."""
    header = elf.Header(
        abi=_CUDA_ABI, abi_version=_FIRST_ABI_WITH_SHIFTED_ARCHITECTURE, machine=elf.CUDA, flags=capability << 8
    )
    return elf.build(header, {f"{_PTX_SECTION}.{number}": text.encode() + b"\0" for number, text in enumerate(texts)})


def _attributes(info: bytes) -> Iterator[tuple[int, bytes]]:
    offset = 0
    while offset + 4 <= len(info):
        form, attribute, size = struct.unpack_from("<BBH", info, offset)
        size = size if form == _SIZED_VALUE else 0
        yield attribute, info[offset + 4 : offset + 4 + size]
        offset += 4 + size


@_reporting_damage()
def usage(cubin: bytes) -> dict[str, Usage]:
    """By function."""
    file = elf.Elf(cubin)
    symbols = file.symbols(*file.sections_of(elf.SYMBOLS))
    figures: dict[int, dict[str, int]] = {_FRAME_SIZE: {}, _REGISTER_COUNT: {}}
    for attribute, value in _attributes(file.contents(file.section(".nv.info"))):
        if attribute in figures and len(value) == 8:
            symbol, figure = struct.unpack("<II", value)
            if symbol < len(symbols):
                figures[attribute][symbols[symbol].name] = figure
    frames = figures[_FRAME_SIZE]
    return {name: Usage(registers, frames.get(name, 0)) for name, registers in figures[_REGISTER_COUNT].items()}
