"""How a graph's tensors lie in device memory: strided, ragged, in pages, or as bits."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np

from vgpu.libraries.dnn.graph.attributes import BOOL
from vgpu.libraries.dnn.graph.tensors import Tensor
from vgpu.libraries.operands import Array, vector
from vgpu.maths.elements import Values

_BYTE = np.dtype("u1")


class Memory:
    """`places` gives each tensor's address, or the number that was passed by value.

    `lengths` gives the lengths of a ragged tensor's sequences, by the id of its offsets.
    """

    def __init__(
        self, view: Callable[[Array], Values], places: Mapping[int, int | Values], lengths: Mapping[int, Tensor]
    ) -> None:
        self._view, self._places, self._lengths = view, places, lengths

    def read(self, tensor: Tensor) -> Values:
        """A ragged tensor is padded with zeros."""
        place = self._places[tensor.uid]
        if not isinstance(place, int):
            return place.reshape(tensor.shape)
        if tensor.offsets:
            values = np.zeros(tensor.shape, tensor.dtype)
            for index, sequence in self._sequences(tensor, tensor.at(place)):
                values[index] = self._view(sequence)
            return values
        return self._truth_values(tensor, place) if tensor.dtype == BOOL else self._view(tensor.at(place))

    def read_page(self, container: Tensor, number: int) -> Values:
        """One element of a tensor's batch. The others are not touched."""
        array = self._array(container)
        address = array.address + number * array.strides[0] * array.dtype.itemsize
        return self._view(Array(address, array.dtype, array.shape[1:], array.strides[1:]))

    def write(self, tensor: Tensor, values: Values, skipped: Collection[int]) -> None:
        """`skipped` has the elements of the batch that are left as they are."""
        array = self._array(tensor).output
        if tensor.offsets or skipped:
            for batch, (index, sequence) in enumerate(self._sequences(tensor, array)):
                if batch not in skipped:
                    self._view(sequence)[...] = values[index]
        elif tensor.dtype == BOOL:
            bits = np.packbits(values.transpose(tensor.memory_order), bitorder="little")
            self._view(vector(array.address, _BYTE, len(bits)).output)[...] = bits
        else:
            self._view(array)[...] = values

    def _array(self, tensor: Tensor) -> Array:
        return tensor.at(int(self._places[tensor.uid]))

    def _numbers(self, tensor: Tensor) -> list[int]:
        return [int(each) for each in self.read(tensor).flat]

    def _truth_values(self, tensor: Tensor, address: int) -> Values:
        """Memory has a bit for each."""
        last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.strides, strict=True))
        bits = np.unpackbits(self._view(vector(address, _BYTE, last // 8 + 1)), bitorder="little")
        return np.ndarray(tensor.shape, BOOL, bits, 0, tensor.strides)

    def _extents(self, tensor: Tensor, axis: int) -> Iterable[tuple[int, int]]:
        """Where each sequence starts, in elements, and its length."""
        if not tensor.offsets:
            return ((batch * tensor.strides[0], tensor.shape[axis]) for batch in range(tensor.shape[0]))
        starts = self._numbers(tensor.offsets)
        if tensor.offsets.uid in self._lengths:
            lengths = self._numbers(self._lengths[tensor.offsets.uid])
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
