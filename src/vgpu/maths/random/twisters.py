"""The Mersenne Twisters MTGP32 and MT19937, as cuRAND runs many of them side by side.

Each is an endless iterator of rounds: the words that all its generators give before any of them steps again.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random.distributions import WORD, Transform


class Words:
    """Hands out the words of some rounds in order, in any amounts."""

    def __init__(self, rounds: Iterator[Values]) -> None:
        self._rounds = rounds
        self._left: Values = np.empty(0, np.uint32)

    def followed_by(self, rounds: Iterator[Values]) -> Words:
        """What is left of the round in hand when it is first drawn from, and then other rounds."""

        def chained() -> Iterator[Values]:
            yield self._left
            yield from rounds

        return Words(chained())

    def fill(self, make: Transform, target: Values) -> None:
        while len(target):
            if not len(self._left):
                self._left = next(self._rounds)
            count = min(len(target), len(self._left))
            target[:count] = make(self._left[:count])
            target, self._left = target[count:], self._left[count:]


def _scatter(state: Values) -> None:
    """Mixes each word into the next, from the seed in the first, as both twisters start."""
    for index in range(1, len(state)):
        state[index] ^= 1812433253 * (state[index - 1] ^ state[index - 1] >> 30) + index


def _sums(rows: Values) -> Values:
    """The 16 sums, over GF(2), of each generator's four rows."""
    chosen = np.arange(16, dtype=np.uint32)[:, np.newaxis, np.newaxis] >> np.arange(4, dtype=np.uint32)[:, np.newaxis]
    sums: Values = np.bitwise_xor.reduce((chosen & 1) * rows, axis=1)
    return sums


def mtgp32(count: int, seed: int) -> Iterator[Values]:
    """Saito and Matsumoto's twister for GPUs. Each generator has its own parameters, and gives 256 words."""
    table = np.loadtxt(Path(__file__).with_name("mtgp32.txt"), np.uint32, converters=lambda text: int(text, 16))
    parameters = table[:count].T
    (middle, left, right), recursion, tempering = parameters[:3], _sums(parameters[3:7]), _sums(parameters[7:])
    hidden = recursion[4] ^ recursion[8] << 16
    folded = hidden + (hidden >> 16)
    state = np.tile((folded + (folded >> 8) & 0xFF) * 0x01010101, (351, 1))
    state[0], state[1] = np.arange(1, count + 1, dtype=np.uint32) + ((seed ^ seed >> 32) & WORD), hidden
    _scatter(state)
    middles = np.arange(256)[:, np.newaxis] + middle
    while True:
        x = state[:256] & 0xFFF80000 ^ state[1:257]
        y = x ^ x << left ^ np.take_along_axis(state, middles, 0) >> right
        new = y ^ np.take_along_axis(recursion, y & 15, 0)
        before = np.take_along_axis(state, middles - 1, 0)
        before ^= before >> 16
        yield (new ^ np.take_along_axis(tempering, (before ^ before >> 8) & 15, 0)).T.reshape(-1)
        state = np.vstack([state[256:], new])


_LENGTH, _MIDDLE, _DEGREE, _MATRIX = 624, 397, 19937, 0x9908B0DF
_DOUBLINGS, _SPACING = 13, 2048  # there are 2**13 generators, which start 2**2048 steps apart


def _extended(states: Values, count: int) -> Values:
    """Each column of states, followed by the next `count` words of MT19937's recurrence."""
    words = np.concatenate([states, np.empty((count, states.shape[1]), np.uint32)])
    for first in range(0, count, _LENGTH - _MIDDLE):
        end = min(first + _LENGTH - _MIDDLE, count)
        joined = words[first:end] & 0x80000000 | words[first + 1 : end + 1] & 0x7FFFFFFF
        words[_LENGTH:][first:end] = words[_MIDDLE:][first:end] ^ joined >> 1 ^ (joined & 1) * _MATRIX
    return words


