"""Unique values. The CPU gives their inverse and counts in some cases where they were not asked for."""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaring import on_host
from .aliases import Results

aten = torch.ops.aten


def _as_asked(results: tuple[Tensor, Tensor, Tensor], with_inverse: bool, with_counts: bool) -> Results:
    values, inverse, counts = results
    return values, inverse if with_inverse else inverse.new_empty(0), counts if with_counts else counts.new_empty(0)


@on_host("unique_dim")
def along(
    values: Tensor, axis: int, sort: bool = True, with_inverse: bool = False, with_counts: bool = False
) -> Results:
    return _as_asked(aten.unique_dim(values, axis, sort, with_inverse, with_counts), with_inverse, with_counts)


@on_host("unique_consecutive")
def consecutive(
    values: Tensor, with_inverse: bool = False, with_counts: bool = False, axis: int | None = None
) -> Results:
    return _as_asked(aten.unique_consecutive(values, with_inverse, with_counts, axis), with_inverse, with_counts)


@on_host("_unique2")
def flat(values: Tensor, sort: bool = True, with_inverse: bool = False, with_counts: bool = False) -> Results:
    """A card's kernel for bools always counts, and makes no inverse unless it is asked for."""
    if values.dtype != torch.bool or not values.numel():
        return aten._unique2(values, sort, with_inverse, with_counts)
    found, inverse, counts = aten._unique2(values, sort, with_inverse, True)
    return found, inverse if with_inverse else None, counts
