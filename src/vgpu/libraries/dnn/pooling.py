"""Pooling. The output may have more windows than fit, as when a framework rounds their number up."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Annotated, NamedTuple

import ml_dtypes
import numpy as np

from vgpu.device.status import require
from vgpu.libraries.dnn.library import Descriptors, Handle, KeepsNans, at, compute, cudnn, tell
from vgpu.libraries.dnn.tensors import Tensor, require_alike, require_one_type, require_same_layout, tensors
from vgpu.libraries.dnn.windows import Steps, Windows, for_each_axis
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Values
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, handle

MAXIMUM, AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING, DETERMINISTIC_MAXIMUM = range(4)
Mode = Annotated[int, Choice("pooling mode", numbers(range(4)))]


def _views(windows: Windows, padded: Values) -> list[Values]:
    return [seen for _, seen in windows.taps(padded)]


def _lowest(tensor: Array) -> float:
    return float(ml_dtypes.finfo(tensor.dtype).min)


class Pooling(NamedTuple):
    mode: int
    keeps_nans: bool
    window: Sequence[int]
    steps: Steps

    @property
    def averages(self) -> bool:
        return self.mode in (AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING)

    def output_shape(self, x: Array) -> tuple[int, ...]:
        return *x.shape[:2], *self.steps.counts(x.shape[2:], self.window)

    def between(self, x: Array, y: Array) -> Windows:
        require(len(x.shape) == len(y.shape) == len(self.window) + 2, "the descriptors differ in their dimensions")
        require(x.shape[:2] == y.shape[:2], "the tensors differ in their batch or channels")
        require_one_type(x, y)
        return Windows(self.steps, x.shape[2:], self.window, y.shape[2:])

    def _divisor(self, windows: Windows, sizes: Sequence[int]) -> Values:
        """What lies beyond the padding never counts."""
        if self.mode == AVERAGE_WITH_PADDING:
            sizes = [max(size + 2 * pad, 0) for size, pad in zip(sizes, self.steps.padding, strict=True)]
            windows = windows.over_unpadded(sizes)
        return np.maximum(sum(_views(windows, windows.padded(np.ones((1, 1, *sizes), "f4")))), 1)

    def _maxima(self, windows: Windows, x: Values, lowest: float) -> Values:
        larger = np.maximum if self.keeps_nans else np.fmax
        return larger.reduce(_views(windows, windows.padded(x, -np.inf)), initial=lowest)

    def forward(self, windows: Windows, lowest: float, x: Values) -> Values:
        """A maximum starts from `lowest`."""
        if self.averages:
            return np.sum(_views(windows, windows.padded(x)), 0) / self._divisor(windows, x.shape[2:])
        return self._maxima(windows, x, lowest)

    def _to_first_maximum(self, windows: Windows, lowest: float, dy: Values, x: Values) -> Iterator[Values]:
        maxima = self._maxima(windows, x, lowest if self.mode == DETERMINISTIC_MAXIMUM else -np.inf)
        for seen in _views(windows, windows.padded(x, -np.inf)):
            wins = (seen == maxima) | (np.isnan(seen) & self.keeps_nans)
            yield np.where(wins, dy, 0)
            dy = np.where(wins, 0, dy)

    def backward(self, windows: Windows, lowest: float, sizes: Sequence[int], dy: Values, *x: Values) -> Values:
        """Only a maximum needs the input."""
        dx = windows.blank(dy, dy.shape[:2])
        if self.averages:
            shares: Iterable[Values] = [dy / self._divisor(windows, sizes)] * math.prod(self.window)
        else:
            shares = self._to_first_maximum(windows, lowest, dy, *x)
        for seen, share in zip(_views(windows, dx), shares, strict=True):
            seen += share
        return windows.unpadded(dx)


poolings: Descriptors[Pooling] = Descriptors("Pooling")
PoolingHandle = Annotated[Pooling, handle(poolings.find)]


def _set(
    thread: Thread, value: int, mode: int, nans: bool, window: list[int], padding: list[int], strides: list[int]
) -> None:
    require(window and min(window) > 0, "the window is empty")
    poolings.set(thread, value, Pooling(mode, nans, window, Steps(padding, strides, [1] * len(window)).checked()))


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
    tell(places, (pooling.mode, pooling.keeps_nans, *pooling.window, *pooling.steps.padding, *pooling.steps.strides))


@cudnn.entry
def cudnnGetPoolingNdDescriptor(
    thread: Thread, pooling: PoolingHandle, room: Int, mode: Out[Int], nans: Out[Int], count: Out[Int],
    window: Out[Int], padding: Out[Int], strides: Out[Int],
) -> None:  # fmt: skip
    tell((mode, nans, count), (pooling.mode, pooling.keeps_nans, len(pooling.window)))
    for place, values in zip((window, padding, strides), (pooling.window, *pooling.steps[:2]), strict=True):
        place.set_many(values[: max(room, 0)])


@cudnn.entry
def cudnnGetPooling2dForwardOutputDim(
    thread: Thread, pooling: PoolingHandle, x: Tensor, n: Out[Int], c: Out[Int], h: Out[Int], w: Out[Int]
) -> None:
    require(len(x.shape) == 4, "the tensor has not 4 dimensions")
    tell((n, c, h, w), pooling.output_shape(x))


@cudnn.entry
def cudnnGetPoolingNdForwardOutputDim(
    thread: Thread, pooling: PoolingHandle, x: Tensor, count: Int, shape: Out[Int]
) -> None:
    require(count == len(x.shape), f"the tensor has not {count} dimensions")
    shape.set_many(pooling.output_shape(x))


@cudnn.entry
def cudnnPoolingForward(
    thread: Thread, session: Handle, pooling: PoolingHandle, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    x, y = at(x, x_data), at(y, y_data)
    compute(thread, session, alpha, beta, y, partial(pooling.forward, pooling.between(x, y), _lowest(x)), x)


@cudnn.entry
def cudnnPoolingBackward(
    thread: Thread, session: Handle, pooling: PoolingHandle, alpha: Pointer, y_value: Pointer, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, x_value: Pointer, x_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    """For an average the program need not give the input or the output."""
    inputs = [at(dy, dy_data)]
    if not pooling.averages:
        x, y = tensors.find(thread, x_value), tensors.find(thread, y_value)
        require_alike(x, dx)
        require_same_layout(at(y, y_data), dy)
        inputs.append(at(x, x_data))
    function = partial(pooling.backward, pooling.between(dx, dy), _lowest(dy), dx.shape[2:])
    compute(thread, session, alpha, beta, at(dx, dx_data), function, *inputs)
