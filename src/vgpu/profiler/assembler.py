"""What NVIDIA's assembler does to PTX's accesses, which a card's counters then show.

It drops loads that are unused or repeated, narrows vector loads to what is used, and joins shared accesses to
neighbouring words where it can prove their alignment.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from vgpu.ir.attributes import Access, CacheHint, MemoryOrder
from vgpu.ir.demands import Category
from vgpu.ir.nodes import Function, Node, Op
from vgpu.ir.ops import (
    ADD,
    AND,
    EFFECTS,
    FENCE,
    LOAD,
    MEMORY,
    MUL,
    OR,
    RESIZES,
    SELECT,
    SHL,
    SUB,
    SUSPENDING,
    TRUNC,
    XOR,
)
from vgpu.ir.simplify import used_nodes
from vgpu.ir.spaces import Space

_WIDEST, _WIDEST_ZEROS = 16, 4


class Piece(NamedTuple):
    """One access of the machine code."""

    size: int
    shift: int = 0  # from the address in the IR


Accesses = dict[Op, tuple[Piece, ...]]
_JOINABLE = ((Piece(4),), (Piece(8),))


def _is_plain(op: Op) -> bool:
    is_load_or_store = op.source is not None and op.source.demand.category is Category.LOAD_STORE
    return is_load_or_store and op.access.order is MemoryOrder.WEAK


def _zeros_of(number: int) -> int:
    return min((number & -number).bit_length() - 1, _WIDEST_ZEROS) if number else _WIDEST_ZEROS


def split_offset(address: Node) -> tuple[Node | None, int]:
    """An address as a value that is not known, if there is one, plus a constant."""
    offset = 0
    while (op := address.op) is not None:
        if op.code is ADD and isinstance(op.args[1].constant, int):
            offset += op.args[1].constant
        elif op.code is not TRUNC:
            break
        address = op.args[0]
    return (None, offset + address.constant) if isinstance(address.constant, int) else (address, offset)


class Assembler:
    def __init__(self, function: Function) -> None:
        self._used = used_nodes(function)
        self._zeros: dict[Node, int] = {}  # low bits that are known to be 0
        while self._narrow(function):
            pass

    def is_used(self, op: Op) -> bool:
        return any(result in self._used for result in op.results)

    def _known(self, node: Node) -> int:
        if node.constant is not None:
            return min(map(_zeros_of, node.constant)) if isinstance(node.constant, tuple) else _zeros_of(node.constant)
        return self._zeros.get(node, 0)

    def _narrow(self, function: Function) -> bool:
        """One pass. A phi starts from the inputs seen so far, and loses zeros until nothing changes."""
        before = dict(self._zeros)
        for block in function.blocks:
            for phi in block.phis:
                seen = [value for source, value in phi.inputs.items() if before or source.index < block.index]
                self._zeros[phi.result] = min(map(self._known, seen), default=0)
            for op in block.ops:
                if op.results:
                    self._zeros[op.results[0]] = min(self._result_zeros(op), _WIDEST_ZEROS)
        return self._zeros != before

    def _result_zeros(self, op: Op) -> int:
        zeros = [self._known(arg) for arg in op.args]
        if op.code in (ADD, SUB, OR, XOR, *RESIZES):
            return min(zeros)
        if op.code is SHL:
            return zeros[0] + (op.args[1].constant if isinstance(op.args[1].constant, int) else 0)
        if op.code is SELECT:
            return min(zeros[1:])
        return sum(zeros) if op.code is MUL else max(zeros) if op.code is AND else 0

    def accesses(self, ops: Sequence[Op]) -> Accesses:
        """The accesses that remain of straight-line code, each with what it becomes."""
        remaining = {
            op: self._pieces(op)
            for op in ops
            if op.code in MEMORY and not (op.code is LOAD and _is_plain(op) and not self.is_used(op))
        }
        self._drop_repeats(ops, remaining)
        run: list[Op] = []  # loads with no store between them, or the reverse
        for op in ops:
            in_shared = op in remaining and op.access.space in (Space.SHARED, Space.GENERIC)
            if op.code in SUSPENDING or op.code is FENCE or (in_shared and run and op.code is not run[0].code):
                self._join(run, remaining)
                run = []
            if in_shared and op.access.space is Space.SHARED and _is_plain(op) and remaining[op] in _JOINABLE:
                run.append(op)
        self._join(run, remaining)
        return remaining

    def _pieces(self, op: Op) -> tuple[Piece, ...]:
        """A vector load of which only one or two elements are used shrinks to them."""
        used = [index for index, result in enumerate(op.results) if result in self._used]
        size = op.access.bits // 8
        if op.code is not LOAD or not _is_plain(op) or size < 4 or len(used) > 2 or len(used) == op.access.count:
            return (Piece(op.access.size),)
        if len(used) == 2 and used[0] ^ used[1] == 1:
            return (Piece(2 * size, used[0] * size),)
        return tuple(Piece(size, index * size) for index in used)

    def _drop_repeats(self, ops: Sequence[Op], remaining: Accesses) -> None:
        loaded: set[tuple[Access, Node, tuple[Node | None, int]]] = set()
        for op in ops:
            if (
                op.code is LOAD
                and op in remaining
                and _is_plain(op)
                and op.access.hint in (CacheHint.NONE, CacheHint.NC)
            ):
                key = (op.access, op.args[0], split_offset(op.args[1]))
                if key in loaded:
                    del remaining[op]
                loaded.add(key)
            elif op.code in EFFECTS and op.code is not LOAD:
                loaded = {key for key in loaded if key[0].hint is CacheHint.NC}

    def _join(self, run: Iterable[Op], remaining: Accesses) -> None:
        places = {op: split_offset(op.args[1]) for op in run}
        for width in (_WIDEST, _WIDEST // 2):
            groups = defaultdict(list)
            for op, (base, offset) in places.items():
                if base is None or 1 << self._known(base) >= width:
                    groups[op.args[0], base, offset // width].append(op)
            for first, *others in groups.values():
                covered = sum({places[op][1]: remaining[op][0].size for op in (first, *others)}.values())
                if others and (covered >= width or (first.code is LOAD and 2 * covered > width)):
                    remaining[first] = (Piece(width, -(places.pop(first)[1] % width)),)
                    for op in others:
                        del remaining[op], places[op]
