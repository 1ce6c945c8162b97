"""Texture and surface objects: which can be made, what they say of themselves, and what a kernel reads."""

import numpy as np

from sweep.areas._arrays import FORMATS, NORMALIZED_CODES, PLAIN_CODES, Array
from sweep.areas._memory import (
    api,
    by_value,
    holding,
    launch,
    listed,
    named,
    pack,
    pattern,
    read,
    result,
    source,
    target,
)
from sweep.calling import after_case, made, must, rng, runtime
from sweep.cases import around, bits, sweep
from sweep.results import near

SAMPLE = """.visible .entry k(.param .u64 texture, .param .u64 places, .param .u64 out) {
    .reg .u64 t, p, o; .reg .u32 i, a, b, c, d; .reg .f32 x, y;
    ld.param.u64 t, [texture]; ld.param.u64 p, [places]; ld.param.u64 o, [out]; mov.u32 i, %tid.x;
    mad.wide.u32 p, i, 8, p; mad.wide.u32 o, i, 16, o; ld.global.v2.f32 {x, y}, [p];
    tex.2d.v4.u32.f32 {a, b, c, d}, [t, {x, y}]; st.global.v4.u32 [o], {a, b, c, d}; ret; }"""
GRADIENTS = """.visible .entry k(.param .u64 texture, .param .u64 vectors, .param .u64 out) {
    .reg .u64 t, p, o; .reg .u32 i; .reg .f32 v<16>;
    ld.param.u64 t, [texture]; ld.param.u64 p, [vectors]; ld.param.u64 o, [out]; mov.u32 i, %tid.x;
    mad.wide.u32 p, i, 48, p; mad.wide.u32 o, i, 4, o; ld.global.v4.f32 {v0, v1, v2, v3}, [p];
    ld.global.v4.f32 {v4, v5, v6, v7}, [p + 16]; ld.global.v4.f32 {v8, v9, v10, v11}, [p + 32];
    tex.grad.cube.v4.f32.f32 {v12, v13, v14, v15}, [t, {v0, v1, v2, v2}], {v4, v5, v6, v6}, {v8, v9, v10, v10};
    st.global.f32 [o], v12; ret; }"""
RUNTIME, DRIVER = "runtime", "driver"
CALLS = {
    RUNTIME: ("cudaCreateTextureObject", "cudaDestroyTextureObject", "cudaGetTextureObject"),
    DRIVER: ("cuTexObjectCreate", "cuTexObjectDestroy", "cuTexObjectGet"),
}
CODES = [0x20, *PLAIN_CODES, *NORMALIZED_CODES]


def samples(texture, places=((0.3, 0.6), (2.75, 1.25), (-0.4, 1.3))):
    given, out = holding("device", np.array(places, np.float32)), target()
    return launch(SAMPLE, texture, given, out, threads=len(places)) or read(out, 16 * len(places)).tobytes().hex(" ", 4)


def flat_array(code, channels):
    array = made(api("cuArrayCreate_v2"), pack("QQii", 8, 4, code, channels), destroy=api("cuArrayDestroy"))
    channel_bits = np.zeros(5, np.int32)
    must(api("cudaGetChannelDesc")(channel_bits, array))
    row = int(channel_bits[:4].sum())
    data = pattern(4 * row) * np.uint8(7) & np.uint8(0xBB)  # no infinities
    must(runtime.cudaMemcpy2DToArray(array, 0, 0, data, row, row, 4, 4))
    return array


def channels_of(code):
    return (1, 2, 4)[(code - 0xC0) % 3] if code >= 0xC0 else 4


def runtime_description(modes=(1, 1, 1), filter=0, reads=0, srgb=0, normalized=0, anisotropy=0, levels=0, other=0):
    return pack(
        "6i4f3i3f2i", *modes, filter, reads, srgb, 0.25, 0.5, 1, 2, normalized, anisotropy, levels, *[other] * 5
    )


def driver_description(modes=(1, 1, 1), filter=0, flags=0, anisotropy=0, levels=0):
    return pack("4iIii7f", *modes, filter, flags, anisotropy, levels, 0, 0, 0, 0.25, 0.5, 1, 2)


def create(which, resource, description, view=0):
    handle = result()
    status = api(CALLS[which][0])(handle, resource, description, view)
    if not status:
        after_case.callback(api(CALLS[which][1]), handle[0])
    return status, handle[0]


def descriptions(texture):
    found = {which: np.zeros(64, np.int32) for which in CALLS}
    statuses = [api(f"{CALLS[which][2]}TextureDesc")(out, texture) for which, out in found.items()]
    found[RUNTIME][6:10] = 0  # the card leaves rubbish in the border colour
    return statuses, [out[:18] for out in found.values()]


