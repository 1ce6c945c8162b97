"""Holds the IR to the rules that the passes rely on. Tests run it after every pass; see `inspection.py`."""

from __future__ import annotations

import functools
import typing
from collections.abc import Hashable, Sequence

from vgpu.ir.attributes import Atomic
from vgpu.ir.linear import JUMPS, LABEL, LEAVES, LINEAR_ONLY, MOVE, Instruction, Operand, Routine
from vgpu.ir.nodes import Block, Function, Kernel, Loop, Node, Op
from vgpu.ir.opcodes import WIDTHS, Opcode, OpSignature, Width
from vgpu.ir.ops import ATOMIC, ELEMENTWISE, MEMORY, MEMORY_ATTRIBUTES, PURE, RETURN, access_of
from vgpu.ir.text import Printer, instruction_text
from vgpu.ir.text_attributes import alternatives, fields_of

_CHOICES = {Width.FLOAT: (32, 64), Width.WORD: (32, 64)}
_SAME_IN_BOTH_FORMS = PURE | LINEAR_ONLY
_LANE_BY_LANE = ELEMENTWISE | {MOVE}


class BrokenIr(Exception):
    """A fault of vgpu's own, never of the program's."""


def verify_kernel(kernel: Kernel) -> None:
    for function in kernel.functions:
        verify_function(kernel, function)


def verify_function(kernel: Kernel, function: Function) -> None:
    _verify_control_flow(function)
    _Values(kernel, function).verify()


# Signatures and attributes


def _fits(signature: OpSignature, operands: Sequence[int], results: Sequence[int], warp_size: int) -> bool:
    chosen = {Width.MASK: warp_size}
    for fixed, more, widths in (
        (signature.operands, signature.more_operands, operands),
        (signature.results, signature.more_results, results),
    ):
        wanted = fixed if more is None else fixed + (more,) * (len(widths) - len(fixed))
        if len(wanted) != len(widths):
            return False
        for want, width in zip(wanted, widths, strict=True):
            if isinstance(want, int):
                fits = width == want
            else:
                fits = want is Width.FREE or chosen.setdefault(want, width) == width
            if not fits or width not in WIDTHS:
                return False
    if any(chosen.get(variable, 32) not in choices for variable, choices in _CHOICES.items()):
        return False
    return Width.WIDER not in chosen or chosen[Width.WIDER] > chosen[Width.ANY]


def _signature_text(signature: OpSignature) -> str:
    def listed(fixed: tuple[int | Width, ...], more: int | Width | None) -> str:
        names = [f"i{each}" if isinstance(each, int) else each.name for each in (*fixed, *filter(None, [more]))]
        return f"({', '.join(names)}{' ...' if more else ''})"

    operands = listed(signature.operands, signature.more_operands)
    return f"{operands} -> {listed(signature.results, signature.more_results)}"


def _widths_problem(
    code: Opcode, attribute: Hashable, operands: tuple[int, ...], results: tuple[int, ...], warp_size: int
) -> str:
    signatures = code.signatures(attribute)
    if any(_fits(signature, operands, results, warp_size) for signature in signatures):
        return ""
    found = _signature_text(OpSignature(operands, results))
    return f"{found} does not fit the signature {' or '.join(map(_signature_text, signatures))}"


_remembered_widths_problem = functools.lru_cache(maxsize=4096)(_widths_problem)


@functools.cache
def _field_classes(kind: type) -> list[tuple[str, tuple[type, ...]]]:
    def classes(annotation: object) -> tuple[type, ...]:
        origins = (typing.get_origin(each) or each for each in alternatives(annotation))
        return tuple(origin for origin in origins if isinstance(origin, type))

    return [(name, classes(annotation)) for name, annotation in fields_of(kind).items()]


def _fields_problem(record: tuple[object, ...]) -> str:
    for (name, classes), value in zip(_field_classes(type(record)), record, strict=False):
        if not isinstance(value, classes):
            return f"the attribute's field {name} is {value!r}, not of the type {classes[0].__name__}"
        if isinstance(value, tuple) and (problem := _fields_problem(value)):
            return problem
    return ""


def _attribute_problem(code: Opcode, attribute: Hashable) -> str:
    if not isinstance(attribute, code.attribute_types):
        return f"the attribute is {attribute!r}, not of the type {code.attribute_types[0].__name__}"
    if not isinstance(attribute, tuple):
        return ""
    if problem := _fields_problem(attribute):
        return problem
    if code in MEMORY and isinstance(attribute, MEMORY_ATTRIBUTES):
        names_operation = access_of(attribute).operation is not Atomic.NONE
        if names_operation != (code is ATOMIC):
            return "an atomic must name its operation, and a load or a store none"
    return ""


