"""Batches of copies, and when each reads its source."""

import ctypes
import time

import numpy as np

from sweep.areas._arrays import FORMATS, Array
from sweep.areas._memory import PLACES, api, capturing, named, pack, read, source, stream, target, written
from sweep.calling import must
from sweep.cases import around, sweep

CALLS = ["cudaMemcpyBatchAsync", "cuMemcpyBatchAsync_v2"]
BOX_CALLS = ["cudaMemcpy3DBatchAsync", "cuMemcpy3DBatchAsync_v2"]
SIDES = ["device", "pinned", "managed", "pageable", "null"]
ORDERS = [1, *around(range(4))]


def words(*values):
    return np.array(values, np.uint64)


def attributes(order, flags=0, hint=(0, 0), count=1):
    return np.array([order, *hint, *hint, flags] * count, np.int32)


def one_copy(call, to, origin, order, queue):
    if call in CALLS:
        return api(call)(words(to), words(origin), words(8), 1, attributes(order), words(0), 1, queue)
    return api(call)(1, pack("13Qii", 1, origin, 0, 0, 0, 1, to, 0, 0, 0, 8, 1, 1, order, 0), 0, queue)


@sweep(
    "call order",
    "call queue",
    "call flags",
    "to origin",
    "origin hint",
    "count size",
    call=CALLS,
    to=SIDES,
    origin=SIDES,
    order=ORDERS,
    flags=[0, 1, 2, 3],
    hint={"none": (0, 0)} | PLACES,
    count=[3, 0, 1],
    size=[8, 0],
    queue=["own", 0, 1, 2],
)
def batch(call, to, origin, order, flags, hint, count, size, queue):
    address, start = target(to), source(origin)
    lists = words(address, address + 32, address + 64), words(start + 16, start, start + 3), words(4, size, 5)
    if not start:
        lists[1][:] = 0
    if not address:
        lists[0][:] = 0
    queue = stream() if queue == "own" else queue
    return api(call)(*lists, count, attributes(order, flags, hint), words(0), 1, queue), written(address)


@sweep(
    "indices last_order",
    indices=named((0,), (1,), (0, 1), (0, 2), (0, 3), (0, 0), (0, 2, 1), (0, 1, 2), (0, 1, 2, 3)) | {"none": ()},
    last_order=[3, 0],
)
def batch_attributes(indices, last_order):
    address, start, given = target(), source(), attributes(1, count=max(len(indices), 1))
    given[-6] = last_order
    lists = words(address, address + 32, address + 64), words(start, start, start), words(4, 8, 5)
    return api(CALLS[0])(*lists, 3, given, words(*indices, 0), len(indices), stream()), written(address)


@sweep(
    "call wrong", call=["cuMemcpyBatchAsync", "cuMemcpy3DBatchAsync"], wrong=["nothing", "pointer", "order", "count"]
)
def batch_with_failure_index(call, wrong):
    address, start, index = target(), source(), words(77)
    second, order, count = 0 if wrong == "pointer" else start, int(wrong != "order"), 2 * (wrong != "count")
    if "3D" in call:
        copies = [(1, start, 0, 0, 0, 1, address, 0, 0, 0, 4, 1, 1, 1, 0)]
        copies += [(1, second, 0, 0, 0, 1, address + 32, 0, 0, 0, 8, 1, 1, order, 0)]
        status = api(call)(count, pack("13Qii13Qii", *copies[0], *copies[1]), index, 0, stream())
    else:
        lists = words(address, address + 32), words(start, second), words(4, 8)
        status = api(call)(*lists, count, attributes(order), words(0), 1, index, stream())
    return status, index.view(np.int64), written(address)


@sweep("call null", call=CALLS, null=[0, 1, 2, 4, 5])
def batch_without(call, null):
    arguments = [words(target()), words(source()), words(8), 1, attributes(1), words(0), 1, stream()]
    arguments[null] = 0
    return api(call)(*arguments)


@sweep("call order", call=CALLS + BOX_CALLS, order=[1, 2, 3])
def captured_batch(call, order):
    pointers = target(), source("pinned")
    return capturing(lambda queue: one_copy(call, *pointers, order, queue))


@sweep(
    "to origin order",
    "call order",
    call=[CALLS[0], BOX_CALLS[0]],
    to=["device", "pinned"],
    origin=["pinned", "pageable", "managed"],
    order=[1, 2],
)
def source_changes(call, to, origin, order):
    """In stream order the copy sees what earlier work wrote; otherwise the source may be reused at once."""
    address, start, queue = target(to), source(origin), stream()

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def earlier_work(_):
        time.sleep(0.05)
        if order == 1:
            ctypes.memset(start, 55, 8)

    must(api("cudaLaunchHostFunc")(queue, earlier_work, 0))
    status = one_copy(call, address, start, order, queue)
    if order == 2:
        ctypes.memset(start, 99, 8)
    return status, read(address, 8)


@sweep(
    "extent layout",
    "call order",
    "call type",
    "call flags",
    "call queue",
    call=BOX_CALLS,
    extent=named((6, 2, 2), (6, 2, 1), (6, 1, 1), (0, 2, 2), (6, 0, 2), (6, 2, 0)),
    layout=named((16, 4), (0, 0), (0, 4), (16, 0), (5, 4), (16, 1)),
    to=SIDES,
    type=[1, 0, 3],
    order=ORDERS,
    flags=named((0, 0), (1, 0), (2, 0), (0, 1)),
    count=[1, 0],
    queue=["own", 0],
)
def box_batch(call, extent, layout, to, type, order, flags, count, queue):
    address = target(to)
    given = pack("13Qii", 1, source(), 32, 8, 0, type, address, *layout, 0, *extent, order, flags[0])
    return api(call)(count, given, flags[1], stream() if queue == "own" else queue), written(address)


@sweep(
    "way format",
    "way corner",
    "way row",
    way=["to_array", "from_array", "between"],
    format=FORMATS,
    corner=named((1, 1, 1), (0, 0, 0), (6, 0, 0), (0, 3, 0), (0, 0, 2)),
    row=[5, 0, 2],
)
def array_batch(way, format, corner, row):
    array, other = Array(format=format, filled=way != "to_array"), Array()
    linear = source() if way == "to_array" else target()
    sides = (2, array.handle, *corner), (2, other.handle, 0, 1, 0) if way == "between" else (1, linear, row, 3, 0)
    first, second = sides[:: -1 if way == "to_array" else 1]
    status = api(BOX_CALLS[0])(1, pack("13Qii", *first, *second, 3, 2, 2, 1, 0), 0, stream())
    return status, written(linear) if way == "from_array" else (other if way == "between" else array).written()
