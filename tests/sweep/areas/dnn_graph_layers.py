"""Pointwise operations, reductions, normalisation, resampling and reshaping in cuDNN's graphs."""

import numpy as np

from sweep.areas._dnn_graph import MODES, Graph, Typed, data_type, enumerated, finalized, listed, or_refused
from sweep.calling import numbers, rng
from sweep.cases import sweep

SHAPE = (2, 8, 2, 3)
BINARY = ["add", "mul", "min", "max", "add_square", "div", "mod", "pow", "sub", "atan2", "and", "or", "select"]
BINARY += ["eq", "ne", "gt", "ge", "lt", "le"]
EDGES = np.resize([np.nan, np.inf, -np.inf, 0, -0.0, 1.25, -1, 6, -6, 1, 2, 0.5, -0.5], SHAPE)


def operands(graph, mode, x, t, other=SHAPE):
    b = graph.input(other, t) if mode in BINARY or mode.endswith("backward") else None
    condition = graph.pointwise("gt", b, x, to="bool") if mode == "select" else None
    return x, b, condition


@sweep("mode values", mode=MODES.keys(), values=["plain", "edges"])
@or_refused
def pointwise(mode, values):
    graph = Graph()
    x = graph.input(EDGES if values == "edges" else SHAPE)
    how = {9: 3} if mode == "index" else None
    inputs = operands(graph, mode, x, "f4")
    if mode in ("and", "or", "not"):
        truths = [each and graph.pointwise("gt", each, graph.input(SHAPE), to="bool") for each in inputs]
        condition = graph.pointwise(mode, *truths, to="bool", compute="bool")
        graph.pointwise("select", x, graph.input(SHAPE), condition, to=graph.output(SHAPE))
    else:
        graph.pointwise(mode, *inputs, to=graph.output(SHAPE), how=how)
    return graph.results()


@sweep(
    "mode types", mode=["add", "mod", "identity", "and"],
    types=[
        "f2 f2 f4", "bf16 bf16 f4", "f2 f2 f2", "f8 f8 f8", "f8 f8 f4", "i4 i4 i4", "i4 f4 f4", "f4 i4 f4", "f4 i1 f4",
        "f4 e4m3 f4", "f4 f4 i4", "i8 i8 i8", "f4 f4 bool",
    ],
)  # fmt: skip
@or_refused
def pointwise_types(mode, types):
    graph, (source, target, compute) = Graph(), types.split()
    x = graph.input(SHAPE, source)
    others = operands(graph, mode, x, source, rng.choice([-3, -2, 1, 2, 5], SHAPE))
    graph.pointwise(mode, *others, to=graph.output(SHAPE, target), compute=compute)
    return graph.results()


@sweep("to fused", to=["i1", "u1", "i4", "f2", "e4m3", "e5m2"], fused=[False, True])
@or_refused
def conversion(to, fused):
    graph, shape = Graph("nchw"), (1, 16, 16)
    x = graph.input(np.resize([0.5, 1.5, 2.5, -0.75, -1.5, 300, -300, 1e5, -1e5, 1e10, np.inf, np.nan], shape))
    if fused:
        zeros = graph.multiply(graph.input(np.zeros(shape), "f2"), graph.input(shape, "f2"), graph.virtual(shape))
        graph.pointwise("add", zeros, x, to=graph.output(shape, to))
    else:
        graph.pointwise("identity", x, to=graph.output(shape, to))
    graph.run()
    return graph.outputs[0].get().ravel()[:12].astype("f8")


PARAMETERS = {
    "relu clipped": {3: -0.5, 4: 1.25},
    "relu leaky": {5: 0.25},
    "relu leaky and clipped": {3: 0.5, 4: 1.25, 5: 0.25},
    "relu keeping NaNs": {2: enumerated(10, 1)},
    "relu dropping NaNs": {2: enumerated(10, 0)},
    "relu steep": {5: 2.0},
    "elu": {6: 0.5},
    "softplus": {7: 2.0},
    "swish": {8: 2.0},
}


