"""The elementwise functions and the reductions that a neural network's graph is made of."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vgpu.maths.activations import gelu, gelu_slope, sigmoid
from vgpu.maths.elements import Values

Axes = tuple[int, ...]


def erf(x: Values) -> Values:
    from scipy import special  # which takes long to import

    return np.asarray(special.erf(x))


def positions(shape: tuple[int, ...], axis: int) -> Values:
    """Each element's index along the axis, in a shape that can be broadcast."""
    return np.indices(shape, int, sparse=True)[axis]


def selected(chosen: Values, other: Values, condition: Values) -> Values:
    return np.where(condition, chosen, other)


def divide(x: Values, b: Values) -> Values:
    """Integers are rounded towards zero, as in C."""
    return (x - np.fmod(x, b)) // b if x.dtype.kind in "iu" else x / b


def _normal_distribution(x: Values) -> Values:
    return 0.5 * (1 + erf(x / math.sqrt(2)))


class Activations(NamedTuple):
    """The parameters of the activations. Each has a method for its value at x, and one for its slope there."""

    lower_clip: float
    upper_clip: float
    lower_slope: float
    elu_alpha: float
    softplus_beta: float
    swish_beta: float

    def relu(self, x: Values) -> Values:
        """As on a card, the sloping line also lifts values that the upper clip has cut."""
        floor = self.lower_clip + self.lower_slope * (x - self.lower_clip) if self.lower_slope else self.lower_clip
        return np.maximum(floor, np.minimum(x, self.upper_clip))

    def relu_slope(self, x: Values) -> Values:
        clipped = (x >= self.upper_clip) & math.isfinite(self.upper_clip)
        return np.where(x <= self.lower_clip, np.float32(self.lower_slope), ~clipped)

    def tanh(self, x: Values) -> Values:
        return np.tanh(x)

    def tanh_slope(self, x: Values) -> Values:
        return 1 - np.tanh(x) ** 2

    def sigmoid(self, x: Values) -> Values:
        return sigmoid(x)

    def sigmoid_slope(self, x: Values) -> Values:
        return sigmoid(x) * (1 - sigmoid(x))

    def elu(self, x: Values) -> Values:
        return np.where(x > 0, x, self.elu_alpha * np.expm1(x))

    def elu_slope(self, x: Values) -> Values:
        return np.where(x > 0, 1, self.elu_alpha * np.exp(x))

    def gelu(self, x: Values) -> Values:
        return x * _normal_distribution(x)

    def gelu_slope(self, x: Values) -> Values:
        return _normal_distribution(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)

    def softplus(self, x: Values) -> Values:
        return np.logaddexp(0, self.softplus_beta * x) / self.softplus_beta

    def softplus_slope(self, x: Values) -> Values:
        return sigmoid(self.softplus_beta * x)

    def swish(self, x: Values) -> Values:
        return x * sigmoid(self.swish_beta * x)

    def swish_slope(self, x: Values) -> Values:
        gate = sigmoid(self.swish_beta * x)
        return gate * (1 + self.swish_beta * x * (1 - gate))

    def tanh_gelu(self, x: Values) -> Values:
        return gelu(x)

    def tanh_gelu_slope(self, x: Values) -> Values:
        return gelu_slope(x)


# In the order of cudnnReduceTensorOp_t. A card takes no others in a graph.
REDUCTIONS: dict[str, Callable[[Values, Axes], Values]] = {
    "sum": np.sum,
    "product": np.prod,
    "minimum": np.fmin.reduce,
    "maximum": np.fmax.reduce,
    "largest magnitude": lambda x, axes: np.fmax.reduce(np.abs(x), axes),
}


def reduced(how: str, x: Values, shape: tuple[int, ...]) -> Values:
    """Each size of `shape` divides x's, and neighbours along that axis are reduced to one."""
    split = [size for kept, whole in zip(shape, x.shape, strict=True) for size in (kept, whole // kept)]
    return REDUCTIONS[how](x.reshape(split), tuple(range(1, len(split), 2)))
