"""What each atomic operation does to one word."""

from __future__ import annotations

from vgpu.native.functions import native
from vgpu.native.intrinsics import (
    atomic_update,
    below,
    compare_and_swap,
    double_bits,
    double_from_bits,
    float_bits,
    float_from_bits,
    peek,
    poke,
    sign_extend,
)

_FLOAT_NAN = 0x7FFFFFFF


@native
def _flushed(value: int) -> int:
    return value if value & 0x7F800000 else value & 0x80000000


@native
def _combine_floats(old: int, operand: int, *, operation: str, bits: int) -> int:
    if operation == "fadd_ftz" and bits == 32:
        old, operand = _flushed(old), _flushed(operand)
    a = float_from_bits(old) if bits == 32 else double_from_bits(old)
    b = float_from_bits(operand) if bits == 32 else double_from_bits(operand)
    result = min(a, b) if operation == "fmin" else max(a, b) if operation == "fmax" else a + b
    if bits == 64:
        return double_bits(result)
    if result != result:
        return _FLOAT_NAN
    return _flushed(float_bits(result)) if operation == "fadd_ftz" else float_bits(result)


@native
def _combine(old: int, operand: int, second: int, *, operation: str, bits: int) -> int:
    if operation == "add":
        return old + operand
    if operation == "and":
        return old & operand
    if operation == "or":
        return old | operand
    if operation == "xor":
        return old ^ operand
    if operation == "exch":
        return operand
    if operation == "cas":
        return second if old == operand else old
    if operation == "inc":
        return old + 1 if below(old, operand) else 0
    if operation == "dec":
        return operand if old == 0 or below(operand, old) else old - 1
    if operation in ("umin", "umax"):
        return old if below(old, operand) == (operation == "umin") else operand
    if operation in ("smin", "smax"):
        less = sign_extend(old, bits=bits) < sign_extend(operand, bits=bits)
        return old if less == (operation == "smin") else operand
    else:
        return _combine_floats(old, operand, operation=operation, bits=bits)


@native
def update(host: int, operand: int, second: int, *, operation: str, bits: int, private: int) -> int:
    if operation == "add" and not private:
        return atomic_update(host, operand, operation="add", bits=bits)
    while True:
        old = peek(host, bits=bits)
        new = _combine(old, operand, second, operation=operation, bits=bits)
        if private:
            poke(host, new, bits=bits)
            return old
        if new == old or compare_and_swap(host, old, new, bits=bits):
            return old
