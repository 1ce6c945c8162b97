"""Memory as native code sees it. The same classes read and write that memory from ordinary Python."""

from __future__ import annotations

import ctypes
import functools
import struct
import sys
from typing import Annotated, Any, Generic, NamedTuple, Self, TypeAlias, TypeVar, cast, get_args, get_origin, overload

from vgpu.alignment import align_up

T = TypeVar("T")


class Scalar(NamedTuple):
    kind: str  # u, s or f
    bits: int
    code: str  # as the `struct` module names it


U8 = Annotated[int, Scalar("u", 8, "B")]
U16 = Annotated[int, Scalar("u", 16, "H")]
U32 = Annotated[int, Scalar("u", 32, "I")]
U64 = Annotated[int, Scalar("u", 64, "Q")]
I8 = Annotated[int, Scalar("s", 8, "b")]
I16 = Annotated[int, Scalar("s", 16, "h")]
I32 = Annotated[int, Scalar("s", 32, "i")]
I64 = Annotated[int, Scalar("s", 64, "q")]
F32 = Annotated[float, Scalar("f", 32, "f")]
F64 = Annotated[float, Scalar("f", 64, "d")]
WORD: Scalar = get_args(I64)[1]
DOUBLE: Scalar = get_args(F64)[1]
_CTYPES: dict[str, type[ctypes._SimpleCData[Any]]] = {
    "B": ctypes.c_uint8, "H": ctypes.c_uint16, "I": ctypes.c_uint32, "Q": ctypes.c_uint64,
    "b": ctypes.c_int8, "h": ctypes.c_int16, "i": ctypes.c_int32, "q": ctypes.c_int64,
    "f": ctypes.c_float, "d": ctypes.c_double,
}  # fmt: skip


class PointsAt(NamedTuple):
    """In `Annotated[Ptr[T], PointsAt("capacity")]`: how many elements a struct's pointer points at.

    It is an expression of the struct's fields and of its module's constants. Only the bounds-checked mode reads it.
    """

    elements: str


class Pointer(NamedTuple):
    """The type of a `Ptr[T]`. An inline one, `Annotated[Ptr[T], length]`, is an array inside a struct."""

    element: Kind
    length: int = 0
    points_at: str = ""


class Vector(NamedTuple):
    """The type of a class of `vectors.py`."""

    lane: Scalar
    width: int


Kind: TypeAlias = "Scalar | Vector | Pointer | type[Struct]"


def parse(annotation: object) -> Kind:
    if isinstance(vector := getattr(annotation, "vector", None), Vector):
        return vector
    if annotation in (int, bool):
        return WORD
    if annotation is float:
        return DOUBLE
    if get_origin(annotation) is Annotated:
        base, detail = get_args(annotation)
        if isinstance(detail, Scalar):
            return detail
        element = parse(get_args(base)[0])
        return Pointer(element, points_at=detail.elements) if isinstance(detail, PointsAt) else Pointer(element, detail)
    if get_origin(annotation) is Ptr:
        return Pointer(parse(get_args(annotation)[0]))
    if isinstance(annotation, type) and issubclass(annotation, Struct):
        return annotation
    raise TypeError(f"native code has no type {annotation!r}")


def element_bytes(kind: Kind) -> int:
    """The stride of an array. Structs lie side by side in one; a field of a struct's type is a pointer to it."""
    return kind.sizeof() if isinstance(kind, type) else field_bytes(kind)


def field_bytes(kind: Kind) -> int:
    if isinstance(kind, Vector):
        return kind.width * kind.lane.bits // 8
    if isinstance(kind, Scalar):
        return kind.bits // 8
    return kind.length * element_bytes(kind.element) if isinstance(kind, Pointer) and kind.length else 8


def _read(kind: Kind, address: int) -> object:
    if isinstance(kind, Scalar):
        return _CTYPES[kind.code].from_address(address).value
    if isinstance(kind, Vector):
        raise TypeError("only native code can load a vector")
    if isinstance(kind, Pointer) and kind.length:
        return Ptr(address, kind.element)
    target = ctypes.c_uint64.from_address(address).value
    return Ptr(target, kind.element) if isinstance(kind, Pointer) else kind(target)


