"""cuRAND's generators: the settings that each takes, and what its numbers are made from.

A request for numbers is checked at once, and gives a function that fills an array when its turn comes in a stream.
"""

from __future__ import annotations

import abc
import enum
import functools
import math
from collections.abc import Callable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from vgpu.device.status import LibraryError, require
from vgpu.errors import Unsupported
from vgpu.libraries.random.library import LENGTH_NOT_MULTIPLE, TYPE_ERROR
from vgpu.maths.elements import Values
from vgpu.maths.random import poisson, sobol, twisters
from vgpu.maths.random.distributions import Distribution, Transform, box_muller, normal_of_each, uniform_of_each
from vgpu.maths.random.sequences import Mrg32k3a, Philox, SeededXorwow, Streams, Xorwow

Fill = Callable[[Values], None]
NORMAL_POISSON_FROM = 2000  # the rate from which most generators approximate a Poisson distribution by a normal one


class Ordering(enum.IntEnum):
    BEST = 100
    DEFAULT = 101
    SEEDED = 102
    LEGACY = 103
    DYNAMIC = 104
    QUASI = 201


class Generator(abc.ABC):
    def __init__(self, on_host: bool) -> None:
        self.on_host = on_host
        self.stream = 0

    def set_seed(self, seed: int) -> None:
        raise LibraryError(TYPE_ERROR, "a quasi-random generator has no seed")

    def set_offset(self, offset: int) -> None:
        raise LibraryError(TYPE_ERROR, "a Mersenne Twister has no offset")

    def set_dimensions(self, dimensions: int) -> None:
        raise LibraryError(TYPE_ERROR, "a pseudo-random generator has no dimensions")

    @abc.abstractmethod
    def order(self, ordering: int, multiprocessors: int) -> None: ...

    @abc.abstractmethod
    def restart(self) -> None:
        """Work that is already queued keeps the state that it had."""

    @abc.abstractmethod
    def uniform(self, dtype: str, count: int) -> Fill: ...

    @abc.abstractmethod
    def normal(self, dtype: str, count: int, shape: Transform) -> Fill:
        """What `shape` makes of standard normal numbers."""

    @abc.abstractmethod
    def poisson(self, rate: float, count: int) -> Fill: ...


class Layout(NamedTuple):
    """The streams of one ordering. A dynamic one has `size` of them for each multiprocessor, measured on an H100."""

    streams: type[Streams]
    size: float
    has_normals: bool = True  # whether we know the order in which a card draws them


def _layouts(streams: type[Streams], count: int) -> dict[int, Layout]:
    return dict.fromkeys((Ordering.BEST, Ordering.DEFAULT, Ordering.LEGACY), Layout(streams, count))


_XORWOW = _layouts(Xorwow, 4096) | {
    Ordering.SEEDED: Layout(SeededXorwow, 4096),
    Ordering.DYNAMIC: Layout(Xorwow, 64 / 3, has_normals=False),
}
_MRG32K3A = _layouts(Mrg32k3a, 81920) | {
    Ordering.LEGACY: Layout(Mrg32k3a, 4096),
    Ordering.DYNAMIC: Layout(Mrg32k3a, 2048),
}
_PHILOX = _layouts(Philox, 65536) | {Ordering.DYNAMIC: Layout(Philox, 512)}


