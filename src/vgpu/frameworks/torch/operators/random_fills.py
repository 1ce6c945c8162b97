"""Operators that fill a tensor from one distribution.

PyTorch checks the parameters alike on every device, so its CPU kernel is first called on a tensor with no elements.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import torch

from .. import drawing
from ..drawing import FLOATS, INTEGERS, random_operator, require_type, type_name
from ..views import CPU

_ALL = (*FLOATS, *INTEGERS, torch.bool)
_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)
_LOWEST = -(2**63)
_EXPONENTIAL_OF_COMPLEMENT = torch.__version__ >= "2.16"


def _nothing_like(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty(0, dtype=tensor.dtype, device=CPU)


def _require_type(kernel: str, target: torch.Tensor, types: Sequence[torch.dtype] = FLOATS) -> None:
    if target.numel():  # or else the kernel is not reached
        require_type(kernel, target, types)


def _launches(flat: torch.Tensor) -> Iterator[torch.Tensor]:
    """A kernel indexes with 32 bits, so PyTorch halves a tensor until its parts fit."""
    if (len(flat) - 1) * flat.element_size() < 2**31 - 1:
        yield flat
    else:
        yield from _launches(flat[: len(flat) // 2])
        yield from _launches(flat[len(flat) // 2 :])


def fill(
    name: str, target: torch.Tensor, generator: torch.Generator | None, *parameters: float, wide: bool | None = None
) -> torch.Tensor:
    """A `wide` number takes two words. Doubles are wide unless that is said."""
    if not target.numel():
        return target
    per_block = 2 if (target.dtype == torch.float64 if wide is None else wide) else 4
    dense = target if drawing.is_dense(target) else torch.empty_like(target)
    launches = list(_launches(drawing.in_memory_order(dense)))
    if len(launches) > 1:
        drawing.reserve(generator, drawing.words_for(dense, per_block))  # and not used
    for part in launches:
        drawing.fill(name, drawing.reserve(generator, drawing.words_for(part, per_block)), part, *parameters)
    return target if dense is target else target.copy_(dense)


def _parts_of(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


@random_operator("uniform_")
def uniform(
    target: torch.Tensor, low: float = 0, high: float = 1, *, generator: torch.Generator | None = None
) -> torch.Tensor:
    _nothing_like(_parts_of(target)).uniform_(low, high)
    fill("uniform", _parts_of(target), generator, low, high)
    return target


@random_operator("normal_")
def normal(
    target: torch.Tensor, mean: float = 0, std: float = 1, *, generator: torch.Generator | None = None
) -> torch.Tensor:
    _nothing_like(target).normal_(mean, std)
    _require_type("normal_kernel_cuda", _parts_of(target))
    fill("normal", _parts_of(target), generator, mean, std / math.sqrt(2) if target.is_complex() else std)
    return target


@random_operator("log_normal_")
def log_normal(
    target: torch.Tensor, mean: float = 1, std: float = 2, *, generator: torch.Generator | None = None
) -> torch.Tensor:
    _nothing_like(target).log_normal_(mean, std)
    _require_type("log_normal_cuda", target)
    return fill("log_normal", target, generator, mean, std)


@random_operator("exponential_")
def exponential(target: torch.Tensor, rate: float = 1, *, generator: torch.Generator | None = None) -> torch.Tensor:
    _nothing_like(target).exponential_(rate)
    if target.numel() and not target.is_floating_point():
        raise RuntimeError(
            "Exponential distribution is a continuous probability distribution. "
            f"dtype must be a floating point but you specified {type_name(target)}"
        )
    _require_type("exponential_cuda", target)
    of_complement = _EXPONENTIAL_OF_COMPLEMENT and target.dtype != torch.float64
    return fill("exponential_of_complement" if of_complement else "exponential", target, generator, rate)


@random_operator("cauchy_")
def cauchy(
    target: torch.Tensor, median: float = 0, sigma: float = 1, *, generator: torch.Generator | None = None
) -> torch.Tensor:
    _nothing_like(target).cauchy_(median, sigma)
    _require_type("cauchy_cuda", target)
    return fill("cauchy", target, generator, median, sigma)


@random_operator("geometric_")
def geometric(target: torch.Tensor, p: float, *, generator: torch.Generator | None = None) -> torch.Tensor:
    _nothing_like(target).geometric_(p)
    _require_type("geometric_cuda", target, FLOATS + INTEGERS)
    return fill("geometric", target, generator, p)


@random_operator("bernoulli_.float")
def bernoulli(target: torch.Tensor, p: float = 0.5, *, generator: torch.Generator | None = None) -> torch.Tensor:
    _nothing_like(target).bernoulli_(p)
    _require_type("bernoulli_scalar_cuda_", target, _ALL)
    return fill("bernoulli", target, generator, p)


def _digits(dtype: torch.dtype) -> int:
    return 1 - int(math.log2(torch.finfo(dtype).eps))


def _highest(dtype: torch.dtype) -> int:
    """For floats, the last of the unbroken run of integers."""
    if dtype.is_floating_point:
        return 1 << _digits(dtype)
    return 1 if dtype == torch.bool else min(int(torch.iinfo(dtype).max), 2**63 - 1)


def _moved_inward(bound: int, inward: int, dtype: torch.dtype) -> int:
    """Where the integer next to a bound would round to outside the range, the bound moves by a step of the type."""
    inside = bound + inward
    rounded = int(torch.tensor(inside, device=CPU).to(dtype))
    if rounded < bound if inward > 0 else rounded >= bound:
        return rounded + inward * (1 << abs(inside).bit_length() - _digits(dtype))
    return bound


@random_operator("random_")
def integers(target: torch.Tensor, *, generator: torch.Generator | None = None) -> torch.Tensor:
    _require_type("random_kernel_cuda", target, _ALL)
    wide = target.element_size() == 8
    return fill("integers", target, generator, 0, _highest(target.dtype) + 1, wide, wide=wide)


@random_operator("random_.to")
def integers_below(target: torch.Tensor, end: int, *, generator: torch.Generator | None = None) -> torch.Tensor:
    return integers_between(target, 0, end, generator=generator)


@random_operator("random_.from")
def integers_between(
    target: torch.Tensor, low: int, end: int | None, *, generator: torch.Generator | None = None
) -> torch.Tensor:
    _nothing_like(target).random_(low, end)
    if low == _LOWEST and end is None:
        _require_type("random_full_64_bits_range_kernel_cuda", target, (*INTEGERS, *FLOATS[:2], torch.bfloat16))
        if target.dtype in INTEGERS[1:]:
            raise RuntimeError("random_full_64_bits_range_kernel_cuda handles only int64, double, float and bfloat16")
        return fill("integers", target, generator, 0, 0, True, wide=True)
    _require_type("random_from_to_kernel_cuda", target, _ALL + _UNSIGNED)
    if target.is_floating_point():
        low = _moved_inward(low, 1, target.dtype)
        end = end if end is None else _moved_inward(end, -1, target.dtype)
    count = (_highest(target.dtype) + 1 if end is None else end) - low
    wide = count >= 2**28
    return fill("integers", target, generator, low, count, wide, wide=wide)
