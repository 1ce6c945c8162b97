"""The values of a graph's tensors during one execution."""

from __future__ import annotations

import enum
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from vgpu.libraries.dnn.graph.attributes import BOOL
from vgpu.libraries.dnn.graph.memory import Memory
from vgpu.libraries.dnn.graph.tensors import Tensor
from vgpu.maths.elements import Values, converted, widened
from vgpu.maths.reductions import is_fp8


class Kernel(enum.Enum):
    """What a card runs a graph with, where that shows in the results."""

    ATTENTION = enum.auto()
    BLAS = enum.auto()  # cuBLASLt takes a product with a bias and ReLU or GELU, and approximates GELU
    POINTWISE = enum.auto()  # 8-bit floats do not saturate
    OTHER = enum.auto()


class Style(NamedTuple):
    """How an engine computes."""

    kernel: Kernel
    has_tf32: bool  # the GPU has it, and the user has not turned it off
    tensor_cores: bool


def _computable(values: Values) -> Values:
    """Narrow floats are widened. Integers and truth values stay as they are."""
    return values if values.dtype.kind in "iub" else widened(values)


class Evaluation:
    def __init__(self, memory: Memory, style: Style) -> None:
        self.memory, self.style = memory, style
        self._values: dict[int, Values] = {}
        self._results: list[tuple[Tensor, Values]] = []

    def compact(self, tensor: Tensor) -> Values:
        """Its values, in a shape that may still have to be broadcast."""
        if tensor.uid not in self._values:
            self._values[tensor.uid] = _computable(self.memory.read(tensor))
        return self._values[tensor.uid]

    def load(self, tensor: Tensor) -> Values:
        return np.broadcast_to(self.compact(tensor), tensor.shape)

    def store(self, tensor: Tensor | None, values: Values) -> None:
        """A virtual tensor is rounded to its type too."""
        if tensor:
            rounded = converted(values, tensor.dtype)
            if self.style.kernel is Kernel.POINTWISE and tensor.dtype != BOOL and is_fp8(tensor.dtype):
                rounded = values.astype(tensor.dtype)
                rounded[np.isinf(rounded) & np.isfinite(values)] = np.nan
            self._values[tensor.uid] = _computable(rounded)
            if not tensor.virtual:
                self._results.append((tensor, np.broadcast_to(rounded, tensor.shape)))

    def blend(self, tensor: Tensor, values: Values, alpha: float, beta: float) -> None:
        scaled = values if alpha == 1 else alpha * values
        self.store(tensor, scaled + beta * widened(self.memory.read(tensor)) if beta and not tensor.virtual else scaled)

    def forget(self, uid: int) -> None:
        self._values.pop(uid, None)

    def finish(self, skipped: Mapping[int, Collection[int]]) -> None:
        """Results are written last, since they may take the place of inputs. `skipped` is by a tensor's id."""
        for tensor, values in self._results:
            self.memory.write(tensor, values, skipped.get(tensor.uid, ()))
