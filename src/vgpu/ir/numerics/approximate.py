"""Transcendental functions of a float, as short polynomials that run on all lanes at once.

Each is at least as accurate as a GPU's special function unit, but not equal to it bit for bit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from vgpu.ir.attributes import Rounding
from vgpu.ir.numerics.floats import copy_sign, smallest_normal
from vgpu.ir.ops import FROUND
from vgpu.ir.values import F32, U32, Value, select

TURNS_PER_RADIAN = 1 / math.tau
# Interpolants at Chebyshev points, lowest power first.
_EXP2 = (
    0.693147182,
    0.240226507,
    0.0555035695,
    0.00961808302,
    0.00133908633,
    0.000154531634,
)  # (2^x - 1) / x, |x| <= 1/2
_LOG2 = (
    1.44269502,
    -0.721347332,
    0.480898529,
    -0.360696554,
    0.288552552,
    -0.239608124,
    0.204857647,
    -0.191388384,
    0.184760332,
    -0.107497893,
)
_SINE = (6.28318548, -41.3416824, 81.602478, -76.5811691, 39.7598267)  # sin(2 pi x) / x in powers of x^2, |x| <= 1/4
_ROUNDING_BIAS = 1.5 * 2**23  # adding it leaves the nearest whole number in the low bits
_ROOT_OF_HALF = 0x3F3504F3


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.fma(x, coefficient)
    return total


def exp2_normal(x: Value, nan: int = 0x7FC00000) -> Value:
    """2^x, or 0 where that is subnormal."""
    limited = select(x < 128, x, 128.0)
    shifted = limited + _ROUNDING_BIAS
    fraction = limited - (shifted - _ROUNDING_BIAS)
    scaled = _polynomial(fraction, (1, *_EXP2)).unsigned + (shifted.unsigned << 23)
    return select(x >= -126, scaled, select(x.is_nan(), x.constant(nan, U32), 0)).view(F32)


def exp2(x: Value) -> Value:
    tiny = x < -126
    root = exp2_normal(select(tiny, x * 0.5, x))
    return select(tiny, root * root, root)


def log2(x: Value) -> Value:
    """`_LOG2` is log2(1 + f) / f, for 1 + f between the roots of a half and of two."""
    tiny = x < smallest_normal(F32)
    bits = select(tiny, x * 2.0**24, x).signed
    exponent = (bits - _ROOT_OF_HALF) >> 23
    fraction = (bits - (exponent << 23)).view(F32) - 1
    result = _polynomial(fraction, _LOG2).fma(fraction, select(tiny, exponent - 24, exponent).to(F32))
    otherwise = select(x.eq(0), -math.inf, select(x > 0, x, math.nan))
    return select((x > 0) & (x < math.inf), result, otherwise)


def _sine_near_zero(turns: Value) -> Value:
    return _polynomial(turns * turns, _SINE) * turns


def sine_of_turns(turns: Value) -> Value:
    size = abs(turns)
    offset = size - size.apply(FROUND, attr=Rounding.NEAREST)
    folded = select(abs(offset) > 0.25, copy_sign(offset.like(0.5), offset) - offset, offset)
    return _sine_near_zero(folded) ^ (turns & (1 << 31))


def cosine_of_turns(turns: Value) -> Value:
    return _sine_near_zero(0.25 - abs(turns - turns.apply(FROUND, attr=Rounding.NEAREST)))


def tanh(x: Value) -> Value:
    size = abs(x)
    far = 1 - 2 / (exp2_normal(size * (2 / math.log(2))) + 1)
    near = size * _polynomial(size * size, (1, -1 / 3, 2 / 15, -17 / 315))
    return copy_sign(select(size < 0.25, near, far), x)
