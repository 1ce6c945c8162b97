"""Operators that draw with a tensor of parameters, and permutations."""

from __future__ import annotations

import itertools
import math

import torch

from .. import drawing
from ..card_types import NARROW
from ..declaring import on_device
from ..drawing import FLOATS, INTEGERS, random_operator, require_one_device, require_type, type_name
from ..views import CPU, plain_dispatch
from . import random_fills

_LONGEST_PERMUTATIONS = {torch.float16: 2**11 + 1, torch.float32: 2**24 + 1}
_PERMUTED = [dtype for dtype in INTEGERS + FLOATS if dtype != torch.bfloat16]
_WAITS_IN_FLOATS = torch.__version__ >= "2.16"  # even for weights of 16 bits


def _for_each(name: str, words: int, generator: torch.Generator | None, *parameters: torch.Tensor) -> torch.Tensor:
    """The generator advances by the same number of words however many a thread draws, as on a card."""
    start = drawing.reserve(generator, words)
    require_type(f"{name}_cuda", parameters[0])
    result = parameters[0].new_empty(parameters[0].shape)
    drawing.sample(name, start, result.view(-1), *(each.reshape(-1) for each in parameters))
    return result


@random_operator("poisson")
def poisson(rates: torch.Tensor, generator: torch.Generator | None = None) -> torch.Tensor:
    return _for_each("poisson", 20, generator, rates)


@random_operator("_standard_gamma")
def gamma(shapes: torch.Tensor, generator: torch.Generator | None = None) -> torch.Tensor:
    return _for_each("gamma", 10, generator, shapes)


@on_device("_sample_dirichlet")
def dirichlet(concentrations: torch.Tensor, generator: torch.Generator | None = None) -> torch.Tensor:
    """Autocast reaches the sum inside a card's kernel, and makes it a float that the next step refuses."""
    sums_floats = torch.is_autocast_enabled("cuda")
    with plain_dispatch(), torch._C.DisableTorchFunction(), torch.cuda.device_of(concentrations):
        gammas = gamma(concentrations, generator)
        if sums_floats and gammas.dtype in NARROW:
            raise RuntimeError(f"Found dtype Float but expected {type_name(gammas)}")
        limits = torch.finfo(gammas.dtype)
        return gammas.div_(gammas.sum(-1, keepdim=True)).clamp_(limits.tiny, 1 - limits.eps)


@random_operator("binomial")
def binomial(counts: torch.Tensor, p: torch.Tensor, generator: torch.Generator | None = None) -> torch.Tensor:
    for name, each in ("count", counts), ("prob", p):
        if not each.is_floating_point():
            raise ValueError(f"binomial only supports floating-point dtypes for {name}, got: {type_name(each)}")
    if counts.dtype != p.dtype:
        raise RuntimeError(f"Found dtype {type_name(p)} but expected {type_name(counts)}")
    require_one_device(counts, p)
    return _for_each("binomial", 42, generator, *torch.broadcast_tensors(counts, p))


def _walking_order(*tensors: torch.Tensor) -> list[int]:
    """The dimensions, outermost first. Two change places if that suits some of the tensors and harms none."""
    order = [axis for axis, length in enumerate(tensors[0].shape) if length > 1]
    for outer, inner in itertools.combinations(range(len(order)), 2):
        gains = [each.stride(order[inner]) - each.stride(order[outer]) for each in tensors]
        if max(gains) > 0 and min(gains) >= 0:
            order[outer], order[inner] = order[inner], order[outer]
    return order + [axis for axis in range(tensors[0].dim()) if axis not in order]


@random_operator("bernoulli_.Tensor")
def bernoulli(target: torch.Tensor, p: torch.Tensor, *, generator: torch.Generator | None = None) -> torch.Tensor:
    if not target.numel():
        return target
    if target.is_cpu:  # which PyTorch allows, and draws for on the CPU
        return target.bernoulli_(p.cpu(), generator=generator)
    start = drawing.reserve(generator, 10)
    if not p.is_floating_point():
        raise RuntimeError(f"expected probabilities tensor to have floating type, got {type_name(p)}")
    p = p.to(target.device, torch.float64 if target.dtype == torch.float64 else torch.float32).expand_as(target)
    require_type("bernoulli_tensor_cuda_self_", target, (*FLOATS, *INTEGERS, torch.bool))
    order = _walking_order(target, p)
    walked = target.permute(order)
    drawn = walked if walked.is_contiguous() else walked.new_empty(walked.shape)
    drawing.sample("bernoulli", start, drawn.view(-1), p.permute(order).reshape(-1))
    if drawn is not walked:
        walked.copy_(drawn)
    return target


