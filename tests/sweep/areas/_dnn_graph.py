"""Builds graphs with cuDNN's backend calls, and runs them with the first engine that takes them."""

import ctypes
import functools
from typing import NamedTuple

import ml_dtypes
import numpy as np

from sweep.areas._dnn import dnn, handle, strides_of
from sweep.areas._outcomes import BFLOAT16, WORK_BYTES, work
from sweep.calling import Device, after_case, must, numbers
from sweep.results import TOLERANCES, near

TYPES = {"f4": 0, "f8": 1, "f2": 2, "i1": 3, "i4": 4, "u1": 6, "bf16": 9, "i8": 10, "bool": 11, "e4m3": 12, "e5m2": 13}
DTYPES = {"bf16": BFLOAT16, "e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2, "bool": "u1"}
ROUNDING = {"bf16": 2**-7, "e4m3": 2**-4, "e5m2": 2**-3}
MODES = {
    **dict(enumerate(["add", "mul", "min", "max", "sqrt", "add_square", "div", "mod", "pow", "sub", "abs", "ceil"])),
    **dict(enumerate(["cos", "exp", "floor", "log", "neg", "rsqrt"], 12)),
    **dict(enumerate(["sin", "tan", "erf", "identity", "reciprocal", "atan2"], 18)),
    **dict(enumerate(ACTIVATIONS := ["relu", "tanh", "sigmoid", "elu", "gelu", "softplus", "swish", "tanh_gelu"], 100)),
    **dict(enumerate([f"{each}_backward" for each in ACTIVATIONS], 200)),
    **dict(enumerate(["eq", "ne", "gt", "ge", "lt", "le"], 300)),
    **{400: "and", 401: "or", 402: "not", 501: "index", 601: "select"},
}
MODES = {name: number for number, name in MODES.items()}
DESCRIPTOR, HEURISTICS_A, FALLBACK = 15, 3, 2
MOST_SHOWN = 96


class Refused(Exception):
    """Cards refuse a graph at any of several steps, with any of several statuses."""


class Typed(NamedTuple):
    kind: int
    elements: np.ndarray


def enumerated(kind, number):
    return Typed(kind, np.array([number], "i4"))


def data_type(t):
    return enumerated(1, TYPES[t])


def listed(*descriptors):
    return Typed(DESCRIPTOR, np.array([each.value for each in descriptors], "u8"))


def typed(value):
    if isinstance(value, Typed):
        return value
    if isinstance(value, Descriptor | Tensor):
        return listed(value)
    elements = np.array(value, ndmin=1)
    return Typed({"b1": 2, "i8": 3, "f4": 4, "f8": 5, "u8": 6}[elements.dtype.str[1:]], elements)


class Descriptor:
    def __init__(self, kind):
        place = ctypes.c_void_p()
        self.kind, self.status = kind, dnn.cudnnBackendCreateDescriptor(kind, ctypes.byref(place))
        self.value, self._as_parameter_ = place.value, place
        if not self.status:
            after_case.callback(dnn.cudnnBackendDestroyDescriptor, place)

    def set(self, number, value):
        kind, elements = typed(value)
        return dnn.cudnnBackendSetAttribute(self, number, kind, len(elements), elements)

    def get(self, number, kind, elements):
        """The status, and how many elements it has put there."""
        count = np.full((), -7)
        return dnn.cudnnBackendGetAttribute(self, number, kind, len(elements), count, elements), int(count)


def finalized(kind, attributes):
    result = Descriptor(kind)
    statuses = (result.set(number, value) for number, value in attributes.items() if value is not None)
    if status := result.status or next(filter(None, statuses), 0) or dnn.cudnnBackendFinalize(result):
        raise Refused(kind, status)
    return result


def own_handle():
    return Typed(0, np.array([handle()], "u8"))


def configurations(graph):
    for mode in HEURISTICS_A, FALLBACK:
        heuristics, room = finalized(4, {201: graph, 200: enumerated(8, mode)}), np.zeros((), "i8")
        if not dnn.cudnnBackendGetAttribute(heuristics, 202, DESCRIPTOR, 0, room, None) and room:
            found = [Descriptor(3) for _ in range(room)]
            yield from found[: max(heuristics.get(202, *listed(*found))[1], 0)]


def notes_of(configuration):
    engine, notes = Descriptor(2), np.zeros(16, "i4")
    must(configuration.get(300, *listed(engine))[0])
    return notes[: engine.get(1303, 11, notes)[1]].tolist()


def packed(shape, order):
    """The strides with which the axes lie in this order, the outermost first."""
    strides = strides_of([shape[axis] for axis in order], "nchw")
    return tuple(strides[list(order).index(axis)] for axis in range(len(shape)))


class Tensor:
    def __init__(self, graph, shape, t, layout, flag=None, offsets=None, alignment=16):
        self.shape, self.t, self.uid, self.offsets = tuple(shape), t, len(graph.tensors) + 1, offsets
        self.strides = tuple(strides_of(shape, layout)) if isinstance(layout, str) else layout
        attributes = {
            900: alignment,
            901: data_type(t),
            902: self.shape,
            903: self.strides,
            906: self.uid,
            913: offsets,
        }
        self.value = finalized(17, attributes | ({flag: True} if flag else {})).value
        self.pointer = None
        graph.tensors.append(self)

    def fill(self, values):
        reach = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        memory = np.zeros(reach + 257, DTYPES.get(self.t, self.t))
        self._view(memory)[...] = values
        self.data = Device(memory)
        self.pointer = self.data.address
        return self

    def _view(self, memory):
        return np.ndarray(self.shape, memory.dtype, memory.view("u1"), 0, np.array(self.strides) * memory.itemsize)

    def get(self):
        memory = self.data.get()
        return memory if isinstance(memory, int) else self._view(memory)

    def shown(self, tolerance=0):
        """Some of its values, from all over it."""
        values = self.get()
        if isinstance(values, int):
            return values
        values = values.ravel()[:: values.size // MOST_SHOWN | 1]
        if values.dtype.kind in "iu":
            return values
        least = ROUNDING.get(self.t) or TOLERANCES[self.t]
        return near(values if self.t in TOLERANCES else values.astype("f4"), max(tolerance, least))


class Graph:
    def __init__(self, layout="nhwc"):
        self.layout, self.tensors, self.operations, self.outputs = layout, [], [], []

    def input(self, values, t="f4", layout=None, **options):
        """`values` may be a shape, for any numbers."""
        if isinstance(values, tuple):
            values = numbers("f8", *values) * (8 if t[0] == "i" else 1)
        return Tensor(self, values.shape, t, layout or self.layout, **options).fill(values)

    def output(self, shape, t="f4", layout=None, **options):
        self.outputs.append(self.input(np.ones(shape), t, layout, **options))
        return self.outputs[-1]

    def virtual(self, shape, t="f4", layout=None, **options):
        return Tensor(self, shape, t, layout or self.layout, 907, **options)

    def scalar(self, value, t="f4", dimensions=4):
        result = Tensor(self, (1,) * dimensions, t, "nchw", 908)
        result.number = np.array(value, t)
        result.pointer = result.number.ctypes.data
        return result

    def add(self, kind, attributes):
        self.operations.append(finalized(kind, attributes))

    def pointwise(self, mode, x, b=None, t=None, to="f4", compute="f4", how=None, factors=(None, None)):
        """`to` is the result, or the type of a virtual one."""
        if isinstance(to, str):
            widest = max((each for each in (x, b) if each), key=lambda each: np.prod(each.shape))
            to = self.virtual(widest.shape, to, widest.strides)
        function = finalized(0, {0: enumerated(14, MODES[mode]), 1: data_type(compute), **(how or {})})
        ports = {757: b, 756: to} if mode.endswith("backward") else {752: b, 758: t, 753: to}
        self.add(13, {750: function, 751: x, **ports, 754: factors[0], 755: factors[1]})
        return to

    def reduce(self, operator, x, y, compute="f4"):
        self.add(
            22, {1610: x, 1611: y, 1612: finalized(21, {1600: enumerated(18, operator), 1601: data_type(compute)})}
        )
        return y

    def multiply(self, a, b, c, compute="f4", m=None, n=None, k=None):
        self.add(
            19, {1520: a, 1521: b, 1522: c, 1523: finalized(18, {1500: data_type(compute)}), 1525: m, 1526: n, 1527: k}
        )
        return c

    def convolve(self, way, x, w, y, compute="f4", pad=(1, 1), stride=1, dilation=1, mode=1, factors=(1, 0)):
        count = len(x.shape) - 2
        before, after, strides, dilations = ((each,) * count for each in (*pad, stride, dilation))
        how = {106: count, 100: data_type(compute), 101: enumerated(7, mode), 102: dilations, 103: strides}
        how = finalized(1, how | {104: after, 105: before})
        kind, first = {"Forward": (10, 700), "BackwardData": (12, 706), "BackwardFilter": (11, 712)}[way]
        factors = np.array(factors, "f8" if compute == "f8" else "f4")
        self.add(kind, dict(enumerate((*factors, how, w, x, y), first)))

    def reshape(self, x, y):
        self.add(31, {2200: x, 2201: y})
        return y

    def described(self):
        return finalized(15, {800: own_handle(), 801: listed(*self.operations)})

    def plan(self, without_note=None):
        for configuration in configurations(self.described()):
            if without_note not in notes_of(configuration):
                try:
                    return finalized(5, {400: own_handle(), 401: configuration})
                except Refused:
                    continue
        raise Refused("no engine")

    def pack(self):
        real = [each for each in self.tensors if each.pointer is not None]
        pointers = np.array([each.pointer for each in real], "u8")
        return finalized(16, {1000: [each.uid for each in real], 1001: pointers, 1003: np.uint64(work())})

    def run(self, without_note=None):
        plan, size = self.plan(without_note), np.zeros(1, "i8")
        assert plan.get(402, 3, size)[0] == 0 and size[0] <= WORK_BYTES
        if status := dnn.cudnnBackendExecute(handle(), plan, self.pack()):
            raise Refused("execution", status)

    def results(self, tolerance=0):
        self.run()
        return 0, *(each.shown(tolerance) for each in self.outputs)


def or_refused(case):
    @functools.wraps(case)
    def guarded(**arguments):
        try:
            return case(**arguments)
        except Refused:
            return "refused"

    return guarded
