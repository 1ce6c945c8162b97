"""cuBLASLt's algorithms. A card has many and vgpu has one, so these ask what holds for any of them."""

import numpy as np

from sweep.areas._blaslt import WORKSPACE, cublaslt, descriptor, handle, layout, put, workspace
from sweep.areas._typed import COMPUTE, TYPES, Memory, drawn, shown, typed
from sweep.calling import must
from sweep.cases import sweep

KINDS = {
    "float": "32F 32F 32F 32F 32F 32F", "double": "64F 64F 64F 64F 64F 64F", "half": "32F 32F 16F 16F 16F 16F",
    "all half": "16F 16F 16F 16F 16F 16F", "bfloat": "32F 32F 16BF 16BF 16BF 16BF",
    "tf32": "32F_FAST_TF32 32F 32F 32F 32F 32F", "pedantic": "32F_PEDANTIC 32F 16F 16F 16F 16F",
    "complex": "32F C32F C32F C32F C32F C32F", "bytes to int": "32I 32I 8I 8I 32I 32I", "bytes": "32I 32F 8I 8I 8I 8I",
    "fp8": "32F 32F E4M3 E4M3 16BF E4M3",
}  # fmt: skip
WRONG = {
    "mixed": "32F 32F 32F 16F 32F 32F", "narrow sums": "16F 16F 32F 32F 32F 32F", "scale": "32F 64F 32F 32F 32F 32F",
    "no type": "32F 32F 99 99 32F 32F", "two E5M2": "32F 32F E5M2 E5M2 32F 32F", "C and D": "32F 32F 16F 16F 16F 32F",
}  # fmt: skip
SIDE = 32
OPTIONS = {1: "u4", 2: "i4", 3: "u4", 4: "u4", 5: "u4", 6: "u4", 7: "u2", 8: "u2"}
LISTS = (6, 13)


def numbers_of(kind):
    compute, *types = kind.split()
    return COMPUTE[compute], *(TYPES[each] for each in types)


def described(kind, rows=SIDE):
    product = descriptor("MatmulDesc", *numbers_of(kind)[:2])
    must(put("MatmulDesc", product, 3, 1))
    types = kind.split()[2:]
    return product, *(layout(each, SIDE if index else rows, SIDE)[0] for index, each in enumerate(types))


def suggested(kind):
    """A result of the heuristic. It starts with the algorithm."""
    result, preference = np.zeros(96, "u1"), descriptor("MatmulPreference")
    must(cublaslt.cublasLtMatmulAlgoGetHeuristic(handle(), *described(kind), preference, 1, result, np.zeros(1, "i4")))
    return result


def ids_of(kind, wanted=100):
    ids, found = np.full(100, -1, "i4"), np.array([77], "i4")
    status = cublaslt.cublasLtMatmulAlgoGetIds(handle(), *numbers_of(kind), wanted, ids, found)
    return status, [] if status else ids[: found[0]]


def ask(call, algorithm, number, size):
    value, used = np.zeros(4096, "u1"), np.array([77], "u8")
    status = cublaslt[f"cublasLtMatmulAlgo{call}GetAttribute"](algorithm, number, value if size else None, size, used)
    return status, int(used[0]), value


def configure(algorithm, number, value, form=None):
    return put(
        "MatmulAlgoConfig", algorithm, number, np.array(value).astype(form or OPTIONS[number]), form or OPTIONS[number]
    )


def multiply(kind, algorithm):
    memory, (_, scale, *types), (product, *layouts) = Memory(), kind.split(), described(kind)
    places = [memory.place(name, typed(t, drawn(t, SIDE**2))) for name, t in zip("ABCD", types, strict=True)]
    a, b, c, d = zip(places, layouts, strict=True)
    memory.upload()
    operands = typed(scale, 1), *a, *b, typed(scale, 2), *c, *d
    status = cublaslt.cublasLtMatmul(handle(), product, *operands, algorithm, workspace(), WORKSPACE, None)
    return status or shown(memory.download("D")[0][::43])


@sweep(kind=KINDS | WRONG, wanted=[100, 1, 0, -1])
def get_ids(kind, wanted):
    status, ids = ids_of(kind, wanted)
    return status, 0 < len(ids) <= wanted


