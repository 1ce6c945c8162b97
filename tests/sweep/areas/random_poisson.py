"""cuRAND's Poisson numbers. The rates lie on both sides of each point where a generator changes its method."""

import ctypes
import zlib

import numpy as np

from sweep.areas._random import ORDERINGS, Generator, random
from sweep.calling import TO_HOST, must, runtime
from sweep.cases import sweep
from sweep.results import near

KINDS = {"XORWOW": 101, "Philox": 161, "MRG32k3a": 121, "MTGP32": 141, "MT19937": 142, "Sobol32": 201, "Sobol64": 203}
RATES = [3.0, 0.001, 1.5, 9.9, 10.0, 31.9, 32.0, 700.25, 1999.9, 2000.0, 8000.0, 8000.5, 4e5, 400_001.0, 0.0, -1.0]


def generator_of(kind, on_host=False):
    return Generator(kind, 42 if kind < 200 else None, on_host)


@sweep("kind rate", kind=KINDS, rate=RATES)
def generate(kind, rate):
    generator = generator_of(kind)
    return 0, generator.draw("Poisson", 1001, rate), generator.draw("Poisson", 6, rate), generator.draw("Uniform")


@sweep(
    "kind rate ordering", "kind rate offset", kind={name: KINDS[name] for name in ("XORWOW", "Philox", "MRG32k3a")},
    rate=[3.0, 5000.0], ordering=ORDERINGS, offset=[0, 100_001],
)  # fmt: skip
def several_turns(kind, rate, ordering, offset):
    generator = generator_of(kind)
    ordered = random.curandSetGeneratorOrdering(generator, ordering)
    must(random.curandSetGeneratorOffset(generator, offset))
    calls = [("Poisson", 300_001, rate), ("Bits", 50_003), ("Poisson", 300_001, rate), ("Bits", 8)]
    return ordered, *(generator.draw(*call) for call in calls)


@sweep("kind rate", kind={name: KINDS[name] for name in ("XORWOW", "MTGP32", "Sobol32")}, rate=[3.0, 9000.0])
def on_the_host(kind, rate):
    return 0, generator_of(kind, on_host=True).draw("Poisson", 5001, rate)


@sweep("kind rate", kind={name: KINDS[name] for name in ("Sobol32", "Sobol64")}, rate=[3.0, 50.0, 9000.0])
def in_dimensions(kind, rate):
    generator = generator_of(kind)
    must(random.curandSetQuasiRandomGeneratorDimensions(generator, 3))
    return 0, generator.draw("Poisson", 300, rate), generator.draw("Poisson", 7, rate)


def read(address, dtype, count=1):
    values = np.zeros(count, dtype)
    must(runtime.cudaMemcpy(values, address, values.nbytes, TO_HOST))
    return values


@sweep(rate=RATES)
def distribution(rate):
    """Follows the pointers of curand_discrete.h's structures, as a kernel does."""
    address = ctypes.c_void_p()
    if status := random.curandCreatePoissonDistribution(rate, ctypes.byref(address)):
        return status
    ((_, shifted, _, deviation, mean, method),) = read(address, "u8,u8,u8,f8,f8,u4")
    if method != 5:
        return 0, method, near([deviation, mean], 0), random.curandDestroyDistribution(address)
    ((histogram, _, first, length),) = read(shifted, "u8,u8,u4,u4")
    divisions, _, aliases = read(histogram, "u8", 3)
    table = read(divisions, "f8", length)[:: length // 20], zlib.crc32(read(aliases, "u4", length))
    return 0, method, first, length, *table, random.curandDestroyDistribution(address)
