"""The types of entry points' parameters. Each says how a value is passed in C and what the Python function gets.

A `ctypes.Structure` is passed by value. `Ref[T]` and `Out[T]` are pointers to a scalar or a structure.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterable
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Generic,
    NamedTuple,
    Protocol,
    TypeAlias,
    TypeVar,
    get_args,
    get_origin,
)

from vgpu.device.status import DeviceError, Status

if TYPE_CHECKING:
    from vgpu.server.client import Client

T = TypeVar("T")
CType: TypeAlias = "type[ctypes._CDataType]"  # the type of a structure's field
Convert = Callable[..., object]  # takes the calling thread and the raw value


class Caller(Protocol):
    """What these types need of the calling thread."""

    client: Client


class Passed(NamedTuple):
    """How a parameter travels."""

    code: str  # for the struct module
    c_type: str | type[ctypes.Structure]
    convert: Convert | None = None


def handle(find: Convert) -> Passed:
    """A pointer-sized handle, which `find(thread, value)` turns into its object: `Annotated[Stream, handle(f)]`."""
    return Passed("Q", "uint64_t", find)


def _text(thread: Caller, address: int) -> str | None:
    return thread.client.read_string(address).decode(errors="surrogateescape") if address else None


Byte = Annotated[int, Passed("B", "uint8_t")]
Char = Annotated[int, Passed("b", "int8_t")]
Short = Annotated[int, Passed("h", "int16_t")]
Int = Annotated[int, Passed("i", "int32_t")]
UInt = Annotated[int, Passed("I", "uint32_t")]
Long = Annotated[int, Passed("q", "int64_t")]
ULong = Annotated[int, Passed("Q", "uint64_t")]
Size = Annotated[int, Passed("Q", "uint64_t")]
Pointer = Annotated[int, Passed("Q", "uint64_t")]
Float = Annotated[float, Passed("f", "float")]
Double = Annotated[float, Passed("d", "double")]
Text = Annotated[str | None, Passed("Q", "uint64_t", _text)]  # const char *, as a parameter or a result
Dim3 = Annotated[tuple[int, int, int], Passed("12s", "struct vgpu_dim3", lambda _, raw: struct.unpack("<3I", raw))]

# The `void **` of a launch. An entry point that takes one may grant a permit; see `vgpu.server.launching`.
KERNEL_ARGUMENTS = Passed("Q", "void **")
KernelArguments = Annotated[int, KERNEL_ARGUMENTS]


class Element(NamedTuple, Generic[T]):
    """How a pointer's target is laid out."""

    size: int
    load: Callable[[bytes], T]
    store: Callable[[T], bytes]


class Ref(Generic[T]):
    """A pointer into the program's memory. It is false when null; using a bad one fails the call."""

    __slots__ = ("_client", "_element", "address")

    def __init__(self, client: Client, element: Element[T], address: int) -> None:
        self._client = client
        self._element = element
        self.address = address

    def __bool__(self) -> bool:
        return self.address != 0

    def get(self) -> T:
        return self._element.load(self._client.read(self.address, self._element.size))

    def set(self, value: T) -> None:
        self._client.write(self.address, self._element.store(value))

    def set_if_given(self, value: T) -> None:
        if self.address:
            self.set(value)

    def get_many(self, count: int) -> list[T]:
        size, load, _ = self._element
        data = self._client.read(self.address, count * size)
        return [load(data[start : start + size]) for start in range(0, len(data), size)]

    def set_many(self, values: Iterable[T]) -> None:
        self._client.write(self.address, b"".join(map(self._element.store, values)))


class Out(Ref[T]):
    """A pointer that must not be null: the call fails before the function runs."""

    __slots__ = ()


def _is_record(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, ctypes.Structure | ctypes.Union)


def element_of(annotation: Any) -> Element[Any]:
    if _is_record(annotation):
        return Element(ctypes.sizeof(annotation), annotation.from_buffer_copy, bytes)
    layout = struct.Struct("<" + passed_as(annotation).code)
    return Element(layout.size, lambda data: layout.unpack(data)[0], layout.pack)


def passed_as(annotation: Any) -> Passed:
    origin = get_origin(annotation)
    if origin is Annotated:
        last = annotation.__metadata__[-1]
        return last if isinstance(last, Passed) else last.passed  # a declaration from accepted.py
    if _is_record(annotation):
        return Passed(f"{ctypes.sizeof(annotation)}s", annotation, lambda _, raw: annotation.from_buffer_copy(raw))
    if origin not in (Ref, Out):
        raise TypeError(f"{annotation!r} does not say how it is passed in C: use a type from vgpu.server.types")
    element = element_of(get_args(annotation)[0])

    def reference(thread: Caller, address: int) -> Ref[object]:
        if not address and origin is Out:
            raise DeviceError(Status.INVALID_VALUE, "a pointer for a result is null")
        return origin(thread.client, element, address)

    return handle(reference)
