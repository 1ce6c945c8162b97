"""How far products are from exact under each math mode and compute type: as far as on the card, and no less."""

import os

import numpy as np

from sweep.areas._blas import PRECISIONS, invoke, set_mode
from sweep.areas._blaslt import matmul
from sweep.areas._typed import typed
from sweep.calling import rng
from sweep.cases import sweep
from sweep.results import near

TENSOR_OP, PEDANTIC, TF32, NO_REDUCED_SUMS = 1, 2, 3, 16
SINGLE_PRECISION = 4e-6  # errors below this are those of floats, and depend on the order of the sums
GEMM = "ta tb m n k alpha A lda B ldb beta C* ldc"
EX = "ta tb m n k alpha A A_type lda B B_type ldb beta C* C_type ldc compute algo"
SIGNATURES = {
    "gemm_v2": GEMM,
    "gemmStridedBatched": "ta tb m n k alpha A lda sa B ldb sb beta C* ldc sc batch",
    "gemmBatched": "ta tb m n k alpha A[] lda B[] ldb beta C[]* ldc batch",
    "gemv_v2": "op m n alpha A lda x incx beta y* incy",
    "gemvStridedBatched": "op m n alpha A lda sa x incx sx beta y* incy sy batch",
    "symm_v2": "side fill m n alpha A lda B ldb beta C* ldc",
    "syrk_v2": "fill op n k alpha A lda beta C* ldc",
    "syr2k_v2": "fill op n k alpha A lda B ldb beta C* ldc",
    "syrkx": "fill op n k alpha A lda B ldb beta C* ldc",
    "trmm_v2": "side fill op diag m n alpha A lda B ldb C* ldc",
    "trsm_v2": "side fill op diag m n alpha A lda B* ldb",
}


def normal(kind, count):
    """Bell-shaped numbers, which the type holds exactly. Integers are drawn alike in every release of NumPy."""
    parts = rng.integers(-(2**30), 2**30, (2, count, 2)).sum(2) / 2**30
    held = typed(kind, parts[0] + 1j * parts[1]).astype("f8")
    return held.view("c16") if kind.startswith("C") else held


def size_of_error(found, exact):
    """Relative to the results' size, and good to a quarter."""
    error = np.linalg.norm(found.astype("f8") - exact) / np.linalg.norm(exact)
    return "single precision" if error < SINGLE_PRECISION else near(error, 0.25)


def error_of(name, letter, size, mode):
    """Against the same routine in double precision."""
    kind, count = PRECISIONS[letter], size * size
    inputs = {name: normal(kind, count * 2) for name in ("A", "B", "C", "x", "y")}
    if name == "trsm_v2":
        inputs["A"][:: size + 1] = 2 * size**0.5 // 1
    given = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), size) | dict.fromkeys(
        ("sa", "sb", "sc", "sx", "sy"), count
    )
    given |= dict.fromkeys(("ta", "tb", "op", "side", "fill", "diag", "beta"), 0)
    given |= {"alpha": 1, "incx": 1, "incy": 1, "batch": 2, "inputs": inputs}
    inputs["C"][:] = inputs["y"][:] = 0
    double = {"S": "D", "C": "Z"}[letter]
    *_, exact = invoke(double + name, PRECISIONS[double], SIGNATURES[name], **given)
    set_mode("MathMode", mode)
    status, _, found = invoke(letter + name, kind, SIGNATURES[name], **given)
    return status or size_of_error(found, exact)


@sweep("name letter mode", name=list(SIGNATURES), letter=["S", "C"], mode=[TF32, 0, TENSOR_OP], size=[64])
def routines(name, letter, mode, size):
    return error_of(name, letter, size, mode)


def factors(kind, m, n, k):
    a, b = normal(kind, m * k), normal(kind, k * n)
    return {"A": a, "B": b, "C": np.zeros(m * n)}, (b.reshape(n, k) @ a.reshape(m, k).T).ravel()


def product_error(types, compute, shape, mode=0, algo=-1, routine="GemmEx"):
    (m, n, k), (inner, outer) = shape, types.split()
    inputs, exact = factors(inner, m, n, k)
    set_mode("MathMode", mode)
    sizes = {"ta": 1, "tb": 0, "m": m, "n": n, "k": k, "lda": k, "ldb": k, "ldc": m, "alpha": 1, "beta": 0}
    kinds = {"A_type": inner, "B_type": inner, "C_type": outer, "compute": compute, "algo": algo}
    signature = {"GemmEx": EX, "SgemmEx": EX.removesuffix(" compute algo")}.get(routine, GEMM)
    status, _, found = invoke(routine, inner, signature, inputs=inputs, **sizes, **kinds)
    return status or size_of_error(found, exact.view("f8"))


