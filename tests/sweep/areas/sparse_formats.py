"""cuSPARSE's descriptors, conversions and sorting."""

import ctypes

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, answers, attempt, integers, outcome, stream_round_trip, work
from sweep.areas._sparse import (
    FORMS,
    INDEX_TYPES,
    TYPES,
    Dense,
    Sparse,
    compress,
    handle,
    matrix_description,
    scattered,
    size_status,
    sparse,
    values_of,
    with_work,
)  # fmt: skip
from sweep.calling import Device, made, must
from sweep.cases import around, sweep

KINDS = [0, 1, 2, 3, 4, 5, 8, 10, 14, -1, 9999]
BASES = around(range(2))
CONSTNESS = ["", "Const"]


@sweep(mode=around(range(2)))
def library(mode):
    own = made(sparse.cusparseCreate)
    streams = stream_round_trip(sparse.cusparseSetStream, sparse.cusparseGetStream, own)
    modes = sparse.cusparseSetPointerMode(own, mode), answers(sparse.cusparseGetPointerMode, own, kinds="i4")
    return *streams, *modes, sparse.cusparseDestroy(own)


@sweep(which=[0, 3, -1])
def version(which):
    major = answers(sparse.cusparseGetVersion, handle(), kinds="i4")[1] // 1000
    return answers(sparse.cusparseGetProperty, which, kinds="i4"), major


@sweep("call status", call=["Name", "String"], status=range(13))
def error_text(call, status):
    return 0, sparse.function(f"cusparseGetError{call}", ctypes.c_char_p)(status)


def relative(answer, places):
    """Addresses become distances from the work space."""
    if isinstance(answer, int):
        return answer
    return [int(each) and int(each) - work() if index in places else each for index, each in enumerate(answer)]


SIZES = {"3x4 5": (3, 4, 5), "full": (3, 4, 12), "overfull": (3, 4, 13), "no entries": (3, 4, 0), "0x4": (0, 4, 0)}
SIZES |= {"-1x4": (-1, 4, 0), "3x-1": (3, -1, 0), "-1 entries": (3, 4, -1), "2**31 rows": (1 << 31, 4, 5)}


@sweep(
    "form const", "form sizes", "form base", "form index inner", "form null sizes", form=FORMS, const=CONSTNESS,
    sizes=SIZES, base=BASES, index=[2, 3, 1, 0, 4], inner=[2, 3], kind=KINDS, null=[None, 0, 1, 2],
)  # fmt: skip
def create_sparse(form, const, sizes, base, index, inner, kind, null):
    pointers = [0 if each == null else work() + 256 * (each + 1) for each in range(3)]
    types = (index,) if form == "Coo" else (index, inner)
    status, a = attempt(sparse[f"cusparseCreate{const}{form}"], *sizes, *pointers, *types, base, kind)
    return status or (
        relative(
            answers(sparse[f"cusparse{const}{form}Get"], a, kinds="i8 " * 6 + "i4 " * (len(types) + 2)), (4, 5, 6)
        ),
        answers(sparse.cusparseSpMatGetSize, a, kinds="i8 i8 i8"),
        answers(sparse.cusparseSpMatGetFormat, a, kinds="i4"),
        answers(sparse.cusparseSpMatGetIndexBase, a, kinds="i4"),
        relative(answers(sparse[f"cusparse{const}SpMatGetValues"], a, kinds="i8"), [1]),
        sparse.cusparseDestroySpMat(a),
    )


@sweep("form call", "form null", form=FORMS, call=FORMS, null=[None, 0, 2])
def set_pointers(form, call, null):
    a, pointers = Sparse(scattered("f4", 3, 4), "f4", form), [0 if each == null else work() + 256 for each in range(3)]
    got = answers(sparse[f"cusparse{call}Get"], a, kinds="i8 " * 6 + "i4 " * 4)
    statuses = sparse[f"cusparse{call}SetPointers"](a, *pointers), sparse.cusparseSpMatSetValues(a, pointers[2])
    return *statuses, got if isinstance(got, int) else 0


@sweep("attribute value", attribute=around(range(2)), value=[1, 0, 2, -1], size=[4, 0, 8])
def sparse_attribute(attribute, value, size):
    a, got = Sparse(scattered("f4", 3, 3), "f4"), np.full(2, 77, "i4")
    status = sparse.cusparseSpMatSetAttribute(a, attribute, integers(value, 0), size)
    return status, sparse.cusparseSpMatGetAttribute(a, attribute, got, size), got