@sweep("name way", name=PARAMETERS.keys(), way=["", "_backward"])
@or_refused
def activation_parameters(name, way):
    graph, mode = Graph(), name.split()[0] + way
    x = graph.input(EDGES if "NaN" in name else np.nan_to_num(EDGES, posinf=3, neginf=-3))
    graph.pointwise(mode, *operands(graph, mode, x, "f4"), to=graph.output(SHAPE), how=PARAMETERS[name])
    return graph.results()


@sweep(
    "shape layouts",
    shape=[SHAPE, (2, 3, 2, 3), (2, 4, 8), (2, 8, 2, 2, 2), (32,)],
    layouts=["nhwc nhwc", "nchw nchw", "nchw nhwc", "gaps gaps"],
    other=["same", "channel", "row", "one", "by value", "first", "short"],
    factors=[(1, 1), (2, 1), (1, 0.5)],
)
@or_refused
def pointwise_shapes(shape, layouts, other, factors):
    first, second = layouts.split() if len(shape) > 1 else ("nchw", "nchw")
    graph = Graph(first)
    shapes = {"same": shape, "channel": (1, 8, 1, 1), "row": (2, 1, 2, 3), "one": (1, 1, 1, 1), "short": (2, 3)}
    x = graph.input(shapes["channel"] if other == "first" else shape)
    b = graph.scalar(1.5) if other == "by value" else graph.input(shapes.get(other, shape))
    graph.pointwise("sub", x, b, to=graph.output(shape, layout=second), factors=np.array(factors, "f4"))
    return graph.results()


@sweep(way=["written", "read"])
@or_refused
def truth_values(way):
    graph = Graph()
    if way == "written":
        graph.pointwise("gt", graph.input(SHAPE), graph.input(SHAPE), to=graph.output(SHAPE, "bool"))
    else:
        condition = graph.input(rng.integers(0, 256, SHAPE), "bool")
        graph.pointwise("select", graph.input(SHAPE), graph.input(SHAPE), condition, to=graph.output(SHAPE))
    return graph.results()


@sweep(
    "operator fused", "to fused", "types fused", operator=range(9),
    fused=[True, False],
    to=[(1, 8, 1, 1), (1, 1, 1, 1), (2, 1, 2, 3), (2, 8, 1, 1), (2, 4, 2, 3), (2, 8, 2, 1)], layout=["nhwc", "nchw"],
    types=["f4 f4 f4", "f2 f4 f4", "f2 f2 f4", "i4 i4 i4", "f8 f8 f8"],
)  # fmt: skip
@or_refused
def reduction(operator, fused, to, layout, types):
    graph, (source, target, compute) = Graph(layout), types.split()
    x = graph.input(SHAPE, source)
    graph.reduce(operator, graph.pointwise("neg", x) if fused else x, graph.output(to, target), compute)
    return graph.results()


NORMS = {"layer": 0, "instance": 1, "batch": 2, "group": 3, "rms": 4, "adaptive": 5}
NORM_SHAPE = (4, 16, 2, 2)


def norm_shapes(norm):
    """Of the input, the parameters and the statistics."""
    n, c, h, w = NORM_SHAPE
    if norm == "adaptive":
        return (n, 3, c), (n, 1, c), (n, 3, 1)
    statistics = {"instance": (n, c, 1, 1), "batch": (1, c, 1, 1), "group": (n, 4, 1, 1)}
    return NORM_SHAPE, (1, c, 1, 1) if norm in statistics else (1, c, h, w), statistics.get(norm, (n, 1, 1, 1))


NORM_AXES = {
    "norm": NORMS.keys(),
    "t": ["f2", "f4", "bf16", "f8"],
    "layout": ["nhwc", "nchw"],
    "parameters": ["f4", "f2"],
}


