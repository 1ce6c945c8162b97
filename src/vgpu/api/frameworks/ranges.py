"""NVTX's ranges and marks. `shim/c/nvtx.c` passes the calls on, each with its domain and its last argument.

The handle of a domain or of a registered string is a copy of its text in the program, which a fork keeps.
"""

from __future__ import annotations

import ctypes
import enum
import itertools

from vgpu.device.ranges import Range
from vgpu.server.library import internal
from vgpu.server.thread import Thread
from vgpu.server.types import Pointer, Size

_WIDE_BYTES = 4


class Form(enum.IntEnum):
    """Of a message. All but the first are numbered as nvtxMessageType_t."""

    ATTRIBUTES = 0
    NARROW = 1
    WIDE = 2
    REGISTERED = 3


class Attributes(ctypes.Structure):
    """nvtxEventAttributes_t."""

    _fields_ = (("unused", ctypes.c_uint32 * 8), ("form", ctypes.c_int32), ("message", ctypes.c_uint64))


def _text(thread: Thread, address: int, form: int = Form.NARROW) -> str:
    client = thread.client
    if not address:
        return ""
    if form == Form.ATTRIBUTES:
        given = Attributes.from_buffer_copy(client.read(address, ctypes.sizeof(Attributes)))
        return _text(thread, given.message, given.form) if given.form in range(Form.NARROW, len(Form)) else ""
    if form == Form.WIDE:
        letters = (client.read(each, _WIDE_BYTES) for each in itertools.count(address, _WIDE_BYTES))
        return b"".join(itertools.takewhile(bytes(_WIDE_BYTES).__ne__, letters)).decode("utf-32-le", errors="replace")
    return client.read_string(address).decode(errors="replace")


def _range(thread: Thread, domain: int, message: int, form: int, is_nested: bool) -> Range:
    now = thread.session.call_tools.now()
    return Range(_text(thread, domain), _text(thread, message, form), thread.number, now, is_nested)


@internal.entry
def nvtx_push(thread: Thread, domain: Pointer, message: Pointer, form: Size) -> int:
    return thread.session.call_tools.ranges.push(_range(thread, domain, message, form, is_nested=True))


@internal.entry
def nvtx_pop(thread: Thread, domain: Pointer, unused: Pointer, form: Size) -> int:
    return thread.session.call_tools.ranges.pop(thread.number, _text(thread, domain))


@internal.entry
def nvtx_start(thread: Thread, domain: Pointer, message: Pointer, form: Size) -> int:
    return thread.session.call_tools.ranges.start(_range(thread, domain, message, form, is_nested=False))


@internal.entry
def nvtx_end(thread: Thread, domain: Pointer, number: Size, form: Size) -> None:
    thread.session.call_tools.ranges.end(number)


@internal.entry
def nvtx_mark(thread: Thread, domain: Pointer, message: Pointer, form: Size) -> None:
    thread.session.call_tools.ranges.tell(_range(thread, domain, message, form, is_nested=True))


@internal.entry
def nvtx_keep(thread: Thread, domain: Pointer, text: Pointer, form: Size) -> int:
    return thread.client.intern(_text(thread, text, form))
