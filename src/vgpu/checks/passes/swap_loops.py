"""Finds compare-and-swap loops that change a word, or only a part of one.

Such a loop carries the word's other bits along, and works whatever they are. So they may be undefined.
"""

from __future__ import annotations

from vgpu.checks.passes.idioms import address_of
from vgpu.ir.attributes import Atomic, Relation
from vgpu.ir.nodes import Function, Node, Op, Phi
from vgpu.ir.ops import ATOMIC, ICMP, LOAD, RESIZES


def _bare(node: Node) -> Node:
    while node.op is not None and node.op.code in RESIZES:
        node = node.op.args[0]
    return node


def _expects_own_word(swap: Op, phis: dict[Node, Phi]) -> bool:
    """Whether what it expects can only have been read from its own address."""
    pending, seen = [swap.args[2]], set()
    while pending:
        if (node := _bare(pending.pop())) in seen:
            continue
        seen.add(node)
        if node in phis:
            pending += phis[node].inputs.values()
        elif node.op is None or node.op.code not in (LOAD, ATOMIC) or address_of(node.op) != address_of(swap):
            return False
    return True


def swaps_and_their_tests(function: Function) -> set[Op]:
    """Those swaps, and the comparisons of their results with their operands, which say whether to try again."""
    phis = {phi.result: phi for block in function.blocks for phi in block.phis}
    swaps = [op for op in function.operations() if op.code is ATOMIC and op.access.operation is Atomic.CAS]
    swaps = [swap for swap in swaps if swap.access.count == 1 and _expects_own_word(swap, phis)]
    pairs = {frozenset((swap.results[0], _bare(operand))) for swap in swaps for operand in swap.args[2:]}
    equalities = (op for op in function.operations() if op.code is ICMP and op.attribute(Relation).is_equality)
    return {*swaps, *(op for op in equalities if frozenset(map(_bare, op.args)) in pairs)}
