"""Memory pools, and allocation in stream order."""

import os

import numpy as np

from sweep.areas._memory import (
    KINDS,
    PLACES,
    api,
    capturing,
    memory,
    move_word,
    pack,
    result,
    source,
    state_of,
    stream,
    written,
)
from sweep.calling import after_case, made, must, runtime
from sweep.cases import around, sweep

MIB = 1 << 20
PREFIXES = ["cuda", "cu"]
POOLS = {"gpu": (1, 0, 1, 0), "node": (1, 0, 3, 0), "host": (1, 0, 2, 0), "managed": (2, 0, 1, 0)}


def pool_of(properties=POOLS["gpu"], most=0):
    return made(api("cudaMemPoolCreate"), pack("4i2Q", *properties, 0, most), destroy=runtime.cudaMemPoolDestroy)


def taken_from(pool, size=256):
    address = made(api("cudaMallocFromPoolAsync"), size, pool, 0, destroy=runtime.cudaFree)
    must(runtime.cudaDeviceSynchronize())
    return address


def attribute_of(pool, attribute, prefix="cuda"):
    value = result()
    return api(f"{prefix}MemPoolGetAttribute")(pool, attribute, value), f"{value[0]:x}"


def access_of(pool, place, prefix="cuda"):
    flags = np.full(1, 77, np.int32)
    return api(f"{prefix}MemPoolGetAccess")(flags, pool, pack("2i", *place)), flags


@sweep(
    "type place handles",
    "prefix place",
    "prefix handles",
    "type most",
    prefix=PREFIXES,
    type=[1, 2, 0, 3],
    place=PLACES,
    handles=[0, 1, 2],
    most=[0, 1, 64 * MIB],
    usage=[0, 1, 2, 4],
    security=[0, 8],
    reserved=[0, 1],
)
def create(prefix, type, place, handles, most, usage, security, reserved):
    pool = result()
    status = api(f"{prefix}MemPoolCreate")(pool, pack("4i2QHB", type, handles, *place, security, most, usage, reserved))
    return status or (0, api(f"{prefix}MemPoolDestroy")(pool[0]))


@sweep("place handles", place={"gpu": (1, 0), "node": (3, 0)}, handles=[3, 4, 8, 9, 16])
def create_shared(place, handles):
    return create("cuda", 1, place, handles, 0, 0, 0, 0)


@sweep("prefix attribute used", prefix=PREFIXES, attribute=around(range(1, 9)), used=[0, 1000, 33 * MIB])
def get_attribute(prefix, attribute, used):
    pool = pool_of()
    if used:
        taken_from(pool, used)
    return attribute_of(pool, attribute, prefix)


@sweep(
    "attribute value", "prefix attribute", prefix=PREFIXES, attribute=around(range(1, 9)), value=[0, 1, 2, 1 << 32, -1]
)
def set_attribute(prefix, attribute, value):
    pool = pool_of()
    taken_from(pool, 1000)
    return api(f"{prefix}MemPoolSetAttribute")(pool, attribute, pack("Q", value)), attribute_of(pool, attribute)


@sweep("prefix keep threshold", prefix=PREFIXES, keep=[0, 1, 32 * MIB, 33 * MIB, -1], threshold=[-1, 0, 1, 40 * MIB])
def trim(prefix, keep, threshold):
    pool = pool_of()
    must(runtime.cudaMemPoolSetAttribute(pool, 4, pack("Q", threshold)))
    must(runtime.cudaFreeAsync(made(runtime.cudaMallocFromPoolAsync, 70 * MIB, pool, 0), 0))
    must(runtime.cudaDeviceSynchronize())
    return api(f"{prefix}MemPoolTrimTo")(pool, keep), [attribute_of(pool, each) for each in range(5, 9)]


@sweep(
    "call size",
    "most size",
    call=["cudaMallocFromPoolAsync", "cuMemAllocFromPoolAsync", "cudaMallocAsync", "cuMemAllocAsync"],
    size=[256, 0, 32 * MIB, 32 * MIB + 1, 1 << 50],
    most=[0, 1, 32 * MIB],
)
def allocate(call, size, most):
    pointer = result()
    status = api(call)(pointer, size, *([pool_of(most=most)] if "Pool" in call else []), stream())
    must(runtime.cudaDeviceSynchronize())
    return status, state_of(pointer[0]), status or runtime.cudaFree(pointer[0])


@sweep("pool place", "prefix place", prefix=PREFIXES, pool=POOLS, place=PLACES)
def get_access(prefix, pool, place):
    return access_of(pool_of(pool), place, prefix)


@sweep(
    "pool place flags",
    "prefix flags",
    prefix=PREFIXES,
    pool=POOLS,
    place=PLACES,
    flags=[3, 0, 1, 2],
    count=[1, 0],
)
def set_access(prefix, pool, place, flags, count):
    handle = pool_of(pool)
    return api(f"{prefix}MemPoolSetAccess")(handle, pack("3i", *place, flags), count), access_of(handle, place)


