"""The descriptor of a convolution."""

from __future__ import annotations

import enum
from typing import Annotated, NamedTuple

from vgpu.device.status import require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import Descriptors, cudnn
from vgpu.libraries.dnn.tensors import DOUBLE, FLOAT, HALF, INT32, TYPE_NUMBERS, Filter, Tensor
from vgpu.libraries.dnn.windows import checked, for_each_axis, output_sizes
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Dtype
from vgpu.maths.windows import Steps
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, handle

FLIPPED, CORRELATION = range(2)


class Math(enum.IntEnum):
    DEFAULT = 0
    TENSOR_CORES = 1
    CONVERTING = 2
    FMA = 3


class Convolution(NamedTuple):
    steps: Steps = Steps()
    mode: int = CORRELATION
    arithmetic: Dtype = FLOAT
    groups: int = 1
    math: Math = Math.DEFAULT

    def output_shape(self, x: Array, w: Array) -> tuple[int, ...]:
        fits = x.shape[1] == w.shape[1] * self.groups and w.shape[0] % self.groups == 0
        require(fits, "the input's channels do not fit the filter and the groups")
        return x.shape[0], w.shape[0], *output_sizes(self.steps, x.shape[2:], w.shape[2:])


_convolutions: Descriptors[Convolution] = Descriptors("Convolution", Convolution())
ConvolutionHandle = Annotated[Convolution, handle(_convolutions.find)]
MODES = Choice("mode of convolution", numbers((FLIPPED, CORRELATION)))
Mode = Annotated[int, MODES]
MathType = Annotated[Math, Choice("math type", numbers(Math))]
Arithmetic = Annotated[Dtype, Choice("compute type", {TYPE_NUMBERS[t]: t for t in (FLOAT, DOUBLE, HALF, INT32)})]


def _set(thread: Thread, value: int, steps: Steps, mode: int, arithmetic: Dtype) -> None:
    require(all(pad >= 0 for pad in steps.padding), "a padding is negative")
    before = _convolutions.find(thread, value)
    _convolutions.set(thread, value, before._replace(steps=checked(steps), mode=mode, arithmetic=arithmetic))


@cudnn.entry
def cudnnSetConvolution2dDescriptor(
    thread: Thread, value: Pointer, pad_h: Int, pad_w: Int, stride_h: Int, stride_w: Int, gap_h: Int, gap_w: Int,
    mode: Mode, arithmetic: Arithmetic,
) -> None:  # fmt: skip
    _set(thread, value, Steps((pad_h, pad_w), (stride_h, stride_w), (gap_h, gap_w)), mode, arithmetic)


@cudnn.entry
def cudnnSetConvolutionNdDescriptor(
    thread: Thread, value: Pointer, count: Int, padding: Ref[Int], strides: Ref[Int], dilations: Ref[Int], mode: Mode,
    arithmetic: Arithmetic,
) -> None:  # fmt: skip
    _set(thread, value, Steps(*for_each_axis(count, padding, strides, dilations)), mode, arithmetic)


@cudnn.entry
def cudnnGetConvolution2dDescriptor(
    thread: Thread, convolution: ConvolutionHandle, pad_h: Out[Int], pad_w: Out[Int], stride_h: Out[Int],
    stride_w: Out[Int], gap_h: Out[Int], gap_w: Out[Int], mode: Out[Int], arithmetic: Out[Int],
) -> None:  # fmt: skip
    padding, strides, dilations = convolution.steps
    require(len(padding) == 2, "the convolution has not 2 dimensions")
    set_each((pad_h, pad_w, stride_h, stride_w, gap_h, gap_w), (*padding, *strides, *dilations))
    set_each((mode, arithmetic), (convolution.mode, TYPE_NUMBERS[convolution.arithmetic]))


@cudnn.entry
def cudnnGetConvolutionNdDescriptor(
    thread: Thread, convolution: ConvolutionHandle, room: Int, count: Out[Int], padding: Out[Int], strides: Out[Int],
    dilations: Out[Int], mode: Out[Int], arithmetic: Out[Int],
) -> None:  # fmt: skip
    count.set(len(convolution.steps.padding))
    for place, values in zip((padding, strides, dilations), convolution.steps, strict=True):
        place.set_many(values[: max(room, 0)])
    set_each((mode, arithmetic), (convolution.mode, TYPE_NUMBERS[convolution.arithmetic]))


@cudnn.entry
def cudnnSetConvolutionGroupCount(thread: Thread, value: Pointer, groups: Int) -> None:
    require(groups > 0, "the count is not positive")
    _convolutions.set(thread, value, _convolutions.find(thread, value)._replace(groups=groups))


@cudnn.entry
def cudnnGetConvolutionGroupCount(thread: Thread, convolution: ConvolutionHandle, groups: Out[Int]) -> None:
    groups.set(convolution.groups)


@cudnn.entry
def cudnnSetConvolutionMathType(thread: Thread, value: Pointer, math: MathType) -> None:
    _convolutions.set(thread, value, _convolutions.find(thread, value)._replace(math=math))


@cudnn.entry
def cudnnGetConvolutionMathType(thread: Thread, convolution: ConvolutionHandle, math: Out[Int]) -> None:
    math.set(convolution.math)


@cudnn.entry
def cudnnGetConvolution2dForwardOutputDim(
    thread: Thread, convolution: ConvolutionHandle, x: Tensor, w: Filter, n: Out[Int], c: Out[Int], height: Out[Int],
    width: Out[Int],
) -> None:  # fmt: skip
    require(len(x.shape) == 4, "the tensor has not 4 dimensions")
    set_each((n, c, height, width), convolution.output_shape(x, w))


@cudnn.entry
def cudnnGetConvolutionNdForwardOutputDim(
    thread: Thread, convolution: ConvolutionHandle, x: Tensor, w: Filter, count: Int, shape: Out[Int]
) -> None:
    require(count == len(x.shape), f"the tensor has not {count} dimensions")
    shape.set_many(convolution.output_shape(x, w))
