"""Convolutions, with cuDNN's layouts and its use of TF32."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..adapting import no_kernel, require_same_type
from ..declaring import on_host
from .aliases import Results, Vector
from .batch_statistics import CHANNELS_LAST
from .precision import as_tf32_ties_away, has_tf32, wide

aten = torch.ops.aten
Sizes = Sequence[int]


class Threshold(NamedTuple):
    """Either of these is enough for tensor cores."""

    channels: float
    multiplications: int


class Pass(NamedTuple):
    """From which sizes an H200 rounds to TF32. NVIDIA does not publish its choice, so these are fitted to a survey."""

    channels_last: Threshold
    pointwise: Threshold  # for a window of one element
    otherwise: Threshold

    def suits_tensor_cores(self, weight: Sizes, positions: int, groups: int, channels_last: bool) -> bool:
        _, channels, *window = weight
        if channels == 1 and groups > 1:
            return False
        least = self.channels_last if channels_last else self.pointwise if max(window) == 1 else self.otherwise
        return len(window) > 2 or channels >= least.channels or positions * math.prod(weight) >= least.multiplications


FORWARD = Pass(Threshold(8, 1 << 22), Threshold(32, 1 << 19), Threshold(64, 1 << 26))
BACKWARD_DATA = Pass(Threshold(1, 0), Threshold(1, 0), Threshold(256, 1 << 25))
BACKWARD_FILTER = Pass(Threshold(64, 1 << 18), Threshold(32, 1 << 16), Threshold(math.inf, 1 << 27))


def _layout(values: Tensor, weight: Tensor) -> torch.memory_format:
    last = CHANNELS_LAST.get(values.dim())
    if last is None or values.dtype == torch.float64 or not torch.backends.cudnn.enabled:
        return torch.contiguous_format
    is_last = aten.is_strides_like_format(values, last) or aten.is_strides_like_format(weight, last)
    return last if is_last else torch.contiguous_format


def _may_round(values: Tensor) -> bool:
    allowed = torch.backends.cudnn.enabled and torch._C._get_fp32_precision_getter("cuda", "conv") == "tf32"
    return allowed and values.dtype == torch.float32 and has_tf32()


def _convolve(
    values: Tensor,
    weight: Tensor,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
    added: Sizes | None = None,
) -> Tensor:
    """In the type of its sums. `added` is the output's padding, for a transposed convolution."""
    require_same_type(values, weight)
    if not values.is_floating_point():
        raise no_kernel("convolution_cuda", values.dtype)
    layout, transposed = _layout(values, weight), added is not None
    positions = values.numel() // values.shape[1] // (1 if transposed else math.prod(stride))
    way = BACKWARD_DATA if transposed else FORWARD
    if _may_round(values) and way.suits_tensor_cores(
        weight.shape, positions, groups, layout != torch.contiguous_format
    ):
        values, weight = as_tf32_ties_away(values), as_tf32_ties_away(weight)
    settings = stride, padding, dilation, transposed, added or [0] * len(stride), groups
    return aten.convolution(wide(values), wide(weight), None, *settings).contiguous(memory_format=layout)


@on_host("cudnn_convolution", "cudnn_convolution.out")
def convolution(
    values: Tensor, weight: Tensor, padding: Sizes, stride: Sizes, dilation: Sizes, groups: int, *flags: bool
) -> Tensor:
    return _convolve(values, weight, stride, padding, dilation, groups).to(values.dtype)


@on_host("cudnn_convolution_transpose")
def transposed_convolution(
    values: Tensor,
    weight: Tensor,
    padding: Sizes,
    added: Sizes,
    stride: Sizes,
    dilation: Sizes,
    groups: int,
    *flags: bool,
) -> Tensor:
    return _convolve(values, weight, stride, padding, dilation, groups, added).to(values.dtype)


def _biased(result: Tensor, bias: Vector) -> Tensor:
    return result if bias is None else result.add_(bias.reshape(-1, *[1] * (result.dim() - 2)))


@on_host("cudnn_convolution_relu")
def convolution_and_relu(
    values: Tensor, weight: Tensor, bias: Vector, stride: Sizes, padding: Sizes, dilation: Sizes, groups: int
) -> Tensor:
    return _biased(_convolve(values, weight, stride, padding, dilation, groups), bias).relu_().to(values.dtype)


@on_host("cudnn_convolution_add_relu")
def convolution_sum_and_relu(
    values: Tensor,
    weight: Tensor,
    other: Tensor,
    factor: float | None,
    bias: Vector,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    result = _biased(_convolve(values, weight, stride, padding, dilation, groups), bias)
    return result.add_(other, alpha=1 if factor is None else factor).relu_().to(values.dtype)


@on_host("_conv_depthwise2d", "_conv_depthwise2d.out", "conv_depthwise3d")
def depthwise_convolution(
    values: Tensor, weight: Tensor, window: Sizes, bias: Vector, stride: Sizes, padding: Sizes, dilation: Sizes
) -> Tensor:
    result = _convolve(values, weight, stride, padding, dilation, values.shape[1])
    return _biased(result, bias).to(values.dtype).contiguous()


@on_host("convolution_backward")
def convolution_backward(
    gradient: Tensor,
    values: Tensor,
    weight: Tensor,
    bias_sizes: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    added: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> Results:
    require_same_type(values, weight, gradient)
    if values.dim() == 3:  # PyTorch makes these images of one row, whose layout only the filter decides
        gradient, values, weight = gradient.unsqueeze(2), values.contiguous().unsqueeze(2), weight.unsqueeze(2)
        stride, padding, dilation, added = [1, *stride], [0, *padding], [1, *dilation], [0, *added]
        *found, of_bias = convolution_backward(
            gradient, values, weight, bias_sizes, stride, padding, dilation, transposed, added, groups, wanted
        )
        return *(None if each is None else each.squeeze(2) for each in found), of_bias
    layout, rounded = _layout(values, weight), [False, False]
    if _may_round(values) and values.numel():
        small = values if transposed else gradient
        problem = weight.shape, small.numel() // small.shape[1], groups, layout != torch.contiguous_format
        ways = FORWARD if transposed else BACKWARD_DATA, BACKWARD_FILTER
        rounded = [is_wanted and way.suits_tensor_cores(*problem) for way, is_wanted in zip(ways, wanted, strict=False)]
    settings = bias_sizes, stride, padding, dilation, transposed, added, groups
    exact = wide(gradient)
    coarse = as_tf32_ties_away(gradient) if any(rounded) else exact
    of_values = of_weight = of_bias = None
    if wanted[0]:
        operands = (coarse, values, as_tf32_ties_away(weight)) if rounded[0] else (exact, wide(values), wide(weight))
        of_values = aten.convolution_backward(*operands, *settings, [True, False, False])[0]
        of_values = of_values.to(values.dtype).contiguous(memory_format=layout)
    if wanted[1]:
        operands = (coarse, as_tf32_ties_away(values), weight) if rounded[1] else (exact, wide(values), wide(weight))
        of_weight = aten.convolution_backward(*operands, *settings, [False, True, False])[1]
        of_weight = of_weight.to(values.dtype).contiguous(memory_format=layout)
    if wanted[2]:
        of_bias = exact.sum([0, *range(2, exact.dim())]).to(values.dtype)
    return of_values, of_weight, of_bias
