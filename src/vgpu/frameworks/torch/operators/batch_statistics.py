"""The steps of SyncBatchNorm, between which it exchanges statistics with other GPUs. A scale is 1 / deviation."""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaring import on_host
from .aliases import Results, Vector
from .precision import wide

CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}  # by rank


def _all_but_channels(values: Tensor) -> list[int]:
    return [0, *range(2, values.dim())]


def _spread(vector: Tensor, values: Tensor) -> Tensor:
    return vector.reshape(-1, *[1] * (values.dim() - 2))


def has_channels_last(values: Tensor) -> bool:
    """Whether a card takes its kernels for that layout."""
    last = CHANNELS_LAST.get(values.dim())
    return bool(last and values.is_contiguous(memory_format=last)) or (values.is_contiguous() and values.stride(1) == 1)


def _scale(variance: Tensor, eps: float) -> Tensor:
    return (variance + eps).rsqrt().masked_fill_(variance + eps == 0, 0)


def _follow(running: Vector, latest: Tensor, rate: float) -> None:
    if running is not None:
        running.copy_((1 - rate) * wide(running) + rate * latest)


@on_host("batch_norm_stats")
def statistics(values: Tensor, eps: float) -> Results:
    variance, mean = torch.var_mean(wide(values), _all_but_channels(values), correction=0)
    return mean, _scale(variance, eps)


@on_host("batch_norm_update_stats")
def update(values: Tensor, running_mean: Vector, running_variance: Vector, rate: float) -> Results:
    variance, mean = torch.var_mean(wide(values), _all_but_channels(values), correction=0)
    count = values.numel() / len(mean)
    _follow(running_mean, mean, rate)
    _follow(running_variance, variance * count / (count - 1), rate)
    return mean, variance


@on_host("batch_norm_gather_stats_with_counts", "batch_norm_gather_stats")
def gather(
    values: Tensor,
    means: Tensor,
    scales: Tensor,
    running_mean: Vector,
    running_variance: Vector,
    rate: float,
    eps: float,
    counts: Tensor | int,
) -> Results:
    """Each GPU has a row."""
    counts = torch.as_tensor(counts, dtype=means.dtype).expand(len(means))[:, None]
    total = counts.sum()
    mean = (means * counts).sum(0) / total
    squares = ((scales**-2 - eps + (means - mean) ** 2) * counts).sum(0)
    _follow(running_mean, mean, rate)
    _follow(running_variance, squares / (total - 1), rate)
    return mean, _scale(squares / total, eps)


@on_host("batch_norm_elemt", "batch_norm_elemt.out")
def normalize(values: Tensor, weight: Vector, bias: Vector, mean: Tensor, scale: Tensor, eps: float) -> Tensor:
    result = (values - _spread(mean, values)) * _spread(scale if weight is None else scale * weight, values)
    return (result if bias is None else result + _spread(bias, values)).to(values.dtype)


@on_host("batch_norm_backward_reduce")
def sum_gradients(
    gradient: Tensor,
    values: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Vector,
    for_values: bool,
    for_weight: bool,
    for_bias: bool,
) -> Results:
    axes, dtype = _all_but_channels(values), (mean if weight is None else weight).dtype
    total, moment = wide(gradient).sum(axes), (gradient * (values - _spread(mean, values))).sum(axes)
    results = total, moment, (moment * scale).to(dtype), total.to(dtype)
    if has_channels_last(gradient) and has_channels_last(values):  # that kernel does not ask what is wanted
        return results if weight is not None else (total, moment, mean.new_empty(0), mean.new_empty(0))
    wanted = for_values, for_values, for_weight, for_bias
    return tuple(result if is_wanted else None for result, is_wanted in zip(results, wanted, strict=True))


@on_host("batch_norm_backward_elemt")
def gradient_of_values(
    gradient: Tensor,
    values: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Vector,
    total: Tensor,
    moment: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    along = (values - _spread(mean, values)) * _spread(scale * scale * moment / count, values)
    result = gradient - _spread(total / count, values) - along
    return (result * _spread(scale if weight is None else scale * weight, values)).to(values.dtype)
