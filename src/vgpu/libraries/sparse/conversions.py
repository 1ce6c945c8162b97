"""From one format to another, and sorting."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import Call
from vgpu.libraries.operands import Array, vector
from vgpu.libraries.sparse.descriptors import Base, DenseHandle, Descriptor, SparseHandle, ValueType, VectorHandle
from vgpu.libraries.sparse.library import WORK_SPACE, OnlyAlgorithm, Works, in_steps, routine
from vgpu.libraries.sparse.matrices import (
    COO,
    CSC,
    CSR,
    INDEX,
    Dense,
    Sparse,
    SparseVector,
    compressed,
    expanded,
    inside,
)
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.sparse import Entries
from vgpu.server.accepted import Choice
from vgpu.server.types import Int, Out, Pointer, Size


def _require_alike(sparse: Sparse, dense: Dense) -> None:
    require(sparse.shape == dense.array.shape, "the matrices differ in shape")
    require(sparse.dtype == dense.dtype, "the matrices differ in type", Status.NOT_SUPPORTED)


def _require_sizes(*sizes: int) -> None:
    require(min(sizes) >= 0, "a size is negative")


def _require_movable(dtype: Dtype) -> None:
    """A card calls this an internal error."""
    require(dtype != INDEX, "32-bit integers are not taken as values", Status.UNKNOWN)


@in_steps("SparseToDense_bufferSize", "SparseToDense")
def to_dense(call: Call, sparse: SparseHandle, dense: DenseHandle, algorithm: OnlyAlgorithm) -> Works:
    def spread(entries: Entries, target: Values) -> None:
        target[...] = 0
        target[entries.rows, entries.columns] = entries.values

    _require_alike(sparse, dense)
    return [(spread, sparse.entries(), dense.array.output)]


def _by_outer_index(dense: Dense, sparse: Sparse) -> Array:
    _require_alike(sparse, dense)
    return dense.array.transposed if sparse.form == CSC else dense.array


@routine("DenseToSparse_analysis")
def count_entries(
    call: Call, dense: DenseHandle, sparse: SparseHandle, algorithm: OnlyAlgorithm, work: Pointer
) -> None:
    def count(values: Values, offsets: Values | None) -> None:
        major = (values != 0).nonzero()[0]
        sparse.count = len(major)
        if offsets is not None:
            offsets[...] = compressed(major, len(values)) + sparse.base

    offsets = sparse.arrays()[0].output if sparse.form != COO and sparse.addresses[0] else None
    call.compute(count, _by_outer_index(dense, sparse), offsets, wait=True)


@in_steps("DenseToSparse_bufferSize", "DenseToSparse_convert")
def to_sparse(call: Call, dense: DenseHandle, sparse: SparseHandle, algorithm: OnlyAlgorithm) -> Works:
    def convert(values: Values, outer: Values, inner: Values, kept: Values) -> None:
        major, minor = (values != 0).nonzero()
        require(len(major) == len(kept), "the matrix has changed since it was analysed")
        outer[...] = (major if sparse.form == COO else compressed(major, len(values))) + sparse.base
        inner[...], kept[...] = minor + sparse.base, values[major, minor]

    outer, inner, values = sparse.arrays()
    return [(convert, _by_outer_index(dense, sparse), outer.output, inner.output, values.output)]


@routine("Xcoo2csr")
def compress_rows(call: Call, rows: Pointer, count: Int, m: Int, offsets: Pointer, base: Base) -> None:
    def convert(indices: Values, target: Values) -> None:
        target[...] = compressed(indices - base, m) + base

    _require_sizes(count, m)
    if m:
        call.compute(convert, vector(rows, INDEX, count), vector(offsets, INDEX, m + 1).output)


@routine("Xcsr2coo")
def expand_rows(call: Call, offsets: Pointer, count: Int, m: Int, rows: Pointer, base: Base) -> None:
    def convert(starts: Values, target: Values) -> None:
        target[...] = expanded(starts, count) + base

    _require_sizes(count, m)
    if m and count:
        call.compute(convert, vector(offsets, INDEX, m + 1), vector(rows, INDEX, count).output)


@in_steps("Csr2cscEx2_bufferSize", "Csr2cscEx2")
def by_columns(
    call: Call, m: Int, n: Int, count: Int, values: Pointer, offsets: Pointer, columns: Pointer, new_values: Pointer,
    new_offsets: Pointer, rows: Pointer, kind: ValueType,
    with_values: Annotated[bool, Choice("action", {0: False, 1: True})], base: Base,
    algorithm: Annotated[int, Choice("algorithm", {1: 1})],
) -> Works:  # fmt: skip
    def convert(entries: Entries, outer: Values, inner: Values, kept: Values | None) -> None:
        order = np.argsort(entries.columns, kind="stable")
        outer[...], inner[...] = compressed(entries.columns, n) + base, entries.rows[order] + base
        if kept is not None:
            kept[...] = entries.values[order]

    types = INDEX, INDEX, kind if with_values else INDEX
    source = Sparse(CSR, (m, n), count, (offsets, columns, values if with_values else columns), types, base)
    outer, inner, kept = Sparse(CSC, (m, n), count, (new_offsets, rows, new_values), types, base).arrays()

    def works() -> Works:  # asking for the size does not get this far
        _require_movable(kind)
        yield convert, source.entries(), outer.output, inner.output, kept.output if with_values else None

    return works()


@routine("CreateIdentityPermutation")
def identity(call: Call, count: Int, permutation: Pointer) -> None:
    _require_sizes(count)
    call.compute(lambda target: np.copyto(target, np.arange(len(target))), vector(permutation, INDEX, count).output)


def _reorder(order: Values, *arrays: Values) -> None:
    for array in arrays:
        array[...] = array[order]


@routine(*(f"X{form}sort_bufferSizeExt" for form in ("coo", "csr", "csc")))
def size_for_sorting(call: Call, m: Int, n: Int, count: Int, outer: Pointer, inner: Pointer, size: Out[Size]) -> None:
    _require_sizes(m, n, count)
    size.set(WORK_SPACE)


@routine("XcoosortByRow")
def sort_by_row(
    call: Call, m: Int, n: Int, count: Int, rows: Pointer, columns: Pointer, permutation: Pointer, work: Pointer
) -> None:
    _require_sizes(m, n, count)
    arrays = [vector(address, INDEX, count if m and n else 0).output for address in (rows, columns, permutation)]
    call.compute(lambda major, minor, moved: _reorder(np.lexsort((minor, major)), major, minor, moved), *arrays)


@routine("XcoosortByColumn")
def sort_by_column(
    call: Call, m: Int, n: Int, count: Int, rows: Pointer, columns: Pointer, permutation: Pointer, work: Pointer
) -> None:
    sort_by_row(call, n, m, count, columns, rows, permutation, work)


@routine("Xcsrsort")
def sort_rows(
    call: Call, m: Int, n: Int, count: Int, descriptor: Descriptor, offsets: Pointer, indices: Pointer,
    permutation: Pointer, work: Pointer,
) -> None:  # fmt: skip
    def sort(starts: Values, minor: Values, moved: Values) -> None:
        _reorder(np.lexsort((minor, expanded(starts, count))), minor, moved)

    _require_sizes(m, n, count)
    if m and n and count:
        outputs = vector(indices, INDEX, count).output, vector(permutation, INDEX, count).output
        call.compute(sort, vector(offsets, INDEX, m + 1), *outputs)


@routine("Xcscsort")
def sort_columns(
    call: Call, m: Int, n: Int, count: Int, descriptor: Descriptor, offsets: Pointer, indices: Pointer,
    permutation: Pointer, work: Pointer,
) -> None:  # fmt: skip
    sort_rows(call, n, m, count, descriptor, offsets, indices, permutation, work)


def _require_fit(sparse: SparseVector, dense: Dense) -> None:
    require(sparse.size == dense.array.shape[0], "the vectors differ in size")
    require(sparse.values.dtype == dense.dtype, "the vectors differ in type", Status.NOT_SUPPORTED)
    _require_movable(dense.dtype)


@routine("Gather")
def gather(call: Call, dense: DenseHandle, sparse: VectorHandle) -> None:
    def take(source: Values, indices: Values, values: Values) -> None:
        values[...] = source[inside(indices - sparse.base, len(source)), 0]

    _require_fit(sparse, dense)
    call.compute(take, dense.array, sparse.indices, sparse.values.output)


@routine("Scatter")
def scatter(call: Call, sparse: VectorHandle, dense: DenseHandle) -> None:
    def put(target: Values, indices: Values, values: Values) -> None:
        target[inside(indices - sparse.base, len(target)), 0] = values

    _require_fit(sparse, dense)
    call.compute(put, dense.array.output, sparse.indices, sparse.values)
