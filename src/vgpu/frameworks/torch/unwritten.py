"""Finds which bytes of an operator's results come from memory that was never written.

The operator is computed on copies of its operands, several times, with other values in the unwritten bytes each time.
What changes depends on them. So this needs no rule for each operator, and flags nothing that an operator ignores.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from ctypes import c_char_p, c_uint32, c_uint64, c_void_p
from typing import NamedTuple

import torch

from .. import device
from .streams import check
from .views import CPU, host_view

_LARGEST_OPERAND = 1 << 28  # in bytes

_read_bits = device.entry("vgpuReadUnwritten", c_uint64, c_uint64, c_void_p)
_add_bits = device.entry("vgpuAddUnwritten", c_uint64, c_uint64, c_void_p, c_uint32)
_origin_of = device.entry("vgpuOriginOfUnwritten", c_char_p, c_uint64, c_void_p)
_report = device.entry("vgpuUnwrittenDecidedAnswer", c_char_p, c_uint32)

StandIn = Callable[[torch.Tensor], torch.Tensor]


class Outcome(NamedTuple):
    tensors: Sequence[torch.Tensor]  # those written and those made
    answer: object  # for an operator that gives the host a number


class Trace(NamedTuple):
    masks: Sequence[torch.Tensor] = ()  # for each tensor of the outcome, the bytes of its elements that are affected
    origin: int = 0


def _span(tensor: torch.Tensor) -> int:
    """In elements."""
    return 1 + sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride(), strict=True))


def _laid_out(span: torch.Tensor, model: torch.Tensor) -> torch.Tensor:
    """A row of bytes for each of the model's elements, from one for each element of its span."""
    size = model.element_size()
    return span.as_strided((*model.shape, size), (*(stride * size for stride in model.stride()), 1))


def _unwritten_in_span(tensor: torch.Tensor) -> torch.Tensor:
    bits = torch.empty(_span(tensor), tensor.element_size(), dtype=torch.uint8, device=CPU)
    check(_read_bits(tensor.data_ptr(), bits.numel(), bits.data_ptr()))
    return bits.bool()


def _filling(trial: int, tensor: torch.Tensor) -> torch.Tensor:
    """Zero, then NaN or -1, then a large float or 1. An integer may be an index or a size, so it stays small."""
    size, is_float = tensor.element_size(), tensor.is_floating_point() or tensor.is_complex()
    one = [0x47] * size if is_float else [1] + [0] * (size - 1)
    all_set = one if tensor.dtype is torch.bool else [0xFF] * size
    return torch.tensor(([0] * size, all_set, one)[trial], dtype=torch.uint8, device=CPU)


def _copy(bits: Callable[[torch.Tensor], torch.Tensor], trial: int | None, tensor: torch.Tensor) -> torch.Tensor:
    view = host_view(tensor)
    if not tensor.numel():
        return view.clone()
    span = torch.empty(_span(tensor), tensor.element_size(), dtype=torch.uint8, device=CPU)
    ctypes.memmove(span.data_ptr(), view.data_ptr(), span.numel())
    if trial is not None:
        span = torch.where(bits(tensor), _filling(trial, tensor), span)
    copy = span.view(-1).view(tensor.dtype).as_strided(tensor.shape, tensor.stride())
    torch._C._set_conj(copy, tensor.is_conj())
    torch._C._set_neg(copy, tensor.is_neg())
    return copy


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    dense = torch.empty(tensor.shape, dtype=tensor.dtype, device=CPU).copy_(tensor)
    return dense.view(-1).view(torch.uint8).view(*tensor.shape, tensor.element_size())


def _first_unwritten(tensor: torch.Tensor, span: torch.Tensor) -> int:
    """The address of a byte of one of its elements, or 0."""
    bits = _laid_out(span, tensor)
    if not bits.any():
        return 0
    index, address = int(bits.byte().argmax()), tensor.data_ptr()
    for length, stride in zip(reversed(bits.shape), reversed(bits.stride()), strict=True):
        index, position = divmod(index, length)
        address += position * stride
    return address


def trace(name: str, reads: Sequence[torch.Tensor], kept: set[int], compute: Callable[[StandIn], Outcome]) -> Trace:
    """`kept` has the identities of the operands whose values must stay as they are."""
    if any(_span(each) * each.element_size() > _LARGEST_OPERAND for each in reads):
        return Trace()
    known: dict[int, torch.Tensor] = {}

    def bits(tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in known:
            known[id(tensor)] = _unwritten_in_span(tensor) & (id(tensor) not in kept)
        return known[id(tensor)]

    address = next(filter(None, (_first_unwritten(each, bits(each)) for each in reads if each.numel())), 0)
    actual = _attempt(compute, functools.partial(_copy, bits, None)) if address else None
    if actual is None:
        return Trace()
    origin = c_uint32()
    check(_origin_of(name.encode(), address, ctypes.byref(origin)))
    expected = [_bytes_of(each) for each in actual.tensors]
    changed = [torch.zeros_like(each, dtype=torch.bool) for each in expected]
    outcomes = list(filter(None, (_attempt(compute, functools.partial(_copy, bits, trial)) for trial in range(3))))
    for outcome in outcomes:
        for mask, before, after in zip(changed, expected, map(_bytes_of, outcome.tensors), strict=False):
            mask |= before != after if before.shape == after.shape else True
    if any(repr(outcome.answer) != repr(actual.answer) for outcome in outcomes):
        check(_report(name.encode(), origin))
    return Trace(changed, origin.value)


def _attempt(compute: Callable[[StandIn], Outcome], stand_in: StandIn) -> Outcome | None:
    """None if the operator refuses these values, as it does an index that is out of range."""
    try:
        outcome = compute(stand_in)
    except (RuntimeError, IndexError, ValueError):
        return None
    return outcome if all(each.layout is torch.strided and not each.is_nested for each in outcome.tensors) else None


def mark(tensors: Sequence[torch.Tensor], traced: Trace) -> None:
    """Once the operator has been computed."""
    for tensor, mask in zip(tensors, traced.masks, strict=False):
        if mask.shape == (*tensor.shape, tensor.element_size()) and mask.any():
            span = torch.zeros(_span(tensor) * tensor.element_size(), dtype=torch.bool, device=CPU)
            _laid_out(span, tensor).copy_(mask)
            check(_add_bits(tensor.data_ptr(), span.numel(), span.data_ptr(), traced.origin))