@sweep(
    "call count",
    "call stride",
    "call form",
    call=["Csr", "Coo", "DnMat"],
    form=[None, *FORMS],
    count=[2, 1, 0, -1],
    stride=[16, 0, 1, -1],
)
def batch(call, form, count, stride):
    if call == "DnMat":
        a = Dense(values_of("f4", 3, 3), "f4")
        status = sparse.cusparseDnMatSetStridedBatch(a, count, stride)
        return status, answers(sparse.cusparseDnMatGetStridedBatch, a, kinds="i4 i8")
    a = Sparse(scattered("f4", 3, 3), "f4", form or call)
    status = sparse[f"cusparse{call}SetStridedBatch"](a, count, stride, stride)
    return status, answers(sparse.cusparseSpMatGetStridedBatch, a, kinds="i4")


@sweep(
    "order leading", "shape null", "shape leading", const=CONSTNESS, order=around([1, 2]), leading=[5, 4, 3, 2, 0, -1],
    shape={"3x4": (3, 4), "0x4": (0, 4), "3x0": (3, 0), "-1x4": (-1, 4)}, kind=KINDS, null=[False, True],
)  # fmt: skip
def create_dense_matrix(const, order, leading, shape, kind, null):
    status, a = attempt(
        sparse[f"cusparseCreate{const}DnMat"], *shape, leading, 0 if null else work() + 256, kind, order
    )
    return status or (
        relative(answers(sparse[f"cusparse{const}DnMatGet"], a, kinds="i8 i8 i8 i8 i4 i4"), [4]),
        sparse.cusparseDnMatSetValues(a, 0 if null else work() + 512),
        relative(answers(sparse[f"cusparse{const}DnMatGetValues"], a, kinds="i8"), [1]),
        sparse.cusparseDestroyDnMat(a),
    )


@sweep("size null", const=CONSTNESS, size=[3, 0, -1], kind=KINDS, null=[False, True])
def create_dense_vector(const, size, kind, null):
    status, x = attempt(sparse[f"cusparseCreate{const}DnVec"], size, 0 if null else work() + 256, kind)
    return status or (
        relative(answers(sparse[f"cusparse{const}DnVecGet"], x, kinds="i8 i8 i4"), [2]),
        sparse.cusparseDnVecSetValues(x, 0 if null else work() + 512),
        relative(answers(sparse[f"cusparse{const}DnVecGetValues"], x, kinds="i8"), [1]),
        sparse.cusparseDestroyDnVec(x),
    )


@sweep(
    "count null", const=CONSTNESS, size=[5, 0, -1], count=[3, 0, 6, -1], index=[2, 3, 1, 0, 4], base=BASES, kind=KINDS,
    null=[False, True],
)  # fmt: skip
def create_sparse_vector(const, size, count, index, base, kind, null):
    arguments = size, count, work(), 0 if null else work(), index, base, kind
    status, x = attempt(sparse[f"cusparseCreate{const}SpVec"], *arguments)
    return status or (0, sparse.cusparseDestroySpVec(x))


@sweep("name value", name=["Type", "IndexBase", "FillMode", "DiagType"], value=around(range(4)))
def matrix_property(name, value):
    described = matrix_description()
    return sparse[f"cusparseSetMat{name}"](described, value), sparse[f"cusparseGetMat{name}"](described)


@sweep(
    call=["DestroySpMat", "DestroyDnMat", "DestroyDnVec", "DestroySpVec", "DestroyMatDescr", "Destroy"]
    + [f"{name}_destroyDescr" for name in ("SpGEMM", "SpSV", "SpSM")]
)
def destroy_null(call):
    return sparse[f"cusparse{call}"](None)


CONVERTED = {"form": FORMS, "t": TYPES, "order": [1, 2], "base": [0, 1], "index": ["i4", "i8"], "algorithm": [0, 1, -1]}
CONVERTED["wrong"] = [None, "shape", "type"]
CROSSED = "form t", "form order", "form base", "form index"


def dense_beside(values, t, order, wrong):
    t = "f8" if wrong == "type" else t
    return Dense(
        np.vstack([values, values]) if wrong == "shape" else values.astype("f8") if wrong else values, t, order
    )


@sweep(*CROSSED, **CONVERTED)
def to_dense(form, t, order, base, index, algorithm, wrong):
    a, b = Sparse(scattered(t, 3, 4), t, form, base, index), dense_beside(values_of(t, 3, 4), t, order, wrong)
    first = size_status("SparseToDense_bufferSize", a, b, algorithm)
    return first, outcome(with_work("SparseToDense", a, b, algorithm), b)