@sweep(
    "code filter reads",
    "code reads srgb",
    "mode normalized filter",
    code=CODES,
    mode=[1, 0, 2, 3],
    filter=[0, 1],
    reads=[0, 1],
    srgb=[0, 1],
    normalized=[0, 1],
)
def runtime_sampling(code, mode, filter, reads, srgb, normalized):
    resource = pack("QQ", 0, flat_array(code, channels_of(code)))
    status, texture = create(RUNTIME, resource, runtime_description([mode] * 3, filter, reads, srgb, normalized))
    return status or (samples(texture), descriptions(texture))


@sweep(
    "code filter flags",
    "code mode",
    "code channels flags",
    code=[0x20, *PLAIN_CODES, 0xC2, 0xC9],
    channels=[4, 1],
    mode=[1, 3],
    filter=[0, 1],
    flags=[0, 1, 2],
)
def driver_sampling(code, channels, mode, filter, flags):
    resource = pack("QQ", 0, flat_array(code, channels_of(code) if code >= 0xC0 else channels))
    status, texture = create(DRIVER, resource, driver_description([mode] * 3, filter, flags))
    return status or (samples(texture), descriptions(texture))


@sweep(channels=[4, 2, 1])
def blended_srgb(channels):
    given = runtime_description(filter=1, reads=1, srgb=1)
    places = rng.integers(0, [8 * 256, 4 * 256], (64, 2)) / 256
    return samples(create(RUNTIME, pack("QQ", 0, flat_array(1, channels)), given)[1], places)


@sweep(reach=[1 / 16, 1 / 4, 1])
def cube_gradients(reach):
    """Each level holds its number. The levels agree to within 2/256."""
    channels, shape = pack("5i", *FORMATS["f32"]), by_value(64, 64, 6)
    mipmap = made(api("cudaMallocMipmappedArray"), channels, shape, 7, 4, destroy=runtime.cudaFreeMipmappedArray)
    for level in range(7):
        side, array = 64 >> level, made(runtime.cudaGetMipmappedArrayLevel, mipmap, level)
        data = np.full(6 * side * side, 4 + level, np.float32)
        origin = 0, 0, 0, 0, data.ctypes.data, 4 * side, side, side
        must(runtime.cudaMemcpy3D(pack("19Qi", *origin, array, *[0] * 7, side, side, 6, 4)))
    given = pack("6i4f3i3fi", 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 1, 0, 0, 9, 1)
    vectors, out = (rng.uniform(-1, 1, (64, 3, 4)) * [[2], [reach], [reach]]).astype(np.float32), target()
    must(
        launch(GRADIENTS, create(RUNTIME, pack("QQ", 1, mipmap), given)[1], holding("device", vectors), out, threads=64)
    )
    return near(read(out, 256).view(np.float32), 1e-3)


@sweep("flags channels", flags=bits(8), channels=[4, 1])
def driver_flags(flags, channels):
    status, texture = create(DRIVER, pack("QQ", 0, flat_array(1, channels)), driver_description(flags=flags))
    return status or (samples(texture), descriptions(texture))


@sweep(
    "which modes",
    "which filter",
    "which levels",
    "which anisotropy",
    which=[RUNTIME, DRIVER],
    modes=named((1, 1, 1), (4, 1, 1), (1, -1, 1), (1, 1, 4), (0, 2, 3)),
    filter=[0, -1, 2],
    levels=[0, 1, 2],
    anisotropy=[0, 1, 16, 17],
)
def enumerations(which, modes, filter, levels, anisotropy):
    describe = runtime_description if which == RUNTIME else driver_description
    given = describe(modes, filter, anisotropy=anisotropy, levels=levels)
    status, texture = create(which, pack("QQ", 0, flat_array(0x20, 1)), given)
    return status or descriptions(texture)


@sweep("code reads", code=[1, 0x20], reads=[0, 2, -1], srgb=[0, 2], normalized=[0, 2], other=[0, 1, 2])
def runtime_switches(code, reads, srgb, normalized, other):
    given = runtime_description(reads=reads, srgb=srgb, normalized=normalized, other=other)
    status, texture = create(RUNTIME, pack("QQ", 0, flat_array(code, 4)), given)
    return status or (samples(texture), descriptions(texture))


def resources(texture, pointer):
    answers = []
    for which, words in ((RUNTIME, 16), (DRIVER, 12)):
        out = np.zeros(64, np.int32)
        status = api(f"{CALLS[which][2]}ResourceDesc")(out, texture)
        answers += [status, out[0], bool(out.view(np.uint64)[1] == pointer), out[4:words]]
    return answers


