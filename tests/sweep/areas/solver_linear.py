"""cuSOLVER's LU, Cholesky, LDL and QR, and its sparse solver."""

from functools import cache

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, answers, integers, stream_round_trip, work
from sweep.areas._solver import (
    APIS,
    FILLS,
    LETTERS,
    PADS,
    REAL,
    TYPES,
    Matrix,
    classic,
    general,
    handle,
    hermitian,
    new_info,
    parameters,
    plainly,
    routine,
    sized,
    solver,
    spoiled,
    then,
    typed,
)  # fmt: skip
from sweep.calling import Device, Library, made, must
from sweep.cases import around, sweep

sparse = Library("libcusparse.so.12")
SIZES = [4, 1, 0, -1]
COLUMNS = [2, 1, 0, -1]
INDICES = {"classic": "i4", "typed": "i8"}


def each_api(*axes):
    return [f"api {axis}" for axis in axes]


@sweep(family=["Dn", "Sp"])
def library(family):
    own = made(solver[f"cusolver{family}Create"])
    streams = stream_round_trip(solver[f"cusolver{family}SetStream"], solver[f"cusolver{family}GetStream"], own)
    options = solver.cusolverDnDestroyParams(made(solver.cusolverDnCreateParams))
    return *streams, options, solver[f"cusolver{family}Destroy"](own)


@sweep(which=[0, 3, -1])
def version(which):
    major = answers(solver.cusolverGetVersion, kinds="i4")[1] // 1000
    return answers(solver.cusolverGetProperty, which, kinds="i4"), major


@sweep(
    *each_api("t pivoting", "m", "n", "pad", "content pivoting"), api=APIS, t=TYPES, m=[*SIZES, 6], n=[*SIZES, 6],
    pad=PADS, pivoting=[True, False], content=[None, "singular", "zero", "nan"],
)  # fmt: skip
def getrf(api, t, m, n, pad, pivoting, content):
    values = general(t, m, n) if pivoting else hermitian(t, 4)
    a, pivots = Matrix(spoiled(values, content), pad), Device(np.zeros(6, INDICES[api]))
    given = pivots if pivoting else None
    if api == "typed":
        statuses = typed("getrf", m, n, *a.typed, given, a.kind, asked=(m, n, *a.typed, a.kind))
    else:
        first, space = sized(t, "getrf", m, n, *a)
        status, _, info = plainly(routine(t, "getrf"), m, n, *a, space[0], given)
        statuses = status, first, info
    return then(statuses, lambda: bool(np.isnan(a.get()).any())) if content == "nan" else then(statuses, a, pivots)


@sweep(
    *each_api("t operation", "n", "columns", "pad", "b_pad", "pivoting"), api=APIS, t=TYPES,
    operation=around(range(3)), n=SIZES, columns=COLUMNS, pad=PADS, b_pad=PADS, pivoting=[True, False],
)  # fmt: skip
def getrs(api, t, operation, n, columns, pad, b_pad, pivoting):
    a, b = Matrix(hermitian(t, n) + general(t, n, n) / 4, pad), Matrix(general(t, n, columns), b_pad)
    pivots = Device(np.minimum(integers(3, 2, 4, 4, dtype=INDICES[api]), max(n, 1))) if pivoting else None
    if api == "typed":
        return then(plainly("cusolverDnXgetrs", parameters(), operation, n, columns, *a.typed, pivots, *b.typed), b)
    return then(plainly(routine(t, "getrs"), operation, n, columns, *a, pivots, *b), b)


def triangle_of(a, fill):
    return lambda: (np.triu if fill == 1 else np.tril)(a.values())


def other_triangle_kept(a, fill):
    part = (lambda m: np.triu(m, 1)) if fill == 1 else (lambda m: np.tril(m, -1))
    return lambda: bool((part(a.get()[..., : a.rows]) == part(a.stored[..., : a.rows])).all())


