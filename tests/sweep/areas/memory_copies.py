"""Copies and fills of linear memory, in one to three dimensions, and of variables."""

import ctypes
import struct
from functools import cache

import numpy as np

from sweep.areas._memory import (
    KINDS,
    api,
    by_value,
    capturing,
    listed,
    named,
    pack,
    result,
    source,
    state_of,
    stream_if,
    target,
    written,
)
from sweep.calling import made, runtime
from sweep.cases import around, sweep

DIRECTIONS = [4, *around(range(5))]
SIDES = ["device", "pinned", "managed", "pageable", "null"]
OTHER_WAYS = listed("""cuMemcpy cuMemcpyAsync cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2
cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2""")


@sweep(
    "to origin direction",
    "call direction size",
    "call to",
    "call origin",
    call=["cudaMemcpy", "cudaMemcpyAsync"],
    to=SIDES,
    origin=SIDES,
    direction=DIRECTIONS,
    size=[40, 0],
)
def copy(call, to, origin, direction, size):
    address = target(to)
    return api(call)(address, source(origin), size, direction, *stream_if(call)), written(address)


@sweep("call to", "call origin", "call size", call=OTHER_WAYS, to=SIDES, origin=SIDES, size=[40, 0])
def driver_copy(call, to, origin, size):
    address = target(to)
    return api(call)(address, source(origin), size, *stream_if(call)), written(address)


@sweep("kind side size", kind=[kind for kind in KINDS if kind != "pageable"], side=["to", "from"], size=[96, 97])
def copy_at_end(kind, side, size):
    """The allocation has 1,000 bytes, so a byte more is still in its page."""
    short, other = source(kind, 1000) + 904, target()
    return api("cudaMemcpy")(*((short, other) if side == "to" else (other, short)), size, 4), written(other)


@sweep(
    "call to",
    "call origin",
    "call gpus size",
    call=["cudaMemcpyPeer", "cudaMemcpyPeerAsync"],
    to=SIDES,
    origin=SIDES,
    gpus={"0,0": (0, 0), "1,0": (1, 0), "0,-1": (0, -1)},
    size=[40, 0],
)
def peer_copy(call, to, origin, gpus, size):
    address = target(to)
    return api(call)(address, gpus[0], source(origin), gpus[1], size, *stream_if(call)), written(address)


@sweep("call to size", call=["cuMemcpyPeer", "cuMemcpyPeerAsync"], to=SIDES, size=[40, 0])
def context_copy(call, to, size):
    address, context = target(to), made(api("cuCtxGetCurrent"))
    return api(call)(address, context, source(), context, size, *stream_if(call)), written(address)


@sweep(
    "call direction",
    "to_pitch width height",
    "pitch width height",
    "to origin",
    call=["cudaMemcpy2D", "cudaMemcpy2DAsync"],
    to=SIDES,
    origin=SIDES,
    to_pitch=[32, 0, 9, 10, 11],
    pitch=[16, 0, 9, 10],
    width=[10, 0],
    height=[3, 0, 1],
    direction=DIRECTIONS,
)
def copy_rows(call, to, origin, to_pitch, pitch, width, height, direction):
    address = target(to)
    status = api(call)(address, to_pitch, source(origin), pitch, width, height, direction, *stream_if(call))
    return status, written(address)


@sweep("pitch height", pitch=[(1 << 31) - 1, 1 << 31, 1 << 40], height=[1, 2])
def copy_distant_rows(pitch, height):
    address = target()
    return api("cudaMemcpy2D")(address, pitch, source(), 16, 8, height, 4), written(address)


EXTENTS = named((6, 2, 2), (6, 2, 1), (6, 1, 1), (6, 1, 2), (0, 2, 2), (6, 0, 2), (6, 2, 0), (17, 2, 2), (6, 5, 2))
CORNERS = named((0, 0, 0), (3, 1, 1), (10, 0, 0), (11, 0, 0), (20, 0, 0), (0, 2, 0), (0, 3, 0), (0, 6, 1))
LAYOUTS = named((16, 4), (0, 4), (5, 4), (6, 2), (16, 0), (16, 1))  # the pitch, and the rows of a slice


