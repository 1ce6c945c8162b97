"""cuDNN's spatial transformer and CTC loss."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..declaring import on_host
from .aliases import Results
from .precision import wide

aten = torch.ops.aten
_SAMPLING = 0, 0, True  # bilinear, with zeros outside, and corners aligned


@on_host("cudnn_affine_grid_generator")
def affine_grid(theta: Tensor, *size: int) -> Tensor:
    return aten.affine_grid_generator(wide(theta), size, True).to(theta.dtype)


@on_host("cudnn_affine_grid_generator_backward")
def affine_grid_backward(gradient: Tensor, *size: int) -> Tensor:
    return aten.affine_grid_generator_backward(wide(gradient), size, True).to(gradient.dtype).contiguous()


@on_host("cudnn_grid_sampler")
def sample(image: Tensor, grid: Tensor) -> Tensor:
    return aten.grid_sampler_2d(wide(image), wide(grid), *_SAMPLING).to(image.dtype)


@on_host("cudnn_grid_sampler_backward")
def sample_backward(image: Tensor, grid: Tensor, gradient: Tensor) -> Results:
    results = aten.grid_sampler_2d_backward(wide(gradient), wide(image), wide(grid), *_SAMPLING, [True, True])
    return tuple(result.to(image.dtype) for result in results)


@on_host("_cudnn_ctc_loss", "_cudnn_ctc_loss.Tensor")
def ctc_loss(
    scores: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int,
    deterministic: bool,
    zero_infinity: bool,
) -> Results:
    """cuDNN takes a softmax of the scores itself, and gives 0 for a target that does not fit its input."""
    operands = scores.log_softmax(2), targets, input_lengths, target_lengths
    losses, paths = aten._ctc_loss(*operands, blank, True)
    gradient = aten._ctc_loss_backward(torch.ones_like(losses), *operands, losses, paths, blank, True)
    return losses.masked_fill(losses == torch.inf, 0), gradient
