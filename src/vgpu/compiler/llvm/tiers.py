"""Wraps the emitters: one to a handler for the first tier, and all of a routine's in one function for the second."""

from __future__ import annotations

import functools

from vgpu.compiler.llvm import (
    emit_floats,  # noqa: F401 (emitters)
    emit_integers,  # noqa: F401 (emitters)
    emit_memory,  # noqa: F401 (emitters)
    emit_serial,  # noqa: F401 (emitters)
)
from vgpu.compiler.llvm.emit_runtime import jump_condition, suspend, target_of
from vgpu.compiler.llvm.writer import ATTRIBUTES, EMITTERS, Value, Writer
from vgpu.compiler.threaded import instruction_bytes
from vgpu.ir.linear import GOTO, JUMPS, LABEL, LEAVES, SUSPEND, Instruction, Operand, Routine
from vgpu.runtime.state import Frame


def _begin(w: Writer, name: str, frame: str) -> None:
    w.do(f'define void @"{name}"(ptr %worker, ptr {frame}, ptr %pc) {ATTRIBUTES} {{')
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
    _begin(w, name, "%first")
    w.do("br label %dispatch")
    w.start("dispatch")
    frames, frames_line = ["[%first, %start]"], len(w.lines)
    w.do("")
    (_, first), *others = routine.entries.items()
    cases = " ".join(f"i32 {point}, label %L{label}" for point, label in others)
    w.do(f"switch i32 {w.load(w.at('%frame', Frame.field('point').offset), 32, True)}, label %L{first} [{cases}]")
    wanted = {op.target for op in routine.instructions if op.code in JUMPS} | set(routine.entries.values())
    values: dict[int, str] = {}
    known_slots: dict[int, tuple[Operand, str]] = {}  # by slot: what the frame is known to hold
    is_open = False  # the current block has no terminator yet
    literal = functools.cache(w.literal)

    def argument(operand: Operand) -> Value:
        if operand.constant is not None:
            return literal(operand)
        if not operand.in_frame:
            return Value(values[operand.number], operand.bits, operand.uniform)
        if operand.slot not in known_slots or known_slots[operand.slot][0] != operand:
            known_slots[operand.slot] = operand, w.load(w.at("%frame", operand.slot), operand.bits, operand.uniform)
        return Value(known_slots[operand.slot][1], operand.bits, operand.uniform)

    for op in routine.instructions:
        if op.code is LABEL:
            if op.target in wanted or not is_open:
                if is_open:
                    w.do(f"br label %L{op.target}")
                w.start(f"L{op.target}")
                w.known, known_slots, is_open = {}, {}, True
            continue
        args = [argument(operand) for operand in op.args]
        if op.code is GOTO:
            w.do(f"br label %L{op.target}")
        elif op.code is SUSPEND:
            if frame := suspend(w, op, args):
                frames.append(f"[{frame}, %{w.label}]")
                w.do("br label %dispatch")
        elif op.code in JUMPS:
            condition, weights = jump_condition(w, op, args)
            onward = w.fresh("onward")
            w.do(f"br i1 {condition}, label %L{op.target}, label %{onward}{weights}")
            w.start(onward)
        else:
            for result, text in zip(op.results, EMITTERS[op.code](w, op, args), strict=True):
                if result.in_frame:
                    w.store(w.at("%frame", result.slot), text, result.bits, result.uniform)
                    known_slots[result.slot] = result, text
                else:
                    values[result.number] = text
        is_open = op.code not in LEAVES
    w.lines[frames_line] = f"%frame = phi ptr {', '.join(frames)}"
    w.do("}")
