"""Which operands of a CUDA operator a card takes from the CPU, as tests/frameworks/placement.txt records."""

from __future__ import annotations

import enum

import torch


class HostOperand(enum.Enum):
    NONE = enum.auto()
    SCALAR = enum.auto()  # a tensor with no dimensions
    ANY = enum.auto()


_ANY = {
    "_nested_from_padded": "cpu_nested_shape_example",
    "index": "indices",
    "_index_put_impl_": "indices",
    "_cudnn_ctc_loss": "targets input_lengths target_lengths",
}
# Most operators that can have a scalar for an operand take it from the CPU. These do not, but for the one named.
_NO_SCALARS = """
    _prelu_kernel addcdiv addcmul:tensor2 addmm addr binary_cross_entropy bucketize clamp clamp_max clamp_min complex
    equal igamma igammac index_add index_copy index_fill:value index_reduce index_select lerp:weight logaddexp
    logaddexp2 masked_fill:value masked_scatter mse_loss multi_margin_loss multilabel_margin_loss_forward
    native_dropout_backward nextafter normal polar rrelu_with_noise smooth_l1_loss take
"""
_ONLY_SCALAR = {name: allowed for name, _, allowed in (each.partition(":") for each in _NO_SCALARS.split())}


def host_operand(operator: torch._ops.OpOverload, argument: torch.Argument) -> HostOperand:
    if argument.name in _ANY.get(operator._opname, "").split() or argument.name == "scalars":
        return HostOperand.ANY
    allowed = _ONLY_SCALAR.get(operator._opname.removesuffix("_"), argument.name)
    return HostOperand.SCALAR if argument.name == allowed and not argument.is_write else HostOperand.NONE


def mixed_devices(gpu: int, stray: torch.device) -> RuntimeError:
    found = f"found at least two devices, cuda:{gpu} and {stray}!"
    return RuntimeError(f"Expected all tensors to be on the same device, but {found}")
