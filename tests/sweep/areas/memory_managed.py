"""Advice on managed memory, prefetching and attaching."""

import numpy as np

from sweep.areas._memory import KINDS, PAGE, PLACES, api, capturing, memory, named, pack, place_by_value, stream
from sweep.calling import must, runtime
from sweep.cases import around, sweep

SIZE = 4 * PAGE
RANGES = named((0, SIZE), (0, 0), (0, 1), (1, PAGE), (PAGE, PAGE), (0, SIZE + 1), (SIZE - 1, 1))
ANY_KIND = ["managed", *KINDS, "null"]


def attribute_of(address, size, attribute, room=4, call="cudaMemRangeGetAttribute"):
    data = np.full(4, 77, np.int32)
    return api(call)(data, room, attribute, address, size), data[: room // 4 + 1]


def advice_on(address, size=SIZE):
    """An id means nothing without its type."""
    must(runtime.cudaDeviceSynchronize())
    values = {each: attribute_of(address, size, each)[1][0] for each in range(1, 9)}
    return [value for each, value in values.items() if each not in (6, 8) or values[each - 1] in (1, 3)]


@sweep(
    "advice place",
    "call advice",
    "call place",
    "advice kind",
    "advice range",
    call=["cudaMemAdvise", "cuMemAdvise_v2"],
    advice=[3, *around(range(1, 7)), 100],
    place=PLACES,
    kind=ANY_KIND,
    range=RANGES,
)
def advise(call, advice, place, kind, range):
    address = memory(kind, SIZE)
    status = api(call)(address + range[0], range[1], advice, place_by_value(place))
    return status or (advice_on(address), advice_on(address + PAGE, 1))


@sweep("advice gpu", advice=range(1, 7), gpu=[0, -1, -2, 1])
def advise_by_ordinal(advice, gpu):
    address = memory("managed", SIZE)
    return api("cuMemAdvise")(address, SIZE, advice, gpu) or advice_on(address)


@sweep("first second", first=[1, 3, 5], second=range(1, 7), place={"gpu": (1, 0), "host": (2, 0)})
def advise_twice(first, second, place):
    address = memory("managed", SIZE)
    must(runtime.cudaMemAdvise(address, SIZE, first, place_by_value(place)))
    status = runtime.cudaMemAdvise(address, PAGE, second, 1)
    return status, advice_on(address), advice_on(address, PAGE), attribute_of(address, PAGE, 3, 12)


@sweep(
    "call place",
    "call kind",
    "call range",
    "call flags",
    call=["cudaMemPrefetchAsync", "cuMemPrefetchAsync_v2"],
    place=PLACES,
    kind=ANY_KIND,
    range=RANGES,
    flags=[0, 1],
)
def prefetch(call, place, kind, range, flags):
    address = memory(kind, SIZE)
    status = api(call)(address + range[0], range[1], place_by_value(place), flags, stream())
    return status or (advice_on(address), advice_on(address + PAGE, 1))


@sweep(gpu=[0, -1, -2, 1])
def prefetch_by_ordinal(gpu):
    address = memory("managed", SIZE)
    return api("cuMemPrefetchAsync")(address, SIZE, gpu, stream()) or advice_on(address)


@sweep(
    "attribute room",
    "call attribute",
    "call kind",
    call=["cudaMemRangeGetAttribute", "cuMemRangeGetAttribute"],
    attribute=[*around(range(1, 9)), 100],
    room=[4, 0, 2, 6, 8, 12],
    kind=ANY_KIND,
    range=RANGES,
)
def range_attribute(call, attribute, room, kind, range):
    return attribute_of(memory(kind, SIZE) + range[0], range[1], attribute, room, call)


@sweep("call count second", call=["cudaMemRangeGetAttributes", "cuMemRangeGetAttributes"], count=[2, 0], second=[3, 9])
def range_attributes(call, count, second):
    data = np.full(4, 77, np.int32)
    places = pack("2Q", data.ctypes.data, data.ctypes.data + 4)
    return api(call)(places, pack("2Q", 4, 8), pack("2i", 1, second), count, memory("managed", SIZE), SIZE), data


@sweep(
    "call flags queue",
    "call kind",
    "call range",
    call=["cudaStreamAttachMemAsync", "cuStreamAttachMemAsync"],
    flags=[4, 0, 1, 2, 3, 8],
    queue=["own", 0, 2],
    kind=ANY_KIND,
    range=RANGES | {"8,0": (8, 0)},
)
def attach(call, flags, queue, kind, range):
    return api(call)(stream() if queue == "own" else queue, memory(kind, SIZE) + range[0], range[1], flags)


@sweep(call=["prefetch", "attach", "advise"])
def captured(call):
    address = memory("managed", SIZE)
    calls = {
        "prefetch": lambda queue: runtime.cudaMemPrefetchAsync(address, SIZE, 1, 0, queue),
        "attach": lambda queue: runtime.cudaStreamAttachMemAsync(queue, address, 0, 4),
        "advise": lambda _: runtime.cudaMemAdvise(address, SIZE, 1, 1),
    }
    return capturing(calls[call])


@sweep(
    "call place",
    "call kind",
    "call queue",
    "call count",
    "call flags",
    "call indices",
    call=[f"{prefix}Mem{what}BatchAsync" for prefix in ("cuda", "cu") for what in ("Prefetch", "DiscardAndPrefetch")],
    place=PLACES,
    kind=ANY_KIND,
    count=[2, 0],
    indices=named((0,), (0, 1), (1,), (0, 2), (0, 0)) | {"none": ()},
    flags=[0, 1],
    queue=["own", 0],
)
def prefetch_batch(call, place, kind, count, indices, flags, queue):
    address = memory(kind, SIZE)
    ranges = pack("2Q", address, address and address + 2 * PAGE), pack("2Q", PAGE, PAGE), count
    places = pack("4i", *place, 2, 0), pack("3Q", *(*indices, 0, 0, 0)[:3]), len(indices)
    status = api(call)(*ranges, *places, flags, stream() if queue == "own" else queue)
    return status or [advice_on(address + page * PAGE, PAGE) for page in range(3)]


@sweep(
    "call kind",
    call=["cudaMemDiscardBatchAsync", "cuMemDiscardBatchAsync"],
    kind=ANY_KIND,
    count=[1, 0],
    size=[PAGE, 0, 1],
    flags=[0, 1],
    queue=["own", 0],
)
def discard_batch(call, kind, count, size, flags, queue):
    ranges = pack("Q", memory(kind, SIZE)), pack("Q", size), count
    return api(call)(*ranges, flags, stream() if queue == "own" else queue)
