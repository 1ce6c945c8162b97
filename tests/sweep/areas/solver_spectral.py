"""cuSOLVER's eigenvalues and singular values. Vectors are compared through what they rebuild, which has no phase."""

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, answers
from sweep.areas._solver import (
    APIS,
    FILLS,
    PADS,
    REAL,
    TYPES,
    Matrix,
    classic,
    general,
    handle,
    hermitian,
    plainly,
    routine,
    sized,
    solver,
    spoiled,
    then,
    typed,
)  # fmt: skip
from sweep.calling import Device, made, must
from sweep.cases import sweep

JOBS = [1, 0, 2, -1]
BATCHED = ("jacobi batched", "typed batched")
EIGEN_APIS = [*APIS, "jacobi", *BATCHED]
CONTENTS = [None, "zero", "nan", "inf"]


def each_api(*axes):
    return [f"api {axis}" for axis in axes]


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def jacobi_options(method, **settings):
    options = made(solver[f"cusolverDnCreate{method}Info"], destroy=solver[f"cusolverDnDestroy{method}Info"])
    for name, value in settings.items():
        must(solver[f"cusolverDnX{method.lower()}Set{name}"](options, value))
    return options


def eigen(api, t, job, fill, n, a, w, batch, options):
    if api.startswith("typed"):
        name, after = ("syevBatched", [batch]) if api in BATCHED else ("syevd", [])
        return typed(name, job, fill, n, *a.typed, CUDA_TYPES[REAL[t]], w, a.kind, after=after, count=batch)
    name, after = {"classic": ("syevd", []), "jacobi": ("syevj", [options])}.get(
        api, ("syevjBatched", [options, batch])
    )
    return classic(t, name, job, fill, n, *a, w, after=after, count=batch)


@sweep(
    *each_api("t fill", "t job", "n", "pad", "content"), api=EIGEN_APIS, t=TYPES, job=JOBS, fill=FILLS,
    n=[4, 1, 0, -1, 9], pad=PADS, content=CONTENTS,
)  # fmt: skip
def symmetric_eigenvalues(api, t, job, fill, n, pad, content):
    batch = 2 if api in BATCHED else 1
    values = spoiled(hermitian(t, n, [batch]), content)
    values += np.tril(np.ones_like(values), -1) if fill == 1 else np.triu(np.ones_like(values), 1)  # never read
    a, w = Matrix(values, pad), Device(np.zeros((batch, 1, max(n, 0)), REAL[t]))
    statuses = eigen(api, t, job, fill, n, a, w, batch, jacobi_options("Syevj"))
    if content in ("nan", "inf"):
        return then(statuses, lambda: bool(np.isfinite(w.get()).all()))
    if job != 1:
        return then(statuses, w, lambda: bool((a.get() == a.stored).all()))
    return then(
        statuses, w, lambda: a.values() * w.get() @ adjoint(a.values()), lambda: adjoint(a.values()) @ a.values()
    )


def singular(api, t, jobs, m, n, a, s, u, v, batch=1, options=None):
    if api == "classic":
        first, space = sized(t, "gesvd", m, n)
        status, _, info = plainly(routine(t, "gesvd"), *map(ord, jobs), m, n, *a, s, *u, *v, *space, None)
        return status, first, info
    if api == "typed":
        return typed("gesvd", *map(ord, jobs), m, n, *a.typed, CUDA_TYPES[REAL[t]], s, *u.typed, *v.typed, a.kind)
    name, after = ("gesvdjBatched", [options, batch]) if api in BATCHED else ("gesvdj", [options])
    return classic(t, name, *jobs, m, n, *a, s, *u, *v, after=after, count=batch)


def spread(t, m, n, batch=1):
    """With singular values well apart."""
    a = general(t, batch, m, n) / 4
    return (a + np.eye(*a.shape[1:]) * (np.roll(np.arange(a.shape[2]), 1) * 2 + 2)).astype(t)


def projections(vectors, count):
    """Each vector's moduli, for the first `count`, and how far all that were written are orthonormal."""
    return abs(vectors[..., :count]) ** 2, adjoint(vectors) @ vectors


