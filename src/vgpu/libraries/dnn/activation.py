"""Activations and softmax."""

from __future__ import annotations

import enum
from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import require
from vgpu.libraries.dnn.library import Descriptors, Handle, KeepsNans, at, compute, cudnn, tell
from vgpu.libraries.dnn.tensors import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Tensor,
    is_packed,
    require_alike,
    require_same_layout,
    tensors,
)
from vgpu.maths.elements import Values
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Int, Out, Pointer, handle

FAST, ACCURATE, LOGARITHMIC = range(3)


class Curve(enum.IntEnum):
    SIGMOID = 0
    RELU = 1
    TANH = 2
    CLIPPED_RELU = 3
    ELU = 4
    IDENTITY = 5
    SWISH = 6


def _sigmoid(x: Values) -> Values:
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
                return _sigmoid(x)
            case Curve.RELU:
                return larger(x, 0)
            case Curve.CLIPPED_RELU:
                return smaller(larger(x, 0), self.coefficient)
            case Curve.TANH:
                return np.tanh(x)
            case Curve.ELU:
                return np.where(x > 0, x, self.coefficient * np.expm1(x))
            case Curve.SWISH:
                return x * _sigmoid(self.swish_beta * x)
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
                gate = _sigmoid(self.swish_beta * x)
                return dy * gate * (1 + self.swish_beta * x * (1 - gate))
        return dy


activations: Descriptors[Activation] = Descriptors("Activation", Activation())
ActivationHandle = Annotated[Activation, handle(activations.find)]


@cudnn.entry
def cudnnSetActivationDescriptor(
    thread: Thread, value: Pointer, curve: Annotated[Curve, Choice("activation", numbers(Curve))], nans: KeepsNans,
    coefficient: Double,
) -> None:  # fmt: skip
    activations.set(thread, value, Activation(curve, nans, coefficient, activations.find(thread, value).swish_beta))


@cudnn.entry
def cudnnGetActivationDescriptor(
    thread: Thread, activation: ActivationHandle, curve: Out[Int], nans: Out[Int], coefficient: Out[Double]
) -> None:
    tell((curve, nans, coefficient), activation[:3])


@cudnn.entry
def cudnnSetActivationDescriptorSwishBeta(thread: Thread, value: Pointer, beta: Double) -> None:
    activations.set(thread, value, activations.find(thread, value)._replace(swish_beta=beta))


@cudnn.entry
def cudnnGetActivationDescriptorSwishBeta(thread: Thread, activation: ActivationHandle, beta: Out[Double]) -> None:
    beta.set(activation.swish_beta)


@cudnn.entry
def cudnnActivationForward(
    thread: Thread, session: Handle, activation: ActivationHandle, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    require(activation.curve is not Curve.IDENTITY, "the identity is only for fused convolutions")
    require_alike(x, y)
    compute(thread, session, alpha, beta, at(y, y_data), activation.forward, at(x, x_data))


@cudnn.entry
def cudnnActivationBackward(
    thread: Thread, session: Handle, activation: ActivationHandle, alpha: Pointer, y_value: Pointer, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, x: Tensor, x_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    require(activation.curve is not Curve.IDENTITY, "the identity is only for fused convolutions")
    # ReLU's gradient does not look at the output, nor at its descriptor.
    y = at(x, x_data) if activation.curve is Curve.RELU else at(tensors.find(thread, y_value), y_data)
    require_alike(x, y, dy, dx)
    inputs = y, at(dy, dy_data), at(x, x_data)
    compute(thread, session, alpha, beta, at(dx, dx_data), activation.backward, *inputs)


Algorithm = Annotated[int, Choice("softmax algorithm", numbers((FAST, ACCURATE, LOGARITHMIC)))]
Across = Annotated[slice, Choice("softmax mode", {0: slice(1, None), 1: slice(1, 2)})]  # which axes are summed


@cudnn.entry
def cudnnSoftmaxForward(
    thread: Thread, session: Handle, algorithm: Algorithm, across: Across, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    require_alike(x, y)
    axes = tuple(range(len(x.shape))[across])
    gapless = all(is_packed(each, CHANNELS_FIRST) or is_packed(each, CHANNELS_LAST) for each in (x, y))
    if gapless and across.stop is None:
        y = x  # a card takes each image as one row, so the output gets the input's layout

    def softmax(values: Values) -> Values:
        shifted = values if algorithm == FAST else values - values.max(axes, keepdims=True)
        total = np.exp(shifted).sum(axes, keepdims=True)
        return shifted - np.log(total) if algorithm == LOGARITHMIC else np.exp(shifted) / total

    compute(thread, session, alpha, beta, at(y, y_data), softmax, at(x, x_data))


@cudnn.entry
def cudnnSoftmaxBackward(
    thread: Thread, session: Handle, algorithm: Algorithm, across: Across, alpha: Pointer, y: Tensor, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    require_same_layout(y, dy)
    require_alike(y, dx)
    axes = tuple(range(len(y.shape))[across])

    def gradient(y: Values, dy: Values) -> Values:
        if algorithm == LOGARITHMIC:
            return dy - np.exp(y) * dy.sum(axes, keepdims=True)
        return y * (dy - (y * dy).sum(axes, keepdims=True))

    compute(thread, session, alpha, beta, at(dx, dx_data), gradient, at(y, y_data), at(dy, dy_data))
