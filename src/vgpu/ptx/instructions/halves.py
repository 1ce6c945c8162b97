"""Arithmetic on half and bfloat16, singly and in pairs."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

from vgpu.ir.demands import Category
from vgpu.ir.numerics.floats import clamp_to_unit, sign_bit, sum_rounded_to_odd
from vgpu.ir.numerics.formats import HALF, narrow, widen
from vgpu.ir.values import F64, U16, Value, join, select
from vgpu.ptx.instructions import floats
from vgpu.ptx.instructions.convert import format_of
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import ROUNDINGS, formula

_HALVES, _BFLOATS = "f16 f16x2", "bf16 bf16x2"
_ONE, _TWO, _THREE = "type = type", "type = type, type", "type = type, type, type"


def _is_out_of_bounds(code: Value) -> Value:
    """The NaN, of either sign, that a tensor copy fills in past the edge."""
    return (code & 0x7FFF).eq(0x7FF7)


def elementwise(compute: Callable[..., Value]) -> Callable[..., Value]:
    """Runs a formula on each packed element as a float. Its result must round correctly a second time."""

    @wraps(compute)
    def handler(op: Instruction, *operands: Value) -> Value:
        format, results = format_of(op["type"]), []
        for codes in zip(*(operand.split(U16) for operand in operands), strict=True):
            result = compute(op, *(widen(format.flush(code) if op["ftz"] else code, format) for code in codes))
            if op["oob"]:
                result = select(_is_out_of_bounds(codes[0]) | _is_out_of_bounds(codes[1]), 0.0, result)
            if op["sat"]:
                result = clamp_to_unit(result)
            elif op["relu"]:
                result = select(result <= 0, 0.0, result)
            if op["ftz"]:  # what would round below the smallest normal if the exponent had no lower limit
                limit = 2.0 ** (1 - format.bias) * (1 - 2.0 ** -(format.mantissa_bits + 2))
                result = select(abs(result) < limit, sign_bit(result), result)
            results.append(narrow(result, format))
        return join(*results)

    return handler


@formula("add|sub{.rn}{.ftz}{.sat}.type", _TWO, Category.ADD, type=_HALVES)
@formula("mul{.rn}{.ftz}{.sat}.type", _TWO, Category.MULTIPLY, type=_HALVES)
@formula("add|sub{.rn}.type", _TWO, Category.ADD, type=_BFLOATS)
@formula("mul{.rn}.type", _TWO, Category.MULTIPLY, type=_BFLOATS)
@elementwise
def arithmetic(op: Instruction, a: Value, b: Value) -> Value:
    if op.mnemonic != "mul":
        return a + b if op.mnemonic == "add" else a - b
    # A product of bfloats can fall among the subnormal floats, and would be rounded twice there.
    return a * b if format_of(op["type"]) is HALF else a.to(F64) * b.to(F64)


@formula("fma.rn{.ftz}{.sat}.type", _THREE, Category.MULTIPLY_ADD, type=_HALVES)
@formula("fma.rn{.ftz}.relu.type", _THREE, Category.MULTIPLY_ADD, type=_HALVES)
@formula("fma.rn{.relu}.type", _THREE, Category.MULTIPLY_ADD, type=_BFLOATS)
@formula("fma.rn.oob{.relu}.type", _THREE, Category.MULTIPLY_ADD, type=f"{_HALVES} {_BFLOATS}")
@elementwise
def fused_multiply_add(op: Instruction, a: Value, b: Value, c: Value) -> Value:
    if format_of(op["type"]) is not HALF:
        a, b, c = a.to(F64), b.to(F64), c.to(F64)
    return sum_rounded_to_odd(a * b, c)


@formula("abs|neg{.ftz}.type", _ONE, Category.SIGN, type=_HALVES)
@formula("abs|neg.type", _ONE, Category.SIGN, type=_BFLOATS)
@elementwise
def change_sign(op: Instruction, a: Value) -> Value:
    return abs(a) if op.mnemonic == "abs" else -a


@formula("min|max{.ftz}{.NaN}.type", _TWO, type=_HALVES)
@formula("min|max{.ftz}{.NaN}.xorsign.abs.type", _TWO, type=_HALVES)
@formula("min|max{.NaN}.type", _TWO, type=_BFLOATS)
@formula("min|max{.NaN}.xorsign.abs.type", _TWO, type=_BFLOATS)
@elementwise
def extreme(op: Instruction, a: Value, b: Value) -> Value:
    return floats.extreme_of(op, a, b)


@formula("tanh.approx.type", _ONE, Category.APPROXIMATE, type=f"{_HALVES} {_BFLOATS}")
@formula("ex2.approx.type", _ONE, Category.APPROXIMATE, type=_HALVES)
@formula("ex2.approx.ftz.type", _ONE, Category.APPROXIMATE, type=_BFLOATS)
@elementwise
def approximation(op: Instruction, a: Value) -> Value:
    return floats.APPROXIMATIONS[op.mnemonic](a)


@formula("add|sub{.rounding}{.sat}.f32.type", "f32 = type, f32", Category.ADD, rounding=ROUNDINGS, type="f16 bf16")
@formula(
    "fma.rounding{.sat}.f32.type", "f32 = type, type, f32", Category.MULTIPLY_ADD, rounding=ROUNDINGS, type="f16 bf16"
)
def mixed_precision(op: Instruction, *operands: Value) -> Value:
    *narrow_ones, last = operands
    return floats.arithmetic(op, *(widen(each, format_of(op["type"])) for each in narrow_ones), last)