def _constant_problem(constant: int | tuple[int, ...], bits: int, warp_size: int) -> str:
    lanes = constant if isinstance(constant, tuple) else (constant,) * warp_size
    if len(lanes) != warp_size:
        return f"a constant has {len(lanes)} lanes, not {warp_size}"
    return "" if min(lanes) >= 0 and not max(lanes) >> bits else f"a constant does not fit in {bits} bits"


# Control flow


def _broken(function: Function, block: Block, problem: str) -> BrokenIr:
    return BrokenIr(f"function {function.name}, block b{function.blocks.index(block)}: {problem}")


def _verify_control_flow(function: Function) -> None:
    blocks = function.blocks
    if not blocks:
        raise BrokenIr(f"function {function.name} has no blocks")
    predecessors: dict[Block, list[Block]] = {block: [] for block in blocks}
    for index, block in enumerate(blocks):
        if block.index != index:
            raise _broken(function, block, f"its index is {block.index}")
        if problem := _ending_problem(function, block):
            raise _broken(function, block, problem)
        for target in block.targets:
            if target not in predecessors:
                raise _broken(function, block, "it jumps to a block that is not in the function")
            predecessors[target].append(block)
    loop: Loop | None = None
    for block in blocks:
        if block.loop is not None and block.loop.header is block and block.loop.parent is loop:
            loop = block.loop
        if problem := _entry_problem(block, predecessors[block]) or _loop_problem(block, loop):
            raise _broken(function, block, problem)
        if loop is not None and loop.latch is block:
            loop = loop.parent
    if loop is not None:
        raise _broken(function, loop.header, "its loop has no latch among the blocks that follow")


def _ending_problem(function: Function, block: Block) -> str:
    if len(block.targets) > 2 or (len(block.targets) == 2) != (block.condition is not None):
        return "a block has two targets and a condition, or at most one target and no condition"
    if block.condition is not None and block.condition.bits != 1:
        return f"its condition has {block.condition.bits} bits"
    if len(block.targets) == 2 and block.targets[0] is block.targets[1]:
        return "both ways of its branch lead to one block"
    if block is function.returns:
        ends_in_return = bool(block.ops) and block.ops[-1].code is RETURN
        if block is not function.blocks[-1] or block.targets or not ends_in_return:
            return "the block that returns must come last, and end in `return`"
    return ""


def _entry_problem(block: Block, predecessors: list[Block]) -> str:
    if sorted(block.predecessors, key=lambda each: each.index) != predecessors:
        return "its list of predecessors is out of date"
    earlier = [each for each in predecessors if each.index < block.index]
    if block.index == 0:
        return "the first block cannot be jumped to" if predecessors else ""
    if not earlier:
        return "no earlier block leads to it"
    dominator = earlier[0]
    for other in earlier[1:]:
        while dominator is not other:
            if dominator.index < other.index:
                dominator, other = other, dominator
            assert dominator.dominator is not None
            dominator = dominator.dominator
    return "" if block.dominator is dominator else "its dominator is out of date"


def _loop_problem(block: Block, loop: Loop | None) -> str:
    """`loop` is the innermost one whose header has been passed and whose latch has not."""
    if block.loop is not loop:
        return "its loop is not the innermost one that spans it"
    if loop is not None and loop.latch is block and block.targets != [loop.header]:
        return "a latch must jump to its loop's header, and nowhere else"
    if any(target.index <= block.index for target in block.targets) and (loop is None or loop.latch is not block):
        return "only a loop's latch may jump back"
    if loop is not None:
        outside = [each for each in block.predecessors if each not in loop]
        ways_in = 1 if block is loop.header else 0
        if len(outside) != ways_in or (outside and loop.parent and outside[0] not in loop.parent):
            return "a loop has one way in, which leads to its header"
    return ""


# Values


