"""The idioms that the race checks let through, where it takes a kernel's code to recognise them."""

from __future__ import annotations

from vgpu.ir.attributes import Atomic, MemoryOrder
from vgpu.ir.folding import produced_by, without_canonical
from vgpu.ir.nodes import Block, Function, Node, Op
from vgpu.ir.ops import (
    ADD,
    AND,
    ARRAY,
    ATOMIC,
    CANONICAL,
    FADD,
    FCMP,
    FCONVERT,
    FMA,
    FMUL,
    ICMP,
    LOAD,
    LSHR,
    OR,
    PACK,
    PARAMETER,
    PERMUTE,
    SELECT,
    SHL,
    SUB,
    SYMBOL,
    SYNC,
    TRUNC,
    UMAX,
    UMIN,
    ZEXT,
)
from vgpu.ir.spaces import Space

_CONDITIONAL = (
    Atomic.EXCH,
    Atomic.CAS,
    Atomic.AND,
    Atomic.OR,
    Atomic.UMIN,
    Atomic.UMAX,
    Atomic.SMIN,
    Atomic.SMAX,
    Atomic.FMIN,
    Atomic.FMAX,
)
_CONVERTING = {ADD, SUB, AND, OR, SHL, LSHR, UMIN, UMAX, ICMP, SELECT, ZEXT, TRUNC, FCMP, FCONVERT, CANONICAL}


def _expression(node: Node, depth: int = 4) -> object:
    """Equal for addresses that are computed alike in different blocks."""
    op = node.op
    if depth and op is not None and op.code in (ADD, SUB, TRUNC, ZEXT, ARRAY, PARAMETER, SYMBOL):
        return op.code, op.attr, *(_expression(arg, depth - 1) for arg in op.args)
    return node if node.constant is None else node.constant


def address_of(op: Op) -> tuple[object, int]:
    node, offset = op.args[1], 0
    while (parts := produced_by(node, ADD)) and isinstance(parts[1].constant, int):
        node, offset = parts[0], (offset + parts[1].constant) % (1 << node.bits)
    return _expression(node), offset


def reads_ahead_of_atomics(function: Function, used: set[Node]) -> set[Op]:
    """Plain loads that only look ahead of an atomic which checks again, as the first read of a CAS loop does.

    They are checked as if they were atomic.
    """
    ahead: set[object] = set()
    found = set()
    for op in reversed(list(function.operations())):
        if op.code is ATOMIC and (op.access.operation in _CONDITIONAL or op.results[0] in used):
            ahead.add(address_of(op))
        elif op.code is LOAD and ahead and address_of(op) in ahead:
            found.add(op)
    return found


def polls_flags_together(function: Function) -> bool:
    """Whether a warp polls flags together, as in a single-pass scan.

    An algorithm of that kind that works in place stores some elements onto themselves while the next tile reads them.
    So its stores get `Trait.IGNORES_REWRITES`.
    """
    polling, voting = set(), set()
    for block in filter(lambda block: block.loop, function.blocks):
        for op in block.ops:
            if (
                op.code is LOAD
                and op.access.order is not MemoryOrder.WEAK
                and op.access.space in (Space.GLOBAL, Space.GENERIC)
            ):
                polling.add(block.loop)
            elif op.code is PACK:
                voting.add(block.loop)
    return bool(polling & voting)


def _before_canonical(node: Node) -> set[Node]:
    return {without_canonical(node)}


def _before_conversions(node: Node) -> set[Node]:
    """What a half or a bfloat was made from. They are computed as wider floats, with bit operations on either side."""
    found, seen, waiting = set(), {node}, [node]
    while waiting:
        each = waiting.pop()
        if each.op is not None and each.op.code in _CONVERTING:
            waiting += set(each.op.args) - seen
            seen.update(each.op.args)
        elif not isinstance(each.constant, int):
            found.add(each)
    return found


def _added_to_product(node: Node) -> Node | None:
    """The term of a fused multiply-add. For halves and bfloats that is an exact product and a sum."""
    if fused := produced_by(node, FMA):
        return fused[2]
    terms = produced_by(node, FADD)
    return terms[1] if terms and produced_by(without_canonical(terms[0]), FMUL) else None


def _butterfly_step(origins: set[Node]) -> tuple[int, Node] | None:
    """For a value that each lane takes from the one whose number differs in one bit: that bit, and what was offered."""
    parts = produced_by(next(iter(origins)), PERMUTE) if len(origins) == 1 else ()
    if not parts or type(lanes := parts[1].constant) is not tuple:
        return None
    bit, exchange = lanes[0], produced_by(parts[0], SYNC)
    is_butterfly = bit.bit_count() == 1 and all(source == lane ^ bit for lane, source in enumerate(lanes))
    return (bit, exchange[1]) if is_butterfly and exchange else None


def bits_of_agreeing_lanes(block: Block, store: Op, value: Node) -> int:
    """The bits in which lanes differ that have added up one sum, each rounding it in its own way. Otherwise 0.

    A butterfly gives every lane the same bits, unless its first addition is fused with a product. Triton does that, and
    lets all the lanes store their sums to one word.
    """
    if store.access.space != Space.SHARED or store.args[0].constant != 1 or value.block is not block:
        return 0
    origins = _before_conversions if value.bits == 16 else _before_canonical
    bits, sums = 0, origins(value)
    while len(sums) == 1 and (terms := produced_by(next(iter(sums)), FADD)):
        step, sums = _butterfly_step(origins(terms[1])), origins(terms[0])
        if not step or origins(step[1]) != sums:
            return 0
        bits |= step[0]
    for each in sums:
        if (term := _added_to_product(each)) and (step := _butterfly_step(origins(term))):
            return bits | step[0]
    return 0
