"""Builds a function as one thread sees it: any control flow, over variables that can be assigned many times."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from vgpu.ir.attributes import Remark
from vgpu.ir.builder import Builder
from vgpu.ir.module import Source
from vgpu.ir.nodes import Block, Function, Node
from vgpu.ir.ops import RETURN
from vgpu.ir.ordering import arrange
from vgpu.ir.simplify import simplify
from vgpu.ir.ssa import Variables
from vgpu.ir.values import U32, Type, Value


class FunctionBuilder(Builder):
    """Blocks are laid out in the order in which they are entered, as far as the control flow allows.

    After `jump`, `branch`, `exit` or `leave`, code goes nowhere until the next `enter`.
    """

    def __init__(self, function: Function, warp_size: int, parameter_bits: Sequence[int] = ()) -> None:
        super().__init__(warp_size)
        self.function = function
        self._variables = Variables()
        self._returns = Block()
        self._last_mark: object = None
        self._result_bits: Sequence[int] = ()
        self.enter(Block())
        function.parameters = [Node(bits) for bits in parameter_bits]
        for parameter in function.parameters:
            parameter.block = self.block
        self.parameters = [self.value(node) for node in function.parameters]

    def instruction(self, source: Source) -> None:
        """Says which source instruction the operations that follow stand for."""
        self.source = source
        self.block.instructions.append(source)

    def mark_line(self, acting: Value) -> None:
        """For `Target.marks_lines`, after `instruction`. A run of one line's instructions needs only one mark."""
        assert self.source
        mark = self.block, self.source.lines, acting.node
        if self.source.lines and mark != self._last_mark:
            self._last_mark = mark
            self.note(Remark.LINE, acting)

    def read(self, variable: Hashable, type: Type) -> Value:
        """A variable has one width, and is 0 until it is written.

        A Value itself is good only in the block that made it, and inside a `when` that opens there or after it.
        """
        return Value(self, self._variables.read(self.block, variable, type.bits), type)

    def write(self, variable: Hashable, value: Value) -> None:
        self._variables.write(self.block, variable, value.node)

    def enter(self, block: Block) -> None:
        super().enter(block)
        self.function.blocks.append(block)

    def _end(self, targets: list[Block], condition: Node | None = None) -> None:
        self.block.targets, self.block.condition, self.block.source = targets, condition, self.source
        super().enter(Block())

    def jump(self, target: Block) -> None:
        """Blocks are made with `Block()`, and may be named before they are entered."""
        self._end([target])

    def branch(self, condition: Value, then: Block, otherwise: Block) -> None:
        if condition.known is not None or then is otherwise:
            self.jump(then if condition.known else otherwise)
        else:
            self._end([then, otherwise], condition.node)

    def exit(self) -> None:
        """Ends the thread, from a kernel or from a called function."""
        self._end([])

    def leave(self, results: Sequence[Value] = ()) -> None:
        """Returns from a called function."""
        self._result_bits = [result.bits for result in results]
        for index, result in enumerate(results):
            self.write((self._returns, index), result)
        self.jump(self._returns)

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        """Runs the body in the lanes where the condition holds. Results leave it through variables."""
        body, after = Block(), Block()
        self.branch(condition, body, after)
        self.enter(body)
        yield
        self.jump(after)
        self.enter(after)

    def finish(self) -> Function:
        function, returns = self.function, self._returns
        self.enter(returns)
        results = [self.read((returns, index), Type("u", bits)) for index, bits in enumerate(self._result_bits)]
        self.effect(RETURN, (), [result.node for result in results])
        function.returns = returns
        arrange(function, self._choose, self._chosen)
        self._variables.connect(function, self)
        simplify(function, self)
        return function

    def _choose(self, block: Block, header: Block, choice: int) -> None:
        self._variables.write(block, header, self.literal(32, choice))

    def _chosen(self, block: Block, header: Block, choice: int) -> Node:
        super().enter(block)
        return self.read(header, U32).eq(choice).node
