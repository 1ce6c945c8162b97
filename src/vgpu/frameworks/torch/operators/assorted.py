"""Small operators whose CUDA kernels take or give more than the CPU's."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..adapting import no_kernel, require_same_type
from ..declaring import on_host
from .aliases import Results
from .precision import wide

aten = torch.ops.aten
_LONGEST_PLAIN_SUM = 256  # log_softmax's backward kernel adds in sequence, and drifts where a card's tree does not
_MAXIMUM = 2  # the mode of a bag


def _summable(values: Tensor) -> Tensor:
    return values.to(torch.complex64) if values.dtype == torch.complex32 else values


@on_host("trace")
def trace(matrix: Tensor) -> Tensor:
    if matrix.dim() != 2:
        raise RuntimeError("expected a matrix")
    total = _summable(matrix).diagonal().sum()
    return total.to(matrix.dtype) if matrix.is_complex() else total


@on_host("nansum", "nansum.out")
def nansum(values: Tensor, *axes: object, dtype: torch.dtype | None = None) -> Tensor:
    if not values.is_complex():
        return aten.nansum(values, *axes, dtype=dtype)
    wider = _summable(values)
    return aten.sum.dim_IntList(wider.masked_fill(wider.isnan(), 0), *(axes or [None])).to(dtype or values.dtype)


@on_host("count_nonzero.dim_IntList")
def count_nonzero(values: Tensor, axes: Sequence[int]) -> Tensor:
    return values.bool().sum(axes)


@on_host("_masked_scale")
def masked_scale(values: Tensor, mask: Tensor, scale: float) -> Tensor:
    return (wide(values) * mask * scale).to(values.dtype)


@on_host("log_sigmoid_forward", "log_sigmoid_forward.output")
def log_sigmoid(values: Tensor) -> Results:
    return aten.log_sigmoid_forward(values)[0], values.new_empty(0)


@on_host("log_sigmoid_backward", "log_sigmoid_backward.grad_input")
def log_sigmoid_backward(gradient: Tensor, values: Tensor, unused: Tensor) -> Tensor:
    require_same_type(values, gradient)
    if not values.is_floating_point():
        raise no_kernel("log_sigmoid_backward_cuda", values.dtype)
    return (gradient * wide(values).neg().sigmoid()).to(values.dtype)


@on_host("gelu_backward", "gelu_backward.grad_input")
def gelu_backward(gradient: Tensor, values: Tensor, approximate: str = "none") -> Tensor:
    """One of the CPU's kernels forgets to promote."""
    dtype = torch.result_type(gradient, values)
    return aten.gelu_backward(gradient.to(dtype), values.to(dtype), approximate=approximate)


@on_host("fake_quantize_per_channel_affine_cachemask")
def fake_quantize(values: Tensor, scale: Tensor, *rest: object) -> Results:
    scale = scale.float() if scale.dtype == torch.bfloat16 else scale
    return aten.fake_quantize_per_channel_affine_cachemask(values, scale, *rest)


@on_host("isin.Tensor_Tensor", "isin.Tensor_Tensor_out")
def is_in(values: Tensor, tests: Tensor, assume_unique: bool = False, invert: bool = False) -> Tensor:
    """With few tests PyTorch compares each pair and does not sort, which a card can do for complex halves."""
    if values.dtype == tests.dtype == torch.complex32 and tests.numel() < int(10 * values.numel() ** 0.145):
        return (_summable(values)[..., None] == _summable(tests).flatten()).any(-1) != invert
    return aten.isin(values, tests, assume_unique=assume_unique, invert=invert)


@on_host("_pdist_backward")
def pdist_backward(gradient: Tensor, values: Tensor, *rest: object) -> Tensor:
    """With no pair of rows, a card does not look at the type."""
    return aten._pdist_backward(gradient, values, *rest) if gradient.numel() else values.new_zeros(values.shape)


@on_host("_masked_softmax_backward")
def masked_softmax_backward(gradient: Tensor, *rest: object) -> Tensor:
    return torch.empty_like(gradient).copy_(aten._masked_softmax_backward(gradient, *rest))


def _declare_softmax(name: str) -> None:
    """On a card it can turn halves into floats, and back in the backward pass."""

    @on_host(name, f"{name}.out")
    def forward(values: Tensor, axis: int, to_float: bool) -> Tensor:
        result = getattr(aten, name)(wide(values), axis, False)
        return result if to_float else result.to(values.dtype)

    @on_host(f"{name}_backward_data", f"{name}_backward_data.out")
    def backward(gradient: Tensor, result: Tensor, axis: int, dtype: torch.dtype) -> Tensor:
        if dtype != gradient.dtype and (dtype, gradient.dtype) != (torch.float16, torch.float32):
            raise RuntimeError(
                "expected input and grad types to match, or input to be at::Half and grad to be at::Float"
            )
        is_long = result.dim() and result.size(axis) > _LONGEST_PLAIN_SUM
        if name == "_log_softmax" and is_long and gradient.dtype == result.dtype and result.is_floating_point():
            total = wide(gradient).sum(axis, keepdim=True)
            return torch.addcmul(wide(gradient), wide(result).exp(), total, value=-1).to(dtype).contiguous()
        return getattr(aten, f"{name}_backward_data")(gradient, result, axis, result.dtype).to(dtype)


_declare_softmax("_softmax")
_declare_softmax("_log_softmax")


def _declare_triangle(name: str) -> None:
    @on_host(name)
    def indices(*sizes: int, dtype: torch.dtype | None = None, **placement: object) -> Tensor:
        return getattr(aten, name)(*sizes, device="cpu").to(dtype or torch.int64)


_declare_triangle("tril_indices")
_declare_triangle("triu_indices")


@on_host("_amp_foreach_non_finite_check_and_unscale_")
def unscale(gradients: Sequence[Tensor], found: Tensor, factor: Tensor) -> None:
    if any(gradient.dtype == torch.bfloat16 for gradient in gradients):
        raise no_kernel("_amp_foreach_non_finite_check_and_unscale_cuda", torch.bfloat16)
    aten._amp_foreach_non_finite_check_and_unscale_(gradients, found, factor)


@on_host("_embedding_bag", "_embedding_bag_forward_only")
def embedding_bag(
    table: Tensor,
    indices: Tensor,
    starts: Tensor,
    by_frequency: bool = False,
    mode: int = 0,
    sparse: bool = False,
    weights: Tensor | None = None,
    has_end: bool = False,
    padding: int = -1,
) -> Results:
    """A card always gives each index's bag and each bag's size."""
    options = by_frequency, mode, sparse, weights, has_end, padding
    result, _, _, greatest = aten._embedding_bag(table, indices, starts, *options)
    dtype = torch.promote_types(indices.dtype, starts.dtype)
    bags = torch.searchsorted(starts.contiguous(), torch.arange(len(indices)), right=True) - 1
    sizes = bags[indices != padding].bincount(minlength=len(starts))[: len(starts)]
    return result, bags.to(dtype), sizes.to(dtype), greatest if mode == _MAXIMUM else greatest.new_empty(0)
