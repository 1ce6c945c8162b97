"""The steps of fused attention, over tensors of batch, head, position and feature."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values
from vgpu.maths.pointwise import positions


def shifted(scores: Values, by: Values) -> Values:
    """A masked score stays masked, even in a row that has no others."""
    return np.where(scores == -np.inf, scores, scores - by)


def share_of(weights: Values, total: Values) -> Values:
    """A row that is masked throughout gets zeros."""
    return weights / np.where(total == 0, 1, total)


def softmax(scores: Values, sink: Values | None = None) -> tuple[Values, Values, Values]:
    """Along the last axis, with each row's maximum and its sum of exponentials. A sink is a score with no value."""
    top = scores.max(-1, keepdims=True)
    top = top if sink is None else np.maximum(top, sink)
    weights = np.exp(shifted(scores, top))
    total = weights.sum(-1, keepdims=True) + (0 if sink is None else np.exp(sink - top))
    return share_of(weights, total), top, total


def cut(values: Values, axis: int, lengths: Values | None, filler: float = 0) -> Values:
    """Replaces what lies beyond each matrix's own length along the axis."""
    if lengths is None:
        return values
    limits = lengths.reshape(*lengths.shape[: values.ndim], *[1] * (values.ndim - lengths.ndim))
    return np.where(positions(values.shape, axis) < limits, values, values.dtype.type(filler))


def for_each_head(values: Values, batch: tuple[int, ...]) -> Values:
    """Keys and values may have fewer heads than the queries. Neighbouring heads then share one."""
    for axis, size in enumerate(batch):
        if values.shape[axis] not in (1, size):
            values = values.repeat(size // values.shape[axis], axis)
    return values
