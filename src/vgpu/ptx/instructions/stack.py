"""alloca. The IR's frames have fixed sizes, so a function that uses it allocates from an arena in its own frame."""

from __future__ import annotations

from vgpu.ir.demands import Category
from vgpu.ir.values import U32, U64, Value
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction
from vgpu.ptx.tokens import Malformed


@instruction("alloca.type", "type = type, u32?", Category.SIMPLE, type="u32 u64")
def allocate(op: Instruction, size: Value, alignment: Value | None) -> Value:
    frame, multiple = op.frame, 8 if alignment is None else op.constant(alignment)
    if frame.arena is None or multiple.bit_count() != 1:
        raise Malformed("the alignment is no power of two")
    base = frame.address_of(frame.arena)
    start = (base + op.read(frame.arena_used, U32) + (multiple - 1) & -multiple) - base
    overflows = size.to(U64).min(frame.arena_bytes + 1).to(U32) + start > frame.arena_bytes
    message = f"alloca passed vgpu's limit of {frame.arena_bytes} bytes for this function"
    op.builder.unsupported(message, overflows)
    op.write(frame.arena_used, start + size.to(U32))
    return (base + start).to(size.type)


@instruction("stacksave.type", "type =", Category.SIMPLE, type="u32 u64")
def save(op: Instruction) -> Value:
    return op.read(op.frame.arena_used, U32).to(op.type())


@instruction("stackrestore.type", "type", Category.SIMPLE, type="u32 u64")
def restore(op: Instruction, saved: Value) -> None:
    op.write(op.frame.arena_used, saved.to(U32))
