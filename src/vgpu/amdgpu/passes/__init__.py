"""Recovers what the machine code hides from the engine's analyses: whole addresses, and parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from vgpu.amdgpu.passes.blends import bypass_blends
from vgpu.amdgpu.passes.markers import expand_markers
from vgpu.amdgpu.passes.pairs import join_pairs
from vgpu.amdgpu.passes.parameters import read_parameters
from vgpu.ir.builder import Builder
from vgpu.ir.inspection import after_pass
from vgpu.ir.nodes import Function, Kernel
from vgpu.ir.passes import Pass


class Recovery(NamedTuple):
    """One function on its way through the passes."""

    function: Function
    builder: Builder
    fixed: Mapping[int, int]  # the bytes of the kernel's arguments that are known beforehand
    parameter_bytes: int

    def masks(self) -> None:
        """The next pass must see 64-bit masks whole."""
        if self.builder.warp_size == 64:
            join_pairs(self.function, self.builder, through_blends=False)

    def blends(self) -> None:
        bypass_blends(self.function, self.builder)

    def parameters(self) -> None:
        read_parameters(self.function, self.builder, self.fixed, self.parameter_bytes)

    def pairs(self) -> None:
        join_pairs(self.function, self.builder, through_blends=True)

    def markers(self) -> None:
        expand_markers(self.function, self.builder)


PASSES = (
    Pass("masks", Recovery.masks),
    Pass("blends", Recovery.blends),
    Pass("parameters", Recovery.parameters),
    Pass("pairs", Recovery.pairs),
    Pass("markers", Recovery.markers),
)


def run(kernel: Kernel, function: Function, fixed: Mapping[int, int], parameter_bytes: int) -> None:
    """Takes a function that has just been lowered."""
    after_pass("lower", kernel, function)
    recovery = Recovery(function, Builder(kernel.warp_size), fixed, parameter_bytes)
    for name, run_pass in PASSES:
        run_pass(recovery)
        after_pass(name, kernel, function)
