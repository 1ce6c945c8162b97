"""Descriptors, which hold any value for an attribute. What the values mean is checked when a product uses them."""

import struct
import zlib
from collections.abc import Callable, Collection, Mapping
from typing import Annotated, NamedTuple

from vgpu.device.status import LibraryError, Status, require
from vgpu.libraries.blas.library import Result
from vgpu.libraries.blaslt.library import cublaslt
from vgpu.server.accepted import Choice, Stored
from vgpu.server.handles import Handles
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Long, Out, Pointer, Ref, Size, ULong, handle

Attributes = dict[str, int]
_SMALLEST_ROOM = 64


class Attribute(NamedTuple):
    name: str
    form: str  # for the struct module
    default: int = 0
    is_fixed: bool = False


class Descriptors:
    """Those of one kind. Each is either ours, behind a handle, or plain data in the program's memory."""

    def __init__(self, kind: str, attributes: Collection[Attribute]) -> None:
        self.kind = kind
        self._created: Handles[Attributes] = Handles(f"cublasLt{kind}", Status.INVALID_VALUE)
        self._mark = zlib.crc32(kind.encode()).to_bytes(4, "little")
        self._layout = struct.Struct("<4s" + "".join(attribute.form for attribute in attributes))
        self.attributes = {attribute.name: attribute for attribute in attributes}
        self._defaults = {attribute.name: attribute.default for attribute in attributes}

    def create(self, thread: Thread, **given: int) -> int:
        return self._created.add(thread, self._defaults | given)

    def initialise(self, thread: Thread, address: int, size: int, **given: int) -> None:
        require(address, "the descriptor's pointer is null")
        if size < max(self._layout.size, _SMALLEST_ROOM):
            raise LibraryError(Result.ALLOC_FAILED, "the room for the descriptor is too small")
        self.store(thread, address, self._defaults | given)

    def destroy(self, thread: Thread, value: int) -> None:
        if value:
            self._created.remove(thread, value)

    def find(self, thread: Thread, value: int) -> Attributes:
        if value in self._created.of(thread):
            return self._created.of(thread)[value]
        require(value, f"a cublasLt{self.kind} is null")
        return self.unpacked(thread.client.read(value, self._layout.size))

    def packed(self, attributes: Attributes) -> bytes:
        return self._layout.pack(self._mark, *(self._defaults | attributes).values())

    def unpacked(self, data: bytes) -> Attributes:
        mark, *values = self._layout.unpack_from(data)
        require(mark == self._mark, f"the program's memory holds no cublasLt{self.kind} there")
        return dict(zip(self._defaults, values, strict=True))

    def store(self, thread: Thread, value: int, attributes: Attributes) -> None:
        if value in self._created.of(thread):
            self._created.of(thread)[value] = attributes
        else:
            thread.client.write(value, self.packed(attributes))


def give(thread: Thread, data: bytes, room: int, size: int, used: Ref[int]) -> None:
    """An attribute's value. With a size of 0, the program asks only how large it is."""
    require(room and size == len(data) if size else used, "there is no room of the attribute's size")
    used.set_if_given(len(data))
    if size:
        thread.client.write(room, data)


def declare_attributes(
    descriptors: Descriptors,
    prefix: str,
    table: Mapping[int, Attribute],
    library: Library = cublaslt,
    lacking: Mapping[int, str] | None = None,
) -> None:
    def set_attribute(thread: Thread, described: Pointer, attribute: Attribute, value: Pointer, size: Size) -> None:
        attributes = descriptors.find(thread, described)
        require(not attribute.is_fixed, f"{attribute.name} cannot be changed")
        require(value and size == struct.calcsize(attribute.form), f"{attribute.name} is missing, or has another size")
        (number,) = struct.unpack(attribute.form, thread.client.read(value, size))
        descriptors.store(thread, described, attributes | {attribute.name: number})

    def get_attribute(
        thread: Thread, described: Pointer, attribute: Attribute, value: Pointer, size: Size, used: Ref[Size]
    ) -> None:
        data = struct.pack(attribute.form, descriptors.find(thread, described)[attribute.name])
        give(thread, data, value, size, used)

    choice = Choice(f"attribute of a cublasLt{descriptors.kind}", table, lacking)
    accessors: dict[str, Callable[..., None]] = {"SetAttribute": set_attribute, "GetAttribute": get_attribute}
    for name, function in accessors.items():
        function.__annotations__["attribute"] = Annotated[Attribute, choice]
        library.entry(prefix + name)(function)


def _declare(kind: str, table: Mapping[int, Attribute]) -> Descriptors:
    descriptors = Descriptors(kind, table.values())
    declare_attributes(descriptors, f"cublasLt{kind}", table)

    @cublaslt.entry(f"cublasLt{kind}Destroy")
    def destroy(thread: Thread, described: Pointer) -> None:
        descriptors.destroy(thread, described)

    return descriptors