@sweep(kind=KINDS | WRONG, number=["first", 9999])
def initialise(kind, number):
    algorithm = np.zeros(64, "u1")
    number = next(iter(ids_of(kind)[1]), 0) if number == "first" else number
    status = cublaslt.cublasLtMatmulAlgoInit(handle(), *numbers_of(kind), number, algorithm)
    if status:
        return status
    return ask("Config", algorithm, 0, 4)[2].view("i4")[0] == number, *(
        ask("Config", algorithm, option, np.dtype(form).itemsize)[2][:4] for option, form in OPTIONS.items()
    )


@sweep(kind={name: kind for name, kind in KINDS.items() if name != "fp8"})
def search(kind):
    """As a program that tunes does: the first algorithm that passes the check, with any of its tiles and stages.

    For 8-bit floats, a card needs more options than these.
    """
    algorithm, result, problem = np.zeros(64, "u1"), np.zeros(96, "u1"), described(kind)

    def listed(capability):
        size = ask("Cap", algorithm, capability, 0)[1]
        return ask("Cap", algorithm, capability, size)[2][:size].view("u4") if size else [0]

    for number in ids_of(kind)[1]:
        must(cublaslt.cublasLtMatmulAlgoInit(handle(), *numbers_of(kind), number, algorithm))
        for tile in listed(6):
            for stages in listed(13):
                must(configure(algorithm, 1, tile) or configure(algorithm, 6, stages))
                if not cublaslt.cublasLtMatmulAlgoCheck(handle(), *problem, algorithm, result):
                    return multiply(kind, algorithm), result[:64].any(), result[72:76]
    return "none"


@sweep("number size", number=[*range(-1, 25), 999], size=["asked", 0, 2, 4, 8, 4096])
def capability(number, size):
    """How long a list is depends on the algorithm."""
    algorithm = suggested(KINDS["half"])
    if number in LISTS and size in (2, 4, 8):
        return "depends"
    status, used, _ = ask("Cap", algorithm, number, ask("Cap", algorithm, number, 0)[1] if size == "asked" else size)
    return status or (used % 4 if number in LISTS else used,)


@sweep(kind=KINDS)
def implementation(kind):
    """The types of the sums and of the factors, and whether D may lie apart from C."""
    algorithm = suggested(kind)
    return ask("Cap", algorithm, 15, 8)[2][1:3], ask("Cap", algorithm, 4, 4)[2][:4]


@sweep("number size", number=[*range(-1, 10), 999], size=[0, 2, 4, 8])
def get_option(number, size):
    status, used, _ = ask("Config", suggested(KINDS["float"]), number, size)
    return status or (used,)


@sweep("number form", "number value", number=[*range(-1, 10), 999], form=["i4", "i2", "i8"], value=[1, 0, 9999, -1])
def set_option(number, form, value):
    algorithm = suggested(KINDS["float"])
    status = configure(algorithm, number, value, form)
    return status or ask("Config", algorithm, number, np.dtype(form).itemsize)[2][:8]


@sweep(change=[
    None, "other types", "shapes", "zeros", (1, 9999), (2, 0), (3, 3), (5, 999), (6, 999), (7, 99), (8, 999),
], kind={"float": KINDS["float"]})  # fmt: skip
def check(kind, change):
    algorithm = suggested(KINDS["double"] if change == "other types" else kind)
    if change == "zeros":
        algorithm[:] = 0
    refused = isinstance(change, tuple) and configure(algorithm, *change)
    problem = described(kind, SIDE - 8 * (change == "shapes"))
    status = cublaslt.cublasLtMatmulAlgoCheck(handle(), *problem, algorithm, np.zeros(96, "u1"))
    return refused, status, multiply(kind, algorithm)


@sweep(call=["Init", "GetIds", "GetIds count", "Check", "Check result", "Cap", "Config", "Set"])
def null_arguments(call):
    kind, room, named = KINDS["float"], np.zeros(96, "u1"), cublaslt.function
    calls = {
        "Init": lambda: named("cublasLtMatmulAlgoInit")(handle(), *numbers_of(kind), 0, None),
        "GetIds": lambda: named("cublasLtMatmulAlgoGetIds")(handle(), *numbers_of(kind), 1, None, room),
        "GetIds count": lambda: named("cublasLtMatmulAlgoGetIds")(handle(), *numbers_of(kind), 1, room, None),
        "Check": lambda: named("cublasLtMatmulAlgoCheck")(handle(), *described(kind), None, room),
        "Check result": lambda: named("cublasLtMatmulAlgoCheck")(handle(), *described(kind), suggested(kind), None),
        "Set": lambda: configure(None, 1, 0),
    }
    return calls[call]() if call in calls else ask(call, None, 0, 4)[0]
