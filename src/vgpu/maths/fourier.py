"""Fourier transforms that scale in neither direction.

An array's first axis is the batch. Its last holds a number's one or two parts: NumPy has no complex halves.
"""

from __future__ import annotations

import math

import numpy as np

from vgpu.maths.elements import Values, widened


def _numbers(parts: Values) -> Values:
    wide = widened(parts)
    return wide.view(f"c{2 * wide.itemsize}")[..., 0] if parts.shape[-1] == 2 else wide[..., 0]


def _store(target: Values, numbers: Values) -> None:
    target[...] = numbers[..., np.newaxis].view(numbers.real.dtype)


def _axes(parts: Values) -> tuple[int, ...]:
    return tuple(range(1, parts.ndim - 1))


def forward(source: Values, target: Values) -> None:
    """Of real numbers, it gives half of the last axis."""
    from scipy import fft

    transform = fft.rfftn if source.shape[-1] == 1 else fft.fftn
    _store(target, transform(_numbers(source), axes=_axes(source), workers=-1))


def inverse(source: Values, target: Values) -> None:
    from scipy import fft

    _store(target, fft.ifftn(_numbers(source), axes=_axes(source), norm="forward", workers=-1))


def inverse_to_real(source: Values, target: Values, overwrites_source: bool) -> None:
    """With `overwrites_source`, the source is left transformed along all but its last axis."""
    from scipy import fft

    values = _numbers(source)
    if math.prod(source.shape[1:-2]) > 1:
        values = fft.ifftn(values, axes=_axes(source)[:-1], norm="forward", workers=-1)
        if overwrites_source:
            _store(source, values)
    _store(target, fft.irfft(values, target.shape[-2], norm="forward", workers=-1))
