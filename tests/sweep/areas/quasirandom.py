"""cuRAND's Sobol generators. Each dimension's numbers follow one another in the output."""

import ctypes

import numpy as np

from sweep.areas._outcomes import attempt
from sweep.areas._random import DISTRIBUTIONS, draw, random
from sweep.calling import made, must
from sweep.cases import sweep

KINDS = {"32": 201, "64": 203}
NAMES = ["Uniform", *(name for name in DISTRIBUTIONS if name != "Uniform")]  # first, one that both kinds give


def generator_of(kind):
    return made(random.curandCreateGenerator, kind, destroy=random.curandDestroyGenerator)


@sweep(
    "kind name dimensions", "kind name offset", "kind dimensions count", kind=KINDS, name=NAMES,
    dimensions=[3, 1, 20_000], count=[60_000, 0, 3, 7], offset=[0, 5, 1_000_003, 5_000_000_006],
)  # fmt: skip
def generate(kind, name, dimensions, count, offset):
    generator = generator_of(kind)
    must(random.curandSetQuasiRandomGeneratorDimensions(generator, dimensions))
    must(random.curandSetGeneratorOffset(generator, offset))
    return draw(generator, name, count), draw(generator, name, 2 * dimensions)


SETTINGS = {
    **{f"{count} dimensions": ("SetQuasiRandomGeneratorDimensions", count) for count in (2, 0, 20_001)},
    **{f"ordering {ordering}": ("SetGeneratorOrdering", ordering) for ordering in (201, 100, 101, 202)},
    "seed": ("SetPseudoRandomGeneratorSeed", 5),
    "offset": ("SetGeneratorOffset", 9),
    "seeds": ("GenerateSeeds",),
}


@sweep("kind setting", kind=KINDS, setting=SETTINGS)
def set_after_drawing(kind, setting):
    generator, (call, *arguments) = generator_of(kind), setting
    draw(generator, "Uniform", 10)
    return random[f"curand{call}"](generator, *arguments), draw(generator, "Uniform", 6)


@sweep(kind=[101, 121, 161])
def pseudorandom_generator(kind):
    generator = generator_of(kind)
    return random.curandSetQuasiRandomGeneratorDimensions(generator, 2), draw(generator, "LongLong", 4)


@sweep("bits table", bits=[32, 64], table=[101, 103, 100, 105])
def direction_vectors(bits, table):
    status, address = attempt(random[f"curandGetDirectionVectors{bits}"], table)
    if status:
        return status
    words = np.frombuffer(ctypes.string_at(address, 20_000 * bits * bits // 8), f"u{bits // 8}")
    return 0, words[:: len(words) // 41 + 1]
