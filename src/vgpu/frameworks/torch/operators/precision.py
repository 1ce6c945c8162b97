"""How a card rounds: narrow floats are computed as floats and rounded once, and tensor cores take floats as TF32."""

from __future__ import annotations

import functools
import os
from typing import TypeVar

import torch
from torch import Tensor

from ..card_types import NARROW

Optionally = TypeVar("Optionally", bound=Tensor | None)
_AMPERE = (8, 0)
_SIGN_AND_EXPONENT = -(1 << 23)
_DROPPED = 1 << 13  # TF32 has 13 bits fewer
_HALF_A_STEP = 2.0**-11
_HUGE = 2.0**100


def sum_type(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in NARROW else dtype


def wide(tensor: Optionally) -> Optionally:
    return tensor.float() if tensor is not None and tensor.dtype in NARROW else tensor


@functools.cache
def capability() -> tuple[int, int]:
    return torch.cuda.get_device_capability(0)


def tf32_override() -> str | None:
    return os.environ.get("NVIDIA_TF32_OVERRIDE")


def has_tf32() -> bool:
    return capability() >= _AMPERE and tf32_override() != "0"


def _powers(values: Tensor) -> Tensor:
    return values.resolve_neg().view(torch.int32).bitwise_and(_SIGN_AND_EXPONENT).view(torch.float32)


def as_tf32_ties_away(values: Tensor) -> Tensor:
    """Adds half a step as floats, since integers would carry out of a NaN, and cuts the rest off."""
    rounded = _powers(values)
    torch.add(values, rounded, alpha=_HALF_A_STEP, out=rounded).view(torch.int32).bitwise_and_(-_DROPPED)
    return rounded


def as_tf32(values: Tensor) -> Tensor:
    """Ties go to even. Adding a large power of two drops the low bits, and leaves infinities and NaNs as they are."""
    if values.is_complex():
        return torch.view_as_complex(as_tf32(torch.view_as_real(values.resolve_conj())).contiguous())
    powers = _powers(values).clamp_(-_HUGE, _HUGE)
    return values.add(powers, alpha=_DROPPED).sub_(powers, alpha=_DROPPED)
