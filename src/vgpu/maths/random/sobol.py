"""Sobol's quasi-random sequences, with Joe and Kuo's direction numbers as SciPy has them."""

from __future__ import annotations

import functools

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random.distributions import Transform

MOST_DIMENSIONS = 20000


@functools.lru_cache(maxsize=4)
def direction_vectors(dimensions: int, bits: int) -> Values:
    """A row of `bits` numbers for each dimension."""
    from scipy.stats import qmc

    # SciPy's public methods give only doubles, and skip ahead one point at a time.
    vectors: Values = vars(qmc.Sobol(dimensions, scramble=False, bits=bits))["_sv"]
    return vectors


def fill(make: Transform, dimensions: int, bits: int, first: int, target: Values) -> None:
    """All of one dimension's numbers come before the next one's. The points are in the order of the Gray code."""
    vectors = direction_vectors(dimensions, bits)
    places = np.arange(len(target) // dimensions, dtype=vectors.dtype) + vectors.dtype.type(first % 2**bits)
    codes = places ^ places >> 1
    words: Values = np.zeros((dimensions, len(places)), vectors.dtype)
    for bit in range(int(codes.max(initial=0)).bit_length()):
        words ^= vectors[:, [bit]] * (codes >> bit & 1)
    target[...] = make(words.reshape(-1))
