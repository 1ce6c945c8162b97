"""cuRAND. Calls follow one another, so that the state which each leaves counts too."""

from sweep.areas._outcomes import answers, attempt
from sweep.areas._random import DISTRIBUTIONS, ORDERINGS, Generator, random
from sweep.calling import after_case, made, must, runtime
from sweep.cases import sweep

KINDS = {"XORWOW": 101, "Philox": 161, "MRG32k3a": 121}
NAMES = [name for name in DISTRIBUTIONS if name != "LongLong"]  # which only Sobol64 gives


@sweep(kind=[100, 101, 121, 141, 142, 161, 200, 201, 202, 203, 204, 0, 99, 102, 205, -1])
def create(kind):
    status, generator = attempt(random.curandCreateGenerator, kind)
    return status or (0, random.curandDestroyGenerator(generator))


@sweep(
    "kind name count", "kind name offset", "kind name on_host", "kind seed", kind=KINDS, name=NAMES,
    count=[10, 0, 7, 300_002], offset=[0, 3, 5_000_000_006], on_host=[False, True],
    seed=[42, None, 0x1234_5678_9ABC_DEF0, 2**64 - 1],
)  # fmt: skip
def generate(kind, name, count, offset, on_host, seed):
    generator = Generator(kind, seed, on_host)
    must(random.curandSetGeneratorOffset(generator, offset))
    return generator.draw(name, count), generator.draw(name, 6), generator.draw()


@sweep(
    "kind ordering name", "kind ordering offset", "kind ordering on_host", kind=KINDS, ordering=ORDERINGS,
    name=["Bits", "Normal", "UniformDouble"], offset=[0, 100_001], on_host=[False, True],
)  # fmt: skip
def ordered(kind, ordering, name, offset, on_host):
    generator = Generator(kind, on_host=on_host)
    statuses = (
        random.curandSetGeneratorOrdering(generator, ordering),
        random.curandSetGeneratorOffset(generator, offset),
    )
    return *statuses, generator.draw(name, 300_000), generator.draw()


@sweep("kind ordering", kind=KINDS, ordering=[99, 105, 201, 0, -1])
def other_ordering(kind, ordering):
    return random.curandSetGeneratorOrdering(Generator(kind), ordering)


RESTARTS = {
    "GenerateSeeds": (),
    "SetGeneratorOrdering": (101,),
    "SetPseudoRandomGeneratorSeed": (5,),
    "SetGeneratorOffset": (9,),
}


@sweep(
    "kind call name", "kind call count", kind=KINDS, call=list(RESTARTS), count=[1000, 10, 10_002],
    name=["Bits", "Normal", "UniformDouble", "NormalDouble"],
)  # fmt: skip
def restart(kind, call, name, count):
    generator = Generator(kind)
    generator.draw(name, count)
    return random[f"curand{call}"](generator, *RESTARTS[call]), generator.draw(), generator.draw(name)


SETTINGS = {
    "same seed": ("SetPseudoRandomGeneratorSeed", 42),
    "offset reached": ("SetGeneratorOffset", 300_002),
    "offset 0": ("SetGeneratorOffset", 0),
    "best": ("SetGeneratorOrdering", 100),
    "legacy": ("SetGeneratorOrdering", 103),
}


@sweep("kind setting name", kind=KINDS, setting=SETTINGS, name=["Normal", "UniformDouble"])
def set_to_the_same_effect(kind, setting, name):
    generator, (call, value) = Generator(kind), setting
    generator.draw(name, 300_002)
    return random[f"curand{call}"](generator, value), generator.draw(), generator.draw(name)


@sweep("name deviation", name=["NormalDouble", "LogNormalDouble"], deviation=[0.0, -1.0, float("inf"), float("nan")])
def deviations(name, deviation):
    return 0, Generator(101).draw(name, 4, 0.5, deviation)


@sweep(on_host=[False, True])
def in_a_stream(on_host):
    generator, stream = Generator(101, on_host=on_host), made(runtime.cudaStreamCreate)
    after_case.callback(runtime.cudaStreamDestroy, stream)
    return random.curandSetStream(generator, stream), generator.draw()


@sweep(call=[*RESTARTS, "DestroyGenerator", "SetStream", "Generate", "GenerateUniform"])
def null_generator(call):
    return random[f"curand{call}"](None, *RESTARTS.get(call, (0, 0)))


@sweep(which=[0, 3, -1])
def version(which):
    return answers(random.curandGetProperty, which, kinds="i4"), answers(random.curandGetVersion, kinds="i4")[1] // 1000