def _write(kind: Kind, address: int, value: object) -> None:
    if isinstance(kind, Scalar):
        _CTYPES[kind.code].from_address(address).value = value
    elif isinstance(value, (Ptr, Struct)):
        ctypes.c_uint64.from_address(address).value = value.address
    else:
        raise TypeError(f"expected a pointer, found {value!r}")


class Ptr(Generic[T]):
    """`Ptr[U32](address)` points at an array, and `array[start:]` or `array[start:end]` at a part. Null is false."""

    __orig_class__: object  # `typing` sets it to `Ptr[U32]`

    def __init__(self, address: int, element: Kind | None = None) -> None:
        self.address = address
        self._element = element

    def _kind(self) -> Kind:
        return self._element or parse(get_args(self.__orig_class__)[0])

    def __bool__(self) -> bool:
        return self.address != 0

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Ptr[T]: ...
    def __getitem__(self, index: int | slice) -> T | Ptr[T]:
        kind = self._kind()
        if isinstance(index, slice):
            return Ptr(self.address + (index.start or 0) * element_bytes(kind), kind)
        address = self.address + index * element_bytes(kind)
        return cast(T, kind(address) if isinstance(kind, type) else _read(kind, address))

    def __setitem__(self, index: int, value: T) -> None:
        kind = self._kind()
        _write(kind, self.address + index * element_bytes(kind), value)


class Field(NamedTuple):
    offset: int
    kind: Kind


class Struct:
    """Fields are annotations, laid out as C would. `Strand(address)` points at one; a null pointer is false."""

    address: int

    def __init__(self, address: int) -> None:
        self.__dict__["address"] = address

    @classmethod
    def new(cls) -> Self:
        """A zeroed struct that lives as long as the Python object."""
        memory = ctypes.create_string_buffer(cls.sizeof())
        made = cls(ctypes.addressof(memory))
        made.__dict__["_memory"] = memory
        return made

    @classmethod
    def sizeof(cls) -> int:
        return _layout(cls)[1]

    @classmethod
    def field_names(cls) -> list[str]:
        return list(_layout(cls)[0])

    @classmethod
    def field(cls, name: str) -> Field:
        try:
            return _layout(cls)[0][name]
        except KeyError:
            raise AttributeError(f"{cls.__name__} has no field {name}") from None

    @classmethod
    @functools.cache
    def packer(cls) -> struct.Struct:
        """Packs the fields in their order, a pointer as its address and an inline array as bytes."""
        formats = []
        for _, kind in _layout(cls)[0].values():
            if isinstance(kind, Scalar):
                formats.append(kind.code)
            elif isinstance(kind, Pointer) and kind.length:
                formats.append(f"0Q{field_bytes(kind)}s")  # "0Q" aligns what follows to 8 bytes
            else:
                formats.append("Q")
        return struct.Struct("".join(formats) + "0Q")

    @classmethod
    def pack(cls, **values: float) -> bytes:
        """The bytes of a struct with no inline array. Fields that are not named are 0."""
        ordered = [values.pop(name, 0) for name in _layout(cls)[0]]
        for name in values:
            cls.field(name)  # raises, since there is no such field
        return cls.packer().pack(*ordered)

    def __bool__(self) -> bool:
        return self.address != 0

    def _get(self, name: str) -> object:
        offset, kind = self.field(name)
        return _read(kind, self.address + offset)

    def _set(self, name: str, value: object) -> None:
        offset, kind = self.field(name)
        _write(kind, self.address + offset, value)

    # Hidden from the type checker, which would otherwise accept any field name.
    locals().update(__getattr__=_get, __setattr__=_set)


_layouts: dict[type, tuple[dict[str, Field], int]] = {}


def _layout(owner: type) -> tuple[dict[str, Field], int]:
    if owner not in _layouts:
        _layouts[owner] = _lay_out(owner)
    return _layouts[owner]


def _lay_out(owner: type) -> tuple[dict[str, Field], int]:
    scope = vars(sys.modules[owner.__module__])
    fields, offset = {}, 0
    for name, annotation in owner.__annotations__.items():
        if hasattr(Struct, name) or name == "address":
            raise TypeError(f"{owner.__name__} cannot have a field called {name}")
        kind = parse(eval(annotation, scope) if isinstance(annotation, str) else annotation)
        offset = align_up(offset, field_bytes(kind) if isinstance(kind, Scalar) else 8)
        fields[name] = Field(offset, kind)
        offset += field_bytes(kind)
    return fields, align_up(offset, 8)
