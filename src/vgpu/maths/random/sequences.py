"""The card's pseudo-random sequences. A generator is many streams, which take turns to fill the output."""

from __future__ import annotations

import abc
import functools

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.random import philox
from vgpu.maths.random.distributions import OF_FULL_WORDS, OF_RESIDUES, WORD, Distribution


class Streams(abc.ABC):
    width = 1  # places in the output that a stream's turn stands for
    uniform = OF_FULL_WORDS

    def __init__(self, count: int, seed: int, offset: int) -> None:
        self.count = count
        self._place = offset % (self.count * self.width)
        self._spares = np.full(count, np.nan)  # the second number of a stream's pair, until it is used

    @abc.abstractmethod
    def draw(self, first: int, end: int, words: int, advance: bool) -> Values:
        """The next words of a range of streams, a row for each."""

    def fill(self, distribution: Distribution, target: Values) -> None:
        per_place = distribution.outputs if self.width == 1 else 1
        words = distribution.words * max(self.width // distribution.outputs, 1)
        done = 0
        while done < len(target):
            first, skipped = divmod(self._place, self.width)
            places = min((len(target) - done) // per_place, self.count * self.width - self._place)
            end = (self._place + places) // self.width
            # A turn that is not used up is taken again by the next call.
            if whole := end > first:
                places = end * self.width - self._place
            drawn = self.draw(first, max(end, first + 1), words, advance=whole)
            values = distribution.make(drawn.reshape(-1, distribution.words)).reshape(-1)
            target[done : done + places * per_place] = values[skipped : skipped + places * per_place]
            done += places * per_place
            self._place = (self._place + places) % (self.count * self.width)

    def fill_singly(self, pairs: Distribution, target: Values) -> None:
        """A stream whose turn is one place gives half of a pair in it, and keeps the other for its next turn."""
        if self.width > 1:
            return self.fill(pairs, target)
        while len(target):
            spares = self._spares[self._place :][: len(target)]
            lacking = np.isnan(spares)
            alike = int(np.argmax(lacking != lacking[0])) or len(spares)
            if lacking[0]:
                words = self.draw(self._place, self._place + alike, pairs.words, advance=True)
                target[:alike], spares[:alike] = pairs.make(words).T
            else:
                target[:alike], spares[:alike] = spares[:alike], np.nan
            target, self._place = target[alike:], (self._place + alike) % self.count

    def _starts(self, offset: int) -> tuple[int, int]:
        """How many turns the offset gives every stream, and how many streams have had one more."""
        return divmod(offset // self.width, self.count)


def _xorshift(state: Values) -> Values:
    """One step of Marsaglia's generator, for a column of five words in each stream."""
    t = state[0] ^ state[0] >> 2
    return np.vstack([state[1:], state[4] ^ state[4] << 4 ^ t ^ t << 1])


def _apply(images: Values, states: Values) -> Values:
    """A linear map over GF(2), given as what it makes of each of a state's 160 bits."""
    result = np.zeros_like(states)
    for bit in range(160):
        result ^= images[:, bit : bit + 1] * (states[bit // 32] >> bit % 32 & 1)
    return result


@functools.cache
def _leap(power: int) -> Values:
    """The map that takes 2**power steps."""
    if power:
        return _apply(_leap(power - 1), _leap(power - 1))
    units = np.zeros((5, 160), np.uint32)
    for bit in range(160):
        units[bit // 32, bit] = 1 << bit % 32
    return _xorshift(units)


Salts = tuple[int, int, int, int]  # a mask and a factor for a seed's low half, and then for its high half
_SALTS = 0xAAD26B49, 1099087573, 0xF7DCEFDD, 2591861531


def _seeded(seeds: Values, salts: Salts = _SALTS) -> tuple[Values, Values]:
    """XORWOW's state and Weyl number for each seed."""
    low = (seeds.astype(np.uint32) ^ salts[0]) * salts[1]
    high = ((seeds >> 32).astype(np.uint32) ^ salts[2]) * salts[3]
    words = [123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low]
    return np.array(words), 6615241 + low + high


@functools.lru_cache(maxsize=4)
def _spaced(count: int, seed: int, salts: Salts = _SALTS) -> tuple[Values, Values]:
    """Streams that start 2**67 steps apart."""
    state, weyl = _seeded(np.array([seed], np.uint64), salts)
    for power in range(67, 67 + (count - 1).bit_length()):
        state = np.hstack([state, _apply(_leap(power), state)])
    return state[:, :count], weyl.repeat(count)


class Xorwow(Streams):
    _INCREMENT = 362437
    salts: Salts = _SALTS

    def __init__(self, count: int, seed: int, offset: int) -> None:
        super().__init__(count, seed, offset)
        (state, weyl), (turns, ahead) = self._origins(seed), self._starts(offset)
        if powers := [_leap(power) for power in range(turns.bit_length()) if turns >> power & 1]:
            state = _apply(functools.reduce(_apply, powers), state)
        self._state, self._weyl = state.copy(), weyl + np.uint32(turns * self._INCREMENT & WORD)
        self.draw(0, ahead, 1, advance=True)

    def _origins(self, seed: int) -> tuple[Values, Values]:
        return _spaced(self.count, seed, self.salts)

    def draw(self, first: int, end: int, words: int, advance: bool) -> Values:
        state, weyl = self._state[:, first:end], self._weyl[first:end]
        drawn = np.empty((end - first, words), np.uint32)
        for word in range(words):
            state, weyl = _xorshift(state), weyl + np.uint32(self._INCREMENT)
            drawn[:, word] = state[4] + weyl
        if advance:
            self._state[:, first:end], self._weyl[first:end] = state, weyl
        return drawn


def xorwow_states(count: int, seed: int) -> Values:
    """As `curand_init` leaves them in memory, a row for each stream: Weyl's number, five words, and six that are 0."""
    state, weyl = _spaced(count, seed)
    return np.pad(np.vstack([weyl, state]).T, ((0, 0), (0, 6)))


def xorwow_words(states: Values) -> Values:
    """The next word of each such state, which moves on."""
    states[:, 0] += np.uint32(Xorwow._INCREMENT)
    states[:, 1:6] = _xorshift(states[:, 1:6].T).T
    return states[:, 5] + states[:, 0]


class SeededXorwow(Xorwow):
    """Each stream has a seed of its own."""

    def _origins(self, seed: int) -> tuple[Values, Values]:
        return _seeded(np.uint64(seed) + np.arange(self.count, dtype=np.uint64) * 3133713)


class Philox(Streams):
    width = 4

    def __init__(self, count: int, seed: int, offset: int) -> None:
        super().__init__(count, seed, offset)
        self._seed = seed
        turns, ahead = self._starts(offset)
        self._positions = np.full(self.count, turns, np.uint64)
        self._positions[:ahead] += np.uint64(1)

    def draw(self, first: int, end: int, words: int, advance: bool) -> Values:
        positions = self._positions[first:end, np.newaxis] + np.arange(words // 4, dtype=np.uint64)
        drawn = philox.blocks(self._seed, np.arange(first, end).repeat(words // 4), positions.reshape(-1))
        if advance:
            self._positions[first:end] += np.uint64(words // 4)
        return drawn.T.reshape(end - first, words)


_MODULI = np.array([4294967087, 4294944443], np.uint64).reshape(2, 1, 1)


def _times(matrices: Values, states: Values) -> Values:
    """A product for each of MRG32k3a's two components, by its modulus."""
    return sum(matrices[:, :, [row]] * states[:, [row]] % _MODULI for row in range(3)) % _MODULI


@functools.cache
def _stride(power: int) -> Values:
    """The matrices that take 2**power steps."""
    if power:
        return _times(_stride(power - 1), _stride(power - 1))
    steps = [[[0, 1, 0], [0, 0, 1], last] for last in ([-810728, 1403580, 0], [-1370589, 0, 527612])]
    return (np.array(steps) % _MODULI.astype(np.int64)).astype(np.uint64)


class Mrg32k3a(Streams):
    """L'Ecuyer's combined generator. Streams start 2**76 steps apart."""

    uniform = OF_RESIDUES

    def __init__(self, count: int, seed: int, offset: int) -> None:
        super().__init__(count, seed, offset)
        low, high, factor = self._factors(seed)
        state = np.array([low, high] * 3, np.uint64).reshape(2, 3, 1) * factor % _MODULI
        turns, ahead = self._starts(offset)
        for power in range(turns.bit_length()):
            state = _times(_stride(power), state) if turns >> power & 1 else state
        for power in range(76, 76 + (count - 1).bit_length()):
            state = np.dstack([state, _times(_stride(power), state[..., : count - state.shape[2]])])
        self._state = state
        self.draw(0, ahead, 1, advance=True)

    def _factors(self, seed: int) -> tuple[int, int, int]:
        """The first state has the first two in turn, each times the third."""
        return (seed & WORD ^ 0x55555555, seed >> 32 ^ 0xAAAAAAAA, 12345) if seed else (1, 1, 12345)

    def draw(self, first: int, end: int, words: int, advance: bool) -> Values:
        state, modulus = self._state[..., first:end], _MODULI[0, 0]
        drawn = np.empty((end - first, words), np.uint32)
        for word in range(words):
            newest = _times(_stride(0)[:, 2:], state)
            state = np.hstack([state[:, 1:], newest])
            drawn[:, word] = (newest[0, 0] + modulus - newest[1, 0] - 1) % modulus + 1
        if advance:
            self._state[..., first:end] = state
        return drawn
