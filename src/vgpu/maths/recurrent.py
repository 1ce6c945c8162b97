"""Recurrent networks and their gradients, over padded sequences with the axes time, batch and feature."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from vgpu.maths.activations import sigmoid
from vgpu.maths.elements import Dtype, Values
from vgpu.maths.rounding import Multiply

Limits = tuple[float, float]


class Step(NamedTuple):
    """What a cell computes at one time. `memory` is whatever else its gradient needs: an LSTM's cell state, say."""

    hidden: Values
    gates: Values
    memory: Values


class Gradients(NamedTuple):
    """With respect to a step's two sums, and to the state before it other than through those sums."""

    from_input: Values
    from_state: Values
    hidden: Values | float = 0
    memory: Values | float = 0


class Cell(abc.ABC):
    gates = 1
    has_memory = False  # that lasts from step to step, and that the program gives and gets

    @abc.abstractmethod
    def forward(self, from_input: Values, from_state: Values, before: Step, clip: Limits | None) -> Step: ...

    @abc.abstractmethod
    def backward(self, dh: Values, dc: Values, step: Step, before: Step, clip: Limits | None) -> Gradients: ...


class Plain(Cell):
    """`slope` takes the activation's result."""

    def __init__(self, activation: Callable[[Values], Values], slope: Callable[[Values], Values]) -> None:
        self._activation, self._slope = activation, slope

    def forward(self, from_input: Values, from_state: Values, before: Step, clip: Limits | None) -> Step:
        hidden = self._activation(from_input + from_state)
        return Step(hidden, hidden, before.memory)

    def backward(self, dh: Values, dc: Values, step: Step, before: Step, clip: Limits | None) -> Gradients:
        by_sum = dh * self._slope(step.gates)
        return Gradients(by_sum, by_sum)


def _clipped(values: Values, clip: Limits | None) -> Values:
    return np.clip(values, *clip) if clip else values


def _unclipped(values: Values, clip: Limits | None) -> Values | bool:
    return (values >= clip[0]) & (values <= clip[1]) if clip else True


class Lstm(Cell):
    """The cell state is clipped where it is used, and not where it is kept."""

    gates, has_memory = 4, True

    def forward(self, from_input: Values, from_state: Values, before: Step, clip: Limits | None) -> Step:
        admit, keep, new, show = np.split(from_input + from_state, 4, -1)
        admit, keep, new, show = sigmoid(admit), sigmoid(keep), np.tanh(new), sigmoid(show)
        memory = keep * _clipped(before.memory, clip) + admit * new
        return Step(show * np.tanh(_clipped(memory, clip)), np.concatenate([admit, keep, new, show], -1), memory)

    def backward(self, dh: Values, dc: Values, step: Step, before: Step, clip: Limits | None) -> Gradients:
        (admit, keep, new, show), squashed = np.split(step.gates, 4, -1), np.tanh(_clipped(step.memory, clip))
        dc = dc + dh * show * (1 - squashed**2) * _unclipped(step.memory, clip)
        parts = [
            dc * new * admit * (1 - admit),
            dc * _clipped(before.memory, clip) * keep * (1 - keep),
            dc * admit * (1 - new**2),
            dh * squashed * show * (1 - show),
        ]
        by_sum = np.concatenate(parts, -1)
        return Gradients(by_sum, by_sum, memory=dc * keep * _unclipped(before.memory, clip))


class Gru(Cell):
    gates = 3

    def forward(self, from_input: Values, from_state: Values, before: Step, clip: Limits | None) -> Step:
        inputs, states = np.split(from_input, 3, -1), np.split(from_state, 3, -1)
        reset, keep = sigmoid(inputs[0] + states[0]), sigmoid(inputs[1] + states[1])
        new = np.tanh(inputs[2] + reset * states[2])
        return Step((1 - keep) * new + keep * before.hidden, np.concatenate([reset, keep, new], -1), states[2])

    def backward(self, dh: Values, dc: Values, step: Step, before: Step, clip: Limits | None) -> Gradients:
        reset, keep, new = np.split(step.gates, 3, -1)
        by_new = dh * (1 - keep) * (1 - new**2)
        by_gates = [by_new * step.memory * reset * (1 - reset), dh * (before.hidden - new) * keep * (1 - keep)]
        by_input, by_state = (np.concatenate([*by_gates, last], -1) for last in (by_new, by_new * reset))
        return Gradients(by_input, by_state, hidden=dh * keep)


