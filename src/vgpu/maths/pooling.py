"""Pooling by maxima or averages, and its gradient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.windows import Steps, Windows

MAXIMUM, AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING, DETERMINISTIC_MAXIMUM = range(4)


def _views(windows: Windows, padded: Values) -> list[Values]:
    return [seen for _, seen in windows.taps(padded)]


def _spread(windows: Windows, dy: Values, share_at: Callable[[int], Values]) -> Values:
    """Adds each place's share of every window's gradient to the input's."""
    dx = windows.blank(dy, dy.shape[:2])
    for place, seen in enumerate(_views(windows, dx)):
        seen += share_at(place)
    return windows.unpadded(dx)


class Pooling(NamedTuple):
    mode: int
    keeps_nans: bool
    window: Sequence[int]
    steps: Steps
    padding_after: Sequence[int] = ()  # if it is not as that before

    @property
    def averages(self) -> bool:
        return self.mode in (AVERAGE_WITH_PADDING, AVERAGE_WITHOUT_PADDING)

    def _divisor(self, windows: Windows, sizes: Sequence[int]) -> Values:
        """What lies beyond the padding never counts."""
        if self.mode == AVERAGE_WITH_PADDING:
            axes = zip(sizes, self.steps.padding, self.padding_after or self.steps.padding, strict=True)
            sizes = [max(sum(lengths), 0) for lengths in axes]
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

    def places_of_maxima(self, windows: Windows, lowest: float, x: Values) -> Values:
        """The first place of each window's maximum, counted by rows. It is -1 where there is none."""
        maxima = self._maxima(windows, x, lowest if self.mode == DETERMINISTIC_MAXIMUM else -np.inf)
        places = np.full(maxima.shape, -1)
        for place, seen in reversed(list(enumerate(_views(windows, windows.padded(x, -np.inf))))):
            places[(seen == maxima) | (np.isnan(seen) & self.keeps_nans)] = place
        return places

    def to_places(self, windows: Windows, dy: Values, places: Values) -> Values:
        return _spread(windows, dy, lambda place: np.where(places == place, dy, 0))

    def backward(self, windows: Windows, lowest: float, sizes: Sequence[int], dy: Values, *x: Values) -> Values:
        """Only a maximum needs the input."""
        if not self.averages:
            return self.to_places(windows, dy, self.places_of_maxima(windows, lowest, *x))
        share = dy / self._divisor(windows, sizes)
        return _spread(windows, dy, lambda _: share)
