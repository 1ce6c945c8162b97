"""The values of a graph's tensors during one execution, and their way from and to device memory."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from vgpu.libraries.dnn.graph.attributes import BOOL
from vgpu.libraries.dnn.graph.tensors import Tensor
from vgpu.libraries.operands import Array, vector
from vgpu.maths.elements import Values, converted, widened
from vgpu.maths.reductions import is_fp8

_BYTE = np.dtype("u1")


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
    """`places` gives each tensor's address, or the number that was passed by value.

    `lengths` gives the lengths of a ragged tensor's sequences, by the id of its offsets.
    """

    def __init__(
        self, view: Callable[[Array], Values], places: Mapping[int, int | Values], lengths: Mapping[int, Tensor],
        style: Style,
    ) -> None:  # fmt: skip
        self.style = style
        self._view, self._places, self._lengths = view, places, lengths
        self._values: dict[int, Values] = {}
        self._results: list[tuple[Tensor, Values]] = []

    def compact(self, tensor: Tensor) -> Values:
        """Its values, in a shape that may still have to be broadcast."""
        if tensor.uid not in self._values:
            self._values[tensor.uid] = _computable(self.in_memory(tensor))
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
        self.store(tensor, scaled + beta * widened(self.in_memory(tensor)) if beta and not tensor.virtual else scaled)

    def forget(self, uid: int) -> None:
        self._values.pop(uid, None)

    def finish(self, skipped: Mapping[int, Collection[int]]) -> None:
        """Results are written last, since they may take the place of inputs.

        `skipped` gives, by a tensor's id, the elements of its batch that are left as they are.
        """
        for tensor, values in self._results:
            array = self._array(tensor).output
            if tensor.offsets or skipped.get(tensor.uid):
                for index, sequence in self._sequences(tensor, array):
                    if index[0].start not in skipped.get(tensor.uid, ()):
                        self._view(sequence)[...] = values[index]
            elif tensor.dtype == BOOL:
                bits = np.packbits(values.transpose(tensor.memory_order), bitorder="little")
                self._view(vector(array.address, _BYTE, len(bits)).output)[...] = bits
            else:
                self._view(array)[...] = values

    def page(self, container: Tensor, number: int) -> Values:
        """One element of a tensor's batch. The others are not touched."""
        array = self._array(container)
        address = array.address + number * array.strides[0] * array.dtype.itemsize
        return _computable(self._view(Array(address, array.dtype, array.shape[1:], array.strides[1:])))

    def in_memory(self, tensor: Tensor) -> Values:
        place = self._places[tensor.uid]
        if not isinstance(place, int):
            return place.reshape(tensor.shape)
        if tensor.offsets:
            values = np.zeros(tensor.shape, tensor.dtype)
            for index, sequence in self._sequences(tensor, tensor.at(place)):
                values[index] = self._view(sequence)
            return values
        return self._truth_values(tensor, place) if tensor.dtype == BOOL else self._view(tensor.at(place))

    def _array(self, tensor: Tensor) -> Array:
        return tensor.at(int(self._places[tensor.uid]))

    def _truth_values(self, tensor: Tensor, address: int) -> Values:
        """Memory has a bit for each."""
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True))
        bits = np.unpackbits(self._view(vector(address, _BYTE, last // 8 + 1)), bitorder="little")
        return np.ndarray(tensor.shape, BOOL, bits, 0, tensor.strides)

    def _extents(self, tensor: Tensor, axis: int) -> Iterable[tuple[int, int]]:
        """Where each sequence starts, in elements, and its length."""
        if not tensor.offsets:
            return ((batch * tensor.strides[0], tensor.shape[axis]) for batch in range(tensor.shape[0]))
        starts = self.load(tensor.offsets).ravel().tolist()
        if tensor.offsets.uid in self._lengths:
            lengths = self.load(self._lengths[tensor.offsets.uid]).ravel().tolist()
        else:
            lengths = [math.ceil(room / tensor.strides[axis]) for room in np.diff(starts)]
        return zip(starts[: tensor.shape[0]], lengths, strict=False)

    def _sequences(self, tensor: Tensor, array: Array) -> Iterator[tuple[tuple[slice, ...], Array]]:
        """For each sequence of one of attention's tensors, its index in the padded values and its memory."""
        axis = max(2, 3, key=lambda each: tensor.strides[each])  # keys and values may come transposed
        for batch, (start, length) in enumerate(self._extents(tensor, axis)):
            shape = [1, *tensor.shape[1:]]
            shape[axis] = max(min(length, shape[axis]), 0)
            index = (slice(batch, batch + 1), *map(slice, shape[1:]))
            yield index, array._replace(address=array.address + start * array.dtype.itemsize, shape=tuple(shape))
