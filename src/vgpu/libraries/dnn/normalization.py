"""Batch normalisation. Statistics are taken over the axes along which the parameters have one element."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.activation import activations
from vgpu.libraries.dnn.library import Blend, Handle, at, compute, cudnn, submit
from vgpu.libraries.dnn.tensors import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    DOUBLE,
    FLOAT,
    Tensor,
    axes_of_one,
    is_packed,
    packed,
    require_alike,
    tensors,
)
from vgpu.libraries.operands import Array
from vgpu.maths.activations import Curve
from vgpu.maths.elements import Values, widened
from vgpu.maths.normalization import gradients, infer, inverse_deviation, normalised, statistics, update_average
from vgpu.server.accepted import Choice, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Out, Pointer, Size

PER_ACTIVATION, SPATIAL, PERSISTENT = range(3)
PLAIN, WITH_RELU, WITH_SUM_AND_RELU = range(3)
Mode = Annotated[int, Choice("mode of batch normalisation", numbers(range(3)))]
_FUSIONS = Choice("set of operations", numbers(range(3)))
Fusion = Annotated[int, _FUSIONS]
# A card looks at this one only in the persistent mode.
UncheckedFusion = Annotated[int, Choice("set of operations", numbers(range(-1, 3)), otherwise=-1)]


def _parameters(x: Array, mode: int) -> Array:
    shape = (1, *x.shape[1:]) if mode == PER_ACTIVATION else (1, x.shape[1], *[1] * (len(x.shape) - 2))
    return packed(DOUBLE if x.dtype == DOUBLE else FLOAT, CHANNELS_FIRST, shape)


def _check(mode: int, each: Array, epsilon: float, x: Array, *others: Array) -> None:
    require(epsilon >= 0, "epsilon is negative")
    require(len(x.shape) in (4, 5), "the tensor has neither 4 nor 5 dimensions")
    require_alike(x, *others)
    wanted = _parameters(x, mode)
    require(
        (each.shape, each.dtype) == (wanted.shape, wanted.dtype),
        f"the parameters must be {wanted.shape} {wanted.dtype}",
    )


def _check_fusion(thread: Thread, mode: int, fusion: int, x: Array, activation: int) -> None:
    if fusion != PLAIN:
        require(activations.find(thread, activation).curve is Curve.RELU, "only ReLU is fused", Status.NOT_SUPPORTED)
        fits = mode == PERSISTENT and x.dtype != DOUBLE and is_packed(x, CHANNELS_LAST)
        require(fits, "fusing needs the persistent mode, channels last, and no doubles", Status.NOT_SUPPORTED)


def _both_or_none(each: Array, first: int, second: int) -> list[Array]:
    return [at(each, first), at(each, second)] if first or second else []


@cudnn.entry
def cudnnDeriveBNTensorDescriptor(thread: Thread, value: Pointer, x: Tensor, mode: Mode) -> None:
    tensors.set(thread, value, _parameters(x, mode))


@cudnn.entry
def cudnnBatchNormalizationForwardInference(
    thread: Thread, settings: Handle, mode: Mode, alpha: Pointer, beta: Pointer, x: Tensor, x_data: Pointer,
    y: Tensor, y_data: Pointer, each: Tensor, scale: Pointer, bias: Pointer, mean: Pointer, variance: Pointer,
    epsilon: Double,
) -> None:  # fmt: skip
    _check(mode, each, epsilon, x, y)
    parameters = (at(each, address) for address in (scale, bias, mean, variance))
    compute(thread, settings, alpha, beta, at(y, y_data), partial(infer, epsilon), at(x, x_data), *parameters)


@cudnn.entry
def cudnnBatchNormalizationForwardTrainingEx(
    thread: Thread, settings: Handle, mode: Mode, fusion: Fusion, alpha: Pointer, beta: Pointer, x: Tensor,
    x_data: Pointer, z_value: Pointer, z_data: Pointer, y: Tensor, y_data: Pointer, each: Tensor, scale: Pointer,
    bias: Pointer, momentum: Double, running_mean: Pointer, running_variance: Pointer, epsilon: Double,
    saved_mean: Pointer, saved_inverse: Pointer, activation: Pointer, _work: Pointer, _work_size: Size,
    _reserve: Pointer, _reserve_size: Size,
) -> None:  # fmt: skip
    z = at(tensors.find(thread, z_value), z_data) if fusion == WITH_SUM_AND_RELU else None
    _check(mode, each, epsilon, x, y, z or y)
    _check_fusion(thread, mode, fusion, x, activation)
    blend = Blend(thread, alpha, beta, y)
    running = [at(each, address).output if address else None for address in (running_mean, running_variance)]
    saved = _both_or_none(each, saved_mean, saved_inverse)

    def run(y: Values, x: Values, z: Values | None, scale: Values, bias: Values, *kept: Values | None) -> None:
        """`kept` is the running mean and variance, then the saved mean and inverse deviation if they are wanted."""
        mean, variance = statistics(widened(x), axes_of_one(each))
        inverse, count = inverse_deviation(variance, epsilon), x.size // mean.size
        result = normalised(widened(x), scale, bias if z is None else bias + widened(z), mean, inverse)
        blend.store(y, result if fusion == PLAIN else np.maximum(result, 0))
        for old, new in zip(kept[:2], (mean, variance * count / (count - 1)), strict=True):
            if old is not None:
                update_average(old, new, momentum)
        for old, new in zip(kept[2:], (mean, inverse), strict=False):
            if old is not None:
                old[...] = new

    operands = at(y, y_data).output, at(x, x_data), z, at(each, scale), at(each, bias)
    submit(thread, settings, run, *operands, *running, *(array.output for array in saved))


@cudnn.entry
def cudnnBatchNormalizationForwardTraining(
    thread: Thread, settings: Handle, mode: Mode, alpha: Pointer, beta: Pointer, x: Tensor, x_data: Pointer,
    y: Tensor, y_data: Pointer, each: Tensor, scale: Pointer, bias: Pointer, momentum: Double,
    running_mean: Pointer, running_variance: Pointer, epsilon: Double, saved_mean: Pointer, saved_inverse: Pointer,
) -> None:  # fmt: skip
    cudnnBatchNormalizationForwardTrainingEx(
        thread, settings, mode, PLAIN, alpha, beta, x, x_data, 0, 0, y, y_data, each, scale, bias, momentum,
        running_mean, running_variance, epsilon, saved_mean, saved_inverse, 0, 0, 0, 0, 0,
    )  # fmt: skip


@cudnn.entry
def cudnnBatchNormalizationBackwardEx(
    thread: Thread, settings: Handle, mode: Mode, fusion: Fusion, data_alpha: Pointer, data_beta: Pointer,
    alpha: Pointer, beta: Pointer, x: Tensor, x_data: Pointer, y_value: Pointer, y_data: Pointer, dy: Tensor,
    dy_data: Pointer, dz_value: Pointer, dz_data: Pointer, dx: Tensor, dx_data: Pointer, each: Tensor, scale: Pointer,
    _bias: Pointer, d_scale: Pointer, d_bias: Pointer, epsilon: Double, saved_mean: Pointer, saved_inverse: Pointer,
    activation: Pointer, _work: Pointer, _work_size: Size, _reserve: Pointer, _reserve_size: Size,
) -> None:  # fmt: skip
    y = at(tensors.find(thread, y_value), y_data) if fusion != PLAIN else None
    dz = at(tensors.find(thread, dz_value), dz_data).output if fusion == WITH_SUM_AND_RELU else None
    _check(mode, each, epsilon, x, dy, dx, y or x, dz or x)
    _check_fusion(thread, mode, fusion, x, activation)
    of_data, of_parameters = Blend(thread, data_alpha, data_beta, x), Blend(thread, alpha, beta, x)
    axes = axes_of_one(each)

    def run(
        dx: Values, d_scale: Values, d_bias: Values, dz: Values | None, y: Values | None, x: Values, dy: Values,
        scale: Values, *saved: Values,
    ) -> None:  # fmt: skip
        x, dy = widened(x), widened(dy) if y is None else np.where(y > 0, widened(dy), 0)
        if not saved:
            mean, variance = statistics(x, axes)
            saved = mean, inverse_deviation(variance, epsilon)
        by_x, by_scale, by_bias = gradients(axes, x, dy, scale, saved[0], saved[1])
        of_data.store(dx, by_x)
        of_parameters.store(d_scale, by_scale)
        of_parameters.store(d_bias, by_bias)
        if dz is not None:
            of_data.store(dz, dy)

    outputs = at(dx, dx_data).output, at(each, d_scale).output, at(each, d_bias).output, dz
    inputs = y, at(x, x_data), at(dy, dy_data), at(each, scale), *_both_or_none(each, saved_mean, saved_inverse)
    submit(thread, settings, run, *outputs, *inputs)


@cudnn.entry
def cudnnBatchNormalizationBackward(
    thread: Thread, settings: Handle, mode: Mode, data_alpha: Pointer, data_beta: Pointer, alpha: Pointer,
    beta: Pointer, x: Tensor, x_data: Pointer, dy: Tensor, dy_data: Pointer, dx: Tensor, dx_data: Pointer, each: Tensor,
    scale: Pointer, d_scale: Pointer, d_bias: Pointer, epsilon: Double, saved_mean: Pointer, saved_inverse: Pointer,
) -> None:  # fmt: skip
    cudnnBatchNormalizationBackwardEx(
        thread, settings, mode, PLAIN, data_alpha, data_beta, alpha, beta, x, x_data, 0, 0, dy, dy_data, 0, 0, dx,
        dx_data, each, scale, 0, d_scale, d_bias, epsilon, saved_mean, saved_inverse, 0, 0, 0, 0, 0,
    )  # fmt: skip


@cudnn.entry
def cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    thread: Thread, _settings: Handle, mode: Mode, fusion: Fusion, activation: Pointer, x: Pointer, size: Out[Size]
) -> None:
    if mode == PERSISTENT and fusion == WITH_RELU:
        activations.find(thread, activation)
    elif mode == PERSISTENT:
        _check_fusion(thread, mode, fusion, tensors.find(thread, x), activation)
    size.set(0)


@cudnn.entry
def cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    thread: Thread, _settings: Handle, mode: Mode, fusion: UncheckedFusion, x: Pointer, _z: Pointer, _y: Pointer,
    _each: Pointer, activation: Pointer, size: Out[Size],
) -> None:  # fmt: skip
    if mode == PERSISTENT:
        _check_fusion(thread, mode, _FUSIONS(thread, fusion), tensors.find(thread, x), activation)
    size.set(0)


@cudnn.entry
def cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    thread: Thread, _settings: Handle, mode: Mode, fusion: Fusion, x: Pointer, _y: Pointer, _dy: Pointer,
    _dz: Pointer, _dx: Pointer, _each: Pointer, activation: Pointer, size: Out[Size],
) -> None:  # fmt: skip
    if mode == PERSISTENT:
        _check_fusion(thread, mode, fusion, tensors.find(thread, x), activation)
    size.set(0)
