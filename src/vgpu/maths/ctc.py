"""The loss of connectionist temporal classification (Graves and others, 2006). Class 0 is the blank."""

from __future__ import annotations

import numpy as np

from vgpu.maths.elements import Values


def _paths(emitted: Values, symbols: Values) -> Values:
    """For each time and symbol, the log probability of all paths that reach it then, with its own emission."""
    may_skip = np.concatenate([[False] * 2, symbols[2:] != symbols[:-2]])[: len(symbols)]
    totals = np.full((len(emitted), len(symbols) + 2), -np.inf)  # two places before the first symbol
    totals[0, 2:4] = emitted[0, :2]
    for before, now, own in zip(totals, totals[1:], emitted[1:], strict=False):
        arriving = np.logaddexp(before[2:], before[1:-1])
        now[2:] = own + np.where(may_skip, np.logaddexp(arriving, before[:-2]), arriving)
    return totals[:, 2:]


def shortest_input(labels: Values) -> int:
    """A blank must come between equal labels."""
    return len(labels) + int(np.count_nonzero(labels[1:] == labels[:-1]))


def loss(logs: Values, labels: Values) -> tuple[float, Values]:
    """Takes one sequence's log probabilities, by time and class. Also gives each class's share of the paths there."""
    symbols = np.zeros(2 * len(labels) + 1, int)
    symbols[1::2] = labels
    emitted = logs[:, symbols].astype("f8")
    forward, backward = _paths(emitted, symbols), np.flip(_paths(np.flip(emitted), np.flip(symbols)))
    total = np.logaddexp.reduce(forward[-1, -2:])
    through = np.where(emitted == -np.inf, 0, np.exp(forward + backward - emitted - total))
    shares = np.zeros(logs.shape)
    np.add.at(shares.T, symbols, through.T)
    return -total, shares
