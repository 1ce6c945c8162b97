"""How much memory a warp needs for its deepest chain of calls."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from vgpu.alignment import align_up
from vgpu.compiler.linear_code import Layout
from vgpu.ir.nodes import Function, Kernel
from vgpu.ir.ops import CALL

_LOCAL_ALIGNMENT = 16


class StackNeeds(NamedTuple):
    """The fields of `Code` with these names."""

    frame_bytes: int
    local_bytes: int
    recursion_bytes: int


def _callees(function: Function) -> list[Function]:
    return list(dict.fromkeys(op.attribute(Function) for op in function.operations() if op.code is CALL))


def stack_needs(kernel: Kernel, layouts: Mapping[Function, Layout]) -> StackNeeds:
    """Walks the calls depth first. Recursion is left out of the sums, since the launch says how deep it may go."""
    callees = {function: _callees(function) for function in kernel.functions}
    frames: dict[Function, int] = {}  # of the deepest chain from each function
    local: dict[Function, int] = {}
    entry, recursive = kernel.functions[0], False
    path = {entry: iter(callees[entry])}
    while path:
        function = next(reversed(path))
        callee = next(path[function], None)
        if callee is None:
            del path[function]
            below = [each for each in callees[function] if each in frames]
            own_local = align_up(function.local_bytes, _LOCAL_ALIGNMENT)
            frames[function] = layouts[function].extent + max((frames[each] for each in below), default=0)
            local[function] = own_local + max((local[each] for each in below), default=0)
        elif callee in path:
            recursive = True
        elif callee not in frames:
            path[callee] = iter(callees[callee])
    largest = max(layout.extent for layout in layouts.values())
    return StackNeeds(frames[entry], local[entry], recursion_bytes=largest if recursive else 0)
