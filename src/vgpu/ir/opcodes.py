"""How an operation is declared: its name, the widths that it takes and gives, and the type of its attribute."""

from __future__ import annotations

import enum
import importlib
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, NamedTuple, TypeVar

A = TypeVar("A", bound=Hashable)
WIDTHS = (1, 8, 16, 32, 64)


class Width(enum.Enum):
    """A choice of widths. But for `FREE`, each stands for one width throughout an operation."""

    ANY = enum.auto()
    FLOAT = enum.auto()  # 32 or 64
    WORD = enum.auto()  # 32 or 64, whatever FLOAT is
    MASK = enum.auto()  # a bit for each lane of the warp
    WIDER = enum.auto()  # than ANY
    FREE = enum.auto()


class OpSignature(NamedTuple):
    """Widths in bits. Any number of `more_operands` may follow the operands, and likewise for the results."""

    operands: tuple[int | Width, ...] = ()
    results: tuple[int | Width, ...] = ()
    more_operands: int | Width | None = None
    more_results: int | Width | None = None


OPCODES: dict[str, Opcode] = {}


def opcode_named(name: str) -> Opcode:
    importlib.import_module("vgpu.ir.ops")  # it declares them, and a run whose program is cached has not needed it
    return OPCODES[name]


class Opcode:
    """There is one of each, so compare them with `is`. An operation must fit one of its signatures."""

    __slots__ = ("_signatures", "attribute_types", "name")

    def __init__(self, name: str, attribute_types: tuple[type, ...], signatures: Sequence[OpSignature]) -> None:
        if OPCODES.setdefault(name, self) is not self:
            raise ValueError(f"there is already an operation named {name}")
        self.name = name
        self.attribute_types = attribute_types
        self._signatures = signatures

    def signatures(self, attribute: Hashable) -> Sequence[OpSignature]:
        return self._signatures

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Callable[[str], Opcode], tuple[str]]:
        return opcode_named, (self.name,)


class Plain(Opcode):
    """Takes no attribute."""

    __slots__ = ()

    def __init__(self, name: str, *signatures: OpSignature) -> None:
        super().__init__(name, (type(None),), signatures)


class Attributed(Opcode, Generic[A]):
    """Takes an attribute. Where the signature depends on that, `shaped_by` works it out."""

    __slots__ = ("_shaped_by", "_types")

    def __init__(
        self,
        name: str,
        types: type[A] | tuple[type[A], ...],
        *signatures: OpSignature,
        shaped_by: Callable[[A], OpSignature] | None = None,
    ) -> None:
        self._types = types if isinstance(types, tuple) else (types,)
        self._shaped_by = shaped_by
        super().__init__(name, self._types, signatures)

    def signatures(self, attribute: Hashable) -> Sequence[OpSignature]:
        if self._shaped_by is not None and isinstance(attribute, self._types):
            return (self._shaped_by(attribute),)
        return self._signatures


def wrong_attribute(code: Opcode, attribute: Hashable, wanted: type) -> TypeError:
    return TypeError(f"the attribute of this {code} is {attribute!r}, not of the type {wanted.__name__}")
