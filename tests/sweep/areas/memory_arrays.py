"""Making and describing arrays, and copying to, from and between them."""

import numpy as np

from sweep.areas._arrays import FORMATS, NORMALIZED_CODES, PLAIN_CODES, Array
from sweep.areas._memory import api, by_value, listed, named, pack, result, source, state_of, stream_if, target, written
from sweep.calling import after_case, made, runtime
from sweep.cases import around, sweep

SHAPES = named(
    (8, 8, 0), (8, 0, 0), (0, 0, 0), (0, 8, 0), (8, 0, 6), (8, 4, 3), (8, 8, 6), (8, 8, 12), (8, 8, 1), (8, 4, 6)
)
FLAGS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 0x10, 0x20, 0x200, 1 << 31]
BITS = named(
    (8, 8, 8, 8), (8, 0, 0, 0), (8, 8, 0, 0), (8, 8, 8, 0), (16, 0, 0, 0), (16, 16, 0, 0), (16, 16, 16, 0),
    (16, 16, 16, 16), (32, 0, 0, 0), (32, 32, 32, 32), (10, 10, 10, 2),
)  # fmt: skip
ODD_BITS = named((0, 0, 0, 0), (64, 0, 0, 0), (8, 16, 0, 0), (0, 8, 0, 0), (8, 0, 8, 0), (24, 0, 0, 0), (-8, 0, 0, 0))
OTHER_CODES = [0, 4, 0x50, *range(0x90, 0xAB), *range(0xB0, 0xB7), 0xCC]
DIRECTIONS = [4, *around(range(5))]


def described(array):
    """What each API says of an array."""
    channels, alone, size, flags = np.zeros(5, np.int32), np.zeros(5, np.int32), result(3), np.zeros(1, np.uint32)
    deep, flat = np.zeros(10, np.uint32), np.zeros(6, np.uint32)
    return [
        *(api("cudaArrayGetInfo")(channels, size, flags, array), channels, size, flags),
        *(api("cudaGetChannelDesc")(alone, array), alone),
        *(api("cuArray3DGetDescriptor_v2")(deep, array), deep[[0, 2, 4, 6, 7, 8]]),
        *(api("cuArrayGetDescriptor_v2")(flat, array), flat[[0, 2, 4, 5]]),
    ]


def create(call, *arguments):
    handle = result()
    status = api(call)(handle, *arguments)
    if status or not handle[0]:
        return status, state_of(handle[0])
    after_case.callback(api("cudaFreeArray" if call.startswith("cuda") else "cuArrayDestroy"), handle[0])
    return status, described(handle[0])


@sweep("kind bits", kind=[1, *around(range(32))], bits=BITS)
def channel_kinds(kind, bits):
    return create("cudaMallocArray", pack("5i", *bits, kind), 8, 8, 0)


@sweep("kind bits", kind=[0, 1, 2], bits=ODD_BITS)
def odd_channels(kind, bits):
    return create("cudaMallocArray", pack("5i", *bits, kind), 8, 8, 0)


@sweep("code channels", code=PLAIN_CODES + NORMALIZED_CODES + OTHER_CODES, channels=[4, 0, 1, 2, 3])
def driver_formats(code, channels):
    return create("cuArrayCreate_v2", pack("QQii", 8, 8, code, channels))


@sweep("call shape flags", call=["cudaMalloc3DArray", "cuArray3DCreate_v2"], shape=SHAPES, flags=FLAGS)
def shapes(call, shape, flags):
    if call.startswith("cuda"):
        return create(call, pack("5i", *FORMATS["f32"]), by_value(*shape), flags)
    return create(call, pack("3QiiI", *shape, 0x20, 1, flags))


@sweep("height flags", height=[8, 0], flags=FLAGS, width=[8, 0])
def flat_shapes(width, height, flags):
    return create("cudaMallocArray", pack("5i", *FORMATS["f32"]), width, height, flags)


@sweep(flags=[0x40, 0x80, 0x100])
def special_arrays(flags):
    return create("cuArray3DCreate_v2", pack("3QiiI", 256, 256, 0, 0x20, 1, flags))


@sweep(
    "shape flags",
    shape=named(
        *((side + more, 0, 0) for side in (32768, 131072) for more in (0, 1)),
        *((side + more, 1, 0) for side in (32768, 131072) for more in (0, 1)),
        *((1, side + more, 0) for side in (32768, 65536) for more in (0, 1)),
        *((1, 1, side + more) for side in (2048, 16384, 32768) for more in (0, 1)),
        (16385, 1, 1),
    ),
    flags=[0, 1, 2, 8],
)
def largest_shapes(shape, flags):
    return create("cudaMalloc3DArray", pack("5i", *FORMATS["u8"]), by_value(*shape), flags)[0]


