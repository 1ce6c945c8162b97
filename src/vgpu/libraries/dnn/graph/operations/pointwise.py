"""Elementwise operations, whose inputs are broadcast, and reductions."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.graph.attributes import (
    BOOL,
    BOOLEAN,
    DATA_TYPE,
    DOUBLE,
    FLOAT,
    INT64,
    NAN_MODE,
    Attribute,
    Element,
    factor,
)
from vgpu.libraries.dnn.graph.descriptors import Described, described
from vgpu.libraries.dnn.graph.evaluation import Evaluation, Kernel
from vgpu.libraries.dnn.graph.operations.operation import Operation
from vgpu.libraries.dnn.graph.tensors import Tensor, reads, writes
from vgpu.libraries.dnn.tensors import INT32
from vgpu.maths import attention
from vgpu.maths.elements import Dtype, Values, converted
from vgpu.maths.pointwise import REDUCTIONS, Activations, divide, erf, positions, reduced, selected
from vgpu.server.accepted import Choice
from vgpu.server.thread import Thread


class Domain(enum.Enum):
    """What a mode can compute in."""

    FLOATS = enum.auto()
    NUMBERS = enum.auto()  # floats or integers
    TRUTH = enum.auto()


class Mode(NamedTuple):
    """`ports` names the operation's tensors: those that `function` takes, then the result."""

    function: Callable[..., Values]
    domain: Domain = Domain.FLOATS
    ports: tuple[str, ...] = ("x", "y")
    parametrised: bool = False  # the function takes the activations' parameters first


def _binary(function: Callable[..., Values], domain: Domain = Domain.NUMBERS) -> Mode:
    return Mode(function, domain, ("x", "b", "y"))


def _gradient(slope: Callable[[Activations, Values], Values]) -> Mode:
    return Mode(lambda given, x, dy: dy * slope(given, x), ports=("x", "dy", "dx"), parametrised=True)


ADD, _SUBTRACT, _DIVIDE, EXP = _binary(np.add), _binary(np.subtract), _binary(divide), Mode(np.exp)
RELU, GELU = Mode(Activations.relu, parametrised=True), Mode(Activations.gelu, parametrised=True)
IDENTITY, _INDEX = Mode(np.asarray, Domain.NUMBERS), Mode(positions, Domain.NUMBERS)
_ACTIVATIONS = (
    (Activations.relu, Activations.relu_slope),
    (Activations.tanh, Activations.tanh_slope),
    (Activations.sigmoid, Activations.sigmoid_slope),
    (Activations.elu, Activations.elu_slope),
    (Activations.gelu, Activations.gelu_slope),
    (Activations.softplus, Activations.softplus_slope),
    (Activations.swish, Activations.swish_slope),
    (Activations.tanh_gelu, Activations.tanh_gelu_slope),
)
_COMPARISONS = np.equal, np.not_equal, np.greater, np.greater_equal, np.less, np.less_equal
_MODES = {
    0: ADD,
    1: _binary(np.multiply),
    2: _binary(np.fmin),
    3: _binary(np.fmax),
    4: Mode(np.sqrt),
    5: _binary(lambda x, b: x + b * b),
    6: _DIVIDE,
    7: _binary(np.fmod),
    8: _binary(np.float_power, Domain.FLOATS),
    9: _SUBTRACT,
    10: Mode(np.abs, Domain.NUMBERS),
    11: Mode(np.ceil, Domain.NUMBERS),
    12: Mode(np.cos),
    13: EXP,
    14: Mode(np.floor, Domain.NUMBERS),
    15: Mode(np.log),
    16: Mode(np.negative, Domain.NUMBERS),
    17: Mode(lambda x: 1 / np.sqrt(x)),
    18: Mode(np.sin),
    19: Mode(np.tan),
    20: Mode(erf),
    21: IDENTITY,
    22: Mode(lambda x: 1 / x),
    23: _binary(np.arctan2, Domain.FLOATS),
    **{number: Mode(value, parametrised=True) for number, (value, _) in enumerate(_ACTIVATIONS, 100)},
    **{number: _gradient(slope) for number, (_, slope) in enumerate(_ACTIVATIONS, 200)},
    **{number: _binary(comparison) for number, comparison in enumerate(_COMPARISONS, 300)},
    400: _binary(np.logical_and, Domain.TRUTH),
    401: _binary(np.logical_or, Domain.TRUTH),
    402: Mode(np.logical_not, Domain.TRUTH),
    501: _INDEX,
    601: Mode(selected, Domain.NUMBERS, ("x", "b", "t", "y")),
}
# Where a card's kernel computes something else than the mode says.
_SUBSTITUTES: dict[tuple[Kernel, Mode], Callable[..., Values]] = {
    (Kernel.ATTENTION, _SUBTRACT): attention.shifted,
    (Kernel.ATTENTION, _DIVIDE): attention.share_of,
    (Kernel.BLAS, GELU): Activations.tanh_gelu,
}
_OPERATORS = {**dict(enumerate(REDUCTIONS)), **dict.fromkeys(range(len(REDUCTIONS), 9), "")}
_OPERATOR = Element(18, "i", Choice("reduction", _OPERATORS))
_MODE = Element(14, "i", Choice("pointwise mode", _MODES))


