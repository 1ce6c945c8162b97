"""Logic, shifts and bit fields."""

from __future__ import annotations

from vgpu.ir.demands import Category
from vgpu.ir.numerics.integers import from_truth_table
from vgpu.ir.ops import BITREVERSE, CLZ, POPCOUNT
from vgpu.ir.values import S32, U32, Type, Value, join, select
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import BITS, INTEGERS, LOGIC, formula

_RANK, _RANK_OR_LOW = 0x0F000000, 0x0F0003FF  # what a mask of blocks may clear, given the address's alignment
_LOGICAL = f"pred {BITS}"
# For each mode of prmt, the selector that each value of the operand's low two bits stands for.
_PERMUTE_MODES = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def low_bits(count: Value, type: Type) -> Value:
    """A mask of `count` ones, or of all when the count is the width or more."""
    return ~(count.constant(-1, Type("u", type.bits)) << count)


@formula("and|or|xor.type", "type = type, type", type=_LOGICAL)
def logic(op: Instruction, a: Value, b: Value) -> Value:
    if op.mnemonic == "and" and (mask := b.known) and mask | _RANK_OR_LOW == 0xFFFFFFFF and ~mask & _RANK:
        from vgpu.ptx.instructions import rank_masks

        if rank_masks.makes_cluster_address(op):
            return rank_masks.with_rank_masked(op, a, mask)
    return a.apply(LOGIC[op.mnemonic], b)


@formula("not.type", "type = type", type=_LOGICAL)
def complement(op: Instruction, a: Value) -> Value:
    return ~a


@formula("cnot.type", "type = type", type=BITS)
def logical_not(op: Instruction, a: Value) -> Value:
    return a.eq(0).to(a.type)


@formula("lop3.b32", "b32 = b32, b32, b32, u32")
def any_logic(op: Instruction, a: Value, b: Value, c: Value, table: Value) -> Value:
    return from_truth_table(op.constant(table) & 0xFF, (a, b, c), a.like(0))


@formula("lop3.combine.b32", "b32|pred = b32, b32, b32, u32, pred", combine="and or")
def any_logic_tested(op: Instruction, a: Value, b: Value, c: Value, table: Value, q: Value) -> tuple[Value, Value]:
    result = any_logic(op, a, b, c, table)
    return result, result.ne(0).apply(LOGIC[op["combine"]], q)


@formula("shl.type", "type = type, u32", Category.ADD, type="b16 b32")  # the adder can shift too
@formula("shl.type", "type = type, u32", Category.SCALE_INDEX, type="b64")
def shift_left(op: Instruction, a: Value, amount: Value) -> Value:
    return a << amount


@formula("shr.type", "type = type, u32", type=f"{BITS} {INTEGERS}")
def shift_right(op: Instruction, a: Value, amount: Value) -> Value:
    return a >> amount


def limited(amount: Value, mode: str) -> Value:
    return amount.min(32) if mode == "clamp" else amount & 31


@formula("shf.direction.mode.b32", "b32 = b32, b32, u32", direction="l r", mode="clamp wrap")
def funnel_shift(op: Instruction, low: Value, high: Value, amount: Value) -> Value:
    amount = limited(amount, op["mode"])
    if op["direction"] == "l":
        return high << amount | low >> 32 - amount
    return high << 32 - amount | low >> amount


@formula("popc.type", "u32 = type", Category.COUNT_BITS, type="b32 b64")
def count_ones(op: Instruction, a: Value) -> Value:
    return a.apply(POPCOUNT).to(U32)


@formula("clz.type", "u32 = type", Category.COUNT_BITS, type="b32 b64")
def count_leading_zeros(op: Instruction, a: Value) -> Value:
    return a.apply(CLZ).to(U32)


@formula("brev.type", "type = type", Category.COUNT_BITS, type="b32 b64")
def reverse(op: Instruction, a: Value) -> Value:
    return a.apply(BITREVERSE)


@formula("bfind{.shiftamt}.type", "u32 = type", Category.COUNT_BITS, type="u32 s32 u64 s64")
def find_highest(op: Instruction, a: Value) -> Value:
    if a.type.signed:
        a ^= a >> a.bits - 1
    zeros = a.apply(CLZ).to(U32)
    return select(a.eq(0), -1, zeros) if op["shiftamt"] else a.bits - 1 - zeros


@formula("fns.b32", "b32 = b32, u32, s32", Category.COUNT_BITS)
def find_nth_set(op: Instruction, mask: Value, base: Value, offset: Value) -> Value:
    downward = offset < 0
    candidates = select(downward, mask.apply(BITREVERSE) >> 31 - base, mask >> base)
    candidates = select(offset.eq(0), candidates & 1, candidates)
    wanted = abs(offset).unsigned.max(1)
    distance = mask.like(0)
    for step in (16, 8, 4, 2, 1):
        too_few = (candidates & low_bits(distance + step, U32)).apply(POPCOUNT) < wanted
        distance = select(too_few, distance + step, distance)
    return select(candidates.apply(POPCOUNT) < wanted, -1, select(downward, base - distance, base + distance))


def _field_bounds(op: Instruction, start: Value, length: Value) -> tuple[Value, Value]:
    """PTX allows 0 to 255. Past that, the card ignores the high bits in the 32-bit forms only."""
    return (start & 0xFF, length & 0xFF) if op.type().bits == 32 else (start, length)


@formula("bfe.type", "type = type, u32, u32", type="u32 s32 u64 s64")
def extract_field(op: Instruction, a: Value, start: Value, length: Value) -> Value:
    start, length = _field_bounds(op, start, length)
    if not a.type.signed:
        return a >> start & low_bits(length, a.type)
    spare = a.bits - length.min(a.bits)
    return select(length.eq(0), 0, a >> start << spare >> spare)


@formula("bfi.type", "type = type, type, u32, u32", type="b32 b64")
def insert_field(op: Instruction, field: Value, into: Value, start: Value, length: Value) -> Value:
    start, length = _field_bounds(op, start, length)
    if into.bits == 64 and start.known == length.known == 32:  # how compilers join two words
        return join(into.to(U32), field.to(U32))
    mask = low_bits(length, into.type) << start
    return into & ~mask | field << start & mask


@formula("szext.mode.type", "type = type, u32", mode="clamp wrap", type="u32 s32")
def extend(op: Instruction, a: Value, width: Value) -> Value:
    spare = 32 - limited(width, op["mode"])
    return a << spare >> spare


@formula("bmsk.mode.b32", "b32 = u32, u32", mode="clamp wrap")
def make_mask(op: Instruction, start: Value, width: Value) -> Value:
    return low_bits(limited(width, op["mode"]), U32) << limited(start, op["mode"])


@formula("prmt.b32{.mode}", "b32 = b32, b32, b32", mode=" ".join(_PERMUTE_MODES))
def permute_bytes(op: Instruction, a: Value, b: Value, selector: Value) -> Value:
    if op["mode"]:
        choice = selector & 3
        for index, nibbles in enumerate(_PERMUTE_MODES[op["mode"]]):
            selector = select(choice.eq(index), nibbles, selector)
    result = a.like(0)
    for position in range(4):
        nibble = selector >> 4 * position
        on_top = select((nibble & 4).ne(0), b, a) << (~nibble & 3) * 8
        byte = select((nibble & 8).ne(0), (on_top.view(S32) >> 31).unsigned, on_top)
        result |= byte >> 24 << 8 * position
    return result
