"""A unit of device code, as the device and the engine see it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

from vgpu.ir.module import Placed, Signature, Target, Variable

if TYPE_CHECKING:  # a run whose code is cached has no use for it
    from vgpu.ir.nodes import Kernel


class CodeModule(Protocol):
    """A PTX module, several linked ones, or an AMD code object."""

    @property
    def digest(self) -> str:
        """Identifies the code, for the disk cache."""

    @property
    def kernel_names(self) -> Collection[str]: ...

    @property
    def variables(self) -> Sequence[Variable]: ...

    @property
    def function_addresses(self) -> Mapping[str, int]:
        """The value of a pointer to each device function, for relocations that name one."""

    def placed_functions(self, is_wanted: Callable[[str], bool]) -> Iterable[Sequence[Placed]]:
        """Each function's instructions. It may leave out a function that has no line in a wanted file."""

    def signature(self, name: str) -> Signature: ...

    def lower(self, name: str, target: Target) -> Kernel:
        """Raises `Unsupported` or `InvalidCode`, naming the instruction, kernel and line."""
