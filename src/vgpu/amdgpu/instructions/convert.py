"""Conversions between integers and floating-point formats."""

from __future__ import annotations

import math

from vgpu.amdgpu.definitions import formula, types_in
from vgpu.amdgpu.operands import Operation, half, with_half
from vgpu.ir.attributes import Rounding
from vgpu.ir.demands import Category
from vgpu.ir.numerics.formats import HALF, Format, narrow
from vgpu.ir.numerics.integers import saturate, to_float
from vgpu.ir.ops import FADD, FROUND
from vgpu.ir.values import F32, F64, S32, U8, U32, Type, Value, join, select

# CDNA3's 8-bit formats have a bias one above the usual, no infinity, and NaN in place of -0.
_BYTE_FORMATS = {"fp8": Format(4, 3, "none"), "bf8": Format(5, 2, "none")}
_BYTE_NAN = 0x80


@formula("v_cvt_{f32,f64}_{i32,u32} v_cvt_f16_{i16,u16}", "D = T", Category.CONVERT)
def from_integer(op: Operation, a: Value) -> Value:
    type = types_in(op.name)[0]
    return to_float(a, F64 if type == F64 else F32, op.rounding(type))


@formula("v_cvt_{i32,u32}_{f32,f64} v_cvt_{i16,u16}_f16", "D = T", Category.CONVERT)
def to_integer(op: Operation, a: Value) -> Value:
    type = types_in(op.name)[0]
    _ = op.clamps  # it saturates with or without the modifier
    return saturate(a.to(Type(type.kind, 32)), type)


@formula("v_cvt_{rpi,flr}_i32_f32", "i32 = f32", Category.CONVERT)
def to_integer_rounding(op: Operation, a: Value) -> Value:
    if "rpi" in op.words:  # to the nearest, with ties going up
        a = a.apply(FADD, 0.5, attr=Rounding.DOWN)
    return a.apply(FROUND, attr=Rounding.DOWN).to(S32)


@formula("v_cvt_f32_{f16,f64} v_cvt_{f16,f64}_f32", "D = T", Category.CONVERT)
def resize(op: Operation, a: Value) -> Value:
    return a.to(F64) if op.words[2] == "f64" else a.to(F32, op.rounding(F32))


@formula("v_cvt_f32_ubyte{0,1,2,3}", "f32 = u32", Category.CONVERT)
def from_byte(op: Operation, a: Value) -> Value:
    return ((a >> (8 * int(op.name[-1]))) & 255).signed.to(F32)


@formula("v_cvt_off_f32_i4", "f32 = i32", Category.CONVERT)
def from_nibble(op: Operation, a: Value) -> Value:
    return ((a << 28) >> 28).to(F32) / 16


@formula("v_cvt_pkrtz_f16_f32", "u32 = f32 f32", Category.CONVERT)
def pack_halves_toward_zero(op: Operation, a: Value, b: Value) -> Value:
    return join(narrow(a, HALF, Rounding.TO_ZERO), narrow(b, HALF, Rounding.TO_ZERO))


@formula("v_pack_b32_f16", "u32 = u16 u16")
def pack_halves(op: Operation, a: Value, b: Value) -> Value:
    return join(a, b)


@formula("v_cvt_pk_{i16,u16}_f32", "u32 = f32 f32", Category.CONVERT)
def pack_integers(op: Operation, a: Value, b: Value) -> Value:
    return join(*(saturate(each.to(S32), types_in(op.name)[0]) for each in (a, b)))


@formula("v_cvt_pknorm_{i16,u16}_{f16,f32}", "u32 = T T", Category.CONVERT)
@formula("v_cvt_norm_{i16,u16}_f16", "u16 = f16", Category.CONVERT)
def normalise(op: Operation, *values: Value) -> Value:
    type = types_in(op.name)[0]
    low, high = (-32767, 32767) if type.signed else (0, 65535)
    wholes = ((each.to(F64) * high).apply(FROUND, attr=Rounding.NEAREST).to(S32) for each in values)
    return join(*(whole.max(low).min(high).to(type) for whole in wholes))


@formula("v_cvt_pk_u8_f32", "u32 = f32 u32 u32", Category.CONVERT)
def insert_byte(op: Operation, a: Value, position: Value, old: Value) -> Value:
    shift = (position & 3) * 8
    return (old & ~(old.like(255) << shift)) | (a.apply(FROUND, attr=Rounding.NEAREST).to(U32).min(255) << shift)


def from_byte_float(code: Value, name: str) -> Value:
    format, word = _BYTE_FORMATS[name], code.to(U32) & 255
    size = word & 127
    normal = ((size << (23 - format.mantissa_bits)) + ((126 - format.bias) << 23)).view(F32)
    value = select(
        size < 1 << format.mantissa_bits, size.signed.to(F32) * 2.0 ** (-format.bias - format.mantissa_bits), normal
    )
    return select(word.eq(_BYTE_NAN), math.nan, value | ((word & 128) << 24))


def _to_byte_float(value: Value, name: str) -> Value:
    """What is too large becomes NaN."""
    format = _BYTE_FORMATS[name]
    limit = (2 - 2.0 ** -(format.mantissa_bits + 1)) * 2.0**format.bias
    code = narrow(value * 2, format)
    return select(abs(value) < limit, select(code.eq(_BYTE_NAN), 0, code), _BYTE_NAN)


@formula("v_cvt_f32_{fp8,bf8}", "f32 = u32", Category.CONVERT)
def widen_byte_float(op: Operation, a: Value) -> Value:
    return from_byte_float(a, op.words[-1])


@formula("v_cvt_pk_f32_{fp8,bf8}", "u32", Category.CONVERT)
def widen_byte_floats(op: Operation, a: Value) -> None:
    op.wave.write_words(op.i.dst, [from_byte_float(each, op.words[-1]) for each in half(a, 0).split(U8)])


@formula("v_cvt_pk_{fp8,bf8}_f32", "u32 = f32 f32", Category.CONVERT)
def pack_byte_floats(op: Operation, a: Value, b: Value) -> Value:
    codes = join(*(_to_byte_float(each, op.words[3]) for each in (a, b)))
    return with_half(op.wave.word(op.i.dst), op.i.opsel >> 3, codes)
