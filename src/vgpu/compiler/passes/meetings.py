"""Finds where a block's warps must take turns for a latent race to come out as it usually does on a card.

A card's warps leave a barrier together, so all have read a location before one gets as far as overwriting it, even
with no barrier between. Ours would each run on until it must wait. A `meet` ahead of such a store lets the others catch
up. It orders nothing for the checks. tests/engine/programs/latent_races.cu has the races that these rules follow.
"""

from __future__ import annotations

from typing import NamedTuple

from vgpu.ir.attributes import CacheHint, Meeting
from vgpu.ir.folding import without_constant
from vgpu.ir.nodes import Block, Function, Node, Op
from vgpu.ir.ops import BARRIER, CALL, LOAD, MEET, MEMORY, PARAMETER, STORE, SYNC
from vgpu.ir.spaces import Space
from vgpu.ir.specials import Special

_FEW_LOADS = 8  # after more, the warps of a busy multiprocessor have drifted apart
_MOST_IN_A_FUNCTION = 32  # each costs compile time
_WARP_INDEX = Special.WARP_INDEX
_SHARED = (Space.SHARED, Space.GENERIC)

_Address = tuple[Node | None, int]  # a base and a constant


class _Reads(NamedTuple):
    """What a warp may have done since it last waited for the others."""

    shared: int = 0  # loads of what may be another thread's shared memory, counted up to just past few
    long_ago: bool = False  # something slow has followed one: a global load or a shuffle
    pointers: frozenset[int] = frozenset()  # the parameters through which it has so read global memory
    stored_in_step: bool = False  # it has met the others and then stored, and they will have too

    def joined(self, other: _Reads) -> _Reads:
        return _Reads(
            max(self.shared, other.shared),
            self.long_ago or other.long_ago,
            self.pointers | other.pointers,
            self.stored_in_step or other.stored_in_step,
        )


_UNKNOWN = _Reads(shared=1)  # around a call


def _address(op: Op) -> _Address:
    base, offset = without_constant(op.args[1])
    return (None, offset + base.constant) if type(base.constant) is int else (base, offset)


class _Analysis:
    def __init__(self, function: Function) -> None:
        self._by_thread: set[Node] = set()  # the values that may differ between threads
        self._parameter: dict[Node, int] = {}  # the one that a pointer comes from
        for block in function.blocks:
            for phi in block.phis:
                self._derive(phi.result, list(phi.inputs.values()))
            for op in block.ops:
                for result in op.results:
                    self._define(op, result)
        self._has_barriers = any(op.code is BARRIER for op in function.operations())  # they make meetings slow
        stores = (_address(op) for op in function.operations() if op.code is STORE)
        self._own = {address for address in stores if address[0] in self._by_thread}

    def _define(self, op: Op, result: Node) -> None:
        if op.code is PARAMETER and result.bits == 64:
            self._parameter[result] = op.attribute(int)
        elif op.code in MEMORY or op.attr is _WARP_INDEX:
            self._by_thread.add(result)
        else:
            self._derive(result, list(op.args))

    def _derive(self, result: Node, sources: list[Node]) -> None:
        for source in sources:
            if source in self._by_thread or type(source.constant) is tuple:
                self._by_thread.add(result)
            if source in self._parameter and result.bits == 64:
                self._parameter.setdefault(result, self._parameter[source])

    def step(self, reads: _Reads, op: Op) -> tuple[_Reads, Meeting | None]:
        """What holds after the operation, and the meeting that it needs first."""
        if op.code is LOAD:
            return self._load(reads, op)
        if op.code is STORE:
            return self._store(reads, op)
        if op.code is BARRIER or (op.code is SYNC and len(op.args) == 1):  # __syncwarp guards a warp's own memory
            return _Reads(), None
        if op.code is SYNC:
            return reads._replace(long_ago=reads.shared > 0), None
        return reads.joined(_UNKNOWN) if op.code is CALL else reads, None

    def _load(self, reads: _Reads, op: Op) -> tuple[_Reads, Meeting | None]:
        is_others = _address(op) not in self._own
        if op.access.space in _SHARED and is_others:
            if reads.stored_in_step:
                return _Reads(shared=1), Meeting.IF_CLOSE
            return reads._replace(shared=min(reads.shared + 1, _FEW_LOADS + 1)), None
        if op.access.space is Space.GLOBAL:
            pointer = self._parameter.get(op.args[1]) if is_others and op.access.hint is not CacheHint.NC else None
            pointers = reads.pointers if pointer is None else reads.pointers | {pointer}
            return reads._replace(long_ago=reads.shared > 0, pointers=pointers), None
        return reads, None

    def _store(self, reads: _Reads, op: Op) -> tuple[_Reads, Meeting | None]:
        if op.access.space in _SHARED and reads.shared:
            is_certain = reads.long_ago and reads.shared <= _FEW_LOADS and op.access.space is Space.SHARED
            return _Reads(stored_in_step=True), Meeting.ALWAYS if is_certain else Meeting.IF_UNCROWDED
        if op.access.space is Space.GLOBAL and self._parameter.get(op.args[1]) in reads.pointers:
            return reads._replace(pointers=frozenset()), Meeting.IF_UNCROWDED if self._has_barriers else Meeting.ALWAYS
        return reads, None


def _find(function: Function, is_entry: bool) -> dict[Op, Meeting]:
    analysis, found = _Analysis(function), {}
    after: dict[Block, _Reads] = {}
    for _ in range(2 if any(block.loop for block in function.blocks) else 1):  # the second sees what loops carry round
        for block in function.blocks:
            reads = _Reads() if is_entry or block.index else _UNKNOWN
            for predecessor in block.predecessors:
                reads = reads.joined(after.get(predecessor, reads))
            for op in block.ops:
                reads, meeting = analysis.step(reads, op)
                if meeting:
                    found[op] = meeting
            after[block] = reads
    return found


def add_meetings(function: Function, is_entry: bool) -> None:
    found = _find(function, is_entry)
    certain_first = sorted(found.items(), key=lambda item: item[1] is not Meeting.ALWAYS)
    kept = dict(certain_first[:_MOST_IN_A_FUNCTION])
    if not kept:
        return
    for block in function.blocks:
        ops, block.ops = block.ops, []
        for op in ops:
            place = len(block.ops)
            if op in kept:
                # A tool's calls for this access stay beside it.
                while place and block.ops[place - 1].source is op.source and block.ops[place - 1].code not in MEMORY:
                    place -= 1
                block.ops.insert(place, Op(MEET, (), kept[op], op.source))
            block.ops.append(op)
