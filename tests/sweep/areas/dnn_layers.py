"""cuDNN's sums of tensors, activations, pooling, softmax and batch normalisation."""

import fnmatch

import numpy as np

from sweep.areas._dnn import FACTORS, FLOATS, LAYOUTS, Tensor, activation, descriptor, dnn, handle, scalars
from sweep.areas._outcomes import WORK_BYTES, integers, outcome, work
from sweep.calling import must, numbers, rng
from sweep.cases import around, declared, sweep

SHAPE = (2, 4, 3, 2)
SHAPES = {"4D": SHAPE, "5D": (2, 2, 3, 2, 2), "3D": (2, 3, 4), "6D": (2, 2, 1, 2, 2, 2)}
EDGES = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1.25, -1, 200, -200, 1, 2, 0.5]).reshape(1, 3, 2, 2)
WRONG = [None, "shape", "type", "layout", "null"]


def unlike(wrong, shape, t, layout="nchw"):
    """A tensor that differs in one way from what the call wants."""
    shape = (shape[0] + 1, *shape[1:]) if wrong == "shape" else shape
    result = Tensor(shape, "f2" if wrong == "type" else t, "nhwc" if wrong == "layout" else layout)
    if wrong == "null":
        result.data = None
    return result


SOURCES = {"same": SHAPE, "channel": (1, 4, 1, 1), "image": (1, 4, 3, 2), "plane": (1, 1, 3, 2), "one": (1, 1, 1, 1)}
SOURCES |= {"batch": (2, 1, 1, 1), "row": (1, 1, 1, 2), "other": (1, 2, 1, 1), "5D": (*SHAPE, 1)}


@sweep(
    "call source", "call t to", "call layout", "call factors nans", call=["Add", "Transform"], source=SOURCES,
    t=FLOATS, to=FLOATS, layout=LAYOUTS, factors=FACTORS, nans=[None, "x", "y"],
)  # fmt: skip
def combine(call, source, t, to, layout, factors, nans):
    x = Tensor(np.full(source, np.nan) if nans == "x" else source, t)
    y, (alpha, beta) = Tensor(np.full(SHAPE, np.nan) if nans == "y" else SHAPE, to, layout), scalars(factors, to)
    return outcome(dnn[f"cudnn{call}Tensor"](handle(), alpha, *x, beta, *y), y)


# Undefined: the call reads factors of its source's type, and these give it floats for doubles.
for label in fnmatch.filter(declared, "combine call=Transform * t=f8 to=?[!8]*"):
    del declared[label]


@sweep("call t", "call layout", "call value", call=["Set", "Scale"], t=FLOATS, layout=LAYOUTS, value=[1.5, 0])
def whole_tensor(call, t, layout, value):
    y = Tensor(EDGES, t, layout)
    given = Tensor(np.full((1, 1, 1, 1), value), t).data.array if call == "Set" else scalars([value], t)[0]
    return outcome(dnn[f"cudnn{call}Tensor"](handle(), *y, given), y)


def both_ways(layer, options, x, y, dy, dx, t, factors):
    """The gradient is taken at the output of a plain forward pass."""
    (alpha, beta), (one, zero), forward = scalars(factors, t), scalars((1, 0), t), dnn[f"cudnn{layer}Forward"]
    first = outcome(forward(handle(), *options, alpha, *x, beta, *y), y)
    forward(handle(), *options, one, *x, zero, *y)
    inputs = *y, *dy, *(() if layer == "Softmax" else x)
    return first, outcome(dnn[f"cudnn{layer}Backward"](handle(), *options, alpha, *inputs, beta, *dx), dx)


@sweep(
    "mode t", "mode layout", mode=[1, 0, 2, 3, 4, 5, 6], t=FLOATS, layout=LAYOUTS, shape=SHAPES, factors=FACTORS,
    wrong=WRONG,
)  # fmt: skip
def activate(mode, t, layout, shape, factors, wrong):
    how, x, dy, dx = activation(mode), *(Tensor(shape, t, layout) for _ in range(3))
    must(dnn.cudnnSetActivationDescriptorSwishBeta(how, 0.75))
    return both_ways("Activation", [how], x, unlike(wrong, shape, t, layout), dy, dx, t, factors)


@sweep(
    "mode nans t", "mode coefficient", mode=[1, 0, 2, 3, 4, 6], nans=[0, 1], t=FLOATS[:3],
    coefficient=[1.25, 0.0, -1.0],
)  # fmt: skip
def activate_edges(mode, nans, t, coefficient):
    x, y, dy, dx = Tensor(EDGES, t), Tensor(EDGES.shape, t), Tensor(np.ones(EDGES.shape), t), Tensor(EDGES.shape, t)
    return both_ways("Activation", [activation(mode, nans, coefficient)], x, y, dy, dx, t, (1, 0))


