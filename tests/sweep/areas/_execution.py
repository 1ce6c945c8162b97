"""One spelling for a call of the runtime and of the driver, and a kernel that reports how it was launched."""

import ctypes
import functools
import struct

import numpy as np

from sweep.calling import Device, Library, after_case, made, must, runtime
from sweep.cases import sweep

driver = Library("libcuda.so.1")
INT, UINT, WORD, FLOAT = np.int32, np.uint32, np.uint64, np.float32
UNTOUCHED = 77
NON_BLOCKING, UNTIMED = 1, 2
WRITE_TIME = ctypes.cast(ctypes.CDLL(None).time, ctypes.c_void_p).value  # a host function that leaves a mark
DO_NOTHING = ctypes.cast(ctypes.CDLL(None).getpid, ctypes.c_void_p).value

_IN_DRIVER = {
    "StreamCreateWithFlags": "StreamCreate",
    "EventCreateWithFlags": "EventCreate",
    "DeviceSynchronize": "CtxSynchronize",
    "GetDeviceCount": "DeviceGetCount",
    "StreamGetCaptureInfo": "StreamGetCaptureInfo_v3",
    "Malloc": "MemAlloc_v2",
    "Free": "MemFree_v2",
    "MallocAsync": "MemAllocAsync",
    "FreeAsync": "MemFreeAsync",
    "MemsetAsync": "MemsetD8Async",
    "Memset": "MemsetD8_v2",
    **{
        f"Device{name}": f"Ctx{name}"
        for verb in ("Get", "Set")
        for name in (f"{verb}Limit", f"{verb}CacheConfig", f"{verb}SharedMemConfig", "GetStreamPriorityRange")
    },
    **{
        name: f"{name}_v2"
        for name in [
            "StreamDestroy",
            "EventDestroy",
            "EventElapsedTime",
            "StreamBeginCapture",
            "StreamUpdateCaptureDependencies",
            "GraphAddNode",
            "GraphAddKernelNode",
            "GraphKernelNodeGetParams",
            "GraphKernelNodeSetParams",
            "GraphExecKernelNodeSetParams",
            "GraphGetEdges",
            "GraphAddDependencies",
            "GraphRemoveDependencies",
            "GraphNodeGetDependencies",
            "GraphNodeGetDependentNodes",
            "GraphExecUpdate",
        ]
    },
}


class Api:
    """`api.StreamQuery` is cudaStreamQuery or cuStreamQuery."""

    def __init__(self, is_driver):
        self.is_driver = is_driver

    def __getattr__(self, name):
        start()
        return driver[f"cu{_IN_DRIVER.get(name, name)}"] if self.is_driver else runtime[f"cuda{name}"]

    __getitem__ = __getattr__


RUNTIME, DRIVER = Api(False), Api(True)


@functools.cache
def start():
    """Makes the primary context current, and gives it."""
    must(runtime.cudaFree(0))
    return made(driver.cuCtxGetCurrent)


def in_both(*crossed, alone=False, **axes):
    """Like `sweep`, with every case in the runtime and in the driver."""
    return sweep(
        *(f"api {group}" for group in [*axes, *crossed]),
        alone=alone,
        api={"runtime": RUNTIME, "driver": DRIVER},
        **axes,
    )


def asked(call, *arguments):
    """The status, and what the call wrote to each argument that is given as a type."""
    given = [np.full(1, UNTOUCHED, each) if isinstance(each, type) else each for each in arguments]
    status = call(*given)
    return status, *(each.item() for each, kind in zip(given, arguments, strict=True) if isinstance(kind, type))


def words(*values):
    """A structure of 64-bit fields with zeros after it, or an array of handles. It lasts until the case ends."""
    numbers = [each.ctypes.data if isinstance(each, np.ndarray) else int(each) % (1 << 64) for each in values]
    array = np.array(numbers + [0] * max(40 - len(numbers), 1), WORD)
    after_case.callback(lambda *kept: None, array, values)
    return array


def pair(low, high):
    return low % (1 << 32) | high % (1 << 32) << 32


def stream(flags=0, priority=0):
    return made(RUNTIME.StreamCreateWithPriority, flags, priority, destroy=runtime.cudaStreamDestroy)


def event(flags=0):
    return made(RUNTIME.EventCreateWithFlags, flags, destroy=runtime.cudaEventDestroy)


