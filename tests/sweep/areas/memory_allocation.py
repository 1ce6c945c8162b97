"""Allocating, registering and freeing, and what the calls say of a pointer."""

import ctypes
import mmap

import numpy as np

from sweep.areas._memory import (
    GRANULE,
    KINDS,
    PAGE,
    UNTOUCHED,
    api,
    by_value,
    capturing,
    listed,
    memory,
    move_word,
    pack,
    pages,
    registered,
    result,
    source,
    state_of,
    stream,
    stream_if,
    target,
    written,
)
from sweep.calling import after_case, made, must
from sweep.cases import around, bits, sweep

ANY_KIND = [*KINDS, "read_only", "null"]
SIZES = [256, 0, 1, 513, GRANULE + 1, 1 << 50, -1]
REGISTER = ["cudaHostRegister", "cuMemHostRegister_v2"]


def allocated(call, *arguments):
    pointer = result()
    status = api(call)(pointer, *arguments)
    if not status:
        after_case.callback(api("cudaFreeHost" if "Host" in call else "cudaFree"), pointer[0])
    return status, int(pointer[0])


def host_flags(pointer):
    answers = []
    for call in ("cudaHostGetFlags", "cuMemHostGetFlags"):
        flags = np.full(1, 77, np.uint32)
        answers += [api(call)(flags, pointer), flags]
    return answers


@sweep("call size", call=["cudaMalloc", "cuMemAlloc_v2", "cudaMallocHost", "cuMemAllocHost_v2"], size=SIZES)
def allocate(call, size):
    status, pointer = allocated(call, size)
    return status, state_of(pointer), not status and pointer % 256


@sweep(
    "call size",
    call=listed("""
        cudaMalloc cuMemAlloc_v2 cudaMallocHost cuMemAllocHost_v2 cudaHostAlloc cuMemHostAlloc cudaMallocManaged
        cuMemAllocManaged cudaMallocAsync cuMemAllocAsync
    """),
    size=[256, 0],
)
def allocate_into_null(call, size):
    return api(call)(0, size, 1)


@sweep("call flags", "call size", call=["cudaHostAlloc", "cuMemHostAlloc"], flags=bits(4), size=SIZES)
def allocate_pinned(call, flags, size):
    status, pointer = allocated(call, size, flags)
    return status, state_of(pointer), status or host_flags(pointer)


@sweep("call flags size", call=["cudaMallocManaged", "cuMemAllocManaged"], flags=[1, 0, 2, 3, 4, 8], size=[256, 0, 1])
def allocate_managed(call, flags, size):
    status, pointer = allocated(call, size, flags)
    return status, state_of(pointer)


@sweep(
    "call width height",
    call=["cudaMallocPitch", "cuMemAllocPitch_v2"],
    width=[100, 0, 1, 512, 513, 1 << 40, -1],
    height=[3, 0, 1, 1 << 40],
)
def allocate_rows(call, width, height):
    pitch = result()
    status, pointer = allocated(call, pitch, width, height, 4)
    return status, state_of(pointer), status or pitch


@sweep(element=[4, 0, 1, 2, 3, 8, 12, 16, 32])
def allocate_rows_of_elements(element):
    pitch = result()
    return allocated("cuMemAllocPitch_v2", pitch, 100, 3, element)[0], pitch


@sweep("width height depth", width=[100, 0, 513], height=[3, 0, 1], depth=[2, 0, 1 << 40])
def allocate_box(width, height, depth):
    pitched = result(4)
    status = api("cudaMalloc3D")(pitched, by_value(width, height, depth))
    if not status:
        after_case.callback(api("cudaFree"), pitched[0])
    return status, status or (state_of(pitched[0]), pitched[1:])


