"""Which operators make the host wait for their stream on a card, since it needs a count or a value from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import torch

_ALWAYS = {
    *("nonzero", "masked_select", "equal", "bincount", "nms"),
    *("_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive"),
}


def makes_host_wait(operator: torch._ops.OpOverload, args: Sequence[object], kwargs: Mapping[str, object]) -> bool:
    name = operator._opname
    if name == "repeat_interleave":
        return kwargs.get("output_size") is None
    if name in ("index", "_index_put_impl_"):
        indices = args[1]
        assert isinstance(indices, list | tuple)
        given = [each for each in indices if each is not None]
        is_masked = any(each.dtype in (torch.bool, torch.uint8) for each in given)
        is_fill = len(args) > 2 and isinstance(args[2], torch.Tensor) and args[2].is_cpu and len(given) == 1
        return (is_masked and not is_fill) or any(each.is_cpu and each.dim() for each in given)
    return name in _ALWAYS
