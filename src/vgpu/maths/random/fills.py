"""PyTorch's distributions whose parameters are the same for all elements, with the roundings of its CUDA kernels.

Each function takes the type of the elements and the parameters. All types but doubles are drawn as floats.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from vgpu.maths.elements import Dtype, Values
from vgpu.maths.random.distributions import OF_FULL_WORDS, Distribution, box_muller


def working_type(dtype: Dtype) -> Dtype:
    return np.dtype("f8" if dtype == "f8" else "f4")


def _fused(values: Values, factor: float, addend: float) -> Values:
    """A multiplication and an addition in the values' type, with no rounding to it in between."""
    factor, addend = np.array([factor, addend], values.dtype).tolist()
    if (factor, addend) == (1, 0):
        return values
    wider = np.longdouble if values.dtype == "f8" else np.float64
    return (values.astype(wider) * factor + addend).astype(values.dtype)


def unit(dtype: Dtype) -> Distribution:
    """In (0, 1]."""
    return OF_FULL_WORDS[working_type(dtype).str[1:]]


def uniform(dtype: Dtype, low: float, high: float) -> Distribution:
    """In [low, high). What would be `high` becomes `low`."""
    low, high = np.array([low, high], working_type(dtype)).astype(dtype)

    def transform(units: Values) -> Values:
        values = _fused(units, float(high - low), float(low)).astype(dtype)
        values[values == high] = low
        return values

    return unit(dtype).then(transform)


def normal(dtype: Dtype, mean: float, deviation: float) -> Distribution:
    return box_muller(unit(dtype)).then(lambda values: _fused(values, deviation, mean))


def log_normal(dtype: Dtype, mean: float, deviation: float) -> Distribution:
    return normal(dtype, mean, deviation).then(np.exp)


def exponential(dtype: Dtype, rate: float) -> Distribution:
    """Never 0."""
    working = working_type(dtype)
    least = np.finfo(working).eps / 2
    return unit(dtype).then(lambda units: np.maximum(-np.log(units), least) * (1 / working.type(rate)))


def exponential_of_complement(dtype: Dtype, rate: float) -> Distribution:
    """Newer releases draw floats so, from 1 - u. Small numbers then keep all 32 bits of their word."""
    least = 2**-24 if dtype == "f2" else 0

    def make(words: Values) -> Values:
        standard = -np.log1p((words + 0.5) * -(2.0**-32)).astype("f4")
        scaled: Values = np.maximum(standard, least) * (1 / np.float32(rate))
        return scaled

    return Distribution(1, 1, make)


def cauchy(dtype: Dtype, median: float, scale: float) -> Distribution:
    margin = 0 if dtype == "f8" else 2**-23  # which keeps a float's tangent finite
    return unit(dtype).then(lambda units: _fused(np.tan(np.pi * (units.clip(margin, 1 - margin) - 0.5)), scale, median))


def geometric(dtype: Dtype, probability: float) -> Distribution:
    failure = np.log1p(-working_type(dtype).type(probability))
    trials = unit(dtype).then(lambda units: np.ceil(np.log(units) / failure))
    if dtype.kind not in "iu":
        return trials
    # The conversion saturates at 32 or 64 bits, and narrower types keep the low bits.
    most = 2**63 - 1 if dtype.itemsize == 8 else 2**31 - 1
    return trials.then(lambda values: np.where(values < most, values.astype("i8"), most))


def bernoulli(dtype: Dtype, probability: float) -> Distribution:
    return unit(dtype).then(lambda units: units < probability)


def dropout(dtype: Dtype, keep: float, half_blocks: bool) -> Distribution:
    """Which elements are kept. With `half_blocks`, the last two words of each block go unused."""
    kept = OF_FULL_WORDS["f4"].then(lambda units: units < np.float64(keep))
    return Distribution(4, 2, lambda words: kept.make(words[:, :2])) if half_blocks else kept


def slope(dtype: Dtype, low: float, high: float) -> Distribution:
    """Of a randomised leaky ReLU, which rounds the unit number to the elements' type first."""
    working = working_type(dtype)
    return unit(dtype).then(lambda units: _fused(units.astype(dtype).astype("f8"), high - low, low).astype(working))


def integers(dtype: Dtype, low: int, count: int, wide: bool) -> Distribution:
    """`count` integers from `low` on, where 0 stands for 2**64. A `wide` number is made from two words."""

    def make(words: Values) -> Values:
        numbers = words[:, :1].astype(np.uint64) << 32 | words[:, 1:] if wide else words
        if count:
            numbers = numbers - numbers // count * count  # NumPy divides much faster than it takes remainders
        values = numbers.astype(np.int64) + low
        return values if dtype.kind in "biu" else values.astype(working_type(dtype))

    return Distribution(2 if wide else 1, 1, make)


_CONTINUOUS = uniform, normal, log_normal, exponential, exponential_of_complement, cauchy, slope
DISTRIBUTIONS: dict[str, Callable[..., Distribution]] = {
    each.__name__: each for each in (*_CONTINUOUS, geometric, bernoulli, dropout, integers)
}
