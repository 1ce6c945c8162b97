"""Finds the reads of shared memory that one call can skim together: those at constant offsets from one address."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.ir.folding import without_constant
from vgpu.ir.nodes import Node, Op
from vgpu.ir.ops import BARRIER, CALL, LOAD
from vgpu.ir.spaces import Space


class SharedReads(NamedTuple):
    loads: list[Op]  # in the order in which they run
    address: Node
    start: int  # this and `end` are offsets from it
    end: int


def _together(address: Node, loads: list[Op]) -> SharedReads:
    offsets = [without_constant(load.args[1])[1] for load in loads]
    ends = [offset + load.access.size for offset, load in zip(offsets, loads, strict=True)]
    return SharedReads(loads, address, min(offsets), max(ends))


def shared_reads_in(ops: Sequence[Op], is_plain: Callable[[Op], bool]) -> dict[Op, SharedReads]:
    """Of one block's operations, by the first load of each group. No barrier lies within a group."""
    groups: dict[tuple[int, Node, Node], list[Op]] = {}
    barriers = 0
    for op in ops:
        if op.code in (BARRIER, CALL):
            barriers += 1
        elif op.code is LOAD and op.access.space == Space.SHARED and is_plain(op):
            groups.setdefault((barriers, op.args[0], without_constant(op.args[1])[0]), []).append(op)
    return {loads[0]: _together(address, loads) for (_, _, address), loads in groups.items()}
