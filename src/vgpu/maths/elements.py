"""The element types that the libraries name by number."""

from __future__ import annotations

from typing import Any

import ml_dtypes
import numpy as np

Dtype = np.dtype[Any]
Values = np.ndarray[Any, Any]

PRECISIONS: dict[str, Dtype] = {
    letter: np.dtype(name) for letter, name in {"H": "f2", "S": "f4", "D": "f8", "C": "c8", "Z": "c16"}.items()
}
COMPLEX_BYTES = np.dtype([("real", "i1"), ("imaginary", "i1")])
_BY_NUMBER: dict[int, Any] = {
    0: "f4", 1: "f8", 2: "f2", 3: "i1", 4: "c8", 5: "c16", 7: COMPLEX_BYTES, 10: "i4", 14: ml_dtypes.bfloat16,
    28: ml_dtypes.float8_e4m3fn, 29: ml_dtypes.float8_e5m2,
}  # fmt: skip
DATA_TYPES = {number: np.dtype(name) for number, name in _BY_NUMBER.items()}  # by cudaDataType, or hipDataType


def dtype_of(number: int) -> Dtype:
    return DATA_TYPES[number]


def real_of(dtype: Dtype) -> Dtype:
    return np.dtype(f"f{dtype.itemsize // 2}") if dtype.kind == "c" else dtype


def widened(values: Values) -> Values:
    """In a type that NumPy computes quickly in. Doubles hold any sum of products of 8-bit integers exactly."""
    if values.dtype.kind in "iu":
        return values.astype("f8")
    if values.dtype == COMPLEX_BYTES:
        return values["real"] + np.complex64(1j) * values["imaginary"]
    return values.astype("f4") if values.dtype.itemsize < 4 else values


def assign(target: Values, values: Any) -> None:
    """Rounds to nearest. Integers and 8-bit floats saturate, as they do on a card."""
    if target.dtype.kind in "iu":
        limits = np.iinfo(target.dtype)
        values = np.clip(np.rint(values), limits.min, limits.max)
    elif target.dtype.itemsize == 1:
        largest = float(ml_dtypes.finfo(target.dtype).max)
        values = np.clip(values, -largest, largest)
    target[...] = values


def as_tf32(values: Values) -> Values:
    """A copy of floats or complex floats as tensor cores take them: rounded to 10 bits of fraction, ties to even."""
    if values.dtype.kind == "c":
        rounded = np.empty_like(values)
        rounded.real, rounded.imag = as_tf32(values.real), as_tf32(values.imag)
        return rounded
    bits = values.view(np.uint32)
    nearest = (bits + 0xFFF + (bits >> 13 & 1)) & 0xFFFFE000
    return np.where(np.isnan(values), values, nearest.view(np.float32))