FAST = ["32F_FAST_TF32", "32F_FAST_16F", "32F_FAST_16BF", "32F", "32F_PEDANTIC", "32F_16BFX9"]
MODES = [0, TENSOR_OP, PEDANTIC, TF32, TF32 | NO_REDUCED_SUMS, 4]
SHAPES = [(64, 64, 64), (128, 96, 256), (33, 47, 51), (16, 16, 16), (8, 8, 8), (256, 1, 64), (1, 256, 64), (64, 64, 1)]


@sweep(
    *("compute mode", "compute shape", "types compute", "compute algo"),
    types=["32F 32F", "C32F C32F"], compute=FAST, mode=MODES, shape=SHAPES, algo=[-1, 99],
)  # fmt: skip
def floats(types, compute, mode, shape, algo):
    return product_error(types, compute, shape, mode, algo)


@sweep("routine mode", routine=["Sgemm_v2", "SgemmEx"], mode=MODES)
def without_a_compute_type(routine, mode):
    return product_error("32F 32F", "32F", SHAPES[0], mode, routine=routine)


LONG = [(64, 64, 256), (64, 64, 16), (64, 64, 1024), (128, 128, 2048), (33, 47, 251), (256, 1, 256)]


@sweep("compute shape", "compute mode", compute=["16F", "32F", "16F_PEDANTIC"], shape=LONG, mode=[0, PEDANTIC])
def halves(compute, shape, mode):
    return product_error("16F 16F", compute, shape, mode)


@sweep(shape=LONG, mode=[0, PEDANTIC, NO_REDUCED_SUMS])
def hgemm(shape, mode):
    return product_error("16F 16F", "16F", shape, mode, routine="Hgemm")


def light_error(types, compute, shape, attributes=()):
    (m, n, k), (inner, outer) = shape, types.split()
    inputs, exact = factors(inner, m, n, k)
    options = {"m": m, "n": n, "k": k, "alpha": 1, "beta": 0, "inputs": inputs, "attributes": attributes, "whole": True}
    result = matmul(f"{inner} {inner} {outer} {outer}", compute, compute[:3], **options)
    return result[1] or size_of_error(result[4][: m * n], exact)


@sweep("compute shape", compute=FAST, shape=SHAPES)
def light_floats(compute, shape):
    return light_error("32F 32F", compute, shape)


@sweep("compute shape", compute=["16F", "32F"], shape=LONG)
def light_halves(compute, shape):
    return light_error("16F 16F", compute, shape)


@sweep("fast shape", fast=[0, 1], shape=LONG[:4])
def light_fp8(fast, shape):
    return light_error("E4M3 32F", "32F", shape, [(25, fast, "i1")])


@sweep(value=["0", "1"], alone=True)
def override(value):
    os.environ["NVIDIA_TF32_OVERRIDE"] = value
    return (
        [product_error("32F 32F", compute, SHAPES[0]) for compute in FAST],
        [product_error("32F 32F", "32F", SHAPES[0], mode, routine="Sgemm_v2") for mode in MODES],
        [light_error("32F 32F", compute, SHAPES[0]) for compute in FAST],
    )


EDGES = [1 + 2**-11, 1 + 3 * 2**-11, 1 + 2**-11 + 2**-20, 1 + 2**-8, 1 + 3 * 2**-8, 1e5, 1e-6, 1e-39, 3.4028e38]


@sweep("compute value", compute=FAST[:3], value=EDGES)
def one_value(compute, value):
    """Shows how an input is rounded: ties, and the ends of each format's range."""
    inputs = {"A": np.full(4096, value), "B": np.eye(64), "C": np.zeros(4096)}
    sizes = dict.fromkeys(("m", "n", "k", "lda", "ldb", "ldc"), 64) | {"ta": 1, "tb": 0, "alpha": 1, "beta": 0}
    kinds = dict.fromkeys(("A_type", "B_type", "C_type"), "32F") | {"compute": compute, "algo": -1}
    status, _, found = invoke("GemmEx", "32F", EX, inputs=inputs, **sizes, **kinds)
    return status, near(np.unique(found), 0)
