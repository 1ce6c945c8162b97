"""Reads the text that `text.py` prints. Values and blocks may have any names. It leaves most rules to `verify.py`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

from vgpu.ir.module import Source
from vgpu.ir.nodes import Block, Function, Kernel, Loop, Node, Op, Phi
from vgpu.ir.ops import CALL, RETURN
from vgpu.ir.ordering import renumber
from vgpu.ir.spaces import Array
from vgpu.ir.text import COPY_MARK
from vgpu.ir.text_attributes import read_attribute, read_constant, read_opcode, read_value
from vgpu.ir.text_tokens import END_OF_LINE, END_OF_TEXT, Tokens

T = TypeVar("T")
_VALUE_MARKS = ("%", "$")


def parse_kernel(text: str) -> Kernel:
    """Raises `InvalidCode`, naming the line. A function that is called and not given stays unfinished."""
    tokens = Tokens(text)
    tokens.expect("kernel")
    kernel = Kernel(tokens.string(), _setting(tokens, "warp_size") or 32)
    kernel.threads = _setting(tokens, "threads")
    kernel.shared_start = _setting(tokens, "shared")
    kernel.shared_end = tokens.number() if tokens.accept("..") else 0
    kernel.lockstep = tokens.accept("lockstep")
    tokens.expect(END_OF_LINE)
    while tokens.accept("array"):
        kernel.shared_arrays.append(_record(tokens, Array))
        tokens.expect(END_OF_LINE)
    functions = _Names(tokens, lambda name: Function(name.partition(COPY_MARK)[0]))
    while not kernel.functions or tokens.peek() != END_OF_TEXT:
        tokens.expect("function")
        function = functions.define(tokens.string())
        kernel.functions.append(function)
        _FunctionParser(tokens, function, functions).parse()
    return kernel


def _setting(tokens: Tokens, name: str) -> int:
    if not tokens.accept(name):
        return 0
    tokens.expect("=")
    return tokens.number()


def _record(tokens: Tokens, kind: type[T]) -> T:
    value = read_value(tokens, [kind])
    if not isinstance(value, kind):
        raise tokens.error(f"expected {kind.__name__}(...)")
    return value


class _Names(Generic[T]):
    """What can be used ahead of its definition."""

    def __init__(self, tokens: Tokens, make: Callable[[str], T]) -> None:
        self._tokens = tokens
        self._make = make
        self._things: dict[str, T] = {}
        self._undefined: dict[str, int] = {}  # the line of the first use

    def use(self, name: str) -> T:
        if name not in self._things:
            self._things[name], self._undefined[name] = self._make(name), self._tokens.line
        return self._things[name]

    def define(self, name: str) -> T:
        thing = self.use(name)
        if self._undefined.pop(name, None) is None:
            raise self._tokens.error(f"{name} is defined twice")
        return thing

    def require_definitions(self) -> None:
        for name, line in self._undefined.items():
            raise self._tokens.error(f"{name} is never defined", line)


class _FunctionParser:
    def __init__(self, tokens: Tokens, function: Function, functions: _Names[Function]) -> None:
        self._tokens = tokens
        self._function = function
        self._functions = functions
        self._values = _Names(tokens, lambda name: Node(0))
        self._blocks = _Names(tokens, lambda name: Block())
        self._sources: dict[str, Source] = {}
        self._constants: dict[tuple[int | tuple[int, ...], int], Node] = {}
        self._waiting: list[tuple[Block, Block]] = []
        self._lines: dict[Block, int] = {}

    def parse(self) -> None:
        tokens, function = self._tokens, self._function
        if tokens.accept("("):
            function.parameters = tokens.listed(self._definition)
            tokens.expect(")")
        function.local_bytes = _setting(tokens, "local_bytes")
        tokens.expect(END_OF_LINE)
        while not function.blocks or not self._at_end():
            self._block()
        self._values.require_definitions()
        self._blocks.require_definitions()
        for parameter in function.parameters:
            parameter.block = function.blocks[0]
        self._require_reachable()
        renumber(function)
        _find_loops(function)
        for block, other in self._waiting:
            block.waiting = block.waiting.with_index(other.index)

    def _require_reachable(self) -> None:
        reached = {self._function.blocks[0]}
        for block in self._function.blocks:
            if block not in reached:
                raise self._tokens.error("no earlier block leads to this one", self._lines[block])
            reached.update(block.targets)

    def _block(self) -> None:
        tokens = self._tokens
        block = self._blocks.define(tokens.take())
        self._function.blocks.append(block)
        self._lines[block] = tokens.line
        tokens.expect(":")
        if tokens.accept("waiting"):
            self._waiting += [(block, other) for other in tokens.listed(self._label)]
        tokens.expect(END_OF_LINE)
        while tokens.peek() not in ("jump", "branch", "exit"):
            at_label = tokens.peek(1) == ":" and not tokens.peek().startswith(_VALUE_MARKS)
            if at_label or self._at_end():
                return self._end_without_jump(block)
            self._statement(block)
            tokens.expect(END_OF_LINE)
        self._ending(block)
        tokens.expect(END_OF_LINE)

    def _at_end(self) -> bool:
        return self._tokens.peek() in ("function", END_OF_TEXT)

    def _end_without_jump(self, block: Block) -> None:
        if not block.ops or block.ops[-1].code is not RETURN:
            raise self._tokens.error("a block must end in jump, branch, exit or return")
        self._function.returns = block

    def _ending(self, block: Block) -> None:
        tokens = self._tokens
        keyword = tokens.take()
        if keyword == "branch":
            block.condition = self._operand()
            tokens.expect(",")
        if keyword != "exit":
            block.targets = tokens.listed(self._label)
        block.source = self._optional_source()

    def _statement(self, block: Block) -> None:
        tokens = self._tokens
        if tokens.accept("instruction"):
            block.instructions.append(self._source())
            return
        if tokens.accept("source"):
            self._source()
            return
        results = []
        if tokens.peek().startswith(_VALUE_MARKS):
            results = tokens.listed(self._definition)
            tokens.expect("=")
        for result in results:
            result.block = block
        if len(results) == 1 and tokens.accept("phi"):
            block.phis.append(phi := Phi(results[0]))
            phi.inputs = dict(tokens.listed(self._phi_input))
        else:
            block.ops.append(self._operation(results))

    def _operation(self, results: list[Node]) -> Op:
        tokens = self._tokens
        op = Op(read_opcode(tokens), ())
        if op.code is CALL:
            tokens.expect("<")
            op.attr = self._functions.use(tokens.string())
            tokens.expect(">")
        else:
            op.attr = read_attribute(tokens, op.code)
        if tokens.peek() != END_OF_LINE and not tokens.peek().startswith("!"):
            op.args = tokens.listed(self._operand)
        op.results, op.source = results, self._optional_source()
        for result in results:
            result.op = op
        return op

    def _phi_input(self) -> tuple[Block, Node]:
        source = self._label()
        self._tokens.expect(":")
        return source, self._operand()

    def _label(self) -> Block:
        return self._blocks.use(self._tokens.take())

    def _definition(self) -> Node:
        name = self._tokens.take()
        if not name.startswith(_VALUE_MARKS):
            raise self._tokens.error(f"expected a value such as %1, found {name}")
        node = self._values.define(name)
        node.bits, node.uniform = self._tokens.width(), name.startswith("$")
        return node

    def _operand(self) -> Node:
        if self._tokens.peek().startswith(_VALUE_MARKS):
            return self._values.use(self._tokens.take())
        constant, bits = read_constant(self._tokens)
        return self._constants.setdefault((constant, bits), Node(bits, None, constant))

    def _optional_source(self) -> Source | None:
        return self._source() if self._tokens.peek().startswith("!") else None

    def _source(self) -> Source:
        name = self._tokens.take()
        if self._tokens.accept("="):
            self._sources[name] = _record(self._tokens, Source)
        if name not in self._sources:
            raise self._tokens.error(f"the source {name} is not declared yet")
        return self._sources[name]


def _find_loops(function: Function) -> None:
    """A jump back makes a loop of the blocks that it spans."""
    for header in function.blocks:
        latch = header.predecessors[-1] if header.predecessors else None
        if latch is not None and latch.index >= header.index:
            loop = Loop(header, latch, header.loop)
            for block in function.blocks[header.index : latch.index + 1]:
                block.loop = loop
