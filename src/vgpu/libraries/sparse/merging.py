"""Sums and products of two sparse matrices, whose results have a pattern of their own."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from vgpu.device.status import LibraryError, Status, require
from vgpu.libraries.blas.library import Operation
from vgpu.libraries.calls import Call, declare_work_size, each
from vgpu.libraries.operands import Built, vector
from vgpu.libraries.sparse.descriptors import Descriptor, SparseHandle, ValueType
from vgpu.libraries.sparse.library import (
    MATRIX_TYPE_NOT_SUPPORTED,
    WORK_SPACE,
    cusparse,
    declare_destroy,
    routine,
)
from vgpu.libraries.sparse.matrices import CSR, INDEX, Sparse, compressed
from vgpu.libraries.sparse.products import ALIKE, require_fit, require_types
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.sparse import Entries, offsets_of_sum, product_of, sum_of
from vgpu.server.accepted import Choice, numbers
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Float, Int, Long, Out, Pointer, Ref, Size, handle

_TYPES = ALIKE + [f"{t} {t} {t} {t}" for t in ("float16", "bfloat16")]
Algorithm = Annotated[int, Choice("algorithm", numbers(range(6)))]
_FOR_REUSE = 1, 2  # the algorithms of cusparseSpGEMMreuse


class Product:
    result: Entries | None = None
    terms = 0
    adds = False  # C came with the pattern of the result


_products: Handles[Product] = Handles("descriptor of a product")
ProductHandle = Annotated[Product, handle(_products.find)]
declare_destroy(_products, "SpGEMM_destroyDescr")


@cusparse.entry
def cusparseSpGEMM_createDescr(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_products.add(thread, Product()))


@cusparse.entry
def cusparseSpGEMM_getNumProducts(thread: Thread, product: ProductHandle, count: Out[Long]) -> None:
    count.set(product.terms)


def _check(ta: str, tb: str, a: Sparse, b: Sparse, c: Sparse, kind: Dtype) -> None:
    plain = ta == tb == "N" and a.form == b.form == c.form == CSR
    require(plain, "SpGEMM takes CSR matrices that are not transposed", Status.NOT_SUPPORTED)
    require_fit(a.shape, b.shape, c.shape)
    require_types(_TYPES, a, b, c, arithmetic=kind)


@routine("SpGEMM_workEstimation")
def estimate_work(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: SparseHandle, beta: Pointer,
    c: SparseHandle, kind: ValueType, algorithm: Algorithm, product: ProductHandle, size: Out[Size], work: Pointer,
) -> None:  # fmt: skip
    def count(left: Entries, right: Entries) -> None:
        product.terms = int(np.bincount(right.rows, minlength=right.shape[0])[left.columns].sum())

    _check(ta, tb, a, b, c, kind)
    if work:
        call.compute(count, a.entries(), b.entries(), wait=True)
    else:
        size.set(WORK_SPACE)


@routine("SpGEMM_estimateMemory")
def estimate_memory(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: SparseHandle, beta: Pointer,
    c: SparseHandle, kind: ValueType, algorithm: Algorithm, product: ProductHandle, fraction: Float, size: Out[Size],
    work: Pointer, next_size: Ref[Size],
) -> None:  # fmt: skip
    _check(ta, tb, a, b, c, kind)
    (next_size if work else size).set(WORK_SPACE)


@routine("SpGEMM_compute")
def multiply(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: SparseHandle, beta: Pointer,
    c: SparseHandle, kind: ValueType, algorithm: Algorithm, product: ProductHandle, size: Out[Size], work: Pointer,
) -> None:  # fmt: skip
    def run(scale: Values, left: Entries, right: Entries) -> None:
        product.result = product_of(scale, left, right)
        product.adds = c.count == len(product.result.rows)
        c.count = len(product.result.rows)

    _check(ta, tb, a, b, c, kind)
    require(algorithm not in _FOR_REUSE, "the algorithm is for cusparseSpGEMMreuse", Status.UNKNOWN)
    if work:
        call.compute(run, call.scalar(alpha, kind), a.entries(), b.entries(), wait=True)
    else:
        size.set(WORK_SPACE)


@routine("SpGEMM_copy")
def copy(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: SparseHandle, beta: Pointer,
    c: SparseHandle, kind: ValueType, algorithm: Algorithm, product: ProductHandle,
) -> None:  # fmt: skip
    def write(
        result: Entries, adds: bool, base: int, kept: Values, offsets: Values, columns: Values, values: Values
    ) -> None:
        offsets[...], columns[...] = compressed(result.rows, result.shape[0]) + base, result.columns + base
        values[...] = result.values + kept * values if adds and kept != 0 else result.values

    require(
        product.result and len(product.result.rows) == c.count, "cusparseSpGEMM_compute has not run for this result"
    )
    outputs = (array.output for array in c.arrays())
    call.compute(write, product.result, product.adds, c.base, call.scalar(beta, kind), *outputs)


def rows_of(shape: tuple[int, int], dtype: Dtype, described: dict[str, int], count: int, *addresses: int) -> Sparse:
    """A matrix as the calls from before the generic API take it."""
    if described["Type"]:
        raise LibraryError(MATRIX_TYPE_NOT_SUPPORTED, "only general matrices are taken")
    return Sparse(CSR, shape, count, addresses, (INDEX, INDEX, dtype), described["IndexBase"])


def _as_stored(entries: Entries, base: int) -> Entries:
    """A card merges the columns' numbers as they are, even if the matrices count from different bases."""
    return entries._replace(shape=(entries.shape[0], entries.shape[1] + 1), columns=entries.columns + base)


