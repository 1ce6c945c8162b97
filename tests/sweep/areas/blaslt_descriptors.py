"""cuBLASLt's descriptors and their attributes."""

import numpy as np

from sweep.areas._blaslt import cublaslt, descriptor, handle, layout, put
from sweep.areas._typed import COMPUTE, TYPES
from sweep.calling import must
from sweep.cases import sweep

CREATED_WITH = {"MatmulDesc": (68, 0), "MatrixLayout": (0, 3, 4, 5), "MatmulPreference": ()}
OPAQUE_SIZES = {"MatmulDesc": 256, "MatrixLayout": 64, "MatmulPreference": 64}
NUMBERS = {"MatmulDesc": range(-1, 27), "MatrixLayout": range(-1, 10), "MatmulPreference": [0, 1, 3, *range(5, 10), 12]}
NUMBERS["MatmulDesc"] = [*(set(NUMBERS["MatmulDesc"]) - {9, 16}), *range(31, 39)]
ATTRIBUTES = {f"{kind} {n}": (kind, n) for kind, numbers in NUMBERS.items() for n in [*sorted(numbers), 999]}


def get(kind, target, number, size=None):
    """With no size, it asks for that first."""
    value, used = np.full(16, 7, "u1"), np.array([77], "u8")
    function = cublaslt[f"cublasLt{kind}GetAttribute"]
    if size is None:
        size = 4 if function(target, number, None, 0, used) else int(used[0])
    status = function(target, number, value, size, used)
    return status, value, None if status else used


@sweep("attribute size", attribute=ATTRIBUTES, size=[None, 0, 4, 8])
def get_attribute(attribute, size):
    kind, number = attribute
    return get(kind, descriptor(kind, *CREATED_WITH[kind]), number, size)


@sweep("attribute value", attribute=ATTRIBUTES, value=[0, 1, 3, 9999, -1])
def set_attribute(attribute, value):
    kind, number = attribute
    target = descriptor(kind, *CREATED_WITH[kind])
    if (kind, number) == ("MatmulDesc", 38):
        value = 0  # it is a descriptor's address
    statuses = [put(kind, target, number, np.array(value).astype(form), form) for form in ("i1", "i4", "i8")]
    return statuses, get(kind, target, number)


@sweep("kind missing", kind=list(CREATED_WITH), missing=["descriptor", "value", "used", "all"])
def null_arguments(kind, missing):
    target = None if missing == "descriptor" else descriptor(kind, *CREATED_WITH[kind])
    value = None if missing in ("value", "all") else np.zeros(1, "i4")
    used, size = None if missing in ("used", "all") else np.zeros(1, "u8"), 0 if missing == "all" else 4
    getter, setter = (cublaslt[f"cublasLt{kind}{way}Attribute"] for way in ("Get", "Set"))
    return (
        getter(target, 0, value, size, used),
        setter(target, 0, value, size),
        cublaslt[f"cublasLt{kind}Destroy"](None),
    )


@sweep("kind short", kind=list(CREATED_WITH), short=[0, 8, 56])
def in_the_programs_memory(kind, short):
    """Such a descriptor is plain data, so a copy of it serves too."""
    room = np.zeros(OPAQUE_SIZES[kind], "u1")
    if status := cublaslt[f"cublasLt{kind}Init_internal"](room, room.size - short, *CREATED_WITH[kind]):
        return status
    number = 3
    must(put(kind, room, number, 1, "u8" if kind == "MatrixLayout" else "i4"))
    copy = room.copy()
    return get(kind, copy, number), get(kind, copy, 0)


@sweep(compute=[*COMPUTE.values(), 0, 63, 76, 80, -1], scale=TYPES)
def create_product(compute, scale):
    made = np.zeros(1, "u8")
    return cublaslt.cublasLtMatmulDescCreate(made, compute, scale) or cublaslt.cublasLtMatmulDescDestroy(made[0])


@sweep(kind=TYPES, rows=[3, 0, 2**31, 2**40], leading=[5, 2, 0, -1])
def create_layout(kind, rows, leading):
    made = np.zeros(1, "u8")
    return cublaslt.cublasLtMatrixLayoutCreate(made, kind, rows, 4, leading) or cublaslt.cublasLtMatrixLayoutDestroy(
        made[0]
    )


PREFERENCES = [
    None,
    (0, 1),
    (0, 2),
    (0, 99),
    (1, 0, "u8"),
    (3, 0),
    (5, 4),
    (5, 1),
    (5, 3),
    (12, 0, "u8"),
    (12, 1, "u8"),
]


@sweep(wanted=[1, 0, -1], missing=[None, *range(10)], preferred=PREFERENCES)
def heuristic(wanted, missing, preferred):
    square, preference = layout("32F", 16, 16)[0], descriptor("MatmulPreference")
    refused = put("MatmulPreference", preference, *preferred) if preferred else 0
    found = np.array([77], "i4")
    arguments = [
        handle(),
        descriptor("MatmulDesc", 68, 0),
        *[square] * 4,
        preference,
        wanted,
        np.zeros(96, "u1"),
        found,
    ]
    if missing is not None:
        arguments[missing] = 0
    status = cublaslt.cublasLtMatmulAlgoGetHeuristic(*arguments)
    return status, refused, None if status else found


@sweep(call=["MatmulDescCreate", "MatrixLayoutCreate", "MatmulPreferenceCreate", "Destroy"])
def null_handle(call):
    return cublaslt[f"cublasLt{call}"](None, 68 * (call == "MatmulDescCreate"), 0, 0, 0)


@sweep()
def create_handle():
    made = np.zeros(1, "u8")
    return cublaslt.cublasLtCreate(made), cublaslt.cublasLtDestroy(made[0])