A = Attribute  # so that the tables stay short
UNSET, ANY_IMPLEMENTATION = -1, 2**64 - 1
layouts = _declare("MatrixLayout", {
    0: A("type", "i"), 1: A("order", "i"), 2: A("rows", "Q"), 3: A("columns", "Q"), 4: A("leading", "q"),
    5: A("batch", "i", 1), 6: A("batch_stride", "q"), 7: A("plane_offset", "q"), 8: A("batch_mode", "i"),
})  # fmt: skip
products = _declare("MatmulDesc", {
    0: A("compute", "i"), 1: A("scale_type", "i"), 2: A("pointer_mode", "i"), 3: A("ta", "i"), 4: A("tb", "i"),
    5: A("tc", "i"), 6: A("fill", "i", 2), 7: A("epilogue", "I", 1), 8: A("bias", "Q"), 10: A("bias_stride", "q"),
    11: A("aux", "Q"), 12: A("aux_leading", "q"), 13: A("aux_stride", "q"), 14: A("alpha_stride", "q"),
    15: A("multiprocessors", "i"), 17: A("a_scale", "Q"), 18: A("b_scale", "Q"), 19: A("c_scale", "Q"),
    20: A("d_scale", "Q"), 21: A("amax", "Q"), 22: A("aux_type", "i", UNSET), 23: A("aux_scale", "Q"),
    24: A("aux_amax", "Q"), 25: A("fast_accumulation", "b"), 26: A("bias_type", "i", UNSET),
    31: A("a_scale_mode", "i"), 32: A("b_scale_mode", "i"), 33: A("c_scale_mode", "i"), 34: A("d_scale_mode", "i"),
    35: A("aux_scale_mode", "i"), 36: A("out_scale", "Q"), 37: A("out_scale_mode", "i"), 38: A("emulation", "Q"),
})  # fmt: skip
preferences = _declare("MatmulPreference", {
    0: A("search", "I"), 1: A("workspace", "Q"), 3: A("reductions", "I", 7), 5: A("a_alignment", "I", 256),
    6: A("b_alignment", "I", 256), 7: A("c_alignment", "I", 256), 8: A("d_alignment", "I", 256), 9: A("waves", "I"),
    12: A("implementations", "Q", ANY_IMPLEMENTATION),
})  # fmt: skip
transforms = _declare("MatrixTransformDesc", {
    0: A("scale_type", "i"), 1: A("pointer_mode", "i"), 2: A("ta", "i"), 3: A("tb", "i"),
})  # fmt: skip

Layout = Annotated[Attributes, handle(layouts.find)]
Product = Annotated[Attributes, handle(products.find)]
Preference = Annotated[Attributes, handle(preferences.find)]
Transform = Annotated[Attributes, handle(transforms.find)]
AnyType = Annotated[int, Stored("type", {})]


@cublaslt.entry
def cublasLtMatrixLayoutCreate(
    thread: Thread, created: Out[Pointer], kind: AnyType, rows: ULong, columns: ULong, leading: Long
) -> None:
    created.set(layouts.create(thread, type=kind, rows=rows, columns=columns, leading=leading))


@cublaslt.entry
def cublasLtMatrixLayoutInit_internal(
    thread: Thread, room: Pointer, size: Size, kind: AnyType, rows: ULong, columns: ULong, leading: Long
) -> None:
    layouts.initialise(thread, room, size, type=kind, rows=rows, columns=columns, leading=leading)


@cublaslt.entry
def cublasLtMatmulDescCreate(thread: Thread, created: Out[Pointer], compute: AnyType, scale_type: AnyType) -> None:
    created.set(products.create(thread, compute=compute, scale_type=scale_type))


@cublaslt.entry
def cublasLtMatmulDescInit_internal(
    thread: Thread, room: Pointer, size: Size, compute: AnyType, scale_type: AnyType
) -> None:
    products.initialise(thread, room, size, compute=compute, scale_type=scale_type)


@cublaslt.entry
def cublasLtMatmulPreferenceCreate(thread: Thread, created: Out[Pointer]) -> None:
    created.set(preferences.create(thread))


@cublaslt.entry
def cublasLtMatmulPreferenceInit_internal(thread: Thread, room: Pointer, size: Size) -> None:
    preferences.initialise(thread, room, size)


@cublaslt.entry
def cublasLtMatrixTransformDescCreate(thread: Thread, created: Out[Pointer], scale_type: AnyType) -> None:
    created.set(transforms.create(thread, scale_type=scale_type))


@cublaslt.entry
def cublasLtMatrixTransformDescInit_internal(thread: Thread, room: Pointer, size: Size, scale_type: AnyType) -> None:
    transforms.initialise(thread, room, size, scale_type=scale_type)