RELU, TANH = Plain(lambda x: np.maximum(x, 0), lambda y: y > 0), Plain(np.tanh, lambda y: 1 - y * y)
LSTM, GRU = Lstm(), Gru()


class Weights(NamedTuple):
    """One direction of one layer. A matrix has all gates' rows. Without `input`, each gate takes the input as it is."""

    input: Values | None = None
    state: Values | None = None
    projection: Values | None = None
    input_bias: Values | None = None
    state_bias: Values | None = None


def tape_type(cell: Cell, places: tuple[int, ...], hidden: int, outputs: int, dtype: Dtype) -> Dtype:
    """What one direction of a layer keeps from each pass for the next, in its own order of time."""
    gates = cell.gates * hidden
    widths = {"gates": gates, "memory": hidden, "unprojected": hidden, "outputs": outputs}
    widths |= {"by_input_sum": gates, "by_state_sum": gates, "by_outputs": outputs}
    return np.dtype([(name, dtype, (*places, width)) for name, width in widths.items()])


class Direction:
    """One direction of one layer, over sequences of these lengths. `stored` rounds values as memory would."""

    def __init__(
        self, cell: Cell, clip: Limits | None, multiply: Multiply, stored: Callable[[Values], Values],
        lengths: Sequence[int], backwards: bool, tape: Values,
    ) -> None:  # fmt: skip
        self._cell, self._clip, self._multiply, self._stored, self._tape = cell, clip, multiply, stored, tape
        times, ends = np.arange(len(tape["gates"]))[:, np.newaxis], np.array(lengths)
        self._active = (times < ends)[..., np.newaxis]
        self._order = np.where((times < ends) & backwards, ends - 1 - times, times)[..., np.newaxis]

    def _turned(self, values: Values) -> Values:
        """From the sequences' order of time to this direction's, or back. The padding becomes 0."""
        return np.where(self._active, np.take_along_axis(values, self._order, 0), 0)

    def _linear(self, values: Values, matrix: Values | None, bias: Values | None = None) -> Values:
        product = values if matrix is None else self._multiply(values, matrix.T)
        return product if bias is None else product + bias

    def _back_through(self, gradient: Values, matrix: Values | None) -> Values:
        return gradient if matrix is None else self._multiply(gradient, matrix)

    def _unless_empty(self, state: Values) -> Values:
        """As on a card, a sequence of no length does not pass its state on."""
        return np.where(self._active[0], state, 0)

    def _step(self, time: int) -> Step:
        return Step(*(self._tape[name][time] for name in ("outputs", "gates", "memory")))

    def outputs(self) -> Values:
        return self._turned(self._tape["outputs"])

    def forward(self, weights: Weights, x: Values, h: Values, c: Values) -> tuple[Values, Values]:
        """Gives the last state."""
        x = self._turned(np.tile(x, self._cell.gates) if weights.input is None else x)
        sums, tape, before = self._linear(x, weights.input, weights.input_bias), self._tape, Step(h, h, c)
        for time, active in enumerate(self._active):
            from_state = self._linear(before.hidden, weights.state, weights.state_bias)
            hidden, tape["gates"][time], memory = self._cell.forward(sums[time], from_state, before, self._clip)
            tape["unprojected"][time] = self._stored(hidden)
            output = self._linear(tape["unprojected"][time], weights.projection)
            tape["outputs"][time] = np.where(active, self._stored(output), before.hidden)
            tape["memory"][time] = np.where(active, self._stored(memory), before.memory)
            before = self._step(time)
        return self._unless_empty(before.hidden), self._unless_empty(before.memory)

    def backward(
        self, weights: Weights, dy: Values, h: Values, c: Values, dh: Values, dc: Values
    ) -> tuple[Values, Values, Values]:
        """Takes the first state and the last one's gradient. Gives those of the input and the first state."""
        dy, tape = self._turned(dy), self._tape
        for time, active in reversed(list(enumerate(self._active))):
            tape["by_outputs"][time] = np.where(active, dy[time] + dh, 0)
            by_hidden = self._back_through(tape["by_outputs"][time], weights.projection)
            before = self._step(time - 1) if time else Step(h, h, c)
            found = self._cell.backward(by_hidden, dc, self._step(time), before, self._clip)
            tape["by_input_sum"][time] = np.where(active, found.from_input, 0)
            tape["by_state_sum"][time] = np.where(active, found.from_state, 0)
            dh = np.where(active, self._back_through(found.from_state, weights.state) + found.hidden, dh)
            dc = np.where(active, found.memory, dc)
        dx = self._turned(self._back_through(tape["by_input_sum"], weights.input))
        if weights.input is None:
            dx = np.sum(np.split(dx, self._cell.gates, -1), 0)
        return dx, self._unless_empty(dh), self._unless_empty(dc)

    def weight_gradients(self, x: Values, h: Values, y: Values) -> Weights:
        def outer(gradient: Values, values: Values) -> Values:
            return self._multiply(gradient.reshape(-1, gradient.shape[-1]).T, values.reshape(-1, values.shape[-1]))

        by_input, by_state = self._tape["by_input_sum"], self._tape["by_state_sum"]
        states = np.concatenate([h[np.newaxis], self._turned(y)[:-1]])
        projection = outer(self._tape["by_outputs"], self._tape["unprojected"])
        matrices = outer(by_input, self._turned(x)), outer(by_state, states), projection
        return Weights(*matrices, by_input.sum((0, 1)), by_state.sum((0, 1)))


