"""Clang's offload bundles, which hold one code object for each target."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator

from vgpu.amdgpu.isa import find_isa, target_in
from vgpu.binaries import elf
from vgpu.errors import InvalidCode, Unsupported

PLAIN, COMPRESSED = b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_LARGEST = 1 << 32
_ALIGNMENT = 4096
_MOST_ENTRIES = 4096
# By version: the layout after the magic, the version and the method. Version 1 does not give its own length.
_COMPRESSED_HEADERS = {1: struct.Struct("<IQ"), 2: struct.Struct("<IIQ"), 3: struct.Struct("<QQQ")}

# Takes an offset and a size. A bundle in a program's memory does not come with its length.
Read = Callable[[int, int], bytes]


def reader_of(data: bytes, start: int = 0) -> Read:
    def read(offset: int, size: int) -> bytes:
        if start + offset + size > len(data):
            raise InvalidCode("the device code is cut short")
        return data[start + offset : start + offset + size]

    return read


class Bundle:
    """A plain or compressed bundle, or a bare code object. Only the entry that is asked for is read."""

    def __init__(self, read: Read) -> None:
        self._read = reader_of(_decompressed(read)) if read(0, 4) == COMPRESSED else read
        self._entries: dict[str, tuple[int, int]] = {}
        if self._read(0, 4) == elf.MAGIC:
            self._add_bare_object()
        elif self._read(0, len(PLAIN)) == PLAIN:
            self._add_entries()
        else:
            raise InvalidCode("the device code is neither an offload bundle nor an AMD code object")

    @property
    def targets(self) -> list[str]:
        """Such as gfx90a:xnack-."""
        return list(self._entries)

    def code_for(self, processor: str) -> bytes | None:
        """As on a card in its usual state, code built for xnack+ is the last choice."""
        isa = find_isa(processor)
        for wanted in (processor, isa and isa.generic_target):
            fitting = [target for target in self._entries if target.partition(":")[0] == wanted]
            if fitting:
                return self._read(*self._entries[min(fitting, key=lambda target: "xnack+" in target)])
        return None

    def _add_bare_object(self) -> None:
        from vgpu.amdgpu.code_object import CodeObject

        size = _checked(elf.total_size(lambda offset, size: self._read(offset, _checked(size))))
        self._entries[CodeObject(self._read(0, size)).target] = 0, size

    def _add_entries(self) -> None:
        (count,) = struct.unpack("<Q", self._read(len(PLAIN), 8))
        if count > _MOST_ENTRIES:
            raise InvalidCode(f"the offload bundle claims {count} entries")
        position = len(PLAIN) + 8
        for _ in range(count):
            offset, size, length = struct.unpack("<3Q", self._read(position, 24))
            name = self._read(position + 24, min(length, 1024)).decode(errors="replace")
            position += 24 + length
            if (target := target_in(name)) and size:
                self._entries[target] = offset, _checked(size)


def bundles_in(section: bytes) -> Iterator[Bundle]:
    """A program's section holds one for each file, each at the start of a page."""
    for start in range(0, len(section), _ALIGNMENT):
        if section.startswith((PLAIN, COMPRESSED), start):
            yield Bundle(reader_of(section, start))


def _checked(size: int) -> int:
    if size > _LARGEST:
        raise InvalidCode(f"the device code claims a size of {size} bytes")
    return size


def _decompressed(read: Read) -> bytes:
    import zlib

    import zstandard

    version, method = struct.unpack("<HH", read(4, 4))
    header = _COMPRESSED_HEADERS.get(version)
    if header is None or method > 1:
        raise Unsupported(f"vgpu does not read compressed offload bundles of version {version}, method {method}")
    *total, size, _hash = header.unpack(read(8, header.size))
    stream = zstandard.ZstdDecompressor().decompressobj() if method else zlib.decompressobj()
    position, data = 8 + header.size, bytearray()
    try:
        while not stream.eof and len(data) <= _checked(size):
            step = min(total[0] - position, 1 << 16) if total else 1  # with no length, never read past the end
            if step <= 0:
                break
            data += stream.decompress(read(position, step))
            position += step
    except (zlib.error, zstandard.ZstdError) as error:
        raise InvalidCode(f"the compressed offload bundle is damaged: {error}") from None
    if len(data) != size:
        raise InvalidCode(f"the compressed offload bundle does not hold the {size} bytes that it claims")
    return bytes(data)