@sweep(
    "call kind offset",
    call=listed("""
        cudaFree cuMemFree_v2 cudaFreeHost cuMemFreeHost cudaHostUnregister cuMemHostUnregister cudaFreeAsync
        cuMemFreeAsync
    """),
    kind=[*KINDS, "null"],
    offset=[0, 256],
)
def free(call, kind, offset):
    pointer = memory(kind)
    status = api(call)(pointer and pointer + offset, *stream_if(call))
    must(api("cudaDeviceSynchronize")())
    if not status:
        after_case.pop_all()
    return status


def register_range(call, pointer, size, flags):
    status = api(call)(pointer, size, flags)
    if not status:
        after_case.callback(api("cudaHostUnregister"), pointer)
    return status


@sweep("call flags", "call kind", "call size", call=REGISTER, flags=bits(4), kind=["pageable", *ANY_KIND], size=[64, 0])
def register(call, flags, kind, size):
    pointer = memory(kind)
    status = register_range(call, pointer, size, flags)
    return status, status or host_flags(pointer)


@sweep("call protection flags", call=REGISTER, protection=[mmap.PROT_READ, 0], flags=[0, 8])
def register_protected(call, protection, flags):
    pointer = pages(PAGE)
    must(ctypes.CDLL(None).mprotect(ctypes.c_void_p(pointer), PAGE, protection))
    return register_range(call, pointer, PAGE, flags)


@sweep("start size", start=[0, 100, 1000, 1100, 2000, PAGE], size=[100, 1000, 3000])
def register_beside(start, size):
    pointer = pages(2 * PAGE)
    must(register_range("cudaHostRegister", pointer + 1000, 1000, 0))
    return register_range("cudaHostRegister", pointer + start, size, 0)


@sweep(flags=[0, 1, 2, 3, 8], use=["kernel_reads", "kernel_writes", "copy_reads"])
def use_registered(flags, use):
    pointer, other = registered(PAGE, flags), source()
    if use == "copy_reads":
        return api("cudaMemcpy")(other, pointer, 4, 4), written(other, 8)
    to, origin = (pointer, other) if use == "kernel_writes" else (other, pointer)
    return move_word(to, origin), written(to, 8)


@sweep(use=["kernel", "copy_from_gpu", "copy_from_host", "fill"])
def write_read_only(use):
    pointer = registered(PAGE, 8)
    if use == "kernel":
        return move_word(pointer, source())
    if use == "fill":
        return api("cudaMemset")(pointer, 1, 8), written(pointer)
    return api("cudaMemcpy")(pointer, source("device" if use == "copy_from_gpu" else "pageable"), 8, 4), written(
        pointer
    )


@sweep(
    "call kind",
    "call flags",
    call=["cudaHostGetDevicePointer", "cuMemHostGetDevicePointer_v2"],
    kind=["pinned", *ANY_KIND],
    flags=[0, 1, 2],
)
def device_pointer(call, kind, flags):
    pointer, found = memory(kind), result()
    inside = pointer and pointer + 8
    return api(call)(found, inside, flags), "same" if found[0] == inside else state_of(found[0])


@sweep(kind=ANY_KIND)
def flags_of(kind):
    pointer = memory(kind)
    return host_flags(pointer and pointer + 8)


@sweep("kind offset", kind=ANY_KIND, offset=[0, 100])
def runtime_attributes(kind, offset):
    pointer, found = memory(kind) + offset, result(16)
    status = api("cudaPointerGetAttributes")(found, pointer)
    return status, found[:1].view(np.int32), ["same" if each == pointer else state_of(each) for each in found[1:3]]


@sweep(
    "call attribute kind",
    call=["cuPointerGetAttribute", "cuPointerGetAttributes"],
    attribute=[number for number in around(range(1, 22)) if number != 5],
    kind=ANY_KIND,
)
def driver_attribute(call, attribute, kind):
    start, value = memory(kind), result(2)
    pointer = start and start + 100
    if call.endswith("s"):
        status = api(call)(1, pack("i", attribute), pack("Q", value.ctypes.data), pointer)
    else:
        status = api(call)(value, attribute, pointer)
    word = int(value[0])
    if word in (0, UNTOUCHED) or attribute in (1, 7, 17, 18, 19, 20):  # these differ between runs
        return status, state_of(word)
    return status, word - start if attribute in (3, 4, 11) else f"{word:x}"