@sweep(
    *each_api("t fill", "n", "pad", "content fill"), api=[*APIS, "batched", "inverse"], t=TYPES, fill=FILLS, n=SIZES,
    pad=PADS, content=[None, "-1", "singular", "nan"],
)  # fmt: skip
def potrf(api, t, fill, n, pad, content):
    a = Matrix(spoiled(hermitian(t, n, [2] * (api == "batched")), content), pad)
    if api == "batched":
        statuses = plainly(routine(t, "potrfBatched"), fill, n, *a.pointers, after=[2], count=2)
    elif api == "typed":
        statuses = typed("potrf", fill, n, *a.typed, a.kind)
    else:
        statuses = classic(t, "potri" if api == "inverse" else "potrf", fill, n, *a)
    return statuses if content else then(statuses, triangle_of(a, fill), other_triangle_kept(a, fill))


@sweep(
    *each_api("t fill", "n", "columns", "pad", "b_pad"), api=[*APIS, "batched"], t=TYPES, fill=FILLS, n=SIZES,
    columns=[1, 2, 0, -1], pad=PADS, b_pad=PADS,
)  # fmt: skip
def potrs(api, t, fill, n, columns, pad, b_pad):
    batch = [2] * (api == "batched")
    a, b = Matrix(hermitian(t, n, batch), pad), Matrix(general(t, *batch, n, columns), b_pad)
    if api == "batched":
        return then(plainly(routine(t, "potrsBatched"), fill, n, columns, *a.pointers, *b.pointers, after=batch), b)
    if api == "typed":
        return then(plainly("cusolverDnXpotrs", parameters(), fill, n, columns, *a.typed, *b.typed), b)
    return then(plainly(routine(t, "potrs"), fill, n, columns, *a, *b), b)


@sweep("call batch", call=["potrfBatched", "potrsBatched"], batch=[1, 0, -1])
def batch_count(call, batch):
    a, b = Matrix(hermitian("f4", 3, [2])), Matrix(general("f4", 2, 3, 1))
    arguments = a.pointers if call == "potrfBatched" else (1, *a.pointers, *b.pointers)
    return then(plainly(routine("f4", call), 0, 3, *arguments, after=[batch], count=2), triangle_of(a, 0), b)


def symmetric(t, n, hollow):
    a = general(t, n, n)
    return ((a + a.T) * (1 - np.eye(len(a))) if hollow else a + a.T + 9 * np.eye(len(a))).astype(t)


@sweep(
    "t fill hollow", "fill content", "fill pivoting", t=TYPES, fill=FILLS, n=SIZES, pad=PADS, hollow=[False, True],
    content=[None, "singular"], pivoting=[True, False],
)  # fmt: skip
def sytrf(t, fill, n, pad, hollow, content, pivoting):
    a, pivots = Matrix(spoiled(symmetric(t, n, hollow), content), pad), Device(np.zeros(4, "i4"))
    statuses = classic(t, "sytrf", fill, n, *a, pivots if pivoting else None, asked=(n, *a))
    return statuses if content else then(statuses, triangle_of(a, fill), pivots)


@sweep(
    "t fill", "fill pivots", t=TYPES, fill=FILLS, n=SIZES, columns=COLUMNS, pad=PADS, b_pad=PADS,
    pivots={"in order": (1, 2, 3, 4), "block": (1, -3, -3, 4), "none": None},
)  # fmt: skip
def sytrs(t, fill, n, columns, pad, b_pad, pivots):
    a, b = Matrix(hermitian(t, n), pad), Matrix(general(t, n, columns), b_pad)
    swaps = pivots and Device(integers(*pivots, dtype="i8"))
    return then(typed("sytrs", fill, n, columns, *a.typed, swaps, *b.typed, with_parameters=False), b)


@sweep(
    *each_api("t", "m", "n", "pad", "content"), api=APIS, t=TYPES, m=[5, 3, 2, 0, -1], n=[3, 1, 0, -1], pad=PADS,
    content=[None, "zero"],
)  # fmt: skip
def geqrf(api, t, m, n, pad, content):
    a, tau = Matrix(spoiled(general(t, m, n), content), pad), Device(np.zeros(3, t))
    if api == "typed":
        return then(typed("geqrf", m, n, *a.typed, a.kind, tau, a.kind), a, tau)
    return then(classic(t, "geqrf", m, n, *a, tau, asked=(m, n, *a)), a, tau)


def reflectors(t, rows, columns, pad):
    """As geqrf leaves them, so that Q is unitary."""
    a = general(t, rows, columns)
    tau = 2 / (1 + (abs(np.tril(a, -1)) ** 2).sum(0))
    return Matrix(a, pad), Device(np.append(tau, [0] * 8).astype(t))


