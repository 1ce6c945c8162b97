"""The descriptor of a recurrent network, and where its weights lie."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

from vgpu.device.status import Status, require
from vgpu.libraries.dnn.convolution import Math, MathType
from vgpu.libraries.dnn.library import Descriptors, Handle, KeepsNans, cudnn
from vgpu.libraries.dnn.tensors import (
    BFLOAT16,
    CHANNELS_FIRST,
    DOUBLE,
    FLOAT,
    HALF,
    TYPE_NUMBERS,
    DataType,
    packed,
    tensors,
)
from vgpu.libraries.operands import Array
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.recurrent import GRU, LSTM, RELU, TANH, Cell, Limits, Weights
from vgpu.server.accepted import Choice, Flags, numbers
from vgpu.server.thread import Thread
from vgpu.server.types import Double, Int, Out, Pointer, Ref, Size, UInt, handle

_CELLS: tuple[Cell, ...] = RELU, TANH, LSTM, GRU
_NO_BIAS, _INPUT_BIAS, _BOTH_BIASES, _STATE_BIAS = range(4)
_TYPES = (FLOAT, FLOAT), (DOUBLE, DOUBLE), (HALF, FLOAT), (HALF, HALF), (BFLOAT16, FLOAT)  # of data and arithmetic
_PADDED_IO = 1
STANDARD, _PERSISTENT_DYNAMIC = 0, 2


class Clipping(NamedTuple):
    mode: int = 0
    keeps_nans: bool = False
    lowest: float = 0
    highest: float = 0

    @property
    def limits(self) -> Limits | None:
        return (self.lowest, self.highest) if self.mode else None


class Part(NamedTuple):
    """One of `Weights` in the weight space. Its start is in elements."""

    start: int
    shape: tuple[int, ...]

    def of(self, space: Values) -> Values:
        return space[self.start : self.start + math.prod(self.shape)].reshape(self.shape)


class Network(NamedTuple):
    algorithm: int  # they differ in speed, and in what they take
    cell: Cell
    bias: int
    bidirectional: bool
    skips_input: bool
    dtype: Dtype
    arithmetic: Dtype
    math: Math
    inputs: int
    hidden: int
    outputs: int  # of one direction; fewer than `hidden` with a projection
    layers: int
    dropout: int  # its descriptor, which the program may change later
    flags: int
    clipping: Clipping = Clipping()

    @property
    def sides(self) -> int:
        return 2 if self.bidirectional else 1

    @property
    def directions(self) -> int:
        """Over all layers. cuDNN calls them pseudo-layers."""
        return self.layers * self.sides

    @property
    def takes_padding(self) -> bool:
        return bool(self.flags & _PADDED_IO)

    def _shapes(self) -> Iterator[tuple[int, str, tuple[int, ...]]]:
        """All directions' matrices come first, then their biases."""
        rows = self.cell.gates * self.hidden
        for direction in range(self.directions):
            if direction >= self.sides:
                yield direction, "input", (rows, self.outputs * self.sides)
            elif not self.skips_input:
                yield direction, "input", (rows, self.inputs)
            yield direction, "state", (rows, self.outputs)
            if self.outputs < self.hidden:
                yield direction, "projection", (self.outputs, self.hidden)
        for direction in range(self.directions):
            if self.bias in (_INPUT_BIAS, _BOTH_BIASES):
                yield direction, "input_bias", (rows,)
            if self.bias in (_STATE_BIAS, _BOTH_BIASES):
                yield direction, "state_bias", (rows,)

    def parts(self) -> list[dict[str, Part]]:
        """For each direction, by their names in `Weights`."""
        found: list[dict[str, Part]] = [{} for _ in range(self.directions)]
        start = 0
        for direction, name, shape in self._shapes():
            found[direction][name] = Part(start, shape)
            start += math.prod(shape)
        return found

    def weights(self, space: Values) -> list[Weights]:
        return [Weights(**{name: part.of(space) for name, part in each.items()}) for each in self.parts()]

    def weight_space(self, address: int, size: int) -> Array:
        count = self.weight_count
        require(address and size >= count * self.dtype.itemsize, "the weight space is null, or too small")
        return Array(address, self.dtype, (count,), (1,))

    @property
    def weight_count(self) -> int:
        return sum(math.prod(shape) for _, _, shape in self._shapes())


networks: Descriptors[Network] = Descriptors("RNN")
NetworkHandle = Annotated[Network, handle(networks.find)]
ClipMode = Annotated[int, Choice("clip mode", numbers(range(2)))]