@sweep(kind=ANY_KIND)
def peer_tokens(kind):
    return api("cuPointerGetAttribute")(result(2), 5, memory(kind))


@sweep("kind value", attribute=[6, *around(range(1, 22))], kind=ANY_KIND, value=[1, 0, 2, 256])
def set_attribute(attribute, kind, value):
    pointer, now = memory(kind, GRANULE), result()
    status = api("cuPointerSetAttribute")(pack("Q", value), attribute, pointer)
    return status, api("cuPointerGetAttribute")(now, 6, pointer), f"{now[0]:x}"


@sweep("kind offset", kind=ANY_KIND, offset=[0, 999])
def address_range(kind, offset):
    pointer, start, size = memory(kind, 1000), result(), result()
    status = api("cuMemGetAddressRange_v2")(start, size, pointer + offset)
    return status, status or (int(start[0]) - pointer, size)


@sweep("call given", call=["cudaMemGetInfo", "cuMemGetInfo_v2"], given=["both", "free", "total", "neither"])
def amounts(call, given):
    free, total = result(), result()
    status = api(call)(free if given in ("both", "free") else 0, total if given in ("both", "total") else 0)
    return status, state_of(free[0]), state_of(total[0])


@sweep(
    call=listed("""
        cudaMalloc cudaMallocHost cudaMallocManaged cudaHostRegister cudaHostUnregister cudaFree cudaFreeHost
        cudaMemGetInfo cudaPointerGetAttributes cudaMemset cudaMemcpy
    """)
)
def during_capture(call):
    arguments = {
        "cudaHostRegister": lambda: (pages(PAGE), PAGE, 0),
        "cudaHostUnregister": lambda: (registered(PAGE),),
        "cudaFree": lambda: (made(api("cudaMalloc"), 8),),
        "cudaFreeHost": lambda: (made(api("cudaMallocHost"), 8),),
        "cudaMemGetInfo": lambda: (result(), result()),
        "cudaPointerGetAttributes": lambda: (result(16), target()),
        "cudaMemset": lambda: (target(), 0, 8),
        "cudaMemcpy": lambda: (target(), source(), 8, 4),
    }.get(call, lambda: (result(), 256, 1))()
    if call == "cudaHostRegister":
        after_case.callback(api("cudaHostUnregister"), arguments[0])
    return capturing(lambda _: api(call)(*arguments))


@sweep("call kind", call=["cudaIpcGetMemHandle", "cuIpcGetMemHandle"], kind=ANY_KIND)
def export_memory(call, kind):
    return api(call)(result(8), memory(kind))


@sweep(
    "call flags handle",
    call=["cudaIpcOpenMemHandle", "cuIpcOpenMemHandle_v2"],
    flags=[1, 0, 2, 3],
    handle=["own", "zeros"],
)
def open_memory(call, flags, handle):
    words = np.zeros(8, np.uint64)
    if handle == "own":
        must(api("cudaIpcGetMemHandle")(words, memory("device")))
    return api(call)(result(), by_value(*words.tolist()), flags)


@sweep("call kind", call=["cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"], kind=["pageable", "pinned", "null"])
def close_memory(call, kind):
    return api(call)(memory(kind))


@sweep("calls flags", calls=["cudaIpc", "cuIpc"], flags=[6, 0, 2, 7])
def share_event(calls, flags):
    event, words = made(api("cudaEventCreateWithFlags"), flags, destroy=api("cudaEventDestroy")), np.zeros(8, np.uint64)
    must(api("cudaEventRecord")(event, stream()))
    status = api(f"{calls}GetEventHandle")(words, event)
    return status, status or api(f"{calls}OpenEventHandle")(result(), by_value(*words.tolist()))
