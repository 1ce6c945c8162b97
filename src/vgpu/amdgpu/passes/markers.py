"""Operations that exist only until the passes end, so that folding cannot take apart what the passes look for."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from vgpu.ir.builder import Builder
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.opcodes import OpSignature, Plain, Width
from vgpu.ir.ops import PURE
from vgpu.ir.simplify import remove_unused
from vgpu.ir.ssa import remove_trivial_phis
from vgpu.ir.values import U32, Type, Value

RUNNING = Plain("running", OpSignature((Width.MASK,), (1,)))  # an `unpack` of EXEC
ADD_WITH_CARRY = Plain("add_with_carry", OpSignature((32, 32, 1), (32,)))
SUBTRACT_WITH_BORROW = Plain("subtract_with_borrow", OpSignature((32, 32, 1), (32,)))
MARKERS = (RUNNING, ADD_WITH_CARRY, SUBTRACT_WITH_BORROW)


def mark(code: Plain, type: Type, *args: Value) -> Value:
    emitter = args[0].emitter
    (result,) = emitter.effect(code, (type.bits,), [arg.node for arg in args])
    return Value(emitter, result, type)


def rewrite(function: Function, builder: Builder, replace: Callable[[Op], Sequence[Node] | None]) -> None:
    """Offers each operation, in order, to be replaced, and folds what that makes known."""
    for block in function.blocks:
        for op in builder.rewrite(block):
            builder.source = op.source
            changed = op.apply_replacements()
            nodes = replace(op)
            if nodes is None and op.code in MARKERS and op.args[-1].constant is not None:
                nodes = _expanded(builder, op)
            if nodes is None and changed and op.code in PURE:
                nodes = [builder.pure(op.code, op.results[0].bits, op.args, op.attr)]
            if nodes is None:
                builder.append(op)
            else:
                for result, node in zip(op.results, nodes, strict=True):
                    result.replacement = node
    remove_trivial_phis(function)
    remove_unused(function)


def expand_markers(function: Function, builder: Builder) -> None:
    rewrite(function, builder, lambda op: _expanded(builder, op) if op.code in MARKERS else None)


def _expanded(builder: Builder, op: Op) -> list[Node]:
    args = [builder.value(arg) for arg in op.args]
    if op.code is RUNNING:
        return [builder.unpack(args[0]).node]
    a, b, carry = args
    return [(a + b + carry.to(U32) if op.code is ADD_WITH_CARRY else a - b - carry.to(U32)).node]
