"""Flash, memory-efficient and cuDNN attention. They differ in their layouts, and in where a causal mask starts."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable

import torch
from torch import Tensor

from ..adapting import require_same_type
from ..bridging import not_supported
from ..card_types import NARROW
from ..declaring import on_device
from .aliases import Results
from .attending import UNLIMITED, Problem, attend, attend_backward
from .precision import capability
from .random_dropout import kept_by_attention, reserve_for_attention

_NO_MASK, _CAUSAL_FROM_START, _CAUSAL_FROM_END = range(3)
_WARP = 32


def _by_head(tensor: Tensor) -> Tensor:
    """From positions before heads, with or without a batch."""
    return (tensor if tensor.dim() == 4 else tensor[None]).transpose(1, 2)


def _problem(operands: Iterable[Tensor], scale: float | None) -> Problem:
    query, key, value = operands
    require_same_type(query, key, value)
    if any(each.stride(3) != 1 for each in (query, key, value) if each.shape[3] > 1):
        raise RuntimeError("attention: the last dimension must be contiguous")
    if query.shape[1] % key.shape[1] or key.shape[:3] != value.shape[:3] or query.shape[3] != key.shape[3]:
        raise RuntimeError(f"attention: the shapes {query.shape}, {key.shape} and {value.shape} do not fit together")
    return Problem(query, key, value, query.shape[3] ** -0.5 if scale is None else scale)


def _weights_shape(problem: Problem, most_queries: int | None, most_keys: int | None) -> torch.Size:
    if problem.query_starts is None:
        return torch.Size([*problem.query.shape[:3], problem.key.shape[2]])
    return torch.Size([len(problem.query_starts) - 1, problem.query.shape[1], most_queries, most_keys])


def _random_state(problem: Problem, dropout: float, words: int) -> Tensor:
    """A seed and an offset."""
    gpu = problem.query.device
    return reserve_for_attention(gpu, words) if dropout else torch.zeros(2, dtype=torch.int64, device=gpu)


def _with_dropout(problem: Problem, dropout: float, shape: torch.Size, seed: Tensor, offset: Tensor) -> Problem:
    if not dropout:
        return problem
    gpu = problem.query.device
    return problem._replace(dropout=dropout, kept=kept_by_attention(shape, dropout, seed.to(gpu), offset.to(gpu)))


def _gradients(
    problem: Problem,
    gradient: Tensor,
    result: Tensor,
    totals: Tensor,
    targets: list[Tensor],
    of_bias: Tensor | None = None,
) -> None:
    named = dict(zip(("of_query", "of_key", "of_value"), targets, strict=True))
    attend_backward(*problem, gradient=gradient, result=result, totals=totals, **named, of_bias=of_bias)


def _flash_problem(
    operands: tuple[Tensor, ...], scale: float | None, causal: bool, left: int | None, right: int | None
) -> Problem:
    query = operands[0]
    if capability() < (8, 0):
        raise RuntimeError("FlashAttention only supports Ampere GPUs or newer.")
    if query.dtype not in NARROW:
        raise RuntimeError("FlashAttention only support fp16 and bf16 data type")
    if query.shape[-1] % 8 or query.shape[-1] > 256:
        raise RuntimeError("FlashAttention needs a head dimension that is a multiple of 8, and at most 256")
    left, right = (UNLIMITED if side is None else side for side in (left, 0 if causal else right))
    return _problem(map(_by_head, operands), scale)._replace(left=left, right=right, from_end=True)


def _with_flash_dropout(problem: Problem, dropout: float, shape: torch.Size, state: Tensor) -> Problem:
    """A card reserves too few numbers for our way of drawing, so each call is given a distant stretch of its own."""
    if not dropout:
        return problem
    seed, offset = state.view(torch.int64)
    return _with_dropout(problem, dropout, shape, seed, offset << 28 | 1 << 62)


@on_device("_flash_attention_forward")
def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    dropout: float,
    causal: bool,
    with_weights: bool,
    *,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
    seqused_k: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    block_table: Tensor | None = None,
    num_splits: int | None = None,
) -> Results:
    if alibi_slopes is not None:
        raise RuntimeError("This flash attention build does not support alibi.")
    if with_weights:
        raise not_supported("_flash_attention_forward", "return_debug_mask is not implemented")
    problem = _flash_problem((query, key, value), scale, causal, window_size_left, window_size_right)
    problem = problem._replace(
        query_starts=query_starts, key_starts=key_starts, key_counts=seqused_k, pages=block_table
    )
    shape = _weights_shape(problem, most_queries, most_keys)
    state = _random_state(problem, dropout, shape[:2].numel() * _WARP)
    result, totals = torch.empty_like(query), query.new_empty(problem.query.shape[:3], dtype=torch.float32)
    problem = _with_flash_dropout(problem, dropout, shape, state)
    attend(*problem, total_of_none=math.inf, result=_by_head(result), totals=totals)
    unused = state.new_zeros(()).view(torch.uint64)
    return result, totals if query_starts is None else totals[0], state.view(torch.uint64), unused, query.new_empty(0)


@on_device("_flash_attention_forward_no_dropout_inplace")
def flash_into(target: Tensor, *args: object, **options: object) -> Tensor:
    result, totals, *_ = torch.ops.aten._flash_attention_forward(*args, **options)
    target.copy_(result)
    return totals


@on_device("_flash_attention_backward")
def flash_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    totals: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    dropout: float,
    causal: bool,
    state: Tensor,
    unused: Tensor,
    *,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
) -> Results:
    problem = _flash_problem((query, key, value), scale, causal, window_size_left, window_size_right)
    problem = problem._replace(query_starts=query_starts, key_starts=key_starts)
    problem = _with_flash_dropout(problem, dropout, _weights_shape(problem, most_queries, most_keys), state)
    targets = [torch.empty_like(each) for each in (query, key, value)]
    totals = totals if query_starts is None else totals[None]
    _gradients(problem, _by_head(gradient), _by_head(result), totals, list(map(_by_head, targets)))
    return tuple(targets)


def _efficient_problem(
    operands: tuple[Tensor, ...], bias: Tensor | None, scale: float | None, mask: int, window: int | None
) -> Problem:
    if operands[0].dtype not in (*NARROW, torch.float32):
        raise RuntimeError("Only fp32, half & bf16 supported at the moment")
    require_same_type(operands[0], bias)
    left, right = window - 1 if window else UNLIMITED, UNLIMITED if mask == _NO_MASK else 0
    problem = _problem(map(_by_head, operands), scale)
    return problem._replace(bias=bias, left=left, right=right, from_end=mask == _CAUSAL_FROM_END)


def _read_as(dtype: torch.dtype, operand: Tensor) -> Tensor:
    """A card's kernel takes the key and the value to have the query's type, unchecked. Past their end we read NaNs."""
    if operand.dtype == dtype:
        return operand
    warnings.warn(f"vgpu: attention reads a {operand.dtype} tensor's bytes as {dtype}, as a card does", stacklevel=1)
    span = 1 + sum((size - 1) * stride for size, stride in zip(operand.shape, operand.stride(), strict=True))
    own = operand.as_strided([span], [1]).view(torch.uint8)[: span * dtype.itemsize]
    read = own.new_full([span * dtype.itemsize], 0xFF)
    read[: len(own)] = own
    return read.view(dtype).as_strided(operand.shape, operand.stride())


def _no_random_state() -> tuple[Tensor, Tensor]:
    """A card leaves the unused seed and offset on the CPU."""
    return torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.int64)


@on_device("_efficient_attention_forward")
def efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int | None,
    most_keys: int | None,
    dropout: float,
    mask: int,
    with_totals: bool = False,
    *,
    scale: float | None = None,
    seqlen_k: Tensor | None = None,
    window_size: int | None = None,
) -> Results:
    key, value = _read_as(query.dtype, key), _read_as(query.dtype, value)
    problem = _efficient_problem((query, key, value), bias, scale, mask, window_size)
    problem = problem._replace(query_starts=query_starts, key_starts=key_starts, key_counts=seqlen_k)
    shape = _weights_shape(problem, most_queries, most_keys or key.shape[1])
    seed, offset = _random_state(problem, dropout, shape.numel()) if dropout else _no_random_state()
    result = query.new_empty((*query.shape[:3], value.shape[3]))
    padded = -(-shape[2] // _WARP) * _WARP
    totals = query.new_empty((*shape[:2], padded if with_totals else 0), dtype=torch.float32)
    problem = _with_dropout(problem, dropout, shape, seed, offset)
    attend(*problem, total_of_none=0, result=_by_head(result), totals=totals if with_totals else None)
    return result, totals, seed, offset, *shape[2:]


@on_device("_efficient_attention_backward")
def efficient_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    result: Tensor,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    totals: Tensor,
    dropout: float,
    seed: Tensor,
    offset: Tensor,
    mask: int,
    for_bias: bool,
    *,
    scale: float | None = None,
    num_splits_key: int | None = None,
    window_size: int | None = None,
    shared_storage_dqdkdv: bool = False,
) -> Results:
    problem = _efficient_problem((query, key, value), bias, scale, mask, window_size)
    problem = problem._replace(query_starts=query_starts, key_starts=key_starts)
    problem = _with_dropout(problem, dropout, _weights_shape(problem, most_queries, most_keys), seed, offset)
    if shared_storage_dqdkdv:
        targets = list(query.new_empty(*query.shape[:2], 3, *query.shape[2:]).unbind(2))
    else:
        targets = [each.new_empty(each.shape) for each in (query, key, value)]
    of_bias = None
    if for_bias and bias is not None:
        of_bias = bias.new_zeros(*bias.shape[:3], -(-bias.shape[3] // 16) * 16)[..., : bias.shape[3]]
    _gradients(problem, _by_head(gradient), _by_head(result), totals, list(map(_by_head, targets)), of_bias)
    return *targets, of_bias


def _cudnn_view(tensor: Tensor) -> Tensor:
    return tensor if tensor.dim() == 4 else _by_head(tensor)


def _cudnn_totals(totals: Tensor, query: Tensor) -> Tensor:
    return totals[None] if totals.dim() == 2 else _cudnn_view(totals.view(*query.shape[:-1], 1))[..., 0]


def _cudnn_problem(operands: tuple[Tensor, ...], bias: Tensor | None, scale: float | None, causal: bool) -> Problem:
    if operands[0].dtype not in NARROW:
        raise RuntimeError("cuDNN attention only supports float16 and bfloat16")
    problem = _problem(map(_cudnn_view, operands), scale)
    if bias is not None:
        bias = (bias[:, None] if bias.dim() == 3 else bias).expand(_weights_shape(problem, None, None))
    return problem._replace(bias=bias, right=0 if causal else UNLIMITED)


def _empty_in_order(model: Tensor, features: int) -> Tensor:
    """With its axes in the same order in memory."""
    if features == model.shape[-1]:
        return torch.empty_like(model)
    order = sorted(range(model.dim()), key=lambda axis: -(model.stride(axis) or math.inf))
    return torch.empty_permuted((*model.shape[:-1], features), order, dtype=model.dtype, device=model.device)


@on_device("_cudnn_attention_forward")
def cudnn(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    with_totals: bool,
    dropout: float = 0.0,
    causal: bool = False,
    with_weights: bool = False,
    *,
    scale: float | None = None,
    seqused_k: Tensor | None = None,
    block_table: Tensor | None = None,
) -> Results:
    key, value = (each if block_table is None else _by_head(each) for each in (key, value))
    problem = _cudnn_problem((query, key, value), bias, scale, causal)
    problem = problem._replace(
        query_starts=query_starts, key_starts=key_starts, key_counts=seqused_k, pages=block_table
    )
    shape = _weights_shape(problem, most_queries, most_keys)
    seed, offset = _random_state(problem, dropout, shape.numel())
    result = _empty_in_order(query, value.shape[-1])
    by_head = query.dim() == 3 and torch.__version__ >= "2.14"  # as flash attention has them
    totals = query.new_empty(problem.query.shape[1:3] if by_head else (*query.shape[:-1], 1), dtype=torch.float32)
    problem = _with_dropout(problem, dropout, shape, seed, offset)
    attend(*problem, total_of_none=-math.inf, result=_cudnn_view(result), totals=_cudnn_totals(totals, query))
    return result, totals if with_totals else None, query_starts, key_starts, *shape[2:], seed, offset, None


@on_device("_cudnn_attention_backward")
def cudnn_backward(
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    totals: Tensor,
    seed: Tensor,
    offset: Tensor,
    bias: Tensor | None,
    query_starts: Tensor | None,
    key_starts: Tensor | None,
    most_queries: int,
    most_keys: int,
    dropout: float,
    causal: bool,
    *,
    scale: float | None = None,
) -> Results:
    problem = _cudnn_problem((query, key, value), bias, scale, causal)
    problem = problem._replace(query_starts=query_starts, key_starts=key_starts)
    problem = _with_dropout(problem, dropout, _weights_shape(problem, most_queries, most_keys), seed, offset)
    targets = [torch.empty_like(each) for each in (query, key, value)]
    totals = _cudnn_totals(totals, query)
    _gradients(problem, _cudnn_view(gradient), _cudnn_view(result), totals, list(map(_cudnn_view, targets)))
    return tuple(targets)
