"""What the three passes of a convolution compute: a sum of matrix products, one for each place in the filter."""

from __future__ import annotations

import math

import numpy as np

from vgpu.libraries.dnn.convolution import FLIPPED, Convolution
from vgpu.libraries.dnn.rounding import Rounding
from vgpu.libraries.dnn.windows import Windows
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Values


class Passes:
    def __init__(self, convolution: Convolution, x: Array, w: Array, y: Array, rounding: Rounding) -> None:
        self._convolution, self._rounded, self._add_product = convolution, rounding.of_inputs, rounding.add_product
        self._windows = Windows(convolution.steps, x.shape[2:], w.shape[2:], y.shape[2:])
        self._x, self._w, self._y = x.shape, w.shape, y.shape

    def _grouped(self, values: Values) -> Values:
        """As batch, group, channel and position."""
        return values.reshape(len(values), self._convolution.groups, -1, math.prod(values.shape[2:]))

    def _by_tap(self, w: Values) -> Values:
        """A view with the window's axes first."""
        moved = np.moveaxis(w, (0, 1), (-2, -1))
        return np.flip(moved, tuple(range(w.ndim - 2))) if self._convolution.mode == FLIPPED else moved

    def _matrices(self, w: Values, tap: tuple[int, ...]) -> Values:
        return np.ascontiguousarray(self._by_tap(w)[tap]).reshape(self._convolution.groups, -1, w.shape[1])

    def forward(self, x: Values, w: Values) -> Values:
        y, w = np.zeros(self._y, x.dtype), self._rounded(w)
        for tap, seen in self._windows.taps(self._windows.padded(self._rounded(x))):
            self._add_product(y, self._matrices(w, tap), self._grouped(seen))
        return y

    def backward_data(self, w: Values, dy: Values) -> Values:
        dx, w, grouped = self._windows.blank(dy, self._x[:2]), self._rounded(w), self._grouped(self._rounded(dy))
        for tap, seen in self._windows.taps(dx):
            self._add_product(seen, self._matrices(w, tap).mT, grouped)
        return self._windows.unpadded(dx)

    def backward_filter(self, x: Values, dy: Values) -> Values:
        dw, grouped = np.zeros(self._w, dy.dtype), self._grouped(self._rounded(dy))
        for tap, seen in self._windows.taps(self._windows.padded(self._rounded(x))):
            for gradients, inputs in zip(grouped, self._grouped(seen), strict=True):
                self._add_product(self._by_tap(dw)[tap], gradients, inputs.mT)
        return dw
