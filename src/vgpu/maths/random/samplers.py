"""PyTorch's distributions that have parameters for each element, drawn as its CUDA kernels draw them.

Each function takes where the threads' streams start, the array to fill, and the arrays of parameters. Parameters
on which a card would draw without end give NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import ml_dtypes
import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random.distributions import OF_FULL_WORDS, WORD, box_muller, unit_floats
from vgpu.maths.random.fills import working_type
from vgpu.maths.random.philox import BATCH, Start, Threads, blocks, fill_by_turns, fill_in_sequence

# Draws once for each of the given indices, and gives the numbers and which of them are accepted.
Attempt = Callable[[Values], tuple[Values, Values]]


class BadParameter(ValueError):
    """The kernel fails an assertion."""


def _until_accepted(attempt: Attempt, who: Values, target: Values) -> None:
    while len(who):
        values, accepted = attempt(who)
        target[who[accepted]] = values[accepted]
        who = who[~accepted]


def _thread_for_each(start: Start, count: int) -> Iterator[tuple[Threads, slice]]:
    for first in range(0, count, 8 * BATCH):
        end = min(first + 8 * BATCH, count)
        yield Threads(start, np.arange(first, end)), slice(first, end)


def _units(threads: Threads, who: Values) -> Values:
    return unit_floats(threads.words(who)[:, 0])


def bernoulli(start: Start, target: Values, probabilities: Values) -> None:
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise BadParameter("a probability of bernoulli is not between 0 and 1")
    units = np.empty(len(target), "f4")
    fill_by_turns(OF_FULL_WORDS["f4"], start, len(target), 4, units)
    target[:] = units <= probabilities


def gamma(start: Start, target: Values, shapes: Values) -> None:
    """Never less than the smallest normal number."""
    for threads, part in _thread_for_each(start, len(target)):
        target[part] = np.maximum(_gamma(threads, shapes[part]), ml_dtypes.finfo(target.dtype).smallest_normal)


def _gamma(threads: Threads, shapes: Values) -> Values:
    """Marsaglia and Tsang's method. A shape below 1 is raised by 1, and its number scaled down."""
    working = working_type(shapes.dtype)
    small = np.flatnonzero(shapes < 1)
    scales = np.ones(len(shapes), working)
    scales[small] = (1 - _units(threads, small).astype(working)) ** (1 / shapes[small].astype(working))
    d = (shapes.astype(working) + (shapes < 1)).astype(shapes.dtype).astype(working) - np.float32(1 / 3)
    c = 1 / np.sqrt(9 * d)
    spares = np.full(len(shapes), np.nan, working)  # the second of a pair of normal numbers, until it is used

    def attempt(who: Values) -> tuple[Values, Values]:
        x = spares[who]
        spares[who] = np.nan
        fresh = np.isnan(x)
        x[fresh], spares[who[fresh]] = box_muller(OF_FULL_WORDS["f4"]).make(threads.words(who[fresh], 2)).T
        y = 1 + c[who] * x
        u, v = np.full_like(y, np.nan), y * y * y
        u[y > 0] = 1 - _units(threads, who[y > 0]).astype(working)
        squeezed = u < 1 - 0.0331 * (x * x) ** 2
        return scales[who] * d[who] * v, squeezed | (np.log(u) < 0.5 * x * x + d[who] * (1 - v + np.log(v)))

    values = np.where(shapes == 0, 0, np.nan).astype(working)
    _until_accepted(attempt, np.flatnonzero((d > 0) & (shapes != 0)), values)
    return values


def poisson(start: Start, target: Values, rates: Values) -> None:
    """As `curand_poisson` does, by one of three methods."""
    if not (rates >= 0).all():
        raise BadParameter("invalid Poisson rate, expected rate to be non-negative")
    for threads, part in _thread_for_each(start, len(target)):
        exact = rates[part].astype("f8")
        counts = np.empty(len(exact), np.uint32)
        _poisson_by_products(threads, exact.astype("f4"), np.flatnonzero(exact < 64), counts)
        _poisson_by_rejection(threads, exact.astype("f4"), np.flatnonzero((exact >= 64) & (exact <= 4000)), counts)
        large = np.flatnonzero(exact > 4000)
        normal = box_muller(OF_FULL_WORDS["f8"]).make(threads.words(large, 4))[:, 0]
        counts[large] = np.fmin(np.sqrt(exact[large]) * normal + exact[large] + 0.5, WORD)
        target[part] = counts.astype(working_type(target.dtype))


