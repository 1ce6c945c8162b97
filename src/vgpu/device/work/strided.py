"""The memory that a strided array takes up."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.device.host import Span

_MOST_RUNS = 1 << 14


def runs(address: int, item_size: int, shape: Sequence[int], strides: Sequence[int]) -> list[Span]:
    """Its runs of neighbouring elements, or none if there are very many. Strides count elements."""
    size, starts = item_size, [address]
    for stride, length in sorted(zip(strides, shape, strict=True)):
        step = stride * item_size
        if step == size:
            size *= length
        elif step and len(starts) * length > _MOST_RUNS:
            return []
        elif step:
            starts = [start + index * step for index in range(length) for start in starts]
    return [(start, size) for start in starts]


def bounds(address: int, item_size: int, shape: Sequence[int], strides: Sequence[int]) -> Span:
    """From its lowest byte to its highest. It must have elements."""
    reaches = [(length - 1) * stride * item_size for length, stride in zip(shape, strides, strict=True)]
    return address + sum(reach for reach in reaches if reach < 0), sum(map(abs, reaches)) + item_size
