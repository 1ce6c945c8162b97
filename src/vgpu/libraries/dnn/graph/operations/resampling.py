"""Pooling with its gradient, and the one upsampling that a card has."""

from __future__ import annotations

import enum
from fractions import Fraction
from typing import Annotated

import ml_dtypes
import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.graph.attributes import DATA_TYPE, FRACTION, INT64, NAN_MODE, Attribute, Element, factor
from vgpu.libraries.dnn.graph.descriptors import Described, described
from vgpu.libraries.dnn.graph.evaluation import Evaluation
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.tensors import Tensor, reads, writes
from vgpu.maths import pooling
from vgpu.maths.elements import Dtype, widened
from vgpu.maths.sampling import doubled
from vgpu.maths.windows import Steps, Windows
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread


class Mode(enum.IntEnum):
    NEAREST = 0
    BILINEAR = 1
    AVERAGE_WITH_PADDING = 2
    MAXIMUM = 3
    AVERAGE_WITHOUT_PADDING = 4


class Padding(enum.IntEnum):
    ZEROS = 0
    LOWEST = 1
    EDGE = 2


POOLINGS = {
    Mode.MAXIMUM: pooling.MAXIMUM,
    Mode.AVERAGE_WITH_PADDING: pooling.AVERAGE_WITH_PADDING,
    Mode.AVERAGE_WITHOUT_PADDING: pooling.AVERAGE_WITHOUT_PADDING,
}
Sizes = tuple[Fraction | int, ...]


def _sizes(number: int) -> Attribute:
    return Attribute(number, FRACTION, INT64, many=True)


@described(24)
class Resampler(Described):
    mode: Annotated[Mode, Attribute(1700, Element(21, "i", Choice("resampling mode", numbers(Mode))))]
    arithmetic: Annotated[Dtype, Attribute(1701, DATA_TYPE)]
    dimensions: Annotated[int, Attribute(1702, INT64)]
    padding_after: Annotated[Sizes, _sizes(1703)]
    padding: Annotated[Sizes, _sizes(1704)]
    strides: Annotated[Sizes, _sizes(1705)]
    window: Annotated[Sizes, _sizes(1706)]
    keeps_nans: Annotated[bool, Attribute(1707, NAN_MODE)] = False
    filler: Annotated[Padding, Attribute(1708, Element(22, "i", Choice("padding", numbers(Padding))))] = Padding.ZEROS

    def check(self, thread: Thread) -> None:
        every = self.window, self.padding, self.padding_after, self.strides
        require({len(each) for each in every} == {self.dimensions} != {0}, "the attributes differ in their dimensions")
        require(min(*self.window, *self.strides) > 0, "a window or a stride is not positive")
        if self.mode in POOLINGS:
            whole = all(size == int(size) for each in every for size in each)
            require(whole, "pooling takes no fractions", Status.NOT_SUPPORTED)
        else:
            require(set(self.window) == {2}, "upsampling needs a window of 2", Status.NOT_SUPPORTED)

    def output_shape(self, x: tuple[int, ...]) -> tuple[int, ...]:
        require(len(x) == self.dimensions + 2, "the descriptors differ in their dimensions")
        axes = zip(x[2:], self.padding, self.padding_after, self.window, self.strides, strict=True)
        return *x[:2], *((size + before + after - span) // stride + 1 for size, before, after, span, stride in axes)


class Resampling(Operation):
    how: Resampler

    def ends(self) -> tuple[Tensor, Tensor]:
        """A tensor like the forward pass's input, and one like its output."""
        raise NotImplementedError

    def check(self, thread: Thread) -> None:
        wanted = self.how.output_shape(self.ends()[0].shape)
        require(self.ends()[1].shape == wanted, f"the output must be of {wanted}")

    @property
    def channels_last(self) -> bool:
        """A card has other kernels for this layout: they keep NaNs, and only they use indices and the padding after."""
        return all(each.is_innermost(1) for each in self.ends())

    def pooling(self) -> tuple[pooling.Pooling, Windows]:
        how, (x, y) = self.how, self.ends()
        window, padding, strides, after = (
            [*map(int, each)] for each in (how.window, how.padding, how.strides, how.padding_after)
        )
        steps = Steps(padding, strides, [1] * how.dimensions)
        pool = pooling.Pooling(
            POOLINGS[how.mode], how.keeps_nans or self.channels_last, window, steps, after if self.channels_last else ()
        )
        return pool, Windows(steps, x.shape[2:], window, y.shape[2:])


def _lowest(tensor: Tensor) -> float:
    return -np.inf if tensor.dtype.kind in "iub" else float(ml_dtypes.finfo(tensor.dtype).min)


@described(25)
class ResamplingForward(Resampling):
    x: Annotated[Tensor, reads(1710)]
    y: Annotated[Tensor, writes(1711)]
    indices: Annotated[Tensor | None, writes(1712)] = None
    alpha: Annotated[float, factor(1713)] = 1
    beta: Annotated[float, factor(1714)] = 0
    how: Annotated[Resampler, Attribute(1716, kind=Resampler)]

    def ends(self) -> tuple[Tensor, Tensor]:
        return self.x, self.y

    def compute(self, run: Evaluation) -> None:
        x = widened(run.load(self.x))
        if self.how.mode is Mode.BILINEAR:
            run.blend(self.y, doubled(x), self.alpha, self.beta)
            return
        pool, windows = self.pooling()
        run.blend(self.y, pool.forward(windows, _lowest(self.x), x), self.alpha, self.beta)
        if self.indices and self.channels_last and not pool.averages:
            run.store(self.indices, pool.places_of_maxima(windows, _lowest(self.x), x))


@described(26)
class ResamplingBackward(Resampling):
    dx: Annotated[Tensor, writes(1720)]
    dy: Annotated[Tensor, reads(1721)]
    indices: Annotated[Tensor | None, reads(1722)] = None
    alpha: Annotated[float, factor(1723)] = 1
    beta: Annotated[float, factor(1724)] = 0
    how: Annotated[Resampler, Attribute(1725, kind=Resampler)]
    x: Annotated[Tensor | None, reads(1726)] = None
    y: Annotated[Tensor | None, reads(1727)] = None

    def ends(self) -> tuple[Tensor, Tensor]:
        return self.dx, self.dy

    def compute(self, run: Evaluation) -> None:
        (pool, windows), dy = self.pooling(), widened(run.load(self.dy))
        if self.indices and self.channels_last and not pool.averages:
            dx = pool.to_places(windows, dy, run.load(self.indices))
        else:
            inputs = [widened(run.load(self.x))] if self.x and not pool.averages else []
            dx = pool.backward(windows, _lowest(self.dy), self.dx.shape[2:], dy, *inputs)
        run.blend(self.dx, dx, self.alpha, self.beta)
