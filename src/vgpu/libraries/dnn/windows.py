"""Checks the windows that the descriptors of convolutions and pooling give."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.tensors import MOST_DIMENSIONS
from vgpu.maths.windows import Steps
from vgpu.server.types import Ref


def for_each_axis(count: int, *given: Ref[int]) -> list[list[int]]:
    require(count >= 0, "the number of dimensions is negative")
    require(count <= MOST_DIMENSIONS - 2, f"{count} dimensions are too many", Status.NOT_SUPPORTED)
    return [each.get_many(count) for each in given]


def checked(steps: Steps) -> Steps:
    require(all(each > 0 for each in (*steps.strides, *steps.dilations)), "a stride or a dilation is not positive")
    return steps


def output_sizes(
    steps: Steps, sizes: Sequence[int], window: Sequence[int], padding_after: Sequence[int] = ()
) -> tuple[int, ...]:
    """Without `padding_after`, both ends of an axis are padded alike."""
    require(len(sizes) == len(window) == len(steps.padding) > 0, "the descriptors differ in their dimensions")
    if padding_after:
        sizes = [size + after - before for size, before, after in zip(sizes, steps.padding, padding_after, strict=True)]
    counts = steps.counts(sizes, window)
    require(min(counts) > 0, "the window is larger than the padded input")
    return counts
