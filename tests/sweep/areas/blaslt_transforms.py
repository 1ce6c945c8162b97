"""cuBLASLt's sums of matrices in any order, and its auxiliary matrices and block scales for 8-bit floats."""

import numpy as np

from sweep.areas._blaslt import cublaslt, descriptor, handle, matmul, put
from sweep.areas._typed import TYPES, Memory, drawn, shown, typed
from sweep.cases import around, sweep

KINDS = ["32F", "64F", "16F", "16BF", "8I", "32I", "C32F", "C64F", "8U", "E4M3", "C16F", "C8I"]
HEIGHTS = {2: 1, 3: 8, 4: 32}  # of a tile, by its order


def matrix(kind, order, rows, columns, padding, batch):
    """Its layout and its values."""
    if order in HEIGHTS:
        leading, lines = 32 * (rows + -rows % HEIGHTS[order]), -(-columns // 32)
    else:
        leading, lines = (columns, rows) if order == 1 else (rows, columns)
    made, size = (
        descriptor("MatrixLayout", TYPES[kind], rows, columns, leading + padding),
        lines * (leading + max(padding, 0)),
    )
    for attribute in [(1, order), (5, batch), (6, size, "i8")]:
        put("MatrixLayout", made, *attribute)
    return made, typed(kind, drawn(kind, max(size, 1) * max(batch, 3)))


def transform(
    kinds=("32F",) * 3,
    scale="32F",
    orders=(0, 0, 0),
    ta=0,
    tb=0,
    m=3,
    n=4,
    paddings=(1, 1, 1),
    batches=(1, 1, 1),
    alpha=3,
    beta=2,
    mode=0,
    null="",
    special="",
    mismatch=(0,) * 4,
    in_place="",
):
    memory, given = Memory(), {}
    shapes = np.add([(n, m) if ta else (m, n), (n, m) if tb else (m, n), (m, n)], np.reshape([*mismatch, 0, 0], (3, 2)))
    for name, kind, order, shape, padding, batch in zip("ABC", kinds, orders, shapes, paddings, batches, strict=True):
        given[f"{name}layout"], values = matrix(kind, order, *shape, padding, batch)
        given[name] = memory.place(name, np.full_like(values, np.nan) if special == name else values)
    for name, value, on_device in [("alpha", alpha, mode != 0), ("beta", beta, mode in (1, 2))]:
        array = typed(scale, value * (1 + np.arange(256) % 3) * (1 + 1j))
        given[name] = memory.place(name, array) if on_device else array
    given["described"] = descriptor("MatrixTransformDesc", TYPES[scale])
    refused = [put("MatrixTransformDesc", given["described"], *each) for each in enumerate((mode, ta, tb), 1)]
    given |= dict.fromkeys(null.split()) | dict.fromkeys(in_place, given["C"])
    memory.upload()
    arguments = (given[name] for name in ["described", "alpha", "A", "Alayout", "beta", "B", "Blayout", "C", "Clayout"])
    status = cublaslt.cublasLtMatrixTransform(handle(), *arguments, None)
    if status:
        return status, refused
    (result,) = memory.download("C")
    return 0, shown(result if isinstance(result, int) else result[: len(result) // 3 * max(batches[2], 1)])


@sweep("ab c scale", ab=KINDS[:8], c=KINDS[:8], scale=["32F", "64F", "16F", "16BF", "32I", "C32F", "C64F"])
def types(ab, c, scale):
    return transform((ab, ab, c), scale, m=2, n=2)


@sweep("a c scale", "a c order", a=KINDS[:6], c=KINDS[:6], scale=["32F", "32I"], order=[0, 2, 3])
def conversions(a, c, scale, order):
    return transform((a, a, c), scale, (0, 0, order), beta=0, null="B Blayout", m=2, n=2, paddings=(0,) * 3)


@sweep(kind=KINDS[8:])
def other_types(kind):
    return transform((kind,) * 3)


@sweep("a b null", a=KINDS[:3], b=KINDS[:3], null=["", "B"])
def mixed_terms(a, b, null):
    return transform((a, b, a), beta=0 if null else 2, null=null, m=2, n=2)


@sweep(
    "kind alpha orders",
    kind=["8I", "32I"],
    alpha=[0.5, 0.3, 100, 2**30],
    orders=[(0, 0), (0, 2), (2, 0), (0, 3), (0, 4)],
)
def rounding(kind, alpha, orders):
    return transform(
        (kind,) * 3, "32F", (orders[0], 0, orders[1]), alpha=alpha, beta=0, null="B Blayout", paddings=(0,) * 3
    )


@sweep(
    "source target ta",
    "kind target",
    "kind source",
    "size target",
    "size source",
    "second source",
    "second target",
    source=around(range(5)),
    target=around(range(5)),
    ta=[0, 1],
    kind=["8I", "32F", "32I", "16F"],
    size=[(9, 34), (32, 32), (33, 5)],
    second=["none", "unused", 0, 1, 2, 3, 4],
)
def orders(source, target, ta, kind, size, second):
    options = {"none": {"beta": 0, "null": "B Blayout"}, "unused": {"beta": 0}}.get(second, {})
    orders = source, 0 if options else second, target
    return transform((kind,) * 3, "32F", orders, ta, 0, *size, paddings=(0,) * 3, **options)


@sweep("kind ta tb", kind=["32F", "C32F"], ta=around(range(4)), tb=[0, 1, 2])
def operations(kind, ta, tb):
    return transform((kind,) * 3, kind, ta=ta, tb=tb)


@sweep("source padding", "target padding", source=range(5), target=range(5), padding=[32, 1])
def leading_dimensions(source, target, padding):
    return transform(("8I",) * 3, "32F", (source, 0, target), paddings=[padding] * 3, beta=0, null="B Blayout")


@sweep(which=range(3))
def overlapping_columns(which):
    return transform(paddings=[-(each == which) for each in range(3)])[0]


@sweep(
    "mode batches", mode=around(range(5)), batches=[(1, 1, 1), (2, 2, 2), (1, 2, 2), (2, 1, 2), (2, 2, 1), (0, 0, 0)]
)
def modes_and_batches(mode, batches):
    return transform(mode=mode, batches=batches)


@sweep(
    "null factors",
    factors=[(0, 0), (3, 0)],
    mode=[0, 1],
    null=[
        "",
        "A",
        "B",
        "A Alayout",
        "B Blayout",
        "Alayout",
        "Blayout",
        "beta B Blayout",
        "beta",
        "alpha",
        "C",
        "Clayout",
        "described",
    ],
)
def null_pointers(null, factors, mode):
    return transform(null=null, alpha=factors[0], beta=factors[1], mode=mode)


@sweep("special mode", special="ABC", mode=[0, 1])
def zero_times_nan(special, mode):
    return transform(special=special, alpha=0, beta=0, mode=mode)


@sweep(which=[None, *range(4)], m=[3, 0], n=[4, 0], in_place=["", "A", "B"])
def shapes(which, m, n, in_place):
    return transform(m=m, n=n, mismatch=[int(each == which) for each in range(4)], in_place=in_place)


@sweep("number size", number=range(-1, 5), size=[4, 0, 8], room=[64, 8])
def attributes(number, size, room):
    own, value, used = np.zeros(64, "u1"), np.full(2, 7, "i4"), np.zeros(1, "u8")
    if status := cublaslt.cublasLtMatrixTransformDescInit_internal(own, room, 1):
        return status
    got = cublaslt.cublasLtMatrixTransformDescGetAttribute(own, number, value, size, used)
    return got or (value, used), cublaslt.cublasLtMatrixTransformDescSetAttribute(own, number, value, size)


FP8 = ["E4M3 E4M3 16F E4M3", "E4M3 E4M3 16BF E4M3", "E4M3 E4M3 16BF 16BF", "E4M3 E4M3 16F 16F", "E4M3 E4M3 32F 32F"]
FP8 += ["E4M3 E5M2 16F E4M3", "E5M2 E4M3 16F E4M3", "E5M2 E4M3 16F E5M2", "E5M2 E4M3 16BF E5M2", "E5M2 E4M3 16BF 16BF"]


@sweep(
    "types epilogue",
    "types aux",
    "aux epilogue pointers",
    types=FP8,
    epilogue=[160, 164, 192, 130],
    aux=[None, "E4M3", "E5M2", "16F", "16BF", "32F"],
    pointers=["", "aux_scale", "aux_amax", "aux_scale aux_amax"],
)
def auxiliary(types, epilogue, aux, pointers):
    c = types.split()[2]
    stored, bias = "bits" if epilogue == 130 else aux or c, c.replace("32F", "16BF") if epilogue == 164 else None
    return matmul(types, epilogue=epilogue, aux=stored, aux_type=aux, bias=bias, pointers=pointers, alpha=0.125)


@sweep(
    "a b",
    "a m",
    "b n",
    "a k",
    "b k",
    "a types",
    "b change",
    a=[4, 5, 0],
    b=[4, 5, 0],
    m=[160, 128, 48],
    n=[144, 4, 6],
    k=[272, 128, 640],
    types=[FP8[2], FP8[4], FP8[0]],
    change={
        "none": {},
        "bias": {"epilogue": 4, "bias": "16BF"},
        "relu": {"epilogue": 2},
        "no scales": {"pointers": ""},
        "batch": {"batches": (2,) * 4},
        "beta 0": {"beta": 0},
        "gelu": {"epilogue": 32},
        "fast": {"attributes": [(31, 4), (32, 4), (25, 1, "i1")]},
    },
)
def block_scales(a, b, m, n, k, types, change):
    options = {"pointers": "a_scale b_scale", "attributes": [(31, a), (32, b)], "alpha": 0.125} | change
    return matmul(types, m=m, n=n, k=k, scales=2048, **options)
