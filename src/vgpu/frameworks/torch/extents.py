"""The elements that an indexing operator reaches in its first operand, so that streams on other rows do not race."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch

from .views import CPU

_MOST_ELEMENTS, _MOST_RUNS = 1 << 24, 1 << 16

# For each operator, the one that reads the same elements, and how many of its further arguments that takes.
_READERS: dict[str, tuple[Callable[..., torch.Tensor], int]] = {
    name: (reader, count)
    for reader, count, names in (
        (torch.ops.aten.index.Tensor, 1, "index _index_put_impl_"),
        (torch.index_select, 2, "index_select index_copy_ index_add_ index_fill_ index_reduce_"),
        (torch.gather, 2, "gather scatter_ scatter_add_ scatter_reduce_"),
        (torch.take, 1, "take put_"),
        (torch.masked_select, 1, "masked_select masked_scatter_"),
    )
    for name in names.split()
}


def is_indexing(name: str) -> bool:
    return name in _READERS or f"{name}_" in _READERS


def runs_reached(name: str, args: Sequence[object]) -> torch.Tensor | None:
    """The offset and length of each run of elements, for arguments on the CPU. None stands for all of the operand."""
    operand = args[0] if args else None
    if name not in _READERS or not isinstance(operand, torch.Tensor) or not operand.dim():
        return None
    reader, count = _READERS[name]
    offsets = None
    for axis, (length, stride) in enumerate(zip(operand.shape, operand.stride(), strict=True)):
        strides = [int(other == axis) for other in range(operand.dim())]
        along = (torch.arange(length, device=CPU) * stride).as_strided(operand.shape, strides)
        try:
            reached = reader(along, *args[1 : 1 + count])
        except (RuntimeError, IndexError):  # the operator itself is about to say why
            return None
        if not 0 < reached.numel() <= _MOST_ELEMENTS:
            return None if reached.numel() else torch.empty(0, 2, dtype=torch.int64, device=CPU)
        offsets = reached if offsets is None else offsets + reached
    assert offsets is not None
    offsets = offsets.unique()
    firsts = torch.diff(offsets, prepend=offsets[:1] - 2).ne(1).nonzero().view(-1)
    lengths = torch.diff(firsts, append=firsts.new_tensor([len(offsets)]))
    return torch.stack([offsets[firsts], lengths], 1) if len(firsts) <= _MOST_RUNS else None