@sweep(
    "call shape flags",
    "call levels level",
    call=["cudaMallocMipmappedArray", "cuMipmappedArrayCreate"],
    shape=named((12, 5, 0), (12, 0, 0), (4, 4, 12), (8, 0, 3), (0, 0, 0)),
    flags=[0, 1, 2, 5, 8],
    levels=[3, 0, 1, 4, 5, 100],
    level=[2, 0, 3, 4],
)
def mipmap(call, shape, flags, levels, level):
    handle, array = result(), result()
    if call.startswith("cuda"):
        status = api(call)(handle, pack("5i", *FORMATS["f32"]), by_value(*shape), levels, flags)
        level_of, destroy = "cudaGetMipmappedArrayLevel", "cudaFreeMipmappedArray"
    else:
        status = api(call)(handle, pack("3QiiI", *shape, 0x20, 1, flags), levels)
        level_of, destroy = "cuMipmappedArrayGetLevel", "cuMipmappedArrayDestroy"
    if status or not handle[0]:
        return status, state_of(handle[0])
    found = api(level_of)(array, handle[0], level)
    return status, found or described(array[0]), api(destroy)(handle[0])


@sweep(call=listed("cudaFreeArray cuArrayDestroy cudaFreeMipmappedArray cuMipmappedArrayDestroy"))
def free_null(call):
    return api(call)(0)


@sweep(call=listed("cudaGetChannelDesc cuArrayGetDescriptor_v2 cuArray3DGetDescriptor_v2 cuMipmappedArrayGetLevel"))
def describe_null(call):
    return api(call)(result(8), 0, 0)


@sweep("code channels", code=[*PLAIN_CODES, 0, 0xC0], channels=[1, 2, 3, 4], gpu=[0, 1])
def driver_widest(code, channels, gpu):
    width = result()
    return api("cuDeviceGetTexture1DLinearMaxWidth")(width, code, channels, gpu), width


@sweep(format=FORMATS | {"none": (0, 0, 0, 0, 3)}, gpu=[0, 1])
def widest(format, gpu):
    width = result()
    return api("cudaDeviceGetTexture1DLinearMaxWidth")(width, pack("5i", *format), gpu), width


@sweep(
    "way format",
    "way corner",
    "way place",
    "way layout",
    "way extent",
    "way direction kind",
    "way call",
    "way shape",
    "place layout",
    call=["cudaMemcpy3D", "cudaMemcpy3DAsync", "cudaMemcpy3DPeer"],
    way=["to_array", "from_array", "between"],
    format=FORMATS,
    shape=named((8, 4, 3), (8, 4, 0), (8, 0, 0)),
    corner=named((1, 1, 1), (0, 0, 0), (5, 2, 1), (6, 0, 0), (0, 3, 0), (0, 0, 2)),
    place=named((1, 1, 1), (0, 0, 0), (4, 0, 0), (13, 0, 0), (14, 0, 0), (60, 0, 0), (0, 3, 0)),
    layout=named((64, 4), (12, 4), (11, 4), (3, 4), (0, 4), (64, 0), (64, 1)),
    extent=named((3, 2, 2), (3, 1, 1), (3, 2, 1), (0, 1, 1), (3, 0, 0), (3, 2, 0)),
    kind=["device", "pageable"],
    direction=DIRECTIONS,
)
def copy_box(call, way, format, shape, corner, place, layout, extent, kind, direction):
    array, other = Array(shape, format, filled=way != "to_array"), Array()
    linear = source(kind) if way == "to_array" else target(kind)
    far = (other.handle, *place, 0, 0, 0, 0) if way == "between" else (0, *place, linear, layout[0], 1, layout[1])
    first, second = ((array.handle, *corner, 0, 0, 0, 0), far)[:: -1 if way == "to_array" else 1]
    peers = pack("8Qi8Qi3Q", *first, 0, *second, 0, *extent)
    status = api(call)(peers if "Peer" in call else pack("19Qi", *first, *second, *extent, direction), *stream_if(call))
    return status, written(linear) if way == "from_array" else (other if way == "between" else array).written()


@sweep(
    "call way x width",
    "way place",
    "way format",
    call=["cuMemcpy3D_v2", "cuMemcpy2D_v2"],
    way=["to_array", "from_array", "between"],
    format=FORMATS,
    x=[16, 1, 24],
    width=[16, 6, 8],
    place=[0, 1, 4],
)
def driver_box(call, way, format, x, width, place):
    shape = (8, 4, 3 * ("3D" in call))
    array, other = Array(shape, format, filled=way != "to_array"), Array(shape)
    linear = source() if way == "to_array" else target()
    far = (place, 3, 0, other.handle) if way == "between" else (place, 2, linear, 0)
    sides = ((x, 3, 0, array.handle), far)[:: -1 if way == "to_array" else 1]
    if "3D" in call:
        fields = [(at, 1, 1, 0, type, 0, pointer, handle, 0, 64, 4) for at, type, pointer, handle in sides]
        given = pack("25Q", *fields[0], *fields[1], width, 2, 2)
    else:
        fields = [(at, 1, type, 0, pointer, handle, 64) for at, type, pointer, handle in sides]
        given = pack("16Q", *fields[0], *fields[1], width, 2)
    status = api(call)(given)
    return status, written(linear) if way == "from_array" else (other if way == "between" else array).written()