class State(NamedTuple):
    """With a first axis for the directions of all layers."""

    hidden: Values
    memory: Values


class Stack:
    """Layers of `sides` directions each. With dropout, later layers' directions have `factors` for their input."""

    def __init__(self, directions: Sequence[Direction], sides: int, factors: Values | None) -> None:
        self._directions, self._sides, self._factors = directions, sides, factors
        self._layers = [range(first, first + sides) for first in range(0, len(directions), sides)]

    def _output(self, layer: int) -> Values:
        return np.concatenate([self._directions[each].outputs() for each in self._layers[layer]], -1)

    def _dropped(self, at: int, values: Values) -> Values:
        return values if self._factors is None or at < self._sides else values * self._factors[at - self._sides]

    def _input(self, at: int, x: Values) -> Values:
        return self._dropped(at, self._output(at // self._sides - 1)) if at >= self._sides else x

    def forward(self, weights: Sequence[Weights], x: Values, first: State) -> tuple[Values, State]:
        last = State(*map(np.empty_like, first))
        for at, direction in enumerate(self._directions):
            found = direction.forward(weights[at], self._input(at, x), first.hidden[at], first.memory[at])
            last.hidden[at], last.memory[at] = found
        return self._output(-1), last

    def backward(self, weights: Sequence[Weights], dy: Values, first: State, by_last: State) -> tuple[Values, State]:
        by_first = State(*map(np.empty_like, first))
        for places in reversed(self._layers):
            parts = []
            for at, own in zip(places, np.split(dy, self._sides, -1), strict=True):
                states = first.hidden[at], first.memory[at], by_last.hidden[at], by_last.memory[at]
                dx, by_first.hidden[at], by_first.memory[at] = self._directions[at].backward(weights[at], own, *states)
                parts.append(self._dropped(at, dx))
            dy = np.sum(parts, 0)
        return dy, by_first

    def weight_gradients(self, x: Values, hidden: Values, y: Values) -> list[Weights]:
        found = []
        for layer, places in enumerate(self._layers):
            outputs = y if places is self._layers[-1] else self._output(layer)
            for at, own in zip(places, np.split(outputs, self._sides, -1), strict=True):
                found.append(self._directions[at].weight_gradients(self._input(at, x), hidden[at], own))
        return found
