"""cuDNN's convolutions."""

import numpy as np

from sweep.areas._convolving import ALGORITHMS, Convolution, Shape
from sweep.areas._dnn import FACTORS, FLOATS, LAYOUTS, Tensor, activation, dnn, handle, scalars
from sweep.areas._outcomes import WORK_BYTES, outcome, work
from sweep.cases import around, sweep

WAYS = list(ALGORITHMS)
FMA_MATH = 3
SHAPES = {
    "3x3": Shape(),
    "1x1": Shape(w=(3, 2, 1, 1), pad=0),
    "5x5": Shape(w=(2, 2, 5, 5), pad=2),
    "3x2": Shape(w=(3, 2, 3, 2), pad=0),
    "strided": Shape(stride=2),
    "dilated": Shape(dilation=2),
    "padded widely": Shape(x=(1, 2, 3, 3), pad=3),
    "grouped": Shape(x=(1, 4, 4, 4), w=(6, 2, 3, 3), groups=2),
    "depthwise": Shape(x=(1, 4, 4, 4), w=(4, 1, 3, 3), groups=4),
    "3D": Shape(x=(1, 2, 3, 4, 3), w=(2, 2, 2, 3, 3)),
}
ALIKE = ["f4 f4 f4 f4", "f8 f8 f8 f8", "f2 f2 f2 f4", "f2 f2 f2 f2", "bf16 bf16 bf16 f4"]
MIXED = ["f4 f4 f4 f8", "f4 f4 f4 f2", "f8 f8 f8 f4", "f2 f2 f2 f8", "f4 f2 f4 f4", "f2 f4 f4 f4", "f2 f2 f4 f4"]
ARRANGED = ["nchw nchw nchw", "nhwc nhwc nhwc", "nhwc nchw nhwc", "nchw nhwc nchw", "nchw nchw nhwc", "gaps nchw gaps"]


@sweep(
    "way shape mode", "way types layouts", "way factors", "way math",
    way=WAYS, shape=SHAPES, types=ALIKE + MIXED, layouts=ARRANGED[:2], mode=[1, 0], factors=FACTORS, math=range(4),
)  # fmt: skip
def convolve(way, shape, types, layouts, mode, factors, math):
    return outcome(*Convolution(shape, types, layouts, mode, math).run(way, 1, factors))


@sweep(
    "way algorithm shape", "way algorithm types", "way algorithm layouts",
    way=WAYS, algorithm=[*range(9), -1], shape=SHAPES, types=ALIKE, layouts=ARRANGED,
)  # fmt: skip
def algorithm_fits(way, algorithm, shape, types, layouts):
    convolution = Convolution(shape, types, layouts)
    return convolution.work_size(way, algorithm)[0], convolution.run(way, algorithm)[0]


@sweep("way algorithm mode", way=WAYS, algorithm=range(8), mode=[1, 0])
def by_algorithm(way, algorithm, mode):
    return outcome(*Convolution(Shape(), mode=mode, math=FMA_MATH).run(way, algorithm, (1.5, 0.5)))


@sweep("way algorithm", way=WAYS, algorithm=range(8))
def no_work_space(way, algorithm):
    return Convolution(Shape(), math=FMA_MATH).run(way, algorithm, room=0)[0]


WRONG_SHAPES = {
    "smaller output": {"y": (2, 2, 4, 4)},
    "larger output": {"y": (2, 2, 6, 4)},
    "batch": {"y": (1, 2, 5, 4)},
    "output channels": {"y": (2, 3, 5, 4)},
    "input channels": {"x": (2, 3, 5, 4)},
    "dimensions": {"x": (2, 2, 5, 4, 1)},
}


@sweep("way wrong", way=WAYS, wrong=WRONG_SHAPES)
def shapes_disagree(way, wrong):
    convolution = Convolution(Shape(), **wrong)
    return convolution.work_size(way, 1)[0], convolution.run(way, 1)[0]


@sweep("way null", way=WAYS, null=["x", "w", "y"])
def null_data(way, null):
    convolution = Convolution(Shape())
    getattr(convolution, null).data = None
    return convolution.run(way, 1)[0]


@sweep("way factors nans", way=WAYS, factors=FACTORS, nans=["x", "y"])
def factors_and_nans(way, factors, nans):
    shape = SHAPES["1x1"]
    return outcome(*Convolution(shape, **{nans: np.full(getattr(shape, nans), np.nan)}).run(way, 1, factors))


@sweep(
    "way call room", "way call shape", way=WAYS, call=["Get{}Algorithm_v7", "Find{}Algorithm", "Find{}AlgorithmEx"],
    room=[1, 20, 0, -1], shape={name: SHAPES[name] for name in ("3x3", "strided", "3D")},
)  # fmt: skip
def chosen_algorithm_works(way, call, room, shape):
    convolution, count, found = Convolution(shape, math=FMA_MATH), np.zeros((), "i4"), np.zeros((20, 12), "i4")
    arguments = *convolution.descriptors(way), room, count, found
    if call.endswith("Ex"):
        first, second, output = convolution.operands(way)
        arguments = handle(), *first, *second, convolution.how, *output, room, count, found, work(), WORK_BYTES
    status = dnn["cudnn" + call.format(f"Convolution{way}")](*arguments)
    return status or (0, bool(1 <= count <= room), found[0, 1], outcome(*convolution.run(way, found[0, 0])))


BIASES = {"channel": (1, 3, 1, 1), "one": (1, 1, 1, 1), "image": (1, 3, 4, 2), "other channels": (1, 2, 1, 1)}


@sweep("t layout", t=FLOATS, layout=LAYOUTS, bias=BIASES, factors=FACTORS, other=[None, "f8"])
def bias_gradient(t, layout, bias, factors, other):
    dy, db, (alpha, beta) = Tensor((2, 3, 4, 2), t, layout), Tensor(bias, other or t), scalars(factors, t)
    return outcome(dnn.cudnnConvolutionBackwardBias(handle(), alpha, *dy, beta, *db), db)


@sweep(
    "curve algorithm", "types layouts", "curve nans", curve=[1, 0, 2, 3, 4, 5, 6], algorithm=[1, *around([0, 2, 3, 6])],
    types=ALIKE, layouts=ARRANGED[:2], factors=FACTORS, shape=SHAPES, nans=[None, 0, 1],
    wrong=[None, "bias", "whole bias", "z"],
)  # fmt: skip
def fused(curve, algorithm, types, layouts, factors, shape, nans, wrong):
    c, t = Convolution(shape, types, layouts, math=FMA_MATH), types.split()[2]
    ones = [1] * (len(shape.x) - 2)
    bias_shape = {"bias": (1, 5, *ones), "whole bias": shape.y}.get(wrong, (1, shape.w[0], *ones))
    bias = Tensor(bias_shape if nans is None else np.full(bias_shape, np.nan), t)
    z, (alpha, beta) = Tensor(bias_shape if wrong == "z" else shape.y, t, layouts.split()[2]), scalars(factors, t)
    arguments = alpha, *c.x, *c.w, c.how, algorithm, work(), WORK_BYTES, beta, *z, *bias, activation(curve, nans or 0)
    return outcome(dnn.cudnnConvolutionBiasActivationForward(handle(), *arguments, *c.y), c.y)