@sweep(
    "which type",
    "type kind",
    "type offset",
    "type sizes",
    "type format",
    "which type flags",
    "which type filter format",
    which=[RUNTIME, DRIVER],
    type=[2, 3, 4, -1],
    kind=["device", "pinned", "managed", "pageable", "null"],
    offset=[0, 4, 32, 256, 512],
    format={"f32": (0x20, 1), "u8x4": (1, 4)},
    sizes=named(
        (16, 4, 64), (0, 4, 64), (16, 0, 64), (16, 4, 0), (16, 4, 32), (16, 4, 80), (3, 1, 32), (8192, 4, 32768)
    ),
    filter=[0, 1],
    flags=[0, 1],
)
def linear_texture(which, type, kind, offset, format, sizes, filter, flags):
    pointer = source(kind)
    pointer += offset * bool(pointer)
    if which == RUNTIME:
        resource = pack("iQ5i3Q", type, pointer, *FORMATS["f32" if format[0] == 0x20 else "u8x4"], *sizes)
    else:
        resource = pack("iQ2i3Q", type, pointer, *format, *sizes)
    resource[136] = flags
    status, texture = create(which, resource, pack("4i", 1, 1, 1, filter))
    return status or resources(texture, pointer)


@sweep("which null", which=[RUNTIME, DRIVER], null=["result", "resource", "description", "array", "mipmap"])
def texture_without(which, null):
    resource = pack("QQ", null == "mipmap", 0 if null in ("array", "mipmap") else flat_array(0x20, 1))
    arguments = {"result": result(), "resource": resource, "description": pack("i", 1)}
    return api(CALLS[which][0])(*(0 if name == null else value for name, value in arguments.items()), 0)


def view_of(which, texture):
    out = np.zeros(32, np.int32)
    return api(f"{CALLS[which][2]}ResourceViewDesc")(out, texture), out[:12]


@sweep(
    "view array",
    "which view",
    which=[RUNTIME, DRIVER],
    view=around(range(0x23)),
    array=named((1, 4), (0x20, 1), (2, 4)),
)
def view_formats(which, view, array):
    resource = pack("QQ", 0, flat_array(*array))
    status, texture = create(which, resource, pack("3i", 1, 1, 1), pack("i3Q", view, 8, 4, 0))
    return status or (samples(texture), view_of(which, texture))


@sweep(
    "flags layers",
    "flags size",
    flags=[1, 0, 5],
    size=named((8, 8, 12), (4, 8, 12), (8, 8, 0), (8, 8, 2), (0, 0, 0)),
    levels=named((0, 0), (1, 2), (2, 1), (0, 3), (3, 3)),
    layers=named((0, 0), (1, 1), (2, 5), (5, 2), (0, 11), (0, 12)),
)
def view_ranges(flags, size, levels, layers):
    channels, shape = pack("5i", *FORMATS["f32"]), by_value(8, 8, 12)
    mipmap = made(api("cudaMallocMipmappedArray"), channels, shape, 3, flags, destroy=runtime.cudaFreeMipmappedArray)
    view = pack("i3Q4i", 0x16, *size, *levels, *layers)
    status, texture = create(RUNTIME, pack("QQ", 1, mipmap), runtime_description(normalized=1), view)
    return status or (view_of(RUNTIME, texture), resources(texture, mipmap))


@sweep(which=[RUNTIME, DRIVER])
def no_view(which):
    return view_of(which, create(which, pack("QQ", 0, flat_array(0x20, 1)), pack("i", 1))[1])[0]


@sweep(
    "calls type flags",
    "calls shape",
    calls={
        RUNTIME: ("cudaCreateSurfaceObject", "cudaGetSurfaceObjectResourceDesc", "cudaDestroySurfaceObject"),
        DRIVER: ("cuSurfObjectCreate", "cuSurfObjectGetResourceDesc", "cuSurfObjectDestroy"),
    },
    type=[0, 2, 3, 4],
    flags=[2, 0],
    shape=named((8, 4, 0), (8, 0, 0), (8, 4, 3)),
    format=FORMATS,
)
def surface(calls, type, flags, shape, format):
    array, handle, out = Array(shape, format, flags).handle, result(), np.zeros(32, np.uint64)
    if status := api(calls[0])(handle, pack("iQ5i", type, array, *FORMATS["f32"])):
        return status
    return api(calls[1])(out, handle[0]), out[0], bool(out[1] == array), api(calls[2])(handle[0])


@sweep(call=listed("cudaDestroyTextureObject cuTexObjectDestroy cudaDestroySurfaceObject cuSurfObjectDestroy"))
def destroy_null(call):
    return api(call)(0)
