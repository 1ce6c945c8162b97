"""cuBLAS's handles, their modes, and its copies."""

import ctypes

import numpy as np

from sweep.areas._blas import blas, handle, set_mode, with_complaint
from sweep.areas._typed import Memory, typed
from sweep.calling import Device, Library, after_case, made, must, runtime
from sweep.cases import around, sweep

light = Library("libcublasLt.so.13")
MODES = {
    "PointerMode_v2": around(range(2)),
    "AtomicsMode": around(range(2)),
    "MathMode": [*range(34), -1, 9999],
    "SmCountTarget": [0, 1, 132, 133, 5000, -1],
    "EmulationStrategy": around(range(3)),
}


@sweep(setting={f"{name} {value}": (name, value) for name, values in MODES.items() for value in values})
def mode(setting):
    name, value = setting
    before, after = np.array([[77], [77]], "i4")
    must(blas[f"cublasGet{name}"](handle(), before))
    after_case.callback(blas[f"cublasSet{name}"], handle(), before[0])
    return blas[f"cublasSet{name}"](handle(), value), blas[f"cublasGet{name}"](handle(), after), before, after


@sweep("name missing", name=[*MODES, "Stream_v2"], missing=["handle", "result"])
def null_arguments(name, missing):
    if missing == "handle":
        return blas[f"cublasGet{name}"](None, np.zeros(1, "u8")), blas[f"cublasSet{name}"](None, 0)
    return blas[f"cublasGet{name}"](handle(), None)


@sweep(routine=["Destroy_v2", "Sscal_v2", "Sgemm_v2", "Sgemv_v2", "GemmEx", "SetWorkspace_v2"])
def no_handle(routine):
    return blas[f"cublas{routine}"](*[None] * 19)


@sweep(routine=["Sdot_v2", "Snrm2_v2", "Sasum_v2", "Isamax_v2"])
def no_result(routine):
    x = Device(np.ones(4, "f4"))
    return blas[f"cublas{routine}"](handle(), 4, x, 1, *([x, 1] if routine == "Sdot_v2" else []), None)


@sweep(which=["made", 0, 1, 2])
def stream(which):
    own, found = made(blas.cublasCreate_v2, destroy=blas.cublasDestroy_v2), np.zeros(1, "u8")
    value = made(runtime.cudaStreamCreate, destroy=runtime.cudaStreamDestroy) if which == "made" else which
    return blas.cublasSetStream_v2(own, value), blas.cublasGetStream_v2(own, found), int(found[0]) == value


@sweep("offset size", offset=[0, 256, 128, 16, 1, None], size=[1024, 0])
def workspace(offset, size):
    own, room = made(blas.cublasCreate_v2, destroy=blas.cublasDestroy_v2), Device(np.zeros(2048, "u1"))
    return blas.cublasSetWorkspace_v2(own, None if offset is None else room.address + offset, size)


@sweep("call status", call=["GetStatusName", "GetStatusString"], status=[*range(18), -1])
def status_text(call, status):
    texts = (blas.function(f"cublas{call}", ctypes.c_char_p), light.function(f"cublasLt{call}", ctypes.c_char_p))
    return [text(status) for text in texts]


@sweep(which=around(range(3)))
def version(which):
    """The parts agree with the whole, whichever release it is."""
    whole, part, light_part = np.zeros((3, 1), "i4")
    statuses = blas.cublasGetProperty(which, part), light.cublasLtGetProperty(which, light_part)
    must(blas.cublasGetVersion_v2(handle(), whole))
    parts = dict(enumerate([whole[0] // 10000, whole[0] // 100 % 100, whole[0] % 100]))
    same = light.function("cublasLtGetVersion", ctypes.c_size_t)() == whole[0]
    return *statuses, bool(same), bool(part[0] == light_part[0] == parts.get(which, 0)), int(parts[0])


def copied(call, sizes, source_step, target_step):
    memory, host = Memory(), np.arange(100, 164, dtype="i2")
    device = memory.place("device", np.arange(64, dtype="i2"))
    memory.upload()
    source, target = (host, device) if call.startswith("Set") else (device, host)
    said = with_complaint(blas[f"cublas{call}"], *sizes, source, source_step, target, target_step, None)
    return *said, *memory.download(["device"]), host


def copies(shape):
    return [f"{way}{shape}{when}{wide}" for way in ("Set", "Get") for when in ("", "Async") for wide in ("", "_64")]


@sweep(
    "incx incy",
    "n size",
    call=copies("Vector"),
    n=[3, 0],
    size=[2, 6, 0, -1],
    incx=[1, 2, 0, -1],
    incy=[1, 3, 0, -1],
)
def copy_vector(call, n, size, incx, incy):
    return copied(call, (n, size), incx, incy)


@sweep(
    *("rows lda", "columns lda", "lda ldb"),
    call=copies("Matrix"), rows=[3, 0, -1], columns=[2, 1, 0, -1], size=[2, 6, 0, -1], lda=[4, 3, 2, 0], ldb=[5, 2, 0],
)  # fmt: skip
def copy_matrix(call, rows, columns, size, lda, ldb):
    return copied(call, (rows, columns, size), lda, ldb)


@sweep(launches=[2])
def captured(launches):
    """A scalar on the device is read at each launch."""
    queue, x = made(runtime.cudaStreamCreate, destroy=runtime.cudaStreamDestroy), Device(typed("32F", [2, 3, 4]))
    set_mode("Stream_v2", queue)
    set_mode("PointerMode_v2", 1)
    must(runtime.cudaStreamBeginCapture(queue, 2))
    statuses = [
        blas.cublasSscal_v2(handle(), 1, x.address + 4 * by, x.address + 4 * at, 1) for by, at in [(0, 1), (1, 2)]
    ]
    graph = ctypes.c_void_p()
    must(runtime.cudaStreamEndCapture(queue, ctypes.byref(graph)))
    runnable = made(runtime.cudaGraphInstantiate, graph, 0, destroy=runtime.cudaGraphExecDestroy)
    for _ in range(launches):
        must(runtime.cudaGraphLaunch(runnable, queue))
    return *statuses, x.get()