@sweep("n k", t=TYPES, m=[5, 3, 2, 0, -1], n=[3, 5, 0, -1], k=[3, 2, 0, -1, 4], pad=PADS)
def orgqr(t, m, n, k, pad):
    a, tau = reflectors(t, m, n, pad)
    return then(classic(t, "orgqr", m, n, k, *a, tau), a)


@sweep(
    "t side operation", "side k", "side pad", t=TYPES, side=[0, 1, 2], operation=[0, 1, 2, 3], m=[4, 0, -1],
    n=[3, 0, -1], k=[2, 3, 0, -1, 5], pad=PADS, c_pad=PADS,
)  # fmt: skip
def ormqr(t, side, operation, m, n, k, pad, c_pad):
    (a, tau), c = reflectors(t, n if side else m, k, pad), Matrix(general(t, m, n), c_pad)
    return then(classic(t, "ormqr", side, operation, m, n, k, *a, tau, *c), c)


@sweep(
    "call types", call=["getrf", "potrf", "geqrf", "getrs", "potrs", "sytrs"],
    types=["f4 f8", "f8 f4", "c8 f4", "f4 c8", "f2 f2", "i4 i4"],
)  # fmt: skip
def mixed_types(call, types):
    """The second is the type of the arithmetic, or of the right side."""
    first, second = (CUDA_TYPES[each] for each in types.split())
    a, b, pivots = (first, *Matrix(np.eye(3, dtype="c16"))), Matrix(np.eye(3, dtype="c16")), Device(np.arange(1, 4))
    calls = {
        "getrf": lambda: typed(call, 3, 3, *a, pivots, second, asked=(3, 3, *a, second)),
        "potrf": lambda: typed(call, 0, 3, *a, second),
        "geqrf": lambda: typed(call, 3, 3, *a, first, b.data, second),
        "getrs": lambda: plainly("cusolverDnXgetrs", parameters(), 0, 3, 1, *a, pivots, second, *b),
        "potrs": lambda: plainly("cusolverDnXpotrs", parameters(), 0, 3, 1, *a, second, *b),
        "sytrs": lambda: typed(call, 0, 3, 1, *a, pivots, second, *b, with_parameters=False),
    }
    return calls[call]()


@sweep("call size", call=["potrf", "potri", "geqrf", "orgqr", "sytrf"], size=[0, -1])
def work_size_given(call, size):
    a, other, info = Matrix(hermitian("f4", 4)), Device(np.zeros(4, "f4")), new_info()
    arguments = {"geqrf": (4, 4, *a, other), "orgqr": (4, 4, 4, *a, other), "sytrf": (0, 4, *a, other)}
    return solver[routine("f4", call)](handle(), *arguments.get(call, (0, 4, *a)), work(), size, info), info.get()


@cache
def sparse_handle():
    return made(solver.cusolverSpCreate)


@sweep(
    "t singular", t=TYPES, singular=[False, True], reorder=[0, 1, 2, 3, 4, -1], base=[0, 1], kind=[0, 1, 3],
    m=[3, 0, -1], count=[6, 0], tolerance=[1e-5, 0, 100],
)  # fmt: skip
def sparse_qr(t, singular, reorder, base, kind, m, count, tolerance):
    described = made(sparse.cusparseCreateMatDescr, destroy=sparse.cusparseDestroyMatDescr)
    must(sparse.cusparseSetMatIndexBase(described, base) or sparse.cusparseSetMatType(described, kind))
    values = Device(np.array([1, 2, 2, 4, 0, 1] if singular else [4, 1, -1, 3, 0.5, 2], t))
    indices = Device(integers(0, 2, 4, 6) + base), Device(integers(0, 1, 0, 1, 0, 2) + base)
    x, singularity, limit = Device(np.zeros(3, t)), np.full((), 77, "i4"), np.dtype(REAL[t]).type(tolerance)
    system = m, count, described, values, *indices, Device(general(t, 3))
    status = solver[f"cusolverSp{LETTERS[t]}csrlsvqr"](sparse_handle(), *system, limit, reorder, x, singularity)
    return status or (0, singularity, x.get() if singularity < 0 else None)
