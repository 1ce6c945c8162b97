"""cuBLASLt's products: types, layouts, epilogues and scales."""

from sweep.areas._blaslt import POINTERS, matmul
from sweep.areas._typed import COMPUTE
from sweep.cases import around, sweep

PLAIN = [f"{kind} {kind} {kind} {kind}" for kind in ("32F", "64F", "16F", "16BF", "C32F", "C64F", "8I", "32I", "E4M3")]
MIXED = ["16F 16F 32F 32F", "16BF 16BF 32F 32F", "8I 8I 32I 32I", "8I 8I 32F 32F", "C8I C8I C32F C32F"]
ODD = ["32F 16F 32F 32F", "32F 32F 16F 16F", "16F 16F 16F 32F", "16F 16F 32F 16F", "16F 16F 16BF 16BF", "99 99 32F 32F"]
EIGHT_BITS = ["E4M3 E4M3 32F 32F", "E4M3 E4M3 16BF E4M3"]
# What each kind of product is usually computed and scaled in.
KINDS = {
    "float": ("32F 32F 32F 32F", "32F", "32F"),
    "double": ("64F 64F 64F 64F", "64F", "64F"),
    "half": ("16F 16F 16F 16F", "32F", "32F"),
    "all half": ("16F 16F 16F 16F", "16F", "16F"),
    "bfloat": ("16BF 16BF 16BF 16BF", "32F", "32F"),
    "half to float": ("16F 16F 32F 32F", "32F", "32F"),
    "complex": ("C32F C32F C32F C32F", "32F", "C32F"),
    "bytes to int": ("8I 8I 32I 32I", "32I", "32I"),
    "bytes": ("8I 8I 8I 8I", "32I", "32F"),
    "fp8 to float": ("E4M3 E4M3 32F 32F", "32F", "32F"),
    "fp8 to half": ("E4M3 E5M2 16F 16F", "32F", "32F"),
    "fp8": ("E4M3 E4M3 16BF E4M3", "32F", "32F"),
}
FEW = {name: KINDS[name] for name in ("float", "half", "bytes to int", "bytes", "fp8 to float", "fp8")}
EPILOGUES = [1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512]


def default_bias(types):
    a, _, c, d = types.split()
    return "32F" if d == "8I" else d if a[0] != "E" else "16BF" if c == "32F" else c


@sweep("types compute", types=PLAIN + MIXED + ODD + EIGHT_BITS, compute=list(COMPUTE))
def compute_types(types, compute):
    scale = "32F" if types.endswith("8I") else "C" * types.startswith("C") + compute[:3]
    return matmul(types, compute, scale, alpha=1)


@sweep("kind scale", kind=KINDS, scale=["32F", "64F", "16F", "16BF", "32I", "C32F"])
def scale_types(kind, scale):
    return matmul(*kind[:2], scale, alpha=1)


@sweep(
    "inputs c d",
    inputs=["E4M3 E4M3", "E4M3 E5M2", "E5M2 E4M3", "E5M2 E5M2"],
    c=["16BF", "16F", "32F", "E4M3"],
    d=["16BF", "16F", "32F", "E4M3", "E5M2"],
)
def fp8_types(inputs, c, d):
    return matmul(f"{inputs} {c} {d}")


@sweep("kind ta tb", kind=KINDS, ta=[1, 0, 2], tb=[0, 1, 2])
def operations(kind, ta, tb):
    return matmul(*kind, ta=ta, tb=tb, alpha=1)


@sweep("kind orders ta", kind=FEW, orders=["0000", "1111", "1000", "0100", "0011", "0010", "1100"], ta=[1, 0])
def orders(kind, orders, ta):
    return matmul(*kind, orders=orders, ta=ta, alpha=1)


@sweep("kind m", "kind n", "kind k", kind=FEW, m=[32, 24, 20, 18, 1, 0], n=[16, 3, 1, 0], k=[48, 24, 20, 1, 0])
def sizes(kind, m, n, k):
    return matmul(*kind, m=m, n=n, k=k, alpha=1, paddings=(-k % 16, -k % 16, -m % 16, -m % 16))


@sweep("kind which padding", kind=FEW, which=["A", "B", "CD", "C"], padding=[16, 8, 4, 1, -1])
def leading_dimensions(kind, which, padding):
    return matmul(*kind, paddings=[padding * (name in which) for name in "ABCD"], alpha=1)


@sweep("kind which offset", kind=FEW, which=["A", "B", "CD"], offset=[16, 8, 4])
def alignment(kind, which, offset):
    return matmul(*kind, offsets=[offset * (name in which) for name in "ABCD"], alpha=1, use_heuristic=False)


@sweep(which=range(8))
def shapes_that_do_not_fit(which):
    return matmul(mismatch=[-4 * (index == which) for index in range(8)])


BATCHES = [(2, 2, 2, 2), (1, 2, 2, 2), (2, 1, 2, 2), (2, 2, 1, 2), (2, 2, 2, 1), (0, 0, 0, 0), (-1,) * 4]