@sweep(
    "extent corner",
    "extent layout",
    "corner layout",
    "call direction",
    "call to",
    "call layout",
    "side corner",
    "side layout",
    call=["cudaMemcpy3D", "cudaMemcpy3DAsync", "cudaMemcpy3DPeer", "cudaMemcpy3DPeerAsync"],
    side=["to", "from"],
    extent=EXTENTS,
    corner=CORNERS,
    layout=LAYOUTS,
    to=SIDES,
    direction=DIRECTIONS,
)
def copy_box(call, side, extent, corner, layout, to, direction):
    """For the copies between GPUs, the direction less 4 is the source's GPU."""
    address, plain = target(to), ((0, 0, 0), (32, 8))
    sides = zip((source(), address), (plain, (corner, layout))[:: 1 if side == "to" else -1], strict=True)
    first, second = ((0, *at, pointer, pitch, 1, rows) for pointer, (at, (pitch, rows)) in sides)
    if "Peer" in call:
        given = pack("8Qi8Qi3Q", *first, direction - 4, *second, 0, *extent)
    else:
        given = pack("19Qi", *first, *second, *extent, direction)
    return api(call)(given, *stream_if(call)), written(address)


@sweep(
    "extent corner",
    "extent layout",
    "corner layout",
    "call corner",
    "call layout",
    "call type",
    "type to",
    call=listed("""cuMemcpy3D_v2 cuMemcpy3DAsync_v2 cuMemcpy3DPeer cuMemcpy3DPeerAsync cuMemcpy2D_v2 cuMemcpy2DAsync_v2
    cuMemcpy2DUnaligned_v2"""),
    extent=EXTENTS,
    corner=CORNERS,
    layout=LAYOUTS,
    to=SIDES,
    type=[2, 0, 1, 4, 5],
    level=[0, 1],
)
def driver_box(call, extent, corner, layout, to, type, level):
    address, origin = target(to), source()
    context = made(api("cuCtxGetCurrent")) if "Peer" in call else 0
    if "2D" in call:
        sides = 0, 0, 2, 0, origin, 0, 32, *corner[:2], type, address, address, 0, layout[0]
        given = pack("16Q", *sides, *extent[:2])
    else:
        first = 0, 0, 0, 0, 2, 0, origin, 0, context, 32, 8
        given = pack("25Q", *first, *corner, level, type, address, address, 0, context, *layout, *extent)
    return api(call)(given, *stream_if(call)), written(address)


@sweep(call=listed("cudaMemcpy3D cudaMemcpy3DAsync cudaMemcpy3DPeer cuMemcpy2D_v2 cuMemcpy3D_v2"))
def copy_without_parameters(call):
    return api(call)(0, 0)


@sweep(
    "call kind size",
    call=["cudaMemset", "cudaMemsetAsync"],
    kind=[*KINDS, "null"],
    value=[7, -1, 0x1234],
    size=[9, 0],
)
def fill(call, kind, value, size):
    address = target(kind)
    return api(call)(address, value, size, *stream_if(call)), written(address)


@sweep(
    "call pitch width height",
    call=["cudaMemset2D", "cudaMemset2DAsync"],
    pitch=[16, 0, 4, 5],
    width=[5, 0],
    height=[3, 0, 1, 300],
)
def fill_rows(call, pitch, width, height):
    address = target()
    return api(call)(address, pitch, 7, width, height, *stream_if(call)), written(address)


@sweep(
    "extent layout",
    "call row",
    call=["cudaMemset3D", "cudaMemset3DAsync"],
    extent=EXTENTS,
    layout=LAYOUTS,
    row=[16, 0, 3],
)
def fill_box(call, extent, layout, row):
    address = target()
    pitched = by_value(address, layout[0], row, layout[1])
    return api(call)(pitched, 7, by_value(*extent), *stream_if(call)), written(address)


