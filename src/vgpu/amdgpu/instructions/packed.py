"""Instructions that work on several values in a register: packed arithmetic, mixed precision and dot products."""

from __future__ import annotations

from vgpu.amdgpu.definitions import Definition, declared_as, formula, instruction, types_in
from vgpu.amdgpu.instructions import small_floats
from vgpu.amdgpu.operands import FLOAT_CONSTANTS, Operation, half, with_half
from vgpu.errors import Unsupported
from vgpu.ir.demands import Category, Demand, Format
from vgpu.ir.numerics.floats import sum_rounded_to_odd
from vgpu.ir.numerics.formats import BFLOAT, HALF, narrow, widen
from vgpu.ir.numerics.integers import saturate
from vgpu.ir.values import F16, F32, F64, S32, S64, U16, U32, U64, Type, Value, join


def _element(op: Operation, index: int, type: Type, upper: int) -> Value:
    """The bits of a source for the low or the high result."""
    i = op.i
    operand, chosen = i.sources[index], ((i.opsel_hi if upper else i.opsel) >> index) & 1
    if i.encoding != "vop3p":
        chosen = upper
    if type.bits == 16:
        bits = half(op.word(index, type if type.floating else U32), chosen)
    elif (constant := op.constant(operand, type)) is not None:
        bits = constant.to(U64).split(U32)[chosen]
    else:
        bits = op.wave.word(operand + chosen)
    return bits ^ (1 << (type.bits - 1)) if ((i.neg_hi if upper else i.neg) >> index) & 1 else bits


def _single_form(name: str) -> Definition:
    single = declared_as(name.replace("pk_", ""))
    assert single
    return single


def _twice(name: str) -> Demand:
    return _single_form(name).demand._replace(elements=2)


def _two_products(name: str) -> Demand:
    return Demand(Category.MULTIPLY_ADD, Format.HALF, elements=2, is_machine_code=True)


@instruction(
    "v_pk_{add,sub,min,max,mad}_{i16,u16} v_pk_mul_lo_u16 v_pk_{lshlrev,lshrrev}_b16 v_pk_ashrrev_i16 "
    "v_pk_{add,mul,fma}_{f16,f32} v_pk_{min,max,fmac}_f16 v_pk_{minimum,maximum}{,3}_f16",
    _twice,
)
def packed(op: Operation) -> None:
    single = _single_form(op.name)
    assert single.result
    results = []
    for upper in (0, 1):
        sources = [op.as_input(_element(op, index, type, upper), type) for index, type in enumerate(single.sources)]
        value = single.handler(op, *sources)
        assert value is not None
        results.append(op.as_output(value, single.result))
    op.wave.write_words(op.i.dst, results if single.result.bits == 32 else [join(*results)], op.lanes)


@instruction("v_pk_mov_b32", Category.MOVE)
def move_pair(op: Operation) -> None:
    op.wave.write_words(op.i.dst, [_element(op, index, U32, 0) for index in (0, 1)])


def _mixed(op: Operation, index: int) -> Value:
    i = op.i
    if (i.opsel_hi >> index) & 1:
        value = op.as_input(half(op.word(index, F16), (i.opsel >> index) & 1), F16)
    else:
        value = op.as_input(op.word(index, F32), F32)
    value = abs(value) if (i.neg_hi >> index) & 1 else value
    return -value if (i.neg >> index) & 1 else value


@instruction("v_fma_mix_f32 v_fma_mix{lo,hi}_f16", Category.MULTIPLY_ADD)
def mixed_precision(op: Operation) -> None:
    a, b, c = (_mixed(op, index) for index in range(3))
    if op.name.endswith("f32"):
        op.write(a.fma(b, c, op.rounding(F32)), F32)
    else:
        result = op.as_output(a.fma(b, c), F16)
        op.wave.write(op.i.dst, with_half(op.wave.word(op.i.dst), op.words[2] == "mixhi", result), op.lanes)


def _dot_of_halves(a: list[Value], b: list[Value], c: Value) -> Value:
    """Rounded once."""
    first, second = (x.to(F64) * y.to(F64) for x, y in zip(a, b, strict=True))
    return sum_rounded_to_odd(first + second, c.to(F64))


@instruction("v_dot2{,c}_f32_{f16,bf16}", _two_products)
def dot_of_halves(op: Operation) -> None:
    format = BFLOAT if op.name.endswith("bf16") else HALF
    if op.i.abs or (format is BFLOAT and any(operand in FLOAT_CONSTANTS for operand in op.i.sources[:2])):
        raise Unsupported("this modifier or constant")
    a, b = ([widen(_element(op, index, F16, upper), format) for upper in (0, 1)] for index in (0, 1))
    op.write(_dot_of_halves(a, b, op.source(2, F32)).to(F32), F32)


@formula("v_dot2_{f16_f16,bf16_bf16}", "u16 = u32 u32 u16", _two_products)
def dot_in_halves(op: Operation, a: Value, b: Value, c: Value) -> Value:
    format = BFLOAT if op.name.endswith("bf16") else HALF
    left, right = ([widen(part, format) for part in each.split(U16)] for each in (a, b))
    return narrow(op.limited(_dot_of_halves(left, right, widen(c, format)), format), format)


@instruction("v_dot4_f32_{fp8,bf8}_{fp8,bf8}", Category.MULTIPLY_ADD)
def dot_of_small_floats(op: Operation) -> None:
    a, b = (
        [small_floats.decoded(op, code, kind) for code in small_floats.unpacked([op.word(index, U32)], 8, 4)]
        for index, kind in enumerate(op.words[-2:])
    )
    total = op.word(2, F32).view(F32)
    total = abs(total) if op.i.neg_hi & 4 else total
    total = -total if op.i.neg & 4 else total
    for x, y in zip(a, b, strict=True):
        total = x.fma(y, total)
    op.write(total, F32)


def integer_fields(word: Value, width: int, signed: bool) -> list[Value]:
    """Lowest first, each widened to 32 bits."""
    whole = word.view(S32 if signed else U32)
    return [((whole << (32 - width - shift)) >> (32 - width)).signed for shift in range(0, 32, width)]


@instruction(
    "v_dot2{,c}_i32_i16 v_dot2_u32_u16 v_dot4{,c}_i32_i8 v_dot4_{u32_u8,i32_iu8} "
    "v_dot8{,c}_i32_i4 v_dot8_{u32_u4,i32_iu4}",
    Category.SIMPLE,
)
def dot_of_integers(op: Operation) -> None:
    type, width = types_in(op.name)[0], 32 // int(op.words[1][3])
    # With mixed signs, the bits that negate other instructions' sources say which are signed.
    signs = op.i.neg if op.words[-1].startswith("iu") else (0b11 if type.signed else 0)
    a, b = (integer_fields(op.word(index, U32), width, bool((signs >> index) & 1)) for index in (0, 1))
    total = op.word(2, U32).view(type).to(S64 if op.clamps else S32)
    for x, y in zip(a, b, strict=True):
        total += x.to(total.type) * y.to(total.type)
    op.write(saturate(total, type) if op.clamps else total, type)
