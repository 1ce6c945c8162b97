"""`python sobol_numbers.py LIBRARY` prints what cuRAND's Sobol generators give on the host, which needs no GPU.

With NVIDIA's own library, that makes answers/sobol.json.
"""

import ctypes
import itertools
import json
import sys
import zlib

import numpy as np

library = ctypes.CDLL(sys.argv[1])
DISTRIBUTIONS = {
    "": ("u4",),
    "LongLong": ("u8",),
    "Uniform": ("f4",),
    "UniformDouble": ("f8",),
    "Normal": ("f4", ctypes.c_float(1), ctypes.c_float(2)),
    "LogNormalDouble": ("f8", ctypes.c_double(0), ctypes.c_double(0.25)),
}
SETTINGS = {
    "SetQuasiRandomGeneratorDimensions": [0, 2, 3, 20001],
    "SetPseudoRandomGeneratorSeed": [1],
    "SetGeneratorOrdering": [101, 201],
    "GenerateSeeds": [0],
}


def call(name, generator, number):
    return library[f"curand{name}"](generator, ctypes.c_uint64(number))


def create(kind, offset):
    generator = ctypes.c_void_p()
    assert library.curandCreateGeneratorHost(ctypes.byref(generator), kind) == 0
    assert call("SetGeneratorOffset", generator, offset) == 0
    return generator


def draw(generator, name, count):
    """A status, a checksum of numbers that must be equal, or the last few normal ones."""
    dtype, *parameters = DISTRIBUTIONS[name]
    values = np.zeros(count, dtype)
    status = library[f"curandGenerate{name}"](generator, values.ctypes, ctypes.c_size_t(count), *parameters)
    return status or (values[-3:].tolist() if parameters else zlib.crc32(values))


def results():
    starts = [(1, 0), (3, 5), (50, 2**32 - 2), (50, 0xAAAA_AAAA_AAAA_AAA0)]
    for kind, (dimensions, offset), name in itertools.product((201, 203), starts, DISTRIBUTIONS):
        generator = create(kind, offset)
        assert call("SetQuasiRandomGeneratorDimensions", generator, dimensions) == 0
        yield f"{kind} {dimensions} {offset} {name}", draw(generator, name, 7 * dimensions)
        yield f"{kind} {dimensions} {offset} {name} again", draw(generator, name, dimensions)
    for kind, (name, numbers) in itertools.product((101, 200), SETTINGS.items()):
        for number in numbers:
            generator = create(kind, 3)
            draw(generator, "", 6)
            yield f"{kind} {name} {number}", call(name, generator, number)
            yield f"{kind} {name} {number} then", draw(generator, "", 4)
    for bits, number in [(32, 101), (64, 103), (32, 103), (64, 0)]:
        table = ctypes.c_void_p()
        status = library[f"curandGetDirectionVectors{bits}"](ctypes.byref(table), number)
        yield f"vectors {bits} {number}", status or zlib.crc32(ctypes.string_at(table, 20000 * bits * bits // 8))


print(json.dumps(dict(results())))
