"""Tensor maps, through which kernels copy boxes of a tensor."""

import struct
from collections.abc import Sequence
from typing import Annotated

from vgpu.api.cuda.driver.library import driver
from vgpu.device.status import DeviceError, Status, require
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Pointer, Ref, UInt, ULong

_FIRST_CAPABILITY, _LARGEST_RANK = 90, 5

DataType = Annotated[int, Choice("data type", numbers(range(16)))]
Interleave = Annotated[int, Choice("interleave", numbers(range(3)))]
Swizzle = Annotated[int, Choice("swizzle", numbers(range(7)))]
Promotion = Annotated[int, Choice("L2 promotion", numbers(range(4)))]
Filling = Annotated[int, Choice("fill", numbers(range(2)))]


def _check(thread: Thread, map: int, rank: int = 1) -> None:
    capability = thread.context.gpu.profile.capability
    require(capability >= _FIRST_CAPABILITY, "tensor maps need compute capability 9.0", Status.NOT_SUPPORTED)
    require(map, "the tensor map is null")
    require(1 <= rank <= _LARGEST_RANK, f"the rank must be from 1 to {_LARGEST_RANK}")


def _encode(
    thread: Thread, base: int, rank: int, sizes: Ref[int], strides: Ref[int], box: Sequence[int], steps: Ref[int],
    options: Sequence[int], corners: Sequence[Sequence[int]] = (),
) -> bytes:  # fmt: skip
    from vgpu.runtime.units.tensor_map import BadTensorMap, Options, encode

    try:
        pitches = strides.get_many(rank - 1) if rank > 1 else []
        chosen = Options(*options)._replace(capability=thread.context.gpu.profile.capability)
        return encode(base, sizes.get_many(rank), pitches, box, steps.get_many(rank), chosen, corners)
    except BadTensorMap as error:
        raise DeviceError(Status.INVALID_VALUE, str(error)) from None


@driver.entry
def cuTensorMapEncodeTiled(
    thread: Thread, map: Pointer, data_type: DataType, rank: UInt, base: Pointer, sizes: Ref[ULong],
    strides: Ref[ULong], box: Ref[UInt], steps: Ref[UInt],
    interleave: Interleave, swizzle: Swizzle, promotion: Promotion, fill: Filling,
) -> None:  # fmt: skip
    _check(thread, map, rank)
    options = data_type, interleave, swizzle, fill
    thread.client.write(map, _encode(thread, base, rank, sizes, strides, box.get_many(rank), steps, options))


@driver.entry
def cuTensorMapEncodeIm2col(
    thread: Thread, map: Pointer, data_type: DataType, rank: UInt, base: Pointer, sizes: Ref[ULong],
    strides: Ref[ULong], lower: Ref[Int], upper: Ref[Int], channels: UInt, pixels: UInt, steps: Ref[UInt],
    interleave: Interleave, swizzle: Swizzle, promotion: Promotion, fill: Filling,
) -> None:  # fmt: skip
    _check(thread, map, rank)
    require(rank >= 3, "im2col takes 3 to 5 dimensions")
    options, corners = (data_type, interleave, swizzle, fill), (lower.get_many(rank - 2), upper.get_many(rank - 2))
    thread.client.write(map, _encode(thread, base, rank, sizes, strides, (channels, pixels), steps, options, corners))


@driver.entry
def cuTensorMapReplaceAddress(thread: Thread, map: Pointer, base: Pointer) -> None:
    from vgpu.runtime.units.tensor_map import TensorMap

    _check(thread, map)
    require(base and base % 16 == 0, "the address must be a multiple of 16")
    thread.client.write(map + TensorMap.field("base").offset, struct.pack("<Q", base))
