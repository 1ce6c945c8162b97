"""Wraps the emitters: one to a handler for the first tier, and all of a routine's in one function for the second."""

from __future__ import annotations

from vgpu.compiler.llvm import (
    emit_floats,  # noqa: F401 (emitters)
    emit_integers,  # noqa: F401 (emitters)
    emit_memory,  # noqa: F401 (emitters)
    emit_serial,  # noqa: F401 (emitters)
)
from vgpu.compiler.llvm.emit_runtime import jump_condition, suspend, target_of
from vgpu.compiler.llvm.routines import RoutineWriter
from vgpu.compiler.llvm.writer import ATTRIBUTES, EMITTERS, Value, Writer
from vgpu.compiler.threaded import instruction_bytes
from vgpu.ir.linear import GOTO, JUMPS, LEAVES, SUSPEND, Instruction, Operand, Routine


def _begin(w: Writer, name: str, frame: str, attributes: str = "") -> None:
    w.do(f'define void @"{name}"(ptr %worker, ptr {frame}, ptr %pc) {ATTRIBUTES} {attributes} {{')
    w.start("start")
    w.known = {}


def write_handler(w: Writer, name: str, op: Instruction) -> None:
    """Finds its operands through the words after %pc, and ends in a tail call of the next handler."""

    def word(index: int) -> str:
        return w.emit(f"sext i32 {w.load(w.at('%pc', 8 + 4 * index), 32, True)} to i64")

    def argument(index: int, operand: Operand) -> Value:
        offset = word(index)
        is_constant = w.emit(f"trunc i64 {offset} to i1")
        base = w.emit(f"select i1 {is_constant}, ptr {w.at('%pc', -1)}, ptr %frame, !unpredictable !{{}}")
        return Value(w.load(w.at(base, offset), operand.bits, operand.uniform), operand.bits, operand.uniform)

    def go(following: str, frame: str = "%frame") -> None:
        w.do(f"musttail call void {w.emit(f'load ptr, ptr {following}')}(ptr %worker, ptr {frame}, ptr {following})")
        w.do("ret void")

    _begin(w, name, "%frame")
    args = [argument(index, operand) for index, operand in enumerate(op.args)]
    if op.code is GOTO:
        go(w.at("%pc", word(0)))
    elif op.code is SUSPEND:
        if frame := suspend(w, op, args):
            go(target_of(w, frame), frame)
    elif op.code in JUMPS:
        w.do(f"br i1 {jump_condition(w, op, args)[0]}, label %taken, label %onward")
        w.start("taken")
        go(w.at("%pc", word(len(args))))
        w.start("onward")
    else:
        texts = EMITTERS[op.code](w, op, args)
        for index, (result, text) in enumerate(zip(op.results, texts, strict=True), len(args)):
            w.store(w.at("%frame", word(index)), text, result.bits, result.uniform)
    if op.code not in LEAVES:
        go(w.at("%pc", instruction_bytes(op)))
    w.do("}")


def write_routine(w: Writer, name: str, routine: Routine) -> None:
    _begin(w, name, "%first", "alignstack(64)")  # or a vector that is spilled may straddle two cache lines
    RoutineWriter(w, routine).write()
    w.do("}")
