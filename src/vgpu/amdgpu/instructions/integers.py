"""The vector unit's integer arithmetic. Packed forms share these formulas."""

from __future__ import annotations

from vgpu.amdgpu.definitions import formula, instruction, types_in
from vgpu.amdgpu.instructions import arithmetic
from vgpu.amdgpu.instructions.arithmetic import LOGIC
from vgpu.amdgpu.isa import M0
from vgpu.amdgpu.operands import DESTINATION, Operation, half, with_half
from vgpu.ir.demands import Category
from vgpu.ir.numerics.integers import from_truth_table, saturate
from vgpu.ir.ops import BITREVERSE, POPCOUNT
from vgpu.ir.values import S32, S64, U8, U16, U32, U64, Type, Value, join, select


def wide(value: Value) -> Value:
    return value.to(S64)


@formula("v_mov_{b16,b32,b64} v_accvgpr_{read,write,mov}_b32", "T = T", Category.MOVE)
def move(op: Operation, a: Value) -> Value:
    return a


@formula("v_cndmask_{b16,b32}", "T = T T mask")
def choose(op: Operation, a: Value, b: Value, condition: Value) -> Value:
    return select(condition, b, a)


@instruction("v_swap_b32", Category.SIMPLE)
def swap(op: Operation) -> None:
    a, b = op.wave.word(op.i.src0), op.wave.word(op.i.dst)
    op.wave.write(op.i.dst, a)
    op.wave.write(op.i.src0, b)


@instruction("v_swap_b16", Category.SIMPLE)
def swap_halves(op: Operation) -> None:
    places = op.half_register(op.i.src0, 0), op.half_register(op.i.dst, DESTINATION)
    values = [half(op.wave.word(register), index) for register, index in places]
    for (register, index), value in zip(places, reversed(values), strict=True):
        op.wave.write(register, with_half(op.wave.word(register), index, value))


@instruction("v_movrel{s,d,sd}_b32", Category.MOVE)
def move_indexed(op: Operation) -> None:
    index, sides = op.wave.word(M0), op.words[1].removeprefix("movrel")
    value = op.read_indexed(op.i.src0, index) if "s" in sides else op.source(0, U32)
    if "d" in sides:
        op.write_indexed(op.i.dst, index, value)
    else:
        op.write(value, U32)


@formula("v_add_{u16,i16,u32,i32}", "T = T T")
def add(op: Operation, a: Value, b: Value) -> Value:
    return saturate(wide(a) + wide(b), a.type) if op.clamps else a + b


@formula("v_{sub,subrev}_{u16,i16,u32,i32}", "T = T T")
def subtract(op: Operation, a: Value, b: Value) -> Value:
    if "subrev" in op.words:
        a, b = b, a
    return saturate(wide(a) - wide(b), a.type) if op.clamps else a - b


@formula("v_{add,sub,subrev}_co_u32", "u32 = u32 u32")
@formula("v_{addc,subb,subbrev}_co_u32", "u32 = u32 u32 mask")
def with_carry(op: Operation, a: Value, b: Value, carry: Value | None = None) -> Value:
    adds = op.words[1].startswith("add")
    if op.words[1].endswith("rev"):
        a, b = b, a
    result, carry = (arithmetic.add_carrying if adds else arithmetic.subtract_borrowing)(a, b, carry)
    op.write_mask(op.i.sdst, carry)
    return select(carry, -1 if adds else 0, result) if op.clamps else result


@formula("v_mul_lo_{u16,u32} v_mul_hi_{u32,i32}", "T = T T")
def multiply(op: Operation, a: Value, b: Value) -> Value:
    return a.multiply_high(b) if "hi" in op.words else a * b


@formula("v_mad{,_legacy}_{u16,i16}", "T = T T T")
@formula("v_mad_u32_u16 v_mad_i32_i16", "D = T T D")
def multiply_add(op: Operation, a: Value, b: Value, c: Value) -> Value:
    return saturate(wide(a) * wide(b) + wide(c), c.type) if op.clamps else a.to(c.type) * b.to(c.type) + c


