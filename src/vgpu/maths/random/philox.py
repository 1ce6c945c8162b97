"""Philox4x32-10, by Salmon and others, and the ways in which a kernel's threads draw from it.

A thread has a stream of its own, in blocks of four words. A block's counter is its position, then its stream.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random.distributions import WORD, Distribution

BATCH = 8192  # threads whose numbers are made together, few enough to stay in the processor's cache
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_STEPS = np.arange(10, dtype=np.uint64).reshape(10, 1, 1) * np.array([[0x9E3779B9], [0xBB67AE85]], np.uint64)


def blocks(seed: int, streams: Values | int, positions: Values | int, rounds: int = 10) -> Values:
    """A row for each of the four words, and a column for each stream and position."""
    counters: Values = np.empty((2, np.broadcast(streams, positions).size), np.uint64)
    counters[0], counters[1] = positions, streams
    # Words 0 and 2, and words 1 and 3. Only the low halves count.
    even, products = counters & WORD, counters
    odd: Values = counters >> 32
    for key in _KEY_STEPS[:rounds] + np.array([[seed & WORD], [seed >> 32]], np.uint64):
        np.multiply(even, _MULTIPLIERS, out=products)
        np.right_shift(products[::-1], 32, out=even)
        even ^= odd
        even ^= key
        even &= WORD
        odd, products = products[::-1], odd
    return np.array([even[0], odd[0], even[1], odd[1]], np.uint32)


class Start(NamedTuple):
    """Where every thread's stream starts. The offset counts words, and is a multiple of 4."""

    seed: int
    offset: int

    def numbers(self, distribution: Distribution, threads: Values) -> Iterator[Values]:
        """Every thread's first number, then every thread's second, without end."""
        for position in itertools.count(self.offset // 4):
            for words in blocks(self.seed, threads, position).reshape(-1, distribution.words, len(threads)):
                yield from distribution.make(words.T).T


def fill_by_turns(distribution: Distribution, start: Start, threads: int, run: int, target: Values) -> None:
    """The threads take turns, and each writes `run` neighbouring elements in its turn."""
    busy = min(threads, -(-len(target) // run))
    for first in range(0, busy, BATCH):
        batch = np.arange(first, min(first + BATCH, busy))
        numbers = start.numbers(distribution, batch)
        for drawn in itertools.count():
            turn, within = divmod(drawn, run)
            places = target[(turn * threads + first) * run + within :: run][: len(batch)]
            if not len(places):
                break
            places[:] = next(numbers)[: len(places)]


def fill_in_sequence(distribution: Distribution, start: Start, target: Values) -> None:
    """From the first thread's stream alone, a word for each element. Here the offset may lie inside a block."""
    for first in range(0, len(target), 4 * BATCH):
        places = target[first : first + 4 * BATCH]
        positions = np.arange(len(places) // 4 + 2, dtype=np.uint64) + np.uint64((start.offset + first) // 4)
        words = blocks(start.seed, 0, positions).T.reshape(-1, 1)
        places[:] = distribution.make(words)[start.offset % 4 :][: len(places), 0]


class Threads:
    """Threads that each go at their own pace, as when they draw until a number is accepted."""

    def __init__(self, start: Start, threads: Values) -> None:
        self._start, self._threads = start, threads
        self._drawn = np.zeros(len(threads), np.uint64)
        self._blocks = np.empty((4, len(threads)), np.uint32)

    def words(self, who: Values, count: int = 1) -> Values:
        """A row of the next words for each of some threads, which are given by their indices."""
        return np.stack([self._word(who) for _ in range(count)], axis=1)

    def _word(self, who: Values) -> Values:
        within = self._drawn[who] % 4
        spent = who[within == 0]
        positions = self._drawn[spent] // 4 + np.uint64(self._start.offset // 4)
        self._blocks[:, spent] = blocks(self._start.seed, self._threads[spent], positions)
        self._drawn[who] += np.uint64(1)
        return self._blocks[within, who]
