"""cuSOLVER's gesv and gels. How many steps they take depends on rounding, so only its sign is compared."""

import numpy as np

from sweep.areas._outcomes import work
from sweep.areas._solver import PADS, Matrix, general, handle, new_info, solver, spoiled
from sweep.calling import Device
from sweep.cases import sweep

TYPES = {"D": "f8", "S": "f4", "C": "c8", "Z": "c16"}
LOW = {"D": "SDHBX", "S": "SHBX", "C": "CKEY", "Z": "CZKEY"}
PRECISIONS = [high + low for high, letters in LOW.items() for low in letters]
CONTENTS = [None, "singular", "zero", "huge", "nearly singular"]


def system(t, m, n, content):
    a = general(t, m, n)
    a = (a + 4 * np.eye(*a.shape)).astype(t)
    if content == "huge":
        return a * (1e60 if t in ("f8", "c16") else 1e10)
    if content == "nearly singular":  # in single precision it is singular
        a[...] = np.eye(m, n)
        a[:2, :2] = [[1, 1], [1, 1 + 2**-30]]
        return a
    return spoiled(a, content)


def solve(name, sizes, a, pivots, b, x, short):
    arguments, size = (*sizes, *a, *pivots, *b, *x, work()), np.zeros((), "u8")
    first = solver[f"cusolverDn{name}_bufferSize"](handle(), *arguments, size)
    steps, info = np.full((), 77, "i4"), new_info()
    status = solver[f"cusolverDn{name}"](handle(), *arguments, 0 if short else 1 << 26, steps, info)
    statuses = status, first, info.get(), "unset" if steps == 77 else min(int(steps), 0)
    kept = [np.array_equal(each.get(), each.stored, equal_nan=True) for each in (a, b)]
    solution = x.get() if info.get() >= 0 and np.isfinite(x.get()).all() else None
    return statuses if status else (*statuses, kept, *(each.get() for each in pivots), solution)


@sweep("precisions content", precisions=PRECISIONS, n=[4, 1, 0, -1, 40], columns=[2, 1, 0, -1, 5], lda=PADS, ldb=PADS,
       ldx=PADS, content=CONTENTS, short=[False, True])  # fmt: skip
def gesv(precisions, n, columns, lda, ldb, ldx, content, short):
    t = TYPES[precisions[0]]
    b, x = (Matrix(general(t, n, columns), pad) for pad in (ldb, ldx))
    pivots = Device(np.full(max(n, 1), 77, "i4"))
    return solve(f"{precisions}gesv", (n, columns), Matrix(system(t, n, n, content), lda), [pivots], b, x, short)


@sweep("precisions content", precisions=PRECISIONS, m=[6, 4, 3, 0, -1, 40], n=[4, 1, 0, -1], columns=[2, 1, 0, -1, 5],
       lda=PADS, ldb=PADS, ldx=PADS, content=[*CONTENTS[:4], "nan"], short=[False, True])  # fmt: skip
def gels(precisions, m, n, columns, lda, ldb, ldx, content, short):
    t = TYPES[precisions[0]]
    b, x = Matrix(general(t, m, columns), ldb), Matrix(general(t, n, columns), ldx)
    return solve(f"{precisions}gels", (m, n, columns), Matrix(system(t, m, n, content), lda), [], b, x, short)
