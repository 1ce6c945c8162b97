"""Conversions between integers and floating-point formats."""

from __future__ import annotations

from vgpu.amdgpu.definitions import formula, types_in
from vgpu.amdgpu.operands import Operation
from vgpu.ir.attributes import Rounding
from vgpu.ir.demands import Category
from vgpu.ir.numerics.formats import BFLOAT, HALF, narrow, widen
from vgpu.ir.numerics.integers import saturate, to_float
from vgpu.ir.ops import FADD, FROUND
from vgpu.ir.values import F16, F32, F64, S32, U32, Type, Value, join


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


@formula("v_cvt_pk_{f16,bf16}_f32", "u32 = f32 f32", Category.CONVERT)
def pack_halves_to_nearest(op: Operation, a: Value, b: Value) -> Value:
    if op.words[3] == "f16":
        return join(*(op.flushed(op.limited(each, HALF).to(F16), result=True) for each in (a, b)))
    return join(*(narrow(op.limited(each, BFLOAT), BFLOAT) for each in (a, b)))


@formula("v_cvt_f32_bf16", "f32 = u16", Category.CONVERT)
def widen_bfloat(op: Operation, a: Value) -> Value:
    return widen(a, BFLOAT)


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
