"""The second tier: all of a routine's instructions in one function."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence

from vgpu.compiler.llvm.emit_runtime import jump_condition, suspend
from vgpu.compiler.llvm.loop_registers import HeldLoop, held_loops
from vgpu.compiler.llvm.writer import EMITTERS, Value, Writer
from vgpu.ir.linear import GOTO, GOTO_IF, JUMPS, LABEL, LEAVES, SUSPEND, Instruction, Operand, Routine
from vgpu.runtime.state import Frame

_Held = dict[Operand, str]  # what the values that a loop keeps in registers are, at one place in it


class RoutineWriter:
    def __init__(self, w: Writer, routine: Routine) -> None:
        self.w = w
        self._routine = routine
        self._frames = ["[%first, %start]"]
        self._wanted = {op.target for op in routine.instructions if op.code in JUMPS} | set(routine.entries.values())
        self._values: dict[int, str] = {}
        self._known_slots: dict[int, tuple[Operand, str]] = {}  # by slot: what the frame is known to hold
        self._is_open = False  # the current block has no terminator yet
        self._literal = functools.cache(w.literal)
        self._loop: HeldLoop | None = None
        self._held: _Held = {}
        self._arrivals: defaultdict[int, list[tuple[str, _Held]]] = defaultdict(list)  # from that loop, by label

    def write(self) -> None:
        w, instructions = self.w, self._routine.instructions
        w.do("br label %dispatch")
        w.start("dispatch")
        frames_line = len(w.lines)
        w.do("")
        (_, first), *others = self._routine.entries.items()
        cases = " ".join(f"i32 {point}, label %L{label}" for point, label in others)
        point = w.load(w.at("%frame", Frame.field("point").offset), 32, True)
        w.do(f"switch i32 {point}, label %L{first} [{cases}]")
        position = 0
        for start, loop in held_loops(self._routine, w.lanes, w.host.vector_register_bytes).items():
            self._write_all(instructions[position : start + 1])
            self._write_loop(loop, instructions[start + 1 : loop.end])
            position = loop.end
        self._write_all(instructions[position:])
        w.lines[frames_line] = f"%frame = phi ptr {', '.join(self._frames)}"

    def _write_all(self, instructions: Sequence[Instruction]) -> None:
        w = self.w
        for op in instructions:
            if op.code is LABEL:
                self._label(op.target)
                continue
            args = [self._read(operand) for operand in op.args]
            if op.code is GOTO:
                w.do(f"br label %{self._edge_to(op.target)}")
            elif op.code is SUSPEND:
                if frame := suspend(w, op, args):
                    self._frames.append(f"[{frame}, %{w.label}]")
                    w.do("br label %dispatch")
            elif op.code in JUMPS:
                self._branch(op, args)
            else:
                for result, text in zip(op.results, EMITTERS[op.code](w, op, args), strict=True):
                    self._assign(result, text)
            self._is_open = op.code not in LEAVES

    def _branch(self, op: Instruction, args: Sequence[Value]) -> None:
        w = self.w
        is_known = bool(args) and args[0].constant is not None
        if is_known and bool(args[0].constant) != (op.code is GOTO_IF):
            return
        onward = w.fresh("onward")
        if is_known:
            w.do(f"br label %{self._edge_to(op.target)}")
        else:
            condition, weights = jump_condition(w, op, args)
            w.do(f"br i1 {condition}, label %{self._edge_to(op.target)}, label %{onward}{weights}")
        w.start(onward)

    def _label(self, label: int) -> None:
        if self._is_open and label not in self._wanted:
            return
        if self._is_open:
            self.w.do(f"br label %{self._edge_to(label)}")
        self._start(f"L{label}")
        if self._loop:
            self._held = self._merged(self._arrivals.pop(label, []), self._loop.held)

    def _start(self, name: str) -> None:
        self.w.start(name)
        self.w.known, self._known_slots, self._is_open = {}, {}, True

    def _read(self, operand: Operand) -> Value:
        if operand.constant is not None:
            return self._literal(operand)
        if not operand.in_frame:
            return Value(self._values[operand.number], operand.bits, operand.uniform)
        if operand in self._held:
            return Value(self._held[operand], operand.bits, operand.uniform)
        known, slot = self._known_slots, operand.slot
        if slot not in known or known[slot][0] != operand:
            known[slot] = operand, self.w.load(self.w.at("%frame", slot), operand.bits, operand.uniform)
        return Value(known[slot][1], operand.bits, operand.uniform)

    def _assign(self, result: Operand, text: str) -> None:
        if not result.in_frame:
            self._values[result.number] = text
        elif result in self._held:
            self._held[result] = text
        else:
            self._store(result, text)

    def _store(self, operand: Operand, text: str) -> None:
        self.w.store(self.w.at("%frame", operand.slot), text, operand.bits, operand.uniform)
        self._known_slots[operand.slot] = operand, text

    # Loops that keep values in registers

    def _write_loop(self, loop: HeldLoop, body: Sequence[Instruction]) -> None:
        """Its first label loads them, so the scheduler and the first tier can enter there. Each way out stores them."""
        w, header = self.w, loop.header
        entering, before = {each: self._read(each).text for each in loop.carried}, w.label
        w.do(f"br label %turn{header}")
        self._start(f"turn{header}")
        phis, phis_line = {each: w.fresh() for each in loop.carried}, len(w.lines)
        w.do("")
        self._loop, self._held = loop, {each: phis.get(each, "zeroinitializer") for each in loop.held}
        self._write_all(body)
        ((latch, turning),) = self._arrivals.pop(header)
        w.lines[phis_line] = "\n".join(
            f"{phi} = phi {w.type(each.bits, each.uniform)} [{entering[each]}, %{before}], [{turning[each]}, %{latch}]"
            for each, phi in phis.items()
        )
        w.do(f"br label %tired{header}")
        for label, arrivals in self._arrivals.items():
            self._start(self._way_out(label))
            for each, text in self._merged(arrivals, loop.results).items():
                self._store(each, text)
            w.do(f"br label %L{label}")
        self._start(f"tired{header}")
        for each in loop.carried:
            self._store(each, turning[each])
        self._loop, self._held = None, {}
        self._arrivals.clear()

    def _way_out(self, label: int) -> str:
        assert self._loop is not None
        return f"from{self._loop.end}to{label}"

    def _edge_to(self, label: int) -> str:
        """The block that a jump from the current one goes to."""
        if not self._loop:
            return f"L{label}"
        self._arrivals[label].append((self.w.label, dict(self._held)))
        if label == self._loop.header:
            return f"turn{label}"
        return f"L{label}" if label in self._loop.labels else self._way_out(label)

    def _merged(self, arrivals: Sequence[tuple[str, _Held]], operands: Sequence[Operand]) -> _Held:
        merged = {}
        for each in operands:
            texts = {held[each] for _, held in arrivals} or {"zeroinitializer"}
            if len(texts) == 1:
                merged[each] = texts.pop()
            else:
                inputs = ", ".join(f"[{held[each]}, %{source}]" for source, held in arrivals)
                merged[each] = self.w.emit(f"phi {self.w.type(each.bits, each.uniform)} {inputs}")
        return merged
