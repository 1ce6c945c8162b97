"""Vectors in native code give what NumPy gives."""

from __future__ import annotations

import numpy as np

from vgpu.compiler.jit import shared_jit
from vgpu.native.functions import NativeFunction, native
from vgpu.native.types import Ptr
from vgpu.native.vectors import Doubles, Floats, Ints, any_lane, larger, transpose, where


@native
def work(numbers: Ptr[Ints], reals: Ptr[Floats], offset: int) -> int:
    whole, real = numbers[0], reals[0]
    numbers[0] = where(real < 0.0, larger(whole, Ints(3)), (offset - whole << 2) + Ints(real * 2))
    reals[0] = Floats(Doubles(whole) * 0.5 + Doubles(real))
    transpose(numbers.address, numbers.address, rows=2, columns=8, bits=32)
    return any_lane(whole == offset)


def test_operators_conversions_and_shuffles():
    whole, real = np.arange(-8, 8, dtype=np.int32), np.linspace(5, -5, 16, dtype=np.float32)
    call = shared_jit().callable(NativeFunction.of(work), 3)
    for offset in (7, 8):
        numbers, reals = whole.copy(), real.copy()
        assert call(numbers.ctypes.data, reals.ctypes.data, offset) == (offset in whole)
        expected = np.where(real < 0, np.maximum(whole, 3), (offset - whole << 2) + (real * 2).astype(np.int32))
        assert numbers.tolist() == expected.reshape(2, 8).T.ravel().tolist()
        assert reals.tolist() == (whole * 0.5 + real).astype(np.float32).tolist()
