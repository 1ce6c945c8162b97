"""Works each address out again with its 32-bit arithmetic done in 64 bits, and compares the two.

PTX does not say which numbers are signed. Taking all as signed can only give too low a result, and that is ignored.
"""

from __future__ import annotations

from vgpu.checks.passes.probes import add_phi, call_seldom
from vgpu.checks.runtime.indices import note_wrap
from vgpu.ir.builder import Builder
from vgpu.ir.folding import produced_by, signed, without_constant
from vgpu.ir.nodes import Block, Function, Node, Op, Phi
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    ADD,
    ASHR,
    ATOMIC,
    DIVISIONS,
    ITOF,
    LOAD,
    LSHR,
    MEMORY,
    MUL,
    OR,
    SELECT,
    SEXT,
    SHL,
    SMULHI,
    STORE,
    SUB,
    UMULHI,
    ZEXT,
)
from vgpu.ir.simplify import remove_unused
from vgpu.ir.spaces import Space
from vgpu.ir.values import S32, S64, Value, select
from vgpu.runtime.state import Action

_WRAPPING = (ADD, SUB, MUL, SHL)
_WIDENING = (ZEXT, SEXT)
_DIVIDING = DIVISIONS | {UMULHI, SMULHI, LSHR, ASHR, ITOF}
_ACTIONS: dict[Opcode, Action] = {LOAD: Action.READ, STORE: Action.WRITE, ATOMIC: Action.ATOMIC}
_LARGEST_ODD_STRIDE = 1 << 28  # a larger odd factor is a hash's, or the inverse by which compilers divide exactly
_LARGEST_FIELD = 1 << 16  # of the offsets that compilers add to an aligned address with `or`


def _dividends(function: Function) -> set[Node]:
    """In `x - x / n * n`, the quotient is that of x as it has wrapped, so the other x must be taken likewise."""
    found: set[Node] = set()
    for op in function.operations():
        if op.code in _DIVIDING:
            factors = produced_by(op.args[0], MUL)  # with a reciprocal, in 64 bits
            narrow = [each.op.args[0] for each in factors if each.op and each.op.code in _WIDENING]
            found.update(op.args, narrow)
    return {node for node in found if node.bits == 32}


def _carried(op: Op) -> list[Node]:
    """The operands through which a wrap reaches the result."""
    if len(op.results) != 1 or op.results[0].bits < 32 or not op.args:
        return []
    bits, constant = op.results[0].bits, op.args[-1].constant
    if op.code is SELECT:
        return list(op.args[1:])
    if op.code in _WIDENING:
        return list(op.args) if op.args[0].bits == 32 else []
    if op.code is SHL:
        return [op.args[0]] if isinstance(constant, int) and constant < bits else []
    if op.code is MUL and bits == 32 and isinstance(constant, int) and constant & 1:
        return list(op.args) if abs(signed(constant, 32)) < _LARGEST_ODD_STRIDE else []
    if op.code is OR and bits == 64:  # otherwise it may join the halves of a long sum
        return list(op.args) if isinstance(constant, int) and constant < _LARGEST_FIELD else []
    return list(op.args) if op.code in (ADD, SUB, MUL, OR) else []


def _may_have_wrapped(function: Function) -> set[Node]:
    dividends, found, count = _dividends(function), set[Node](), -1
    while count != len(found):
        count = len(found)
        for block in function.blocks:
            for phi in block.phis:
                if phi.result not in dividends and not found.isdisjoint(phi.inputs.values()):
                    found.add(phi.result)
            for op in block.ops:
                operands = _carried(op)
                if not operands or op.results[0] in dividends:
                    continue
                if (op.code in _WRAPPING and op.results[0].bits == 32) or not found.isdisjoint(operands):
                    found.add(op.results[0])
    return found


class _Unwrapping:
    """Each value that may have wrapped gets two companions: itself unwrapped, and the pointer that is added in it."""

    def __init__(self, function: Function, builder: Builder) -> None:
        self._builder = builder
        self._followed = _may_have_wrapped(function)
        self._unwrapped: dict[Node, Value] = {}
        self._pointers: dict[Node, Value] = {}
        self._phis: dict[Block, list[tuple[Phi, Phi, Phi]]] = {}
        for block in function.blocks:
            for phi in [phi for phi in block.phis if phi.result in self._followed]:
                unwrapped, pointer = add_phi(block, 64), add_phi(block, 64)
                self._phis.setdefault(block, []).append((phi, unwrapped, pointer))
                self._unwrapped[phi.result] = builder.value(unwrapped.result, S64)
                self._pointers[phi.result] = builder.value(pointer.result, S64)

    def _unwrap(self, node: Node) -> Value:
        if node in self._followed:
            return self._unwrapped[node]
        return self._builder.value(node, S32 if node.bits == 32 else S64).to(S64)

    def _pointer(self, node: Node) -> Value:
        if node in self._followed:
            return self._pointers[node]
        node, _ = without_constant(node)
        is_number = node.bits == 32 or node.constant is not None or (node.op and node.op.code in (MUL, SHL, *_WIDENING))
        return self._builder.constant(0, S64) if is_number else self._builder.value(node, S64)

    def before_access(self, op: Op) -> None:
        builder, (guard, node, *_) = self._builder, op.args
        if node in self._followed and op.access.space in (Space.GLOBAL, Space.GENERIC):
            address, unwrapped = builder.value(node), self._unwrap(node)
            arguments = op.access.size, _ACTIONS[op.code], address, unwrapped, self._pointer(node)
            call_seldom(builder, address.ne(unwrapped) & builder.value(guard), note_wrap, *arguments)

    def after(self, op: Op) -> None:
        if len(op.results) != 1 or op.results[0] not in self._followed:
            return
        builder, result = self._builder, op.results[0]
        pointer = builder.constant(0, S64)
        if op.code is SELECT:
            condition = builder.value(op.args[0])
            unwrapped = select(condition, *map(self._unwrap, op.args[1:]))
            pointer = select(condition, *map(self._pointer, op.args[1:]))
        elif op.code in _WIDENING:
            unwrapped = self._unwrap(op.args[0]).max(builder.value(result))
        else:
            operands = [self._unwrap(arg).node for arg in op.args]
            unwrapped = builder.value(builder.pure(op.code, 64, operands), S64)
            if op.code is ADD:
                pointer = self._pointer(op.args[0]) + self._pointer(op.args[1])
            elif op.code in (SUB, OR):
                pointer = self._pointer(op.args[0])
        self._unwrapped[result], self._pointers[result] = unwrapped, pointer

    def leave(self, block: Block) -> None:
        for target in block.targets:
            for phi, unwrapped, pointer in self._phis.get(target, ()):
                unwrapped.inputs[block] = self._unwrap(phi.inputs[block]).node
                pointer.inputs[block] = self._pointer(phi.inputs[block]).node


def check_indices(function: Function, warp_size: int) -> None:
    builder = Builder(warp_size)
    unwrapping = _Unwrapping(function, builder)
    for block in function.blocks:
        for op in builder.rewrite(block):
            builder.source = op.source
            if op.code in MEMORY:
                unwrapping.before_access(op)
            builder.append(op)
            unwrapping.after(op)
        builder.source = block.source
        unwrapping.leave(block)
    remove_unused(function)
