"""Which operands of a CUDA operator a card takes from the CPU. It refuses all others."""

from __future__ import annotations

import enum

import torch


class HostOperand(enum.Enum):
    NONE = enum.auto()
    SCALAR = enum.auto()  # a tensor with no dimensions
    ANY = enum.auto()


_ANY = {
    "index": "indices",
    "_index_put_impl_": "indices",
    "_ctc_loss": "targets input_lengths target_lengths",
    "_ctc_loss_backward": "targets input_lengths target_lengths",
    "_cudnn_ctc_loss": "targets input_lengths target_lengths",
    "_use_cudnn_ctc_loss": "targets input_lengths target_lengths",
}


def host_operand(operator: torch._ops.OpOverload, argument: torch.Argument) -> HostOperand:
    if argument.name in _ANY.get(operator._opname, "").split() or argument.name == "scalars":
        return HostOperand.ANY
    return HostOperand.NONE if argument.is_write else HostOperand.SCALAR


def mixed_devices(gpu: int, stray: torch.device) -> RuntimeError:
    found = f"found at least two devices, cuda:{gpu} and {stray}!"
    return RuntimeError(f"Expected all tensors to be on the same device, but {found}")
