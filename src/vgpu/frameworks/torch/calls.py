"""One call of an operator: its arguments, with each CUDA tensor replaced by a stand-in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from .placement import HostOperand
from .signatures import Parameter, Signature
from .views import CPU, host_view, view_to_read

_WIDEST = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


class Call:
    __slots__ = ("_stand_in", "args", "gpu", "kwargs", "overwritten", "reads", "stray", "writes", "written_by_name")

    def __init__(
        self,
        signature: Signature,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        stand_in: Callable[[Tensor], Tensor] = host_view,
        device: torch.device = CPU,
    ) -> None:
        """`device` is that of the stand-ins."""
        self.args = list(args)
        self.kwargs = dict(kwargs)
        self.gpu = -1
        self.reads: list[Tensor] = []
        self.writes: list[tuple[Tensor, Tensor]] = []  # each with its stand-in
        self.overwritten: list[Tensor] = []  # in full; of the others, an operator may write just a few elements
        self.written_by_name: dict[str, object] = {}  # as they were given
        self._stand_in = stand_in
        self.stray: torch.device | None = None  # of an operand that a card would refuse for where it is
        numbers = []
        for parameter in signature.parameters:
            position = parameter.position
            given = args[position] if position < len(args) else kwargs.get(parameter.name)
            if isinstance(given, Tensor):
                replaced: object = self._replace(parameter, given)
            elif isinstance(given, (list, tuple)):
                replaced = [self._replace(parameter, each) if isinstance(each, Tensor) else each for each in given]
            else:
                if given is not None and not signature.takes_numbers:
                    numbers.append(position)
                continue
            if parameter.is_written:
                self.written_by_name[parameter.name] = given
            if position < len(args):
                self.args[position] = replaced
            else:
                self.kwargs[parameter.name] = replaced
        if signature.takes_device:
            self.gpu = torch.cuda._get_device_index(kwargs.get("device"), optional=True)
            self.kwargs["device"] = device
        for position in numbers:
            self.args[position] = _wrapped(args[position], self.reads[0] if self.reads else self.writes[0][0])

    def _replace(self, parameter: Parameter, tensor: Tensor) -> Tensor:
        gpu = tensor.get_device()
        if gpu < 0:
            allowed = parameter.on_host
            if allowed is HostOperand.NONE or (allowed is HostOperand.SCALAR and tensor.dim()):
                self.stray = CPU
            return tensor
        if self.gpu < 0:
            self.gpu = gpu
        elif gpu != self.gpu:
            self.stray = tensor.device
        if parameter.is_read:
            self.reads.append(tensor)
        else:
            self.overwritten.append(tensor)
        stand_in = self._stand_in(tensor)
        if parameter.is_written:
            if not tensor.numel():  # the kernel is likely to resize it, which a view of device memory cannot be
                stand_in = torch.empty_like(stand_in)
            self.writes.append((tensor, stand_in))
        return stand_in


def on_one_gpu(signature: Signature, args: Sequence[object]) -> tuple[int, list[object]] | None:
    """A pure operator's GPU and its arguments with views, if all of its operands are there. Others need a `Call`."""
    replaced, gpus = list(args), set()
    for parameter in signature.parameters:
        position = parameter.position
        given = args[position] if position < len(args) else None
        if isinstance(given, Tensor) and given.is_cuda:
            gpus.add(given.get_device())
            replaced[position] = view_to_read(given)
        elif isinstance(given, list) and all(each is not None and each.is_cuda for each in given):
            gpus.update(each.get_device() for each in given)
            replaced[position] = [view_to_read(each) for each in given]
        elif given is not None and not (signature.takes_numbers and type(given) in _WIDEST):
            return None
    return (gpus.pop(), replaced) if len(gpus) == 1 else None


def _wrapped(number: object, other: Tensor) -> Tensor:
    """PyTorch hands a Python kernel its wrapped numbers as plain ones, and most operators do not take them back.

    This promotes with `other` as the number would, and loses no more precision than it must.
    """
    wide = torch.scalar_tensor(number, dtype=_WIDEST[type(number)], device=CPU)
    promoted = torch.result_type(other, number)
    return wide if torch.result_type(other, wide) == promoted else wide.to(promoted)
