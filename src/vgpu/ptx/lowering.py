"""Turns a kernel, and the functions that it calls, into IR."""

from __future__ import annotations

from functools import cache

from vgpu.errors import InvalidCode, Unsupported
from vgpu.ir.function_builder import FunctionBuilder
from vgpu.ir.inspection import after_pass
from vgpu.ir.module import Source, Target
from vgpu.ir.nodes import Block, Function, Kernel
from vgpu.ir.numerics.floats import any_nan
from vgpu.ir.spaces import Array, Space
from vgpu.ir.values import PRED, U64, Value
from vgpu.ptx import instructions
from vgpu.ptx.code import Code
from vgpu.ptx.frames import Frame, Symbol, word_count
from vgpu.ptx.fusion import Fusion
from vgpu.ptx.index import Global, Routine
from vgpu.ptx.linker import Program
from vgpu.ptx.local_variables import is_generic
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import Form, Guarding, Result, matching_forms, mismatch
from vgpu.ptx.spaces import name_spaces
from vgpu.ptx.syntax import Declaration, Group, Label, Name, Operand, Statement
from vgpu.ptx.tokens import Malformed

WARP_SIZE = 32
# In PTX instructions. A call costs about as much as a tiny function; a larger one is inlined while the budget lasts.
_TINY_FUNCTION, _LARGEST_INLINED, _INLINING_BUDGET = 24, 600, 6000
_DEEPEST_INLINING = 40
# MLIR, and so Mosaic GPU, declares dynamic shared memory as an empty array, of which LLVM makes one static byte.
_MLIR_DYNAMIC_SHARED = "__dynamic_shmem__"


def lower_kernel(program: Program, routine: Routine, target: Target) -> Kernel:
    return KernelLowering(program, routine, target).run()


@cache
def form_of(opcode: str, operand_count: int) -> Form:
    for _ in instructions.load_in_stages():
        if forms := matching_forms(opcode, operand_count):
            return forms[0]
    raise mismatch(opcode, operand_count)


class _Located(Exception):
    """Carries an error that already names its place out through the calls around it."""


class KernelLowering:
    def __init__(self, program: Program, entry: Routine, target: Target) -> None:
        self.program = program
        self.entry = entry
        self.target: Target = target
        self.kernel = Kernel(entry.name, WARP_SIZE)
        self.shared = program.shared_layout(entry)
        self.reserved_shared: int = 1024 if target.capability >= 80 else 0
        self._code: dict[Routine, Code] = {}
        self._functions: dict[Routine, Function] = {}
        self._waiting: list[Routine] = []
        self._open: list[Routine] = []  # being lowered, outermost first
        self._budget = _INLINING_BUDGET
        self._inlined: set[Routine] = set()

    def run(self) -> Kernel:
        kernel, base = self.kernel, self.reserved_shared
        kernel.shared_start, kernel.shared_end = base, base + self.shared.static_bytes
        offsets = self.shared.offsets.items()
        kernel.shared_arrays = [
            Array(each.name, base + offset, each.size) for (_, each), offset in offsets if each.size
        ]
        self._function(self.entry)
        try:
            while self._waiting:
                self._lower_function(self._waiting.pop(0))
        except _Located as located:
            raise located.args[0] from None
        return kernel

    def code_of(self, routine: Routine) -> Code:
        if routine not in self._code:
            self._code[routine] = Code(routine)
        return self._code[routine]

    def shared_symbol(self, owner: Routine | Global, declaration: Declaration) -> Symbol:
        offset = self.shared.offsets.get((owner, declaration))
        if offset is None:
            raise Unsupported(f"vgpu cannot place the shared variable {declaration.name}")
        size = 0 if declaration.name.startswith(_MLIR_DYNAMIC_SHARED) else declaration.size
        array = Array(declaration.name, self.reserved_shared + offset, size)
        return Symbol(Space.SHARED, array.offset, declaration.element_size, array=array)

    def call(self, caller: Frame, callee: Routine, words: list[Value], *, may_inline: bool) -> list[Value]:
        if may_inline and self._worth_inlining(callee):
            return self._lower_body(Frame(self, callee, caller.builder, caller), words)
        result_words = sum(map(word_count, callee.header.prototype.results))
        return caller.builder.call(self._function(callee), words, [32] * result_words)

    def is_tiny(self, routine: Routine) -> bool:
        return self.code_of(routine).size <= _TINY_FUNCTION

    def _worth_inlining(self, callee: Routine) -> bool:
        if len(self._open) > _DEEPEST_INLINING or self.program.is_recursive(callee):
            return False
        size = self.code_of(callee).size
        if size > _LARGEST_INLINED:
            return False
        if self.is_tiny(callee):
            # One copy is cheaper to compile than a function. Further ones may overdraw the budget, but not without
            # end: a tree of tiny functions can grow exponentially.
            fits = callee not in self._inlined or self._budget >= -_INLINING_BUDGET
        else:
            fits = size <= self._budget
        if fits:
            self._budget -= size
            self._inlined.add(callee)
        return fits

    def _function(self, routine: Routine) -> Function:
        if routine not in self._functions:
            self._functions[routine] = Function(routine.name)
            self.kernel.functions.append(self._functions[routine])
            self._waiting.append(routine)
        return self._functions[routine]

    def _lower_function(self, routine: Routine) -> None:
        words = 0 if routine.is_kernel else sum(map(word_count, routine.header.prototype.parameters))
        builder = FunctionBuilder(self._functions[routine], WARP_SIZE, [32] * words)
        results = self._lower_body(Frame(self, routine, builder), builder.parameters)
        if routine.is_kernel:
            builder.exit()
        else:
            builder.leave(results)
        function = builder.finish()
        after_pass("lower", self.kernel, function)
        name_spaces(function, WARP_SIZE)
        after_pass("spaces", self.kernel, function)

    def _lower_body(self, frame: Frame, words: list[Value]) -> list[Value]:
        builder, call_source = frame.builder, frame.builder.source
        self._open.append(frame.routine)
        if not frame.routine.is_kernel:
            frame.receive(words)
        for index, item in enumerate(frame.code.body.items):
            if isinstance(item, Label):
                if item.name in frame.code.branch_targets:
                    _fall_into(builder, frame.label(item.scope, item.name))
                continue
            try:
                self._lower_statement(frame, index, item)
            except (Malformed, Unsupported) as error:
                raise _Located(self._located(error, frame, item)) from None
        _fall_into(builder, frame.returns)
        self._open.pop()
        builder.source = call_source
        return frame.results()

    def _lower_statement(self, frame: Frame, index: int, statement: Statement) -> None:
        form = form_of(statement.opcode, len(statement.operands))
        places = statement.places + frame.call_places
        frame.builder.instruction(Source(statement.opcode, statement.line, places, form.demand))
        if self.target.marks_lines:
            frame.builder.mark_line(frame.builder.constant(1, PRED))
        op = Instruction(frame, statement, form)
        if statement.guard is not None:
            guard = op.read(statement.guard, PRED)
            if form.pattern.guarding is Guarding.BRANCH:
                with frame.builder.when(guard):
                    _apply(form, op)
                return
            op.guard = guard
        if index in frame.code.fused_multiplies:
            frame.factors[index] = [each for each in _arguments(form, op) if isinstance(each, Value)]
        if index in frame.code.fusions:
            _apply_fused(frame.code.fusions[index], op)
        elif self.target.marks_arrays and index in frame.code.variables_taken:
            _take_variable(op, *frame.code.variables_taken[index])
        else:
            _apply(form, op)

    def _located(self, error: Exception, frame: Frame, statement: Statement) -> Exception:
        place = f"{statement.opcode} in kernel {self.entry.name}"
        if frame.routine is not self.entry:
            place += f", function {frame.routine.name}"
        place += f", PTX line {statement.line}"
        if places := statement.places + frame.call_places:
            place += " ({}:{})".format(*places[-1])
        if isinstance(error, Unsupported):
            return Unsupported(f"unsupported instruction {place}: {error}")
        return InvalidCode(f"invalid instruction {place}: {error}")


