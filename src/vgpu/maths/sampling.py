"""Bilinear sampling of images. A grid has an x and a y for each pixel, which run from -1 to 1 over the image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vgpu.maths.elements import Values


def _pixels(height: int, width: int) -> Values:
    x, y = np.meshgrid(*(np.linspace(-1, 1, size) for size in (width, height)))
    return np.stack([x, y, np.ones_like(x)], -1)


def affine_grid(height: int, width: int, theta: Values) -> Values:
    return np.asarray(np.einsum("hwk,nck->nhwc", _pixels(height, width), theta))


def affine_gradient(by_grid: Values) -> Values:
    return np.asarray(np.einsum("hwk,nhwc->nck", _pixels(*by_grid.shape[1:3]), by_grid))


class _Corner(NamedTuple):
    """One of the four pixels around each point. Outside the image, its weight and slopes are 0."""

    place: tuple[Values, Values, Values]  # in the batch, the rows and the columns
    weight: Values
    slopes: Values  # of the weight, along the grid's x and y


def _corners(grid: Values, height: int, width: int) -> Iterator[_Corner]:
    last = np.array([width - 1, height - 1])
    points, batch = (grid + 1) * last / 2, np.arange(len(grid)).reshape(-1, 1, 1)
    for beyond in np.array([(0, 0), (0, 1), (1, 0), (1, 1)]):
        pixel = np.floor(points) + beyond
        inside = ((pixel >= 0) & (pixel <= last)).all(-1, keepdims=True)
        shares, safe = np.where(inside, 1 - np.abs(points - pixel), 0), np.where(inside, pixel, 0).astype(int)
        slopes = shares[..., ::-1] * (2 * beyond - 1) * last / 2
        yield _Corner((batch, safe[..., 1], safe[..., 0]), shares.prod(-1, keepdims=True), slopes)


def _seen(x: Values, corner: _Corner) -> Values:
    """A NaN in the pixel that stands in for those outside must not spread."""
    return np.where((corner.weight != 0) | corner.slopes.any(-1, keepdims=True), np.moveaxis(x, 1, -1)[corner.place], 0)


def sampled(x: Values, grid: Values) -> Values:
    parts = [_seen(x, corner) * corner.weight for corner in _corners(grid, *x.shape[2:])]
    return np.moveaxis(np.sum(parts, 0), -1, 1)


def sampling_gradients(x: Values, grid: Values, dy: Values) -> tuple[Values, Values]:
    """Of the image and of the grid."""
    dx, by_grid, dy = np.zeros(x.shape), np.zeros(grid.shape), np.moveaxis(dy, 1, -1)
    for corner in _corners(grid, *x.shape[2:]):
        np.add.at(np.moveaxis(dx, 1, -1), corner.place, dy * corner.weight)
        by_grid += (_seen(x, corner) * dy).sum(-1, keepdims=True) * corner.slopes
    return dx, by_grid


def doubled(x: Values) -> Values:
    """Bilinear upsampling by 2. Each pixel is followed by its mean with the next, and the last one repeats."""
    for axis in range(2, x.ndim):
        places = np.arange(2 * x.shape[axis])
        x = (x.take(places // 2, axis) + x.take((places + 1) // 2, axis, mode="clip")) / 2
    return x
