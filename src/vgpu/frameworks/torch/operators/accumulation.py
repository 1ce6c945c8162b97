"""Accumulating at indices. Whether each step is rounded decides if a long sum of narrow floats stops growing."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from ..adapting import no_kernel
from ..card_types import BOOL, COMPLEX, NARROW
from ..declaring import on_host

aten = torch.ops.aten


@on_host("_index_put_impl_")
def put_at(target: Tensor, indices: Sequence[Tensor | None], values: Tensor, adds: bool = False, *rest: bool) -> Tensor:
    """A card sorts the indices, and adds up each one's values as floats."""
    if adds and target.dtype == values.dtype and target.dtype in NARROW:
        return target.copy_(aten._index_put_impl_(target.float(), indices, values.float(), True, *rest))
    return aten._index_put_impl_.default._op(target, indices, values, adds, *rest)


def _rounds_each_step(target: Tensor, source: Tensor) -> bool:
    """As atomic additions do. The deterministic kernels sort instead."""
    is_narrow = target.dtype == source.dtype and target.dtype in NARROW
    return is_narrow and target.dim() == source.dim() > 0 and not torch.are_deterministic_algorithms_enabled()


@on_host("index_add_")
def add_slices_in_place(target: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    if _rounds_each_step(target, source) and -target.dim() <= axis < target.dim():
        # The CPU rounds each step too, but not along the first axis or the last.
        target, source, axis = target[None, ..., None], source[None, ..., None], axis % target.dim() + 1
    return target.index_add_(axis, index, source, alpha=alpha)


@on_host("index_add")
def add_slices(target: Tensor, axis: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    result = target.clone(memory_format=torch.contiguous_format)
    add_slices_in_place(result, axis, index, source, alpha=alpha)
    return result


@on_host("scatter_add")
def add_elements(target: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    result = target.scatter_add(axis, index, source)  # which checks the operands
    if _rounds_each_step(target, source) and index.numel():
        places = torch.arange(target.numel()).view(target.shape).gather(axis, index)
        terms = source[tuple(map(slice, index.shape))]
        result.copy_(target).view(-1).index_add_(0, places.flatten(), terms.flatten())
    return result


@on_host("scatter_add_")
def add_elements_in_place(target: Tensor, axis: int, index: Tensor, source: Tensor) -> Tensor:
    if _rounds_each_step(target, source):
        return target.copy_(add_elements(target, axis, index, source))
    return target.scatter_add_(axis, index, source)


@on_host("scatter_reduce.two", "scatter_reduce.two_out")
def reduce_elements(
    target: Tensor, axis: int, index: Tensor, source: Tensor, reduction: str, *, include_self: bool = True
) -> Tensor:
    if target.dtype in BOOL | COMPLEX and reduction != "sum" and index.numel():
        raise no_kernel("cuda_scatter_gather_base_kernel_func", target.dtype)
    return target.scatter_reduce(axis, index, source, reduction, include_self=include_self)


@on_host("scatter_reduce_.two")
def reduce_elements_in_place(
    target: Tensor, axis: int, index: Tensor, source: Tensor, reduction: str, *, include_self: bool = True
) -> Tensor:
    return target.copy_(reduce_elements(target, axis, index, source, reduction, include_self=include_self))
