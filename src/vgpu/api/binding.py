"""Connects a stub in the shim to its Python function: decodes the arguments, and turns errors into statuses."""

from __future__ import annotations

import importlib
import struct
from typing import TYPE_CHECKING, Any

from vgpu.api.failures import status_of
from vgpu.api.library import Library, wire_order
from vgpu.api.types import KERNEL_ARGUMENTS, Text, passed_as
from vgpu.messages import say

if TYPE_CHECKING:
    from vgpu.api.thread import Thread


class Binding:
    def __init__(self, description: str) -> None:
        module, key, self.name, version = description.split()
        importlib.import_module(module)
        self.entry = Library.entries_by_module[module, key]
        self.version = int(version)
        suffix = next((end for end in self.entry.library.per_thread_suffixes if self.name.endswith(end)), "")
        self.per_thread = bool(suffix)
        self.plain_name = self.name.removesuffix(suffix).removeprefix("__")
        parameters, result = self.entry.signature()
        order = wire_order(parameters)
        self._layout = struct.Struct("<" + "".join(parameters[index].code for index in order))
        self._positions = [order.index(index) for index in range(len(order))]
        self._conversions = [(index, passed.convert) for index, passed in enumerate(parameters) if passed.convert]
        self.takes_tickets = any(passed is KERNEL_ARGUMENTS for passed in parameters)
        self._returns_status = result is None
        self._returns_text = result is passed_as(Text)

    def call(self, thread: Thread, message: bytes, offset: int) -> int:
        thread.binding = self
        packed = self._layout.unpack_from(message, offset)
        arguments = [packed[position] for position in self._positions]
        reason = ""
        try:
            for index, convert in self._conversions:
                arguments[index] = convert(thread, arguments[index])
            value = self.entry.function(thread, *arguments)
            result = thread.client.intern(value) if self._returns_text and value is not None else value or 0
        except Exception as error:
            code, reason = status_of(thread, error), str(error)
            result = code if self._returns_status else 0
            for listener in list(thread.session.error_listeners.values()) if reason else ():
                listener(f"{self.plain_name}: {reason}")
        if thread.session.settings.trace and self.entry.library.files and not self.entry.deferred:
            shown = ", ".join(_show(packed[position]) for position in self._positions)
            say(f"{self.name}({shown}) = {result}" + (f": {reason}" if reason else ""))
        return result


def _show(value: Any) -> str:
    if isinstance(value, bytes):
        return str(struct.unpack("<3I", value)) if len(value) == struct.calcsize("<3I") else "{...}"
    return hex(value) if isinstance(value, int) and value >= 1 << 32 else str(value)
