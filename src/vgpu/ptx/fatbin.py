"""Fatbins, the containers in which nvcc packs a module's PTX and machine code for several architectures."""

from __future__ import annotations

import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vgpu.errors import InvalidCode

MAGIC = struct.pack("<I", 0xBA55ED50)
HEADER = struct.Struct("<4sHHQ")  # magic, version, size of the header, size of the entries
PTX, CUBIN, LTO = 1, 2, 8
_GROUP = 0x100  # of entries that `--concat` has compressed as one
LARGEST_ENTRY = 1 << 31
_BEST_LZ4_RATIO = 255

# kind, header size, payload size, compressed size, architecture, flags, size once decompressed
_ENTRY = struct.Struct("<H2xIQI8xI8xQ8xQ")
_LZ4, _ZSTD = 0x2000, 0x8000
_GROUP_TABLE = struct.Struct("<II")  # count, size
# kind, offset in the group, size, offset of the options' place, architecture, offset and size of the name, flags
_MEMBER = struct.Struct("<H2xIQ4xI4xIIIQ16x")
_OPTIONS_AT = 20  # where a header has the offset of its options' place
_PLACE = struct.Struct("<II")  # offset, size
_DAMAGED = "The file is damaged or cut short; build or copy it again."


class Entry(NamedTuple):
    kind: int
    architecture: int
    flags: int
    payload: memoryview
    size: int
    part: tuple[int, int | None] = (0, None)  # where it starts and ends, if others share the payload
    options: str = ""  # for the assembler, which a driver runs on PTX

    def unpacked(self) -> bytes:
        if not self.flags & (_LZ4 | _ZSTD):
            return bytes(self.payload[slice(*self.part)])
        if self.size > LARGEST_ENTRY:
            raise InvalidCode(f"a fatbin entry claims to hold {self.size} bytes. {_DAMAGED}")
        data = _from_zstd(self.payload, self.size) if self.flags & _ZSTD else _from_lz4(self.payload, self.size)
        if data is None or len(data) != self.size:
            raise InvalidCode(f"a compressed fatbin entry does not unpack. {_DAMAGED}")
        return data[slice(*self.part)]

    def text(self) -> str:
        """Of a PTX entry, which is padded with zeros."""
        return self.unpacked().partition(b"\0")[0].decode(errors="replace")


def _from_zstd(payload: memoryview, size: int) -> bytes | None:
    import zstandard

    try:
        # Memory follows what the payload holds, not what its header claims.
        reader, data = zstandard.ZstdDecompressor().stream_reader(payload), bytearray()
        while len(data) <= size and (piece := reader.read(1 << 24)):
            data += piece
        return bytes(data)
    except zstandard.ZstdError:
        return None


def _from_lz4(payload: memoryview, size: int) -> bytes | None:
    import lz4.block

    if size > _BEST_LZ4_RATIO * len(payload):
        return None
    try:
        return lz4.block.decompress(payload, uncompressed_size=size)
    except (lz4.block.LZ4BlockError, ValueError, OverflowError):
        return None


def total_size(header: bytes) -> int:
    if len(header) < HEADER.size or not header.startswith(MAGIC):
        raise InvalidCode(f"the device code does not start as a fatbin does. {_DAMAGED}")
    _, _, header_size, entries_size = HEADER.unpack_from(header)
    return max(header_size, HEADER.size) + entries_size


def entries(fatbin: bytes) -> Iterator[Entry]:
    end = total_size(fatbin)
    if end > len(fatbin):
        raise InvalidCode(f"a fatbin of {end} bytes ends after {len(fatbin)}. {_DAMAGED}")
    offset = max(HEADER.unpack_from(fatbin)[2], HEADER.size)
    while offset < end:
        if offset + _ENTRY.size > end:
            raise InvalidCode(f"a fatbin ends inside an entry's header. {_DAMAGED}")
        kind, header_size, payload_size, packed_size, architecture, flags, size = _ENTRY.unpack_from(fatbin, offset)
        start = offset + header_size
        if header_size < _ENTRY.size or start + payload_size > end or packed_size > payload_size:
            raise InvalidCode(f"a fatbin's entry at byte {offset} does not fit in it. {_DAMAGED}")
        payload = memoryview(fatbin)[start : start + (packed_size or payload_size)]
        entry = Entry(kind=kind, architecture=architecture, flags=flags, payload=payload, size=size)
        if kind == PTX:
            entry = entry._replace(options=_options(fatbin[offset:start]))
        yield from _members(entry, fatbin[offset + _ENTRY.size : start]) if kind == _GROUP else [entry]
        offset = start + payload_size


def _options(header: bytes) -> str:
    place = int.from_bytes(header[_OPTIONS_AT : _OPTIONS_AT + 4], "little")
    start, size = _PLACE.unpack_from(header, place) if 0 < place <= len(header) - _PLACE.size else (0, 0)
    return header[start : start + size].decode(errors="replace")


def _members(group: Entry, table: bytes) -> list[Entry]:
    """Each has a header in the table, which ends after its name and its options."""
    members, offset = [], _GROUP_TABLE.size
    try:
        count, table_size = _GROUP_TABLE.unpack_from(table)
        for _ in range(count):
            kind, start, size, options, architecture, name, name_size, flags = _MEMBER.unpack_from(table, offset)
            member = group._replace(
                kind=kind,
                architecture=architecture,
                flags=flags | (group.flags & (_LZ4 | _ZSTD)),
                part=(start, start + size),
                options=_options(table[offset:]),
            )
            members.append(member)
            options_place = _PLACE.unpack_from(table, offset + options) if options else (0, 0)
            offset += max(_MEMBER.size, _end_of_string(name, name_size), _end_of_string(*options_place))
    except struct.error:
        raise InvalidCode(f"a fatbin ends inside a list of concatenated entries. {_DAMAGED}") from None
    if offset != table_size or any((member.part[1] or 0) > group.size for member in members):
        raise InvalidCode(f"a fatbin's concatenated entries do not fit in it. {_DAMAGED}")
    return members


def _end_of_string(start: int, length: int) -> int:
    """It has at least one zero after it, and is padded to 8 bytes."""
    return start + length // 8 * 8 + 8


def is_device_runtime(available: Sequence[Entry]) -> bool:
    """Whether this is libcudadevrt, which nvcc links into relocatable code. Its calls are vgpu's to answer."""
    readable = [entry for entry in available if entry.kind in (PTX, CUBIN)]
    return any(b"_cuda_device_runtime_cu_" in entry.unpacked() for entry in readable[-1:])


def describe(available: Sequence[Entry]) -> str:
    names = {PTX: "PTX for compute_{}", CUBIN: "machine code for sm_{}", LTO: "LTO code for sm_{}"}
    kinds = (
        names.get(entry.kind, "code of an unknown kind for sm_{}").format(entry.architecture) for entry in available
    )
    return ", ".join(dict.fromkeys(kinds)) or "no device code"
