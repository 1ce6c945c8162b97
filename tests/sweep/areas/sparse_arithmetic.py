"""cuSPARSE's products, sums and triangular solves."""

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, WORK_BYTES, answers, integers, outcome, work
from sweep.areas._solver import LETTERS
from sweep.areas._sparse import (
    FLOATS,
    FORMS,
    Dense,
    Sparse,
    compress,
    handle,
    matrix_description,
    scalar,
    scattered,
    size_status,
    sparse,
    state,
    values_of,
    with_work,
)  # fmt: skip
from sweep.calling import TO_DEVICE, Device, after_case, must, runtime
from sweep.cases import sweep

OPERATIONS = [0, 1, 2, 3, -1]
ALIKE = [f"{t} {t} {t} {t}" for t in FLOATS]
# Of the two inputs, the output and the arithmetic.
TYPES = [*ALIKE, "f2 f2 f2 f4", "f2 f2 f4 f4", "bf16 bf16 bf16 f4", "bf16 bf16 f4 f4", "i1 i1 i4 i4", "i1 i1 f4 f4"]
TYPES += ["f2 f2 f2 f2", "bf16 bf16 bf16 bf16", "f4 f8 f8 f8", "f4 c8 c8 c8", "f8 c16 c16 c16", "f4 f4 f4 f8"]
TYPES += ["f8 f8 f8 f4", "f4 f4 f8 f8", "f2 f4 f4 f4", "i4 i4 i4 i4"]
FACTORS = {"1.5,-2": (1.5 + 0.5j, -2), "1,0": (1, 0), "0,1": (0, 1), "0,0": (0, 0)}
STORAGE = {"base": [0, 1], "index": ["i4", "i8"]}


def scalars(factors, t, on_device=False):
    given = [scalar(each, t) for each in factors]
    if on_device:
        must(sparse.cusparseSetPointerMode(handle(), 1))
        after_case.callback(sparse.cusparseSetPointerMode, handle(), 0)
    return [Device(each) for each in given] if on_device else given


def under(operation, rows, columns):
    return (columns, rows) if operation in (1, 2) else (rows, columns)


def product(name, output, *arguments):
    first = size_status(f"{name}_bufferSize", *arguments)
    return first, with_work(f"{name}_preprocess", *arguments), outcome(with_work(name, *arguments), output)


def poisoned(values, wanted):
    return np.full_like(values, np.nan) if wanted else values


@sweep(
    "form types", "form operation algorithm", "types operation", "form base index", "factors nans",
    form=FORMS, types=TYPES, operation=OPERATIONS, algorithm=[*range(8), -1], **STORAGE, factors=FACTORS,
    nans=[None, "x", "y"], on_device=[False, True], wrong=[None, "x", "y"], empty=[False, True],
)  # fmt: skip
def spmv(form, types, operation, algorithm, base, index, factors, nans, on_device, wrong, empty):
    (ta, tx, ty, compute), shape = types.split(), under(operation, 3, 4)
    a = Sparse(np.zeros(shape, ta) if empty else scattered(ta, *shape), ta, form, base, index)
    x = Dense(poisoned(values_of(tx, 4 + (wrong == "x")), nans == "x"), tx)
    y = Dense(poisoned(values_of(ty, 3 + (wrong == "y")), nans == "y"), ty)
    alpha, beta = scalars(factors, compute, on_device)
    return product("SpMV", y, operation, alpha, a, x, beta, y, CUDA_TYPES[compute], algorithm)


ORDERS = {"columns": (1, 1), "rows": (2, 2), "columns rows": (1, 2), "rows columns": (2, 1)}