def _term(matrix: Sparse) -> Built:
    return Built(_as_stored, (matrix.entries(), matrix.base))


@routine("Xcsrgeam2Nnz")
def sum_size(
    call: Call, m: Int, n: Int, a: Descriptor, a_count: Int, a_offsets: Pointer, a_columns: Pointer,
    b: Descriptor, b_count: Int, b_offsets: Pointer, b_columns: Pointer, c: Descriptor, c_offsets: Pointer,
    total: Pointer, work: Pointer,
) -> None:  # fmt: skip
    def count(base: int, left: Entries, right: Entries, offsets: Values, result: Values) -> None:
        starts = offsets_of_sum(left, right)
        offsets[...], result[...] = starts + base, starts[-1]

    # There are no values yet, and the columns stand in for them.
    left = rows_of((m, n), INDEX, a, a_count, a_offsets, a_columns, a_columns)
    right = rows_of((m, n), INDEX, b, b_count, b_offsets, b_columns, b_columns)
    outputs = vector(c_offsets, INDEX, m + 1).output, call.result(total, INDEX)
    if m and n:  # otherwise a card does not even write the total
        call.compute(count, c["IndexBase"], _term(left), _term(right), *outputs)


@routine(each("csrgeam2"))
def add(
    call: Call, m: Int, n: Int, alpha: Pointer, a: Descriptor, a_count: Int, a_values: Pointer, a_offsets: Pointer,
    a_columns: Pointer, beta: Pointer, b: Descriptor, b_count: Int, b_values: Pointer, b_offsets: Pointer,
    b_columns: Pointer, c: Descriptor, c_values: Pointer, c_offsets: Pointer, c_columns: Pointer, work: Pointer,
) -> None:  # fmt: skip
    """It waits, since only the sum tells how much of C it writes."""
    sums: list[Entries] = []

    def combine(first_scale: Values, first: Entries, second_scale: Values, second: Entries) -> None:
        sums.append(sum_of(first_scale, first, second_scale, second))

    left = rows_of((m, n), call.dtype, a, a_count, a_offsets, a_columns, a_values)
    right = rows_of((m, n), call.dtype, b, b_count, b_offsets, b_columns, b_values)
    if not m or not n:
        return
    call.compute(combine, call.scalar(alpha), _term(left), call.scalar(beta), _term(right), wait=True)
    _, columns, values = rows_of((m, n), call.dtype, c, len(sums[0].rows), c_offsets, c_columns, c_values).arrays()
    call.compute(np.copyto, columns.output, sums[0].columns)
    call.compute(np.copyto, values.output, sums[0].values)


declare_work_size(cusparse, [f"cusparse{name}_bufferSizeExt" for name in each("csrgeam2")], 18, WORK_SPACE)
