"""Batch, layer, group and RMS normalisation. A card keeps most statistics as floats, whatever the input's type."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..adapting import require_same_type
from ..declaring import on_host
from .aliases import Results, Vector
from .precision import sum_type, wide

aten = torch.ops.aten


def _like(result: Tensor | None, model: Tensor) -> Tensor | None:
    return None if result is None else result.to(model.dtype)


def _check_parameters(values: Tensor, first: Vector, second: Vector) -> None:
    """They have the type of the values, or that of their sums."""
    if first is not None:
        require_same_type(first, second, None if first.dtype == sum_type(values.dtype) else values)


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
    running = wide(mean), wide(variance)
    result, *saved = aten.native_batch_norm(wide(values), wide(weight), wide(bias), *running, training, rate, eps)
    result = result.to(values.dtype) if result.stride() == values.stride() else torch.empty_like(values).copy_(result)
    if not training:  # the CPU saves nothing
        return result, torch.clone(running[0]), torch.add(running[1], eps).rsqrt()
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


@on_host("native_batch_norm_backward")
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
    reserve: Tensor | None = None,
) -> Results:
    require_same_type(values, gradient)
    _check_parameters(values, weight, None)
    operands = *map(wide, (gradient, values, weight, mean, variance)), saved_mean, saved_scale
    of_values, *of_parameters = aten.native_batch_norm_backward(*operands, training, eps, wanted)
    if of_values is not None and not training:
        of_values = torch.empty_like(values, memory_format=torch.contiguous_format).copy_(of_values)
    return _like(of_values, values), *(each if weight is None else _like(each, weight) for each in of_parameters)


on_host("batch_norm_backward")(batch_norm_backward)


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
    return batch_norm_backward(gradient, values, weight, mean, variance, saved_mean, saved_scale, True, eps, [True] * 3)


@on_host("native_layer_norm")
def layer_norm(values: Tensor, shape: Sequence[int], weight: Vector, bias: Vector, eps: float) -> Results:
    require_same_type(values, weight, bias)
    result, mean, scale = aten.native_layer_norm(wide(values), shape, wide(weight), wide(bias), eps)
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
    return aten.native_group_norm(values, weight, bias, *rest)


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