@sweep(
    "norm trains layout", "norm t", "norm parameters", "norm without", "norm fused parameters", "norm trains fused",
    trains=[1, 0], fused=[False, True], without=[None, "bias", "scale bias", "running"], **NORM_AXES,
)  # fmt: skip
@or_refused
def normalization(norm, trains, t, layout, parameters, without, fused):
    shape, each, statistics = norm_shapes(norm)
    graph, without = Graph("nchw" if norm == "adaptive" else layout), without or ""
    y = graph.virtual(shape, t) if fused else graph.output(shape, t)
    attributes = {2000: enumerated(27, NORMS[norm]), 2001: enumerated(28, trains), 2002: graph.input(shape, t), 2013: y}
    for number, name in (2005, "scale"), (2006, "bias"):
        attributes[number] = None if name in without else graph.input(each, parameters)
    if norm == "batch" and not trains:
        attributes |= {2003: graph.input(statistics), 2004: graph.input(statistics)}
    else:
        attributes[2007] = graph.scalar(0.125, dimensions=len(shape))
    if trains:
        attributes |= {2003: None if norm == "rms" else graph.output(statistics), 2004: graph.output(statistics)}
    if trains and norm == "batch" and "running" not in without:
        attributes |= {2008: graph.scalar(0.25), 2009: graph.input(statistics), 2010: graph.input(statistics)}
        attributes |= {2011: graph.output(statistics), 2012: graph.output(statistics)}
    graph.add(29, attributes)
    if fused:
        graph.pointwise("relu", y, to=graph.output(shape, t))
    return graph.results()


@sweep(
    "norm layout",
    "norm t",
    "norm parameters",
    "norm without",
    without=[None, "bias", "statistics"],
    **NORM_AXES,
)
@or_refused
def normalization_backward(norm, t, layout, parameters, without):
    shape, each, statistics = norm_shapes(norm)
    graph = Graph("nchw" if norm == "adaptive" else layout)
    x, dy = graph.input(shape, t), graph.input(shape, t)
    attributes = {2100: enumerated(27, NORMS[norm]), 2101: x, 2104: dy}
    attributes |= {
        2105: graph.input(each, parameters),
        2109: graph.output(shape, t),
        2107: graph.output(each, parameters),
    }
    attributes[2108] = None if without == "bias" else graph.output(each, parameters)
    if without == "statistics":
        attributes[2106] = graph.scalar(0.125, dimensions=len(shape))
    else:
        attributes[2102] = None if norm == "rms" else graph.input(statistics)
        attributes[2103] = graph.input(abs(numbers("f8", *statistics)) + 0.25)
    graph.add(30, attributes)
    return graph.results()


RESAMPLINGS = {"maximum": 3, "average": 2, "average without padding": 4, "bilinear": 1, "nearest": 0}
IMAGE = (2, 8, 5, 4)


def resampler(mode, count, window, before, after, stride, padding=None, nans=None):
    def fractions(value):
        return Typed(26, np.array([float(value).as_integer_ratio()] * count, "i8"))

    padding = {"maximum": 1, "bilinear": 2, "nearest": 2}.get(mode, 0) if padding is None else padding
    attributes = {
        1702: count,
        1700: enumerated(21, RESAMPLINGS[mode]),
        1701: data_type("f4"),
        1708: enumerated(22, padding),
    }
    attributes |= {1703: fractions(after), 1704: fractions(before), 1705: fractions(stride), 1706: fractions(window)}
    return finalized(24, attributes | {1707: None if nans in (None, "unset") else enumerated(10, nans)})


