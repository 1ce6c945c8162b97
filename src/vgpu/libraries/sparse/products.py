"""Products of sparse and dense matrices."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection
from typing import Annotated

from vgpu.device.status import Status, require
from vgpu.errors import Unsupported
from vgpu.libraries.blas.library import Operation
from vgpu.libraries.calls import Call
from vgpu.libraries.sparse.descriptors import DenseHandle, SparseHandle, ValueType
from vgpu.libraries.sparse.library import OnlyAlgorithm, Works, in_steps
from vgpu.libraries.sparse.matrices import COO, CSC, CSR, Dense, Sparse
from vgpu.maths.elements import Dtype
from vgpu.maths.sparse import multiply_dense, sample_product
from vgpu.server.accepted import Choice, numbers
from vgpu.server.types import Pointer

# Of the two inputs, the output and the arithmetic.
ALIKE = [f"{t} {t} {t} {t}" for t in ("float32", "float64", "complex64", "complex128")]
_HALVES = ["float16 float16 float16 float32", "float16 float16 float32 float32"]
_SHORT = [*_HALVES, "bfloat16 bfloat16 bfloat16 float32", "bfloat16 bfloat16 float32 float32"]
_INTEGERS = ["int8 int8 int32 int32", "int8 int8 float32 float32"]
_REAL_BY_COMPLEX = ["float32 complex64 complex64 complex64", "float64 complex128 complex128 complex128"]
_VECTOR_TYPES = [*ALIKE, *_SHORT, *_INTEGERS, *_REAL_BY_COMPLEX, "float32 float64 float64 float64"]
_MATRIX_TYPES = [*ALIKE, *_SHORT, *_INTEGERS, *_REAL_BY_COMPLEX]

# The formats that each algorithm takes. Those that take none are for formats that we lack.
_ANY, _COMPRESSED = (CSR, CSC, COO), (CSR, CSC)
Formats = tuple[int, ...]
_FOR_VECTORS: dict[int, Formats] = {0: _ANY, 1: (COO,), 2: _COMPRESSED, 3: _COMPRESSED, 4: (COO,), 5: (), 6: ()}
_FOR_MATRICES: dict[int, Formats] = {0: _ANY, **dict.fromkeys((1, 2, 3, 5), (COO,)), 4: _COMPRESSED, 6: _COMPRESSED}
_CSR_ALG3 = 12
_FOR_MATRICES |= {_CSR_ALG3: (CSR,), 13: (), 14: ()}


def require_fit(left: tuple[int, ...], right: tuple[int, ...], result: tuple[int, ...]) -> None:
    require(left[1] == right[0] and result == (left[0], right[1]), "the operands' shapes do not fit together")


def require_types(table: Collection[str], *operands: Sparse | Dense, arithmetic: Dtype) -> None:
    types = " ".join(each.name for each in (*(operand.dtype for operand in operands), arithmetic))
    require(types in table, f"the types {types} do not go together", Status.NOT_SUPPORTED)


def _items(left: Sparse | Dense, right: Sparse | Dense, result: Sparse | Dense) -> range:
    require(left.batch == right.batch == result.batch, "the batches differ in length; a stride of 0 repeats a matrix")
    return range(result.batch)


def _require_conjugable(*pairs: tuple[str, Sparse | Dense]) -> None:
    for operation, operand in pairs:
        require(operation != "C" or operand.dtype.kind == "c", "only a complex matrix has a conjugate transpose")


@in_steps("SpMV_bufferSize", "SpMV", "SpMV_preprocess")
def spmv(
    call: Call, operation: Operation, alpha: Pointer, a: SparseHandle, x: DenseHandle, beta: Pointer, y: DenseHandle,
    kind: ValueType, formats: Annotated[Formats, Choice("algorithm", _FOR_VECTORS)],
) -> Works:  # fmt: skip
    require_fit(a.shape_under(operation), x.array.shape, y.array.shape)
    require(a.form in formats, "the algorithm is for another format")
    require_types(_VECTOR_TYPES, a, x, y, arithmetic=kind)
    _require_conjugable((operation, a))
    scale, kept = call.scalar(alpha, kind), call.scalar(beta, kind)
    return [(multiply_dense, operation, scale, a.entries(), x.array, kept, y.array.output.used_with(kept))]


@in_steps("SpMM_bufferSize", "SpMM", "SpMM_preprocess")
def spmm(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: DenseHandle, beta: Pointer,
    c: DenseHandle, kind: ValueType, algorithm: Annotated[int, Choice("algorithm", numbers(_FOR_MATRICES))],
) -> Works:  # fmt: skip
    require_fit(a.shape_under(ta), b.array.under(tb).shape, c.array.shape)
    require(a.form in _FOR_MATRICES[algorithm], "the algorithm is for another format")
    _require_conjugable((ta, a), (tb, b))
    require_types(_MATRIX_TYPES, a, b, c, arithmetic=kind)
    offered = algorithm != _CSR_ALG3 or (ta == "N" and tb != "C")
    require(offered, "this algorithm neither transposes A nor conjugates B", Status.NOT_SUPPORTED)
    scale, kept = call.scalar(alpha, kind), call.scalar(beta, kind)
    c = dataclasses.replace(c, array=c.array.used_with(kept))
    return [
        (multiply_dense, ta, scale, a.item(index).entries(), b.item(index).under(tb), kept, c.item(index).output)
        for index in _items(a, b, c)
    ]


@in_steps("SDDMM_bufferSize", "SDDMM", "SDDMM_preprocess")
def sddmm(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: DenseHandle, b: DenseHandle, beta: Pointer,
    c: SparseHandle, kind: ValueType, algorithm: OnlyAlgorithm,
) -> Works:  # fmt: skip
    require_fit(a.array.under(ta).shape, b.array.under(tb).shape, c.shape)
    require(c.form == CSR, "the result must be in the format CSR", Status.NOT_SUPPORTED)
    _require_conjugable((ta, a), (tb, b))
    require_types(ALIKE + _HALVES, a, b, c, arithmetic=kind)
    if "C" in (ta, tb):
        raise Unsupported("a conjugate transpose is not supported: a card accepts it, but computes something else")
    scale, kept = call.scalar(alpha, kind), call.scalar(beta, kind)
    items = [(a.item(index), b.item(index), c.item(index)) for index in _items(a, b, c)]
    return [
        (sample_product, scale, left.under(ta), right.under(tb), kept, result.entries(written=True))
        for left, right, result in items
    ]
