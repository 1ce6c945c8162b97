"""The calls that make, change and read the descriptors of operands."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Annotated

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import set_each
from vgpu.libraries.data_types import dtype_of
from vgpu.libraries.operands import Array, vector
from vgpu.libraries.sparse.library import cusparse, declare_destroy
from vgpu.libraries.sparse.matrices import BY_COLUMNS, BY_ROWS, COO, CSC, CSR, INDEX, Dense, Sparse, SparseVector
from vgpu.maths.elements import Dtype
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Long, Out, Pointer, Size, handle

_INDEX_TYPES: dict[int, Dtype] = {1: np.dtype("u2"), 2: INDEX, 3: np.dtype("i8")}
_VALUE_TYPES = {number: dtype_of(number) for number in (0, 1, 2, 3, 4, 5, 10, 14)}
_INDEX_NUMBERS = {dtype: number for number, dtype in _INDEX_TYPES.items()}
_VALUE_NUMBERS = {dtype: number for number, dtype in _VALUE_TYPES.items()}
BASE = Choice("index base", numbers(range(2)))
FILL_MODE, DIAGONAL = Choice("fill mode", numbers(range(2))), Choice("type of diagonal", numbers(range(2)))
IndexType = Annotated[Dtype, Choice("index type", _INDEX_TYPES)]
ValueType = Annotated[Dtype, Choice("data type", _VALUE_TYPES, {6: "CUDA_C_16F", 15: "CUDA_C_16BF"})]
Base = Annotated[int, BASE]
Attribute = Annotated[int, Choice("attribute", numbers(range(2)))]

_sparse: Handles[Sparse] = Handles("sparse matrix")
_dense: Handles[Dense] = Handles("dense matrix or vector")
_vectors: Handles[SparseVector] = Handles("sparse vector")
_plain: Handles[dict[str, int]] = Handles("matrix descriptor")
SparseHandle = Annotated[Sparse, handle(_sparse.find)]
DenseHandle = Annotated[Dense, handle(_dense.find)]
VectorHandle = Annotated[SparseVector, handle(_vectors.find)]
Descriptor = Annotated[dict[str, int], handle(_plain.find)]
declare_destroy(_sparse, "DestroySpMat")
declare_destroy(_dense, "DestroyDnMat", "DestroyDnVec")
declare_destroy(_vectors, "DestroySpVec")
declare_destroy(_plain, "DestroyMatDescr")


def _and_const(before: str, *after: str) -> list[str]:
    """Each name, and its twin with Const between the two parts."""
    return [f"cusparse{before}{const}{each}" for each in after for const in ("", "Const")]


def _add(thread: Thread, created: Out[int], sparse: Sparse) -> None:
    require(sparse.count <= math.prod(sparse.shape), "there are more entries than places")
    require(max(sparse.shape) <= np.iinfo(sparse.types[1]).max, "a size does not fit the index type")
    created.set(_sparse.add(thread, sparse))


def _declare_compressed(name: str, form: int) -> None:
    @cusparse.entry(*_and_const("Create", name))
    def create(
        thread: Thread, created: Out[Pointer], rows: Long, columns: Long, count: Long, offsets: Pointer,
        indices: Pointer, values: Pointer, offset_type: IndexType, index_type: IndexType, base: Base, kind: ValueType,
    ) -> None:  # fmt: skip
        fits = offset_type == index_type and index_type.itemsize > 2
        require(fits, "offsets and indices must have one type, of 32 or 64 bits", Status.NOT_SUPPORTED)
        types = offset_type, index_type, kind
        _add(thread, created, Sparse(form, (rows, columns), count, (offsets, indices, values), types, base))

    @cusparse.entry(*_and_const("", f"{name}Get"))
    def get(
        thread: Thread, a: SparseHandle, rows: Out[Long], columns: Out[Long], count: Out[Long], outer: Out[Pointer],
        inner: Out[Pointer], values: Out[Pointer], outer_type: Out[Int], inner_type: Out[Int], base: Out[Int],
        kind: Out[Int],
    ) -> None:  # fmt: skip
        _get(a, form, rows, columns, count, outer, inner, values, inner_type, base, kind)
        outer_type.set(_INDEX_NUMBERS[a.types[0]])


def _require_form(a: Sparse, *forms: int) -> None:
    require(a.form in forms, "the matrix has another format")


def _get(a: Sparse, form: int, *places: Out[int]) -> None:
    _require_form(a, form)
    set_each(places, (*a.shape, a.count, *a.addresses, _INDEX_NUMBERS[a.types[1]], a.base, _VALUE_NUMBERS[a.dtype]))


def _declare_pointers(name: str, form: int) -> None:
    @cusparse.entry(f"cusparse{name}SetPointers")
    def set_pointers(thread: Thread, a: SparseHandle, outer: Pointer, inner: Pointer, values: Pointer) -> None:
        _require_form(a, form)
        a.addresses = outer, inner, values


_declare_compressed("Csr", CSR)
_declare_compressed("Csc", CSC)
_declare_pointers("Csr", CSR)
_declare_pointers("Csc", CSC)
_declare_pointers("Coo", COO)


@cusparse.entry(*_and_const("Create", "Coo"))
def create_coordinates(
    thread: Thread, created: Out[Pointer], rows: Long, columns: Long, count: Long, row_indices: Pointer,
    column_indices: Pointer, values: Pointer, index_type: IndexType, base: Base, kind: ValueType,
) -> None:  # fmt: skip
    addresses = row_indices, column_indices, values
    _add(thread, created, Sparse(COO, (rows, columns), count, addresses, (index_type, index_type, kind), base))


@cusparse.entry(*_and_const("", "CooGet"))
def get_coordinates(
    thread: Thread, a: SparseHandle, rows: Out[Long], columns: Out[Long], count: Out[Long], outer: Out[Pointer],
    inner: Out[Pointer], values: Out[Pointer], index_type: Out[Int], base: Out[Int], kind: Out[Int],
) -> None:  # fmt: skip
    _get(a, COO, rows, columns, count, outer, inner, values, index_type, base, kind)


@cusparse.entry
def cusparseSpMatSetValues(thread: Thread, a: SparseHandle, values: Pointer) -> None:
    a.addresses = *a.addresses[:2], values


@cusparse.entry(*_and_const("", "SpMatGetValues"))
def get_sparse_values(thread: Thread, a: SparseHandle, values: Out[Pointer]) -> None:
    values.set(a.addresses[2])


@cusparse.entry
def cusparseSpMatGetSize(
    thread: Thread, a: SparseHandle, rows: Out[Long], columns: Out[Long], count: Out[Long]
) -> None:
    set_each((rows, columns, count), (*a.shape, a.count))


@cusparse.entry
def cusparseSpMatGetFormat(thread: Thread, a: SparseHandle, form: Out[Int]) -> None:
    form.set(a.form)


@cusparse.entry
def cusparseSpMatGetIndexBase(thread: Thread, a: SparseHandle, base: Out[Int]) -> None:
    base.set(a.base)


@cusparse.entry
def cusparseSpMatSetAttribute(thread: Thread, a: SparseHandle, which: Attribute, value: Out[Int], size: Size) -> None:
    """As on a card, the value is not looked at until a solve uses it."""
    require(size == 4, "an attribute has 4 bytes")
    a.attributes = (*a.attributes[:which], value.get(), *a.attributes[which + 1 :])


@cusparse.entry
def cusparseSpMatGetAttribute(thread: Thread, a: SparseHandle, which: Attribute, value: Out[Int], size: Size) -> None:
    require(size == 4, "an attribute has 4 bytes")
    value.set(a.attributes[which])


def _require_batch(count: int, strides: Iterable[int], lengths: Iterable[int]) -> None:
    apart = all(stride == 0 or stride >= length for stride, length in zip(strides, lengths, strict=True))
    require(count > 0 and (apart or count == 1), "the batch is empty, or its items overlap")


@cusparse.entry
def cusparseCsrSetStridedBatch(thread: Thread, a: SparseHandle, count: Int, offsets: Long, entries: Long) -> None:
    _require_form(a, CSR, CSC)
    _require_batch(count, (offsets, entries), a.lengths[:2])
    a.batch, a.strides = count, (offsets, entries, entries)


@cusparse.entry
def cusparseCooSetStridedBatch(thread: Thread, a: SparseHandle, count: Int, stride: Long) -> None:
    _require_form(a, COO)
    _require_batch(count, [stride], [a.count])
    a.batch, a.strides = count, (stride,) * 3


@cusparse.entry
def cusparseSpMatGetStridedBatch(thread: Thread, a: SparseHandle, count: Out[Int]) -> None:
    count.set(a.batch)


@cusparse.entry
def cusparseDnMatSetStridedBatch(thread: Thread, a: DenseHandle, count: Int, stride: Long) -> None:
    _require_batch(count, [stride], [math.prod(a.array.shape)])
    a.batch, a.stride = count, stride


@cusparse.entry
def cusparseDnMatGetStridedBatch(thread: Thread, a: DenseHandle, count: Out[Int], stride: Out[Long]) -> None:
    set_each((count, stride), (a.batch, a.stride))


@cusparse.entry(*_and_const("Create", "DnVec"))
def create_vector(thread: Thread, created: Out[Pointer], size: Long, values: Pointer, kind: ValueType) -> None:
    create_matrix(thread, created, size, 1, size, values, kind, BY_COLUMNS)


@cusparse.entry(*_and_const("Create", "DnMat"))
def create_matrix(
    thread: Thread, created: Out[Pointer], rows: Long, columns: Long, leading: Long, values: Pointer, kind: ValueType,
    order: Annotated[int, Choice("order", numbers((BY_COLUMNS, BY_ROWS)))],
) -> None:  # fmt: skip
    require(min(rows, columns) >= 0, "a size is negative")
    require(leading >= (rows if order == BY_COLUMNS else columns), "the leading dimension is too small")
    strides = (1, leading) if order == BY_COLUMNS else (leading, 1)
    created.set(_dense.add(thread, Dense(Array(values, kind, (rows, columns), strides), order)))


@cusparse.entry(*_and_const("", "DnVecGet"))
def get_vector(thread: Thread, x: DenseHandle, size: Out[Long], values: Out[Pointer], kind: Out[Int]) -> None:
    set_each((size, values, kind), (x.array.shape[0], x.array.address, _VALUE_NUMBERS[x.dtype]))


@cusparse.entry(*_and_const("", "DnMatGet"))
def get_matrix(
    thread: Thread, a: DenseHandle, rows: Out[Long], columns: Out[Long], leading: Out[Long], values: Out[Pointer],
    kind: Out[Int], order: Out[Int],
) -> None:  # fmt: skip
    down, across = a.array.strides
    set_each((rows, columns, leading), (*a.array.shape, across if a.order == BY_COLUMNS else down))
    set_each((values, kind, order), (a.array.address, _VALUE_NUMBERS[a.dtype], a.order))


@cusparse.entry("cusparseDnVecSetValues", "cusparseDnMatSetValues")
def set_dense_values(thread: Thread, dense: DenseHandle, values: Pointer) -> None:
    dense.array = dense.array._replace(address=values)


@cusparse.entry(*_and_const("", "DnVecGetValues", "DnMatGetValues"))
def get_dense_values(thread: Thread, dense: DenseHandle, values: Out[Pointer]) -> None:
    values.set(dense.array.address)


@cusparse.entry(*_and_const("Create", "SpVec"))
def create_sparse_vector(
    thread: Thread, created: Out[Pointer], size: Long, count: Long, indices: Pointer, values: Pointer,
    index_type: IndexType, base: Base, kind: ValueType,
) -> None:  # fmt: skip
    require(0 <= count <= size, "the entries do not fit the vector")
    created.set(
        _vectors.add(thread, SparseVector(size, base, vector(indices, index_type, count), vector(values, kind, count)))
    )


@cusparse.entry(*_and_const("", "SpVecGet"))
def get_sparse_vector(
    thread: Thread, x: VectorHandle, size: Out[Long], count: Out[Long], indices: Out[Pointer], values: Out[Pointer],
    index_type: Out[Int], base: Out[Int], kind: Out[Int],
) -> None:  # fmt: skip
    set_each((size, count, indices, values), (x.size, x.values.shape[0], x.indices.address, x.values.address))
    set_each((index_type, base, kind), (_INDEX_NUMBERS[x.indices.dtype], x.base, _VALUE_NUMBERS[x.values.dtype]))


@cusparse.entry
def cusparseSpVecGetIndexBase(thread: Thread, x: VectorHandle, base: Out[Int]) -> None:
    base.set(x.base)


@cusparse.entry(*_and_const("", "SpVecGetValues"))
def get_vector_values(thread: Thread, x: VectorHandle, values: Out[Pointer]) -> None:
    values.set(x.values.address)


@cusparse.entry
def cusparseSpVecSetValues(thread: Thread, x: VectorHandle, values: Pointer) -> None:
    x.values = x.values._replace(address=values)


_PROPERTIES = {
    "Type": Choice("matrix type", numbers(range(4))),
    "IndexBase": BASE,
    "FillMode": FILL_MODE,
    "DiagType": DIAGONAL,
}


@cusparse.entry
def cusparseCreateMatDescr(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_plain.add(thread, dict.fromkeys(_PROPERTIES, 0)))


def _declare_property(name: str) -> None:
    def set_property(thread: Thread, descriptor: dict[str, int], value: int) -> None:
        descriptor[name] = value

    set_property.__annotations__ |= {"descriptor": Descriptor, "value": Annotated[int, _PROPERTIES[name]]}
    cusparse.entry(f"cusparseSetMat{name}")(set_property)

    @cusparse.entry(f"cusparseGetMat{name}")
    def get_property(thread: Thread, descriptor: Descriptor) -> Int:
        return descriptor[name]


for _name in _PROPERTIES:
    _declare_property(_name)
