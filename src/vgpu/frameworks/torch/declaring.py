"""How the modules under `operators/` say that an operator is not simply its CPU kernel.

A name is "add.Tensor", or "mm" for the default overload. One that this version of PyTorch lacks is left out.
A function gets the schema's arguments as Python would pass them: trailing defaults may be missing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Kernel = Callable[..., object]
Function = TypeVar("Function", bound=Kernel)

host_kernels: dict[str, Kernel] = {}
device_kernels: dict[str, Kernel] = {}


def _declarer(table: dict[str, Kernel], names: tuple[str, ...]) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        table.update(dict.fromkeys(names, function))
        return function

    return declare


def on_host(*names: str) -> Callable[[Function], Function]:
    """The function stands in for the CPU kernel: it gets CPU views of the operands, and its results are moved back.

    Autograd, autocast and modes are off while it runs. In a graph it runs at each replay, on the thread for host
    callbacks, and the operator's meta kernel, or else a call with zeros, gives the results' shapes.
    Under the name of an `out` overload, a function with no such parameter has its results copied there.
    """
    return _declarer(host_kernels, names)


def on_device(*names: str) -> Callable[[Function], Function]:
    """The function gets the CUDA tensors themselves, and is written with other operators."""
    return _declarer(device_kernels, names)