def _poisson_by_products(threads: Threads, rates: Values, who: Values, counts: Values) -> None:
    """Knuth's method."""
    products, drawn = np.exp(rates), np.zeros_like(counts)

    def attempt(who: Values) -> tuple[Values, Values]:
        products[who] *= _units(threads, who)
        drawn[who] += 1
        return drawn[who] - 1, products[who] <= 1

    _until_accepted(attempt, who, counts)


def _poisson_by_rejection(threads: Threads, rates: Values, who: Values, counts: Values) -> None:
    """Proposes from the square of a logistic curve, which cuRAND fits to the distribution function."""
    steepness = 1.4324803507554091 / np.sqrt(rates - 0.12400979329415655) + 0.00025361074907033
    shift = 0.21096734870196546 / np.sqrt(rates - 1.9738116408999942) + 0.9420173407788753

    def attempt(who: Values) -> tuple[Values, Values]:
        from scipy.special import gammaln

        rate, a, b = rates[who], steepness[who], shift[who]
        k = np.floor(rate - (b + np.log(1 / np.sqrt(_units(threads, who)) - 1)) / a)
        below, above = (1 / (1 + np.exp(a * (rate - edge) - b)) ** 2 for edge in (k, k + 1))
        envelope = (above - below) * 1.3
        probability = np.exp((k.astype("f8") * np.log(rate) - rate).astype("f4") - gammaln(k + 1))
        return k, (_units(threads, who) * envelope < probability) & (envelope >= 1e-20)

    _until_accepted(attempt, who, counts)


