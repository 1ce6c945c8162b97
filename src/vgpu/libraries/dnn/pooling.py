"""Pooling. The output may have more windows than fit, as when a framework rounds their number up."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import ml_dtypes

from vgpu.device.status import require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import Descriptors, Handle, KeepsNans, at, compute, cudnn
from vgpu.libraries.dnn.tensors import Tensor, require_alike, require_one_type, require_same_layout, tensors
from vgpu.libraries.dnn.windows import checked, for_each_axis, output_sizes
from vgpu.libraries.operands import Array
from vgpu.maths.pooling import Pooling
from vgpu.maths.windows import Steps, Windows
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, handle

Mode = Annotated[int, Choice("pooling mode", numbers(range(4)))]


def _lowest(tensor: Array) -> float:
    return float(ml_dtypes.finfo(tensor.dtype).min)


def _output_shape(pooling: Pooling, x: Array) -> tuple[int, ...]:
    return *x.shape[:2], *output_sizes(pooling.steps, x.shape[2:], pooling.window)


def _windows(pooling: Pooling, x: Array, y: Array) -> Windows:
    require(len(x.shape) == len(y.shape) == len(pooling.window) + 2, "the descriptors differ in their dimensions")
    require(x.shape[:2] == y.shape[:2], "the tensors differ in their batch or channels")
    require_one_type(x, y)
    return Windows(pooling.steps, x.shape[2:], pooling.window, y.shape[2:])


poolings: Descriptors[Pooling] = Descriptors("Pooling")
PoolingHandle = Annotated[Pooling, handle(poolings.find)]


def _set(
    thread: Thread, value: int, mode: int, nans: bool, window: list[int], padding: list[int], strides: list[int]
) -> None:
    require(window and min(window) > 0, "the window is empty")
    poolings.set(thread, value, Pooling(mode, nans, window, checked(Steps(padding, strides, [1] * len(window)))))


@cudnn.entry
def cudnnSetPooling2dDescriptor(
    thread: Thread, value: Pointer, mode: Mode, nans: KeepsNans, height: Int, width: Int, pad_h: Int, pad_w: Int,
    stride_h: Int, stride_w: Int,
) -> None:  # fmt: skip
    _set(thread, value, mode, nans, [height, width], [pad_h, pad_w], [stride_h, stride_w])


@cudnn.entry
def cudnnSetPoolingNdDescriptor(
    thread: Thread, value: Pointer, mode: Mode, nans: KeepsNans, count: Int, window: Ref[Int], padding: Ref[Int],
    strides: Ref[Int],
) -> None:  # fmt: skip
    _set(thread, value, mode, nans, *for_each_axis(count, window, padding, strides))


@cudnn.entry
def cudnnGetPooling2dDescriptor(
    thread: Thread, pooling: PoolingHandle, mode: Out[Int], nans: Out[Int], height: Out[Int], width: Out[Int],
    pad_h: Out[Int], pad_w: Out[Int], stride_h: Out[Int], stride_w: Out[Int],
) -> None:  # fmt: skip
    require(len(pooling.window) == 2, "the window has not 2 dimensions")
    places = mode, nans, height, width, pad_h, pad_w, stride_h, stride_w
    set_each(
        places, (pooling.mode, pooling.keeps_nans, *pooling.window, *pooling.steps.padding, *pooling.steps.strides)
    )


@cudnn.entry
def cudnnGetPoolingNdDescriptor(
    thread: Thread, pooling: PoolingHandle, room: Int, mode: Out[Int], nans: Out[Int], count: Out[Int],
    window: Out[Int], padding: Out[Int], strides: Out[Int],
) -> None:  # fmt: skip
    set_each((mode, nans, count), (pooling.mode, pooling.keeps_nans, len(pooling.window)))
    for place, values in zip((window, padding, strides), (pooling.window, *pooling.steps[:2]), strict=True):
        place.set_many(values[: max(room, 0)])


@cudnn.entry
def cudnnGetPooling2dForwardOutputDim(
    thread: Thread, pooling: PoolingHandle, x: Tensor, n: Out[Int], c: Out[Int], h: Out[Int], w: Out[Int]
) -> None:
    require(len(x.shape) == 4, "the tensor has not 4 dimensions")
    set_each((n, c, h, w), _output_shape(pooling, x))


@cudnn.entry
def cudnnGetPoolingNdForwardOutputDim(
    thread: Thread, pooling: PoolingHandle, x: Tensor, count: Int, shape: Out[Int]
) -> None:
    require(count == len(x.shape), f"the tensor has not {count} dimensions")
    shape.set_many(_output_shape(pooling, x))


@cudnn.entry
def cudnnPoolingForward(
    thread: Thread, settings: Handle, pooling: PoolingHandle, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    x, y = at(x, x_data), at(y, y_data)
    compute(thread, settings, alpha, beta, y, partial(pooling.forward, _windows(pooling, x, y), _lowest(x)), x)


@cudnn.entry
def cudnnPoolingBackward(
    thread: Thread, settings: Handle, pooling: PoolingHandle, alpha: Pointer, y_value: Pointer, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, x_value: Pointer, x_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    """For an average the program need not give the input or the output."""
    inputs = [at(dy, dy_data)]
    if not pooling.averages:
        x, y = tensors.find(thread, x_value), tensors.find(thread, y_value)
        require_alike(x, dx)
        require_same_layout(at(y, y_data), dy)
        inputs.append(at(x, x_data))
    function = partial(pooling.backward, _windows(pooling, dx, dy), _lowest(dy), dx.shape[2:])
    compute(thread, settings, alpha, beta, at(dx, dx_data), function, *inputs)