class _Values:
    """Needs sound control flow."""

    def __init__(self, kernel: Kernel, function: Function) -> None:
        self._kernel = kernel
        self._function = function
        self._defined: set[Node] = set()  # so far, in the function's order
        self._constants: set[Node] = set()  # those already seen to be sound
        self._dominators: dict[Block | None, int] = {None: 0}  # a bit for each, the block itself included
        for block in function.blocks:
            self._dominators[block] = self._dominators[block.dominator if block.index else None] | (1 << block.index)

    def verify(self) -> None:
        function = self._function
        for parameter in function.parameters:
            self._require(self._define(parameter, function.blocks[0], None), function.blocks[0], parameter)
        for block in function.blocks:
            for phi in block.phis:
                self._require(self._define(phi.result, block, None), block, phi.result)
            for op in block.ops:
                if problem := self._operation_problem(op, block):
                    self._require(problem, block, op)
            if block.condition is not None:
                self._require(self._use_problem(block.condition, block), block, block.condition)
        for block in function.blocks:
            for phi in block.phis:
                self._require(self._phi_problem(phi.result, phi.inputs, block), block, phi.result)

    def _require(self, problem: str, block: Block, where: Op | Node) -> None:
        if problem:
            printer = Printer(self._kernel)
            printer.start(self._function)
            text = printer.operation(where) if isinstance(where, Op) else printer.value(where)
            raise _broken(self._function, block, f"`{text}`: {problem}")

    def _define(self, node: Node, block: Block, op: Op | None) -> str:
        if node in self._defined or node.constant is not None:
            return "a value is defined twice"
        self._defined.add(node)
        if node.block is not block or node.op is not op:
            return "a value does not name the block and the operation that define it"
        return "" if node.bits in WIDTHS else f"no value can have {node.bits} bits"

    def _use_problem(self, node: Node, block: Block) -> str:
        if node.constant is not None:
            if node in self._constants:
                return ""
            self._constants.add(node)
            return _constant_problem(node.constant, node.bits, self._kernel.warp_size)
        if node.replacement is not None:
            return "it uses a value that has been replaced"
        home = node.block
        if home is None or node not in self._defined or not (self._dominators[block] >> home.index) & 1:
            return "it uses a value that is not defined on every path to it"
        if home is not block and home.loop is not None and block not in home.loop:
            return "a value leaves its loop other than through a phi"
        return ""

    def _operation_problem(self, op: Op, block: Block) -> str:
        code, attribute, args = op.code, op.attr, op.args
        for arg in args:
            if problem := self._use_problem(arg, block):
                return problem
        for result in op.results:
            if problem := self._define(result, block, op):
                return problem
        if code in LINEAR_ONLY:
            return "only the linear form has this operation"
        if code is RETURN and (block is not self._function.returns or op is not block.ops[-1]):
            return "only the last operation of a function can return"
        if isinstance(attribute, Function) and attribute not in self._kernel.functions:
            return "the function that it calls is not part of the kernel"
        return _typing_problem(code, attribute, args, op.results, self._kernel.warp_size)

    def _phi_problem(self, result: Node, inputs: dict[Block, Node], block: Block) -> str:
        if inputs.keys() != set(block.predecessors):
            return "a phi needs one input for each predecessor"
        for source, node in inputs.items():
            if problem := self._use_problem(node, source):
                return problem
            if node.bits != result.bits:
                return f"a phi of {result.bits} bits has an input of {node.bits}"
            if result.uniform and not node.uniform:
                return "a scalar phi has an input that is a vector"
        return ""


def _typing_problem(
    code: Opcode,
    attribute: Hashable,
    args: Sequence[Node | Operand],
    results: Sequence[Node | Operand],
    warp_size: int,
) -> str:
    if problem := _attribute_problem(code, attribute):
        return problem
    # What a call takes changes as its function is finished and instrumented.
    check = _widths_problem if isinstance(attribute, Function) else _remembered_widths_problem
    arg_widths, result_widths = tuple([arg.bits for arg in args]), tuple([result.bits for result in results])
    if problem := check(code, attribute, arg_widths, result_widths, warp_size):
        return problem
    if code in _LANE_BY_LANE and results[0].uniform and not all(arg.uniform for arg in args):
        return "a scalar is computed from a vector"
    return ""


# The linear form


def verify_routine(kernel: Kernel, function: Function, routine: Routine) -> None:
    instructions = routine.instructions
    labels = [each.target for each in instructions if each.code is LABEL]
    known = set(labels)
    if len(known) < len(labels):
        raise BrokenIr(f"routine {function.name}: a label is defined twice")
    if not known.issuperset(routine.entries.values()):
        raise BrokenIr(f"routine {function.name}: a point goes on at a label that is not defined")
    if not instructions or instructions[-1].code not in LEAVES:
        raise BrokenIr(f"routine {function.name}: it runs off its end")
    slots = _Slots()
    for instruction in instructions:
        code, attribute, args, results, target = instruction
        if code in JUMPS and target not in known:
            problem = "it jumps to a label that is not defined"
        elif code in _SAME_IN_BOTH_FORMS:
            problem = _typing_problem(code, attribute, args, results, kernel.warp_size)
        else:
            problem = _attribute_problem(code, attribute)
        if problem := problem or slots.problem(instruction):
            raise BrokenIr(f"routine {function.name}: `{instruction_text(instruction)}`: {problem}")


class _Slots:
    """Follows which value each slot of the frame holds. Values share a slot only one after another in the list."""

    def __init__(self) -> None:
        self._holder: dict[int, int] = {}
        self._written: set[int] = set()

    def problem(self, instruction: Instruction) -> str:
        for arg in instruction.args:
            if arg.slot >= 0 and arg.number in self._written and self._holder.get(arg.slot) != arg.number:
                return f"another value has overwritten the slot {arg.slot}"
        for result in instruction.results:
            self._holder[result.slot] = result.number
            self._written.add(result.number)
        return ""