SVD_AXES = {"t": TYPES, "m": [4, 3, 2, 0, -1], "n": [3, 1, 0, -1], "content": CONTENTS}
SHORT = {"none": (1, 1, 1), "tight": (0, 0, 0), "a": (-1, 1, 1), "u": (1, -1, 1), "v": (1, 1, -1)}


@sweep(
    *each_api("t", "jobs", "m", "n", "short", "content"), "jobs short", api=APIS,
    **SVD_AXES | {"m": [4, 3, 2, -1]}, short=SHORT,
    jobs=[*(left + right for left in "ASON" for right in "ASON"), "XA", "AX", "aa"],
)  # fmt: skip
def singular_values(api, t, jobs, m, n, short, content):
    a, s = Matrix(spoiled(spread(t, m, n), content), short[0]), Device(np.zeros(max(n, 0), REAL[t]))
    u, vt = Matrix(general(t, 1, m, m), short[1]), Matrix(general(t, 1, n, n), short[2])
    statuses = singular(api, t, jobs, m, n, a, s, u, vt)
    if statuses[0] or content in ("nan", "inf"):
        return then(statuses, lambda: bool(np.isfinite(s.get()).all()))
    left = {"O": a.values(), "N": None, "S": u.values()[..., :n]}.get(jobs[0], u.values())
    right = {"O": a.values()[:, :n], "N": None}.get(jobs[1], vt.values())
    found = [
        projections(each, 0 if content else n)
        for each in (left, right if right is None else adjoint(right))
        if each is not None
    ]
    rebuilt = left[..., :n] * s.get() @ right if len(found) == 2 else None
    return *statuses, s.get(), found, rebuilt, bool((a.get() == a.stored).all())


@sweep(
    *each_api("t job", "m", "n", "short job", "content"), "economy m", api=["jacobi", "jacobi batched"], **SVD_AXES,
    job=JOBS, economy=[0, 1, 2], short=SHORT,
)  # fmt: skip
def jacobi_singular_values(api, t, job, economy, m, n, short, content):
    batch, least = 2 if api in BATCHED else 1, max(min(m, n), 0)
    a, s = Matrix(spoiled(spread(t, m, n, batch), content), short[0]), Device(np.zeros((batch, 1, least), REAL[t]))
    u, v = Matrix(general(t, batch, m, m), short[1]), Matrix(general(t, batch, n, n), short[2])
    jobs = [job] if api in BATCHED else [job, economy]
    statuses = singular(api, t, jobs, m, n, a, s, u, v, batch, jacobi_options("Gesvdj"))
    if statuses[0] or content in ("nan", "inf"):
        return then(statuses, lambda: bool(np.isfinite(s.get()).all()))
    if job != 1 or content:
        return *statuses, s.get()
    left, right = (each.values()[..., : least if economy else None] for each in (u, v))
    rebuilt = left[..., :least] * s.get() @ adjoint(right[..., :least])
    return (
        *statuses,
        s.get(),
        projections(left, least),
        projections(right, least),
        rebuilt,
        bool((a.get() == a.stored).all()),
    )


def by_jacobi(method, api, t, values, batch=1, **settings):
    """Gives the statuses, the values, the matrix that they and the vectors rebuild, and the options."""
    n, options = values.shape[-1], jacobi_options(method, **settings)
    a, w = Matrix(values), Device(np.zeros((len(values), 1, n), REAL[t]))
    if method == "Syevj":
        statuses, u, v = eigen(api, t, 1, 0, n, a, w, batch, options), a, a
    else:
        u, v = Matrix(values), Matrix(values)
        statuses = singular(api, t, [1] if api in BATCHED else [1, 0], n, n, a, w, u, v, batch, options)
    return statuses, w, lambda: u.values() * w.get() @ adjoint(v.values()), options


METHODS = {"method": ["Syevj", "Gesvdj"], "api": ["jacobi batched", "jacobi"]}


@sweep(
    "method api sort", "method t", "method n content", **METHODS, sort=[0, 1, 2, -1], t=TYPES, n=[4, 2, 3, 7],
    content=["dominant", "diagonal", "general"],
)  # fmt: skip
def sorting(method, api, sort, t, n, content):
    values = hermitian(t, n, [1])
    values = {"diagonal": values * np.eye(n, dtype=t), "general": values * (1 - np.eye(n, dtype=t) * 0.95)}.get(
        content, values
    )
    statuses, w, rebuilt, _ = by_jacobi(method, api, t, values, SortEig=sort)
    return then(statuses, w, rebuilt)


