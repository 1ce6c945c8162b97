"""When cuDNN's convolutions round their inputs to TF32 or to halves, and when they add up in halves."""

import os

import numpy as np

from sweep.areas._convolving import ALGORITHMS, Convolution, Shape
from sweep.cases import sweep
from sweep.results import near

WAYS = list(ALGORITHMS)
LAYOUTS = ["nchw nchw nchw", "nhwc nhwc nhwc"]
INPUTS = {"Forward": "xw", "BackwardData": "yw", "BackwardFilter": "xy"}
SHAPES = {
    "64 channels": Shape((2, 64, 8, 8), (64, 64, 3, 3)),
    "1x1": Shape((2, 32, 8, 8), (32, 32, 1, 1), pad=0),
    "strided": Shape((2, 32, 8, 8), (32, 32, 3, 3), stride=2),
    "3D": Shape((2, 16, 4, 4, 4), (16, 16, 3, 3, 3)),
    "depthwise": Shape((2, 32, 8, 8), (32, 1, 3, 3), groups=32),
}
VALUES = {"up": 1 + 7 * 2**-13, "down": 1 + 2**-13, "even tie": 1 + 2**-11, "odd tie": 1 + 3 * 2**-11}


@sweep(
    "way layouts math", "way layouts shape", "way layouts algorithm", "way value", "way operand",
    way=WAYS, layouts=LAYOUTS, math=range(4), shape=SHAPES, algorithm=[1, 0], value=VALUES, operand=[0, 1],
)  # fmt: skip
def inputs(way, layouts, math, shape, algorithm, value, operand):
    """One input is all `value`, and the other has a single 1."""
    full, single = INPUTS[way][operand], INPUTS[way][1 - operand]
    values = {full: np.full(getattr(shape, full), value), single: np.zeros(getattr(shape, single))}
    values[single][0, 0, *(size // 2 for size in values[single].shape[2:])] = 1
    status, output = Convolution(shape, layouts=layouts, math=math, **values).run(way, algorithm)
    return status or (0, near(output.get().max(), 0))


@sweep(override=["0", "1"], alone=True)
def overridden(override):
    os.environ["NVIDIA_TF32_OVERRIDE"] = override
    return inputs("Forward", LAYOUTS[1], 0, SHAPES["64 channels"], 1, VALUES["up"], 0)


LONG_SUMS = {
    "Forward": Shape((1, 512, 4, 4), (8, 512, 3, 3)),
    "BackwardData": Shape((1, 8, 4, 4), (512, 8, 3, 3)),
    "BackwardFilter": Shape((8, 8, 24, 24), (8, 8, 1, 1), pad=0),
}


@sweep("way layouts compute", way=WAYS, layouts=LAYOUTS, compute=["f2", "f4"])
def sums(way, layouts, compute):
    """Whether terms of 1/32 are lost beside a first one of 2048. How many are depends on the kernel."""
    shape, (first, second) = LONG_SUMS[way], INPUTS[way]
    values = {first: np.ones(getattr(shape, first)), second: np.full(getattr(shape, second), 1 / 32)}
    values[second][0, 0, 0, 0] = 2048
    status, output = Convolution(shape, f"f2 f2 f2 {compute}", layouts, **values).run(way, 1)
    return status or (0, bool(output.get().max() < 2190))
