"""How precisely a card convolves. It picks one of many kernels; these rules follow what an H200 picked."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgpu.libraries.blas.rounding import round_to_half
from vgpu.maths.elements import Values

_TF32_BITS, _HALF_A_TF32_STEP = np.uint32(0xFFFFE000), np.uint32(0x1000)


def cut_to_tf32(values: Values) -> Values:
    return np.where(np.isnan(values), values, (values.view("u4") & _TF32_BITS).view("f4"))


def as_tf32_ties_away(values: Values) -> Values:
    return np.where(np.isnan(values), values, cut_to_tf32((values.view("u4") + _HALF_A_TF32_STEP).view("f4")))


class Rounding(NamedTuple):
    """`of_inputs` gives an input as the multipliers take it.

    A sum is rounded to a half after every `half_step` products, if that is not 0. With `split`, each matrix product has
    such a sum of its own.
    """

    of_inputs: Callable[[Values], Values] = np.asarray
    half_step: int = 0
    split: bool = False

    def add_product(self, total: Values, left: Values, right: Values) -> None:
        if not self.half_step:
            total += (left @ right).reshape(total.shape)
            return
        sums = np.zeros(total.shape, total.dtype) if self.split else total.copy()
        for start in range(0, left.shape[-1], self.half_step):
            terms = slice(start, start + self.half_step)
            sums += (left[..., terms] @ right[..., terms, :]).reshape(total.shape)
            round_to_half(sums)
        total[...] = total + sums if self.split else sums
