"""Turns loads from fixed places among the kernel's arguments into parameters and constants."""

from __future__ import annotations

from collections.abc import Mapping

from vgpu.amdgpu.dispatch import ARGUMENTS
from vgpu.amdgpu.passes.markers import rewrite
from vgpu.ir.builder import Builder
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import LOAD
from vgpu.ir.values import Type


def read_parameters(function: Function, builder: Builder, fixed: Mapping[int, int], size: int) -> None:
    """`fixed` holds the bytes that are known beforehand."""

    def element(offset: int, bits: int) -> Node:
        places = range(offset, offset + bits // 8)
        if all(place in fixed for place in places):
            return builder.literal(bits, int.from_bytes([fixed[place] for place in places], "little"))
        return builder.parameter(offset, Type("u", bits)).node

    def replace(op: Op) -> list[Node] | None:
        address = op.args[1].constant if op.code is LOAD else None
        if not isinstance(address, int) or not 0 <= address - ARGUMENTS <= size - op.access.size:
            return None
        bits = op.access.bits
        return [element(address - ARGUMENTS + index * bits // 8, bits) for index in range(op.access.count)]

    rewrite(function, builder, replace)
