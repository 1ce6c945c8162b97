"""cuRAND's host API."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import LibraryError, Status, require
from vgpu.errors import Unsupported
from vgpu.libraries.operands import Computation, vector
from vgpu.libraries.versions import nvidia_library, tell_version
from vgpu.maths.elements import Values
from vgpu.maths.random import sobol
from vgpu.maths.random.distributions import Distribution, normal
from vgpu.maths.random.sequences import Mrg32k3a, Philox, SeededXorwow, Streams, Xorwow
from vgpu.server.accepted import Choice, numbers
from vgpu.server.client import Client
from vgpu.server.handles import Handles, find_stream
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Float, Int, Out, Pointer, Size, UInt, ULong, handle

_TYPE_ERROR, _OUT_OF_RANGE, _LENGTH_NOT_MULTIPLE, _PREEXISTING_FAILURE = 103, 104, 105, 202
# cuRAND has no status for "not supported", so that is its type error.
_RESULTS = {
    Status.INVALID_HANDLE: 101,
    Status.OUT_OF_MEMORY: 102,
    Status.NOT_SUPPORTED: _TYPE_ERROR,
    Status.INVALID_VALUE: _OUT_OF_RANGE,
    Status.NO_DEVICE: 203,
    Status.UNKNOWN: 999,
}
_RELEASES = {10: (10, 4, 0)}

curand = nvidia_library(
    "cuRAND", _RELEASES, lambda status: _RESULTS.get(status, _PREEXISTING_FAILURE), "names.txt", queries=""
)


class Ordering(enum.IntEnum):
    BEST = 100
    DEFAULT = 101
    SEEDED = 102
    LEGACY = 103
    DYNAMIC = 104
    QUASI = 201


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
Fill = Callable[[Values], None]


class Pseudo:
    def __init__(self, layouts: dict[int, Layout], on_host: bool) -> None:
        self.layouts = layouts
        self.on_host = on_host
        self.kind, self.count = layouts[Ordering.DEFAULT].streams, round(layouts[Ordering.DEFAULT].size)
        self.stream = self.seed = self.offset = 0
        self._has_normals = True
        self.restart()

    def restart(self) -> None:
        """Work that is already queued keeps the streams that it had."""
        self.streams = functools.cache(functools.partial(self.kind, self.count, self.seed, self.offset))
        self._part_of_turn = self.offset % self.kind.width

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(ordering in self.layouts, "this generator has no such ordering")
        kind, count, has_normals = self.layouts[ordering]
        if ordering == Ordering.DYNAMIC:
            require(not self.on_host, "a generator on the host has no dynamic ordering")
            count *= multiprocessors
        self._has_normals = has_normals
        if (kind, round(count)) != (self.kind, self.count):
            self.kind, self.count = kind, round(count)
            self.restart()

    def uniform(self, dtype: str, count: int) -> Fill:
        if dtype not in self.kind.uniform:
            raise LibraryError(_TYPE_ERROR, "only Sobol64 gives 64-bit integers")
        return self._take(self.kind.uniform[dtype], count)

    def normal(self, dtype: str, count: int, mean: float, deviation: float, logarithmic: bool) -> Fill:
        if not self._has_normals:
            raise Unsupported("normal numbers in XORWOW's dynamic ordering are not supported; choose another ordering")
        return self._take(normal(self.kind.uniform[dtype], mean, deviation, logarithmic), count)

    def _take(self, distribution: Distribution, count: int) -> Fill:
        if count % distribution.outputs and self.kind.width == 1:
            raise LibraryError(_LENGTH_NOT_MULTIPLE, "normal numbers come in pairs")
        # A new seed goes on from an offset that has grown by the turns taken, as on the card.
        places = count // distribution.outputs if self.kind.width == 1 else count
        turns, self._part_of_turn = divmod(self._part_of_turn + places, self.kind.width)
        self.offset += turns
        return functools.partial(self.streams().fill, distribution)


class Quasi:
    def __init__(self, bits: int, on_host: bool) -> None:
        self.bits = bits
        self.on_host = on_host
        self.dimensions = 1
        self.stream = self.offset = 0

    def restart(self) -> None:
        """The offset is all the state there is."""

    def order(self, ordering: int, multiprocessors: int) -> None:
        require(ordering == Ordering.QUASI, "this generator has no such ordering")

    def uniform(self, dtype: str, count: int) -> Fill:
        if np.dtype(dtype).kind == "u" and 8 * np.dtype(dtype).itemsize != self.bits:
            raise LibraryError(_TYPE_ERROR, f"this generator's integers have {self.bits} bits")
        return self._take(functools.partial(sobol.uniform, dtype), count)

    def normal(self, dtype: str, count: int, mean: float, deviation: float, logarithmic: bool) -> Fill:
        return self._take(functools.partial(sobol.normal, dtype, mean, deviation, logarithmic), count)

    def _take(self, make: Callable[[Values], Values], count: int) -> Fill:
        if count % self.dimensions:
            raise LibraryError(_LENGTH_NOT_MULTIPLE, f"the count is no multiple of {self.dimensions} dimensions")
        first, self.offset = self.offset, self.offset + count // self.dimensions
        return functools.partial(sobol.fill, make, self.dimensions, self.bits, first)


Generator = Pseudo | Quasi
_MAKERS: dict[int, Callable[[bool], Generator]] = {
    **dict.fromkeys((100, 101), functools.partial(Pseudo, _XORWOW)),
    121: functools.partial(Pseudo, _MRG32K3A),
    161: functools.partial(Pseudo, _PHILOX),
    **dict.fromkeys((200, 201), functools.partial(Quasi, 32)),
    203: functools.partial(Quasi, 64),
}
_LACKING = {0: "CURAND_RNG_TEST", 141: "MTGP32", 142: "MT19937", 202: "scrambled Sobol32", 204: "scrambled Sobol64"}
Kind = Annotated[Callable[[bool], Generator], Choice("generator", _MAKERS, _LACKING, _TYPE_ERROR)]
_generators: Handles[Generator] = Handles("generator")
Handle = Annotated[Generator, handle(_generators.find)]


@curand.entry
def curandGetVersion(thread: Thread, version: Out[Int]) -> None:
    tell_version(thread, version, _RELEASES, 1000)


@curand.entry
def curandCreateGenerator(thread: Thread, created: Out[Pointer], kind: Kind) -> None:
    created.set(_generators.add(thread, kind(False)))


@curand.entry
def curandCreateGeneratorHost(thread: Thread, created: Out[Pointer], kind: Kind) -> None:
    created.set(_generators.add(thread, kind(True)))


@curand.entry
def curandDestroyGenerator(thread: Thread, generator: Pointer) -> None:
    _generators.remove(thread, generator)


@curand.entry
def curandSetStream(thread: Thread, generator: Handle, stream: Pointer) -> None:
    find_stream(thread, stream)
    generator.stream = stream


@curand.entry
def curandSetPseudoRandomGeneratorSeed(thread: Thread, generator: Handle, seed: ULong) -> None:
    if isinstance(generator, Quasi):
        raise LibraryError(_TYPE_ERROR, "a quasi-random generator has no seed")
    generator.seed = seed
    generator.restart()


@curand.entry
def curandSetQuasiRandomGeneratorDimensions(thread: Thread, generator: Handle, dimensions: UInt) -> None:
    if isinstance(generator, Pseudo):
        raise LibraryError(_TYPE_ERROR, "a pseudo-random generator has no dimensions")
    require(1 <= dimensions <= sobol.MOST_DIMENSIONS, f"there may be 1 to {sobol.MOST_DIMENSIONS} dimensions")
    generator.dimensions = dimensions


@curand.entry
def curandSetGeneratorOffset(thread: Thread, generator: Handle, offset: ULong) -> None:
    generator.offset = offset
    generator.restart()


@curand.entry
def curandSetGeneratorOrdering(
    thread: Thread, generator: Handle, ordering: Annotated[int, Choice("ordering", numbers(Ordering))]
) -> None:
    generator.order(ordering, thread.system.profile.multiprocessors)


@curand.entry
def curandGenerateSeeds(thread: Thread, generator: Handle) -> None:
    generator.restart()


@functools.cache
def _table_in(client: Client, bits: int) -> int:
    return client.allocate(sobol.direction_vectors(sobol.MOST_DIMENSIONS, bits).tobytes())


def _vector_sets(bits: int, plain: int) -> Choice[int]:
    return Choice("set of direction vectors", {plain: bits}, {plain + 1: f"SCRAMBLED_{bits}_JOEKUO6"})


@curand.entry
def curandGetDirectionVectors32(
    thread: Thread, table: Out[Pointer], bits: Annotated[int, _vector_sets(32, 101)]
) -> None:
    table.set(_table_in(thread.client, bits))


@curand.entry
def curandGetDirectionVectors64(
    thread: Thread, table: Out[Pointer], bits: Annotated[int, _vector_sets(64, 103)]
) -> None:
    table.set(_table_in(thread.client, bits))


def _generate(thread: Thread, generator: Generator, fill: Fill, dtype: str, output: int, count: int) -> None:
    if generator.on_host:
        values: Values = np.empty(count, dtype)
        fill(values)
        thread.client.write(output, values.tobytes())
    else:
        target = vector(output, np.dtype(dtype), count).output
        Computation(thread.site, fill, [target]).start(find_stream(thread, generator.stream))


def _declare_uniform(name: str, dtype: str) -> None:
    @curand.entry(name)
    def generate(thread: Thread, generator: Handle, output: Pointer, count: Size) -> None:
        _generate(thread, generator, generator.uniform(dtype, count), dtype, output, count)


def _declare_normal(name: str, logarithmic: bool) -> None:
    @curand.entry(name)
    def single(thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Float, spread: Float) -> None:
        _generate(thread, generator, generator.normal("f4", count, mean, spread, logarithmic), "f4", output, count)

    @curand.entry(f"{name}Double")
    def double(thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Double, spread: Double) -> None:
        _generate(thread, generator, generator.normal("f8", count, mean, spread, logarithmic), "f8", output, count)


_declare_uniform("curandGenerateLongLong", "u8")
_declare_uniform("curandGenerate", "u4")
_declare_uniform("curandGenerateUniform", "f4")
_declare_uniform("curandGenerateUniformDouble", "f8")
_declare_normal("curandGenerateNormal", logarithmic=False)
_declare_normal("curandGenerateLogNormal", logarithmic=True)