def binomial(start: Start, target: Values, counts: Values, probabilities: Values) -> None:
    """A block of 128 threads takes 1,024 elements, so a thread draws for 8 in turn."""
    for first in range(0, len(target), 64 * BATCH):
        places = np.arange(first, min(first + 64 * BATCH, len(target)))
        turns = [places[places // 128 % 8 == turn] for turn in range(8)]
        threads = Threads(start, np.arange(len(turns[0])) + first // 8)
        for turn in turns:
            target[turn] = _binomial(threads, counts[turn], probabilities[turn])


def _binomial(threads: Threads, counts: Values, probabilities: Values) -> Values:
    """Counts the rarer of the two outcomes."""
    working = working_type(counts.dtype)
    failures = probabilities > 0.5
    p = np.where(failures, 1 - probabilities, probabilities).astype(counts.dtype)
    certain = (counts <= 0) | (p <= 0)
    drawn = ~certain & np.isfinite(counts * p)
    many = counts * p >= 10

    def uniform(who: Values) -> Values:
        return (threads.words(who)[:, 0] & 0xFFFFFF).astype(working) * 2.0**-24

    rare = np.where(certain, 0, np.nan).astype(working)
    _until_accepted(_binomial_by_waiting(uniform, counts, p), np.flatnonzero(drawn & ~many), rare)
    _until_accepted(_binomial_by_rejection(uniform, counts, p), np.flatnonzero(drawn & many), rare)
    return np.where(failures & ~(counts <= 0), counts.astype(working) - rare, rare)


def _binomial_by_waiting(uniform: Callable[[Values], Values], counts: Values, p: Values) -> Attempt:
    """Adds up the waits between successes until they pass the count of trials."""
    working = working_type(counts.dtype)
    failure = np.log1p(-p.astype(working))
    waited, successes = np.zeros((2, len(counts)), working)

    def attempt(who: Values) -> tuple[Values, Values]:
        waited[who] += np.ceil(np.log(uniform(who)) / failure[who])
        successes[who] += 1
        return successes[who] - 1, waited[who] > counts[who]

    return attempt


def _binomial_by_rejection(uniform: Callable[[Values], Values], counts: Values, probabilities: Values) -> Attempt:
    """Hörmann's transformed rejection with a squeeze. Products of the parameters are rounded to their type."""
    working, one = working_type(counts.dtype), counts.dtype.type(1)

    def attempt(who: Values) -> tuple[Values, Values]:
        from scipy.special import gammaln

        n, p = counts[who], probabilities[who]
        mean, variance, odds, mode = np.array([n * p, n * p * (one - p), p / (one - p), (n + one) * p], working)
        deviation = np.sqrt(variance)
        b = 1.15 + 2.53 * deviation
        a = -0.0873 + 0.0248 * b + 0.01 * p.astype(working)
        u, v = uniform(who) - 0.5, uniform(who)
        margin = 0.5 - abs(u)
        k = np.floor((2 * a / margin + b) * u + (mean + 0.5)).astype(counts.dtype).astype("f8")
        n, mode = n.astype("f8"), np.floor(mode).astype("f8")
        height = np.log(v * (2.83 + 5.1 / b) * deviation / (a / margin**2 + b))
        choices = gammaln(mode + 1) + gammaln(n - mode + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        squeezed = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        return k, (k >= 0) & (k <= n) & (squeezed | (height <= choices + (k - mode) * np.log(odds)))

    return attempt


def permutation(start: Start, target: Values, keys: Values) -> None:
    """The order that sorts the keys. Where some are equal, the thread of the first one's place shuffles them."""
    target[:] = np.argsort(keys, kind="stable")
    _, firsts, lengths = np.unique(keys[target], return_index=True, return_counts=True)
    for first, length in zip(firsts[lengths > 1], lengths[lengths > 1], strict=True):
        words = start.numbers(OF_FULL_WORDS["u4"], np.array([first]))
        for last in reversed(range(1, length)):
            pair = first + np.array([last, next(words)[0] % (last + 1)])
            target[pair] = target[pair[::-1]]


def multinomial(start: Start, target: Values, weights: Values) -> None:
    """With replacement. A row of the target has the categories drawn for a row of weights, each by its own thread."""
    rows, samples = target.shape
    weights = weights.astype(working_type(weights.dtype))
    totals = weights.sum(axis=1, keepdims=True)
    if (weights < 0).any() or not ((totals > 0) & np.isfinite(totals)).all():
        raise BadParameter("multinomial's probabilities must be finite, not negative, and not all 0")
    bounds = (weights / totals).cumsum(axis=1, dtype="f8").astype(weights.dtype)
    last_possible = np.maximum.accumulate((weights > 0) * np.arange(weights.shape[1]), axis=1)
    for first in range(0, target.size, 8 * BATCH):
        row, sample = np.divmod(np.arange(first, min(first + 8 * BATCH, rows * samples)), samples)
        turn, line = np.divmod(row, 65535)  # a grid has no more lines of blocks, and a block has 128 threads
        words = blocks(start.seed, line * -(-samples // 128) * 128 + sample, turn + start.offset // 4)
        units = unit_floats(words[0])
        passed = np.zeros_like(row)  # how many of the row's bounds, all but its last, lie below the number
        for bit in reversed(range(weights.shape[1].bit_length())):
            further = np.minimum(passed + (1 << bit), weights.shape[1] - 1)
            passed = np.where(bounds[row, further - 1] < units, further, passed)
        target[row, sample] = last_possible[row, passed]


def sequence(start: Start, target: Values) -> None:
    """Numbers in (0, 1], all from the first thread's stream, as memory-efficient attention draws them."""
    fill_in_sequence(OF_FULL_WORDS["f4"], start, target)


def position(start: Start, target: Values) -> None:
    """Draws nothing, but keeps the seed and the offset for a later draw."""
    target.view(np.uint64)[:] = start


SAMPLERS: dict[str, Callable[..., None]] = {
    each.__name__: each for each in (bernoulli, gamma, poisson, binomial, permutation, multinomial, sequence, position)
}
