"""Shuffles, votes and reductions among the lanes of a warp."""

from __future__ import annotations

from collections.abc import Callable

from vgpu.ir.attributes import Remark
from vgpu.ir.demands import Category
from vgpu.ir.numerics.integers import limits
from vgpu.ir.ops import BITREVERSE, CLZ
from vgpu.ir.values import U32, Value, select
from vgpu.ptx.instructions.floats import FLOAT_NAN
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction

_LANES = 32


def _members(op: Instruction, named: Value | None) -> Value:
    """The forms from before Volta name no lanes, and take those that are running."""
    return op.builder.active() if named is None else named


def _bit(mask: Value, lane: Value | int) -> Value:
    return (mask >> lane & 1).ne(0)


@instruction("shfl.sync.mode.b32", "b32|pred = b32, b32, b32, b32", Category.SHUFFLE, mode="up down bfly idx")
@instruction("shfl.mode.b32", "b32|pred = b32, b32, b32", Category.SHUFFLE, mode="up down bfly idx")
def shuffle(op: Instruction, a: Value, b: Value, c: Value, members: Value | None = None) -> tuple[Value, Value]:
    lane, b, segment = op.builder.lane().signed, b & 31, c >> 8 & 31
    bound = lane & segment | c & 31 & ~segment
    if op["mode"] == "idx":
        source = lane & segment | b & ~segment
    else:
        source = {"up": Value.__sub__, "down": Value.__add__, "bfly": Value.__xor__}[op["mode"]](lane, b)
    in_range = source >= bound if op["mode"] == "up" else source <= bound
    if op["mode"] == "idx" and c.known == 31:  # every index is in range, and stays visibly the same in all lanes
        source, in_range = b, in_range.like(1)
    _, copy = op.builder.exchange(_members(op, members), a)
    return op.builder.permute(copy, select(in_range, source, lane)), in_range


def _cast_votes(op: Instruction, members: Value, vote: Value) -> tuple[Value, Value]:
    if op.frame.lowering.target.instrumented:
        op.builder.note(Remark.VOTE)
    return op.builder.exchange(members, vote)


def _count_votes(op: Instruction, predicate: Value, members: Value | None) -> tuple[Value, Value]:
    """The lanes that vote, and those of them that vote yes."""
    members = _members(op, members)
    present, copy = _cast_votes(op, members, predicate)
    return present & members, op.builder.pack(copy) & present & members


@instruction("vote.sync.ballot.b32", "b32 = pred, b32", Category.VOTE)
@instruction("vote.ballot.b32", "b32 = pred", Category.VOTE)
def ballot(op: Instruction, predicate: Value, members: Value | None = None) -> Value:
    return _count_votes(op, predicate, members)[1]


@instruction("vote.sync.mode.pred", "pred = pred, b32", Category.VOTE, mode="all any uni")
@instruction("vote.mode.pred", "pred = pred", Category.VOTE, mode="all any uni")
def vote(op: Instruction, predicate: Value, members: Value | None = None) -> Value:
    voters, in_favour = _count_votes(op, predicate, members)
    if op["mode"] == "any":
        return in_favour.ne(0)
    return in_favour.eq(voters) if op["mode"] == "all" else in_favour.eq(voters) | in_favour.eq(0)


@instruction("activemask.b32", "b32 =", Category.VOTE)
def active_mask(op: Instruction) -> Value:
    return op.builder.active()


@instruction("bar.warp.sync", "b32", Category.VOTE)
def synchronise(op: Instruction, members: Value) -> None:
    op.builder.sync(members)


def _lowest(mask: Value) -> Value:
    return mask.apply(BITREVERSE).apply(CLZ)


@instruction("elect.sync", "u32|pred = b32", Category.VOTE)
def elect(op: Instruction, members: Value) -> tuple[Value, Value]:
    leader = _lowest(op.builder.sync(members) & members)
    return leader, leader.eq(op.builder.lane())


def _match(op: Instruction, a: Value, members: Value) -> tuple[Value, Value]:
    """The lanes that take part, and those of them whose value is this lane's."""
    present, copy = _cast_votes(op, members, a)
    equal = members.like(0)
    for lane in range(_LANES):
        equal |= select(op.builder.permute(copy, members.like(lane)).eq(a), members.like(1 << lane), 0)
    return present & members, equal & present & members


@instruction("match.any.sync.type", "b32 = type, b32", Category.SHUFFLE, type="b32 b64")
def match_any(op: Instruction, a: Value, members: Value) -> Value:
    return _match(op, a, members)[1]


@instruction("match.all.sync.type", "b32|pred = type, b32", Category.SHUFFLE, type="b32 b64")
def match_all(op: Instruction, a: Value, members: Value) -> tuple[Value, Value]:
    voters, equal = _match(op, a, members)
    return select(equal.eq(voters), voters, 0), equal.eq(voters)


def _reduce(
    op: Instruction, a: Value, members: Value, combine: Callable[[Value, Value], Value], neutral: float
) -> Value:
    builder = op.builder
    present, copy = builder.exchange(members, a)
    if members.known is None:  # lanes may name different groups
        total = a.like(neutral)
        for lane in range(_LANES):
            other = builder.permute(copy, builder.constant(lane, U32))
            total = select(_bit(present & members, lane), combine(total, other), total)
        return total
    total = select(builder.unpack(present & members), copy, neutral)
    for distance in (16, 8, 4, 2, 1):
        total = combine(total, builder.permute(total, builder.lane() ^ distance))
    return total


_COMBINATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "add": Value.__add__, "min": Value.min, "max": Value.max,
    "and": Value.__and__, "or": Value.__or__, "xor": Value.__xor__,
}  # fmt: skip


@instruction("redux.sync.operation.type", "type = type, b32", Category.SHUFFLE, operation="add min max", type="u32 s32")
@instruction("redux.sync.operation.type", "type = type, b32", Category.SHUFFLE, operation="and or xor", type="b32")
def reduce_integers(op: Instruction, a: Value, members: Value) -> Value:
    operation, (lowest, highest) = op["operation"], limits(a.type)
    neutral = {"and": -1, "min": highest, "max": lowest}.get(operation, 0)
    return _reduce(op, a, members, _COMBINATIONS[operation], neutral)


@instruction("redux.sync.operation{.abs}{.NaN}.f32", "f32 = f32, b32", Category.SHUFFLE, operation="min max")
def reduce_floats(op: Instruction, a: Value, members: Value) -> Value:
    combine = _COMBINATIONS[op["operation"]]
    total = _reduce(op, abs(a) if op["abs"] else a, members, combine, float("nan"))
    if op["NaN"]:
        total = select(_count_votes(op, a.is_nan(), members)[1].ne(0), float("nan"), total)
    return total.canonical(FLOAT_NAN)
