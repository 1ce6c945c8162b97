"""Batch normalisation. Statistics are taken over `axes`, along which the parameters have one element."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values


def statistics(x: Values, axes: tuple[int, ...]) -> tuple[Values, Values]:
    return x.mean(axes, np.float64, keepdims=True), x.var(axes, np.float64, keepdims=True)


def inverse_deviation(variance: Values, epsilon: float) -> Values:
    return 1 / np.sqrt(variance + epsilon)


def infer(epsilon: float, x: Values, scale: Values, bias: Values, mean: Values, variance: Values) -> Values:
    return (x - mean) * (scale / np.sqrt(variance + epsilon)) + bias


def normalised(x: Values, scale: Values, bias: Values, mean: Values, inverse: Values) -> Values:
    """`inverse` is that of the deviation."""
    return (x - mean) * (scale * inverse) + bias


def update_average(running: Values, latest: Values, momentum: float) -> None:
    running[...] = latest if momentum == 1 else running + momentum * (latest - running)


def gradients(
    axes: tuple[int, ...], x: Values, dy: Values, scale: Values, mean: Values, inverse: Values
) -> tuple[Values, Values, Values]:
    """Of x, the scale and the bias."""
    normal, count = (x - mean) * inverse, x.size // scale.size
    by_scale = (dy * normal).sum(axes, np.float64, keepdims=True)
    by_bias = dy.sum(axes, np.float64, keepdims=True)
    return scale * inverse * (dy - (by_bias + normal * by_scale) / count), by_scale, by_bias
