"""Tells from an atomic's operands whether it may take a lock, or a count."""

from __future__ import annotations

from vgpu.checks.runtime.locks import OPERAND_SHIFT, Taking
from vgpu.ir.attributes import Atomic
from vgpu.ir.nodes import Op
from vgpu.ir.ops import ATOMIC

_TAKING = {Atomic.CAS: Taking.CAS, Atomic.EXCH: Taking.EXCH, Atomic.OR: Taking.OR}


def lock_kind(op: Op) -> int:
    """For `Probe.lock`. Swaps that expect different values come in a fixed order, so each is a kind of its own."""
    if op.code is not ATOMIC or op.access.operation not in _TAKING or op.access.size > 8:
        return 0
    operand = op.args[2].constant
    return (operand & 0xFFFFFFFF) << OPERAND_SHIFT | _TAKING[op.access.operation] if isinstance(operand, int) else 0


def resets_count(op: Op) -> bool:
    """As in `while (atomicCAS(&arrived, peers, 0) != peers)`."""
    return op.code is ATOMIC and op.access.operation is Atomic.CAS and op.args[3].constant == 0
