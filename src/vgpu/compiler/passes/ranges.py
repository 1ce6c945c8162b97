"""Folds what the ranges of values decide, such as `threadIdx.x < 256` in a block of 256.

A loop from `threadIdx.x` to a constant then has one count for the whole warp, and its addresses keep their shape.
"""

from __future__ import annotations

from vgpu.ir.attributes import Relation
from vgpu.ir.intervals import Intervals
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import ICMP, SMAX, SMIN, UMAX, UMIN, Opcodes
from vgpu.ir.simplify import remove_unused

_EXTREMES = Opcodes({UMIN, UMAX, SMIN, SMAX})
_OPPOSITES = {Relation.EQ: Relation.NE, Relation.NE: Relation.EQ}


def fold_ranges(function: Function, warps: int) -> None:
    intervals, changed = Intervals(function, warps), False
    for node, (low, high) in intervals.known.items():
        if low == high:
            node.replacement = Node(node.bits, constant=low)
        elif node.op is not None and node.op.code in _EXTREMES:
            node.replacement = _always_chosen(node.op, intervals)
        changed |= node.replacement is not None
    for op in function.operations():
        if (
            op.code is ICMP
            and op.args[1].constant == 1
            and op.attr in _OPPOSITES
            and intervals.of(op.args[0]).high == 1
        ):
            # nvcc tests a bit by comparing it with 1, and processors have an instruction for comparing it with 0.
            op.args, op.attr = (op.args[0], Node(op.args[1].bits, constant=0)), _OPPOSITES[op.attribute(Relation)]
    if changed:
        remove_unused(function)


def _always_chosen(op: Op, intervals: Intervals) -> Node | None:
    with_sign = op.code in (SMIN, SMAX)
    for lower, higher in (op.args, reversed(op.args)):
        if intervals.of(lower, with_sign).high <= intervals.of(higher, with_sign).low:
            return lower if op.code in (UMIN, SMIN) else higher
    return None