@sweep("pool granted", pool=POOLS, granted=[True, False])
def describe_allocation(pool, granted):
    handle, found, flags = pool_of(pool), result(16), np.zeros(1, np.int32)
    if granted:
        runtime.cudaMemPoolSetAccess(handle, pack("3i", 1, 0, 3), 1)
    pointer = taken_from(handle)
    status = runtime.cudaPointerGetAttributes(found, pointer)
    described = found[:1].view(np.int32), [state_of(each) for each in found[1:3]]
    copied = runtime.cudaMemcpy(pointer, source(), 8, 4), written(pointer, 8)
    return status, described, api("cuPointerGetAttribute")(flags, 16, pointer), flags, copied


@sweep(pool=POOLS)
def kernel_writes(pool):
    handle = pool_of(pool)
    pointer = taken_from(handle)
    runtime.cudaMemPoolSetAccess(handle, pack("3i", 1, 0, 3), 1)
    return move_word(pointer, source()), written(pointer, 4)


@sweep()
def kernel_writes_closed_pool():
    return move_word(taken_from(pool_of(POOLS["node"])), source())


@sweep(
    "call type place",
    call=[f"{prefix}MemGet{which}MemPool" for prefix in PREFIXES for which in ("Default", "")],
    type=[1, 2, 0, 3],
    place=PLACES,
)
def pool_at(call, type, place):
    pool = result()
    status = api(call)(pool, pack("2i", *place), type)
    return status or (bool(pool[0] == made(runtime.cudaDeviceGetDefaultMemPool, 0)), access_of(pool[0], (1, 0)))


@sweep("pool type place", "prefix pool", prefix=PREFIXES, pool=POOLS, type=[1, 2, 0], place=PLACES)
def choose_pool_at(prefix, pool, type, place):
    handle, now = pool_of(pool), result()
    status = api(f"{prefix}MemSetMemPool")(pack("2i", *place), type, handle)
    return status or (runtime.cudaMemGetMemPool(now, pack("2i", *place), type), bool(now[0] == handle))


@sweep("prefix pool", "prefix gpu", prefix=PREFIXES, pool=POOLS | {"null": None}, gpu=[0, 1, -1])
def choose_pool(prefix, pool, gpu):
    handle, now, default = pool_of(pool) if pool else 0, result(), result()
    status = api(f"{prefix}DeviceSetMemPool")(gpu, handle)
    statuses = api(f"{prefix}DeviceGetMemPool")(now, gpu), api(f"{prefix}DeviceGetDefaultMemPool")(default, gpu)
    return status, statuses, bool(now[0] == handle), bool(now[0] == default[0])


@sweep("prefix which", prefix=PREFIXES, which=["default", "null"])
def destroy(prefix, which):
    return api(f"{prefix}MemPoolDestroy")(made(api("cudaDeviceGetDefaultMemPool"), 0) if which == "default" else 0)


@sweep(
    "prefix handles kind",
    "prefix flags",
    prefix=PREFIXES,
    handles=[1, 0],
    kind=[1, 0, 2, 3, 4, 8],
    flags=[0, 1],
)
def export_pool(prefix, handles, kind, flags):
    descriptor = np.zeros(32, np.int32)
    status = api(f"{prefix}MemPoolExportToShareableHandle")(descriptor, pool_of((1, handles, 1, 0)), kind, flags)
    return status or os.close(descriptor[0])


@sweep(
    "prefix kind",
    "prefix flags",
    "prefix file",
    prefix=PREFIXES,
    kind=[1, 0, 2, 4],
    flags=[0, 1],
    file=["pool", "other"],
)
def import_pool(prefix, kind, flags, file):
    descriptor, pool = np.zeros(1, np.int32), result()
    if file == "pool":
        must(api("cudaMemPoolExportToShareableHandle")(descriptor, pool_of((1, 1, 1, 0)), 1, 0))
    else:
        descriptor[0] = os.open(os.devnull, os.O_RDONLY)
    after_case.callback(os.close, descriptor[0])
    if status := api(f"{prefix}MemPoolImportFromShareableHandle")(pool, descriptor[0], kind, flags):
        return status
    after_case.callback(runtime.cudaMemPoolDestroy, pool[0])
    return status, runtime.cudaMallocFromPoolAsync(result(), 8, pool[0], 0)


@sweep("prefix kind", prefix=PREFIXES, kind=["exported", "shareable", *KINDS, "null"])
def export_pointer(prefix, kind):
    pool, descriptor = pool_of((1, 1, 1, 0)), np.zeros(1, np.int32)
    pointer = taken_from(pool) if kind in ("exported", "shareable") else memory(kind)
    if kind == "exported":
        must(runtime.cudaMemPoolExportToShareableHandle(descriptor, pool, 1, 0))
        os.close(descriptor[0])
    return api(f"{prefix}MemPoolExportPointer")(result(8), pointer)


@sweep("prefix handles", prefix=PREFIXES, handles=[1, 0])
def import_zeros(prefix, handles):
    return api(f"{prefix}MemPoolImportPointer")(result(), pool_of((1, handles, 1, 0)), pack("i", 0))


@sweep(kind=["device", "pool", "null"])
def captured_free(kind):
    pointer = memory(kind)
    return capturing(lambda queue: runtime.cudaFreeAsync(pointer, queue))