@sweep("mode zeros", mode=[1, 0, 2, 3, 4], zeros=["x", "y"])
def gradient_reads(mode, zeros):
    """Programs that activate in place have lost the input."""
    x, y = (Tensor(np.zeros(SHAPE) if zeros == name else SHAPE) for name in "xy")
    dy, dx, (one, zero) = Tensor(SHAPE), Tensor(SHAPE), scalars((1, 0), "f4")
    return outcome(dnn.cudnnActivationBackward(handle(), activation(mode), one, *y, *dy, *x, zero, *dx), dx)


def pooling(mode, nans, window, pad, stride, count=2):
    how = descriptor("Pooling")
    must(dnn.cudnnSetPoolingNdDescriptor(how, mode, nans, count, *(integers(n, n, n) for n in (window, pad, stride))))
    return how


WINDOWS = {"3 1 2": (3, 1, 2), "2 0 2": (2, 0, 2), "2 0 1": (2, 0, 1), "1 0 3": (1, 0, 3), "3 2 1": (3, 2, 1)}


@sweep(
    "mode t", "mode layout", "mode window", "mode count", "mode extra", "mode factors", "mode wrong",
    mode=range(4), t=FLOATS, layout=LAYOUTS, window=WINDOWS | {"2 0 2 up": (2, 0, 2, 1), "3 1 2 up": (3, 1, 2, 1)},
    count=[2, 3], extra=[0, -1], factors=FACTORS, wrong=WRONG,
)  # fmt: skip
def pool(mode, t, layout, window, count, extra, factors, wrong):
    """`extra` and "up" give the output fewer or more windows than fit."""
    (span, pad, stride, *up), shape = window, (1, 2, 5, 5, 3)[: 2 + count] if len(window) == 3 else (1, 2, 5, 5)
    shape = (1, 2, 4, 4) if up and pad else shape
    out = (1, 2, *((size + 2 * pad - span) // stride + 1 + extra + len(up) for size in shape[2:]))
    x = Tensor(rng.permutation(np.prod(shape)).reshape(shape) / 8 - 4, t, layout)
    tensors = x, unlike(wrong, out, t, layout), Tensor(out, t, layout), Tensor(shape, t, layout)
    return both_ways("Pooling", [pooling(mode, 0, span, pad, stride, count)], *tensors, t, factors)


CORNERS = {
    "first NaN": [np.nan, -1, 2, 1],
    "last NaN": [1, -1, 2, np.nan],
    "two NaNs": [1, np.nan, 2, np.nan],
    "all NaN": [np.nan] * 4,
    "all -inf": [-np.inf] * 4,
    "inf": [1, np.inf, 2, np.inf],
    "tied": [1, 2, 2, 2],
}


@sweep("mode nans values", "t nans values", mode=[0, 1, 3], nans=[0, 1], values=CORNERS, t=FLOATS[:3])
def pool_edges(mode, nans, values, t):
    x, y, dy = Tensor(np.reshape(values, (1, 1, 2, 2)), t), Tensor((1, 1, 1, 1), t), Tensor(np.ones((1, 1, 1, 1)), t)
    return both_ways("Pooling", [pooling(mode, nans, 2, 0, 2)], x, y, dy, Tensor(x.shape, t), t, (1, 0))


@sweep(mode=range(4))
def pool_gradient_without_data(mode):
    dy, dx, (one, zero) = Tensor((1, 1, 2, 2)), Tensor((1, 1, 4, 4)), scalars((1, 0), "f4")
    arguments = one, None, None, *dy, None, None, zero, *dx
    return outcome(dnn.cudnnPoolingBackward(handle(), pooling(mode, 0, 2, 0, 2), *arguments), dx)


@sweep(
    "algorithm mode", "algorithm t", "mode layout", "mode shape", algorithm=[1, *around([0, 2])],
    mode=around(range(2)), t=FLOATS, layout=LAYOUTS, shape=SHAPES, factors=FACTORS, wrong=WRONG,
)  # fmt: skip
def softmax(algorithm, mode, t, layout, shape, factors, wrong):
    x, dy, dx = (Tensor(shape, t, layout) for _ in range(3))
    return both_ways("Softmax", (algorithm, mode), x, unlike(wrong, shape, t, layout), dy, dx, t, factors)


ROWS = {"large": [200, 200], "small": [-200, -200], "apart": [100, -100], "NaN": [np.nan, 1], "inf": [np.inf, 1]}


@sweep(
    "algorithm mode values", "algorithm t", algorithm=range(3), mode=[0, 1], t=FLOATS[:3],
    values=ROWS | {"-inf": [-np.inf, 1], "all -inf": [-np.inf, -np.inf]},
)  # fmt: skip
def softmax_edges(algorithm, mode, t, values):
    x, y, (one, zero) = Tensor(np.reshape(values, (1, 2, 1, 1)), t), Tensor((1, 2, 1, 1), t), scalars((1, 0), t)
    return outcome(dnn.cudnnSoftmaxForward(handle(), algorithm, mode, one, *x, zero, *y), y)


def parameters(count, mode, t, shape, given):
    """`given` spoils their type or shape."""
    shape = (1, *shape[1:]) if (mode == 0) != (given == "other mode's") else (1, shape[1], *[1] * (len(shape) - 2))
    shape = (1,) * len(shape) if given == "one" else shape
    kind = given if given in FLOATS else "f8" if t == "f8" else "f4"
    return [Tensor(abs(numbers("f8", *shape)) + 0.5, kind) for _ in range(count)]


NORMALISED = {
    "mode": [1, *around([0, 2])],
    "t": FLOATS,
    "layout": LAYOUTS,
    "shape": SHAPES | {"single": (1, 2, 1, 1)},
    "factors": FACTORS,
    "epsilon": [1e-3, 1e-9, -1e-9, 1.0],
    "given": [None, "f8", "f2", "other mode's", "one"],
    "wrong": WRONG,
}
CROSSED = "mode t", "mode layout", "mode given"


@sweep(*CROSSED, **NORMALISED)
def normalise_inference(mode, t, layout, shape, factors, epsilon, given, wrong):
    x, y, each = Tensor(shape, t, layout), unlike(wrong, shape, t, layout), parameters(4, mode, t, shape, given)
    arguments = *scalars(factors, t), *x, *y, each[0].descriptor, *(one.data for one in each), epsilon
    return outcome(dnn.cudnnBatchNormalizationForwardInference(handle(), mode, *arguments), y)


@sweep(*CROSSED, **NORMALISED, momentum=[0.25, 0.0, 1.0, 2.0], null=["", "01", "23", "0", "3"])
def normalise_training(mode, t, layout, shape, factors, epsilon, given, wrong, momentum, null):
    x, y = Tensor(shape, t, layout), unlike(wrong, shape, t, layout)
    scale, bias, *kept = parameters(6, mode, t, shape, given)
    places = [None if str(index) in null else each.data for index, each in enumerate(kept)]
    arguments = *scalars(factors, t), *x, *y, *scale, bias.data, momentum, *places[:2], epsilon, *places[2:]
    return outcome(dnn.cudnnBatchNormalizationForwardTraining(handle(), mode, *arguments), y, *kept)


@sweep(*CROSSED, **NORMALISED, null=["", "01", "0"])
def normalise_gradient(mode, t, layout, shape, factors, epsilon, given, wrong, null):
    x, dy, dx = Tensor(shape, t, layout), Tensor(shape, t, layout), unlike(wrong, shape, t, layout)
    scale, d_scale, d_bias, *saved = parameters(5, mode, t, shape, given)
    places = [None if str(index) in null else each.data for index, each in enumerate(saved)]
    arguments = *scalars(factors, t) * 2, *x, *dy, *dx, *scale, d_scale.data, d_bias.data, epsilon, *places
    return outcome(dnn.cudnnBatchNormalizationBackward(handle(), mode, *arguments), dx, d_scale, d_bias)


@sweep(
    "operations mode", "operations t layout", "operations curve", operations=around(range(3)), mode=[2, 1, 0],
    t=["f2", "f4"], layout=["nhwc", "nchw"], curve=[1, 0, 5, None],
)  # fmt: skip
def normalise_fused(operations, mode, t, layout, curve):
    x, z, y, dy, dz, dx = (Tensor(SHAPE, t, layout) for _ in range(6))
    scale, bias, mean, variance, d_scale, d_bias, *saved = parameters(8, mode, t, SHAPE, None)
    how, factors, start = (
        curve if curve is None else activation(curve),
        scalars((1, 0), t),
        (handle(), mode, operations),
    )
    d, each, size = x.descriptor, scale.descriptor, np.zeros((), "u8")
    sizes = (
        dnn.cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(*start, d, d, d, each, how, size),
        dnn.cudnnGetBatchNormalizationBackwardExWorkspaceSize(*start, d, d, d, d, d, each, how, size),
        dnn.cudnnGetBatchNormalizationTrainingExReserveSpaceSize(*start, how, d, size),
    )
    half = WORK_BYTES // 2
    end = 1e-3, saved[0].data, saved[1].data, how, work(), half, work() + half, half
    arguments = *factors, *x, *z, *y, *scale, bias.data, 0.25, mean.data, variance.data, *end
    if status := dnn.cudnnBatchNormalizationForwardTrainingEx(*start, *arguments):
        return status, sizes
    arguments = *factors * 2, *x, *y, *dy, *dz, *dx, *scale, bias.data, d_scale.data, d_bias.data, *end
    backward = outcome(dnn.cudnnBatchNormalizationBackwardEx(*start, *arguments), dx, dz, d_scale, d_bias)
    return outcome(0, y, mean, variance), sizes, backward
