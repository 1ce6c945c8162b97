"""Sobol's quasi-random sequences, with Joe and Kuo's direction numbers as SciPy has them."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random.distributions import unit_floats

MOST_DIMENSIONS = 20000


@functools.lru_cache(maxsize=4)
def direction_vectors(dimensions: int, bits: int) -> Values:
    """A row of `bits` numbers for each dimension."""
    from scipy.stats import qmc

    # SciPy's public methods give only doubles, and skip ahead one point at a time.
    vectors: Values = vars(qmc.Sobol(dimensions, scramble=False, bits=bits))["_sv"]
    return vectors


def fill(make: Callable[[Values], Values], dimensions: int, bits: int, first: int, target: Values) -> None:
    """All of one dimension's numbers come before the next one's. The points are in the order of the Gray code."""
    vectors = direction_vectors(dimensions, bits)
    places = np.arange(len(target) // dimensions, dtype=vectors.dtype) + vectors.dtype.type(first % 2**bits)
    codes = places ^ places >> 1
    words: Values = np.zeros((dimensions, len(places)), vectors.dtype)
    for bit in range(int(codes.max(initial=0)).bit_length()):
        words ^= vectors[:, [bit]] * (codes >> bit & 1)
    target[...] = make(words.reshape(-1))


def uniform(dtype: str, words: Values) -> Values:
    """Whole numbers stay as they are."""
    if dtype == "f4":
        return unit_floats(words >> 8 * words.itemsize - 32)
    if dtype == "f8":
        return (words >> 11) * 2.0**-53 + 2.0**-54 if words.itemsize == 8 else (words + 1.0) * 2.0**-32
    return words


def normal(dtype: str, mean: float, deviation: float, logarithmic: bool, words: Values) -> Values:
    """By the inverse of the distribution function, which keeps the points evenly spread."""
    from scipy.special import ndtri

    bits = 53 if (dtype, words.itemsize) == ("f8", 8) else 32
    kept = words >> 8 * words.itemsize - bits
    upper = kept > 2 ** (bits - 1)
    tail = ndtri((np.where(upper, 2**bits - 1 - kept, kept) + 0.5) * 2.0**-bits)
    values: Values = mean + deviation * np.where(upper, -tail, tail)
    return np.exp(values) if logarithmic else values
