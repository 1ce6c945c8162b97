"""The channel through which AMD's device library asks the host for printf and for memory.

A wave takes a packet from a stack of free ones, fills a row for each lane, pushes it on the ready stack, raises an
interrupt and waits. The interrupt lowers to a call of `SERVICE`, so the answer is there before the wave looks.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator
from typing import Protocol

from vgpu.errors import Unsupported
from vgpu.ir.module import Relocation, Variable

BUFFER = "<hostcall buffer>"
SERVICE = "hostcall"
HEAP = Variable("<heap records>", 1 << 18, 256)  # zeros are an empty heap; the library asks for memory as it needs it

_PACKETS = 256  # number 0 ends a stack
_READY_STACK, _SIGNAL, _MAILBOX, _HEADERS = 32, 64, 128, 192
_HEADER = struct.Struct("<QQII")  # the next packet, the lanes, the service, and 1 until it is answered
_ROW = struct.Struct("<8Q")
_PAYLOAD_BYTES = 64 * _ROW.size
_PAYLOADS = _HEADERS + _PACKETS * _HEADER.size
_PRINTF, _DEVICE_MEMORY = 2, 3
_BEGIN, _END = 1, 2


class Memory(Protocol):
    def read(self, address: int, size: int) -> bytes: ...

    def write(self, address: int, data: bytes) -> None: ...


def buffer() -> Variable:
    data = bytearray(_PAYLOADS)
    struct.pack_into("<3Q", data, 24, _PACKETS - 1, 0, _PACKETS - 1)  # the free stack, the ready stack, the index mask
    for index in range(1, _PACKETS):
        _HEADER.pack_into(data, _HEADERS + index * _HEADER.size, index - 1, 0, 0, 0)
    pointers = {0: _HEADERS, 8: _PAYLOADS, 16: _SIGNAL, _SIGNAL + 16: _MAILBOX}  # by their own offsets
    relocations = tuple(Relocation(place, BUFFER, target) for place, target in pointers.items())
    return Variable(BUFFER, _PAYLOADS + _PACKETS * _PAYLOAD_BYTES, 64, initial=bytes(data), relocations=relocations)


class PrintfValues:
    """Each value takes eight bytes, and a string stands in place, padded to eight."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._offset = 0

    def number(self, code: str) -> float:
        word = self._data[self._offset : self._offset + 8].ljust(8, b"\0")
        self._offset += 8
        return struct.unpack_from(code, word)[0]

    def string(self) -> bytes:
        text = self._data[self._offset :].partition(b"\0")[0]
        self._offset += len(text) // 8 * 8 + 8  # with at least one zero
        return text


class Server:
    def __init__(
        self,
        print_text: Callable[[bytes, PrintfValues, bool], int],
        change_memory: Callable[[int, int], int],
    ) -> None:
        """`print_text(format, values, to_standard_error)` gives printf's result.

        `change_memory(address, size)` frees the address, or allocates if that is 0.
        """
        self._print_text = print_text
        self._change_memory = change_memory
        self._messages: dict[int, bytes] = {}
        self._numbers = itertools.count(1)

    def serve(self, memory: Memory, base: int) -> None:
        for index in reversed(list(_take_ready(memory, base))):
            header = base + _HEADERS + index * _HEADER.size
            _, lanes, service, _ = _HEADER.unpack(memory.read(header, _HEADER.size))
            for lane in range(64):
                if (lanes >> lane) & 1:
                    row = base + _PAYLOADS + index * _PAYLOAD_BYTES + lane * _ROW.size
                    memory.write(row, struct.pack("<q", self._answer(service, memory.read(row, _ROW.size))))
            memory.write(header + _HEADER.size - 4, bytes(4))

    def _answer(self, service: int, row: bytes) -> int:
        first, second, *_ = _ROW.unpack(row)
        if service == _PRINTF:
            return self._add_to_message(first, row[8:])
        if service == _DEVICE_MEMORY:
            return self._change_memory(first, second)
        raise Unsupported(f"a kernel asked the host for service {service}, and vgpu provides only printf and memory")

    def _add_to_message(self, descriptor: int, words: bytes) -> int:
        """A message comes up to seven words at a time. The descriptor holds its flags, its length and its number."""
        number = next(self._numbers) if descriptor & _BEGIN else descriptor >> 8
        data = self._messages.pop(number, b"") + words[: ((descriptor >> 5) & 7) * 8]
        if not descriptor & _END:
            self._messages[number] = data
            return number << 8
        values = PrintfValues(data)
        to_standard_error = int(values.number("Q")) & 1
        return self._print_text(values.string(), values, bool(to_standard_error))


def _take_ready(memory: Memory, base: int) -> Iterator[int]:
    link = memory.read(base + _READY_STACK, 8)
    memory.write(base + _READY_STACK, bytes(8))
    for _ in range(_PACKETS):
        if not any(link):
            return
        index = int.from_bytes(link, "little") % _PACKETS
        yield index
        link = memory.read(base + _HEADERS + index * _HEADER.size, 8)
