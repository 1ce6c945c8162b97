"""Element types, and the conversions between them."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

Dtype = np.dtype[Any]
Values = np.ndarray[Any, Any]  # with no axes, a scalar

COMPLEX_BYTES = np.dtype([("real", "i1"), ("imaginary", "i1")])


def real_of(dtype: Dtype) -> Dtype:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def widened(values: Values) -> Values:
    """In a type that NumPy computes quickly in. Doubles hold any sum of products of 8-bit integers exactly."""
    if values.dtype.kind in "iu":
        return values.astype("f8")
    if values.dtype == COMPLEX_BYTES:
        return values["real"] + np.complex64(1j) * values["imaginary"]
    return values.astype("f4") if values.dtype.itemsize < 4 else values


def converted(values: Values, dtype: Dtype) -> Values:
    """As `assign` would store them. They are not copied if they have that type."""
    if values.dtype == dtype or dtype.kind == "b":
        return values.astype(dtype, copy=False)
    result = np.empty(values.shape, dtype)
    if dtype.kind in "iu":  # a float cannot hold the limits, and a NaN gives 0
        values = np.nan_to_num(values.astype("f8"))
    assign(result, values if values.dtype.kind == "f" else widened(values))
    return result


def assign(target: Values, values: Values | float) -> None:
    """Rounds to nearest. Integers and 8-bit floats saturate, as they do on a card."""
    if target.dtype.kind in "iu":
        limits = np.iinfo(target.dtype)
        values = np.clip(np.rint(values), limits.min, limits.max)
    elif target.dtype.itemsize == 1:
        largest = float(ml_dtypes.finfo(target.dtype).max)
        values = np.clip(values, -largest, largest)
    target[...] = values