@sweep(
    "form types", "form algorithm", "form ta tb", "types ta", "types tb", "form orders", "form base index",
    "factors nans", "algorithm ta", "algorithm tb", form=FORMS, types=TYPES, ta=OPERATIONS[:4], tb=OPERATIONS[:4],
    algorithm=[*range(8), 12, 13, 14, 15], orders=ORDERS, **STORAGE, factors=FACTORS, nans=[None, "b", "c"],
    on_device=[False, True], wrong=[None, "b", "c"],
)  # fmt: skip
def spmm(form, types, ta, tb, algorithm, orders, base, index, factors, nans, on_device, wrong):
    first, second, third, compute = types.split()
    a = Sparse(scattered(first, *under(ta, 3, 4)), first, form, base, index)
    b = Dense(poisoned(values_of(second, *under(tb, 4 + (wrong == "b"), 2)), nans == "b"), second, orders[0])
    c = Dense(poisoned(values_of(third, 3, 2 + (wrong == "c")), nans == "c"), third, orders[1])
    alpha, beta = scalars(factors, compute, on_device)
    return product("SpMM", c, ta, tb, alpha, a, b, beta, c, CUDA_TYPES[compute], algorithm)


def batch_of(form, count, shared_offsets=False):
    """Matrices with one pattern and other values."""
    values = scattered("f4", 3, 4)
    outer, inner, kept = compress(values, form)
    arrays = [np.tile(outer, (count, 1)), np.tile(inner, (count, 1)), values_of("f4", count, len(kept))]
    a = Sparse(values, "f4", form, arrays=arrays)
    strides = (a.count,) if form == "Coo" else (0 if shared_offsets else 4, a.count)
    must(sparse[f"cusparse{form}SetStridedBatch"](a, count, *strides))
    return a


COUNTS = ["2 2 2", "1 2 2", "2 1 2", "1 1 2", "2 2 1", "2 3 3"]


@sweep("call counts", "form counts", call=["SpMM", "SDDMM"], form=["Csr", "Coo"], counts=COUNTS, shared=[False, True])
def batched(call, form, counts, shared):
    first, second, third = map(int, counts.split())
    if call == "SpMM":
        a, b = batch_of(form, first, shared), Dense(values_of("f4", second, 4, 2), "f4")
        c = Dense(values_of("f4", third, 3, 2), "f4")
    else:
        a, b = Dense(values_of("f4", first, 3, 2), "f4"), Dense(values_of("f4", second, 2, 4), "f4")
        c = batch_of(form, third, shared)
    return product(call, c, 0, 0, scalar(1.5, "f4"), a, b, scalar(-2, "f4"), c, 0, 0)


@sweep(
    "types ta", "ta tb", "factors nans", form=FORMS, types=TYPES, ta=OPERATIONS[:4], tb=OPERATIONS[:4],
    algorithm=[0, 1, -1], orders=ORDERS, **STORAGE, factors=FACTORS, nans=[None, "a", "c"], on_device=[False, True],
    wrong=[None, "a", "b"],
)  # fmt: skip
def sddmm(form, types, ta, tb, algorithm, orders, base, index, factors, nans, on_device, wrong):
    first, second, third, compute = types.split()
    a = Dense(poisoned(values_of(first, *under(ta, 3 + (wrong == "a"), 2)), nans == "a"), first, orders[0])
    b = Dense(values_of(second, *under(tb, 2 + (wrong == "b"), 4)), second, orders[1])
    c = Sparse(poisoned(scattered(third, 3, 4), nans == "c"), third, form, base, index)
    alpha, beta = scalars(factors, compute, on_device)
    return product("SDDMM", c, ta, tb, alpha, a, b, beta, c, CUDA_TYPES[compute], algorithm)


def triangular(values, t, form, upper, unit, base=0, index="i4", arrays=None):
    a = Sparse(values, t, form, base, index, arrays)
    for attribute, value in enumerate((upper, unit)):
        must(sparse.cusparseSpMatSetAttribute(a, attribute, integers(value), 4))
    return a


def solve(name, output, *arguments):
    arguments = *arguments, state(name)
    statuses = size_status(f"{name}_bufferSize", *arguments), with_work(f"{name}_analysis", *arguments)
    return statuses if any(statuses) else outcome(sparse[f"cusparse{name}_solve"](handle(), *arguments), output)


