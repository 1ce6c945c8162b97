"""Block barriers and memory fences."""

from __future__ import annotations

import functools
import itertools

from vgpu.ir.attributes import BarrierKind, MemoryOrder, MemoryScope, Proxy, Remark
from vgpu.ir.demands import Category
from vgpu.ir.values import PRED, U32, Value
from vgpu.ptx.code import Code
from vgpu.ptx.instructions.memory import SCOPES
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction
from vgpu.ptx.syntax import Operand, Statement

_SCOPES = " ".join(SCOPES)


@functools.lru_cache(maxsize=1)
def _ahead_of_deallocs(code: Code) -> set[int]:
    pairs = itertools.pairwise(code.body.items)
    return {
        id(item)
        for item, after in pairs
        if isinstance(after, Statement) and after.guard and "tcgen05.dealloc" in after.opcode
    }


def _is_tritons_last(op: Instruction) -> bool:
    """Triton gives each role of warps its own copy of the barrier just before a guarded tcgen05.dealloc."""
    return bool(op.frame.lowering.kernel.tensor_bytes) and id(op.statement) in _ahead_of_deallocs(op.frame.code)


def _note_alignment(op: Instruction) -> None:
    if (op.mnemonic == "barrier" and not op["aligned"]) or _is_tritons_last(op):
        op.builder.note(Remark.UNALIGNED_BARRIER)


@instruction("bar{.cta}.kind", "u32, u32?", Category.BARRIER, kind="sync arrive")
@instruction("barrier{.cta}.kind{.aligned}", "u32, u32?", Category.BARRIER, kind="sync arrive")
def barrier(op: Instruction, number: Value, threads: Value | None) -> None:
    _note_alignment(op)
    op.builder.barrier(BarrierKind(op["kind"]), number, 0 if threads is None else threads)


@instruction("bar{.cta}.red.operation.u32", "u32 = u32, raw, raw?", Category.BARRIER, operation="popc")
@instruction("barrier{.cta}.red.operation{.aligned}.u32", "u32 = u32, raw, raw?", Category.BARRIER, operation="popc")
@instruction("bar{.cta}.red.operation.pred", "pred = u32, raw, raw?", Category.BARRIER, operation="and or")
@instruction(
    "barrier{.cta}.red.operation{.aligned}.pred", "pred = u32, raw, raw?", Category.BARRIER, operation="and or"
)
def barrier_with_vote(op: Instruction, number: Value, second: Operand, third: Operand | None) -> Value:
    threads, vote = (0, second) if third is None else (second, third)
    _note_alignment(op)
    votes, arrived = op.builder.barrier(BarrierKind.SYNC, number, op.read(threads, U32), op.read(vote, PRED))
    if op["operation"] == "popc":
        return votes
    return votes.eq(arrived) if op["operation"] == "and" else votes.ne(0)


@instruction("membar.level", "", Category.FENCE, level="cta gl sys")
def memory_barrier(op: Instruction) -> None:
    op.builder.fence(MemoryOrder.SEQ_CST, SCOPES.get(op["level"], MemoryScope.GPU))


@instruction("fence{.order}.scope", "", Category.FENCE, order="sc acq_rel acquire release", scope=_SCOPES)
def fence(op: Instruction) -> None:
    order = MemoryOrder.SEQ_CST if op["order"] == "sc" else MemoryOrder(op["order"] or "acq_rel")
    op.builder.fence(order, SCOPES[op["scope"]])


@instruction("fence|membar.proxy.alias", "", Category.FENCE)
def alias_fence(op: Instruction) -> None:
    op.builder.fence(MemoryOrder.ACQ_REL, MemoryScope.SYSTEM, Proxy.ALIAS)
