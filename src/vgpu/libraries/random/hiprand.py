"""hipRAND. Its calls are cuRAND's, and its generators are rocRAND's."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Annotated

from vgpu.device.status import LibraryError, Status, require
from vgpu.errors import Unsupported
from vgpu.libraries.random import calls
from vgpu.libraries.random.generators import Fill, Generator, Ordering
from vgpu.libraries.random.library import TYPE_ERROR, curand
from vgpu.libraries.versions import amd_library
from vgpu.maths.random import rocrand
from vgpu.maths.random.distributions import WORD, Transform, box_muller
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer

_NOT_IMPLEMENTED = 1000
_VERSION = 300300  # hipRAND gives rocRAND's, and this is that of ROCm 6.4
_SHARED = """
    DestroyGenerator SetStream SetPseudoRandomGeneratorSeed SetGeneratorOffset SetGeneratorOrdering
    SetQuasiRandomGeneratorDimensions Generate GenerateLongLong GenerateUniform GenerateUniformDouble GenerateNormal
    GenerateNormalDouble GenerateLogNormal GenerateLogNormalDouble
"""
Kind = Annotated[
    type[rocrand.Sequence],
    Choice(
        "generator",
        {400: rocrand.Xorwow, 401: rocrand.Xorwow, 402: rocrand.Mrg32k3a, 405: rocrand.Philox},
        {0: "HIPRAND_RNG_TEST", 403: "MTGP32", 404: "MT19937", **dict.fromkeys(range(500, 505), "Sobol")},
        TYPE_ERROR,
    ),
]

hiprand = amd_library(
    "hipRAND", (1,), lambda status: _NOT_IMPLEMENTED if status is Status.NOT_SUPPORTED else curand.status(status), ""
)
for _name in _SHARED.split():
    hiprand.share(curand.function_of(f"curand{_name}"), f"hiprand{_name}")


class RocrandGenerator(Generator):
    """Each change of a setting starts its sequence anew."""

    def __init__(self, kind: type[rocrand.Sequence], on_host: bool) -> None:
        super().__init__(on_host)
        self.kind, self.seed, self.offset = kind, 0, 0
        self.restart()

    def set_seed(self, seed: int) -> None:
        if self.kind is rocrand.Mrg32k3a and seed > WORD:
            raise Unsupported("a seed of more than 32 bits is not supported for MRG32k3a")
        self.seed = seed
        self.restart()

    def set_offset(self, offset: int) -> None:
        self.offset = offset
        self.restart()

    def order(self, ordering: int, multiprocessors: int) -> None:
        """All but the dynamic one are the same."""
        if ordering == Ordering.DYNAMIC and not self.on_host:
            raise Unsupported("the dynamic ordering is not supported; choose another ordering")
        is_seeded_xorwow = ordering == Ordering.SEEDED and self.kind is rocrand.Xorwow
        is_usual = ordering in (Ordering.BEST, Ordering.DEFAULT, Ordering.LEGACY)
        require(is_usual or is_seeded_xorwow, "this generator has no such ordering")
        self.restart()

    def restart(self) -> None:
        kind, seed, offset = self.kind, self.seed, self.offset
        self.sequence: Callable[[], rocrand.Sequence] = functools.cache(lambda: kind(seed, offset))

    def uniform(self, dtype: str, count: int) -> Fill:
        if dtype not in self.kind.uniform:
            raise LibraryError(TYPE_ERROR, "this generator gives no 64-bit integers")
        return functools.partial(rocrand.fill, self.sequence(), self.kind.uniform[dtype])

    def normal(self, dtype: str, count: int, shape: Transform) -> Fill:
        return functools.partial(rocrand.fill, self.sequence(), box_muller(self.kind.for_normals[dtype]).then(shape))

    def poisson(self, rate: float, count: int) -> Fill:
        raise Unsupported("Poisson numbers are not supported")


@hiprand.entry("hiprandCreateGenerator", variant={"on_host": False})
@hiprand.entry("hiprandCreateGeneratorHost", variant={"on_host": True})
def create(thread: Thread, created: Out[Pointer], kind: Kind, *, on_host: bool) -> None:
    created.set(calls.generators.add(thread, RocrandGenerator(kind, on_host)))


@hiprand.entry
def hiprandGenerateSeeds(thread: Thread, generator: calls.Handle) -> None:
    """Unlike cuRAND's, it does not restart the sequence: it only does now what the first draw would."""


@hiprand.entry
def hiprandGetVersion(thread: Thread, version: Out[Int]) -> None:
    version.set(_VERSION)
