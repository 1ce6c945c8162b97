"""Code for pairs of blocks names the even block's mbarrier by clearing a bit in the address of its own.

On a card, every shared address holds its block's rank from bit 24 up. Ours hold 0 for the thread's own block, and
otherwise one more than the rank. So an `and` that makes such an address is carried out on the rank itself.
"""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.ir.spaces import CLUSTER_SHIFT
from vgpu.ir.values import Value
from vgpu.ptx.instructions.clusters import map_address, rank_of
from vgpu.ptx.operands import Instruction
from vgpu.ptx.syntax import Address, Name, Operand, Statement

_PASSING_ON = ("mov.", "add.", "sub.", "mad.", "selp.", "or.", "xor.", "and.", "cvt.u")


def _names(operands: Sequence[Operand]) -> set[str]:
    return {each.text for each in operands if isinstance(each, Name)}


def makes_cluster_address(op: Instruction) -> bool:
    """Whether the result reaches an instruction that takes it for an address in the cluster's shared memory."""
    statements = [item for item in op.frame.code.body.items if isinstance(item, Statement)]
    names, count = _names(op.statement.operands[:1]), 0
    while count < len(names):
        count = len(names)
        for statement in statements:
            operands = statement.operands
            if "shared::cluster" in statement.opcode:
                if any(isinstance(each, Address) and each.base and each.base.text in names for each in operands):
                    return True
            elif statement.opcode.startswith(_PASSING_ON) and names & _names(operands[1:]):
                names |= _names(operands[:1])
    return False


def with_rank_masked(op: Instruction, address: Value, mask: int) -> Value:
    return map_address(op, address & mask, rank_of(op, address) & mask >> CLUSTER_SHIFT)
