"""What the areas of cuRAND share."""

import numpy as np

from sweep.calling import Device, Library, made, must
from sweep.results import near

random = Library("libcurand.so.10")
ORDERINGS = {"default": 101, "best": 100, "seeded": 102, "legacy": 103, "dynamic": 104}
DISTRIBUTIONS = {
    "Bits": ("u4",),
    "LongLong": ("u8",),
    "Uniform": ("f4",),
    "UniformDouble": ("f8",),
    "Normal": ("f4", np.float32(1), np.float32(2)),
    "NormalDouble": ("f8", -1.0, 0.5),
    "LogNormal": ("f4", np.float32(0), np.float32(0.25)),
    "LogNormalDouble": ("f8", 0.0, 0.25),
}


def draw(generator, name, count, *parameters, on_host=False):
    """A sample of the numbers. Bits and uniform ones must be equal."""
    dtype, *usual = ("u4",) if name == "Poisson" else DISTRIBUTIONS[name]
    values = np.zeros(count + 1, dtype)
    target = values if on_host else Device(values)
    if status := random["curandGenerate" + name.removeprefix("Bits")](generator, target, count, *parameters or usual):
        return status
    values = values if on_host else target.get()
    sample = np.concatenate([values[:6], values[:: count // 12 + 1], values[-4:]])
    return near(sample, 0) if "Uniform" in name else sample


class Generator:
    def __init__(self, kind, seed=42, on_host=False):
        self.on_host = on_host
        self._as_parameter_ = np.ctypeslib.as_ctypes_type("u8")(
            made(random["curandCreateGenerator" + "Host" * on_host], kind, destroy=random.curandDestroyGenerator)
        )
        if seed is not None:
            must(random.curandSetPseudoRandomGeneratorSeed(self, seed))

    def draw(self, name="Bits", count=8, *parameters):
        return draw(self, name, count, *parameters, on_host=self.on_host)
