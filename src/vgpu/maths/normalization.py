"""Normalisation. Statistics are taken over `axes`. Where values are not `centred`, their mean counts as 0."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values


def statistics(x: Values, axes: tuple[int, ...], centred: bool = True) -> tuple[Values, Values]:
    """The mean and the variance."""
    if not centred:
        squares = np.square(x).mean(axes, np.float64, keepdims=True)
        return np.zeros_like(squares), squares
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
    axes: tuple[int, ...], x: Values, dy: Values, scale: Values, mean: Values, inverse: Values, centred: bool = True
) -> tuple[Values, Values, Values]:
    """Of x, the scale and the bias."""
    normal, by_normal = (x - mean) * inverse, dy * scale
    through_variance = normal * (by_normal * normal).mean(axes, np.float64, keepdims=True)
    through_mean = by_normal.mean(axes, np.float64, keepdims=True) if centred else 0
    shared = tuple(axis for axis, size in enumerate(scale.shape) if size == 1)
    by_scale, by_bias = (each.sum(shared, np.float64, keepdims=True) for each in (dy * normal, dy))
    return inverse * (by_normal - through_mean - through_variance), by_scale, by_bias
