"""The 128 opaque bytes that describe a tensor to the copy engine. The layout is ours."""

from __future__ import annotations

import ctypes
import enum
import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from vgpu.native.types import I16, U8, U16, U32, U64, Ptr, Struct
from vgpu.runtime.units.reductions import ELEMENT_BYTES, FLOATS, Element

MAP_BYTES, MAP_ALIGNMENT = 128, 64
LARGEST_RANK, LARGEST_BOX_SIDE, LARGEST_STEP, LARGEST_COLUMN = 5, 256, 8, 1024


class Atom(enum.IntEnum):
    BYTES_16 = 0
    BYTES_32 = 1
    BYTES_32_FLIPPED = 2
    BYTES_64 = 3


class TensorMap(Struct):
    """Dimension 0 is the innermost. Zeroed bytes are a good start for tensormap.replace."""

    base: U64
    strides: Annotated[Ptr[U64], LARGEST_RANK - 1]  # in bytes, from dimension 1 on
    last: Annotated[Ptr[U32], LARGEST_RANK]  # each dimension's highest index
    box: Annotated[Ptr[U16], LARGEST_RANK]  # for im2col: the channels of a pixel, then the pixels of a column
    steps: Annotated[Ptr[U8], LARGEST_RANK]
    lower: Annotated[Ptr[I16], 3]  # the corners of im2col's bounding box, as offsets from the image's
    upper: Annotated[Ptr[I16], 3]
    last_axis: U8
    element: U8
    interleave: U8  # 0, or 1 and 2 for 16 and 32 bytes
    swizzle: U8  # 0, or 1 to 3 for spans of 32 to 128 bytes
    fills_nan: U8
    im2col: U8
    atom: U8  # an `Atom`: what a swizzle of 128 bytes moves as one


# By CUtensorMapDataType, which numbers three of them differently.
_ELEMENTS = (*list(Element)[:8], Element.F64, Element.BF16, Element.F32_FTZ, *list(Element)[11:])
_PADDED = (Element.B4_PADDED, Element.B6_PADDED)
_PADDED_ROW = 128  # elements
WIDEST_SWIZZLE = 3  # the driver API numbers those with wider atoms from here on
_CORNER_BITS = {3: 16, 4: 8, 5: 5}
_LARGEST_BOX_BYTES = 228 << 10


class BadTensorMap(ValueError):
    pass


class Options(NamedTuple):
    """Numbered as the driver API numbers them."""

    data_type: int
    interleave: int
    swizzle: int
    fill: int
    capability: int = 90  # of the card

    @property
    def element(self) -> Element:
        return _ELEMENTS[self.data_type]

    @property
    def span(self) -> int:
        """The swizzle, whatever its atom."""
        return min(self.swizzle, WIDEST_SWIZZLE)


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise BadTensorMap(rule)


def _check_tensor(base: int, sizes: Sequence[int], strides: Sequence[int], options: Options) -> None:
    _require(0 <= options.data_type < len(_ELEMENTS), "the data type is unknown")
    _require(
        0 <= options.interleave <= 2 and options.swizzle - options.span <= max(Atom) and options.swizzle >= 0,
        "the interleave or the swizzle is unknown",
    )
    is_new = options.element >= Element.B4 or options.swizzle > WIDEST_SWIZZLE
    _require(options.capability >= 100 or not is_new, "packed elements and wider atoms need compute capability 10.0")
    _require(
        options.fill == 0 or (options.fill == 1 and FLOATS >> options.element & 1),
        "only floats can be filled with NaN",
    )
    _require(1 <= len(sizes) <= LARGEST_RANK, f"the rank must be from 1 to {LARGEST_RANK}")
    _require(len(sizes) >= 3 or not options.interleave, "an interleaved tensor needs at least 3 dimensions")
    alignment = 32 if options.interleave == 2 or options.element in _PADDED else 16
    _require(base % alignment == 0, f"the address must be a multiple of {alignment}")
    _require(all(0 < size <= 1 << 32 for size in sizes), "each dimension must be from 1 to 2^32")
    _require(
        all(each % alignment == 0 and each < 1 << 40 for each in strides),
        f"strides must be multiples of {alignment} below 2^40",
    )


def _check_packing(size: int, side: int, options: Options) -> None:
    """Given the innermost dimension of the tensor and of the box."""
    _require(options.element is not Element.B4 or size % 2 == 0, "a row of 4-bit elements must fill whole bytes")
    if options.element in _PADDED:
        _require(size % _PADDED_ROW == 0, f"a row of padded elements must have a multiple of {_PADDED_ROW}")
        _require(side == _PADDED_ROW, f"a box of padded elements must be {_PADDED_ROW} wide")
        _require(options.span in (0, WIDEST_SWIZZLE), "padded elements take no swizzle but those of 128 bytes")
        _require(options.element is Element.B4_PADDED or not options.interleave, "6-bit elements cannot be interleaved")


def _check_box(
    sizes: Sequence[int], box: Sequence[int], steps: Sequence[int], options: Options, corners: Sequence[Sequence[int]]
) -> None:
    _require(all(0 < step <= LARGEST_STEP for step in steps), f"element strides must be from 1 to {LARGEST_STEP}")
    _require(
        all(0 < side <= LARGEST_BOX_SIDE for side in (box[:1] if corners else box)),
        f"a side of the box must be from 1 to {LARGEST_BOX_SIDE}",
    )
    row_bytes = box[0] * (*ELEMENT_BYTES, 0.5, 1, 1)[options.element]  # in shared memory
    _require(row_bytes % 16 == 0, "the box's innermost side must be a multiple of 16 bytes")
    fits = options.interleave or not options.swizzle or row_bytes <= 16 << options.span
    _require(fits, "the box's innermost side must not be wider than the swizzle")
    rows = box[1] if corners else math.prod(side // step for side, step in zip(box[1:], steps[1:], strict=True))
    _require(rows * row_bytes <= _LARGEST_BOX_BYTES, "the box is larger than shared memory")
    if corners:
        _require(len(sizes) in _CORNER_BITS, "im2col takes 3 to 5 dimensions")
        _require(0 < box[1] <= LARGEST_COLUMN, f"a column must have from 1 to {LARGEST_COLUMN} pixels")
        limit = 1 << _CORNER_BITS[len(sizes)] - 1
        _require(
            all(-limit <= each < limit for corner in corners for each in corner),
            f"corners must be from {-limit} to {limit - 1}",
        )
        _require(
            all(size + upper > lower for size, lower, upper in zip(sizes[1:], *corners, strict=False)),
            "the bounding box is empty",
        )


def encode(
    base: int,
    sizes: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    steps: Sequence[int],
    options: Options,
    corners: Sequence[Sequence[int]] = (),
) -> bytes:
    """With a lower and an upper corner the map is for im2col."""
    _check_tensor(base, sizes, strides, options)
    _check_box(sizes, box, steps, options, corners)
    _check_packing(sizes[0], box[0], options)
    map = TensorMap.new()
    map.base, map.last_axis, map.element, map.im2col = base, len(sizes) - 1, options.element, bool(corners)
    map.interleave, map.swizzle, map.fills_nan = options.interleave, options.span, options.fill
    map.atom = options.swizzle - options.span
    arrays = (map.last, map.strides, map.box, map.steps, map.lower, map.upper)
    for array, values in zip(arrays, ([size - 1 for size in sizes], strides, box, steps, *corners), strict=False):
        for index, value in enumerate(values):
            array[index] = value
    return ctypes.string_at(map.address, TensorMap.sizeof()).ljust(MAP_BYTES, b"\0")
