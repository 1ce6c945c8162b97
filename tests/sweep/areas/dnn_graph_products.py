"""Convolutions and matrix products in cuDNN's graphs: alone, fused, and how they round."""

import numpy as np

from sweep.areas._convolving import ALGORITHMS, Shape
from sweep.areas._dnn_graph import Graph, or_refused, packed
from sweep.cases import sweep
from sweep.results import near

WAYS = list(ALGORITHMS)
RESULT = {"Forward": "y", "BackwardData": "x", "BackwardFilter": "w"}
SHAPES = {
    "plain": Shape((2, 16, 5, 4), (16, 16, 3, 3)),
    "odd": Shape((2, 3, 5, 4), (5, 3, 3, 3)),
    "1x1": Shape((2, 16, 4, 4), (32, 16, 1, 1), pad=0),
    "strided": Shape((2, 16, 7, 6), (16, 16, 3, 2), stride=2),
    "dilated": Shape((1, 16, 7, 6), (16, 16, 3, 3), dilation=2),
    "grouped": Shape((2, 32, 4, 4), (32, 16, 3, 3), groups=2),
    "depthwise": Shape((2, 16, 4, 4), (16, 1, 3, 3), groups=16),
    "1D": Shape((2, 16, 9), (16, 16, 3)),
    "3D": Shape((1, 16, 3, 4, 3), (16, 16, 3, 3, 3)),
    "4D": Shape((1, 16, 3, 3, 3, 3), (16, 16, 2, 2, 2, 2)),
}
TYPES = ["f4 f4 f4 f4", "f2 f2 f2 f4", "bf16 bf16 bf16 f4", "f8 f8 f8 f8", "f2 f2 f2 f2", "f2 f2 f4 f4", "f4 f4 f2 f4"]
TYPES += ["f2 f4 f4 f4", "f4 f4 f4 f2", "f4 f4 f4 f8", "f8 f8 f8 f4", "i1 i1 i1 i4", "i1 i1 f4 i4"]
TYPES += ["e4m3 e4m3 f2 f4", "bf16 bf16 bf16 bf16", "i4 i4 i4 i4"]
LAYOUTS = ["nhwc nhwc nhwc", "nchw nchw nchw", "nchw nchw nhwc", "nhwc nchw nhwc", "nchw nhwc nchw", "nhwc nhwc nchw"]
LAYOUTS += ["gaps nchw gaps"]


def convolution_tensors(graph, way, shape, types, layouts, result, **values):
    """`types` lists the inputs' and then the output's, and `layouts` those of x, w and y."""
    names = sorted("xwy", key=lambda name: name == RESULT[way])
    layout, made = dict(zip("xwy", layouts.split(), strict=True)), {}
    for name, t in zip(names, types.split(), strict=False):
        make = result if name == RESULT[way] else graph.input
        made[name] = make(values.get(name, getattr(shape, name)), t, layout[name])
    return made


def steps_of(shape):
    return {"pad": (shape.pad,) * 2, "stride": shape.stride, "dilation": shape.dilation}


@sweep(
    "way shape", "way types", "way layouts", "way mode", "way factors", "way after", way=WAYS, shape=SHAPES,
    types=TYPES, layouts=LAYOUTS, mode=[1, 0], factors=[(1, 0), (1.5, 0.5)], after=[0, 1, -1],
)  # fmt: skip
@or_refused
def convolution(way, shape, types, layouts, mode, factors, after):
    graph, y = Graph(), (*shape.y[:2], *(size + after for size in shape.y[2:]))
    tensors = convolution_tensors(graph, way, shape, types, layouts, graph.output, y=y)
    steps = steps_of(shape) | {"pad": (shape.pad, shape.pad + after)}
    graph.convolve(way, **tensors, compute=types.split()[3], mode=mode, factors=factors, **steps)
    return graph.results(0.02 if types.endswith("f2") else 0)


@sweep(
    "way types",
    "way shape",
    way=WAYS,
    types=[*TYPES[:7], *TYPES[11:14]],
    shape={name: SHAPES[name] for name in ("odd", "3D", "depthwise")},
)
def convolution_channels_first(way, types, shape):
    return convolution(way=way, shape=shape, types=types, layouts=LAYOUTS[1], mode=1, factors=(1, 0), after=0)


