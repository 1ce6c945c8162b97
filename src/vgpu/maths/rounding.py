"""Matrix products that lose precision as tensor cores do."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

import numpy as np

from vgpu.maths.elements import Values, widened

Multiply = Callable[[Values, Values], Values]
TENSOR_CORE_STEP = 16  # so many products of halves are added before their sum is rounded
SCALED_BLOCK = 128  # so many products of 8-bit floats share their scales
_TILE = 256  # a side of the part of a result that stays in the processor's cache
_TF32_BITS, _HALF_A_TF32_STEP = np.uint32(0xFFFFE000), np.uint32(0x1000)
_FP8_SUM_BITS = np.uint32(0xFFFFFC00)


def as_tf32(values: Values) -> Values:
    """A copy of floats or complex floats as tensor cores take them: rounded to 10 bits of fraction, ties to even."""
    if values.dtype.kind == "c":
        rounded = np.empty_like(values)
        rounded.real, rounded.imag = as_tf32(values.real), as_tf32(values.imag)
        return rounded
    bits = values.view(np.uint32)
    nearest = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000
    return np.where(np.isnan(values), values, nearest.view(np.float32))


def cut_to_tf32(values: Values) -> Values:
    return np.where(np.isnan(values), values, (values.view("u4") & _TF32_BITS).view("f4"))


def as_tf32_ties_away(values: Values) -> Values:
    return np.where(np.isnan(values), values, cut_to_tf32((values.view("u4") + _HALF_A_TF32_STEP).view("f4")))


def round_to_half(sums: Values) -> None:
    """Gives what a cast to halves and back would, six times as fast: adding a large number drops the low bits."""
    large = (sums.view("u4") & np.uint32(0x7F800000)).view("f4")
    np.clip(large, 2.0**-14, 2.0**15, out=large)
    large *= 1.5 * 2**13
    sums += large
    sums -= large
    sums *= 2.0**112  # overflows where a half does
    sums *= 2.0**-112


def cut_to_fp8_sums(sums: Values) -> None:
    sums.view("u4")[...] &= _FP8_SUM_BITS


def in_tf32(a: Values, b: Values) -> Values:
    return as_tf32(a) @ as_tf32(b)


def in_halves(a: Values, b: Values) -> Values:
    return widened(a.astype("f2")) @ widened(b.astype("f2"))


def in_steps(step: int, shorten: Callable[[Values], None], a: Values, b: Values) -> Values:
    """Adds `step` products at a time to sums that `shorten` takes bits from."""
    a, b = widened(a), widened(b)
    *batch, m, k = a.shape
    result = np.empty((*batch, m, b.shape[-1]), "f4")
    for row, column in itertools.product(range(0, m, _TILE), range(0, b.shape[-1], _TILE)):
        left, right = a[..., row : row + _TILE, :], b[..., column : column + _TILE]
        sums = np.zeros((*left.shape[:-1], right.shape[-1]), "f4")
        for start in range(0, k, step):
            sums += left[..., start : start + step] @ right[..., start : start + step, :]
            shorten(sums)
        result[..., row : row + _TILE, column : column + _TILE] = sums
    return result


def in_parts(length: int, multiply: Multiply, a: Values, b: Values) -> Values:
    """Splits each sum, and adds the parts as floats."""
    parts = (slice(start, start + length) for start in range(0, a.shape[-1], length))
    return functools.reduce(np.add, (multiply(a[..., part], b[..., part, :]) for part in parts))


def in_scaled_blocks(multiply: Multiply, a_scales: Values, b_scales: Values, a: Values, b: Values) -> Values:
    """Each block along k has a scale for each row of A, and one for each column of B."""
    result = np.zeros((*a.shape[:-1], b.shape[-1]), "f4")
    for block, start in enumerate(range(0, a.shape[-1], SCALED_BLOCK)):
        part = slice(start, start + SCALED_BLOCK)
        result += np.outer(a_scales[:, block], b_scales[:, block]) * multiply(a[..., part], b[..., part, :])
    return result
