"""What all fused attention kernels compute, as two operators of vgpu's own.

An operand's axes are batch, head, position and feature. Sequences of different lengths lie end to end in a batch of 1.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from ..bridging import Bridged

_MOST_SCORES = 1 << 22  # at once, so that memory does not grow with the square of the length
UNLIMITED = -1
_on_cpu = torch._scaled_dot_product_flash_attention_for_cpu


class Problem(NamedTuple):
    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    left: int = UNLIMITED  # so many keys before its own does a query see
    right: int = UNLIMITED
    from_end: bool = False  # the last query's own key is the last, and not the first's the first
    bias: Tensor | None = None
    query_starts: Tensor | None = None
    key_starts: Tensor | None = None
    key_counts: Tensor | None = None
    pages: Tensor | None = None  # for each sequence, the batch entries of `key` and `value` that it is made of
    dropout: float = 0.0
    kept: Tensor | None = None  # by sequence, head, query and key


class _Sequence(NamedTuple):
    entries: slice  # of the tensors that have one for each sequence
    queries: slice
    keys: slice


def _sequences(problem: Problem) -> Iterator[_Sequence]:
    if problem.query_starts is None:
        yield _Sequence(slice(None), slice(0, problem.query.shape[2]), slice(0, problem.key.shape[2]))
        return
    queries = problem.query_starts.tolist()
    keys = [0] * len(queries) if problem.key_starts is None else problem.key_starts.tolist()
    for index in range(len(queries) - 1):
        count = keys[index + 1] - keys[index] if problem.key_counts is None else int(problem.key_counts[index])
        first, room = (keys[index], problem.key.shape[2])
        if problem.pages is not None:
            first, room = 0, room * problem.pages.shape[1]
        fits = (
            0 <= queries[index] <= queries[index + 1] <= problem.query.shape[2] and 0 <= first <= first + count <= room
        )
        if not fits:
            raise RuntimeError(f"attention: sequence {index} does not lie within the query and the key")
        yield _Sequence(slice(index, index + 1), slice(*queries[index : index + 2]), slice(first, first + count))


def _for_each_head(problem: Problem, sequence: _Sequence, shared: Tensor) -> Tensor:
    """The sequence's keys or values, as floats."""
    if problem.pages is not None:
        used = problem.pages[sequence.entries][0, : -(-sequence.keys.stop // shared.shape[2])]
        shared = shared[used].transpose(0, 1).flatten(1, 2)[None]
    return shared[:, :, sequence.keys].float().repeat_interleave(problem.query.shape[1] // shared.shape[1], 1)


class _Block(NamedTuple):
    """Some queries of a sequence."""

    within: slice  # the sequence
    rows: slice
    query: Tensor
    scores: Tensor
    kept: Tensor | None


def _blocks(problem: Problem, sequence: _Sequence, key: Tensor) -> Iterator[_Block]:
    first, length, keys = sequence.queries.start, sequence.queries.stop - sequence.queries.start, key.shape[2]
    step = max(1, _MOST_SCORES // max(1, key.shape[:3].numel()))
    for start in range(0, length, step):
        within = slice(start, min(start + step, length))
        rows = slice(first + within.start, first + within.stop)
        query = problem.query[:, :, rows].float()
        scores = (query @ key.mT).mul_(problem.scale)
        if problem.bias is not None:
            scores += problem.bias[:, :, rows, sequence.keys]
        own = torch.arange(within.start, within.stop)[:, None] + (keys - length if problem.from_end else 0)
        if problem.left >= 0:
            scores.masked_fill_(torch.arange(keys) < own - problem.left, -torch.inf)
        if problem.right >= 0:
            scores.masked_fill_(torch.arange(keys) > own + problem.right, -torch.inf)
        kept = None if problem.kept is None else problem.kept[sequence.entries, :, within, :keys]
        yield _Block(within, rows, query, scores, kept)


def _totals_of(totals: Tensor, sequence: _Sequence, block: _Block) -> Tensor:
    """They may lie end to end like the queries, or have an entry for each sequence."""
    return (totals[:, :, block.rows] if len(totals) == 1 else totals[sequence.entries, :, block.within])[..., None]


def _as_factor(values: Tensor, problem: Problem) -> Tensor:
    """Tensor cores take the weights in the operands' type."""
    return values.to(problem.query.dtype).float()


def _dropped(values: Tensor, problem: Problem, block: _Block) -> Tensor:
    if block.kept is None:
        return values
    return values * block.kept * (1 / (1 - problem.dropout) if problem.dropout < 1 else 0)


def _suits_cpu_kernel(problem: Problem) -> bool:
    """The commonest problems, in which every query sees a key and nothing is rounded."""
    query, key, value = problem[:3]
    if any(each is not None for each in (problem.bias, problem.query_starts, problem.pages, problem.kept)):
        return False
    is_whole = problem.right == UNLIMITED
    is_causal = problem.right == 0 and not problem.from_end
    fits = query.shape[:2] == key.shape[:2] and key.shape == value.shape and query.numel() > 0 and key.numel() > 0
    is_plain = all(each.dtype == torch.float32 and each.stride(-1) == 1 for each in (query, key, value))
    return is_plain and fits and problem.left == UNLIMITED and (is_whole or is_causal)


def _forward(*operands: object, total_of_none: float, result: Tensor, totals: Tensor | None) -> None:
    problem = Problem._make(operands)
    if totals is not None:
        totals.fill_(torch.inf)
    if _suits_cpu_kernel(problem):
        computed, sums = _on_cpu(*problem[:3], is_causal=problem.right == 0, scale=problem.scale)
        result.copy_(computed)
        if totals is not None:
            totals[:, :, : sums.shape[2]] = sums
        return
    result.zero_()
    for sequence in _sequences(problem):
        if sequence.keys.start == sequence.keys.stop:
            continue
        key, value = (_for_each_head(problem, sequence, each) for each in (problem.key, problem.value))
        for block in _blocks(problem, sequence, key):
            most = block.scores.amax(-1, keepdim=True)
            sees_none = most == -torch.inf
            weights = block.scores.sub_(most.masked_fill_(sees_none, 0)).exp_()
            total = weights.sum(-1, keepdim=True).masked_fill_(sees_none, 1)
            result[:, :, block.rows] = _as_factor(_dropped(weights, problem, block), problem) @ value / total
            if totals is not None:
                _totals_of(totals, sequence, block).copy_((most + total.log()).masked_fill_(sees_none, total_of_none))


def _backward(
    *operands: object,
    gradient: Tensor,
    result: Tensor,
    totals: Tensor,
    of_query: Tensor,
    of_key: Tensor,
    of_value: Tensor,
    of_bias: Tensor | None,
) -> None:
    """It trusts `result` and `totals` as a card does: ring attention passes those of a longer sequence."""
    problem = Problem._make(operands)
    for each in (of_query, of_key, of_value):
        each.zero_()
    for sequence in _sequences(problem):
        key, value = (_for_each_head(problem, sequence, each) for each in (problem.key, problem.value))
        key_sum, value_sum = torch.zeros_like(key), torch.zeros_like(value)
        for block in _blocks(problem, sequence, key):
            given = gradient[:, :, block.rows].float()
            hidden = block.scores == -torch.inf
            weights = block.scores.sub_(_totals_of(totals, sequence, block)).exp_().masked_fill_(hidden, 0)
            value_sum += _as_factor(_dropped(weights, problem, block), problem).mT @ given
            mean = (given * result[:, :, block.rows]).sum(-1, keepdim=True)
            of_scores = _as_factor(weights * (_dropped(given @ value.mT, problem, block) - mean), problem)
            of_query[:, :, block.rows] = of_scores @ key * problem.scale
            key_sum += of_scores.mT @ block.query * problem.scale
            if of_bias is not None:
                of_bias[:, :, block.rows, sequence.keys] = of_scores
        for target, total in ((of_key, key_sum), (of_value, value_sum)):
            target[:, :, sequence.keys] = total.unflatten(1, (target.shape[1], -1)).sum(2)


_PROBLEM = (
    "Tensor query, Tensor key, Tensor value, float scale, int left, int right, bool from_end, Tensor? bias, "
    "Tensor? query_starts, Tensor? key_starts, Tensor? key_counts, Tensor? pages, float dropout, Tensor? kept"
)
_library = torch.library.Library("vgpu", "FRAGMENT")
_library.define(f"attention({_PROBLEM}, *, float total_of_none, Tensor(a!) result, Tensor(b!)? totals) -> ()")
_library.define(
    f"attention_backward({_PROBLEM}, *, Tensor gradient, Tensor result, Tensor totals, "
    "Tensor(a!) of_query, Tensor(b!) of_key, Tensor(c!) of_value, Tensor(d!)? of_bias) -> ()"
)

# `totals` are the logarithms of the sums of each query's weights.
attend = Bridged("vgpu::attention", _forward)
attend_backward = Bridged("vgpu::attention_backward", _backward)
