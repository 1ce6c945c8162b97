"""cuRAND's host API."""

from __future__ import annotations

import enum
import functools
from typing import Annotated, NamedTuple

import numpy as np

from vgpu.api.accepted import Choice, numbers
from vgpu.api.handles import Handles, find_stream
from vgpu.api.libraries.elements import Values
from vgpu.api.libraries.operands import Computation, vector
from vgpu.api.libraries.random.distributions import Distribution, normal
from vgpu.api.libraries.random.sequences import Mrg32k3a, Philox, SeededXorwow, Streams, Xorwow
from vgpu.api.libraries.versions import nvidia_library, tell_version
from vgpu.api.thread import Thread
from vgpu.api.types import Double, Float, Int, Out, Pointer, Size, ULong, handle
from vgpu.device.status import LibraryError, Status, require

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
    "cuRAND", _RELEASES, lambda status: _RESULTS.get(status, _PREEXISTING_FAILURE), "libraries/random/names.txt"
)


class Ordering(enum.IntEnum):
    BEST = 100
    DEFAULT = 101
    SEEDED = 102
    LEGACY = 103
    DYNAMIC = 104


class Layout(NamedTuple):
    """The streams of one ordering. A dynamic one has `size` of them for each multiprocessor, measured on an H100."""

    streams: type[Streams]
    size: float


def _layouts(streams: type[Streams], count: int) -> dict[int, Layout]:
    return dict.fromkeys((Ordering.BEST, Ordering.DEFAULT, Ordering.LEGACY), Layout(streams, count))


_XORWOW = _layouts(Xorwow, 4096) | {
    Ordering.SEEDED: Layout(SeededXorwow, 4096),
    Ordering.DYNAMIC: Layout(Xorwow, 64 / 3),
}
_MRG32K3A = _layouts(Mrg32k3a, 81920) | {Ordering.LEGACY: Layout(Mrg32k3a, 4096)}
_PHILOX = _layouts(Philox, 65536) | {Ordering.DYNAMIC: Layout(Philox, 512)}
_LACKING = {141: "MTGP32", 142: "MT19937", 200: "Sobol32", 201: "Sobol32", 203: "Sobol64"}
_LACKING |= {202: "scrambled Sobol32", 204: "scrambled Sobol64"}
Kind = Annotated[
    dict[int, Layout],
    Choice("generator", {100: _XORWOW, 101: _XORWOW, 121: _MRG32K3A, 161: _PHILOX}, _LACKING, _TYPE_ERROR),
]


class Generator:
    def __init__(self, layouts: dict[int, Layout], on_host: bool) -> None:
        self.layouts = layouts
        self.on_host = on_host
        self.kind, self.count = layouts[Ordering.DEFAULT].streams, round(layouts[Ordering.DEFAULT].size)
        self.stream = self.seed = self.offset = 0
        self.restart()

    def restart(self) -> None:
        """Work that is already queued keeps the streams that it had."""
        self.streams = functools.cache(functools.partial(self.kind, self.count, self.seed, self.offset))
        self._part_of_turn = self.offset % self.kind.width

    def count_turns(self, distribution: Distribution, count: int) -> None:
        """A new seed goes on from an offset that has grown by the turns taken, as on the card."""
        places = count // distribution.outputs if self.kind.width == 1 else count
        turns, self._part_of_turn = divmod(self._part_of_turn + places, self.kind.width)
        self.offset += turns


_generators: Handles[Generator] = Handles("generator")
Handle = Annotated[Generator, handle(_generators.find)]


@curand.entry
def curandGetVersion(thread: Thread, version: Out[Int]) -> None:
    tell_version(thread, version, _RELEASES, 1000)


@curand.entry
def curandCreateGenerator(thread: Thread, created: Out[Pointer], kind: Kind) -> None:
    created.set(_generators.add(Generator(kind, on_host=False)))


@curand.entry
def curandCreateGeneratorHost(thread: Thread, created: Out[Pointer], kind: Kind) -> None:
    created.set(_generators.add(Generator(kind, on_host=True)))


@curand.entry
def curandDestroyGenerator(thread: Thread, generator: Pointer) -> None:
    _generators.remove(generator)


@curand.entry
def curandSetStream(thread: Thread, generator: Handle, stream: Pointer) -> None:
    find_stream(thread, stream)
    generator.stream = stream


@curand.entry
def curandSetPseudoRandomGeneratorSeed(thread: Thread, generator: Handle, seed: ULong) -> None:
    generator.seed = seed
    generator.restart()


@curand.entry
def curandSetGeneratorOffset(thread: Thread, generator: Handle, offset: ULong) -> None:
    generator.offset = offset
    generator.restart()


@curand.entry
def curandSetGeneratorOrdering(
    thread: Thread, generator: Handle, ordering: Annotated[int, Choice("ordering", numbers(Ordering))]
) -> None:
    require(ordering in generator.layouts, "this generator has no such ordering")
    kind, count = generator.layouts[ordering]
    if ordering == Ordering.DYNAMIC:
        require(not generator.on_host, "a generator on the host has no dynamic ordering")
        count *= thread.system.profile.multiprocessors
    if (kind, round(count)) != (generator.kind, generator.count):
        generator.kind, generator.count = kind, round(count)
        generator.restart()


@curand.entry
def curandGenerateSeeds(thread: Thread, generator: Handle) -> None:
    generator.restart()


def _generate(
    thread: Thread, generator: Generator, distribution: Distribution, dtype: str, output: int, count: int
) -> None:
    if count % distribution.outputs and generator.kind.width == 1:
        raise LibraryError(_LENGTH_NOT_MULTIPLE, "normal numbers come in pairs")
    streams: Streams = generator.streams()
    generator.count_turns(distribution, count)
    if generator.on_host:
        values: Values = np.empty(count, dtype)
        streams.fill(distribution, values)
        thread.client.write(output, values.tobytes())
    else:
        operands = distribution, vector(output, np.dtype(dtype), count).output
        Computation(thread.site, streams.fill, operands).start(find_stream(thread, generator.stream))


def _declare_uniform(name: str, dtype: str) -> None:
    @curand.entry(name)
    def generate(thread: Thread, generator: Handle, output: Pointer, count: Size) -> None:
        _generate(thread, generator, generator.kind.uniform[dtype], dtype, output, count)


def _declare_normal(name: str, logarithmic: bool) -> None:
    @curand.entry(name)
    def single(thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Float, spread: Float) -> None:
        distribution = normal(generator.kind.uniform["f4"], mean, spread, logarithmic)
        _generate(thread, generator, distribution, "f4", output, count)

    @curand.entry(f"{name}Double")
    def double(thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Double, spread: Double) -> None:
        distribution = normal(generator.kind.uniform["f8"], mean, spread, logarithmic)
        _generate(thread, generator, distribution, "f8", output, count)


_declare_uniform("curandGenerate", "u4")
_declare_uniform("curandGenerateUniform", "f4")
_declare_uniform("curandGenerateUniformDouble", "f8")
_declare_normal("curandGenerateNormal", logarithmic=False)
_declare_normal("curandGenerateLogNormal", logarithmic=True)