@random_operator("bernoulli.out")
def bernoulli_into(p: torch.Tensor, *, generator: torch.Generator | None = None, out: torch.Tensor) -> torch.Tensor:
    return out.resize_(p.shape).bernoulli_(p, generator=generator)


@random_operator(
    *(f"normal.{form}{out}" for form in ("Tensor_float", "float_Tensor", "Tensor_Tensor") for out in ("", "_out"))
)
def normal(
    mean: torch.Tensor | float,
    std: torch.Tensor | float = 1,
    *,
    generator: torch.Generator | None = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    tensors = [each for each in (mean, std) if isinstance(each, torch.Tensor)]
    require_one_device(*tensors, *([] if out is None else [out]))
    if out is not None and not isinstance(std, torch.Tensor):
        tensors.append(out)  # means alone are broadcast to it
    shape = torch.broadcast_tensors(*tensors)[0].shape
    out = tensors[0].new_empty(shape) if out is None else out.resize_(shape)
    if not isinstance(std, torch.Tensor):
        return out.normal_(0, std, generator=generator).add_(mean)
    if std.is_complex():
        raise RuntimeError("normal expects standard deviation to be non-complex")
    if std.numel():
        torch._assert_async(std.min() >= 0, "normal expects all elements of std >= 0.0")
    means = mean if isinstance(mean, torch.Tensor) else torch.tensor(mean, dtype=out.dtype, device=CPU)
    return out.normal_(generator=generator).mul_(std).add_(means)


def _check_multinomial(weights: torch.Tensor, count: int, replacement: bool, out: torch.Tensor) -> None:
    """The CPU's kernel checks the same, and draws nothing for a batch of no rows."""
    if out.device != weights.device:
        raise RuntimeError("multinomial arguments must have the same device")
    shape = (0, weights.shape[-1]) if weights.dim() in (1, 2) else ()
    no_rows, no_result = torch.empty(shape, dtype=weights.dtype, device=CPU), out.new_empty(0, device=CPU)
    torch.multinomial(no_rows, count, replacement, out=no_result)


@random_operator("multinomial", "multinomial.out")
def multinomial(
    weights: torch.Tensor,
    count: int,
    replacement: bool = False,
    *,
    generator: torch.Generator | None = None,
    out: torch.Tensor | None = None,
) -> torch.Tensor:
    out = weights.new_empty(0, dtype=torch.int64) if out is None else out
    _check_multinomial(weights, count, replacement, out)
    if not out.resize_(*weights.shape[:-1], count).numel():
        return out
    require_type("multinomial_kernel_cuda", weights)
    if replacement and count > 1:
        rows = torch.atleast_2d(weights)
        drawn = out.new_empty(len(rows), count)
        drawing.sample("multinomial", drawing.reserve(generator, 4 * -(-len(rows) // 65535)), drawn, rows)
        return out.copy_(drawn.view_as(out))
    least, most = weights.aminmax()
    torch._assert_async(
        (least >= 0) & (most < math.inf), "probability tensor contains either `inf`, `nan` or element < 0"
    )
    torch._assert_async(weights.any(-1).all(), "invalid multinomial distribution (sum of probabilities <= 0)")
    # Each category waits for an exponential time at the rate of its weight, and the first to arrive are chosen.
    dtype = torch.promote_types(weights.dtype, torch.float32) if _WAITS_IN_FLOATS else weights.dtype
    speeds = weights / random_fills.exponential(torch.empty_like(weights, dtype=dtype), generator=generator)
    return out.copy_(speeds.argmax(-1, keepdim=True) if count == 1 else speeds.topk(count).indices)


@random_operator("randperm.generator_out")
def permutation(count: int, *, generator: torch.Generator | None, out: torch.Tensor) -> torch.Tensor:
    """Sorts random keys, which have enough bits to be all different nine times in ten."""
    if count < 0:
        raise RuntimeError(f"n must be non-negative, got{count}")
    if count > (most := _LONGEST_PERMUTATIONS.get(out.dtype, count)):
        raise RuntimeError(f"n cannot be greater than {most} for {type_name(out)} type.")
    if not out.resize_(count).numel():
        return out
    require_type("randperm_out_cuda", out, _PERMUTED)
    bits = min(math.ceil(math.log2(count - (6 * count**2 + 1) / (12 * math.log(0.9)))), 64)
    limits = torch.iinfo(key_type := torch.int32 if bits <= 32 else torch.int64)
    keys = random_fills.integers_between(
        out.new_empty(count, dtype=key_type), limits.min, limits.max, generator=generator
    )
    order = out.new_empty(count, dtype=torch.int64)
    drawing.sample(
        "permutation", drawing.reserve(generator, count), order, keys if bits == limits.bits else keys & (1 << bits) - 1
    )
    return out.copy_(order)
