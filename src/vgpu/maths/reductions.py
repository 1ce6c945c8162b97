"""Elementwise reductions of several arrays, with the arithmetic of NCCL's kernels."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from vgpu.maths.elements import Dtype, Values, assign

# A NaN loses against any number in max and min.
OPERATORS = {"sum": np.add, "product": np.multiply, "max": np.fmax, "min": np.fmin, "average": np.add}


def is_fp8(dtype: Dtype) -> bool:
    return dtype.itemsize == 1 and dtype.kind not in "iu"


def _apply(function: np.ufunc, left: Values, right: Values) -> Values:
    """Integers wrap. 8-bit floats are computed as halves, and saturate after each step."""
    if not is_fp8(left.dtype):
        return function(left, right)
    result = np.empty_like(left)
    assign(result, function(left.astype("f2"), right.astype("f2")))
    return result


def scaled(part: Values, factor: Values) -> Values:
    return _apply(np.multiply, part, factor)


def reduced(parts: Sequence[Values], how: str) -> Values:
    dtype = parts[0].dtype
    if how == "average" and dtype.kind not in "iu":
        parts = [scaled(part, np.array(1 / len(parts)).astype(dtype)) for part in parts]
    total = functools.reduce(functools.partial(_apply, OPERATORS[how]), parts)
    if how == "average" and dtype.kind in "iu":
        return (total - np.fmod(total, len(parts))) // len(parts)  # towards zero, as in C
    return total
