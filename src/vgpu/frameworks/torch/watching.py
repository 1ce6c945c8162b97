"""Shows an operator to the tools, with what the checks need to know of it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from . import extents, streams, unwritten
from .calls import Call


class Watch:
    """Make one before the operator is computed, since that may overwrite its operands."""

    def __init__(
        self,
        operator: torch._ops.OpOverload,
        call: Call,
        first: object,
        compute: Callable[[unwritten.StandIn], unwritten.Outcome],
    ) -> None:
        """`first` is the first argument, as it was given."""
        self._name, self._call, self._first = operator._schema.name, call, first
        wanted = streams.inspect(call.reads)
        self._runs = extents.runs_reached(operator._opname, call.args) if wanted & streams.EXACT_EXTENTS else None
        is_repeatable = torch.Tag.nondeterministic_seeded not in operator.tags
        is_traced = wanted & streams.READS_UNWRITTEN and is_repeatable
        self._trace = unwritten.trace(self._name, call.reads, compute) if is_traced else unwritten.Trace()

    def submit(self, written: Sequence[torch.Tensor], began: int) -> None:
        call, first = self._call, self._first
        if self._runs is None or not isinstance(first, torch.Tensor) or not first.is_cuda:
            streams.submit(call.gpu, self._name, call.reads, written, began)
        else:
            reads, writes = ([each for each in tensors if each is not first] for tensors in (call.reads, written))
            size, is_written = first.element_size(), len(writes) < len(written)
            runs = [(first.data_ptr() + at * size, length * size, is_written) for at, length in self._runs.tolist()]
            streams.submit(call.gpu, self._name, reads, writes, began, runs)
        unwritten.mark(written, self._trace)
