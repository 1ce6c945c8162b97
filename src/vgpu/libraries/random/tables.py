"""The tables that cuRAND's host API makes for its device API: direction vectors and Poisson histograms."""

from __future__ import annotations

import struct
from typing import Annotated

import numpy as np

from vgpu.device.memory.kinds import Kind
from vgpu.device.work import frees
from vgpu.libraries.operands import Computation, vector
from vgpu.libraries.random.generators import NORMAL_POISSON_FROM
from vgpu.libraries.random.library import curand, require_rate
from vgpu.maths.random import poisson, sobol
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.state import PerProgram
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Out, Pointer

_direction_vectors: PerProgram[dict[int, int]] = PerProgram(dict)  # their addresses in the program, by their bits


def _vectors_in(thread: Thread, bits: int) -> int:
    addresses = _direction_vectors.of(thread)
    if bits not in addresses:
        addresses[bits] = thread.client.allocate(sobol.direction_vectors(sobol.MOST_DIMENSIONS, bits).tobytes())
    return addresses[bits]


def _vector_sets(bits: int, plain: int) -> Choice[int]:
    return Choice("set of direction vectors", {plain: bits}, {plain + 1: f"SCRAMBLED_{bits}_JOEKUO6"})


@curand.entry
def curandGetDirectionVectors32(
    thread: Thread, table: Out[Pointer], bits: Annotated[int, _vector_sets(32, 101)]
) -> None:
    table.set(_vectors_in(thread, bits))


@curand.entry
def curandGetDirectionVectors64(
    thread: Thread, table: Out[Pointer], bits: Annotated[int, _vector_sets(64, 103)]
) -> None:
    table.set(_vectors_in(thread, bits))


# The structures of curand_discrete.h, which kernels read. The pointers to the library's copies on the host stay null.
_DISTRIBUTION = struct.Struct("<8xQ8xddI4x")  # the shifted histogram, the deviation, the mean and the method
_SHIFTED = struct.Struct("<Q8xII8x")  # the histogram, its first count and its length
_HISTOGRAM = struct.Struct("<Q8xQ16x")  # the divisions and the aliases
_BY_HISTOGRAM, _BY_NORMAL = 5, 7
_distributions: Handles[None] = Handles("distribution")


def _distribution_at(address: int, rate: float) -> bytes:
    """The structures and their arrays, one after another."""
    if rate >= NORMAL_POISSON_FROM:
        return _DISTRIBUTION.pack(0, rate**0.5, rate, _BY_NORMAL)
    first, divisions, aliases = poisson.histogram(rate)
    shifted = address + _DISTRIBUTION.size
    histogram = shifted + _SHIFTED.size
    arrays = histogram + _HISTOGRAM.size
    parts = [
        _DISTRIBUTION.pack(shifted, 0, 0, _BY_HISTOGRAM),
        _SHIFTED.pack(histogram, first, len(aliases)),
        _HISTOGRAM.pack(arrays, arrays + divisions.nbytes),
    ]
    return b"".join([*parts, divisions.tobytes(), aliases.tobytes()])


@curand.entry
def curandCreatePoissonDistribution(thread: Thread, rate: Double, created: Out[Pointer]) -> None:
    require_rate(rate)
    size = len(_distribution_at(0, rate))
    address = thread.system.memory.allocate(Kind.DEVICE, size, thread.context, thread.site).address
    contents = np.frombuffer(_distribution_at(address, rate), np.uint8)
    operands = [vector(address, contents.dtype, size).output, contents]
    Computation(thread.site, np.copyto, operands).start(thread.default_stream, wait=True)
    _distributions.of(thread)[address] = None
    created.set(address)


@curand.entry
def curandDestroyDistribution(thread: Thread, distribution: Pointer) -> None:
    _distributions.remove(thread, distribution)
    frees.free(thread.context, thread.site, distribution)