@formula("v_mul{,_hi}_{u32_u24,i32_i24}", "D = D D")
@formula("v_mad_{u32_u24,i32_i24}", "D = D D D")
def multiply_24(op: Operation, a: Value, b: Value, c: Value | None = None) -> Value:
    a, b = ((each << 8) >> 8 if each.type.signed else each & 0xFFFFFF for each in (a, b))
    return a.multiply_high(b) if "hi" in op.words else multiply_add(op, a, b, a.like(0) if c is None else c)


@formula("v_mad_u64_u32 v_mad_i64_i32", "D = T T D")
def multiply_add_wide(op: Operation, a: Value, b: Value, c: Value) -> Value:
    product = a.to(c.type) * b.to(c.type)
    total = product + c
    # The carry is bit 64 of the exact sum.
    carry = ((product & c) | ((product | c) & ~total)) < 0 if c.type.signed else total < c
    op.write_mask(op.i.sdst, carry)
    # Often only the low word is used, and the addend's high word is then garbage that must not touch it.
    return join(a * b + c.to(a.type), total.split(U32)[1])


@formula("v_min_{u16,i16,u32,i32,f16,f32,f64}", "T = T T")
@formula("v_min3_{u16,i16,u32,i32,f16,f32}", "T = T T T")
def least(op: Operation, a: Value, b: Value, c: Value | None = None) -> Value:
    return a.min(b) if c is None else a.min(b).min(c)


@formula("v_max_{u16,i16,u32,i32,f16,f32,f64}", "T = T T")
@formula("v_max3_{u16,i16,u32,i32,f16,f32}", "T = T T T")
def greatest(op: Operation, a: Value, b: Value, c: Value | None = None) -> Value:
    return a.max(b) if c is None else a.max(b).max(c)


@formula("v_{minmax,maxmin}_{u32,i32,f16,f32}", "T = T T T")
def minimum_and_maximum(op: Operation, a: Value, b: Value, c: Value) -> Value:
    return a.min(b).max(c) if op.words[1] == "minmax" else a.max(b).min(c)


@formula("v_med3_{u16,i16,u32,i32,f16,f32}", "T = T T T")
def median(op: Operation, a: Value, b: Value, c: Value) -> Value:
    middle = a.min(b).max(a.max(b).min(c))
    return select(a.is_nan() | b.is_nan() | c.is_nan(), a.min(b).min(c), middle) if a.type.floating else middle


@formula("v_{and,or,xor,xnor}_b32 v_{and,or,xor}_b16", "T = T T")
def logic(op: Operation, a: Value, b: Value) -> Value:
    return LOGIC[op.words[1]](a, b)


@formula("v_bitop3_{b16,b32}", "T = T T T")
def by_truth_table(op: Operation, *sources: Value) -> Value:
    return from_truth_table(op.i.immediate, sources, sources[0].like(0))


@formula("v_not_{b16,b32}", "T = T")
def invert(op: Operation, a: Value) -> Value:
    return ~a


@formula("v_{lshlrev,lshrrev}_b16 v_ashrrev_i16", "T = u16 T")
@formula("v_{lshlrev,lshrrev}_{b32,b64} v_ashrrev_{i32,i64}", "T = u32 T")
def shift(op: Operation, amount: Value, a: Value) -> Value:
    return arithmetic.shifted(op.words[-2], a, amount)


_THREE_WAY = {
    "v_add3_u32": lambda a, b, c: a + b + c,
    "v_or3_b32": lambda a, b, c: a | b | c,
    "v_xor3_b32": lambda a, b, c: a ^ b ^ c,
    "v_and_or_b32": lambda a, b, c: (a & b) | c,
    "v_xad_u32": lambda a, b, c: (a ^ b) + c,
    "v_lshl_add_u32": lambda a, b, c: (a << (b & 31)) + c,
    "v_add_lshl_u32": lambda a, b, c: (a + b) << (c & 31),
    "v_lshl_or_b32": lambda a, b, c: (a << (b & 31)) | c,
    "v_bfi_b32": lambda a, b, c: (a & b) | (~a & c),
    "v_alignbit_b32": lambda a, b, c: (b >> (c & 31)) | (a << (32 - (c & 31))),
    "v_alignbyte_b32": lambda a, b, c: (b >> ((c & 3) * 8)) | (a << (32 - (c & 3) * 8)),
}


