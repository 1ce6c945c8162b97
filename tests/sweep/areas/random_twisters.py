"""cuRAND's Mersenne Twisters. MT19937 takes seconds to start in full, so only one seed draws many numbers."""

from sweep.areas._random import DISTRIBUTIONS, ORDERINGS, Generator, random
from sweep.cases import sweep

KINDS = {"MTGP32": 141, "MT19937": 142}


@sweep("kind name count", kind=KINDS, name=list(DISTRIBUTIONS), count=[10, 0, 7, 300_002])
def generate(kind, name, count):
    generator = Generator(kind)
    return 0, generator.draw(name, count), generator.draw(name, 6), generator.draw()


@sweep("kind seed", kind=KINDS, seed=[42, None, 0x1234_5678_9ABC_DEF0, 2**64 - 1])
def seeded(kind, seed):
    return 0, Generator(kind, seed).draw("Bits", 300)


@sweep("kind ordering", "ordering on_host", kind=KINDS, ordering=ORDERINGS | {"quasi": 201}, on_host=[False, True])
def ordered(kind, ordering, on_host):
    generator = Generator(kind, on_host=on_host)
    return random.curandSetGeneratorOrdering(generator, ordering), generator.draw("Bits", 5_200_000), generator.draw()


SETTINGS = {
    "seeds": ("GenerateSeeds",),
    "same seed": ("SetPseudoRandomGeneratorSeed", 42),
    "seed": ("SetPseudoRandomGeneratorSeed", 5),
    "offset": ("SetGeneratorOffset", 9),
    "dimensions": ("SetQuasiRandomGeneratorDimensions", 2),
    **{name: ("SetGeneratorOrdering", ORDERINGS[name]) for name in ("default", "legacy")},
}


@sweep("kind setting", kind=KINDS, setting=SETTINGS)
def set_after_drawing(kind, setting):
    generator, (call, *arguments) = Generator(kind), setting
    generator.draw("Bits", 300)
    return random[f"curand{call}"](generator, *arguments), generator.draw()


@sweep(
    "setting first on_host", setting={name: SETTINGS[name] for name in ("seed", "seeds")}, first=[300, 49_152, 70_000],
    on_host=[False, True],
)  # fmt: skip
def restarted_within_a_round(setting, first, on_host):
    generator, (call, *arguments) = Generator(KINDS["MTGP32"], on_host=on_host), setting
    generator.draw("Bits", first)
    return random[f"curand{call}"](generator, *arguments), generator.draw("Bits", 100_000), generator.draw()
