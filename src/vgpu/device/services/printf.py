"""Formats a kernel's printf. As on a card, the host's C library formats each value."""

import ctypes
import re
import struct
from collections.abc import Callable
from typing import Protocol

_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0']*)(?P<width>\*|\d*)(?P<precision>\.\*|\.\d*|)(?P<length>hh|h|ll|l|z|j|t|L|)"
    rb"(?P<type>[diouxXcspeEfFgGaA%])"
)
_LONGEST_FIELD = 1 << 20
_snprintf = ctypes.CDLL(None).snprintf


class Values(Protocol):
    """A printf's arguments, taken in order."""

    def number(self, code: str) -> float:
        """`code` is the struct module's i, q or d."""

    def string(self) -> bytes | None: ...


def _format_one(specification: bytes, value: object) -> bytes:
    size = min(max(_snprintf(None, ctypes.c_size_t(0), specification, value), 0), _LONGEST_FIELD)
    buffer = ctypes.create_string_buffer(size + 1)
    _snprintf(buffer, ctypes.c_size_t(size + 1), specification, value)
    return buffer.raw[:size]


def format_values(template: bytes, values: Values) -> bytes:
    def convert(match: re.Match[bytes]) -> bytes:
        flags, width, precision, length, kind = match.groups()
        if kind == b"%":
            return b"%"
        if width == b"*":
            width = b"%d" % values.number("i")
        if precision == b".*":
            digits = values.number("i")
            precision = b".%d" % digits if digits >= 0 else b""
        value: object
        if kind == b"s":
            length, value = b"", values.string()
        elif kind in b"eEfFgGaA":
            length, value = b"", ctypes.c_double(values.number("d"))
        elif kind == b"p" or (kind != b"c" and length not in (b"", b"h", b"hh")):
            length, value = b"" if kind == b"p" else b"ll", ctypes.c_int64(int(values.number("q")))
        else:
            length, value = b"" if kind == b"c" else length, ctypes.c_int(int(values.number("i")))
        return _format_one(b"%" + flags + width + precision + length + kind, value)

    return _CONVERSION.sub(convert, template)


class _PackedValues:
    """CUDA's layout: each value at its natural alignment."""

    def __init__(self, read: Callable[[int, int], bytes], read_string: Callable[[int], bytes]) -> None:
        self._read = read
        self._read_string = read_string
        self._offset = 0
        self.count = 0

    def number(self, code: str) -> float:
        size = struct.calcsize(code)
        start = self._offset + -self._offset % size
        self._offset = start + size
        self.count += 1
        return struct.unpack(code, self._read(start, size))[0]

    def string(self) -> bytes | None:
        address = int(self.number("Q"))
        return self._read_string(address) if address else None


def format_packed(
    template: bytes, read: Callable[[int, int], bytes], read_string: Callable[[int], bytes]
) -> tuple[bytes, int]:
    """Returns the text and the number of values that it took. `read` takes an offset into the values."""
    values = _PackedValues(read, read_string)
    return format_values(template, values), values.count