@sweep(
    "call form operation", "call types", "call operation upper unit", "call algorithm", "call wrong", "call alpha",
    "call base index", call=["SpSV", "SpSM"], form=FORMS, types=["c8 c8 c8 c8", *TYPES[:2], *TYPES[3:6], *TYPES[12:]],
    operation=OPERATIONS[:4], upper=[0, 1], unit=[0, 1], algorithm=[0, 1], **STORAGE, alpha=[1.5, 0],
    wrong=[None, "square", "size"],
)  # fmt: skip
def solve_triangle(call, form, types, operation, upper, unit, algorithm, base, index, alpha, wrong):
    (first, second, third, compute), columns = types.split(), [2] * (call == "SpSM")
    a = triangular(scattered(first, 4, 4 + (wrong == "square")), first, form, upper, unit, base, index)
    b, c = (
        Dense(values_of(second, 4 + (wrong == "size"), *columns), second),
        Dense(values_of(third, 4, *columns), third),
    )
    operations = operation, *[0] * len(columns)
    return solve(call, c, *operations, scalar(alpha, compute), a, b, c, CUDA_TYPES[compute], algorithm)


@sweep("tb orders", tb=OPERATIONS[:4], orders=ORDERS, in_place=[False, True])
def solve_right_sides(tb, orders, in_place):
    a, b = (
        triangular(scattered("c8", 4, 4), "c8", "Csr", 0, 0),
        Dense(values_of("c8", *under(tb, 4, 2)), "c8", orders[0]),
    )
    c = b if in_place else Dense(values_of("c8", 4, 2), "c8", orders[1])
    return solve("SpSM", c, 0, tb, scalar(1, "c8"), a, b, c, CUDA_TYPES["c8"], 0)


@sweep("call pivot unit", call=["SpSV", "SpSM"], pivot=["zero", "missing", "nan"], unit=[0, 1])
def bad_pivot(call, pivot, unit):
    values = np.array([[2, 0, 0, 0], [1, 7, 0, 0], [0, 1, 2, 0], [1, 0, 0, 4]], "f4")
    values[1, 1] *= pivot != "missing"
    offsets, columns, kept = compress(values, "Csr")
    kept[kept == 7] = 0 if pivot == "zero" else np.nan
    a, shape = triangular(values, "f4", "Csr", 0, unit, arrays=(offsets, columns, kept)), [4] + [1] * (call == "SpSM")
    b, c = Dense(np.full(shape, 8, "f4"), "f4"), Dense(np.zeros(shape, "f4"), "f4")
    return solve(call, c, *[0] * len(shape), scalar(1, "f4"), a, b, c, 0, 0)


@sweep(
    "call change operation", "call form", call=["SpSV", "SpSM"], operation=[0, 1], form=FORMS,
    change=["values", "update", "update diagonal", "update 2", "no analysis"],
)  # fmt: skip
def after_analysis(call, change, operation, form):
    a, shape = triangular(scattered("f4", 4, 4), "f4", form, 0, 0), [4] + [2] * (call == "SpSM")
    b, c, plan = Dense(values_of("f4", *shape), "f4"), Dense(values_of("f4", *shape), "f4"), state(call)
    arguments = operation, *[0] * (len(shape) - 1), scalar(1, "f4"), a, b, c, 0, 0, plan
    status = size_status(f"{call}_bufferSize", *arguments)
    if status := status or (change != "no analysis" and with_work(f"{call}_analysis", *arguments)):
        return status
    must(runtime.cudaDeviceSynchronize())
    new = np.arange(1, a.count + 1, dtype="f4")
    if change == "values":
        must(runtime.cudaMemcpy(a.arrays[2], new, new.nbytes, TO_DEVICE))
    elif change.startswith("update"):
        part = ["update", "update diagonal", "update 2"].index(change)
        status = sparse[f"cusparse{call}_updateMatrix"](handle(), plan, Device(new), part)
    return status or outcome(sparse[f"cusparse{call}_solve"](handle(), *arguments), c)