@cudnn.entry
def cudnnSetRNNDescriptor_v8(
    thread: Thread, value: Pointer, algorithm: Annotated[int, Choice("algorithm", numbers(range(4)))],
    cell: Annotated[Cell, Choice("cell", dict(enumerate(_CELLS)))],
    bias: Annotated[int, Choice("bias mode", numbers(range(4)))],
    bidirectional: Annotated[bool, Choice("direction mode", {0: False, 1: True})],
    skips_input: Annotated[bool, Choice("input mode", {0: False, 1: True})],
    dtype: DataType, arithmetic: DataType, math_type: MathType, inputs: Int, hidden: Int, outputs: Int, layers: Int,
    dropout: Pointer, flags: Annotated[int, Flags("flags of a network", {_PADDED_IO: "CUDNN_RNN_PADDED_IO_ENABLED"})],
) -> None:  # fmt: skip
    require(min(inputs, hidden, outputs, layers) > 0, "a size is not positive")
    require((dtype, arithmetic) in _TYPES, "these types do not go together", Status.NOT_SUPPORTED)
    projects = cell is LSTM and outputs < hidden
    require(outputs == hidden or projects, "only an LSTM projects, and to a smaller size", Status.NOT_SUPPORTED)
    require(algorithm == STANDARD or not projects, "only the standard algorithm projects", Status.NOT_SUPPORTED)
    takes_doubles = algorithm in (STANDARD, _PERSISTENT_DYNAMIC)
    require(takes_doubles or dtype != DOUBLE, "this algorithm takes no doubles", Status.NOT_SUPPORTED)
    require(inputs == hidden or not skips_input, "an input that is not multiplied must have the hidden size")
    kinds = algorithm, cell, bias, bidirectional, skips_input, dtype, arithmetic, math_type
    networks.set(thread, value, Network(*kinds, inputs, hidden, outputs, layers, dropout, flags))


@cudnn.entry
def cudnnGetRNNDescriptor_v8(
    thread: Thread, network: NetworkHandle, algorithm: Ref[Int], cell: Ref[Int], bias: Ref[Int], direction: Ref[Int],
    input_mode: Ref[Int], dtype: Ref[Int], arithmetic: Ref[Int], math_type: Ref[Int], inputs: Ref[Int],
    hidden: Ref[Int], outputs: Ref[Int], layers: Ref[Int], dropout: Ref[Pointer], flags: Ref[UInt],
) -> None:  # fmt: skip
    for place, number in (
        (algorithm, network.algorithm),
        (cell, _CELLS.index(network.cell)),
        (bias, network.bias),
        (direction, network.bidirectional),
        (input_mode, network.skips_input),
        (dtype, TYPE_NUMBERS[network.dtype]),
        (arithmetic, TYPE_NUMBERS[network.arithmetic]),
        (math_type, network.math),
        (inputs, network.inputs),
        (hidden, network.hidden),
        (outputs, network.outputs),
        (layers, network.layers),
        (dropout, network.dropout),
        (flags, network.flags),
    ):
        place.set_if_given(number)


@cudnn.entry
def cudnnRNNSetClip_v8(
    thread: Thread, value: Pointer, mode: ClipMode, nans: KeepsNans, lowest: Double, highest: Double
) -> None:
    require(lowest <= highest, "the limits are not in order")
    networks.set(thread, value, networks.find(thread, value)._replace(clipping=Clipping(mode, nans, lowest, highest)))


@cudnn.entry
def cudnnRNNSetClip_v9(thread: Thread, value: Pointer, mode: ClipMode, lowest: Double, highest: Double) -> None:
    cudnnRNNSetClip_v8(thread, value, mode, True, lowest, highest)


@cudnn.entry
def cudnnRNNGetClip_v9(
    thread: Thread, network: NetworkHandle, mode: Ref[Int], lowest: Ref[Double], highest: Ref[Double]
) -> None:
    mode.set_if_given(network.clipping.mode)
    lowest.set_if_given(network.clipping.lowest)
    highest.set_if_given(network.clipping.highest)


@cudnn.entry
def cudnnRNNGetClip_v8(
    thread: Thread, network: NetworkHandle, mode: Ref[Int], nans: Ref[Int], lowest: Ref[Double], highest: Ref[Double]
) -> None:
    cudnnRNNGetClip_v9(thread, network, mode, lowest, highest)
    nans.set_if_given(network.clipping.keeps_nans)


@cudnn.entry
def cudnnBuildRNNDynamic(thread: Thread, settings: Handle, network: NetworkHandle, batch: Int) -> None:
    """A card compiles a kernel here. We need none."""
    require(batch > 0, "the batch is empty")


@cudnn.entry
def cudnnGetRNNWeightSpaceSize(thread: Thread, settings: Handle, network: NetworkHandle, size: Out[Size]) -> None:
    size.set(network.weight_count * network.dtype.itemsize)


@cudnn.entry
def cudnnGetRNNWeightParams(
    thread: Thread, settings: Handle, network: NetworkHandle, direction: Int, size: Size, space: Pointer, number: Int,
    matrix: Pointer, matrix_address: Ref[Pointer], bias: Pointer, bias_address: Ref[Pointer],
) -> None:  # fmt: skip
    """`number` counts the gates of the input, then those of the state, then the projection."""
    gates = network.cell.gates
    require(0 <= direction < network.directions and 0 <= number <= 2 * gates, "the network has no such weights")
    require(size >= network.weight_count * network.dtype.itemsize, "the weight space is too small")
    group, gate = divmod(number, gates)
    name, parts = ("input", "state", "projection")[group], network.parts()[direction]
    for part, descriptor, address in (
        (parts.get(name), matrix, matrix_address),
        (parts.get(f"{name}_bias"), bias, bias_address),
    ):
        piece = None
        if part:
            rows, columns = part.shape[0] if name == "projection" else network.hidden, math.prod(part.shape[1:])
            start = space + (part.start + gate * rows * columns) * network.dtype.itemsize
            piece = packed(network.dtype, CHANNELS_FIRST, (1, rows, columns))._replace(address=start)
        address.set_if_given(piece.address if piece else 0)
        if descriptor:
            tensors.set(thread, descriptor, piece._replace(address=0) if piece else Array(0, FLOAT))