def _in_arithmetic(values: Values, arithmetic: Dtype) -> Values:
    """A comparison may ask for truth values, and then takes its operands as they are."""
    if arithmetic == BOOL:
        return values.view("i1") if values.dtype == BOOL else values
    rounded = converted(values, arithmetic)
    return rounded if arithmetic.kind in "iu" or arithmetic.itemsize >= 4 else rounded.astype("f4")


@described(0)
class Function(Described):
    mode: Annotated[Mode, Attribute(0, _MODE)]
    arithmetic: Annotated[Dtype, Attribute(1, DATA_TYPE)]
    nan_mode: Annotated[bool, Attribute(2, NAN_MODE)] = True  # ReLU passes NaNs on, whatever it says
    lower_clip: Annotated[float, Attribute(3, DOUBLE, FLOAT)] = 0
    upper_clip: Annotated[float, Attribute(4, DOUBLE, FLOAT)] = math.inf
    lower_slope: Annotated[float, Attribute(5, DOUBLE, FLOAT)] = 0
    elu_alpha: Annotated[float, Attribute(6, DOUBLE, FLOAT)] = 1
    softplus_beta: Annotated[float, Attribute(7, DOUBLE, FLOAT)] = 1
    swish_beta: Annotated[float, Attribute(8, DOUBLE, FLOAT)] = 1
    axis: Annotated[int, Attribute(9, INT64)] = -1

    @property
    def activations(self) -> Activations:
        return Activations(*(getattr(self, name) for name in Activations._fields))


@described(13)
class Pointwise(Operation):
    how: Annotated[Function, Attribute(750, kind=Function)]
    x: Annotated[Tensor, reads(751)]
    b: Annotated[Tensor | None, reads(752)] = None
    y: Annotated[Tensor | None, writes(753)] = None
    x_factor: Annotated[float, factor(754)] = 1
    b_factor: Annotated[float, factor(755)] = 1
    dx: Annotated[Tensor | None, writes(756)] = None
    dy: Annotated[Tensor | None, reads(757)] = None
    t: Annotated[Tensor | None, reads(758)] = None

    def inputs(self) -> list[Tensor]:
        """A term whose factor is 0 is not read, and may hold anything."""
        return [getattr(self, port) for port in self.how.mode.ports[:-1] if self.b_factor or port != "b"]

    def outputs(self) -> list[Tensor]:
        return [getattr(self, self.how.mode.ports[-1])]

    def check(self, thread: Thread) -> None:
        ports = self.how.mode.ports
        require(all(getattr(self, port) for port in ports), f"this mode needs the tensors {', '.join(ports)}")
        shape = self.outputs()[0].shape
        for each in self.inputs():
            require(each.fits(shape) or max(each.shape) == 1, f"a tensor of {each.shape} does not fit {shape}")
        require(self.how.mode is not _INDEX or 0 <= self.how.axis < len(shape), "the tensor has no such axis")

    def _operand(self, run: Evaluation, port: str) -> Values:
        tensor, scale = getattr(self, port), {"x": self.x_factor, "b": self.b_factor}.get(port, 1)
        if tensor not in self.inputs():
            return np.zeros((), "f4")
        values = run.compact(tensor)
        if self.how.mode.domain is not Domain.TRUTH:
            values = _in_arithmetic(values, self.how.arithmetic)
        elif values.dtype != BOOL:
            values = converted(values, INT32)
        values = values.reshape(()) if values.size == 1 else values
        return values if scale == 1 else values * scale

    def compute(self, run: Evaluation) -> None:
        mode, (result,) = self.how.mode, self.outputs()
        if mode is _INDEX:
            run.store(result, positions(result.shape, self.how.axis))
            return
        function = _SUBSTITUTES.get((run.style.kernel, mode), mode.function)
        operands = [self._operand(run, port) for port in mode.ports[:-1]]
        values = function(self.how.activations, *operands) if mode.parametrised else function(*operands)
        run.store(result, converted(np.asarray(values), self.how.arithmetic))


@described(21)
class Reducer(Described):
    operator: Annotated[str, Attribute(1600, _OPERATOR)]
    arithmetic: Annotated[Dtype, Attribute(1601, DATA_TYPE)]
    deterministic: Annotated[bool, Attribute(1602, BOOLEAN)] = False

    def check(self, thread: Thread) -> None:
        require(self.operator, "a graph has no averages, norms or products without zeros", Status.NOT_SUPPORTED)


@described(22)
class Reduction(Operation):
    x: Annotated[Tensor, reads(1610)]
    y: Annotated[Tensor, writes(1611)]
    how: Annotated[Reducer, Attribute(1612, kind=Reducer)]

    def check(self, thread: Thread) -> None:
        x, y = self.x.shape, self.y.shape
        fits = len(x) == len(y) and all(whole % kept == 0 for whole, kept in zip(x, y, strict=True))
        require(fits, f"a tensor of {x} cannot be reduced to {y}")

    def compute(self, run: Evaluation) -> None:
        run.store(self.y, reduced(self.how.operator, run.load(self.x), self.y.shape))
