"""Chooses how each memory operation finds its addresses, and lets neighbouring ones share a bounds check."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from vgpu.compiler.patterns import Plan, plan_access
from vgpu.compiler.tables import Tables
from vgpu.ir.addressing import AddressForm, Addressing, BoundsCheck, Placement
from vgpu.ir.attributes import CacheHint, MemoryScope, Proxy
from vgpu.ir.emitter import Emitter
from vgpu.ir.folding import produced_by, signed, without_constant
from vgpu.ir.intervals import Intervals
from vgpu.ir.nodes import Block, Function, Kernel, Node, Op
from vgpu.ir.ops import ADD, ATOMIC, LOAD, MEMORY, MUL, RANGE, SEXT, SHL, STORE, SUSPENDING, ZEXT
from vgpu.ir.simplify import remove_unused
from vgpu.ir.spaces import Space

_WIDEST_CHECK = 1 << 16  # bytes between the accesses that share one
_LARGEST_SCALE = 1 << 24


class _Member(NamedTuple):
    op: Op
    offset: int
    plan: Plan
    is_proven: bool  # to be aligned and in bounds


class _Prover:
    """Knows the memory that every launch has: the static shared memory, and the first frame's interleaved locals."""

    def __init__(self, kernel: Kernel, function: Function, tables: Tables) -> None:
        self._kernel, self._function = kernel, function
        self._limits = {
            Space.SHARED: (kernel.shared_start, kernel.shared_end),
            Space.INTERLEAVED: (0, tables.local_bytes),
        }

    @functools.cached_property
    def _intervals(self) -> Intervals:
        return Intervals(self._function, self._kernel.warps)

    def is_inside(self, space: Space, base: Node, offset: int, span: int) -> bool:
        if space not in self._limits:
            return False
        (start, end), (low, high) = self._limits[space], self._intervals.of(base)
        return start <= low + offset and high + offset + span <= end


def place_accesses(kernel: Kernel, function: Function, tables: Tables) -> None:
    emitter, prover = Emitter(tables.warp_size), _Prover(kernel, function, tables)
    for block in function.blocks:
        if any(op.code in MEMORY for op in block.ops):
            _place_block(block, tables, emitter, prover)
    remove_unused(function)


def _place_block(block: Block, tables: Tables, emitter: Emitter, prover: _Prover) -> None:
    open_checks: dict[tuple[Hashable, ...], list[_Member]] = {}
    checks: dict[Op, tuple[Sequence[Node], list[_Member]]] = {}  # by their first member
    planned: set[Op] = set()
    for op in block.ops:
        if op.code in SUSPENDING:
            open_checks.clear()
        if op.code not in MEMORY:
            continue
        addressing = op.attribute(Addressing)
        values = op.results if op.code is LOAD else op.args[1 + addressing.address_operands :]
        plan = plan_access(op.code, addressing, tables.warp_size, all(value.uniform for value in values))
        if plan is None:
            continue
        access, groups = addressing.access, addressing.groups
        roots, offsets = zip(*(_root_and_offset(base, emitter) for base in op.args[1 : 1 + groups]), strict=True)
        if len(set(offsets)) > 1:
            roots, offsets = tuple(op.args[1 : 1 + groups]), (0,)
        operands = (*roots, *op.args[1 + groups : 1 + addressing.address_operands])
        alignment = access.required_alignment
        is_proven = (addressing.aligned or alignment == 1) and all(
            prover.is_inside(access.space, root, offsets[0] + lowest, plan.span)
            for root, lowest in zip(roots, plan.lowest, strict=True)
        )
        key = (
            op.code,
            access.space,
            access.size,
            alignment,
            offsets[0] % alignment,
            plan.lowest,
            addressing.wrap,
            operands,
            is_proven,
        )
        members = open_checks.get(key)
        if members is None or abs(offsets[0] - members[0].offset) > _WIDEST_CHECK:
            members = open_checks[key] = []
            checks[op] = operands, members
        members.append(_Member(op, offsets[0], plan, is_proven))
        planned.add(op)
    for op in emitter.rewrite(block):
        emitter.source = op.source
        if op in checks:
            _share_check(*checks[op], tables, emitter)
        elif op.code in MEMORY and op not in planned:
            _place_alone(op, tables, emitter)
        emitter.append(op)


