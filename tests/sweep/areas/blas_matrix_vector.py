"""cuBLAS, level 2."""

from sweep.areas._blas import declare, each, family, usual, widened, without_factors

PRODUCT = ["A nan", "x inf third", "y nan"]
UPDATE = ["x nan", "A nan upper"]
GEMV = "op m n alpha A lda x incx beta y* incy"
BATCHED = "op m n alpha A[] lda x[] incx beta y[]* incy batch"
STRIDED = "op m n alpha A lda sa x incx sx beta y* incy sy batch"
WRITTEN = [1, 2, -2]  # gemv takes a step of 0, and a card's threads then race for the one element

family("gemv", each("gemv_v2"), GEMV, PRODUCT, ["op lda", "op m", "op n", "m lda"], incy=WRITTEN)
family("gemv_batched", each("gemvBatched"), BATCHED, PRODUCT, ["op n"], incy=WRITTEN)
family("gemv_strided", each("gemvStridedBatched"), STRIDED, PRODUCT, ["op n"], incy=WRITTEN)
without_factors("gemv", each("gemv_v2"), GEMV, "A,x")
for letters, (inner, outer) in {
    "HSH": ("16F",) * 2,
    "HSS": ("16F", "32F"),
    "TST": ("16BF",) * 2,
    "TSS": ("16BF", "32F"),
}.items():
    for form, signature in {"Batched": BATCHED, "StridedBatched": STRIDED}.items():
        fixed = usual(signature, A_type=inner, x_type=inner, y_type=outer)
        declare("gemv_mixed", widened({f"{letters}gemv{form}": "32F"}), signature, fixed=fixed, op=[0, 1])

family("gbmv", each("gbmv_v2"), "op m n kl ku alpha A lda x incx beta y* incy", PRODUCT[::2], ["op n"])
for stem, letters in [("sy", "SDCZ"), ("he", "CZ")]:
    real = "'" * (stem == "he")
    signature = "fill n alpha A lda x incx beta y* incy"
    family(f"{stem}mv", each(f"{stem}mv_v2", letters), signature, [*PRODUCT, "A nan upper"])
    family(f"{stem}r", each(f"{stem}r_v2", letters), f"fill n alpha{real} x incx A* lda", UPDATE)
    family(f"{stem}r2", each(f"{stem}r2_v2", letters), "fill n alpha x incx y incy A* lda", UPDATE[:1])
for stem, letters in [("s", "SD"), ("h", "CZ")]:
    real = "'" * (stem == "h")
    family(f"{stem}bmv", each(f"{stem}bmv_v2", letters), "fill n band alpha A lda x incx beta y* incy")
    family(f"{stem}pmv", each(f"{stem}pmv_v2", letters), "fill n alpha A x incx beta y* incy")
    family(f"{stem}pr", each(f"{stem}pr_v2", letters), f"fill n alpha{real} x incx A*")
    family(f"{stem}pr2", each(f"{stem}pr2_v2", letters), "fill n alpha x incx y incy A*")

GER = "m n alpha x incx y incy A* lda"
family("ger", each("ger_v2", "SD") | each("geru_v2", "CZ") | each("gerc_v2", "CZ"), GER, UPDATE, ["m lda"])
without_factors("ger", each("ger_v2"), GER, "x,y")
for action in ("mv", "sv"):
    specials = ["A nan upper", "A nan diagonal", "A 0 diagonal", "x nan third"]
    family(f"tr{action}", each(f"tr{action}_v2"), "fill op diag n A lda x* incx", specials, ["n lda"])
    family(f"tb{action}", each(f"tb{action}_v2"), "fill op diag n band A lda x* incx")
    family(f"tp{action}", each(f"tp{action}_v2"), "fill op diag n A x* incx")
family("tpttr", each("tpttr", wide=False), "fill n B A* lda")
family("trttp", each("trttp", wide=False), "fill n A lda B*")
