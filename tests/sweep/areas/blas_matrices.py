"""cuBLAS, level 3 beyond the general product, and the extensions that work on whole matrices."""

from sweep.areas._blas import blas, each, family, handle, with_complaint, without_factors
from sweep.areas._typed import Memory, drawn, shown, typed
from sweep.cases import sweep

for stem, letters in [("sy", "SDCZ"), ("he", "CZ")]:
    real = "'" * (stem == "he")
    signature = "side fill m n alpha A lda B ldb beta C* ldc"
    family(f"{stem}mm", each(f"{stem}mm_v2", letters), signature, ["A nan", "A nan upper", "C nan"], ["side lda"])
    signature = f"fill op n k alpha{real} A lda beta{real} C* ldc"
    family(f"{stem}rk", each(f"{stem}rk_v2", letters), signature, ["A nan", "C nan"], ["op lda", "k beta"])
    for name in (f"{stem}r2k_v2", f"{stem}rkx"):
        signature = f"fill op n k alpha A lda B ldb beta{real} C* ldc"
        family(name.removesuffix("_v2"), each(name, letters), signature, ["A nan", "C nan"], ["op ldb", "k beta"])

TRIANGLE = ["A nan", "A nan upper", "A nan diagonal", "B inf third", "B nan"]
family("trmm", each("trmm_v2"), "side fill op diag m n alpha A lda B ldb C* ldc", TRIANGLE, ["side lda"])
family("trsm", each("trsm_v2"), "side fill op diag m n alpha A lda B* ldb", [*TRIANGLE, "A 0 diagonal"], ["side lda"])
family("trsm_batched", each("trsmBatched"), "side fill op diag m n alpha A[] lda B[]* ldb batch", TRIANGLE[1:])
GEAM = "ta tb m n alpha A lda beta B ldb C* ldc"
family("geam", each("geam"), GEAM, ["A nan", "B nan"], ["ta lda", "tb ldb"])
without_factors("geam", each("geam"), GEAM, "A")
family("dgmm", each("dgmm"), "side m n A lda x incx C* ldc", ["x nan third"], ["side incx"])


@sweep("shared op leading", "shared op factor", shared=["A", "B"], op=[0, 1], leading=[4, 3], factor=[2, 0])
def geam_in_place(shared, op, leading, factor):
    memory = Memory()
    c, other = (memory.place(name, typed("32F", drawn("32F", 16))) for name in "CO")
    memory.upload()
    terms = [(op, typed("32F", factor), c, leading), (0, typed("32F", 3), other, 4)]
    (ta, *first), (tb, *second) = terms if shared == "A" else reversed(terms)
    said = with_complaint(blas.cublasSgeam, handle(), ta, tb, 3, 3, *first, *second, c, 4)
    return *said, *map(shown, memory.download("C"))


@sweep("routine side", routine=["Strmm_v2", "Sdgmm"], side=[0, 1])
def in_place(routine, side):
    memory = Memory()
    a, c = (memory.place(name, typed("32F", drawn("32F", 16))) for name in "AC")
    memory.upload()
    rest = {"Strmm_v2": (0, 0, 0, 3, 3, typed("32F", 2), a, 4, c, 4, c, 4), "Sdgmm": (3, 3, c, 4, a, 1, c, 4)}
    return blas[f"cublas{routine}"](handle(), side, *rest[routine]), *map(shown, memory.download("C"))