def _jumps() -> Iterator[int]:
    """For jumps of 1, 2, 4 ... steps: that power of x, modulo the characteristic polynomial. A bit is a coefficient."""
    modulus = 1
    for bit in range(32):
        short = bit < 31  # the state's oldest word has only its top bit
        modulus = modulus << _LENGTH - short ^ modulus << _MIDDLE - short ^ _MATRIX >> bit & 1
    gaps = [_DEGREE - power for power in range(_DEGREE) if modulus >> power & 1]
    power = 2
    while True:
        yield power
        power = int(f"{power:b}", 4)  # its square
        # With the modulus as 1 + s in powers of 1/x, dividing is multiplying by (1 + s)(1 + s**2)(1 + s**4) ...
        quotient = power >> _DEGREE
        for doubled in range(6):
            quotient = functools.reduce(int.__xor__, [quotient >> (gap << doubled) for gap in gaps], quotient)
        for gap in [0, *gaps]:
            power ^= quotient << _DEGREE - gap


def _jumped(states: Values, jump: int) -> Values:
    """The sum of the later states that the polynomial's coefficients pick, gathered six coefficients at a time."""
    words = _extended(states, _DEGREE + 6)
    by_pattern = np.zeros((64, _LENGTH + 6, states.shape[1]), np.uint32)
    for first, pattern in zip(range(0, _DEGREE, 6), _patterns(jump), strict=True):
        by_pattern[pattern] ^= words[first : first + _LENGTH + 6]
    picked = (by_pattern[pattern, bit:][:_LENGTH] for pattern in range(64) for bit in range(6) if pattern >> bit & 1)
    return functools.reduce(np.bitwise_xor, picked)


@functools.lru_cache(maxsize=1)
def _patterns(jump: int) -> list[int]:
    return [jump >> first & 63 for first in range(0, _DEGREE, 6)]


@functools.cache
def _spacings() -> list[int]:
    return list(itertools.islice(_jumps(), _SPACING, _SPACING + _DOUBLINGS))


@functools.lru_cache(maxsize=2 * _DOUBLINGS)
def _first_states(seed: int, doublings: int) -> Values:
    """Of the first 2**doublings generators."""
    if not doublings:
        seeded = np.zeros((_LENGTH, 1), np.uint32)
        seeded[0] = seed
        _scatter(seeded)
        return _extended(seeded, _LENGTH)[_LENGTH:]
    half = _first_states(seed, doublings - 1)
    batches = (half[:, first : first + 32] for first in range(0, half.shape[1], 32))
    return np.hstack([half, *(_jumped(batch, _spacings()[doublings - 1]) for batch in batches)])


def _places() -> Values:
    """Which word of its state each of a generator's 8 threads writes, with a row for each of their 78 turns."""
    first = [0, 113, 170, 283, 340, 397, 510, 567]
    others = np.delete(np.arange(_LENGTH), first).reshape(11, 8, 7)
    return np.vstack([first, *others.transpose(0, 2, 1)])


def _tempered(states: Values, turn: Values) -> Values:
    words = states[turn].T.reshape(-1)
    words ^= words >> 11
    words ^= words << 7 & 0x9D2C5680
    words ^= words << 15 & 0xEFC60000
    return words ^ words >> 18


def mt19937(seed: int) -> Iterator[Values]:
    """Matsumoto and Nishimura's twister. The generators take turns to give 8 words."""
    turns = _places()
    # Starting all the generators takes seconds, so their first turn starts only those that are reached.
    for doublings in range(_DOUBLINGS + 1):
        states = _first_states(seed & WORD, doublings)
        yield _tempered(states[:, 2**doublings // 2 :], turns[0])
    yield from (_tempered(states, turn) for turn in turns[1:])
    while True:
        states = _extended(states, _LENGTH)[_LENGTH:]
        yield from (_tempered(states, turn) for turn in turns)
