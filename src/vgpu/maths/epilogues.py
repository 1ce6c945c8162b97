"""A batch of matrix products, with scales before it and a bias and an activation after it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from vgpu.maths.activations import gelu, gelu_slope
from vgpu.maths.blas import combine
from vgpu.maths.elements import Values, assign, widened
from vgpu.maths.rounding import Multiply

ADDED = "added"


class Epilogue(NamedTuple):
    activation: str = ""  # relu or gelu
    bias: str = ""  # ADDED, or the matrix whose sums along its rows are written there: A, B transposed, or D
    has_aux: bool = False
    is_gradient: bool = False


class Scales(NamedTuple):
    """Each is a number, or an array that broadcasts against the result."""

    alpha: Values
    beta: Values
    a: Values | int
    b: Values | int
    c: Values | int
    d: Values | int
    aux: Values | int


class Extras(NamedTuple):
    """What an epilogue reads or writes beside the matrices, if it does. An amax is a largest magnitude."""

    bias: Values | None
    aux: Values | None
    amax: Values | None
    aux_amax: Values | None


def _activated(epilogue: Epilogue, total: Values, aux: Values | None, aux_scale: Values | int) -> Values:
    """ReLU's auxiliary matrix has a bit for each element that it lets through, and GELU's has its input."""
    is_relu = epilogue.activation == "relu"
    if aux is not None and epilogue.is_gradient:
        if is_relu:
            return np.where(np.unpackbits(aux, 1, total.shape[1], "little"), total, 0)
        return total * gelu_slope(widened(aux))
    if aux is not None:
        assign(aux, np.packbits(total >= 0, 1, "little") if is_relu else total * aux_scale)
    return np.maximum(total, 0) if is_relu else gelu(total)


def matmul(
    multiply: Multiply | None, epilogue: Epilogue, scales: Scales, a: Values | None, b: Values | None, c: Values | None,
    d: Values, extras: Extras,
) -> None:  # fmt: skip
    """A factor or C that is None is not read."""
    bias, aux, amax, aux_amax = extras
    product = None
    if a is not None and b is not None:
        product = multiply(a, b) if multiply else widened(a) @ widened(b)
    if d.dtype == np.int32:
        d[...] = 0 if c is None else c
        return combine(d, scales.alpha, product, scales.beta)
    alpha, beta = widened(scales.alpha), widened(scales.beta)
    total = np.zeros(d.shape, alpha.dtype) if product is None else alpha * scales.a * scales.b * product
    if c is not None:
        total += beta * scales.c * widened(c)
    if bias is not None and epilogue.bias == ADDED:
        total += widened(bias)[..., np.newaxis]
    if aux_amax is not None:
        aux_amax[...] = np.abs(total).max(initial=0)
    if epilogue.activation:
        total = _activated(epilogue, total, aux, scales.aux)
    if bias is not None and epilogue.bias != ADDED:
        summed, axis = {"A": (a, 2), "B": (b, 1), "D": (total, 2)}[epilogue.bias]
        assign(bias, widened(np.asarray(summed)).sum(axis))
    if amax is not None:
        amax[...] = np.abs(total).max(initial=0)
    assign(d, total * scales.d)
