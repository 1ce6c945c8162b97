"""cuBLAS, level 1."""

import numpy as np

from sweep.areas._blas import PRECISIONS, blas, declare, each, family, handle, set_mode, usual, widened, without_factors
from sweep.areas._typed import Memory, shown, typed
from sweep.cases import sweep

ONE, TWO = ["x nan third", "x inf third", "x nan", "x 0"], ["x nan third", "y inf third"]
WRITTEN = [1, 2, -2]  # with a step of 0, a card's threads race for the one element


def real_of(stem):
    return each(stem, "SD") | widened({f"Sc{stem}": "C32F", f"Dz{stem}": "C64F"})


family("scal", each("scal_v2"), "n alpha x* incx", ONE[:2])
family("real_scal", widened({"Csscal_v2": "C32F", "Zdscal_v2": "C64F"}), "n alpha' x* incx")
family("axpy", each("axpy_v2"), "n alpha x incx y* incy", TWO, ["incx incy"], incy=WRITTEN)
without_factors("axpy", {"Saxpy_v2": "32F"}, "n alpha x incx y* incy", "x")
family("copy", each("copy_v2"), "n x incx y* incy", (), ["incx incy"], incy=WRITTEN)
family("swap", each("swap_v2"), "n x* incx y* incy", (), ["incx incy"], incx=WRITTEN, incy=WRITTEN)
DOTS = each("dot_v2", "SD") | each("dotu_v2", "CZ") | each("dotc_v2", "CZ")
family("dot", DOTS, "n x incx y incy result", TWO, ["incx incy", "n on_device"])
family("nrm2", real_of("nrm2_v2"), "n x incx result'", [*ONE, "x 1e30", "x 1e-30"], ["n on_device"])
family("asum", real_of("asum_v2"), "n x incx result'", ONE, ["n on_device"])
for extreme in ("max", "min"):
    names = widened({f"I{letter.lower()}a{extreme}_v2": PRECISIONS[letter] for letter in "SDCZ"})
    family(f"ia{extreme}", names, "n x incx index", [*ONE, "x nan diagonal"], ["n on_device"])
family("rot", each("rot_v2"), "n x* incx y* incy c' s", TWO, incx=WRITTEN, incy=WRITTEN)
REAL_ROTS = widened({"Csrot_v2": "C32F", "Zdrot_v2": "C64F"})
family("real_rot", REAL_ROTS, "n x* incx y* incy c' s'", incx=WRITTEN, incy=WRITTEN)

KINDS = ["32F", "64F", "16F", "16BF", "C32F", "C64F", "C16F", "8I", "32I", "E4M3", "99"]


def combinations(pattern):
    """Each letter of the pattern stands for a type: the data's, its real part, or the one that it is computed in."""
    found = []
    for kind in KINDS:
        wide = kind.replace("16BF", "32F").replace("16F", "32F")
        meanings = {"d": kind, "r": kind.removeprefix("C"), "w": wide, "v": wide.removeprefix("C")}
        found.append(" ".join(meanings[letter] for letter in pattern))
    for base in (found[0], found[2], found[4]):
        for position in range(len(pattern)):
            found += [" ".join([*base.split()[:position], kind, *base.split()[position + 1 :]]) for kind in KINDS[:5]]
    return list(dict.fromkeys(found))


for name, signature, pattern in [
    ("ScalEx", "n alpha alpha_type x* x_type incx execution_type", "wdw"),
    ("AxpyEx", "n alpha alpha_type x x_type incx y* y_type incy execution_type", "wddw"),
    ("DotEx", "n x x_type incx y y_type incy result result_type execution_type", "dddw"),
    ("DotcEx", "n x x_type incx y y_type incy result result_type execution_type", "dddw"),
    ("Nrm2Ex", "n x x_type incx result result_type execution_type", "drv"),
    ("AsumEx", "n x x_type incx result result_type execution_type", "drv"),
    ("CopyEx", "n x x_type incx y* y_type incy", "dd"),
    ("SwapEx", "n x* x_type incx y* y_type incy", "dd"),
    ("IamaxEx", "n x x_type incx index", "d"),
    ("IaminEx", "n x x_type incx index", "d"),
    ("RotEx", "n x* x_type incx y* y_type incy c s c_type execution_type", "dddw"),
]:
    declare(name, widened({name: "32F"}), signature, fixed=usual(signature), types=combinations(pattern))


def with_scalars(routine, arrays, on_device, *before):
    """Calls a routine whose last parameters are small arrays, and gives them back."""
    memory = Memory()
    addresses = [memory.place(index, array) for index, array in enumerate(arrays)]
    memory.upload()
    set_mode("PointerMode_v2", on_device)
    status = blas[routine](handle(), *before, *(addresses if on_device else arrays))
    return status, *map(shown, memory.download(range(len(arrays))) if on_device else arrays)


PAIRS = [(3 + 1j, 4 - 2j), (4 - 1j, 3), (-4, 3j + 1), (3, -4), (0, 2 + 1j), (2j + 1, 0), (0, 0), (1e30, 1e30), (2, -2)]


@sweep("letter pair", "pair on_device", letter=list("SDCZ"), pair=PAIRS, on_device=[0, 1])
def rotg(letter, pair, on_device):
    kind = PRECISIONS[letter]
    arrays = [typed(kind, pair[0]), typed(kind, pair[1]), typed(kind.removeprefix("C"), 7), typed(kind, 7)]
    return with_scalars(f"cublas{letter}rotg_v2", arrays, on_device)


@sweep(
    "routine flag",
    routine=list(each("rotm_v2", "SD")),
    flag=[-1, 0, 1, -2],
    n=[4, 0, -1],
    incx=WRITTEN,
    on_device=[0, 1],
)
def rotm(routine, flag, n, incx, on_device):
    memory, kind = Memory(), PRECISIONS[routine[0]]
    x, y = (memory.place(name, typed(kind, np.arange(8) * scale + 1)) for name, scale in (("x", 1), ("y", -3)))
    parameters = typed(kind, [flag, 2, 3, 5, 7])
    address = memory.place("parameters", parameters)
    memory.upload()
    set_mode("PointerMode_v2", on_device)
    status = blas[f"cublas{routine}"](handle(), n, x, incx, y, 1, address if on_device else parameters)
    return status, *map(shown, memory.download("xy"))
