"""Activations and softmax."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from vgpu.device.status import require
from vgpu.libraries.calls import set_each
from vgpu.libraries.dnn.library import Descriptors, Handle, KeepsNans, at, compute, cudnn
from vgpu.libraries.dnn.tensors import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Tensor,
    is_packed,
    require_alike,
    require_same_layout,
    tensors,
)
from vgpu.maths.activations import Activation, Curve, Softmax
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Int, Out, Pointer, handle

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
    set_each((curve, nans), (activation.curve, activation.keeps_nans))
    coefficient.set(activation.coefficient)


@cudnn.entry
def cudnnSetActivationDescriptorSwishBeta(thread: Thread, value: Pointer, beta: Double) -> None:
    activations.set(thread, value, activations.find(thread, value)._replace(swish_beta=beta))


@cudnn.entry
def cudnnGetActivationDescriptorSwishBeta(thread: Thread, activation: ActivationHandle, beta: Out[Double]) -> None:
    beta.set(activation.swish_beta)


@cudnn.entry
def cudnnActivationForward(
    thread: Thread, settings: Handle, activation: ActivationHandle, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    require(activation.curve is not Curve.IDENTITY, "the identity is only for fused convolutions")
    require_alike(x, y)
    compute(thread, settings, alpha, beta, at(y, y_data), activation.forward, at(x, x_data))


@cudnn.entry
def cudnnActivationBackward(
    thread: Thread, settings: Handle, activation: ActivationHandle, alpha: Pointer, y_value: Pointer, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, x: Tensor, x_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    require(activation.curve is not Curve.IDENTITY, "the identity is only for fused convolutions")
    # ReLU's gradient does not look at the output, nor at its descriptor.
    y = at(x, x_data) if activation.curve is Curve.RELU else at(tensors.find(thread, y_value), y_data)
    require_alike(x, y, dy, dx)
    inputs = y, at(dy, dy_data), at(x, x_data)
    compute(thread, settings, alpha, beta, at(dx, dx_data), activation.backward, *inputs)


_ALGORITHMS = {0: Softmax(subtracts_maximum=False), 1: Softmax(), 2: Softmax(logarithmic=True)}
Algorithm = Annotated[Softmax, Choice("softmax algorithm", _ALGORITHMS)]
Across = Annotated[slice, Choice("softmax mode", {0: slice(1, None), 1: slice(1, 2)})]  # which axes are summed


@cudnn.entry
def cudnnSoftmaxForward(
    thread: Thread, settings: Handle, algorithm: Algorithm, across: Across, alpha: Pointer, x: Tensor, x_data: Pointer,
    beta: Pointer, y: Tensor, y_data: Pointer,
) -> None:  # fmt: skip
    require_alike(x, y)
    axes = tuple(range(len(x.shape))[across])
    gapless = all(is_packed(each, CHANNELS_FIRST) or is_packed(each, CHANNELS_LAST) for each in (x, y))
    if gapless and across.stop is None:
        y = x  # a card takes each image as one row, so the output gets the input's layout
    compute(thread, settings, alpha, beta, at(y, y_data), partial(algorithm.forward, axes), at(x, x_data))


@cudnn.entry
def cudnnSoftmaxBackward(
    thread: Thread, settings: Handle, algorithm: Algorithm, across: Across, alpha: Pointer, y: Tensor, y_data: Pointer,
    dy: Tensor, dy_data: Pointer, beta: Pointer, dx: Tensor, dx_data: Pointer,
) -> None:  # fmt: skip
    require_same_layout(y, dy)
    require_alike(y, dx)
    axes = tuple(range(len(y.shape))[across])
    gradient = partial(algorithm.backward, axes)
    compute(thread, settings, alpha, beta, at(dx, dx_data), gradient, at(y, y_data), at(dy, dy_data))
