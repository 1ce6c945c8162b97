"""The descriptors of tensors and filters, and the calls that fill, scale and add tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import ml_dtypes
import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import Blend, Descriptors, Handle, at, compute, cudnn, scalar_for, submit
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Dtype, Values, widened
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, handle

CHANNELS_FIRST, CHANNELS_LAST = range(2)
MOST_DIMENSIONS = 8
FLOAT, DOUBLE, HALF, BFLOAT16, INT32 = map(np.dtype, ("f4", "f8", "f2", ml_dtypes.bfloat16, "i4"))
TYPES: dict[int, Dtype] = {0: FLOAT, 1: DOUBLE, 2: HALF, 3: np.dtype("i1"), 4: INT32, 6: np.dtype("u1"), 9: BFLOAT16}
VECTOR_TYPES = {5: "INT8x4", 7: "UINT8x4", 8: "INT8x32"}
TYPE_NUMBERS = {dtype: number for number, dtype in TYPES.items()}
DataType = Annotated[Dtype, Choice("data type", TYPES, VECTOR_TYPES)]
# The layout of vectors goes only with the types of vectors.
Layout = Annotated[int, Choice("layout for this type", numbers((CHANNELS_FIRST, CHANNELS_LAST)))]


class Weights(NamedTuple):
    array: Array
    layout: int


tensors: Descriptors[Array] = Descriptors("Tensor")
filters: Descriptors[Weights] = Descriptors("Filter")
Tensor = Annotated[Array, handle(tensors.find)]
Filter = Annotated[Array, handle(lambda thread, value: filters.find(thread, value).array)]
WeightsHandle = Annotated[Weights, handle(filters.find)]


def _strided(dtype: Dtype, shape: Sequence[int], strides: Sequence[int]) -> Array:
    require(min(shape) > 0 and all(strides), "a size is not positive, or a stride is 0")
    return Array(0, dtype, tuple(shape), tuple(strides))


def packed(dtype: Dtype, layout: int, shape: Sequence[int]) -> Array:
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    if layout == CHANNELS_LAST:
        require(len(shape) > 2, "a tensor with its channels last needs 3 dimensions")
        strides = [strides[0], 1, *(stride * shape[1] for stride in strides[2:])]
    return _strided(dtype, shape, strides)


def is_packed(tensor: Array, layout: int) -> bool:
    axes = zip(tensor.shape, tensor.strides, packed(tensor.dtype, layout, tensor.shape).strides, strict=True)
    return all(size == 1 or stride == wanted for size, stride, wanted in axes)


def _sizes(given: Ref[int], count: int, least: int = 2) -> list[int]:
    require(count >= least, f"{count} dimensions are too few")
    require(count <= MOST_DIMENSIONS, f"{count} dimensions are too many", Status.NOT_SUPPORTED)
    return given.get_many(count)


def _set_packed(thread: Thread, value: int, layout: int, dtype: Dtype, shape: Sequence[int]) -> None:
    tensor = packed(dtype, layout, shape)
    require(math.prod(shape) < 1 << 31, "the tensor has 2**31 elements or more", Status.NOT_SUPPORTED)
    tensors.set(thread, value, tensor)


@cudnn.entry
def cudnnSetTensor4dDescriptor(
    thread: Thread, value: Pointer, layout: Layout, dtype: DataType, n: Int, c: Int, h: Int, w: Int
) -> None:
    _set_packed(thread, value, layout, dtype, (n, c, h, w))


@cudnn.entry
def cudnnSetTensor4dDescriptorEx(
    thread: Thread, value: Pointer, dtype: DataType, n: Int, c: Int, h: Int, w: Int,
    n_stride: Int, c_stride: Int, h_stride: Int, w_stride: Int,
) -> None:  # fmt: skip
    tensors.set(thread, value, _strided(dtype, (n, c, h, w), (n_stride, c_stride, h_stride, w_stride)))


@cudnn.entry
def cudnnSetTensorNdDescriptor(
    thread: Thread, value: Pointer, dtype: DataType, count: Int, shape: Ref[Int], strides: Ref[Int]
) -> None:
    tensors.set(thread, value, _strided(dtype, _sizes(shape, count), _sizes(strides, count)))


@cudnn.entry
def cudnnSetTensorNdDescriptorEx(
    thread: Thread, value: Pointer, layout: Layout, dtype: DataType, count: Int, shape: Ref[Int]
) -> None:
    _set_packed(thread, value, layout, dtype, _sizes(shape, count))


def _set_filter(thread: Thread, value: int, layout: int, dtype: Dtype, shape: Sequence[int]) -> None:
    require(dtype != INT32, "a filter cannot hold 32-bit integers")
    filters.set(thread, value, Weights(packed(dtype, layout, shape), layout))


@cudnn.entry
def cudnnSetFilter4dDescriptor(
    thread: Thread, value: Pointer, dtype: DataType, layout: Layout, k: Int, c: Int, h: Int, w: Int
) -> None:
    _set_filter(thread, value, layout, dtype, (k, c, h, w))


@cudnn.entry
def cudnnSetFilterNdDescriptor(
    thread: Thread, value: Pointer, dtype: DataType, layout: Layout, count: Int, shape: Ref[Int]
) -> None:
    _set_filter(thread, value, layout, dtype, _sizes(shape, count, least=3))


@cudnn.entry
def cudnnGetTensorNdDescriptor(
    thread: Thread, tensor: Tensor, room: Int, kind: Out[Int], count: Out[Int], shape: Out[Int], strides: Out[Int]
) -> None:
    set_each((kind, count), (TYPE_NUMBERS[tensor.dtype], len(tensor.shape)))
    shape.set_many(tensor.shape[: max(room, 0)])
    strides.set_many(tensor.strides[: max(room, 0)])


@cudnn.entry
def cudnnGetTensor4dDescriptor(
    thread: Thread, tensor: Tensor, kind: Out[Int], n: Out[Int], c: Out[Int], h: Out[Int], w: Out[Int],
    n_stride: Out[Int], c_stride: Out[Int], h_stride: Out[Int], w_stride: Out[Int],
) -> None:  # fmt: skip
    require(len(tensor.shape) == 4, "the tensor has not 4 dimensions")
    places = kind, n, c, h, w, n_stride, c_stride, h_stride, w_stride
    set_each(places, (TYPE_NUMBERS[tensor.dtype], *tensor.shape, *tensor.strides))


@cudnn.entry
def cudnnGetFilterNdDescriptor(
    thread: Thread, weights: WeightsHandle, room: Int, kind: Out[Int], layout: Out[Int], count: Out[Int],
    shape: Out[Int],
) -> None:  # fmt: skip
    require(room > 0, "there is no room for an answer")
    set_each((kind, layout, count), (TYPE_NUMBERS[weights.array.dtype], weights.layout, len(weights.array.shape)))
    shape.set_many(weights.array.shape[:room])


@cudnn.entry
def cudnnGetFilter4dDescriptor(
    thread: Thread, weights: WeightsHandle, kind: Out[Int], layout: Out[Int], k: Out[Int], c: Out[Int], h: Out[Int],
    w: Out[Int],
) -> None:  # fmt: skip
    require(len(weights.array.shape) == 4, "the filter has not 4 dimensions")
    set_each((kind, layout, k, c, h, w), (TYPE_NUMBERS[weights.array.dtype], weights.layout, *weights.array.shape))


@cudnn.entry
def cudnnGetTensorSizeInBytes(thread: Thread, tensor: Tensor, size: Out[Size]) -> None:
    reach = sum((length - 1) * abs(stride) for length, stride in zip(tensor.shape, tensor.strides, strict=True))
    size.set((reach + 1) * tensor.dtype.itemsize)


@cudnn.entry
def cudnnGetFilterSizeInBytes(thread: Thread, weights: Filter, size: Out[Size]) -> None:
    cudnnGetTensorSizeInBytes(thread, weights, size)


def axes_of_one(tensor: Array) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(tensor.shape) if size == 1)


def require_broadcast(small: Array, large: Array) -> None:
    fits = all(size in (1, whole) for size, whole in zip(small.shape, large.shape, strict=False))
    require(fits and len(small.shape) == len(large.shape), f"a tensor of {small.shape} does not fit {large.shape}")


def require_alike(first: Array, *others: Array) -> None:
    require(all(other.shape == first.shape for other in others), "the tensors differ in shape")
    require_one_type(first, *others)


def require_same_layout(first: Array, second: Array) -> None:
    require_alike(first, second)
    axes = zip(first.shape, first.strides, second.strides, strict=True)
    require(all(size == 1 or one == other for size, one, other in axes), "the tensors differ in their strides")


def require_one_type(first: Array, *others: Array) -> None:
    require(all(other.dtype == first.dtype for other in others), "the tensors differ in type")


@cudnn.entry
def cudnnAddTensor(
    thread: Thread, settings: Handle, alpha: Pointer, x: Tensor, x_data: Pointer, beta: Pointer, y: Tensor,
    y_data: Pointer,
) -> None:  # fmt: skip
    require_broadcast(x, y)
    require_one_type(x, y)
    added = widened if scalar_for(thread, alpha, y) else np.zeros_like  # a factor of 0 hides NaNs
    compute(thread, settings, alpha, beta, at(y, y_data), added, at(x, x_data))


@cudnn.entry
def cudnnTransformTensor(
    thread: Thread, settings: Handle, alpha: Pointer, x: Tensor, x_data: Pointer, beta: Pointer, y: Tensor,
    y_data: Pointer,
) -> None:  # fmt: skip
    require(x.shape == y.shape, "the tensors differ in shape")
    require({x.dtype, y.dtype} != {HALF, BFLOAT16}, "halves and bfloat16 are not converted", Status.NOT_SUPPORTED)
    blend = Blend(thread, alpha, beta, x)  # the factors' type follows the source
    submit(thread, settings, lambda out, given: blend.store(out, widened(given)), at(y, y_data).output, at(x, x_data))


@cudnn.entry
def cudnnSetTensor(thread: Thread, settings: Handle, y: Tensor, y_data: Pointer, value: Pointer) -> None:
    """For 16-bit tensors too a card reads a float, though the manual says otherwise."""
    submit(thread, settings, np.copyto, at(y, y_data).output, scalar_for(thread, value, y), "unsafe")


@cudnn.entry
def cudnnScaleTensor(thread: Thread, settings: Handle, y: Tensor, y_data: Pointer, alpha: Pointer) -> None:
    factor = scalar_for(thread, alpha, y)

    def scale(values: Values) -> None:
        values[...] = factor * widened(values) if factor else 0

    submit(thread, settings, scale, at(y, y_data).output)
