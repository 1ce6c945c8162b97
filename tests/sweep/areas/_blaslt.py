"""Makes a cuBLASLt product from a few options."""

import functools

import numpy as np

from sweep.areas._typed import COMPUTE, TYPES, Memory, drawn, shown, typed
from sweep.calling import Library, made, must, runtime

cublaslt = Library("libcublasLt.so.13")
WORKSPACE = 32 << 20
POINTERS = {"a_scale": 17, "b_scale": 18, "c_scale": 19, "d_scale": 20, "amax": 21, "aux_scale": 23, "aux_amax": 24}


@functools.cache
def handle():
    return made(cublaslt.cublasLtCreate)


@functools.cache
def workspace():
    return made(runtime.cudaMalloc, WORKSPACE)


def descriptor(kind, *arguments):
    return made(cublaslt[f"cublasLt{kind}Create"], *arguments, destroy=cublaslt[f"cublasLt{kind}Destroy"])


def put(kind, target, number, value, form="i4"):
    value = np.array([value], form)
    return cublaslt[f"cublasLt{kind}SetAttribute"](target, number, value, value.nbytes)


@functools.cache
def _preference():
    preference = made(cublaslt.cublasLtMatmulPreferenceCreate)
    must(put("MatmulPreference", preference, 1, WORKSPACE, "u8"))
    return preference


def layout(kind, rows, columns, order=0, padding=0, batch=1, attributes=()):
    """Also gives the number of elements in one matrix."""
    lines, length = (rows, columns) if order == 1 else (columns, rows)
    made_layout = descriptor("MatrixLayout", TYPES[kind], rows, columns, length + padding)
    size = max(lines * (length + max(padding, 0)), 1)
    changed = [(1, order)] * (order != 0) + [(5, batch), (6, size, "i8")] * (batch != 1)
    for attribute in [*changed, *attributes]:
        put("MatrixLayout", made_layout, *attribute)
    return made_layout, size


def matmul(
    types="32F 32F 32F 32F", compute="32F", scale="32F", ta=1, tb=0, m=32, n=16, k=48, orders="0000", batches=(1,) * 4,
    paddings=(0,) * 4, offsets=(0,) * 4, alpha=0.5, beta=2, mode=0, epilogue=1, bias=None, bias_type=None,
    aux=None, aux_type=None, aux_leading=128, pointers="", attributes=(), layouts=(), special="", null="",
    in_place=False, pointed=False, mismatch=(0,) * 8, use_heuristic=True, inputs=None, whole=False, scales=256,
):  # fmt: skip
    """Gives the statuses of the heuristic and the product, and a sample of each output.

    `bias` and `aux` are the types that those arrays are filled with; `bias_type` and `aux_type` are what is declared.
    """
    memory, kinds, described, addresses = Memory(), types.split(), [], {}
    shapes = np.add([(k, m) if ta else (m, k), (n, k) if tb else (k, n), (m, n), (m, n)], np.reshape(mismatch, (4, 2)))
    count = max(*batches, 1)
    for name, kind, shape, order, batch, padding, offset in zip(
        "ABCD", kinds, shapes, orders, batches, paddings, offsets, strict=True
    ):
        extra = [*layouts, *[(8, 1), (6, 0, "i8")] * pointed]
        made_layout, size = layout(kind, *shape, int(order), padding, batch, extra)
        values = inputs[name] if inputs and name in inputs else drawn(kind, (size + 64) * count)
        values = np.full(len(values), float(special[2:])) if special.startswith(f"{name} ") else values
        array = typed(kind, values)
        addresses[name] = memory.place(name, array, offset)
        if pointed:
            step = size * typed(kind, 0).nbytes
            addresses[name] = memory.place(
                f"{name}s", np.array([addresses[name] + i * step for i in range(count)], "u8")
            )
        described.append(made_layout)
    if in_place:
        addresses["C"] = addresses["D"]

    product, outputs = descriptor("MatmulDesc", COMPUTE[compute], TYPES[scale]), ["D"]
    settings = [(3, ta), (4, tb), *[(2, mode)] * (mode != 0), *[(7, epilogue)] * (epilogue != 1)]
    if bias:
        settings += [(8, memory.place("bias", typed(bias, drawn(bias, 256))), "u8")]
        outputs += ["bias"] * bool(epilogue & 0x310)
    if aux:
        values = (
            typed(aux, drawn(aux, 128 * n * count)) if aux != "bits" else typed("8U", np.arange(512 * n) * 37 % 256)
        )
        settings += [(11, memory.place("aux", values), "u8"), (12, aux_leading, "i8")]
        outputs += ["aux"]
    settings += [(number, TYPES[kind]) for number, kind in ((26, bias_type), (22, aux_type)) if kind]
    for index, name in enumerate(pointers.split()):
        factors = 2.0 ** ((np.arange(scales) + index) % 3 - 2) * (1 if index % 3 != 2 else 3)
        settings += [(POINTERS[name], memory.place(name, typed("32F", factors)), "u8")]
        outputs += [name] * ("amax" in name)
    refused = [setting[0] for setting in [*settings, *attributes] if put("MatmulDesc", product, *setting)]

    for name, value, on_device in [("alpha", alpha, mode != 0), ("beta", beta, mode in (1, 2))]:
        array = typed(scale, value * (1 + np.arange(256) % 3))
        addresses[name] = memory.place(name, array) if on_device else array
    addresses |= dict.fromkeys(null.split(), None)
    memory.upload()
    results, found = np.zeros(96, "u1"), np.array([77], "i4")
    first = cublaslt.cublasLtMatmulAlgoGetHeuristic(handle(), product, *described, _preference(), 1, results, found)
    a, b, c, d = zip((addresses[name] for name in "ABCD"), described, strict=True)
    algorithm = results if use_heuristic and not first and found[0] else None
    operands = addresses["alpha"], *a, *b, addresses["beta"], *c, *d
    second = cublaslt.cublasLtMatmul(handle(), product, *operands, algorithm, workspace(), WORKSPACE, None)
    statuses = first, second, int(found[0]) if not first else None, refused
    if second:
        return statuses
    arrays = memory.download(outputs)
    return *statuses, *(arrays if whole else (shown(_sample(array)) for array in arrays))


def _sample(array):
    return array if isinstance(array, int) else array[:: len(array) // 24 | 1]
