"""The ways in which cuRAND's host API makes a Poisson number from a uniform one."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values


def _probabilities(rate: float) -> tuple[int, Values]:
    """The first count whose probability is not 0 as a double, and the probabilities from there to the last such."""
    from scipy.special import gammaln

    reach = 40 * math.sqrt(rate) + 600
    counts = np.arange(int(max(rate - reach, 0)), int(rate + reach))
    probabilities = np.exp(counts * math.log(rate) - rate - gammaln(counts + 1))
    return int(counts[probabilities > 0][0]), probabilities[probabilities > 0]


class Histogram(NamedTuple):
    """Walker's alias table, as Marsaglia squares it. Each count from `first` on has an equal part of (0, 1].

    A uniform number in a part gives that count if it is below the part's division, and otherwise the part's alias.
    """

    first: int
    divisions: Values
    aliases: Values


@functools.lru_cache(maxsize=16)
def histogram(rate: float) -> Histogram:
    """Goes round the parts that are short of an equal share, and fills each from the last that has too much."""
    first, probabilities = _probabilities(rate)
    length = len(probabilities)
    left, share = probabilities.tolist(), 1 / length
    divisions, aliases = np.arange(1, length + 1) * share, np.arange(length, dtype=np.uint32)
    donors = [part for part in range(length) if left[part] > share]
    while donors and min(left) < share:
        for part in range(length):
            if donors and left[part] < share:
                divisions[part], aliases[part] = part * share + left[part], donors[-1]
                left[donors[-1]] -= share - left[part]
                left[part] = share
                if left[donors[-1]] <= share:
                    donors.pop()
    return Histogram(first, divisions, aliases)


def by_histogram(rate: float, units: Values) -> Values:
    first, divisions, aliases = histogram(rate)
    parts = np.minimum(units * len(aliases), len(aliases) - 1).astype(np.uint32)
    return first + np.where(units < divisions[parts], parts, aliases[parts])


def by_inversion(rate: float, units: Values) -> Values:
    first, probabilities = _probabilities(rate)
    return first + np.searchsorted(probabilities.cumsum()[:-1], units)


def from_normal(rate: float, normals: Values) -> Values:
    return (math.sqrt(rate) * normals.astype("f8") + rate + 0.5).astype(np.uint32)
