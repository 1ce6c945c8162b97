"""The scalar unit's arithmetic."""

from __future__ import annotations

from vgpu.amdgpu.definitions import declared_as, formula, instruction, types_in
from vgpu.amdgpu.instructions import arithmetic
from vgpu.amdgpu.instructions.arithmetic import LOGIC, RELATIONS
from vgpu.amdgpu.isa import EXEC, M0
from vgpu.amdgpu.operands import Operation, half
from vgpu.ir.demands import Category
from vgpu.ir.folding import signed
from vgpu.ir.ops import BITREVERSE, POPCOUNT
from vgpu.ir.values import F16, S32, U32, U64, Value, join, select

_LOGIC = "{and,or,xor,andn2,orn2,nand,nor,xnor}"


def _setting_scc(op: Operation, result: Value) -> Value:
    op.wave.scc = result.ne(0)
    return result


@formula("s_mov_{b32,b64}", "T = T", Category.MOVE)
def move(op: Operation, a: Value) -> Value:
    return a


@formula("s_cmov_{b32,b64}", "T = T", Category.SCALAR)
def move_if(op: Operation, a: Value) -> Value:
    return select(op.wave.scc, a, op.wave.read(op.i.dst, a.type))


@formula("s_cselect_{b32,b64}", "T = T T", Category.SCALAR)
def choose(op: Operation, a: Value, b: Value) -> Value:
    return select(op.wave.scc, a, b)


@formula("s_{add,addc,sub,subb}_u32", "u32 = u32 u32", Category.SCALAR)
def with_carry(op: Operation, a: Value, b: Value) -> Value:
    combine = arithmetic.add_carrying if op.words[1].startswith("add") else arithmetic.subtract_borrowing
    result, op.wave.scc = combine(a, b, op.wave.scc if op.words[1] in ("addc", "subb") else None)
    return result


@formula("s_{add,sub}_i32", "i32 = i32 i32", Category.SCALAR)
def with_overflow(op: Operation, a: Value, b: Value) -> Value:
    subtracts = op.words[1] == "sub"
    result = a - b if subtracts else a + b
    op.wave.scc = ((a ^ result) & (a ^ b if subtracts else b ^ result)) < 0
    return result


@formula("s_{add,sub}_u64", "u64 = u64 u64", Category.SCALAR)
def add_pairs(op: Operation, a: Value, b: Value) -> Value:
    return a + b if op.words[1] == "add" else a - b


@formula("s_{min,max}_{i32,u32}", "T = T T", Category.SCALAR)
def extreme(op: Operation, a: Value, b: Value) -> Value:
    op.wave.scc = a < b if op.words[1] == "min" else a > b
    return a.min(b) if op.words[1] == "min" else a.max(b)


@formula("s_mul_{i32,u64} s_mul_hi_{u32,i32}", "T = T T", Category.SCALAR)
def multiply(op: Operation, a: Value, b: Value) -> Value:
    return a.multiply_high(b) if "hi" in op.words else a * b


@formula("s_abs_i32", "i32 = i32", Category.SCALAR)
@formula("s_absdiff_i32", "i32 = i32 i32", Category.SCALAR)
def absolute(op: Operation, a: Value, b: Value | int = 0) -> Value:
    return _setting_scc(op, abs(a - b))


@formula("s_lshl{1,2,3,4}_add_u32", "u32 = u32 u32", Category.SCALAR)
def shift_and_add(op: Operation, a: Value, b: Value) -> Value:
    shift = int(op.words[1][-1])
    op.wave.scc = (a.to(U64) << shift) + b.to(U64) > 0xFFFFFFFF
    return (a << shift) + b


@formula(f"s_{_LOGIC}_{{b32,b64}}", "T = T T", Category.SCALAR)
def logic(op: Operation, a: Value, b: Value) -> Value:
    return _setting_scc(op, LOGIC[op.words[1]](a, b))


@formula("s_not_{b32,b64}", "T = T", Category.SCALAR)
def invert(op: Operation, a: Value) -> Value:
    return _setting_scc(op, ~a)


@formula(
    f"s_{_LOGIC}_saveexec_{{b32,b64}} s_{{andn1,orn1}}_saveexec_{{b32,b64}} s_andn{{1,2}}_wrexec_{{b32,b64}}",
    "T = T",
    Category.SCALAR,
)
def change_exec(op: Operation, a: Value) -> Value:
    old = op.wave.read(EXEC, a.type)
    new = _setting_scc(op, LOGIC[op.words[1]](a, old))
    op.wave.write(EXEC, new)
    return old if "saveexec" in op.words else new


@formula("s_{lshl,lshr}_{b32,b64} s_ashr_{i32,i64}", "T = T u32", Category.SCALAR)
def shift(op: Operation, a: Value, amount: Value) -> Value:
    return _setting_scc(op, arithmetic.shifted(op.words[1], a, amount))


@formula("s_bfm_{b32,b64}", "T = u32 u32", Category.SCALAR)
def field_mask(op: Operation, width: Value, offset: Value) -> Value:
    model = op.builder.constant(0, types_in(op.name)[0])
    return arithmetic.shifted("lshl", arithmetic.low_mask(model, width & (model.bits - 1)), offset)


@formula("s_bfe_{u32,i32,u64,i64}", "T = T u32", Category.SCALAR)
def extract(op: Operation, a: Value, place: Value) -> Value:
    return _setting_scc(op, arithmetic.bit_field(a, place & (a.bits - 1), (place >> 16) & 127))


