"""Prints the IR, in the form that `text_parser.py` reads and `docs/ir.md` describes."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from vgpu.ir.linear import JUMPS, LABEL, Instruction, Operand, Routine
from vgpu.ir.module import Source
from vgpu.ir.nodes import Block, Function, Kernel, Node, Op
from vgpu.ir.text_attributes import attribute_text, constant_text, operation_text

COPY_MARK = "#"  # sets apart functions that share a name


def kernel_text(kernel: Kernel, functions: Sequence[Function] | None = None) -> str:
    """With all of its functions, or only with these."""
    printer = Printer(kernel)
    parts = [_heading(kernel)]
    parts += ["\n".join(printer.function(function)) for function in functions or kernel.functions]
    return "\n\n".join(parts) + "\n"


def routine_text(kernel: Kernel, function: Function, routine: Routine) -> str:
    """A function's linear form, which is printed but not parsed."""
    points_at: dict[int, list[int]] = {}
    for point, label in routine.entries.items():
        points_at.setdefault(label, []).append(point)
    lines = [_heading(kernel), "", f"routine {function_name(kernel, function)}"]
    for instruction in routine.instructions:
        if instruction.code is LABEL:
            points = points_at.get(instruction.target, [])
            lines.append(f"L{instruction.target}:" + "".join(f" point {point}" for point in points))
        else:
            lines.append(f"  {instruction_text(instruction)}")
    return "\n".join(lines) + "\n"


def instruction_text(instruction: Instruction) -> str:
    code, attribute, args, results, target = instruction
    arg_texts = [_operand_text(each) for each in args] + ([f"L{target}"] if code in JUMPS else [])
    result_texts = [_operand_text(each, f":i{each.bits}") for each in results]
    return operation_text(code, "" if attribute is None else attribute_text(attribute), arg_texts, result_texts)


def _operand_text(operand: Operand, width: str = "") -> str:
    if operand.constant is not None:
        return constant_text(operand.constant, operand.bits)
    slot = f"@{operand.slot}" if operand.slot >= 0 else ""
    return f"{'$' if operand.uniform else '%'}{operand.number}{slot}{'*' if operand.in_frame else ''}{width}"


def function_name(kernel: Kernel, function: Function) -> str:
    same_name = [each for each in kernel.functions if each.name == function.name]
    copy = same_name.index(function) if function in same_name else 0
    return json.dumps(f"{function.name}{COPY_MARK}{copy}" if copy else function.name)


def _heading(kernel: Kernel) -> str:
    heading = f"kernel {json.dumps(kernel.name)} warp_size={kernel.warp_size}"
    if kernel.threads:
        heading += f" threads={kernel.threads}"
    if kernel.shared_start or kernel.shared_end:
        heading += f" shared={kernel.shared_start}..{kernel.shared_end}"
    if kernel.lockstep:
        heading += " lockstep"
    return "\n".join([heading, *(f"array {attribute_text(array)}" for array in kernel.shared_arrays)])


class Printer:
    """Numbers values in the order of their definitions, so equal functions print alike."""

    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._values: dict[Node, int] = {}
        self._sources: dict[int, int] = {}  # by identity, which tells apart the copies of an inlined instruction
        self._declared: set[int] = set()

    def start(self, function: Function) -> None:
        self._values, self._sources, self._declared = {}, {}, set()
        defined = list(function.parameters)
        for block in function.blocks:
            defined += [phi.result for phi in block.phis]
            defined += [result for op in block.ops for result in op.results]
        for node in defined:
            self.value(node)

    def function(self, function: Function) -> Iterator[str]:
        self.start(function)
        heading = f"function {function_name(self._kernel, function)}"
        if function.parameters:
            heading += f" ({', '.join(map(self._definition, function.parameters))})"
        yield f"{heading} local_bytes={function.local_bytes}" if function.local_bytes else heading
        for block in function.blocks:
            waiting = [f"b{index}" for index in block.waiting]
            label = f"b{block.index}: waiting {', '.join(waiting)}" if waiting else f"b{block.index}:"
            is_header = block.loop is not None and block.loop.header is block
            yield f"{label}  ; loop to b{block.loop.latch.index}" if block.loop and is_header else label
            yield from (f"  {line}" for line in self._body(block, is_return=block is function.returns))

    def _body(self, block: Block, is_return: bool) -> Iterator[str]:
        for phi in block.phis:
            inputs = sorted(phi.inputs.items(), key=lambda item: item[0].index)
            listed = ", ".join(f"b{source.index}: {self.value(node)}" for source, node in inputs)
            yield f"{self._definition(phi.result)} = phi {listed}"
        # Each source instruction stands ahead of the first operation that came from it.
        ends = {id(source): index + 1 for index, source in enumerate(block.instructions)}
        shown = 0
        for op in block.ops:
            end = max(ends.get(id(op.source), 0), shown)
            yield from (self._declare("instruction", source) for source in block.instructions[shown:end])
            yield from self._from_source(self.operation(op), op.source)
            shown = end
        yield from (self._declare("instruction", source) for source in block.instructions[shown:])
        if not is_return:
            yield from self._from_source(self._ending(block), block.source)

    def _ending(self, block: Block) -> str:
        targets = ", ".join(f"b{target.index}" for target in block.targets)
        if block.condition is not None:
            return f"branch {self.value(block.condition)}, {targets}"
        return f"jump {targets}" if targets else "exit"

    def _from_source(self, text: str, source: Source | None) -> Iterator[str]:
        if source is not None and id(source) not in self._declared:
            yield self._declare("source", source)
        yield text if source is None else f"{text} {self._source(source)}"

    def _source(self, source: Source) -> str:
        return f"!{self._sources.setdefault(id(source), len(self._sources))}"

    def _declare(self, keyword: str, source: Source) -> str:
        if id(source) in self._declared:
            return f"{keyword} {self._source(source)}"
        self._declared.add(id(source))
        return f"{keyword} {self._source(source)} = {attribute_text(source)}"

    def value(self, node: Node) -> str:
        if node.constant is not None:
            return constant_text(node.constant, node.bits)
        return f"{'$' if node.uniform else '%'}{self._values.setdefault(node, len(self._values))}"

    def _definition(self, node: Node) -> str:
        return f"{self.value(node)}:i{node.bits}"

    def operation(self, op: Op) -> str:
        if isinstance(op.attr, Function):
            attribute = function_name(self._kernel, op.attr)
        else:
            attribute = "" if op.attr is None else attribute_text(op.attr)
        args, results = [self.value(arg) for arg in op.args], [self._definition(each) for each in op.results]
        return operation_text(op.code, attribute, args, results)
