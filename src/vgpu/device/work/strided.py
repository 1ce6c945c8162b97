"""The memory that a strided array takes up."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from vgpu.device.host import Span

_MOST_RUNS = 1 << 14


def grids(
    address: int, item_size: int, shape: Sequence[int], strides: Sequence[int]
) -> list[tuple[int, int, int, int]]:
    """Its runs of neighbouring elements, or none if there are very many. Strides count elements.

    Each item is a run's start and size, how many times it repeats, and at what pitch.
    """
    size, axes = item_size, []
    for stride, length in sorted(zip(strides, shape, strict=True)):
        if stride * item_size == size:
            size *= length
        elif stride and length > 1:
            axes.append((length, stride * item_size))
    *others, (rows, pitch) = sorted(axes) or [(1, 0)]
    if math.prod(length for length, _ in others) > _MOST_RUNS:
        return []
    offsets = itertools.product(*(range(0, length * step, step) for length, step in others))
    return [(address + sum(each), size, rows, pitch) for each in offsets]


def bounds(address: int, item_size: int, shape: Sequence[int], strides: Sequence[int]) -> Span:
    """From its lowest byte to its highest. It must have elements."""
    reaches = [(length - 1) * stride * item_size for length, stride in zip(shape, strides, strict=True)]
    return address + sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + item_size
