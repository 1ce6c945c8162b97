"""The tensors of a graph. A virtual one exists only between two operations."""

from __future__ import annotations

from typing import Annotated

from vgpu.device.status import require
from vgpu.errors import Unsupported
from vgpu.libraries.dnn.graph.attributes import BOOLEAN, DATA_TYPE, INT64, Attribute, Element, Use
from vgpu.libraries.dnn.graph.descriptors import Described, described
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Dtype
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread

_MOST_DIMENSIONS = 8
_REORDERING = Element(20, "i", Choice("reordering of tensors", {0: 0}, {1: "INT8x32", 2: "F16x16", 3: "F8_128x4"}))


@described(17)
class Tensor(Described):
    alignment: Annotated[int, Attribute(900, INT64)]
    dtype: Annotated[Dtype, Attribute(901, DATA_TYPE)]
    shape: Annotated[tuple[int, ...], Attribute(902, INT64, many=True)]
    strides: Annotated[tuple[int, ...], Attribute(903, INT64, many=True)]
    vector_count: Annotated[int, Attribute(904, INT64)] = 1
    vector_axis: Annotated[int, Attribute(905, INT64)] = -1
    uid: Annotated[int, Attribute(906, INT64)]
    virtual: Annotated[bool, Attribute(907, BOOLEAN)] = False
    by_value: Annotated[bool, Attribute(908, BOOLEAN)] = False  # its pointer is to the host's memory
    reordering: Annotated[int, Attribute(909, _REORDERING)] = 0
    # A ragged tensor has one sequence for each element of its batch. These say where each starts.
    offsets: Annotated[Tensor | None, Attribute(913, kind=Tensor)] = None

    def check(self, thread: Thread) -> None:
        require(0 < len(self.shape) <= _MOST_DIMENSIONS, f"a tensor cannot have {len(self.shape)} dimensions")
        require(len(self.shape) == len(self.strides), "the sizes and the strides differ in number")
        require(min(self.shape) > 0 and min(self.strides) >= 0, "a size is not positive, or a stride is negative")
        require(
            self.alignment > 0 and self.alignment % self.dtype.itemsize == 0, "the alignment does not suit the type"
        )
        require(not (self.virtual and self.by_value), "a virtual tensor cannot be passed by value")
        require(not self.by_value or max(self.shape) == 1, "only a single number can be passed by value")
        if self.offsets and len(self.shape) != 4:
            raise Unsupported("a ragged tensor must have attention's 4 dimensions")
        if self.vector_count != 1:
            raise Unsupported("tensors of vectors, such as INT8x4 and INT8x32, are not supported")

    def at(self, address: int) -> Array:
        return Array(address, self.dtype, self.shape, self.strides)

    @property
    def memory_order(self) -> list[int]:
        """Its axes, from the outermost in memory to the innermost."""
        return sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis])

    def is_innermost(self, axis: int) -> bool:
        return self.strides[axis] == 1 or self.shape[axis] == 1

    def fits(self, shape: tuple[int, ...]) -> bool:
        """Whether it can be broadcast to that shape."""
        return len(shape) == len(self.shape) and all(
            own in (1, size) for own, size in zip(self.shape, shape, strict=True)
        )


def reads(number: int, many: bool = False) -> Attribute:
    return Attribute(number, kind=Tensor, use=Use.READ, many=many)


def writes(number: int) -> Attribute:
    return Attribute(number, kind=Tensor, use=Use.WRITE)
