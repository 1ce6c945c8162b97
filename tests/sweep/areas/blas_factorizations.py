"""cuBLAS's batches of small factorisations and solves."""

import numpy as np

from sweep.areas._blas import PRECISIONS, blas, handle, with_complaint
from sweep.areas._typed import Memory, drawn, shown, typed
from sweep.cases import sweep

LETTERS, SIZES, LEADING, BATCHES = list("SDCZ"), [3, 1, 0, -1], [4, 3, 2, 0], [2, 0, -1]
CONTENTS = {"any": None, "zero column": (slice(4, 8), 0), "zeros": (slice(16), 0), "nan": (1, np.nan)}
SWAPS = np.array([2, 3, 3, 1, 3, 3, 77, 77], "i4")


def run(routine, letter, arguments, content=None, length=16):
    """Among the arguments, capitals stand for batches, and other words for arrays of integers."""
    memory, kind, info, names = Memory(), PRECISIONS[letter], np.array([77], "i4"), []

    def passed(name):
        if name == "info":
            return info
        names.append(name)
        if name.islower():
            return memory.place(name, SWAPS if name == "pivots" else np.full(2, 77, "i4"))
        values = drawn(kind, 2 * length)
        if content and name == "A":
            values[content[0]] = content[1]
        array = typed(kind, values)
        first = memory.place(name, array)
        return memory.place(f"{name}s", np.array([first, first + array.nbytes // 2], "u8"))

    arguments = [passed(each) if isinstance(each, str) else each for each in arguments]
    memory.upload()
    said = with_complaint(blas[f"cublas{letter}{routine}Batched"], handle(), *arguments)
    return *said, info, dict(zip(names, memory.download(names), strict=False))


def reported(result, *names):
    *said, found = result
    return *said, *(shown(found[name]) for name in names if name in found)


@sweep(
    *("letter pivots", "content pivots", "n lda"),
    letter=LETTERS, n=SIZES, lda=LEADING, batch=BATCHES, content=CONTENTS, pivots=["pivots", None],
    infos=["infos", None],
)  # fmt: skip
def getrf(letter, n, lda, batch, content, pivots, infos):
    return reported(run("getrf", letter, [n, "A", lda, pivots, infos, batch], content), "A", "pivots", "infos")


@sweep(
    *("letter op", "op pivots", "n lda"),
    letter=LETTERS, op=[0, 1, 2, 3, -1], n=[3, 0, -1], columns=[2, 0, -1], lda=LEADING, ldb=LEADING, batch=BATCHES,
    pivots=["pivots", None], info=["info", None],
)  # fmt: skip
def getrs(letter, op, n, columns, lda, ldb, batch, pivots, info):
    return reported(run("getrs", letter, [op, n, columns, "A", lda, pivots, "B", ldb, info, batch]), "B")


@sweep(
    "letter pivots", "n lda", letter=LETTERS, n=SIZES, lda=LEADING, ldc=LEADING, batch=BATCHES, pivots=["pivots", None]
)
def getri(letter, n, lda, ldc, batch, pivots):
    return reported(run("getri", letter, [n, "A", lda, pivots, "C", ldc, "infos", batch]), "C", "infos")


@sweep("n lda", letter=LETTERS, n=SIZES, lda=LEADING, ldc=LEADING, batch=BATCHES)
def matinv(letter, n, lda, ldc, batch):
    return reported(run("matinv", letter, [n, "A", lda, "C", ldc, "infos", batch]), "A", "C", "infos")


@sweep(n=[32, 33])
def matinv_largest(n):
    return reported(run("matinv", "D", [n, "A", n, "C", n, "infos", 2], length=n * n), "infos")


@sweep(
    "routine content", routine=["getri", "matinv", "gels"], content={k: CONTENTS[k] for k in ("zero column", "zeros")}
)
def singular(routine, content):
    """What is left in the results is not defined."""
    arguments = {
        "getri": [3, "A", 4, "pivots", "C", 4, "infos", 2],
        "matinv": [3, "A", 4, "C", 4, "infos", 2],
        "gels": [0, 3, 3, 1, "A", 4, "C", 4, "info", "infos", 2],
    }
    return reported(run(routine, "S", arguments[routine], content), "infos")


@sweep(
    *("letter m", "letter n", "m lda"),
    letter=LETTERS, m=[4, 2, 1, 0, -1], n=SIZES, lda=LEADING, batch=BATCHES, info=["info", None],
    content={name: CONTENTS[name] for name in ("any", "zeros")},
)  # fmt: skip
def geqrf(letter, m, n, lda, batch, info, content):
    return reported(run("geqrf", letter, [m, n, "A", lda, "T", info, batch], content), "A", "T")


@sweep(
    letter=LETTERS, op=[0, 1, 2, 3, -1], m=[4, 3, 2, 0, -1], n=SIZES, columns=[2, 0, -1], lda=LEADING, ldc=LEADING,
    batch=BATCHES, info=["info", None], infos=["infos", None],
)  # fmt: skip
def gels(letter, op, m, n, columns, lda, ldc, batch, info, infos):
    return reported(run("gels", letter, [op, m, n, columns, "A", lda, "C", ldc, info, infos, batch]), "A", "C", "infos")