@formula("s_pack_{ll,lh,hl,hh}_b32_b16", "u32 = u32 u32", Category.SCALAR)
def pack(op: Operation, a: Value, b: Value) -> Value:
    return join(half(a, op.words[2][0] == "h"), half(b, op.words[2][1] == "h"))


@formula("s_brev_{b32,b64}", "T = T", Category.SCALAR)
def reverse(op: Operation, a: Value) -> Value:
    return a.apply(BITREVERSE)


@formula("s_bcnt{0,1}_i32_{b32,b64}", "u32 = T", Category.SCALAR)
def count_bits(op: Operation, a: Value) -> Value:
    return _setting_scc(op, (a if op.words[1] == "bcnt1" else ~a).apply(POPCOUNT).to(U32))


@formula("s_ff{0,1}_i32_{b32,b64}", "i32 = T", Category.SCALAR)
def find_lowest(op: Operation, a: Value) -> Value:
    return arithmetic.trailing_zeros(a if op.words[1] == "ff1" else ~a)


@formula("s_flbit_i32{,_b32,_b64,_i64}", "i32 = T", Category.SCALAR)
@formula("v_ffbh_{u32,i32}", "i32 = T")
def find_highest(op: Operation, a: Value) -> Value:
    return arithmetic.leading_zeros(a)


@formula("s_sext_i32_{i8,i16}", "i32 = i32", Category.SCALAR)
def sign_extend(op: Operation, a: Value) -> Value:
    return a.to(types_in(op.name)[1]).to(S32)


@formula("s_bitset{0,1}_{b32,b64}", "T = u32", Category.SCALAR)
def set_bit(op: Operation, position: Value) -> Value:
    old = op.wave.read(op.i.dst, types_in(op.name)[0])
    bit = arithmetic.shifted("lshl", old.like(1), position)
    return old | bit if op.words[1] == "bitset1" else old & ~bit


@formula("s_{wqm,quadmask}_{b32,b64}", "T = T", Category.SCALAR)
def quads(op: Operation, a: Value) -> Value:
    result, whole = a.like(0), op.words[1] == "wqm"
    for quad in range(a.bits // 4):
        result |= select((a & (15 << (4 * quad))).ne(0), a.like(15 << (4 * quad) if whole else 1 << quad), 0)
    return _setting_scc(op, result)


@formula("s_bitreplicate_b64_b32", "u64 = u32", Category.SCALAR)
def replicate(op: Operation, a: Value) -> Value:
    spread = a.to(U64)
    for step in (16, 8, 4, 2, 1):
        spread = (spread | (spread << step)) & ((1 << 64) // ((1 << step) + 1))
    return spread * 3


@instruction("s_movrel{s,d}_{b32,b64}", Category.MOVE)
def move_indexed(op: Operation) -> None:
    index, type = op.wave.word(M0), types_in(op.name)[0]
    if op.words[1] == "movrels":
        op.wave.write_words(op.i.dst, [op.read_indexed(op.i.src0 + word, index) for word in range(type.bits // 32)])
    else:
        for word, value in enumerate(op.source(0, type).split(U32)):
            op.write_indexed(op.i.dst + word, index, value)


@formula("s_cmp_{eq,lg,gt,ge,lt,le}_{i32,u32} s_cmp_{eq,lg}_u64", "T T", Category.SCALAR)
def compare(op: Operation, a: Value, b: Value) -> None:
    op.wave.scc = RELATIONS[op.words[2]](a, b)


@formula("s_bitcmp{0,1}_{b32,b64}", "T u32", Category.SCALAR)
def test_bit(op: Operation, a: Value, position: Value) -> None:
    op.wave.scc = (arithmetic.shifted("lshr", a, position) & 1).eq(int(op.words[1][-1]))


@instruction("s_cmpk_{eq,lg,gt,ge,lt,le}_{i32,u32}", Category.SCALAR)
def compare_with_immediate(op: Operation) -> None:
    a = op.wave.read(op.i.dst, types_in(op.name)[0])
    compare(op, a, a.like(signed(op.i.immediate, 16) if a.type.signed else op.i.immediate))


@formula("s_movk_i32", "i32 =", Category.MOVE)
@formula("s_{cmovk,addk,mulk}_i32", "i32 =", Category.SCALAR)
def with_immediate(op: Operation) -> Value:
    value = op.builder.constant(signed(op.i.immediate, 16), S32)
    if op.words[1] == "movk":
        return value
    old = op.wave.read(op.i.dst, S32)
    if op.words[1] == "addk":
        return with_overflow(op, old, value)
    return old * value if op.words[1] == "mulk" else select(op.wave.scc, value, old)


@instruction(
    "s_{add,sub,mul,fmac,min,max,minimum,maximum,ceil,floor,trunc,rndne}_{f16,f32} s_{fmaak,fmamk}_f32 "
    "s_cvt_{f32_i32,f32_u32,i32_f32,u32_f32,f16_f32,f32_f16,pkrtz_f16_f32}",
    Category.SCALAR,
)
@instruction("v_s_{exp,log,rcp,rsq,sqrt}_{f16,f32}", Category.APPROXIMATE)
def as_in_the_vector_unit(op: Operation) -> None:
    definition = declared_as("v_" + op.name.partition("s_")[2])
    assert definition and definition.result
    op = Operation(op.wave, op.i, definition.name)
    value = definition.handler(op, *[op.source(*each) for each in enumerate(definition.sources)])
    assert value is not None
    op.write(value, definition.result)


@formula("s_cvt_hi_f32_f16", "f32 = u32", Category.SCALAR)
def widen_high_half(op: Operation, a: Value) -> Value:
    return op.as_input(half(a, 1), F16)
