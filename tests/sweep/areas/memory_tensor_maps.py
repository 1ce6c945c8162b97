"""Which tensor maps can be encoded."""

import numpy as np

from sweep.areas._memory import api, memory, named, pack, pages
from sweep.calling import must
from sweep.cases import around, sweep

TYPES = [7, *around(range(16))]
OPTIONS = {
    "interleave": around(range(3)),
    "swizzle": around(range(7)),
    "promotion": around(range(4)),
    "fill": around(range(2)),
}


def tensor(size, stride):
    return np.array([64, size, *[4] * 4], np.uint64), np.array(
        [stride, *(1 << 20 + 4 * n for n in range(5))], np.uint64
    )


def first_then(first, rest):
    return np.array([*first, *[rest] * 6], np.uint32)


@sweep(
    "type fill",
    "type inner",
    "interleave swizzle",
    "swizzle inner",
    "rank interleave",
    "interleave offset",
    "interleave stride",
    "interleave inner",
    "interleave steps",
    type=TYPES,
    rank=[3, 0, 1, 2, 4, 5, 6],
    offset=[0, 8, 16, 32],
    size=[8, 0, 1, 1 << 32, (1 << 32) + 1],
    stride=[1024, 0, 8, 16, 48, (1 << 40) - 32, 1 << 40],
    inner=[8, 0, 1, 2, 4, 16, 32, 64, 256, 257],
    outer=[2, 0, 64, 256, 257],
    steps=named((1, 1), (0, 1), (2, 1), (9, 1), (1, 0), (1, 8), (1, 9)),
    **OPTIONS,
)
def tiled(type, rank, offset, size, stride, inner, outer, steps, interleave, swizzle, promotion, fill):
    layout = memory("device") + offset, *tensor(size, stride), first_then([inner], outer), first_then(steps, 1)
    return api("cuTensorMapEncodeTiled")(pages(128), type, rank, *layout, interleave, swizzle, promotion, fill)


@sweep(
    "rank corners",
    "interleave swizzle",
    "swizzle channels",
    "type fill",
    "channels pixels",
    type=TYPES,
    rank=[4, 2, 3, 5, 6],
    corners=named((0, 0), (-1, -1), (-16, 15), (-17, 0), (0, 16), (-128, 127), (-129, 0), (-32769, 0), (4, 0), (0, -4)),
    channels=[8, 0, 1, 4, 64, 256, 257],
    pixels=[16, 0, 1, 1024, 1025],
    steps=named((1, 1), (0, 1), (1, 0), (1, 8), (1, 9)),
    **OPTIONS,
)
def im2col(type, rank, corners, channels, pixels, steps, interleave, swizzle, promotion, fill):
    lower, upper = (np.full(4, corner, np.int32) for corner in corners)
    layout = memory("device"), *tensor(8, 1024), lower, upper, channels, pixels, first_then(steps, 1)
    return api("cuTensorMapEncodeIm2col")(pages(128), type, rank, *layout, interleave, swizzle, promotion, fill)


def encode(map, base, interleave=0):
    layout = *tensor(8, 1024), first_then([8], 2), pack("3i", 1, 1, 1)
    return api("cuTensorMapEncodeTiled")(map, 7, 3, base, *layout, interleave, interleave and 1, 0, 0)


@sweep(offset=[0, 8, 32, 64], kind=["device", "pinned", "pageable", "null"])
def placing(offset, kind):
    return encode(pages(256) + offset, memory(kind))


@sweep("offset interleave", offset=[0, 8, 16, 32], interleave=[0, 2], kind=["device", "pageable", "null"])
def replace_address(offset, interleave, kind):
    map = pages(128)
    must(encode(map, memory("device"), interleave))
    return api("cuTensorMapReplaceAddress")(map, memory(kind) + offset)
