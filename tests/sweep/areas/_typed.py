"""Operands of every cudaDataType, side by side in one allocation so that a case makes few calls."""

import functools

import ml_dtypes
import numpy as np

from sweep.calling import TO_DEVICE, TO_HOST, made, must, rng, runtime
from sweep.results import near

_REAL = {
    "32F": (0, "f4"), "64F": (1, "f8"), "16F": (2, "f2"), "16BF": (14, ml_dtypes.bfloat16), "8I": (3, "i1"),
    "8U": (8, "u1"), "16I": (20, "i2"), "32I": (10, "i4"), "32U": (12, "u4"), "64I": (24, "i8"),
    "E4M3": (28, ml_dtypes.float8_e4m3fn), "E5M2": (29, ml_dtypes.float8_e5m2), "E2M1": (33, "u1"),
    "-1": (-1, "f8"), "99": (99, "f8"),
}  # fmt: skip
_COMPLEX = {
    "C32F": (4, "f4"), "C64F": (5, "f8"), "C16F": (6, "f2"), "C16BF": (15, ml_dtypes.bfloat16), "C8I": (7, "i1"),
    "C32I": (11, "i4"),
}  # fmt: skip
TYPES = {name: number for name, (number, _) in (_REAL | _COMPLEX).items()}
COMPUTE = {
    "32F": 68, "32F_PEDANTIC": 69, "32F_FAST_16F": 74, "32F_FAST_16BF": 75, "32F_FAST_TF32": 77, "32F_16BFX9": 78,
    "16F": 64, "16F_PEDANTIC": 65, "64F": 70, "64F_PEDANTIC": 71, "64F_FIXEDPOINT": 79, "32I": 72, "32I_PEDANTIC": 73,
}  # fmt: skip
_ROUNDING = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 5e-5, "float64": 1e-11}
_ALIGNMENT, _ROOM = 256, 16 << 20


def typed(kind, values):
    """A flat array, in which a complex number is two elements."""
    values = np.asarray(values, complex).ravel()
    parts = values.view("f8") if kind in _COMPLEX else values.real
    with np.errstate(invalid="ignore"):
        return parts.astype((_REAL | _COMPLEX)[kind][1])


def drawn(kind, count):
    """Numbers that the type holds exactly, none of them 0. Wide types get enough bits for ties to be rare."""
    steps = 256 if kind[-3:] in ("32F", "64F") else 2
    sizes = rng.integers(steps // 2, 2 * steps, (2, count)) / (1 if kind[-1] in "IU" else steps)
    real, imaginary = sizes * rng.choice([1] if kind[-1] == "U" else [-1, 1], (2, count))
    return real + 1j * imaginary


def shown(values):
    if isinstance(values, int) or values.dtype.kind in "iu":
        return values
    return near(values.astype("f8"), _ROUNDING.get(values.dtype.name, 0))


@functools.cache
def _allocation():
    return made(runtime.cudaMalloc, _ROOM)


class Memory:
    """`place` each operand, `upload` them, make the call, and `download` them."""

    def __init__(self):
        self._bytes = bytearray(_ALIGNMENT)
        self._places = {}

    def place(self, name, array, misaligned_by=0):
        self._bytes += bytes(misaligned_by)
        self._places[name] = array.dtype, array.size, len(self._bytes)
        self._bytes += array.tobytes()
        self._bytes += bytes(_ALIGNMENT + -len(self._bytes) % _ALIGNMENT)
        return _allocation() + self._places[name][2]

    def upload(self):
        must(runtime.cudaMemcpy(_allocation(), np.frombuffer(self._bytes, "u1"), len(self._bytes), TO_DEVICE))

    def download(self, names):
        """After a fault it gives the status instead."""
        if status := runtime.cudaMemcpy(np.frombuffer(self._bytes, "u1"), _allocation(), len(self._bytes), TO_HOST):
            return [status]
        return [np.frombuffer(self._bytes, *self._places[name]) for name in names]
