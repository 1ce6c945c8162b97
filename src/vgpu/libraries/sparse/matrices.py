"""Sparse and dense operands, as descriptors hold them and as computations see them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from vgpu.device.status import DeviceError, Status, require
from vgpu.libraries.operands import Array, Built, vector
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.sparse import Entries

CSR, CSC, COO = 1, 2, 3
BY_COLUMNS, BY_ROWS = 1, 2
INDEX = np.dtype("i4")


def inside(indices: Values, limit: int) -> Values:
    if indices.size and not 0 <= indices.min() <= indices.max() < limit:
        raise DeviceError(Status.ILLEGAL_ADDRESS, f"an index is outside 0 to {limit - 1}")
    return indices


def expanded(offsets: Values, count: int) -> Values:
    """From where each row starts to the row of each entry."""
    lengths = np.diff(offsets.astype("i8"))
    if (lengths < 0).any() or lengths.sum() != count:
        raise DeviceError(Status.ILLEGAL_ADDRESS, f"the offsets do not rise through the matrix's {count} entries")
    return np.repeat(np.arange(len(lengths)), lengths)


def compressed(indices: Values, length: int) -> Values:
    return np.concatenate([[0], np.cumsum(np.bincount(inside(indices, length), minlength=length))])


def _entries(form: int, shape: tuple[int, int], base: int, outer: Values, inner: Values, values: Values) -> Entries:
    major = outer.astype("i8") - base if form == COO else expanded(outer, len(inner))
    minor = inner.astype("i8") - base
    rows, columns = (minor, major) if form == CSC else (major, minor)
    return Entries(shape, inside(rows, shape[0]), inside(columns, shape[1]), values)


@dataclass
class Sparse:
    """`addresses`, `types` and `strides` are of the offsets (or COO's rows), the other indices, and the values."""

    form: int
    shape: tuple[int, int]
    count: int
    addresses: tuple[int, ...]
    types: tuple[Dtype, ...]
    base: int
    batch: int = 1
    strides: tuple[int, ...] = (0, 0, 0)
    attributes: tuple[int, ...] = (0, 0)  # for triangular solves: the fill mode and the type of diagonal

    def __post_init__(self) -> None:
        require(min(*self.shape, self.count) >= 0, "a size is negative")

    @property
    def dtype(self) -> Dtype:
        return self.types[2]

    @property
    def lengths(self) -> tuple[int, int, int]:
        rows, columns = self.shape
        outer = {COO: self.count, CSR: rows + 1, CSC: columns + 1}[self.form]
        return outer, self.count, self.count

    def arrays(self) -> list[Array]:
        return [vector(*each) for each in zip(self.addresses, self.types, self.lengths, strict=True)]

    def entries(self, written: bool = False) -> Built:
        outer, inner, values = self.arrays()
        return Built(_entries, (self.form, self.shape, self.base, outer, inner, values._replace(written=written)))

    def shape_under(self, operation: str) -> tuple[int, ...]:
        return self.shape if operation == "N" else self.shape[::-1]

    def item(self, index: int) -> Sparse:
        """A matrix of the batch."""
        arrays = zip(self.addresses, self.types, self.strides, strict=True)
        return replace(self, addresses=tuple(at + index * step * t.itemsize for at, t, step in arrays))


@dataclass
class Dense:
    """A vector is a matrix of one column."""

    array: Array
    order: int = BY_COLUMNS
    batch: int = 1
    stride: int = 0

    @property
    def dtype(self) -> Dtype:
        return self.array.dtype

    def item(self, index: int) -> Array:
        return self.array._replace(address=self.array.address + index * self.stride * self.dtype.itemsize)


@dataclass
class SparseVector:
    size: int
    base: int
    indices: Array
    values: Array
