"""The kernels and variables that a program's start-up code registers, under their host addresses.

Registration only notes addresses. Nothing is read or loaded until it is used, since a large program registers tens
of thousands of kernels and runs a few.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, NamedTuple

from vgpu.device.memory import Allocation
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.modules import Function, Image, Module
from vgpu.server.handles import Handles
from vgpu.server.state import PerProgram
from vgpu.server.types import handle

if TYPE_CHECKING:
    from vgpu.device.context import Context
    from vgpu.server.thread import Thread


class Binary:
    """Device code that loads into each context on its first use there."""

    vendor = "nvidia"

    def __init__(self, read: Callable[[Thread], Image]) -> None:
        self._read = read
        self._image: Image | None = None
        self._lock = threading.Lock()
        self.keys: list[int] = []  # of its kernels and variables in the tables below
        self.managed: list[tuple[int, int]] = []  # the address of each host pointer, and of its variable's name

    def image(self, thread: Thread) -> Image:
        with self._lock:
            self._image = self._image or self._read(thread)
            return self._image

    def module(self, thread: Thread, context: Context) -> Module:
        if self not in context.modules:
            image = self.image(thread)
            with self._lock:
                if self not in context.modules:
                    context.modules[self] = self.load(thread, context, image)
            if thread.session.settings.coverage:
                from vgpu.server.other_code import show_code_beside

                show_code_beside(thread, self, dict(binaries.of(thread)))
        return context.modules[self]

    def load(self, thread: Thread, context: Context, image: Image) -> Module:
        module = Module(context, image)
        for pointer, name in self.managed:
            address = module.variable(thread.client.read_string(name).decode()).address
            thread.client.write(pointer, address.to_bytes(8, "little"))
        return module

    def add(self, table: dict[int, Symbol], key: int, name: int | str) -> None:
        table[key] = Symbol(self, name)
        self.keys.append(key)

    def forget(self, thread: Thread) -> None:
        """Loaded modules stay as they are, since their kernels may still be running."""
        for key in self.keys:
            for table in (kernels.of(thread), variables.of(thread)):
                if key in table and table[key].binary is self:
                    del table[key]
        thread.client.revoke_permits()


class Symbol(NamedTuple):
    binary: Binary
    name: int | str  # or the address of the name


binaries: PerProgram[dict[int, Binary]] = PerProgram(dict)
kernels: PerProgram[dict[int, Symbol]] = PerProgram(dict)  # by host stub, or by kernel handle
variables: PerProgram[dict[int, Symbol]] = PerProgram(dict)  # by host shadow
functions: Handles[Function] = Handles("kernel")  # kernels of modules that the program loaded itself


def symbol_name(thread: Thread, table: dict[int, Symbol], key: int) -> str:
    binary, name = table[key]
    if isinstance(name, int):
        name = thread.client.read_string(name).decode(errors="replace")
        table[key] = Symbol(binary, name)
    return name


def loaded_function(thread: Thread, key: int) -> Function:
    """One of a module, which has its context."""
    if not key:
        raise DeviceError(Status.INVALID_FUNCTION, "the kernel is null")
    function = functions.find(thread, key)
    module = function.module
    require(module.generation == module.context.generation, "its context has ended", Status.CONTEXT_DESTROYED)
    module.context.check()
    return function


def function_in(thread: Thread, context: Context, key: int) -> Function:
    table = kernels.of(thread)
    if key not in table:
        return loaded_function(thread, key)
    function = table[key].binary.module(thread, context).function(symbol_name(thread, table, key))
    function.key = key
    return function


def find_function(thread: Thread, key: int) -> Function:
    return loaded_function(thread, key) if key in functions.of(thread) else function_in(thread, thread.context, key)


def has_stub(thread: Thread, function: Function) -> bool:
    table = kernels.of(thread)
    return function.key in table and table[function.key].binary in binaries.of(thread).values()


def function_handle(thread: Thread, function: Function) -> int:
    function.handle = function.handle or functions.add(thread, function)
    return function.handle


def find_variable(thread: Thread, key: int) -> Allocation:
    context, table = thread.context, variables.of(thread)
    if key in table:
        return table[key].binary.module(thread, context).variable(symbol_name(thread, table, key))
    managed = thread.system.memory.find(key)  # a managed variable has no shadow: the host uses the real one
    if managed and managed.is_managed_variable:
        return managed
    raise DeviceError(Status.INVALID_SYMBOL, f"{key:#x} is not a device variable")


FunctionHandle = Annotated[Function, handle(find_function)]
VariableHandle = Annotated[Allocation, handle(find_variable)]
