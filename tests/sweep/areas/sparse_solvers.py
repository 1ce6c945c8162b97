"""cuSPARSE's tridiagonal solvers and incomplete LU, and its calls that drop small entries."""

import ctypes

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, answers, integers, outcome
from sweep.areas._solver import LETTERS, PADS, REAL, Matrix, general, hermitian
from sweep.areas._sparse import FLOATS, compress, handle, matrix_description, scattered, size_status, sparse, with_work
from sweep.calling import Device, after_case, made, must
from sweep.cases import sweep

ROWS = [5, 3, 2, 1, 0, -1]
CONTENTS = [None, "needs pivots", "corners", "singular"]


def diagonals(t, length, m, content):
    """For systems of m rows that start every `length` elements."""
    lower, middle, upper = general(t, 3, 3, max(length, 5))
    middle += 6
    if content != "corners":
        lower[:, 0] = upper[:, max(m, 1) - 1] = 0
    if content in ("needs pivots", "singular"):
        middle[:, 0] = 0
    if content == "singular":
        upper[:, 0] = 0
    return [Device(each) for each in (lower, middle, upper)]


def finite_or_not(status, values):
    return status or (values.get() if np.isfinite(values.get()).all() else "not finite")


@sweep(
    "name t",
    "name m",
    "name n",
    "name pad",
    "name content",
    name=["gtsv2", "gtsv2_nopivot"],
    t=FLOATS,
    m=ROWS,
    n=[2, 1, 0, -1],
    pad=PADS,
    content=CONTENTS,
)
def tridiagonal(name, t, m, n, pad, content):
    b, name = Matrix(general(t, m, n), pad), LETTERS[t] + name
    arguments = m, n, *diagonals(t, m, m, content), *b
    return size_status(f"{name}_bufferSizeExt", *arguments), finite_or_not(with_work(name, *arguments), b)


@sweep(t=FLOATS, m=ROWS, batch=[3, 1, 0, -1], stride=[6, 5, 4], content=CONTENTS)
def tridiagonal_batch(t, m, batch, stride, content):
    x, name = Device(general(t, 3, 6)), f"{LETTERS[t]}gtsv2StridedBatch"
    arguments = m, *diagonals(t, stride, m, content), x, batch, stride
    return size_status(f"{name}_bufferSizeExt", *arguments), finite_or_not(with_work(name, *arguments), x)


def with_pointer_mode(on_device, call, *arguments, after=()):
    """For a call with one integer as its result."""
    result = Device(integers(77)) if on_device else integers(77)
    must(sparse.cusparseSetPointerMode(handle(), on_device))
    status = call(handle(), *arguments, result, *after)
    must(sparse.cusparseSetPointerMode(handle(), 0))
    return status, result.get() if on_device else result


@sweep(
    "t content",
    "content base",
    "content on_device",
    t=FLOATS,
    content=[None, "missing", "zero", "cancels"],
    base=[0, 1],
    kind=[0, 1],
    m=[6, 0, -1],
    policy=[0, 1, 2],
    on_device=[0, 1],
    analysed=[True, False],
)
def incomplete_lu(t, content, base, kind, m, policy, on_device, analysed):
    whole = hermitian(t, 6) * (scattered("f4", 6, 6) != 0)
    if content == "cancels":
        whole[:2, :2] = 1
    whole[2, 2] = {"missing": 0, "zero": 99}.get(content, 5)
    offsets, columns, values = compress(whole, "Csr", base)
    values, name = Device(np.where(values == 99, 0, values)), f"{LETTERS[t]}csrilu02"
    info = made(sparse.cusparseCreateCsrilu02Info, destroy=sparse.cusparseDestroyCsrilu02Info)
    arguments = m, len(columns), matrix_description(base, kind), values, Device(offsets), Device(columns), info
    results = [size_status(f"{name}_bufferSize", *arguments)]
    for step in [f"{name}_analysis"] * analysed + [name]:
        results += [with_work(step, *arguments, policy)]
        results += [with_pointer_mode(on_device, sparse.cusparseXcsrilu02_zeroPivot, info)]
    return *results, None if content else values.get()


def by_value(t, number):
    if t[0] == "f":
        return np.dtype(t).type(np.real(number))
    part = np.ctypeslib.as_ctypes_type(REAL[t])
    return type("Complex", (ctypes.Structure,), {"_fields_": [("x", part), ("y", part)]})(number.real, number.imag)


@sweep(
    "t tolerance",
    "t content",
    t=FLOATS,
    tolerance=[0, 1, 100],
    content=["0", "nan", "-1"],
    base=[0, 1],
    kind=[0, 1],
    m=[5, 0, -1],
    on_device=[0, 1],
)
def compressing(t, tolerance, content, base, kind, m, on_device):
    offsets, columns, values = compress(scattered(t, 5, 6), "Csr", base)
    values = np.where(values.real < 0, -values, values)
    values[[1, 4]], values[2] = float(content), 1
    offsets, columns, values = map(Device, (offsets, columns, values))
    described, counts, limit = matrix_description(base, kind), Device(np.full(5, 77, "i4")), by_value(t, tolerance)
    count = sparse[f"cusparse{LETTERS[t]}nnz_compress"]
    status, total = with_pointer_mode(on_device, count, m, described, values, offsets, counts, after=[limit])
    outputs = Device(np.full(30, 7, t)), Device(np.full(30, 77, "i4")), Device(np.full(6, 77, "i4"))
    if status:
        counts = Device(np.zeros(5, "i4"))
    source = m, 6, described, values, columns, offsets, len(values.array), counts
    second = sparse[f"cusparse{LETTERS[t]}csr2csr_compress"](handle(), *source, *outputs, limit)
    return status or (total, counts.get()), outcome(second, *outputs * (not status))


@sweep(t=FLOATS)
def negative_tolerance(t):
    arguments = 1, matrix_description(), Device(np.ones(1, t)), Device(integers(0, 1)), Device(integers(7)), integers(7)
    return sparse[f"cusparse{LETTERS[t]}nnz_compress"](handle(), *arguments, by_value(t, -1))


@sweep(const=["", "Const"], base=[1, 0])
def vector_descriptor(const, base):
    vector = made(sparse[f"cusparseCreate{const}SpVec"], 9, 3, 256, 512, 2, base, CUDA_TYPES["f8"])
    after_case.callback(sparse.cusparseDestroySpVec, vector)
    return (
        answers(sparse[f"cusparse{const}SpVecGet"], vector, kinds="i8 i8 u8 u8 i4 i4 i4"),
        answers(sparse.cusparseSpVecGetIndexBase, vector, kinds="i4"),
        sparse.cusparseSpVecSetValues(vector, 1024),
        answers(sparse[f"cusparse{const}SpVecGetValues"], vector, kinds="u8"),
    )