_SEEN = [f"%{name}.{axis}" for name in ("nctaid", "ntid", "cluster_nctaid") for axis in "xyz"] + ["%dynamic_smem_size"]
DIRECTIVES = {
    "plain": "",
    "maxntid": ".maxntid 64, 2, 1",
    "reqntid": ".reqntid 32, 2, 1",
    "minnctapersm": ".maxntid 256 .minnctapersm 2",
    "cluster_of_2": ".reqnctapercluster 2, 1, 1",
    "explicit_of_2": ".explicitcluster .reqnctapercluster 2, 1, 1",
    "explicit_of_16": ".explicitcluster .reqnctapercluster 16, 1, 1",
    "explicit": ".explicitcluster",
    "rank_2": ".maxclusterrank 2",
    "block_size": ".blocksareclusters .reqntid 32, 2, 1 .reqnctapercluster 1, 1, 1",
    "block_size_2x2": ".blocksareclusters .reqntid 32, 2, 1 .reqnctapercluster 2, 2, 1",
}


def ptx(directives="", shared=0):
    """Each block of `probe` adds its second argument to the first word, and writes its shape to the others."""
    stores = "".join(f"mov.u32 a, {name}; st.global.u32 [p+{4 * at}], a;\n" for at, name in enumerate(_SEEN, 1))
    tile = f".shared .align 4 .b8 tile[{shared}]; st.volatile.shared.u32 [tile], a;" if shared else ""
    return f""".version 9.0
.target sm_90
.address_size 64
.visible .entry probe(.param .u64 seen, .param .u32 step) {directives}
{{
.reg .b32 a, b; .reg .b64 p; .reg .pred q;
mov.u32 a, %tid.x; mov.u32 b, %tid.y; or.b32 a, a, b; mov.u32 b, %tid.z; or.b32 a, a, b;
setp.ne.u32 q, a, 0;
@q ret;
ld.param.u64 p, [seen]; ld.param.u32 a, [step]; red.global.add.u32 [p], a;
{stores}{tile}
mov.pred q, %is_explicit_cluster; selp.u32 a, 1, 0, q; st.global.u32 [p+{4 + 4 * len(_SEEN)}], a;
ret;
}}
""".encode()


def _load(api, text, unloaded):
    if api.is_driver:
        module = made(api.ModuleLoadData, text, destroy=api.ModuleUnload if unloaded else None)
        return made(api.ModuleGetFunction, module, b"probe")
    library = made(api.LibraryLoadData, text, 0, 0, 0, 0, 0, 0, destroy=api.LibraryUnload if unloaded else None)
    return made(api.LibraryGetKernel, library, b"probe")


@functools.cache
def kernel(api, kind="plain"):
    """One that all cases share, so its attributes must stay as they are."""
    return _load(api, ptx(DIRECTIVES[kind]), False)


def own_kernel(api, kind="plain", shared=0):
    return _load(api, ptx(DIRECTIVES[kind], shared), True)


def report():
    start()
    return Device(np.zeros(len(_SEEN) + 2, UINT))


def seen_in(memory):
    must(runtime.cudaDeviceSynchronize())
    return memory.get()


def arguments(memory, step=1):
    return words(words(memory.address), words(step))


class Dim3(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint), ("y", ctypes.c_uint), ("z", ctypes.c_uint))


def launch(api, function, given, grid=(1, 1, 1), block=(1, 1, 1), shared=0, queue=0, call="LaunchKernel"):
    if api.is_driver:
        return api[call](function, *grid, *block, shared, queue, given, 0)
    return api[call](function, Dim3(*grid), Dim3(*block), given, shared, queue)


def attribute_value(*fields):
    """Of 32 bits each."""
    return words(*np.array([each % (1 << 32) for each in fields] + [0] * (16 - len(fields)), UINT).view(WORD))[:8]


def halves(word):
    return word % (1 << 32), word >> 32


def float_bits(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def configuration(grid=(4, 1, 1), block=(32, 1, 1), shared=0, queue=0, attributes=()):
    """`attributes` has pairs of a number and the fields of its value."""
    listed = words(*(word for number, fields in attributes for word in (number, *attribute_value(*fields))))
    return words(pair(*grid[:2]), pair(grid[2], block[0]), pair(*block[1:]), shared, queue, listed, len(attributes))


def launch_configured(api, function, given, configured):
    return api["LaunchKernelEx" if api.is_driver else "LaunchKernelExC"](configured, function, given, 0)
