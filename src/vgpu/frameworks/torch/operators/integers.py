"""Where C++ leaves integers undefined, a card and the CPU disagree: floats out of range, and division by zero."""

from __future__ import annotations

import functools

import torch
from torch import Tensor

from ..card_types import INTEGERS
from ..declaring import on_host
from ..signatures import overload

_copy = torch.ops.aten.copy_.default._op
_CONVERTED_AS = {
    **dict.fromkeys((torch.int8, torch.int16, torch.int32), torch.int32),
    **dict.fromkeys((torch.uint8, torch.int64), torch.int64),
    **dict.fromkeys((torch.uint16, torch.uint32), torch.uint32),
}


def convert(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor:
    """A card saturates, in 32 or 64 bits, and then drops the high bits."""
    through = _CONVERTED_AS.get(target.dtype)
    if through is None or not source.is_floating_point() or source.itemsize == 1 or not source.numel():
        return _copy(target, source)
    limits, (least, most) = torch.iinfo(through), source.aminmax()
    if limits.min <= least.item() and most.item() <= limits.max:
        return _copy(target, source)
    exact = source.double()
    saturated = exact.nan_to_num().clamp(limits.min, 2.0**63 - 1024).long().clamp_(max=limits.max)
    saturated.masked_fill_(exact >= limits.max, limits.max)
    if through == torch.int64 or source.dtype == torch.float64:
        saturated.masked_fill_(exact.isnan(), -(1 << limits.bits - 1))
    return _copy(target, saturated)


def _divide(
    operator: torch._ops.OpOverload, floors: bool, left: Tensor | float, right: Tensor | float, /, **options: object
) -> Tensor:
    """Quotients and remainders by zero have all bits set, where the CPU raises an error."""
    if torch.result_type(left, right) not in INTEGERS:
        return operator._op(left, right, **options)
    zeros = torch.as_tensor(right) == 0
    if options.get("rounding_mode", "") is None or not zeros.any():
        return operator._op(left, right, **options)
    dividends = torch.as_tensor(left).long()
    ones = torch.full_like(dividends, -1)
    if torch.result_type(left, right) == torch.int64:  # a card divides in 32 bits if it can
        ones.masked_fill_(dividends >> 32 == 0, 0xFFFFFFFF)
    if floors or options.get("rounding_mode") == "floor":
        ones.masked_fill_(dividends < 0, -2)
    result = operator._op(left, right + zeros if isinstance(right, Tensor) else 1, **options)
    return result.copy_(torch.where(zeros, ones, result))


for _name in ("floor_divide", "floor_divide_.Tensor", "floor_divide.out"):
    on_host(_name)(functools.partial(_divide, overload(_name), True))
for _name in (
    *("div.Tensor_mode", "div_.Tensor_mode", "div.out_mode", "remainder.Scalar_Tensor"),
    *(
        "remainder.Tensor",
        "remainder_.Tensor",
        "remainder.Tensor_out",
        "fmod.Tensor",
        "fmod_.Tensor",
        "fmod.Tensor_out",
    ),
):
    on_host(_name)(functools.partial(_divide, overload(_name), False))