def pooled(shape, window, before, after, stride):
    return *shape[:2], *((size + before + after - window) // stride + 1 for size in shape[2:])


POOLING = {
    "mode": list(RESAMPLINGS)[:3],
    "steps": [(3, 1, 1, 2), (2, 0, 0, 2), (3, 0, 1, 1), (2, 1, 0, 1)],
    "layout": ["nhwc", "nchw"],
    "t": ["f4", "f2", "bf16", "f8", "i1"],
    "shape": [IMAGE, (1, 8, 3, 4, 3), (2, 3, 5, 4)],
}


@sweep(
    "mode steps layout", "mode padding", "index layout", "t layout", "shape layout", "nans layout",
    index=[None, "i1", "i4"], padding=[None, 0, 1, 2], nans=[None, 0, 1, "unset"], **POOLING,
)  # fmt: skip
@or_refused
def pooling(mode, steps, layout, t, shape, index, padding, nans):
    graph, small = Graph(layout), pooled(shape, *steps)
    x = graph.input(shape if nans is None else np.resize(EDGES, shape), t)
    how = resampler(mode, len(shape) - 2, *steps, padding, nans)
    graph.add(25, {1710: x, 1711: graph.output(small, t), 1712: index and graph.output(small, index), 1716: how})
    return graph.results()


@sweep("mode steps layout", "given layout", "t layout", "shape layout", given=["index", "input", "both"], **POOLING)
@or_refused
def pooling_backward(mode, steps, layout, t, shape, given):
    forward, graph, small = Graph(layout), Graph(layout), pooled(shape, *steps)
    how = resampler(mode, len(shape) - 2, *steps)
    attributes = {1720: graph.output(shape, t), 1721: graph.input(small, t), 1725: how}
    if mode == "maximum":
        forward.layout = "nhwc"
        x, y, index = forward.input(shape), forward.output(small), forward.output(small, "i1")
        forward.add(25, {1710: x, 1711: y, 1712: index, 1716: resampler(mode, len(shape) - 2, *steps)})
        forward.run()
        if given != "input":
            attributes[1722] = graph.input(index.get(), "i1")
        if given != "index":
            attributes |= {1726: graph.input(x.get(), t), 1727: graph.input(y.get(), t)}
    graph.add(26, attributes)
    return graph.results()


@sweep(
    "mode steps", mode=["bilinear", "nearest"], steps=[(2, 0.5, 1, 0.5), (1, 0, 0.5, 0.5), (2, 0.5, 0.5, 0.5)],
    layout=["nhwc", "nchw"], t=["f4", "f2"],
)  # fmt: skip
@or_refused
def upsampling(mode, steps, layout, t):
    graph = Graph(layout)
    graph.add(
        25, {1710: graph.input((1, 8, 3, 2), t), 1711: graph.output((1, 8, 6, 4), t), 1716: resampler(mode, 2, *steps)}
    )
    return graph.results()


RESHAPED = {
    "transposed": ((2, 16, 8), (128, 1, 16)),
    "merged": ((1, 16, 16), (256, 16, 1)),
    "other sizes": ((2, 16, 8), (128, 8, 1)),
}


@sweep(
    "to place", to=RESHAPED, place=["alone", "after pointwise", "before pointwise", "before product", "after product"]
)
@or_refused
def reshape(to, place):
    graph, (shape, strides) = Graph("nchw"), to
    x = graph.input((2, 8, 16), "f2")
    if place == "after pointwise":
        x = graph.pointwise("neg", x, to="f2")
    elif place == "after product":
        x = graph.multiply(x, graph.input((2, 16, 16), "f2"), graph.virtual(x.shape, "f2"))
    y = graph.reshape(x, (graph.virtual if "before" in place else graph.output)(shape, "f2", strides))
    if place == "before pointwise":
        graph.pointwise("neg", y, to=graph.output(shape, "f2", strides))
    elif place == "before product":
        graph.multiply(y, graph.input((shape[0], shape[2], 8), "f2"), graph.output((*shape[:2], 8), "f2"))
    return graph.results()


@sweep("axis then", "in_place then", axis=[1, 0, 3], then=[None, "pointwise", "convolution"], in_place=[None, 0])
@or_refused
def concatenation(axis, then, in_place):
    graph, part = Graph(), (2, 64, 4, 4)
    shape = tuple(size * (1 + (each == axis)) for each, size in enumerate(part))
    y = graph.virtual(shape, "f2") if then else graph.output(shape, "f2")
    graph.add(27, {1800: axis, 1801: listed(graph.input(part, "f2"), graph.input(part, "f2")), 1802: in_place, 1803: y})
    if then == "pointwise":
        graph.pointwise("neg", y, to=graph.output(shape, "f2"))
    elif then == "convolution":
        graph.convolve("Forward", y, graph.input((shape[1], shape[1], 3, 3), "f2"), graph.output(shape, "f2"))
    return graph.results()


@sweep(distribution=[0, 1])
@or_refused
def random_numbers(distribution):
    graph = Graph()
    how = finalized(32, {2300: enumerated(29, distribution), 2301: 0.0, 2302: 1.0, 2303: 1.0, 2304: 0.0, 2305: 1.0})
    seed, offset = (graph.input(np.ones((1, 1, 1, 1)), "i8") for _ in range(2))
    graph.add(33, {2310: graph.output(SHAPE), 2311: seed, 2312: how, 2313: offset})
    return graph.results()
