"""cuSOLVER's tridiagonal form, triangular inverse, row swaps, generalised eigenvalues and other SVDs."""

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, integers, work
from sweep.areas._solver import (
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
    routine,
    solver,
    spoiled,
    then,
    typed,
)
from sweep.areas._sparse import compress, matrix_description
from sweep.calling import Device, made
from sweep.cases import sweep

SIZES = [4, 1, 0, -1]
JOBS = [1, 0, 2]


def blank(t, *shape):
    return np.full([max(size, 0) for size in shape], 7, t)


@sweep("t fill", "n fill", t=TYPES, fill=FILLS, n=[*SIZES, 2], pad=PADS)
def sytrd(t, fill, n, pad):
    a, outputs = Matrix(hermitian(t, n), pad), [Device(blank(each, 5)) for each in (REAL[t], REAL[t], t)]
    return then(classic(t, "hetrd" if t[0] == "c" else "sytrd", fill, n, *a, *outputs), a, *outputs)


@sweep(
    "t fill diagonal",
    "content fill diagonal",
    t=TYPES,
    fill=FILLS,
    diagonal=[0, 1, 2],
    n=SIZES,
    pad=PADS,
    content=[None, "singular"],
)
def trtri(t, fill, diagonal, n, pad, content):
    a = Matrix(spoiled(hermitian(t, n), content), pad)
    statuses = typed("trtri", fill, diagonal, n, *a.typed, with_parameters=False)
    return statuses if content and not diagonal else then(statuses, a)


@sweep("step rows", t=TYPES, n=SIZES, pad=PADS, step=[1, -1, 2, -2, 0], rows=[(1, 4), (2, 3), (3, 2)])
def laswp(t, n, pad, step, rows):
    a, pivots = Matrix(general(t, 4, n), pad), Device(integers(3, 4, 4, 1, 2, 2, 1, 3, 4))
    return solver[routine(t, "laswp")](handle(), n, *a, *rows, pivots, step) or a.get()


@sweep(
    "t problem fill",
    "job content",
    t=TYPES,
    problem=[1, 2, 3, 0, 4],
    job=JOBS,
    fill=FILLS,
    n=SIZES,
    lda=PADS,
    ldb=PADS,
    content=[None, "singular"],
)
def sygvd(t, problem, job, fill, n, lda, ldb, content):
    a, b = Matrix(hermitian(t, n)[::-1, ::-1], lda), Matrix(spoiled(hermitian(t, n), content), ldb)
    values = Device(blank(REAL[t], 4))
    statuses = classic(t, "hegvd" if t[0] == "c" else "sygvd", problem, job, fill, n, *a, *b, values)
    return statuses if content else then(statuses, values, b, lambda: abs(a.get()) if job else None)


def rebuilt(u, values, v):
    rank = values.shape[-1]
    return u.values()[..., :rank] * values[..., None, :] @ v.values()[..., :rank].conj().swapaxes(-1, -2)


@sweep(
    "t job economy",
    "m economy",
    "n economy",
    t=TYPES,
    job=JOBS,
    economy=[1, 0],
    m=[5, 2, 0],
    n=[3, 1, 0, -1],
    lda=PADS,
    ldu=PADS,
    ldv=PADS,
    content=[None, "singular", "zero"],
    other=[False, True],
)
def gesvdp(t, job, economy, m, n, lda, ldu, ldv, content, other):
    a, least = Matrix(spoiled(general(t, m, n), content), lda), min(m, n)
    u, v = (Matrix(blank(t, size, least if economy else size), pad) for size, pad in ((m, ldu), (n, ldv)))
    values, error = Device(blank(REAL[t], least)), np.full((), 77.0)
    arguments = job, economy, m, n, *a.typed, CUDA_TYPES[REAL[t]], values, *u.typed, *v.typed, a.kind + other
    sizes, info = np.zeros(2, "u8"), new_info()
    first = solver.cusolverDnXgesvdp_bufferSize(handle(), parameters(), *arguments, sizes[:1], sizes[1:])
    space = work(), 1 << 24, np.zeros(1 << 20, "u1"), 1 << 20
    status = solver.cusolverDnXgesvdp(handle(), parameters(), *arguments, *space, info, error)
    outputs = values, lambda: error < 1e-3, lambda: np.array_equal(a.get(), a.stored)
    return then((status, first, info.get()), *outputs, lambda: rebuilt(u, values.get(), v) if job else None)


@sweep(
    "t job rank",
    t=TYPES,
    job=JOBS,
    rank=[3, 2, 4, 0],
    m=[5, 3, 2, 0, -1],
    n=[3, 0, -1],
    batch=[2, 1, 0, -1],
    lda=PADS,
    ldu=PADS,
    ldv=PADS,
    with_norms=[True, False],
)
def gesvda(t, job, rank, m, n, batch, lda, ldu, ldv, with_norms):
    a, u, v = Matrix(general(t, 2, m, n), lda), Matrix(blank(t, 2, m, 4), ldu), Matrix(blank(t, 2, n, 4), ldv)
    values, norms, info, size = Device(blank(REAL[t], 2, 5)), np.full(2, 77.0), new_info(2), np.zeros((), "i4")
    sides = (each for matrix in (u, v) for each in (*matrix, matrix.stored[0].size))
    arguments, name = (job, rank, m, n, *a, a.stored[0].size, values, 5, *sides), routine(t, "gesvdaStridedBatched")
    first = solver[f"{name}_bufferSize"](handle(), *arguments, size, batch)
    status = solver[name](handle(), *arguments, work(), 1 << 20, info, norms if with_norms else None, batch)
    vectors = [lambda: norms.round(3), lambda: abs(u.get()), lambda: abs(v.get())] if job else []
    return then((status, first, info.get()), values, lambda: np.array_equal(a.get(), a.stored), *vectors)


@sweep(
    "t content",
    t=TYPES,
    content=[None, "singular", "-1", "lower", "upper"],
    reorder=[0, 1, 2, 3, 4],
    base=[0, 1],
    kind=[0, 1],
    m=[4, 0],
    tolerance=[1e-5, 0, 2, 4, 100],
)
def sparse_cholesky(t, content, reorder, base, kind, m, tolerance):
    whole, halves = hermitian(t, 4), {"lower": np.tril, "upper": np.triu}
    whole = halves[content](whole) if content in halves else spoiled(whole, content)
    offsets, columns, values = map(Device, compress(whole, "Csr", base))
    x, singularity, limit = Device(blank(t, 4)), np.full((), 77, "i4"), np.dtype(REAL[t]).type(tolerance)
    own = made(solver.cusolverSpCreate, destroy=solver.cusolverSpDestroy)
    system = m, len(values.array), matrix_description(base, kind), values, offsets, columns, Device(general(t, 4))
    status = solver[f"cusolverSp{LETTERS[t]}csrlsvchol"](own, *system, limit, reorder, x, singularity)
    return status or (0, singularity >= 0 if content else singularity, x.get() if singularity < 0 else None)
