"""copy_. Whatever a card moves with cudaMemcpy is moved so here too, with the same waits."""

from __future__ import annotations

import torch

from ..bridging import Bridged
from ..declaring import on_device
from ..views import prepare_to_fill
from .integers import convert

_CPU_KEY = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_within_gpu = Bridged("copy_", convert)


def _own_copy(target: torch.Tensor, source: torch.Tensor, non_blocking: bool) -> torch.Tensor:
    """PyTorch has one function for every device, and this reaches it."""
    return torch.ops.aten.copy_.default.redispatch(_CPU_KEY, target, source, non_blocking)


@on_device("copy_")
def copy(target: torch.Tensor, source: torch.Tensor | complex, non_blocking: bool = False) -> torch.Tensor:
    if not isinstance(source, torch.Tensor):
        return target.fill_(source)
    if target.device == source.device:
        return _within_gpu(target, source)
    if source.is_cpu:
        prepare_to_fill(target)
    if target.is_cpu or source.is_cpu:
        return _own_copy(target, source, non_blocking)
    # Between peers PyTorch would convert with a kernel of its own.
    staged = torch.empty_like(target, device=source.device)
    if staged.stride() == target.stride() and not (target.is_conj() or target.is_neg()):
        return _own_copy(target, staged.copy_(source), non_blocking)
    arrived = _own_copy(torch.empty_like(staged, device=target.device), staged.copy_(source), non_blocking)
    return target.copy_(arrived)
