"""How a generator's 32-bit words become numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values


class Distribution(NamedTuple):
    """Makes `outputs` numbers from each row of `words` words."""

    words: int
    outputs: int
    make: Callable[[Values], Values]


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


def normal(uniform: Distribution, mean: float, deviation: float, logarithmic: bool) -> Distribution:
    """Box and Muller's pairs."""

    def make(words: Values) -> Values:
        radius, turn = uniform.make(words).astype("f8").T
        pairs = np.sqrt(-2 * np.log(radius)) * np.array([np.sin(2 * np.pi * turn), np.cos(2 * np.pi * turn)])
        return np.exp(mean + deviation * pairs.T) if logarithmic else mean + deviation * pairs.T

    return Distribution(2 * uniform.words, 2, make)
