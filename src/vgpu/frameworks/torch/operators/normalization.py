"""Batch, layer, group and RMS normalisation. A card keeps most statistics as floats, whatever the input's type."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor

from ..adapting import require_same_type
from ..card_types import AS_RECORDED
from ..declaring import on_host
from .aliases import Results, Vector
from .batch_statistics import has_channels_last
from .precision import sum_type, wide

aten = torch.ops.aten


def _like(result: Tensor | None, model: Tensor) -> Tensor | None:
    return None if result is None else result.to(model.dtype)


def _check_parameters(values: Tensor, first: Vector, *others: Vector) -> None:
    """They have the type of the values, or that of their sums."""
    if first is not None:
        require_same_type(first, *others, None if first.dtype == sum_type(values.dtype) else values)


def _as_sums(values: Tensor, *statistics: Vector) -> list[Vector]:
    return [None if each is None else each.to(sum_type(values.dtype)) for each in statistics]


def _goes_to_cudnn(values: Tensor, weight: Vector) -> bool:
    if weight is None or values.dim() < 3 or not torch.backends.cudnn.enabled:
        return False
    return weight.dtype == sum_type(values.dtype) and values.dtype != torch.bfloat16


def _require_dense(values: Tensor) -> None:
    if not (values.is_contiguous() or has_channels_last(values)):
        raise RuntimeError("Expected input->is_contiguous(input->suggest_memory_format()) to be true, but got false.")


@on_host("native_batch_norm", "native_batch_norm.out", "_native_batch_norm_legit", "_native_batch_norm_legit.out")
def batch_norm(
    values: Tensor,
    weight: Vector,
    bias: Vector,
    mean: Vector,
    variance: Vector,
    training: bool,
    rate: float,
    eps: float,
) -> Results:
    _check_parameters(values, weight, bias)
    running = _as_sums(values, mean, variance)
    result, *saved = aten.native_batch_norm(wide(values), wide(weight), wide(bias), *running, training, rate, eps)
    result = result.to(values.dtype) if result.stride() == values.stride() else torch.empty_like(values).copy_(result)
    if not training:  # the CPU saves nothing
        return result, torch.clone(running[0]), torch.add(running[1], eps).rsqrt()
    if mean is not None and sum_type(mean.dtype) != sum_type(values.dtype):
        problem = f"a card's batch norm gives wrong results for {values.dtype} with running statistics of {mean.dtype}"
        warnings.warn(f"vgpu: {problem}", stacklevel=1)
    for given, updated in zip((mean, variance), running, strict=True):
        if given is not None and given is not updated:
            given.copy_(updated)
    return result, *saved


@on_host("_native_batch_norm_legit.no_stats", "_native_batch_norm_legit.no_stats_out")
def batch_norm_alone(values: Tensor, weight: Vector, bias: Vector, training: bool, rate: float, eps: float) -> Results:
    return batch_norm(values, weight, bias, None, None, training, rate, eps)


def _no_reserve() -> Tensor:
    return torch.empty(0, dtype=torch.uint8)


@on_host("_batch_norm_with_update", "_batch_norm_with_update.out")
def batch_norm_with_update(
    values: Tensor, weight: Vector, bias: Vector, mean: Tensor, variance: Tensor, rate: float, eps: float
) -> Results:
    if bias is not None and _goes_to_cudnn(values, weight):
        require_same_type(weight, bias, mean, variance)
        _require_dense(values)
    return *batch_norm(values, weight, bias, mean, variance, True, rate, eps), _no_reserve()


@on_host("cudnn_batch_norm", "cudnn_batch_norm.out")
def cudnn_batch_norm(
    values: Tensor,
    weight: Tensor,
    bias: Vector,
    mean: Vector,
    variance: Vector,
    training: bool,
    rate: float,
    eps: float,
) -> Results:
    return *aten.native_batch_norm(values, weight, bias, mean, variance, training, rate, eps), _no_reserve()


def _gradients(
    gradient: Tensor,
    values: Tensor,
    weight: Vector,
    mean: Vector,
    variance: Vector,
    saved_mean: Vector,
    saved_scale: Vector,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> Results:
    require_same_type(values, gradient)
    _check_parameters(values, weight)
    operands = *map(wide, (gradient, values, weight)), *_as_sums(values, mean, variance), saved_mean, saved_scale
    of_values, *of_parameters = aten.native_batch_norm_backward(*operands, training, eps, wanted)
    if of_values is not None and not training:
        of_values = torch.empty_like(values, memory_format=torch.contiguous_format).copy_(of_values)
    return _like(of_values, values), *(each if weight is None else _like(each, weight) for each in of_parameters)


@on_host("native_batch_norm_backward")
def native_batch_norm_backward(
    gradient: Tensor,
    values: Tensor,
    weight: Vector,
    mean: Vector,
    variance: Vector,
    saved_mean: Vector,
    saved_scale: Vector,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
) -> Results:
    """A card has one kernel for all three gradients, and others for channels that are last."""
    operands = gradient, values, weight, mean, variance, saved_mean, saved_scale, training, eps
    sums = training or wanted[1] or wanted[2]
    if sums and has_channels_last(values) and has_channels_last(gradient):
        of_values, *of_parameters = _gradients(*operands, [wanted[0], weight is not None, weight is not None])
        empty = values.new_empty(0, dtype=sum_type(values.dtype))
        return of_values, *(empty if each is None else each for each in of_parameters)
    parameters = [each for each in (weight, mean, variance) if each is not None]
    if sums and wanted[0] and parameters and not has_channels_last(values):
        _check_parameters(values, *parameters)
    return _gradients(*operands, wanted)


@on_host("batch_norm_backward")
def batch_norm_backward(
    gradient: Tensor,
    values: Tensor,
    weight: Vector,
    mean: Vector,
    variance: Vector,
    saved_mean: Vector,
    saved_scale: Vector,
    training: bool,
    eps: float,
    wanted: Sequence[bool],
    reserve: Tensor,
) -> Results:
    operands = gradient, values, weight, mean, variance, saved_mean, saved_scale, training, eps, wanted
    if not _goes_to_cudnn(values, weight):
        return native_batch_norm_backward(*operands)
    _require_dense(values)
    return _gradients(*operands)


@on_host("cudnn_batch_norm_backward")
def cudnn_batch_norm_backward(
    values: Tensor,
    gradient: Tensor,
    weight: Tensor,
    mean: Vector,
    variance: Vector,
    saved_mean: Vector,
    saved_scale: Vector,
    eps: float,
    reserve: Tensor,
) -> Results:
    return _gradients(gradient, values, weight, mean, variance, saved_mean, saved_scale, True, eps, [True] * 3)


@on_host("native_layer_norm")
def layer_norm(values: Tensor, shape: Sequence[int], weight: Vector, bias: Vector, eps: float) -> Results:
    require_same_type(values, weight, bias)
    result, mean, scale = torch.native_layer_norm(wide(values), shape, wide(weight), wide(bias), eps)
    return result.to(values.dtype), mean, scale


@on_host("native_layer_norm_backward")
def layer_norm_backward(
    gradient: Tensor,
    values: Tensor,
    shape: Sequence[int],
    mean: Tensor,
    scale: Tensor,
    weight: Vector,
    bias: Vector,
    wanted: Sequence[bool],
) -> Results:
    require_same_type(values, gradient, weight, bias)
    rest = mean, scale, wide(weight), wide(bias)
    results = aten.native_layer_norm_backward(wide(gradient), wide(values), shape, *rest, wanted)
    return tuple(_like(result, values) for result in results)


@on_host("native_group_norm")
def group_norm(values: Tensor, weight: Vector, bias: Vector, *rest: float) -> Results:
    require_same_type(values, weight, bias)
    if AS_RECORDED and not values.is_contiguous():
        raise RuntimeError("Expected X.is_contiguous(memory_format) to be true, but got false.")
    return aten.native_group_norm(values, weight, bias, *rest)


def group_norm_backward(
    gradient: Tensor,
    values: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Vector,
    batch: int,
    channels: int,
    size: int,
    groups: int,
    wanted: Sequence[bool],
) -> Results:
    for each in (gradient, values):
        each.view(batch * groups, channels // groups, size)  # which raises the card's error
    return aten.native_group_norm_backward(gradient, values, mean, scale, weight, batch, channels, size, groups, wanted)


if AS_RECORDED:  # later releases take channels that are last
    on_host("native_group_norm_backward")(group_norm_backward)


def _last_axes(values: Tensor, shape: Sequence[int], weight: Vector) -> list[int]:
    shape = list(shape)
    if list(values.shape[-len(shape) :]) != shape or (weight is not None and list(weight.shape) != shape):
        raise RuntimeError(f"Given normalized_shape={shape}, expected a weight of that shape and an input ending in it")
    return list(range(-len(shape), 0))


@on_host("_fused_rms_norm")
def rms_norm(values: Tensor, shape: Sequence[int], weight: Vector, eps: float | None) -> Results:
    axes, exact = _last_axes(values, shape, weight), wide(values.contiguous())
    eps = torch.finfo(sum_type(values.dtype)).eps if eps is None else eps
    scale = exact.square().mean(axes, keepdim=True).add_(eps).rsqrt_()
    result = exact * scale
    return (result if weight is None else result.mul_(weight)).to(values.dtype), scale


@on_host("_fused_rms_norm_backward")
def rms_norm_backward(
    gradient: Tensor, values: Tensor, shape: Sequence[int], scale: Tensor, weight: Vector, wanted: Sequence[bool]
) -> Results:
    axes, gradient = _last_axes(values, shape, weight), wide(gradient.contiguous())
    normal = values.contiguous() * scale
    weighted = gradient if weight is None else gradient * weight
    of_values = (weighted - normal * (weighted * normal).mean(axes, keepdim=True)) * scale
    of_weight = (gradient * normal).sum_to_size(shape) if wanted[1] and weight is not None else None
    return _like(of_values if wanted[0] else None, values), _like(of_weight, values)