@formula(" ".join(_THREE_WAY), "u32 = u32 u32 u32")
def three_way(op: Operation, a: Value, b: Value, c: Value) -> Value:
    return _THREE_WAY[op.name](a, b, c)


@formula("v_lshl_add_u64", "u64 = u64 u32 u64")
def shift_and_add(op: Operation, a: Value, amount: Value, c: Value) -> Value:
    return (a << (amount & 7)) + c


@formula("v_bfe_{u32,i32}", "T = T u32 u32")
def extract(op: Operation, a: Value, offset: Value, width: Value) -> Value:
    return arithmetic.bit_field(a, offset & 31, width & 31)


@formula("v_bfm_b32", "u32 = u32 u32")
def field_mask(op: Operation, width: Value, offset: Value) -> Value:
    return arithmetic.low_mask(width, width & 31) << (offset & 31)


@formula("v_bfrev_b32", "u32 = u32")
def reverse(op: Operation, a: Value) -> Value:
    return a.apply(BITREVERSE)


@formula("v_ffbl_b32", "i32 = u32")
def find_lowest(op: Operation, a: Value) -> Value:
    return arithmetic.trailing_zeros(a)


@formula("v_bcnt_u32_b32", "u32 = u32 u32")
def count_bits(op: Operation, a: Value, b: Value) -> Value:
    return a.apply(POPCOUNT) + b


@formula("v_perm_b32", "u32 = u32 u32 u32")
def permute_bytes(op: Operation, a: Value, b: Value, selectors: Value) -> Value:
    def chosen(selector: Value) -> Value:
        byte = select(selector < 4, b, a) >> ((selector & 3) * 8)
        sign = (select(selector < 10, b, a).signed << ((~selector & 1) * 16)) >> 31
        return select(selector < 8, byte, select(selector < 12, sign, selector.ne(12).to(U32) * 255)).to(U8)

    return join(*(chosen(selector.to(U32)) for selector in selectors.split(U8)))


@formula("v_lerp_u8", "u32 = u32 u32 u32")
def average_bytes(op: Operation, a: Value, b: Value, c: Value) -> Value:
    bytes_of = zip(a.split(U8), b.split(U8), c.split(U8), strict=True)
    return join(*(((x.to(U16) + y.to(U16) + (z & 1).to(U16)) >> 1).to(U8) for x, y, z in bytes_of))


@formula("v_sad_{u8,hi_u8,u16,u32} v_msad_u8", "u32 = u32 u32 u32")
def sum_of_differences(op: Operation, a: Value, b: Value, c: Value) -> Value:
    part, total = types_in(op.name)[0], op.builder.constant(0, U64)
    for x, y in zip(a.split(part), b.split(part), strict=True):
        difference = (x.max(y) - x.min(y)).to(U64)
        total += select(y.eq(0), 0, difference) if op.words[1] == "msad" else difference
    total = (total << 16 if "hi" in op.words else total) + c.to(U64)
    return saturate(total, U32) if op.clamps else total.to(U32)


@formula("v_cvt_{u32_u16,i32_i16}", "D = T", Category.CONVERT)
def extend(op: Operation, a: Value) -> Value:
    return a.to(S32)


@formula("v_cvt_pk_{u16_u32,i16_i32}", "u32 = T T", Category.CONVERT)
def pack_saturating(op: Operation, a: Value, b: Value) -> Value:
    return join(*(saturate(each, Type(each.type.kind, 16)) for each in (a, b)))


@formula("v_sat_pk_u8_i16", "u16 = u32")
def pack_bytes(op: Operation, a: Value) -> Value:
    return join(*(saturate(each.signed, U8) for each in a.split(U16)))


@formula("v_ashr_pk_{i8,u8}_i32", "u16 = i32 i32 u32")
def shift_and_pack_bytes(op: Operation, a: Value, b: Value, amount: Value) -> Value:
    return join(*(saturate(each >> (amount & 31), types_in(op.name)[0]) for each in (a, b)))


@formula("v_prng_b32", "u32 = u32")
def random_step(op: Operation, a: Value) -> Value:
    return arithmetic.next_random(a)