class Interleaved(Generator):
    """Many streams, which take turns: XORWOW, MRG32k3a and Philox."""

    def __init__(self, layouts: dict[int, Layout], on_host: bool) -> None:
        super().__init__(on_host)
        self.layouts = layouts
        self.kind, self.count = layouts[Ordering.DEFAULT].streams, round(layouts[Ordering.DEFAULT].size)
        self.seed = self.offset = 0
        self.ordering = int(Ordering.DEFAULT)
        self.restart()

    def set_seed(self, seed: int) -> None:
        if seed != self.seed:
            self.seed = seed
            self.restart()

    def set_offset(self, offset: int) -> None:
        self.offset = offset
        self.restart()

    def restart(self) -> None:
        self.streams = functools.cache(functools.partial(self.kind, self.count, self.seed, self.offset))
        self._part_of_turn = self.offset % self.kind.width

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(ordering in self.layouts, "this generator has no such ordering")
        kind, count, _ = self.layouts[ordering]
        if ordering == Ordering.DYNAMIC:
            require(not self.on_host, "a generator on the host has no dynamic ordering")
            count *= multiprocessors
        if ordering != self.ordering:
            self.ordering, self.kind, self.count = ordering, kind, round(count)
            self.restart()

    def uniform(self, dtype: str, count: int) -> Fill:
        if dtype not in self.kind.uniform:
            raise LibraryError(TYPE_ERROR, "only Sobol64 gives 64-bit integers")
        return self._take(self.kind.uniform[dtype], count)

    def normal(self, dtype: str, count: int, shape: Transform) -> Fill:
        return self._take(self._normal_pairs(dtype).then(shape), count)

    def poisson(self, rate: float, count: int) -> Fill:
        if rate < NORMAL_POISSON_FROM:
            units = self.kind.uniform["u4"].then(lambda words: uniform_of_each("f8", words.astype(np.uint32)))
            return self._take(units.then(functools.partial(poisson.by_histogram, rate)), count)
        pairs, streams = self._normal_pairs("f4"), self._advance(count)

        def fill(target: Values) -> None:
            normals = np.empty(count)
            streams.fill_singly(pairs, normals)
            target[:] = poisson.from_normal(rate, normals)

        return fill

    def _normal_pairs(self, dtype: str) -> Distribution:
        if not self.layouts[self.ordering].has_normals:
            raise Unsupported(
                "normal numbers, and so Poisson ones at a rate of 2,000 or more, are not supported in XORWOW's "
                "dynamic ordering; choose another ordering"
            )
        return box_muller(self.kind.uniform[dtype])

    def _take(self, distribution: Distribution, count: int) -> Fill:
        if count % distribution.outputs and self.kind.width == 1:
            raise LibraryError(LENGTH_NOT_MULTIPLE, "normal numbers come in pairs")
        streams = self._advance(count // distribution.outputs if self.kind.width == 1 else count)
        return functools.partial(streams.fill, distribution)

    def _advance(self, places: int) -> Streams:
        """A new seed goes on from an offset that has grown by the turns taken, as on the card."""
        turns, self._part_of_turn = divmod(self._part_of_turn + places, self.kind.width)
        self.offset += turns
        return self.streams()


class WordForEach(Generator):
    """Makes each number from one word of a sequence."""

    bits = 32
    # A Poisson number comes from a histogram below the first rate, from a normal number from the second on,
    # and from the distribution function between them.
    poisson_rates: tuple[float, float]

    @abc.abstractmethod
    def _take(self, make: Transform, count: int) -> Fill: ...

    def uniform(self, dtype: str, count: int) -> Fill:
        if count and np.dtype(dtype).kind == "u" and 8 * np.dtype(dtype).itemsize != self.bits:
            raise LibraryError(TYPE_ERROR, f"this generator's integers have {self.bits} bits")
        return self._take(functools.partial(uniform_of_each, dtype), count)

    def normal(self, dtype: str, count: int, shape: Transform) -> Fill:
        return self._take(lambda words: shape(normal_of_each(dtype, words)), count)

    def poisson(self, rate: float, count: int) -> Fill:
        histogram_below, normal_from = self.poisson_rates
        if rate >= normal_from:
            return self.normal("f4", count, functools.partial(poisson.from_normal, rate))
        method = poisson.by_histogram if rate < histogram_below else poisson.by_inversion
        return self._take(lambda words: method(rate, uniform_of_each("f8", words)), count)


_OVER_8000 = math.nextafter(8000, math.inf)


class Twister(WordForEach):
    orderings: ClassVar[dict[int, Callable[[int], Iterator[Values]]]]  # each gives the rounds for a seed

    def __init__(self, on_host: bool) -> None:
        super().__init__(on_host)
        self.seed, self.ordering = 0, int(Ordering.DEFAULT)
        self._words = twisters.Words(self._rounds())

    def set_seed(self, seed: int) -> None:
        if seed != self.seed:
            self.seed = seed
            self.restart()

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(ordering in self.orderings, "this generator has no such ordering")
        if ordering != self.ordering:
            self.ordering = ordering
            self._words = twisters.Words(self._rounds())

    def restart(self) -> None:
        self._words = twisters.Words(self._rounds())

    def _rounds(self) -> Iterator[Values]:
        return self.orderings[self.ordering](self.seed)

    def _take(self, make: Transform, count: int) -> Fill:
        return functools.partial(self._words.fill, make)


class Mtgp32(Twister):
    poisson_rates = 32, _OVER_8000
    orderings: ClassVar = {
        **dict.fromkeys((Ordering.BEST, Ordering.DEFAULT), functools.partial(twisters.mtgp32, 192)),
        Ordering.LEGACY: functools.partial(twisters.mtgp32, 64),
    }

    def order(self, ordering: int, multiprocessors: int) -> None:
        if ordering == Ordering.DYNAMIC and not self.on_host:  # a card then runs more generators than are published
            raise Unsupported("MTGP32's dynamic ordering is not supported; choose another ordering")
        super().order(ordering, multiprocessors)

    def restart(self) -> None:
        """On the device it first hands out what is left of the old round, as on a card."""
        self._words = twisters.Words(self._rounds()) if self.on_host else self._words.followed_by(self._rounds())


class Mt19937(Twister):
    poisson_rates = NORMAL_POISSON_FROM, NORMAL_POISSON_FROM
    orderings: ClassVar = dict.fromkeys((Ordering.BEST, Ordering.DEFAULT, Ordering.LEGACY), twisters.mt19937)

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(not (self.on_host and ordering == Ordering.BEST), "a generator on the host has no best ordering")
        super().order(ordering, multiprocessors)

    def uniform(self, dtype: str, count: int) -> Fill:
        """Its doubles lie in the middle of their steps."""
        if dtype == "f8":
            return self._take(lambda words: (words + 0.5) * 2.0**-32, count)
        return super().uniform(dtype, count)

    def poisson(self, rate: float, count: int) -> Fill:
        """Its normal approximation is computed in single precision."""
        if rate < NORMAL_POISSON_FROM:
            return super().poisson(rate, count)
        return self.normal("f4", count, lambda normals: (math.sqrt(rate) * normals + rate).astype("f4") + 0.5)


class Sobol32(WordForEach):
    poisson_rates = 10, _OVER_8000

    def __init__(self, on_host: bool) -> None:
        super().__init__(on_host)
        self.dimensions, self.offset = 1, 0

    def set_offset(self, offset: int) -> None:
        self.offset = offset

    def set_dimensions(self, dimensions: int) -> None:
        require(1 <= dimensions <= sobol.MOST_DIMENSIONS, f"there may be 1 to {sobol.MOST_DIMENSIONS} dimensions")
        self.dimensions = dimensions

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(ordering == Ordering.QUASI, "this generator has no such ordering")

    def restart(self) -> None:
        """The offset is all the state there is."""

    def _take(self, make: Transform, count: int) -> Fill:
        if count % self.dimensions:
            raise LibraryError(LENGTH_NOT_MULTIPLE, f"the count is no multiple of {self.dimensions} dimensions")
        first, self.offset = self.offset, self.offset + count // self.dimensions
        return functools.partial(sobol.fill, make, self.dimensions, self.bits, first)


class Sobol64(Sobol32):
    bits = 64
    poisson_rates = 0, NORMAL_POISSON_FROM


# By `curandRngType_t`. Each takes whether the generator is on the host.
MAKERS: dict[int, Callable[[bool], Generator]] = {
    **dict.fromkeys((100, 101), functools.partial(Interleaved, _XORWOW)),
    121: functools.partial(Interleaved, _MRG32K3A),
    141: Mtgp32,
    142: Mt19937,
    161: functools.partial(Interleaved, _PHILOX),
    **dict.fromkeys((200, 201), Sobol32),
    203: Sobol64,
}
