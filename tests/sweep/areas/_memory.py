"""Memory of every kind, and the structures that the memory calls take."""

import ctypes
import mmap
import struct
from functools import cache

import numpy as np

from sweep.calling import Library, after_case, made, must, runtime

PAGE, GRANULE = 4096, 2 << 20
UNTOUCHED = 0xAAAAAAAAAAAAAAAA
KINDS = ["device", "pinned", "managed", "pageable", "registered", "pool", "mapped"]
PLACES = {
    "gpu": (1, 0), "none": (0, 0), "gpu1": (1, 1), "gpu-1": (1, -1), "host": (2, 0), "host7": (2, 7),
    "node0": (3, 0), "node999": (3, 999), "node-1": (3, -1), "this_node": (4, 0), "type5": (5, 0),
}  # fmt: skip
_driver = Library("libcuda.so.1")


def listed(names):
    return names.split()


def named(*values):
    return {",".join(map(str, value)): value for value in values}


@cache
def _start():
    must(runtime.cudaFree(0))


def api(name):
    """A call of the runtime or of the driver, which then has a context."""
    _start()
    return (runtime if name.startswith("cuda") else _driver)[name]


def pack(layout, *values):
    """A C structure, followed by zeros for its reserved fields. Negative sizes wrap around."""
    return np.frombuffer(bytearray(struct.pack(layout.replace("Q", "q"), *values).ljust(256, b"\0")), np.uint8)


def by_value(*words):
    class Words(ctypes.Structure):
        _fields_ = tuple((f"word{index}", ctypes.c_uint64) for index in range(len(words)))

    return Words(*words)


def place_by_value(place):
    return place[0] | place[1] % (1 << 32) << 32


def result(count=1):
    return np.full(count, UNTOUCHED, np.uint64)


def state_of(pointer):
    return {UNTOUCHED: "untouched", 0: "null"}.get(int(pointer), "set")


def stream():
    return made(api("cudaStreamCreate"), destroy=runtime.cudaStreamDestroy)


def stream_if(name):
    """The last argument of an asynchronous call."""
    return [stream()] if "Async" in name else []


def pattern(size):
    return (np.arange(size) % 251 + 1).astype(np.uint8)


def runs(data):
    """The start, length, first byte and sum of each stretch that is not zero."""
    edges = np.flatnonzero(np.diff(data != 0, prepend=False, append=False)).reshape(-1, 2).tolist()
    return [(start, end - start, int(data[start]), int(data[start:end].sum())) for start, end in edges]


def physical(size=GRANULE, place=(1, 0), handles=0):
    handle = result()
    must(api("cuMemCreate")(handle, size, pack("4i", 1, handles, *place), 0))
    after_case.callback(api("cuMemRelease"), handle[0])
    return int(handle[0])


def reservation(size=GRANULE):
    address = made(api("cuMemAddressReserve"), size, 0, 0, 0)
    after_case.callback(api("cuMemAddressFree"), address, size)
    return address


def mapping(address=None, handle=None, access=3):
    address = address or reservation()
    must(api("cuMemMap")(address, GRANULE, 0, handle or physical(), 0))
    after_case.callback(api("cuMemUnmap"), address, GRANULE)
    if access:
        must(api("cuMemSetAccess")(address, GRANULE, pack("3i", 1, 0, access), 1))
    return address


def pages(size, protection=mmap.PROT_READ | mmap.PROT_WRITE):
    block = mmap.mmap(-1, size, mmap.MAP_PRIVATE, protection)
    after_case.callback(block.close)
    return np.frombuffer(block, np.uint8).ctypes.data


def registered(size, flags=0):
    address = pages(size)
    must(api("cudaHostRegister")(address, size, flags))
    after_case.callback(runtime.cudaHostUnregister, address)
    return address


def _pooled(size):
    address = made(api("cudaMallocAsync"), size, 0, destroy=runtime.cudaFree)
    must(runtime.cudaDeviceSynchronize())
    return address


_MAKERS = {
    "device": lambda size: made(api("cudaMalloc"), size, destroy=runtime.cudaFree),
    "pinned": lambda size: made(api("cudaMallocHost"), size, destroy=runtime.cudaFreeHost),
    "managed": lambda size: made(api("cudaMallocManaged"), size, 1, destroy=runtime.cudaFree),
    "pageable": pages,
    "registered": registered,
    "read_only": lambda size: registered(size, 8),
    "pool": _pooled,
    "mapped": lambda _: mapping(),
    "null": lambda _: 0,
}


def memory(kind, size=PAGE):
    return _MAKERS[kind](size)


def holding(kind, data):
    address = memory(kind, data.nbytes)
    if address:
        must(api("cudaMemcpy")(address, data, data.nbytes, 4))
        must(runtime.cudaDeviceSynchronize())
    return address


def source(kind="device", size=PAGE):
    return holding(kind, pattern(size))


def target(kind="device", size=PAGE):
    return holding(kind, np.zeros(size, np.uint8))


def read(address, size=PAGE):
    data = np.zeros(size, np.uint8)
    runtime.cudaDeviceSynchronize()
    if address:
        runtime.cudaMemcpy(data, address, size, 4)
    return data


def written(address, size=PAGE):
    return runs(read(address, size))


def capturing(call):
    """The statuses of a call on a stream that is being captured and of ending the capture, and the graph's size."""
    queue, graph, count = stream(), np.zeros(1, np.uint64), np.zeros(1, np.uint64)
    must(runtime.cudaStreamBeginCapture(queue, 0))
    statuses = call(queue), runtime.cudaStreamEndCapture(queue, graph)
    if graph[0]:
        runtime.cudaGraphGetNodes(graph[0], 0, count)
        runtime.cudaGraphDestroy(graph[0])
    return *statuses, count


@cache
def _kernel(text):
    module = made(api("cuModuleLoadData"), f".version 8.0\n.target sm_90\n.address_size 64\n{text}".encode())
    return made(api("cuModuleGetFunction"), module, b"k")


def launch(text, *words, threads=1):
    """Runs the kernel `k`, whose parameters have 64 bits, and waits for it."""
    values = np.array(words, np.uint64)
    pointers = values.ctypes.data + 8 * np.arange(len(words), dtype=np.uint64)
    must(api("cuLaunchKernel")(_kernel(text), 1, 1, 1, threads, 1, 1, 0, 0, pointers, 0))
    return runtime.cudaDeviceSynchronize()


def move_word(to, origin):
    text = """.visible .entry k(.param .u64 to, .param .u64 origin) {
        .reg .u64 a, b; .reg .u32 v;
        ld.param.u64 a, [to]; ld.param.u64 b, [origin]; ld.u32 v, [b]; st.u32 [a], v; ret; }"""
    return launch(text, to, origin)
