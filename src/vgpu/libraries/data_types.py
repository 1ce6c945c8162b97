"""The element types that the libraries name by a letter or a number."""

from __future__ import annotations

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike

from vgpu.maths.elements import COMPLEX_BYTES, Dtype

PRECISIONS: dict[str, Dtype] = {
    letter: np.dtype(name) for letter, name in {"H": "f2", "S": "f4", "D": "f8", "C": "c8", "Z": "c16"}.items()
}
_BY_NUMBER: dict[int, DTypeLike] = {
    0: "f4", 1: "f8", 2: "f2", 3: "i1", 4: "c8", 5: "c16", 7: COMPLEX_BYTES, 10: "i4", 14: ml_dtypes.bfloat16,
    28: ml_dtypes.float8_e4m3fn, 29: ml_dtypes.float8_e5m2,
}  # fmt: skip
DATA_TYPES = {number: np.dtype(name) for number, name in _BY_NUMBER.items()}  # by cudaDataType, or hipDataType


def dtype_of(number: int) -> Dtype:
    return DATA_TYPES[number]
