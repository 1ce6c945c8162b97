"""Pooling by maxima or averages, and its gradient."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.windows import Steps, Windows

MAXIMUM, AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING, DETERMINISTIC_MAXIMUM = range(4)


def _views(windows: Windows, padded: Values) -> list[Values]:
    return [seen for _, seen in windows.taps(padded)]


class Pooling(NamedTuple):
    mode: int
    keeps_nans: bool
    window: Sequence[int]
    steps: Steps

    @property
    def averages(self) -> bool:
        return self.mode in (AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING)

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
