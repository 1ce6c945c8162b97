"""Shows an operator to the tools, with what the checks need to know of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch.utils._pytree import tree_leaves

from . import extents, streams, unwritten
from .calls import Call

_DATA = {"self", "other", "input", "src", "source", "value", "values", "tensors", "tensor1", "tensor2", "mat1", "mat2"}


def _trusted_indices(operator: torch._ops.OpOverload, args: Sequence[object], kwargs: Mapping[str, object]) -> set[int]:
    """The identities of the operands that may be indices which the CPU kernel does not check.

    Trying other values in those could make it write outside its results.
    """
    name = operator._opname
    if torch.Tag.pointwise in operator.tags or extents.is_indexing(name):
        return set()
    given = {**dict(zip((each.name for each in operator._schema.arguments), args, strict=False)), **kwargs}
    suspects = [value for parameter, value in given.items() if parameter not in _DATA or "indices" in name]
    tensors = (each for each in tree_leaves(suspects) if isinstance(each, torch.Tensor))
    return {id(tensor) for tensor in tensors if tensor.dtype in (torch.int32, torch.int64)}


class Watch:
    """Make one before the operator is computed, since that may overwrite its operands."""

    def __init__(
        self,
        operator: torch._ops.OpOverload,
        call: Call,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        compute: Callable[[unwritten.StandIn], unwritten.Outcome],
    ) -> None:
        """The arguments are as they were given."""
        self._name, self._call, self._first = operator._schema.name, call, args[0] if args else None
        wanted = streams.inspect(call.reads)
        self._runs = extents.runs_reached(operator._opname, call.args) if wanted & streams.EXACT_EXTENTS else None
        self._trace = unwritten.Trace()
        if wanted & streams.READS_UNWRITTEN and torch.Tag.nondeterministic_seeded not in operator.tags:
            self._trace = unwritten.trace(self._name, call.reads, _trusted_indices(operator, args, kwargs), compute)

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