@sweep("kind pointed", kind=FEW, batches=BATCHES, pointed=[False, True])
def batched(kind, batches, pointed):
    return matmul(*kind, batches=batches, pointed=pointed, alpha=1)


@sweep("kind mode", "mode stride", kind=FEW, mode=around(range(5)), stride=[0, 32])
def pointer_modes(kind, mode, stride):
    return matmul(*kind, mode=mode, alpha=1, batches=(2,) * 4, attributes=[(14, stride, "i8")])


@sweep(
    *("kind special alpha", "kind special beta", "mode special alpha", "mode special beta"),
    kind={name: KINDS[name] for name in ("float", "half", "fp8")},
    special=["A nan", "C nan", "A 400"], alpha=[1, 0], beta=[1, 0], mode=[0, 1],
)  # fmt: skip
def special_values(kind, special, alpha, beta, mode):
    return matmul(*kind, special=special, alpha=alpha, beta=beta, mode=mode, pointers="amax" * (kind == KINDS["fp8"]))


@sweep(epilogue=[2, 32], special=["A nan", "C inf", "C -inf"])
def special_activations(epilogue, special):
    return matmul(epilogue=epilogue, special=special)


@sweep(
    case=["C beta=0", "C beta=1", "A alpha=0", "B alpha=0", "A alpha=1", "D alpha=1", "alpha beta=1", "beta alpha=1"]
)
def null_pointers(case):
    null, factor = case.split()
    return matmul(null=null, **{factor[:-2]: int(factor[-1])})


@sweep("kind padding", kind=FEW, padding=[0, -16])
def in_place(kind, padding):
    return matmul(*kind, in_place=True, alpha=1, paddings=(0, 0, 16 + padding, 16))


def with_epilogue(kind, epilogue, **options):
    types = kind[0].split()
    aux = None if not epilogue & 128 else "bits" if epilogue & 10 else types[2]
    defaults = {"bias": default_bias(kind[0]), "aux": aux, "alpha": 1 if "I" in kind[0] else 0.125}
    return matmul(*kind, epilogue=epilogue, **(defaults | options))


@sweep("kind epilogue", kind=KINDS, epilogue=EPILOGUES)
def epilogues(kind, epilogue):
    return with_epilogue(kind, epilogue)


@sweep("epilogue change", epilogue=EPILOGUES[1:], change={
    "NT": {"ta": 0, "tb": 1}, "NN": {"ta": 0}, "rows": {"orders": "1111"}, "rows in": {"orders": "1100"},
    "no bias": {"bias": None}, "no aux": {"aux": None}, "short aux": {"aux_leading": 16}, "aux 40": {"aux_leading": 40},
    "batch": {"batches": (2,) * 4, "attributes": [(10, 64, "i8"), (13, 2048, "i8")]},
})  # fmt: skip
def epilogue_edges(epilogue, change):
    return with_epilogue(KINDS["bfloat"], epilogue, **change)


@sweep(epilogue=[0, 3, 8, 34, 128, 9999])
def no_such_epilogue(epilogue):
    return matmul(epilogue=epilogue, bias="32F", aux="32F")


@sweep("kind bias", kind=KINDS, bias=["32F", "16F", "16BF", "64F", "32I"])
def bias_types(kind, bias):
    return with_epilogue(kind, 4, bias=bias, bias_type=bias)


@sweep("kind pointers", kind=KINDS, pointers=[*POINTERS, "a_scale b_scale d_scale amax"])
def scales(kind, pointers):
    return matmul(*kind, pointers=pointers, alpha=1)


@sweep("kind a b", kind={name: KINDS[name] for name in ("fp8 to float", "float")}, a=[0, 3, 1, 2, 6], b=[0, 3, 2])
def scale_modes(kind, a, b):
    return matmul(*kind, pointers="a_scale b_scale", attributes=[(31, a), (32, b)])


SETTINGS = [
    *((number, value) for number in (3, 4) for value in (3, 4, -1)),
    *((5, 1), (6, 0), (6, 1), (6, 2), (6, 3), (15, 1), (15, 133), (15, -1), (25, 1, "i1"), (25, 2, "i1")),
    *(
        (26, 2),
        (26, 99),
        (22, 2),
        (33, 2),
        (34, 2),
        (34, 3),
        (35, 2),
        (37, 2),
        (36, 256, "u8"),
        (0, 0),
        (0, 99),
        (1, 99),
    ),
]


@sweep("kind setting", kind={name: KINDS[name] for name in ("float", "fp8")}, setting=SETTINGS)
def other_attributes(kind, setting):
    return matmul(*kind, m=16, k=16, attributes=[setting])


@sweep(setting=[(1, 5), (1, -1), (7, 256, "i8"), (8, 2), (6, -1, "i8"), (4, -16, "i8")])
def other_layouts(setting):
    return matmul(m=16, k=16, layouts=[setting], offsets=(2048,) * 4)