@sweep(*CROSSED, "form content", **CONVERTED, content=[None, "zeros", "edges"])
def to_sparse(form, t, order, base, index, algorithm, wrong, content):
    values = scattered(t, 3, 4)
    if content:
        values[...] = 0 if content == "zeros" else [np.nan, -0.0, np.inf, 1e-42]
    arrays = [np.zeros(4 + (form == "Csc"), index), np.zeros(0, index), values[0, :0]]
    a, source = Sparse(values, t, form, base, index, arrays), dense_beside(values, t, order, wrong)
    first = size_status("DenseToSparse_bufferSize", source, a, algorithm)
    if status := with_work("DenseToSparse_analysis", source, a, algorithm):
        return first, status
    size = answers(sparse.cusparseSpMatGetSize, a, kinds="i8 i8 i8")
    filled = [Device(np.zeros(12, index)) if form == "Coo" else a.arrays[0], Device(np.zeros(12, index))]
    filled.append(Device(np.zeros(12, values.dtype)))
    must(sparse[f"cusparse{form}SetPointers"](a, *filled))
    return first, size, outcome(with_work("DenseToSparse_convert", source, a, algorithm), *filled)


@sweep("call base", "call count", "call m", call=["coo2csr", "csr2coo"], base=BASES, count=[5, 0, -1], m=[4, 0, -1])
def rows_and_offsets(call, base, count, m):
    given = integers(0, 0, 2, 3, 3) if call == "coo2csr" else integers(0, 2, 2, 3, 5) * (count > 0)
    target = Device(np.full(6, 77, "i4"))
    return outcome(sparse[f"cusparseX{call}"](handle(), Device(given + (base == 1)), count, m, target, base), target)


@sweep(
    "t action", t=[*TYPES, "i4"], action=[1, 0, 2, -1], base=BASES, algorithm=[1, 0, 2, 3],
    sizes={"3x4": None, "no entries": (3, 4, 0), "0x4": (0, 4, 0), "3x0": (3, 0, 0), "-1x4": (-1, 4, 0)},
)  # fmt: skip
def by_columns(t, action, base, algorithm, sizes):
    offsets, columns, values = compress(scattered(t, 3, 4), "Csr", base == 1)
    results = Device(np.zeros_like(values)), Device(np.full(5, 77, "i4")), Device(np.zeros_like(columns))
    source = Device(values), Device(offsets * (sizes is None)), Device(columns)
    arguments = *(sizes or (3, 4, len(values))), *source, *results, CUDA_TYPES[t], action, base, algorithm
    return size_status("Csr2cscEx2_bufferSize", *arguments), outcome(with_work("Csr2cscEx2", *arguments), *results)


@sweep(count=[4, 0, -1])
def identity(count):
    target = Device(np.full(5, 77, "i4"))
    return outcome(sparse.cusparseCreateIdentityPermutation(handle(), count, target), target)


SORTED = {"m": [4, 0, -1], "count": [7, 0, -1], "permutation": ["identity", "other"]}


def permutation_of(kind):
    return Device(np.arange(7, dtype="i4") if kind == "identity" else integers(60, 50, 40, 30, 20, 10, 0))


@sweep("by m", "by count", "by permutation", by=["Row", "Column"], **SORTED)
def sort_coordinates(by, m, count, permutation):
    arrays = Device(integers(1, 0, 0, 1, 3, 1, 0)), Device(integers(2, 3, 1, 0, 0, 2, 2)), permutation_of(permutation)
    first = size_status("Xcoosort_bufferSizeExt", m, 4, count, *arrays[:2])
    return first, outcome(with_work(f"XcoosortBy{by}", m, 4, count, *arrays), *arrays)


@sweep("form m", "form count", "form base", "form kind", form=["csr", "csc"], **SORTED, base=[0, 1], kind=[0, 1])
def sort_compressed(form, m, count, permutation, base, kind):
    offsets = Device(integers(0, 3, 3, 6, 7) * (count > 0) + base)
    arrays = Device(integers(2, 3, 1, 2, 0, 2, 1) + base), permutation_of(permutation)
    first = size_status(f"X{form}sort_bufferSizeExt", m, 4, count, offsets, arrays[0])
    status = with_work(f"X{form}sort", m, 4, count, matrix_description(base, kind), offsets, *arrays)
    return first, outcome(status, *arrays)


@sweep(
    "call t", "call base", "call index", "call wrong", call=["Gather", "Scatter"], t=[*TYPES, "i4"], base=[0, 1],
    index=["i4", "i8"], wrong=[None, "shape", "type"],
)  # fmt: skip
def gather_and_scatter(call, t, base, index, wrong):
    values, other = Device(values_of(t, 3)), "f8" if wrong == "type" else t
    arguments = 5, 3, Device(integers(4, 0, 2, dtype=index) + base), values, INDEX_TYPES[index], base, CUDA_TYPES[t]
    x = made(sparse.cusparseCreateSpVec, *arguments, destroy=sparse.cusparseDestroySpVec)
    y = Dense(values_of(other, 6 if wrong == "shape" else 5), other)
    return outcome(sparse[f"cusparse{call}"](handle(), *((y, x) if call == "Gather" else (x, y))), values, y)
