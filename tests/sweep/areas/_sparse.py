"""cuSPARSE's handle and operands, for its areas."""

from functools import cache

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, dtype_named, work
from sweep.calling import Device, Library, made, must, numbers, rng

sparse = Library("libcusparse.so.12")
FORMS = ["Csr", "Csc", "Coo"]
FLOATS = ["f4", "f8", "c8", "c16"]
TYPES = [*FLOATS, "f2", "bf16", "i1"]
INDEX_TYPES = {"i4": 2, "i8": 3, "u2": 1}
BY_COLUMNS, BY_ROWS = 1, 2


@cache
def handle():
    return made(sparse.cusparseCreate)


def values_of(t, *shape):
    return (numbers("f4", *shape) * 2).astype(t) if t[0] == "i" else numbers(dtype_named(t), *shape)


def scattered(t, rows, columns):
    """About half of its places, and all of its diagonal, hold an entry."""
    values = values_of(t, rows, columns) * (rng.random((rows, columns)) < 0.5).astype(dtype_named(t))
    np.fill_diagonal(values, 2)
    return values


def scalar(value, t):
    return np.array(value if t[0] == "c" else np.real(value)).astype(dtype_named(t))


class Described:
    descriptor = None

    @property
    def _as_parameter_(self):
        return np.ctypeslib.as_ctypes_type("u8")(self.descriptor)


def compress(values, form, base=0, index="i4"):
    """The offsets (or rows), the other indices and the values."""
    source = values.T if form == "Csc" else values
    major, minor = np.nonzero(source != 0)
    outer = major if form == "Coo" else np.searchsorted(major, np.arange(len(source) + 1))
    return (outer + base).astype(index), (minor + base).astype(index), source[major, minor]


class Sparse(Described):
    def __init__(self, values, t, form="Csr", base=0, index="i4", arrays=None):
        arrays = arrays or compress(values, form, base, index)
        self.count, self.arrays = arrays[1].shape[-1], [Device(each) for each in arrays]
        types = *[INDEX_TYPES[index]] * (1 if form == "Coo" else 2), base, CUDA_TYPES[t]
        arguments = *values.shape, self.count, *self.arrays, *types
        self.descriptor = made(sparse[f"cusparseCreate{form}"], *arguments, destroy=sparse.cusparseDestroySpMat)

    def get(self):
        return self.arrays[2].get()


class Dense(Described):
    """A vector, a matrix, or a batch of matrices."""

    def __init__(self, values, t, order=BY_COLUMNS):
        if values.ndim == 1:
            self.data, kind, arguments = Device(values), "DnVec", (len(values),)
        else:
            stored = values.swapaxes(-1, -2) if order == BY_COLUMNS else values
            self.data = Device(np.concatenate([stored, np.ones((*stored.shape[:-1], 1), stored.dtype)], -1))
            kind, arguments = "DnMat", (*values.shape[-2:], stored.shape[-1] + 1)
        create, destroy = sparse[f"cusparseCreate{kind}"], sparse[f"cusparseDestroy{kind}"]
        self.descriptor = made(create, *arguments, self.data, CUDA_TYPES[t], order, destroy=destroy)
        if values.ndim == 3:
            must(sparse.cusparseDnMatSetStridedBatch(self, len(values), self.data.array[0].size))

    def get(self):
        return self.data.get()


def state(name):
    return made(sparse[f"cusparse{name}_createDescr"], destroy=sparse[f"cusparse{name}_destroyDescr"])


def matrix_description(base=0, kind=0):
    result = made(sparse.cusparseCreateMatDescr, destroy=sparse.cusparseDestroyMatDescr)
    must(sparse.cusparseSetMatIndexBase(result, base) or sparse.cusparseSetMatType(result, kind))
    return result


def size_status(name, *arguments):
    return sparse[f"cusparse{name}"](handle(), *arguments, np.zeros((), "u8"))


def with_work(name, *arguments):
    return sparse[f"cusparse{name}"](handle(), *arguments, work())
