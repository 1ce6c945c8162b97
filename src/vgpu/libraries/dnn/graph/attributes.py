"""The attributes of the graph API's descriptors, and the types of their elements."""

from __future__ import annotations

import enum
import struct
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import ml_dtypes
import numpy as np

from vgpu.device.status import require
from vgpu.libraries.dnn.library import NAN_MODES
from vgpu.libraries.dnn.tensors import TYPES, VECTOR_TYPES
from vgpu.maths.elements import Dtype
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread


class Element(NamedTuple):
    """One value of `cudnnBackendAttributeType_t`. `meaning` takes the thread and the numbers that `layout` unpacks."""

    number: int
    layout: str = "i"
    meaning: Callable[..., object] = lambda _, value: value

    @property
    def size(self) -> int:
        return struct.calcsize(self.layout)

    def decode(self, thread: Thread, data: bytes) -> list[object]:
        return [self.meaning(thread, *fields) for fields in struct.iter_unpack(self.layout, data)]

    def encode(self, values: Iterable[object]) -> bytes:
        return b"".join(struct.pack(self.layout, value) for value in values)


def _fraction(_: Thread, numerator: int, denominator: int) -> Fraction:
    require(denominator, "a fraction's denominator is 0")
    return Fraction(numerator, denominator)


BOOL = np.dtype(bool)
_TYPES: dict[int, Dtype] = {
    **TYPES,
    10: np.dtype("i8"),
    11: BOOL,
    12: np.dtype(ml_dtypes.float8_e4m3fn),
    13: np.dtype(ml_dtypes.float8_e5m2),
    14: np.dtype("f4"),  # FAST_FLOAT_FOR_FP8
    19: np.dtype("u4"),
}
_LACKING_TYPES = {
    **VECTOR_TYPES, 15: "FP8_E8M0", 16: "FP4_E2M1", 17: "INT4", 18: "UINT4", 20: "COMPLEX_FP32", 21: "COMPLEX_FP64",
}  # fmt: skip

HANDLE = Element(0, "Q")
DATA_TYPE = Element(1, "i", Choice("data type", _TYPES, _LACKING_TYPES))
BOOLEAN = Element(2, "?")
INT64 = Element(3, "q")
FLOAT = Element(4, "f")
DOUBLE = Element(5, "d")
POINTER = Element(6, "Q")
NAN_MODE = Element(10, "i", NAN_MODES)
DESCRIPTOR = Element(15, "Q")
INT32 = Element(23, "i")
CHARACTER = Element(24, "B")
FRACTION = Element(26, "qq", _fraction)


class Use(enum.Enum):
    """What an operation does with a tensor."""

    READ = enum.auto()
    WRITE = enum.auto()


class Attribute:
    """Annotates a field of a described class. It takes elements of these types, or descriptors of this `kind`."""

    def __init__(
        self, number: int, *elements: Element, many: bool = False, kind: type | None = None, use: Use | None = None
    ) -> None:
        self.number, self.many, self.kind, self.use = number, many, kind, use
        self.elements = (*elements, DESCRIPTOR) if kind else elements


def factor(number: int) -> Attribute:
    return Attribute(number, FLOAT, DOUBLE)
