"""cuRAND's host API."""

from __future__ import annotations

import functools
from typing import Annotated

import numpy as np

from vgpu.api.handles import Handles, find_stream
from vgpu.api.libraries.elements import Values
from vgpu.api.libraries.operands import Computation, vector
from vgpu.api.libraries.random.sequences import BITS, UNIFORM, Distribution, Philox, Streams, Xorwow, normal
from vgpu.api.libraries.versions import nvidia_library, tell_version
from vgpu.api.thread import Thread
from vgpu.api.types import Double, Float, Int, Out, Pointer, Size, ULong, handle
from vgpu.device.status import LibraryError, Status
from vgpu.errors import Unsupported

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
_KINDS: dict[int, type[Xorwow | Philox]] = {100: Xorwow, 101: Xorwow, 161: Philox}
_SAME_ORDERINGS = (100, 101, 103)  # best, default and legacy

curand = nvidia_library(
    "cuRAND", _RELEASES, lambda status: _RESULTS.get(status, _PREEXISTING_FAILURE), "libraries/random/names.txt"
)


class Generator:
    def __init__(self, kind: type[Xorwow | Philox], on_host: bool) -> None:
        self.kind = kind
        self.on_host = on_host
        self.stream = self.seed = self.offset = 0
        self.restart()

    def restart(self) -> None:
        """Work that is already queued keeps the streams that it had."""
        self.streams = functools.cache(functools.partial(self.kind, self.seed, self.offset))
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


@curand.entry("curandCreateGenerator", "curandCreateGeneratorHost")
def create(thread: Thread, created: Out[Pointer], kind: Int) -> None:
    if kind not in _KINDS:
        raise Unsupported(f"generator {kind} is not supported; the default (XORWOW) and Philox are")
    created.set(_generators.add(Generator(_KINDS[kind], thread.binding.name.endswith("Host"))))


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
def curandSetGeneratorOrdering(thread: Thread, generator: Handle, ordering: Int) -> None:
    if ordering not in _SAME_ORDERINGS:
        raise Unsupported(f"ordering {ordering} is not supported; the default, best and legacy ones are")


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


@curand.entry
def curandGenerate(thread: Thread, generator: Handle, output: Pointer, count: Size) -> None:
    _generate(thread, generator, BITS, "u4", output, count)


@curand.entry("curandGenerateUniform", "curandGenerateUniformDouble")
def generate_uniform(thread: Thread, generator: Handle, output: Pointer, count: Size) -> None:
    precision = "f8" if thread.binding.name.endswith("Double") else "f4"
    _generate(thread, generator, UNIFORM[precision], precision, output, count)


@curand.entry("curandGenerateNormal", "curandGenerateLogNormal")
def generate_normal(
    thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Float, deviation: Float
) -> None:
    _generate(thread, generator, normal("f4", mean, deviation, "Log" in thread.binding.name), "f4", output, count)


@curand.entry("curandGenerateNormalDouble", "curandGenerateLogNormalDouble")
def generate_normal_double(
    thread: Thread, generator: Handle, output: Pointer, count: Size, mean: Double, deviation: Double
) -> None:
    _generate(thread, generator, normal("f8", mean, deviation, "Log" in thread.binding.name), "f8", output, count)
