"""The sliding windows of convolutions and pooling, over tensors of batch, channel and any number of spatial axes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values

Index = tuple[EllipsisType | slice, ...]


class Steps(NamedTuple):
    padding: Sequence[int] = ()
    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()

    def counts(self, sizes: Sequence[int], window: Sequence[int]) -> tuple[int, ...]:
        """How many windows fit along each spatial axis."""
        axes = zip(sizes, window, *self, strict=True)
        return tuple((size + 2 * pad - (span - 1) * gap - 1) // stride + 1 for size, span, pad, stride, gap in axes)


class Windows:
    """So many windows over an input of these sizes. They may leave some of it out, or reach beyond its padding."""

    def __init__(self, steps: Steps, sizes: Sequence[int], window: Sequence[int], counts: Sequence[int]) -> None:
        self._steps, self._sizes, self._window, self._counts = steps, sizes, window, counts
        axes = zip(counts, window, steps.strides, steps.dilations, strict=True)
        self._extents = [(count - 1) * stride + (span - 1) * gap + 1 for count, span, stride, gap in axes]

    def over_unpadded(self, sizes: Sequence[int]) -> Windows:
        """The same windows over an input that has no padding."""
        return Windows(self._steps._replace(padding=[0] * len(sizes)), sizes, self._window, self._counts)

    def _overlap(self) -> tuple[Index, Index]:
        """What the input and the padded input share, as an index into each."""
        inner, outer = [], []
        for size, extent, pad in zip(self._sizes, self._extents, self._steps.padding, strict=True):
            start = max(-pad, 0)
            end = max(min(size, extent - pad), start)
            inner.append(slice(start, end))
            outer.append(slice(start + pad, end + pad))
        return (..., *inner), (..., *outer)

    def blank(self, like: Values, channels: Sequence[int], filler: float = 0) -> Values:
        return np.full((*channels, *self._extents), filler, like.dtype)

    def padded(self, values: Values, filler: float = 0) -> Values:
        result, (inner, outer) = self.blank(values, values.shape[:2], filler), self._overlap()
        result[outer] = values[inner]
        return result

    def unpadded(self, values: Values) -> Values:
        result, (inner, outer) = np.zeros((*values.shape[:2], *self._sizes), values.dtype), self._overlap()
        result[inner] = values[outer]
        return result

    def taps(self, padded: Values) -> Iterator[tuple[tuple[int, ...], Values]]:
        """For each place in the window, a view of what every window has there."""
        for tap in np.ndindex(*self._window):
            axes = zip(tap, self._counts, self._steps.strides, self._steps.dilations, strict=True)
            spans = (slice(at * gap, at * gap + (count - 1) * stride + 1, stride) for at, count, stride, gap in axes)
            index: Index = (..., *spans)
            yield tap, padded[index]