@sweep(
    t=[*FLOATS, "f2", "bf16", "i1"], compute=[None, "f8"], form=FORMS, operations=["0 0", "1 0", "0 1", "3 0"],
    algorithm=[*range(7), -1], **STORAGE, alpha=[1.5, 0], beta=[0, 1], wrong=[None, "shape", "type"],
    content=[None, "empty", "cancelling"], on_device=[False, True],
)  # fmt: skip
def spgemm(t, compute, form, operations, algorithm, base, index, alpha, beta, wrong, content, on_device):
    left, right, other = scattered(t, 3, 3), scattered(t, 3 + (wrong == "shape"), 3), "f8" if wrong == "type" else t
    if content:
        left[...], right[...] = [1, -1, 0] if content == "cancelling" else 0, 1
    a, b = (
        Sparse(left, t, form, base, index),
        Sparse(right.astype("f8") if wrong == "type" else right, other, form, base, index),
    )
    c = Sparse(left, t, form, base, index, [np.full(4, base, index), np.zeros(0, index), left[0, :0]])
    alpha, beta = scalars((alpha, beta), compute or t, on_device)
    arguments = (
        *map(int, operations.split()),
        alpha,
        a,
        b,
        beta,
        c,
        CUDA_TYPES[compute or t],
        algorithm,
        state("SpGEMM"),
    )
    sizes, spaces = np.zeros((3, 1), "u8"), [work() + WORK_BYTES // 4 * part for part in range(3)]
    steps = [("workEstimation", sizes[0], None), ("workEstimation", sizes[0], spaces[0])]
    if algorithm in (4, 5):
        steps += [("estimateMemory", np.float32(0.5), sizes[2], space, sizes[1]) for space in (None, spaces[2])]
    else:
        steps += [("compute", sizes[1], None)]
    for number, (step, *more) in enumerate([*steps, ("compute", sizes[1], spaces[1])]):
        if status := sparse[f"cusparseSpGEMM_{step}"](handle(), *arguments, *more):
            return status, number
    filled = c.arrays[0], Device(np.zeros(9, index)), Device(np.zeros(9, left.dtype))
    size = answers(sparse.cusparseSpMatGetSize, c, kinds="i8 i8 i8")
    must(sparse.cusparseCsrSetPointers(c, *filled))
    products = answers(sparse.cusparseSpGEMM_getNumProducts, arguments[-1], kinds="i8")
    return size, products, outcome(sparse.cusparseSpGEMM_copy(handle(), *arguments), *filled)


@sweep(
    "t factors", t=FLOATS, factors=FACTORS, bases=["0 0 0", "1 1 1", "0 1 0", "0 0 1"], kind=[0, 1, 3], m=[3, 0, -1],
    n=[4, 0, -1], on_device=[False, True], content=[None, "empty", "cancelling"],
)  # fmt: skip
def add(t, factors, bases, kind, m, n, on_device, content):
    bases, first = [int(each) for each in bases.split()], scattered(t, 3, 4) * (content != "empty" and m > 0 and n > 0)
    second = first * 0.75 if content or min(m, n) < 1 else scattered(t, 3, 4)
    a, b = (
        [Device(each) for each in compress(v, "Csr", base)] for v, base in zip((first, second), bases, strict=False)
    )
    (da, db, dc), (alpha, beta) = (matrix_description(base, kind) for base in bases), scalars(factors, t, on_device)
    c, counts = (
        [Device(np.zeros(12, t)), Device(np.full(4, 77, "i4")), Device(np.zeros(12, "i4"))],
        (len(a[2].array), len(b[2].array)),
    )
    arguments = m, n, alpha, da, counts[0], a[2], *a[:2], beta, db, counts[1], b[2], *b[:2], dc, *c
    sized, total = size_status(f"{LETTERS[t]}csrgeam2_bufferSizeExt", *arguments), np.full((), 77, "i4")
    place = Device(total) if on_device else total
    if status := with_work("Xcsrgeam2Nnz", m, n, da, counts[0], *a[:2], db, counts[1], *b[:2], dc, c[1], place):
        return sized, status
    return sized, place.get() if on_device else total, outcome(with_work(f"{LETTERS[t]}csrgeam2", *arguments), *c)