@sweep(
    "chain layout t", "way chain layout", "chain shape layout", "factors layout t",
    way=WAYS, chain=["add bias relu", "bias relu", "bias", "relu", "bias gelu", "scale bias elu", "add bias identity"],
    layout=["nhwc", "nchw"], t=["f2", "f4", "f8"], shape={name: SHAPES[name] for name in ("plain", "odd")},
    factors=[(1, 1), (1.5, 0.5), (1, 0)],
)  # fmt: skip
@or_refused
def fused_convolution(way, chain, layout, t, shape, factors):
    graph, compute = Graph(layout), "f8" if t == "f8" else "f4"
    tensors = convolution_tensors(graph, way, shape, f"{t} {t} {compute}", f"{layout} " * 3, graph.virtual)
    graph.convolve(way, **tensors, compute=compute, **steps_of(shape))
    last, steps = tensors[RESULT[way]], chain.split()
    for step in steps:
        to = graph.output(last.shape, t) if step == steps[-1] else compute
        if step == "add":
            scales = np.array(factors, compute)
            last = graph.pointwise("add", last, graph.input(last.shape, t), to=to, compute=compute, factors=scales)
        elif step in ("bias", "scale"):
            each = graph.input((last.shape[0], 1, 1, 1) if way == "BackwardFilter" else (1, last.shape[1], 1, 1), t)
            last = graph.pointwise("add" if step == "bias" else "mul", last, each, to=to, compute=compute)
        else:
            last = graph.pointwise(step, last, to=to, compute=compute)
    return graph.results()


@sweep("way place", way=WAYS, place=["before", "reduction", "two outputs", "stored"])
@or_refused
def convolution_among_others(way, place):
    graph, shape = Graph(), SHAPES["1x1"]
    result = graph.output if place in ("before", "stored") else graph.virtual
    tensors = convolution_tensors(graph, way, shape, "f2 f2 f4", LAYOUTS[0], result)
    last, first = tensors[RESULT[way]], "y" if way == "BackwardData" else "x"
    if place == "before":
        scale = graph.input((1, tensors[first].shape[1], 1, 1), "f2")
        tensors[first] = graph.pointwise("relu", graph.pointwise("mul", tensors[first], scale), to="f2")
    graph.convolve(way, **tensors, **steps_of(shape))
    if place == "reduction":
        graph.reduce(3, last, graph.output((1, 1, 1, 1)))
    for mode in {"two outputs": ["abs", "relu"], "stored": ["abs"]}.get(place, []):
        graph.pointwise(mode, last, to=graph.output(last.shape, "f2"))
    return graph.results()


SIZES = {
    "plain": ((2, 8, 16), (2, 16, 32)),
    "odd": ((2, 3, 5), (2, 5, 7)),
    "one a": ((1, 8, 16), (2, 16, 32)),
    "one b": ((2, 8, 16), (1, 16, 32)),
    "2D": ((8, 16), (16, 32)),
    "4D": ((2, 2, 8, 16), (2, 2, 16, 32)),
    "shared": ((4, 8, 16), (2, 16, 32)),
}


PRODUCT_TYPES = [TYPES[1], TYPES[0], *TYPES[2:6], *TYPES[7:], "i1 i1 i4 i4"]


def matrix_strides(shape, letter):
    *batch, rows, columns = range(len(shape))
    return packed(shape, (*batch, rows, columns) if letter == "r" else (*batch, columns, rows))


@sweep(
    "sizes fused", "types fused", "orders fused", sizes=SIZES, types=PRODUCT_TYPES,
    orders=["rcr", "rrr", "crr", "ccc"], fused=[None, "after", "before", "reduction"],
)  # fmt: skip
@or_refused
def product(sizes, types, orders, fused):
    graph, (*kinds, compute), (left, right) = Graph("nchw"), types.split(), sizes
    shapes = left, right, (*map(max, left[:-2], right[:-2]), left[-2], right[-1])
    a, b, c = zip(shapes, kinds, map(matrix_strides, shapes, orders), strict=True)
    a, b = graph.input(*a), graph.input(*b)
    if fused == "before":
        a = graph.pointwise("abs", a, to=a.t)
    if fused in (None, "before"):
        graph.multiply(a, b, graph.output(*c), compute)
        return graph.results(0.02 if compute == "f2" else 0)
    middle = graph.multiply(a, b, graph.virtual(c[0], "f4", c[2]), compute)
    if fused == "after":
        graph.pointwise("add", middle, graph.input((*[1] * (len(left) - 1), right[-1]), c[1]), to=graph.output(*c))
    else:
        graph.reduce(0, middle, graph.output((*c[0][:-1], 1)))
    return graph.results(0.02 if compute == "f2" else 0)


@sweep()
@or_refused
def two_products():
    graph, shape = Graph("nchw"), (2, 16, 16)
    middle = graph.multiply(graph.input(shape, "f2"), graph.input(shape, "f2"), graph.virtual(shape, "f2"))
    graph.multiply(middle, graph.input(shape, "f2"), graph.output(shape, "f2"))
    return graph.results()


@sweep("operator to", operator=range(5), to=[(2, 8, 1), (1, 1, 1), (2, 1, 16)])
@or_refused
def reduced_product(operator, to):
    graph = Graph("nchw")
    middle = graph.multiply(graph.input((2, 8, 16), "f2"), graph.input((2, 16, 16), "f2"), graph.virtual((2, 8, 16)))
    graph.reduce(operator, middle, graph.output(to))
    return graph.results()


