"""Drops the entries of a CSR matrix whose magnitudes are not above a tolerance."""

from __future__ import annotations

import ctypes

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.calls import Call
from vgpu.libraries.operands import vector
from vgpu.libraries.sparse.descriptors import Descriptor
from vgpu.libraries.sparse.library import routine
from vgpu.libraries.sparse.matrices import INDEX, compressed, expanded
from vgpu.libraries.sparse.merging import rows_of
from vgpu.maths.elements import Values
from vgpu.maths.sparse import Entries
from vgpu.server.types import Double, Float, Int, Pointer


class ComplexFloat(ctypes.Structure):
    _fields_ = (("real", ctypes.c_float), ("imaginary", ctypes.c_float))


class ComplexDouble(ctypes.Structure):
    _fields_ = (("real", ctypes.c_double), ("imaginary", ctypes.c_double))


def _last(call: Call, offsets: int, m: int) -> int:
    """These calls are not told how many entries there are, so they wait to see."""
    ends: list[int] = []
    call.compute(lambda starts: ends.append(int(starts[-1])), vector(offsets, INDEX, m + 1), wait=True)
    return ends[0]


def _declare(letter: str, tolerance_type: object) -> None:
    """Of a complex tolerance, only the real part counts."""

    def count(
        call: Call, m: Int, described: Descriptor, values: Pointer, offsets: Pointer, counts: Pointer, total: Pointer,
        tolerance: Double,
    ) -> None:  # fmt: skip
        def run(starts: Values, given: Values, by_row: Values, result: Values) -> None:
            by_row[...] = np.bincount(expanded(starts, len(given))[abs(given) > tolerance.real], minlength=m)
            result[...] = by_row.sum()

        base = rows_of((m, m), call.dtype, described, 0).base
        require(tolerance.real >= 0, "the tolerance is negative")
        if m:
            source = vector(offsets, INDEX, m + 1), call.vector(values, _last(call, offsets, m) - base, 1)
            call.compute(run, *source, vector(counts, INDEX, m).output, call.result(total, INDEX))

    def compress(
        call: Call, m: Int, n: Int, described: Descriptor, values: Pointer, columns: Pointer, offsets: Pointer,
        entries: Int, counts: Pointer, new_values: Pointer, new_columns: Pointer, new_offsets: Pointer,
        tolerance: Double,
    ) -> None:  # fmt: skip
        def write_offsets(source: Entries, by_row: Values, starts: Values) -> None:
            rows = source.rows[abs(source.values) > tolerance.real]
            require((np.bincount(rows, minlength=m) == by_row).all(), "the counts are not those of nnz_compress")
            starts[...] = compressed(rows, m) + a.base

        def write_entries(source: Entries, target_columns: Values, target_values: Values) -> None:
            kept = abs(source.values) > tolerance.real
            target_columns[...], target_values[...] = source.columns[kept] + a.base, source.values[kept]

        a = rows_of((m, n), call.dtype, described, entries, offsets, columns, values)
        require(tolerance.real >= 0, "the tolerance is negative")
        if m:
            call.compute(write_offsets, a.entries(), vector(counts, INDEX, m), vector(new_offsets, INDEX, m + 1).output)
            total = _last(call, new_offsets, m) - a.base
            targets = vector(new_columns, INDEX, total).output, call.vector(new_values, total, 1).output
            call.compute(write_entries, a.entries(), *targets)

    count.__annotations__["tolerance"] = compress.__annotations__["tolerance"] = tolerance_type
    routine({f"{letter}nnz_compress": letter})(count)
    routine({f"{letter}csr2csr_compress": letter})(compress)


_declare("S", Float)
_declare("D", Double)
_declare("C", ComplexFloat)
_declare("Z", ComplexDouble)