def _root_and_offset(base: Node, emitter: Emitter) -> tuple[Node, int]:
    """Fixed places in shared memory are all neighbours of its start."""
    if base.bits == 32 and isinstance(base.constant, int):
        return emitter.literal(32, 0), signed(base.constant, 32)
    return without_constant(base)


def _set_placement(op: Op, placement: Placement, site: int, address: Sequence[Node]) -> None:
    """Drops what the code does not depend on, so that fewer handlers serve."""
    addressing = op.attribute(Addressing)
    access = addressing.access
    hint = access.hint if access.hint.sees_other_blocks else CacheHint.NONE
    plain = access._replace(scope=MemoryScope.GPU, proxy=Proxy.GENERIC, hint=hint, pointer=-1)
    op.args = (op.args[0], Node(64, constant=site), *address, *op.args[1 + addressing.address_operands :])
    op.attr = placement._replace(addressing=placement.addressing._replace(access=plain, aligned=False))


def _share_check(operands: Sequence[Node], members: list[_Member], tables: Tables, emitter: Emitter) -> None:
    first = members[0].op.attribute(Addressing)
    low = min(member.offset for member in members)
    span = max(member.offset + member.plan.span for member in members) - low
    alignment = 1 if first.aligned else first.access.required_alignment
    local = first.access.space == Space.INTERLEAVED
    room = max(first.wrap.offsets) if first.wrap else 0
    attr = BoundsCheck(members[0].plan.lowest, alignment, room, local, proven=members[0].is_proven)
    cache = len(tables.sites)
    args = (
        emitter.literal(64, max(tables.local_bytes - span + 1, 0) if local else cache),
        emitter.literal(operands[0].bits, low),
        *operands,
    )
    pointers = emitter.effect(RANGE, (64,) * first.groups, args, attr)
    for pointer in pointers:
        pointer.uniform = True
    for op, offset, *_ in members:
        partial = op.code is STORE and (bool(emitter.block.waiting) or op.args[0].constant != 1)
        address = (*operands, *pointers, emitter.literal(64, offset - low))
        _set_placement(
            op,
            Placement(op.attribute(Addressing), AddressForm.PLANNED, partial),
            tables.site(op, cache, offset, span),
            address,
        )


def _place_alone(op: Op, tables: Tables, emitter: Emitter) -> None:
    addressing = op.attribute(Addressing)
    address = op.args[1 : 1 + addressing.address_operands]
    placement = Placement(addressing, AddressForm.PATTERNED if addressing.groups else AddressForm.VECTOR)
    if op.code is not ATOMIC and address[0].bits == 32 and addressing.groups <= 1:
        index = address[0]
        if addressing.offsets:
            index = emitter.pure(ADD, 32, (index, emitter.literal(32, addressing.offsets)))
        if addressing.access.space == Space.LOCAL or not addressing.groups:
            placement = Placement(Addressing(addressing.access), AddressForm.INDEXED)
            address = (emitter.literal(64, 0), index)
    elif op.code is not ATOMIC and not addressing.groups:
        base, vector = _without_scalars(address[0], emitter)
        index, scale, is_signed = _as_scaled(vector, emitter) or (vector, 1, False)
        placement = Placement(addressing, AddressForm.INDEXED, scale=scale, signed=is_signed)
        address = (base, index)
    _set_placement(op, placement, tables.site(op, len(tables.sites)), address)


def _without_scalars(address: Node, emitter: Emitter) -> tuple[Node, Node]:
    base = emitter.literal(64, 0)
    while (terms := produced_by(address, ADD)) and terms[0].uniform != terms[1].uniform:
        addend, address = terms if terms[0].uniform else reversed(terms)
        base = emitter.pure(ADD, 64, (base, addend))
        base.uniform = True
    return base, address


def _as_scaled(vector: Node, emitter: Emitter) -> tuple[Node, int, bool] | None:
    """Sees a 32-bit index, widened with or without sign, times a constant."""
    scale = 1
    for code in (MUL, SHL):
        if (terms := produced_by(vector, code)) and isinstance(terms[1].constant, int):
            vector, amount = terms[0], terms[1].constant
            scale *= amount if code is MUL else 1 << min(amount, 64)
    widening = SEXT if produced_by(vector, SEXT) else ZEXT
    narrow = produced_by(vector, widening)
    if not narrow or not 0 < scale <= _LARGEST_SCALE:
        return None
    index = narrow[0]
    if index.bits < 32:
        index = emitter.pure(widening, 32, (index,))
        index.uniform = narrow[0].uniform
    return index, scale, widening is SEXT