def two_sided(call, shape, kind, to_array, from_array, between):
    """Calls a copy with the arguments that the function for its way makes."""
    array = Array(shape, filled="FromArray" in call or "ArrayTo" in call)
    if "ArrayToArray" in call:
        other = Array(shape)
        return api(call)(*between(other.handle, array.handle)), other.written()
    if "ToArray" in call:
        return api(call)(*to_array(array.handle, source(kind)), *stream_if(call)), array.written()
    linear = target(kind)
    return api(call)(*from_array(linear, array.handle), *stream_if(call)), written(linear)


WAYS = ["ToArray", "FromArray", "ArrayToArray", "ToArrayAsync", "FromArrayAsync"]
FLAT = named((8, 4, 0), (8, 0, 0), (8, 4, 3))


@sweep(
    "way corner",
    "way size",
    "way direction",
    "way pitch",
    "way shape",
    "kind direction",
    way=WAYS,
    shape=FLAT,
    kind=["device", "pageable", "null"],
    corner=named((4, 1), (0, 0), (1, 0), (24, 2), (28, 0), (0, 3)),
    size=named((8, 2), (6, 2), (8, 1), (0, 2), (8, 0)),
    pitch=[16, 0, 7],
    direction=DIRECTIONS,
)
def copy_rows(way, shape, kind, corner, size, pitch, direction):
    return two_sided(
        f"cudaMemcpy2D{way}",
        shape,
        kind,
        lambda array, linear: (array, *corner, linear, pitch, *size, direction),
        lambda linear, array: (linear, pitch, array, *corner, *size, direction),
        lambda to, origin: (to, 8, 0, origin, *corner, *size, direction),
    )


@sweep(
    "way corner",
    "way size",
    "way direction",
    "way shape",
    way=WAYS,
    shape=FLAT,
    kind=["device", "pageable", "null"],
    corner=named((4, 1), (0, 0), (1, 0), (32, 0), (28, 3), (0, 4)),
    size=[8, 0, 6, 64, 92, 96],
    direction=DIRECTIONS,
)
def copy_run(way, shape, kind, corner, size, direction):
    return two_sided(
        f"cudaMemcpy{way}",
        shape,
        kind,
        lambda array, linear: (array, *corner, linear, size, direction),
        lambda linear, array: (linear, array, *corner, size, direction),
        lambda to, origin: (to, 8, 0, origin, *corner, size, direction),
    )


@sweep(
    "way x",
    "way size",
    "way shape",
    "way kind",
    "shape size",
    way=["HtoA", "DtoA", "AtoH", "AtoD", "AtoA", "HtoAAsync", "AtoHAsync"],
    shape=named((8, 0, 0), (8, 4, 0)),
    kind=["pinned", "device", "pageable"],
    x=[4, 1, 28, 32],
    size=[8, 0, 6, 40],
)
def copy_line(way, shape, kind, x, size):
    call, array = api(f"cuMemcpy{way}_v2"), Array(shape, filled=way[0] == "A")
    if way == "AtoA":
        other = Array(shape)
        return call(other.handle, 8, array.handle, x, size), other.written()
    if way[0] != "A":
        return call(array.handle, x, source(kind), size, *stream_if(way)), array.written()
    linear = target(kind)
    return call(linear, array.handle, x, size, *stream_if(way)), written(linear)


@sweep(
    "format call width",
    format={"bc1": (8, 8, 8, 8, 17), "bc3": (8, 8, 8, 8, 21), "bc4": (8, 0, 0, 0, 23), "packed": (10, 10, 10, 2, 31)},
    call=["rows", "box"],
    width=[16, 4, 8, 32, 64],
)
def copy_packed(format, call, width):
    array = made(api("cudaMallocArray"), pack("5i", *format), 16, 16, 0, destroy=runtime.cudaFreeArray)
    linear, origin = target(), source()
    if call == "rows":
        status = api("cudaMemcpy2DToArray")(array, 0, 0, origin, 256, width, 4, 4)
        return status, status or api("cudaMemcpy2DFromArray")(linear, 256, array, 0, 0, width, 4, 4), written(linear)
    inward = pack("19Qi", 0, 0, 0, 0, origin, 256, 1, 8, array, *[0] * 7, width, 4, 1, 4)
    outward = pack("19Qi", array, *[0] * 7, 0, 0, 0, 0, linear, 256, 1, 8, width, 4, 1, 4)
    status = api("cudaMemcpy3D")(inward)
    return status, status or api("cudaMemcpy3D")(outward), written(linear)
