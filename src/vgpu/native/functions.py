"""Marks Python functions for compilation, and names them so that compiled code can refer to them."""

from __future__ import annotations

import enum
import functools
import importlib
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from vgpu.native.types import WORD, Kind, parse

Function = Callable[..., object]
F = TypeVar("F", bound=Function)


class Mark(enum.Flag):
    """What the decorators below have said about a function."""

    NATIVE = enum.auto()
    COLD = enum.auto()
    APART = enum.auto()
    INLINED = enum.auto()
    VECTORIZED = enum.auto()


_marks: dict[Function, Mark] = {}


def marks_of(named: object) -> Mark:
    return _marks.get(named, Mark(0)) if callable(named) else Mark(0)


def _mark(function: F, mark: Mark) -> F:
    _marks[function] = marks_of(function) | Mark.NATIVE | mark
    return function


def native(function: F) -> F:
    """The function is compiled, with everything that it calls. Its keyword-only parameters are constants."""
    return _mark(function, Mark.NATIVE)


def cold(function: F) -> F:
    """A native function that runs rarely, and is kept out of its callers."""
    return _mark(function, Mark.COLD)


def apart(function: F) -> F:
    """A native function that is compiled once by itself, and that others link to."""
    return _mark(function, Mark.APART)


def inlined(function: F) -> F:
    """A native function that is always copied into its callers, which saves passing vectors through memory."""
    return _mark(function, Mark.INLINED)


def vectorized(function: F) -> F:
    """A native entry point whose loops are worth unrolling and vectorising, at some cost in compile time."""
    return _mark(function, Mark.VECTORIZED)


class NativeFunction(NamedTuple):
    """A native function with its constants chosen."""

    module: str
    name: str
    constants: tuple[tuple[str, int | str], ...] = ()
    polls: bool = False  # a loop around it may be waiting for another thread
    orders: bool = False  # a kernel that calls it must run its blocks in one fixed order
    seldom: bool = False  # it is skipped when no lane's guard holds, and its results, which are rows, are then 0
    observes: bool = False  # it changes nothing that the kernel can see, so the checks pass over it

    @classmethod
    def of(
        cls, function: Function, *, polls: bool = False, orders: bool = False, **constants: int | str
    ) -> NativeFunction:
        """Constants are whole numbers or identifiers."""
        plain = {name: value if isinstance(value, str) else int(value) for name, value in constants.items()}
        return cls(function.__module__, function.__name__, tuple(sorted(plain.items())), polls, orders)

    @property
    def symbol(self) -> str:
        return ".".join([self.module, self.name, *(f"{name}_{value}" for name, value in self.constants)])

    def python(self) -> Function:
        return getattr(importlib.import_module(self.module), self.name)

    def scalar_parameters(self) -> list[bool]:
        return [kind == WORD for kind in signature(self.python()).parameters.values()]

    def returns_value(self) -> bool:
        return signature(self.python()).result is not None


LlvmWriter = Callable[..., tuple[str, tuple[NativeFunction, ...]]]
llvm_writers: dict[Function, LlvmWriter] = {}


def written_in_llvm(function: LlvmWriter) -> LlvmWriter:
    """Given a symbol and its constants, the function gives the text of a module and the natives that it calls."""
    llvm_writers[function] = function
    return function


class Signature(NamedTuple):
    parameters: dict[str, Kind]  # the positional ones
    result: Kind | None


@functools.cache
def signature(function: Function) -> Signature:
    def annotation(name: str) -> object:
        written = function.__annotations__[name]
        return eval(written, function.__globals__) if isinstance(written, str) else written

    code, result = function.__code__, annotation("return")
    parameters = {name: parse(annotation(name)) for name in code.co_varnames[: code.co_argcount]}
    return Signature(parameters, None if result is None else parse(result))
