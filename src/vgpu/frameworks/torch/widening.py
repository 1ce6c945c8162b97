"""Computes an operator in a wider type than that of its operands, and rounds the results once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from .card_types import FP8, INTEGERS, NARROW, UNSIGNED
from .declaring import Kernel

_WIDER = {
    **dict.fromkeys(NARROW | FP8, torch.float32),
    **dict.fromkeys(INTEGERS, torch.float64),
    **dict.fromkeys(UNSIGNED, torch.int64),
    torch.bool: torch.uint8,
    torch.complex32: torch.complex64,
}
_HALVES = {torch.float16: torch.float32, torch.complex32: torch.complex64}  # an operator may turn one into the other
_INDICES = {"index", "indices"}


def _converted(value: object, types: Mapping[torch.dtype, torch.dtype]) -> object:
    if isinstance(value, Tensor):
        return value.to(types.get(value.dtype, value.dtype))
    if isinstance(value, tuple):
        return tuple(_converted(each, types) for each in value)
    return types.get(value, value) if isinstance(value, torch.dtype) else value


def widened(
    schema: torch.FunctionSchema,
    kernel: Kernel,
    dtype: torch.dtype,
    args: Sequence[object],
    kwargs: Mapping[str, object],
) -> object:
    wider = _HALVES if dtype in _HALVES else {dtype: _WIDER[dtype]}
    names = [argument.name for argument in schema.arguments[: len(args)]]
    given = {**dict(zip(names, args, strict=True)), **kwargs}
    wide = {name: value if name in _INDICES else _converted(value, wider) for name, value in given.items()}
    results = kernel(*(wide[name] for name in names), **{name: wide[name] for name in kwargs})
    for argument in schema.arguments:
        if argument.is_write and wide[argument.name] is not given[argument.name]:
            deliver(wide[argument.name], given[argument.name])
    return _converted(results, {to: source for source, to in wider.items()})


def deliver(result: Tensor, target: Tensor) -> Tensor:
    if target.layout not in (torch.strided, torch.sparse_coo):
        target.resize_as_sparse_(result)
    elif not (target.is_sparse or target.is_nested) and target.shape != result.shape:
        target.resize_(result.shape)
    return target.copy_(result)
