"""Static libraries, as `ar` writes them."""

from __future__ import annotations

from collections.abc import Iterator

from vgpu.binaries.elf import Damaged

MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60
_MEMBER_SIZE = slice(48, 58)


def members(archive: bytes) -> Iterator[bytes]:
    """The object files, and the archive's own tables of names."""
    offset = len(MAGIC)
    while offset + _MEMBER_HEADER_BYTES <= len(archive):
        start = offset + _MEMBER_HEADER_BYTES
        digits = archive[offset:start][_MEMBER_SIZE].strip()
        if not digits.isdigit():
            raise Damaged("a member of the archive has no size")
        size = int(digits)
        yield archive[start : start + size]
        offset = start + size + size % 2  # members start at even offsets
