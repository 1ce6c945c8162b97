"""How a generator's words become uniform and normal numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values

WORD = 0xFFFFFFFF
Transform = Callable[[Values], Values]


class Distribution(NamedTuple):
    """Makes a row of `outputs` numbers from each row of `words` words."""

    words: int
    outputs: int
    make: Transform

    def then(self, transform: Transform) -> Distribution:
        return self._replace(make=lambda words: transform(self.make(words)))


def unit_floats(words: Values) -> Values:
    """In (0, 1]."""
    return words.astype("f4") * np.float32(2**-32) + np.float32(2**-33)


def _unit_doubles(words: Values) -> Values:
    wide = words.astype(np.uint64)
    return (wide[:, 0::2] ^ wide[:, 1::2] << 21) * 2.0**-53 + 2.0**-54


# By the type of the output. Words that take every value, and MRG32k3a's, which run from 1 to just under 2**32.
OF_FULL_WORDS = {
    "u4": Distribution(1, 1, lambda words: words),
    "f4": Distribution(1, 1, unit_floats),
    "f8": Distribution(2, 1, _unit_doubles),
}
OF_RESIDUES = {
    "u4": Distribution(1, 1, lambda words: words * 1.000000048662),
    **dict.fromkeys(("f4", "f8"), Distribution(1, 1, lambda words: words * 2.3283065498378288e-10)),
}


def box_muller(uniform: Distribution) -> Distribution:
    """Pairs of standard normal numbers, as precise as the uniform ones."""

    def make(words: Values) -> Values:
        first, second = uniform.make(words).T
        angle = second * (2 * np.pi)
        pairs: Values = np.sqrt(-2 * np.log(first)) * np.array([np.sin(angle), np.cos(angle)])
        return pairs.T

    return Distribution(2 * uniform.words, 2, make)


def uniform_of_each(dtype: str, words: Values) -> Values:
    """A number from each word of 32 or 64 bits. Whole numbers stay as they are."""
    if dtype == "f4":
        return unit_floats(words >> 8 * words.itemsize - 32)
    if dtype == "f8":
        return (words >> 11) * 2.0**-53 + 2.0**-54 if words.itemsize == 8 else (words + 1.0) * 2.0**-32
    return words


def normal_of_each(dtype: str, words: Values) -> Values:
    """Standard normal numbers by the inverse of the distribution function, which keeps points evenly spread."""
    from scipy.special import ndtri

    bits = 53 if (dtype, words.itemsize) == ("f8", 8) else 32
    kept = words >> 8 * words.itemsize - bits
    upper = kept > 2 ** (bits - 1)
    tail = ndtri((np.where(upper, 2**bits - 1 - kept, kept) + 0.5) * 2.0**-bits)
    return np.where(upper, -tail, tail)
