"""Triangular solves. As on a card, they use the values that the matrix had when it was analysed or last updated."""

from __future__ import annotations

from typing import Annotated

from vgpu.device.status import Status, require
from vgpu.libraries.blas.library import Operation
from vgpu.libraries.calls import Call
from vgpu.libraries.operands import vector
from vgpu.libraries.sparse.descriptors import DIAGONAL, FILL_MODE, DenseHandle, SparseHandle, ValueType
from vgpu.libraries.sparse.library import WORK_SPACE, OnlyAlgorithm, cusparse, declare_destroy, routine
from vgpu.libraries.sparse.matrices import CSC, Dense, Sparse
from vgpu.libraries.sparse.products import ALIKE, require_fit, require_types
from vgpu.maths.elements import Values
from vgpu.maths.sparse import Entries, solved_triangle
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, Size, handle


class Triangle:
    """Made by the analysis. Its `entries` follow in stream order."""

    entries: Entries

    def __init__(self, thread: Thread, a: Sparse) -> None:
        self.upper, self.unit = bool(FILL_MODE(thread, a.attributes[0])), bool(DIAGONAL(thread, a.attributes[1]))
        self.dtype, self.size, self.count = a.dtype, a.shape[0], a.count

    def keep(self, entries: Entries) -> None:
        self.entries = entries._replace(values=entries.values.copy())

    def update(self, diagonal: bool, values: Values) -> None:
        _, rows, columns, kept = self.entries
        changed = rows == columns if diagonal else slice(None)
        kept[changed] = values[rows[changed]] if diagonal else values

    def solve(self, operation: str, scale: Values, right: Values, target: Values) -> None:
        target[...] = solved_triangle(self.entries, self.upper, self.unit, operation, scale * right)


class Analysis:
    triangle: Triangle | None = None

    def done(self) -> Triangle:
        require(self.triangle, "the matrix has not been analysed", Status.NOT_INITIALIZED)
        assert self.triangle
        return self.triangle


_analyses: Handles[Analysis] = Handles("descriptor of a triangular solve")
AnalysisHandle = Annotated[Analysis, handle(_analyses.find)]
declare_destroy(_analyses, "SpSV_destroyDescr", "SpSM_destroyDescr")


@cusparse.entry("cusparseSpSV_createDescr", "cusparseSpSM_createDescr")
def create(thread: Thread, created: Out[Pointer]) -> None:
    created.set(_analyses.add(thread, Analysis()))


def _check_triangle(a: Sparse) -> None:
    require(a.form != CSC, "the matrix must be in the format CSR or COO", Status.NOT_SUPPORTED)
    require(a.shape[0] == a.shape[1], "the matrix is not square")
    require(a.dtype.kind in "fc" and a.dtype.itemsize >= 4, f"{a.dtype} is not taken", Status.NOT_SUPPORTED)


def _check(tb: str, a: Sparse, b: Dense, c: Dense) -> None:
    """The other types are not looked at until the solve."""
    _check_triangle(a)
    require(tb != "C", "the right sides cannot be conjugated", Status.NOT_SUPPORTED)
    require_fit(a.shape, c.array.shape, b.array.under(tb).shape)
    require(a.dtype == b.dtype, "the matrix and the right sides differ in type", Status.NOT_SUPPORTED)


def _analyse(call: Call, a: Sparse, analysis: Analysis) -> None:
    analysis.triangle = Triangle(call.thread, a)
    call.compute(analysis.triangle.keep, a.entries())


@routine("SpSM_bufferSize")
def size_for_matrix(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: DenseHandle, c: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle, size: Out[Size],
) -> None:  # fmt: skip
    _check(tb, a, b, c)
    size.set(WORK_SPACE)


@routine("SpSM_analysis")
def analyse_for_matrix(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: DenseHandle, c: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle, work: Pointer,
) -> None:  # fmt: skip
    _check(tb, a, b, c)
    _analyse(call, a, analysis)


@routine("SpSM_solve")
def solve_for_matrix(
    call: Call, ta: Operation, tb: Operation, alpha: Pointer, a: SparseHandle, b: DenseHandle, c: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle,
) -> None:  # fmt: skip
    _check(tb, a, b, c)
    require_types(ALIKE, a, b, c, arithmetic=kind)
    require(analysis.done().size == a.shape[0], "another matrix was analysed")
    call.compute(analysis.done().solve, ta, call.scalar(alpha, kind), b.array.under(tb), c.array.output)


@routine("SpSV_bufferSize")
def size_for_vector(
    call: Call, operation: Operation, alpha: Pointer, a: SparseHandle, x: DenseHandle, y: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle, size: Out[Size],
) -> None:  # fmt: skip
    _check_triangle(a)
    size.set(WORK_SPACE)


@routine("SpSV_analysis")
def analyse_for_vector(
    call: Call, operation: Operation, alpha: Pointer, a: SparseHandle, x: DenseHandle, y: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle, work: Pointer,
) -> None:  # fmt: skip
    _check_triangle(a)
    _analyse(call, a, analysis)


@routine("SpSV_solve")
def solve_for_vector(
    call: Call, operation: Operation, alpha: Pointer, a: SparseHandle, x: DenseHandle, y: DenseHandle,
    kind: ValueType, algorithm: OnlyAlgorithm, analysis: AnalysisHandle,
) -> None:  # fmt: skip
    solve_for_matrix(call, operation, "N", alpha, a, x, y, kind, algorithm, analysis)


@routine("SpSV_updateMatrix", "SpSM_updateMatrix")
def update(
    call: Call, analysis: AnalysisHandle, values: Pointer,
    diagonal: Annotated[bool, Choice("part to update", {0: False, 1: True})],
) -> None:  # fmt: skip
    triangle = analysis.done()
    call.compute(
        triangle.update, diagonal, vector(values, triangle.dtype, triangle.size if diagonal else triangle.count)
    )