@sweep(
    "mode compute", mode=["add", "div", "mod", "gt", "and", "exp", "tanh"],
    compute=["f4", "i4", "f2", "bool"],
)  # fmt: skip
@or_refused
def epilogue(mode, compute):
    graph, shape = Graph("nchw"), (1, 8, 16)
    middle = graph.multiply(graph.input(shape, "f2"), graph.input(np.eye(16)[None] * 4, "f2"), graph.virtual(shape))
    other = None if mode in ("exp", "tanh", "gelu") else graph.input(np.resize([-3, 2, 5], shape))
    graph.pointwise(mode, middle, other, to=graph.output(shape), compute=compute)
    return graph.results()


@sweep()
def approximate_gelu():
    return epilogue(mode="gelu", compute="f4")


@sweep("bias t", bias=[None, (1, 1, 16), (1, 8, 1), (2, 8, 16)], t=["f2", "f4"], mode=["gelu", "relu"])
@or_refused
def activated_product(bias, t, mode):
    graph, shape = Graph("nchw"), (2, 8, 16)
    middle = graph.multiply(graph.input(shape, t), graph.input(np.eye(16)[None] * 2, t), graph.virtual(shape))
    graph.pointwise(mode, graph.pointwise("add", middle, graph.input(bias)) if bias else middle, to=graph.output(shape))
    return graph.results()


@sweep("which fused", which=["m", "n", "k"], fused=[False, True])
@or_refused
def product_with_own_sizes(which, fused):
    graph = Graph("nchw")
    sizes = {which: graph.input(np.array([5, 8]).reshape(2, 1, 1), "i4")}
    a, b, c = graph.input((2, 8, 16), "f2"), graph.input((2, 16, 8), "f2"), graph.output((2, 8, 8), "f2")
    if fused:
        graph.pointwise("neg", graph.multiply(a, b, graph.virtual(c.shape), **sizes), to=c)
    else:
        graph.multiply(a, b, c, **sizes)
    return graph.results()


VALUES = {"up": 1 + 7 * 2**-13, "down": 1 + 2**-13, "even tie": 1 + 2**-11, "odd tie": 1 + 3 * 2**-11}
ROUNDED = {"64 channels": Shape((2, 64, 8, 8), (64, 64, 3, 3))}
ROUNDED |= {name: SHAPES[name] for name in ("plain", "odd", "1x1", "depthwise", "3D")}
TENSOR_CORES = 0


@sweep(
    "way layout shape", "way value", "layout value", "way layout without",
    way=WAYS, layout=["nhwc", "nchw"], shape=ROUNDED,
    value=VALUES, without=[None, TENSOR_CORES],
)  # fmt: skip
@or_refused
def convolution_rounding(way, layout, shape, value, without):
    """One input is all `value`, and the other has a single 1."""
    graph, (full, single) = Graph(), (name for name in "xwy" if name != RESULT[way])
    values = {full: np.full(getattr(shape, full), value), single: np.zeros(getattr(shape, single))}
    values[single][0, 0, *(size // 2 for size in values[single].shape[2:])] = 1
    tensors = convolution_tensors(graph, way, shape, TYPES[0], f"{layout} " * 3, graph.output, **values)
    graph.convolve(way, **tensors, **steps_of(shape))
    graph.run(without)
    return near(graph.outputs[0].get().max(), 2e-6)


@sweep("value fused", "without fused", value=VALUES, fused=[False, True], without=[None, TENSOR_CORES])
@or_refused
def product_rounding(value, fused, without):
    graph, shape = Graph("nchw"), (1, 64, 64)
    a, b, c = graph.input(np.full(shape, value)), graph.input(np.eye(64)[None]), graph.output(shape)
    if fused:
        graph.pointwise("abs", graph.multiply(a, b, graph.virtual(shape)), to=c)
    else:
        graph.multiply(a, b, c)
    graph.run(without)
    return near(c.get().max(), 0)


@sweep("after t", after=["product", "convolution", "pointwise"], t=["f4", "f2", "bf16", "e4m3", "i4"])
@or_refused
def virtual_rounding(after, t):
    """Whether a virtual tensor is rounded to its type. It holds 1.75 + 2**-12."""
    graph = Graph("nchw" if after == "product" else "nhwc")
    shape = (1, 16, 16) if after == "product" else (1, 16, 4, 4)
    middle, terms = graph.virtual(shape, t), np.array([1.75, 2**-12, *[0] * 14])
    if after == "product":
        graph.multiply(graph.input(np.ones(shape) * terms, "f2"), graph.input(np.ones(shape), "f2"), middle)
    elif after == "convolution":
        w = graph.input(np.ones((16, 1, 1, 1)) * terms.reshape(16, 1, 1), "f2")
        graph.convolve("Forward", graph.input(np.ones(shape), "f2"), w, middle, pad=(0, 0))
    else:
        graph.pointwise("abs", graph.input(np.full(shape, terms.sum())), to=middle)
    graph.pointwise("neg", middle, to=graph.output(shape))
    graph.run()
    return near(graph.outputs[0].get().max(), 0)
