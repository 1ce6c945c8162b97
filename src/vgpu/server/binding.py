"""Connects a stub in the shim to its entry point, and says how its arguments arrive."""

from __future__ import annotations

import functools
import importlib
import struct

from vgpu.server.library import Library, wire_order
from vgpu.server.types import KERNEL_ARGUMENTS


class Binding:
    def __init__(self, description: str) -> None:
        module, key, self.name, version = description.split()
        importlib.import_module(module)
        self.entry = Library.entries_by_module[module, key]
        function, variant = self.entry.function, self.entry.variant
        self.function = functools.partial(function, **variant) if variant else function
        self.version = int(version)
        suffix = next((end for end in self.entry.library.per_thread_suffixes if self.name.endswith(end)), "")
        self.per_thread = bool(suffix)
        self.plain_name = self.name.removesuffix(suffix).removeprefix("__")
        self.traits = self.entry.library.traits_of(self.plain_name)
        parameters, result = self.entry.signature()
        order = wire_order(parameters)
        self.layout = struct.Struct("<" + "".join(parameters[index].code for index in order))
        self.positions = [order.index(index) for index in range(len(order))]
        self.conversions = [(index, passed.convert) for index, passed in enumerate(parameters) if passed.convert]
        self.takes_permits = any(passed is KERNEL_ARGUMENTS for passed in parameters)
        self.returns_status = result is None
        # Not a call of the shim's, or of the program's start-up code.
        self.is_programs_own = bool(self.entry.library.files) and not self.entry.deferred
