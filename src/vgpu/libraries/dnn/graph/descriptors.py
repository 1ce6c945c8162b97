"""A descriptor gathers attributes, and finalising it makes an object of its kind from them.

    @described(18)
    class Product(Described):
        arithmetic: Annotated[Dtype, Attribute(1500, DATA_TYPE)]
        padding: Annotated[float, Attribute(1503, DOUBLE)] = 0

A field with no default must be set. An attribute that can only be read is a method, marked with `answer`.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, Self, TypeVar, dataclass_transform, get_type_hints

from vgpu.device.status import LibraryError, require
from vgpu.libraries.dnn.graph.attributes import DESCRIPTOR, Attribute, Element
from vgpu.server.thread import Thread

_NOT_INITIALIZED, _NOT_FINALIZED, WRONG_ELEMENTS = 1001, 2004, 2010
Kind = TypeVar("Kind", bound="Described")


class Answer(NamedTuple):
    number: int
    element: Element
    method: Callable[..., Sequence[object]]


def answer(number: int, element: Element) -> Callable[[Callable[..., Sequence[object]]], Answer]:
    """The method takes the calling thread and its own descriptor, and gives numbers or `Descriptor`s."""
    return lambda method: Answer(number, element, method)


class Described:
    number: ClassVar[int]
    attributes: ClassVar[dict[str, Attribute]]  # by field
    answers: ClassVar[dict[int, Answer]]

    def check(self, thread: Thread) -> None:
        """Refuses what a card refuses to finalise."""


kinds: dict[int, type[Described]] = {}


@dataclass_transform(kw_only_default=True, frozen_default=True)
def described(number: int) -> Callable[[type[Kind]], type[Kind]]:
    """`number` is the kind's in `cudnnBackendDescriptorType_t`."""

    def declare(kind: type[Kind]) -> type[Kind]:
        hints = get_type_hints(kind, localns={kind.__name__: kind}, include_extras=True)
        kind.number = number
        kind.attributes = {name: hint.__metadata__[0] for name, hint in hints.items() if hasattr(hint, "__metadata__")}
        kind.answers = {each.number: each for each in vars(kind).values() if isinstance(each, Answer)}
        kinds[number] = kind
        return dataclasses.dataclass(frozen=True, kw_only=True, eq=False)(kind)

    return declare


class Given(NamedTuple):
    """An attribute as the program set it."""

    element: Element
    content: bytes | list[Descriptor]


class Descriptor:
    def __init__(self, kind: type[Described]) -> None:
        self.kind = kind
        self.given: dict[int, Given] = {}
        self._fields: dict[str, object] = {}
        self._made: Described | None = None

    def _field(self, number: int) -> tuple[str, Attribute]:
        found = [(name, each) for name, each in self.kind.attributes.items() if each.number == number]
        require(found, f"a {self.kind.__name__} descriptor has no attribute {number}")
        return found[0]

    def element_for(self, number: int, element_type: int, count: int) -> Element:
        """Checks what the program is about to set."""
        require(self._made is None, "the descriptor has been finalised")
        name, attribute = self._field(number)
        fitting = [each for each in attribute.elements if each.number == element_type]
        if not fitting:
            raise LibraryError(
                WRONG_ELEMENTS, f"the attribute {number} ({name}) has no elements of type {element_type}"
            )
        require(count >= 0 if attribute.many else count == 1, f"the attribute {number} cannot have {count} elements")
        return fitting[0]

    def set(self, thread: Thread, number: int, given: Given) -> None:
        name, attribute = self._field(number)
        if isinstance(given.content, bytes):
            values = given.element.decode(thread, given.content)
        else:
            values = [each.made(attribute.kind or Described) for each in given.content]
        self.given[number] = given
        self._fields[name] = tuple(values) if attribute.many else values[0]

    def finalize(self, thread: Thread) -> Self:
        require(self._made is None, "the descriptor has been finalised")
        for name, attribute in self.kind.attributes.items():
            has_default = hasattr(self.kind, name)
            require(name in self._fields or has_default, f"the attribute {attribute.number} ({name}) has not been set")
        made = self.kind(**self._fields)
        made.check(thread)
        self._made = made
        return self

    def made(self, kind: type[Kind]) -> Kind:
        if self._made is None:
            raise LibraryError(_NOT_FINALIZED, f"a {self.kind.__name__} descriptor has not been finalised")
        if not isinstance(self._made, kind):
            raise LibraryError(_NOT_FINALIZED, f"a {self.kind.__name__} descriptor was given for a {kind.__name__} one")
        return self._made

    def get(self, thread: Thread, number: int, room: int) -> Given:
        made = self._made
        if made is None:
            raise LibraryError(_NOT_INITIALIZED, "the descriptor has not been finalised")
        if number in self.kind.answers:
            _, element, method = self.kind.answers[number]
            values = method(made, thread, self)
            descriptors = [each for each in values if isinstance(each, Descriptor)]
            return Given(element, descriptors if element is DESCRIPTOR else element.encode(values))
        name, attribute = self._field(number)
        one_number = not attribute.many and not attribute.kind  # descriptors may be counted first
        require(room == 1 or not one_number, f"the attribute {number} ({name}) has exactly one element")
        if number in self.given:
            return self.given[number]
        element, default = attribute.elements[0], getattr(made, name)
        if element is DESCRIPTOR:
            return Given(element, [])
        return Given(element, element.encode([default] if isinstance(default, int | float) else []))

    def part(self, name: str) -> Descriptor:
        """The descriptor that a field was set to."""
        content = self.given[self.kind.attributes[name].number].content
        assert not isinstance(content, bytes)
        return content[0]

    def become(self, other: Descriptor) -> None:
        """The program gets a descriptor by passing one of its own, to be filled in."""
        require(self.kind is other.kind, f"a {self.kind.__name__} descriptor cannot hold a {other.kind.__name__}")
        self.given, self._fields, self._made = dict(other.given), dict(other._fields), other._made


def assembled(thread: Thread, kind: type[Described], **fields: int | Descriptor) -> Descriptor:
    """A finalised descriptor that the library makes itself."""
    result = Descriptor(kind)
    for name, value in fields.items():
        attribute = kind.attributes[name]
        element = attribute.elements[0]
        content = [value] if isinstance(value, Descriptor) else element.encode([value])
        result.set(thread, attribute.number, Given(element, content))
    return result.finalize(thread)
