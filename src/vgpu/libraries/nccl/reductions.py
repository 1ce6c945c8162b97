"""NCCL's element types and operators, with the arithmetic that its kernels use."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Annotated, Any

import ml_dtypes
import numpy as np

from vgpu.maths.elements import Dtype, Values, assign
from vgpu.server.accepted import Choice

_TYPES = (
    *("i1", "u1", "i4", "u4", "i8", "u8", "f2", "f4", "f8"),
    *(ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2),
)
DTYPES = {number: np.dtype(name) for number, name in enumerate(_TYPES)}
DataType = Annotated[Dtype, Choice("data type", DTYPES)]

# A NaN loses against any number in max and min.
OPERATORS = {"sum": np.add, "product": np.multiply, "max": np.fmax, "min": np.fmin, "average": np.add}


def is_fp8(dtype: Dtype) -> bool:
    return dtype.itemsize == 1 and dtype.kind not in "iu"


def _apply(function: np.ufunc, left: Values, right: Any) -> Values:
    """Integers wrap. 8-bit floats are computed as halves, and saturate after each step."""
    if not is_fp8(left.dtype):
        return function(left, right)
    result = np.empty_like(left)
    assign(result, function(left.astype("f2"), right.astype("f2")))
    return result


def scaled(part: Values, factor: Any) -> Values:
    return _apply(np.multiply, part, factor)


def reduced(parts: Sequence[Values], how: str) -> Values:
    dtype = parts[0].dtype
    if how == "average" and dtype.kind not in "iu":
        parts = [scaled(part, np.array(1 / len(parts)).astype(dtype)) for part in parts]
    total = functools.reduce(functools.partial(_apply, OPERATORS[how]), parts)
    if how == "average" and dtype.kind in "iu":
        return (total - np.fmod(total, len(parts))) // len(parts)  # towards zero, as in C
    return total
