"""Activations and softmax, with their gradients."""

from __future__ import annotations

import enum
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values

_GELU_SCALE, _GELU_CUBE = 0.79788456, 0.044715  # the digits that a card uses, for doubles too


class Curve(enum.IntEnum):
    SIGMOID = 0
    RELU = 1
    TANH = 2
    CLIPPED_RELU = 3
    ELU = 4
    IDENTITY = 5
    SWISH = 6


def sigmoid(x: Values) -> Values:
    return 1 / (1 + np.exp(-x))


class Activation(NamedTuple):
    curve: Curve = Curve.SIGMOID
    keeps_nans: bool = False
    coefficient: float = 0
    swish_beta: float = 1

    def forward(self, x: Values) -> Values:
        larger, smaller = (np.maximum, np.minimum) if self.keeps_nans else (np.fmax, np.fmin)
        match self.curve:
            case Curve.SIGMOID:
                return sigmoid(x)
            case Curve.RELU:
                return larger(x, 0)
            case Curve.CLIPPED_RELU:
                return smaller(larger(x, 0), self.coefficient)
            case Curve.TANH:
                return np.tanh(x)
            case Curve.ELU:
                return np.where(x > 0, x, self.coefficient * np.expm1(x))
            case Curve.SWISH:
                return x * sigmoid(self.swish_beta * x)
        return x

    def backward(self, y: Values, dy: Values, x: Values) -> Values:
        match self.curve:
            case Curve.SIGMOID:
                return dy * y * (1 - y)
            case Curve.RELU:
                return np.where(x > 0, dy, 0)
            case Curve.CLIPPED_RELU:
                return np.where((x > 0) & (x <= self.coefficient), dy, 0)
            case Curve.TANH:
                return dy * (1 - y * y)
            case Curve.ELU:
                return np.where(y >= 0, dy, dy * (y + self.coefficient))
            case Curve.SWISH:
                gate = sigmoid(self.swish_beta * x)
                return dy * gate * (1 + self.swish_beta * x * (1 - gate))
        return dy


def gelu(x: Values) -> Values:
    return 0.5 * x * (1 + np.tanh(_GELU_SCALE * (x + _GELU_CUBE * x**3)))


def gelu_slope(x: Values) -> Values:
    tanh = np.tanh(_GELU_SCALE * (x + _GELU_CUBE * x**3))
    return 0.5 * (1 + tanh) + 0.5 * x * (1 - tanh**2) * _GELU_SCALE * (1 + 3 * _GELU_CUBE * x**2)


class Softmax(NamedTuple):
    logarithmic: bool = False
    subtracts_maximum: bool = True  # without that, large inputs overflow

    def forward(self, axes: tuple[int, ...], x: Values) -> Values:
        shifted = x - x.max(axes, keepdims=True) if self.subtracts_maximum else x
        total = np.exp(shifted).sum(axes, keepdims=True)
        return shifted - np.log(total) if self.logarithmic else np.exp(shifted) / total

    def backward(self, axes: tuple[int, ...], y: Values, dy: Values) -> Values:
        if self.logarithmic:
            return dy - np.exp(y) * dy.sum(axes, keepdims=True)
        return y * (dy - (y * dy).sum(axes, keepdims=True))