@sweep(
    "bits end offset",
    "bits count kind",
    bits=[8, 16, 32],
    end=["_v2", "Async"],
    offset=[0, 1, 2],
    count=[5, 0],
    kind=SIDES,
)
def driver_fill(bits, end, offset, count, kind):
    address, value = target(kind), 0x04030201 % (1 << bits)
    return api(f"cuMemsetD{bits}{end}")(address + offset, value, count, *stream_if(end)), written(address)


@sweep(
    "bits pitch height",
    "bits end offset",
    "bits width",
    bits=[8, 16, 32],
    end=["_v2", "Async"],
    offset=[0, 2],
    pitch=[32, 0, 2, 12, 13, 14],
    width=[3, 0],
    height=[2, 0, 1],
)
def driver_fill_rows(bits, end, offset, pitch, width, height):
    address, value = target(), 0x04030201 % (1 << bits)
    status = api(f"cuMemsetD2D{bits}{end}")(address + offset, pitch, value, width, height, *stream_if(end))
    return status, written(address)


@sweep("to origin", to=["device", "pinned", "pageable"], origin=["device", "pinned", "pageable"])
def captured_copy(to, origin):
    pointers = target(to), source(origin)
    return capturing(lambda queue: api("cudaMemcpyAsync")(*pointers, 8, 4, queue))


@cache
def variable():
    """Registers a variable of 64 bytes as nvcc's start-up code would. Gives its shadow, and what must stay alive."""
    text = b".version 8.0\n.target sm_90\n.address_size 64\n.visible .global .align 8 .b8 v[64];\n".ljust(128, b"\0")
    entry = struct.pack("<HHIQIIHHIIIQQQ", 1, 0x101, 64, len(text), 0, 0, 0, 8, 90, 0, 0, 0x11, 0, 0) + text
    fatbin = np.frombuffer(struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry)) + entry, np.uint8).copy()
    wrapper, shadow, name = pack("iiQQ", 0x466243B1, 1, fatbin.ctypes.data, 0), np.zeros(64, np.uint8), pack("2s", b"v")
    handle = runtime.function("__cudaRegisterFatBinary", ctypes.c_void_p)(wrapper)
    runtime["__cudaRegisterVar"](handle, shadow, name, name, 0, 64, 0, 0)
    runtime["__cudaRegisterFatBinaryEnd"](handle)
    return shadow, fatbin, wrapper, name


@sweep(
    "call direction kind",
    "call size offset",
    "call known size",
    call=[f"cudaMemcpy{way}Symbol{end}" for way in ("To", "From") for end in ("", "Async")],
    known=[True, False],
    kind=["device", "pageable"],
    direction=DIRECTIONS,
    size=[8, 0, 65],
    offset=[4, 56, 57, 64, 65, -4],
)
def copy_symbol(call, known, kind, direction, size, offset):
    shadow = variable()[0]
    address, symbol = made(api("cudaGetSymbolAddress"), shadow), shadow if known else result(8)
    runtime.cudaMemset(address, 0 if "To" in call else 7, 64)
    other = source(kind) if "To" in call else target(kind)
    pair = (symbol, other) if "To" in call else (other, symbol)
    status = api(call)(*pair, size, offset, direction, *stream_if(call))
    return status, written(address if "To" in call else other, 64)


@sweep("call symbol", call=["cudaGetSymbolSize", "cudaGetSymbolAddress"], symbol=["known", "inside", "device", "null"])
def describe_symbol(call, symbol):
    shadow, found = variable()[0], result()
    status = api(call)(found, {"known": shadow, "inside": shadow[8:], "device": target(), "null": 0}[symbol])
    return status, found if "Size" in call else state_of(found[0])
