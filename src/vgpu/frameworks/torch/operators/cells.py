"""The fused LSTM and GRU cells. Each keeps its gates in a workspace for the backward pass."""

from __future__ import annotations

import torch
from torch import Tensor

from ..declaring import on_host
from .aliases import Results, Vector
from .precision import wide


def _biased(gates: Tensor, bias: Vector) -> Tensor:
    return wide(gates) if bias is None else wide(gates) + bias


def _rounded(model: Tensor, *results: Tensor | None) -> Results:
    return tuple(None if result is None else result.to(model.dtype) for result in results)


def _check_sizes(count: int, from_input: Tensor, from_state: Tensor, state: Tensor) -> None:
    expected = (len(state), count * state.shape[1])
    if not from_input.shape == from_state.shape == expected:
        raise RuntimeError(f"Expected gates of size {expected}, but got {from_input.shape} and {from_state.shape}")


@on_host("_thnn_fused_lstm_cell")
def lstm_cell(
    from_input: Tensor, from_state: Tensor, cell: Tensor, input_bias: Vector = None, state_bias: Vector = None
) -> Results:
    _check_sizes(4, from_input, from_state, cell)
    gates = _biased(from_input, input_bias) + _biased(from_state, state_bias)
    admit, forget, candidate, emit = gates.chunk(4, 1)
    new_cell = forget.sigmoid_() * cell + admit.sigmoid_() * candidate.tanh_()
    return _rounded(cell, emit.sigmoid_() * new_cell.tanh(), new_cell, gates)


@on_host("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(
    of_state: Tensor | None, of_cell: Tensor | None, cell: Tensor, new_cell: Tensor, gates: Tensor, has_bias: bool
) -> Results:
    if of_state is None and of_cell is None:
        return None, None, None
    admit, forget, candidate, emit = wide(gates).chunk(4, 1)
    of_state, of_cell = (torch.zeros_like(admit) if each is None else wide(each) for each in (of_state, of_cell))
    squashed = wide(new_cell).tanh()
    of_cell = of_cell + of_state * emit * (1 - squashed**2)
    parts = [
        of_cell * candidate * admit * (1 - admit),
        of_cell * cell * forget * (1 - forget),
        of_cell * admit * (1 - candidate**2),
        of_state * squashed * emit * (1 - emit),
    ]
    of_gates = torch.cat(parts, 1)
    return _rounded(cell, of_gates, of_cell * forget, of_gates.sum(0) if has_bias else None)


@on_host("_thnn_fused_gru_cell")
def gru_cell(
    from_input: Tensor, from_state: Tensor, state: Tensor, input_bias: Vector = None, state_bias: Vector = None
) -> Results:
    _check_sizes(3, from_input, from_state, state)
    inputs, states = _biased(from_input, input_bias).chunk(3, 1), _biased(from_state, state_bias).chunk(3, 1)
    reset, keep = (inputs[0] + states[0]).sigmoid(), (inputs[1] + states[1]).sigmoid()
    candidate = (inputs[2] + reset * states[2]).tanh()
    workspace = torch.cat([reset, keep, candidate, state, states[2]], 1)
    return _rounded(state, candidate + keep * (state - candidate), workspace)


@on_host("_thnn_fused_gru_cell_backward")
def gru_cell_backward(gradient: Tensor, workspace: Tensor, has_bias: bool) -> Results:
    reset, keep, candidate, state, from_state = wide(workspace).chunk(5, 1)
    of_keep = gradient * (state - candidate) * keep * (1 - keep)
    of_candidate = gradient * (1 - keep) * (1 - candidate**2)
    of_reset = of_candidate * from_state * reset * (1 - reset)
    of_gates = torch.cat([of_reset, of_keep, of_candidate], 1), torch.cat([of_reset, of_keep, of_candidate * reset], 1)
    of_biases = [each.sum(0) if has_bias else None for each in of_gates]
    return _rounded(gradient, *of_gates, gradient * keep, *of_biases)