@sweep("method api sweeps", "method api content", **METHODS, sweeps=[1, 50, 0, -1], content=["general", "diagonal"])
def most_sweeps(method, api, sweeps, content):
    values = general("f8", 1, 12, 12) * (np.eye(12) if content == "diagonal" else 1)
    statuses, _, _, options = by_jacobi(method, api, "f8", values + adjoint(values), MaxSweeps=sweeps)
    taken = answers(solver[f"cusolverDnX{method.lower()}GetSweeps"], handle(), options, kinds="i4")
    residual = answers(solver[f"cusolverDnX{method.lower()}GetResidual"], handle(), options, kinds="f8")
    return (
        *statuses,
        taken and (taken if isinstance(taken, int) else min(int(taken[1]), 2)),
        residual if isinstance(residual, int) else bool(residual[1] < 1e-9),
    )


@sweep("method api tolerance", **METHODS, tolerance=[1e-14, 0.0, -1.0, 1e-30])
def tight_tolerance(method, api, tolerance):
    statuses, w, rebuilt, _ = by_jacobi(method, api, "f8", hermitian("f8", 5, [1]), Tolerance=tolerance)
    return then(statuses, w, rebuilt)


@sweep("method batch", "method n", method=METHODS["method"], batch=[1, 0, -1], n=[3, 32, 33])
def jacobi_batch(method, batch, n):
    statuses, w, _, _ = by_jacobi(method, "jacobi batched", "f8", hermitian("f8", n, [1]), batch)
    return then(statuses, w)


@sweep(
    "call types", call=["syevd", "syevBatched", "gesvd"],
    types=["f4 f8 f4", "f4 f4 f8", "c8 c8 c8", "c8 f4 f4", "f8 f4 f8", "f2 f2 f2"],
)  # fmt: skip
def mixed_types(call, types):
    """Those of the matrix, the values and the arithmetic."""
    kind, value_kind, compute = (CUDA_TYPES[each] for each in types.split())
    a, w = (kind, *Matrix(np.eye(3, dtype="c16"))), Device(np.zeros(3, "c16"))
    if call == "gesvd":
        return typed(call, ord("N"), ord("N"), 3, 3, *a, value_kind, w, *a, *a, compute)
    return typed(call, 0, 0, 3, *a, value_kind, w, compute, after=[1] * (call == "syevBatched"))


@sweep(
    "types right", types=["f8 c16", "f8 f8", "f4 f4", "f4 c8", "c8 c8", "c16 c16", "c8 f4", "f4 f8"], right=JOBS,
    left=[0, 1, 2], n=[4, 1, 0, -1], pad=PADS, v_pad=PADS, content=[None, "zero"],
)  # fmt: skip
def general_eigenvalues(types, left, right, n, pad, v_pad, content):
    (t, value_type), size = types.split(), max(n, 0)
    turning = np.array([[1, -2, 0, 1], [3, 1, 1, 0], [0, 1, 5, 2], [1, 0, 1, -4]])[:size, :size]
    a, v = Matrix(spoiled((turning + general(t, n, n) / 16).astype(t), content), pad), Matrix(general(t, n, n), v_pad)
    w = Device(np.zeros(2 * size, value_type))
    arguments = CUDA_TYPES[value_type], w, *Matrix(general(t, n, n)).typed, *v.typed, a.kind
    statuses = typed("geev", left, right, n, *a.typed, *arguments)
    if statuses[0] or not size:
        return statuses
    values = w.get()[:size] if value_type[0] == "c" else w.get()[:size] + 1j * w.get()[size:]
    in_order = values[np.argsort(values.real + values.imag / 3)]
    if right != 1:
        return *statuses, in_order
    vectors = v.values().astype(values.dtype)
    for first in np.flatnonzero(values.imag > 0) if t[0] == "f" else ():
        vectors[:, first] += 1j * vectors[:, first + 1]
        vectors[:, first + 1] = vectors[:, first].conj()
    rebuilt = vectors * values @ np.linalg.pinv(vectors)
    return *statuses, in_order, rebuilt, np.linalg.norm(vectors, axis=0), bool((a.get() == a.stored).all())