def _fall_into(builder: FunctionBuilder, block: Block) -> None:
    builder.jump(block)
    builder.enter(block)


def _arguments(form: Form, op: Instruction) -> list[Value | Operand | None]:
    operands = op.statement.operands
    sources = operands[1:] if form.results else operands
    args: list[Value | Operand | None] = [
        each if type is None else op.read(each, type) for each, type in zip(sources, form.inputs, strict=False)
    ]
    return args + [None] * (len(form.inputs) - len(args))


def _apply(form: Form, op: Instruction) -> None:
    _write_result(op, form.pattern.handler(op, *_arguments(form, op)), form)


def _write_result(op: Instruction, result: Result, form: Form) -> None:
    if not form.results:
        return
    assert result is not None
    first = op.statement.operands[0]
    if isinstance(result, Value):
        op.write(first, result)
        return
    destinations = first.items if isinstance(first, Group) and op.keeps_pair else (first,)
    for destination, value in zip(destinations, result, strict=False):
        op.write(destination, value)


def _take_variable(op: Instruction, depot_name: str, part: range) -> None:
    """Gives the same address as the instruction would, but marked with the bounds of its own variable."""
    depot = op.binding(Name(depot_name))
    if not isinstance(depot, Symbol):
        raise Malformed(f"{depot_name} is not declared here")
    address = op.frame.address_of_part(depot, part).to(U64)
    if is_generic(op.statement):
        address = op.builder.to_generic(Space.LOCAL, address)
    op.write(op.statement.operands[0], address)


def _apply_fused(fusion: Fusion, add: Instruction) -> None:
    form, operands = form_of(fusion.opcode, 4), add.statement.operands
    a, b = add.frame.factors[fusion.multiply]
    addend = operands[2] if fusion.operand == 1 else operands[1]
    c = add.read(addend, a.type)
    signs = 0x80008000 if fusion.opcode.endswith("x2") else 1 << (a.bits - 1)

    def negated(value: Value) -> Value:
        result = any_nan(value) ^ signs
        add.frame.before_sign_change[result.node] = value
        return result

    subtracts = add.mnemonic == "sub"
    if fusion.negated != (subtracts and fusion.operand == 2):
        a = negated(a)
    if subtracts and fusion.operand == 1:
        c = negated(c)
    _write_result(add, form.pattern.handler(Instruction(add.frame, add.statement, form), a, b, c), form)
