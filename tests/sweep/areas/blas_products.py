"""cuBLAS's general product in all its forms, with its combinations of types."""

import numpy as np

from sweep.areas._blas import blas, declare, each, family, handle, usual, widened, without_factors
from sweep.areas._typed import COMPUTE, Memory, typed
from sweep.cases import sweep

SPECIALS = ["A nan", "B inf third", "C nan"]
GEMM = "ta tb m n k alpha A lda B ldb beta C* ldc"
BATCHED = "ta tb m n k alpha A[] lda B[] ldb beta C[]* ldc batch"
STRIDED = "ta tb m n k alpha A lda sa B ldb sb beta C* ldc sc batch"
MIXED = "ta tb m n k alpha A A_type lda B B_type ldb beta C* C_type ldc"
EX = {
    "GemmEx": f"{MIXED} compute algo",
    "GemmBatchedEx": "ta tb m n k alpha A[] A_type lda B[] B_type ldb beta C[]* C_type ldc batch compute algo",
    "GemmStridedBatchedEx": (
        "ta tb m n k alpha A A_type lda sa B B_type ldb sb beta C* C_type ldc sc batch compute algo"
    ),
}

family("gemm", each("gemm_v2"), GEMM, SPECIALS, ["ta lda", "tb ldb", "m lda", "k ldb", "m ldc", "k beta", "m alpha"])
family("hgemm", each("gemm", "H"), GEMM, SPECIALS)
family("gemm3m", each("gemm3m", "CZ"), GEMM)
family("gemm_batched", each("gemmBatched", "SHDCZ") | each("gemm3mBatched", "C"), BATCHED, SPECIALS)
family("gemm_strided", each("gemmStridedBatched", "SHDCZ") | each("gemm3mStridedBatched", "C"), STRIDED, SPECIALS)
without_factors("gemm", each("gemm_v2"), GEMM, "A,B")
without_factors("gemm_batched", each("gemmBatched"), BATCHED, "A,B")
without_factors("gemm_strided", each("gemmStridedBatched"), STRIDED, "A,B")

# Integers need leading dimensions that are multiples of 4.
ALIGNED = {"ta": 1, "m": 4, "k": 4, "lda": 4, "ldb": 4, "ldc": 4}
DATA = [
    *(f"{kind} {kind} {kind}" for kind in ("32F", "64F", "16F", "16BF", "C32F", "C64F", "C16F", "8I", "32I", "E4M3")),
    *("16F 16F 32F", "16BF 16BF 32F", "8I 8I 32I", "8I 8I 32F", "C8I C8I C32F", "32F 32F 16F", "16F 16F 16BF"),
    *("32F 16F 32F", "16F 16BF 32F", "8U 8U 32I", "E4M3 E4M3 32F", "32F 32F 64F", "32F 32F C32F", "99 99 32F"),
]
for name, signature in EX.items():
    routines = widened({name: "32F"})
    family(name, routines, signature)
    computes = (
        [*COMPUTE, "0", "1", "2", "4", "10", "63", "76", "80"] if name == "GemmEx" else ["32F", "16F", "64F", "32I"]
    )
    fixed = usual(signature, **ALIGNED)
    declare(f"{name}_types", {name: "32F"}, signature, "types compute", fixed=fixed, types=DATA, compute=computes)
    axes = {
        "ta": [1, 0],
        "tb": [0, 1],
        "m": [4, 3],
        "n": [4, 3],
        "k": [4, 3],
        "lda": [4, 5],
        "ldb": [4, 5],
        "ldc": [4, 5],
    }
    kinds = ["8I 8I 32I 32I", "8I 8I 32F 32F", "8I 8I 32I 32I_PEDANTIC"]
    crossed = [f"types {axis}" for axis in axes]
    declare(f"{name}_bytes", {name: "32F"}, signature, "types ta tb", *crossed, fixed=fixed, types=kinds, **axes)
family("SgemmEx", widened({"SgemmEx": "32F"}), MIXED)
family("CgemmEx", widened({"CgemmEx": "C32F", "Cgemm3mEx": "C32F"}), MIXED)
for name, kind in {"SgemmEx": "32F", "CgemmEx": "C32F", "Cgemm3mEx": "C32F"}.items():
    declare("mixed_types", {name: kind}, MIXED, fixed=usual(MIXED, **ALIGNED), types=DATA)


@sweep("alpha start", alpha=[1, 2**30, -(2**31)], start=[2**31 - 1, -(2**31), 2**24 + 1], beta=[1, 3], offset=[0, 1, 4])
def integer_overflow(alpha, start, beta, offset):
    memory = Memory()
    a = memory.place("A", typed("8I", np.full(256, 127)), offset)
    c = memory.place("C", typed("32I", np.full(256, start)))
    memory.upload()
    factors = typed("32I", alpha), a, 3, 16, a, 3, 16, typed("32I", beta)
    status = blas.cublasGemmEx(handle(), 1, 0, 16, 16, 16, *factors, c, 10, 16, COMPUTE["32I"], -1)
    return status, np.unique(memory.download("C")[0])


@sweep(incy=[0])
def gemv_into_one_element(incy):
    """Every thread writes the same value, so the race does not show."""
    memory = Memory()
    ones, y = memory.place("A", typed("32F", np.ones(16))), memory.place("y", typed("32F", np.full(4, 3)))
    memory.upload()
    status = blas.cublasSgemv_v2(handle(), 0, 4, 4, typed("32F", 1), ones, 4, ones, 1, typed("32F", 0), y, incy)
    return status, *memory.download("y")
