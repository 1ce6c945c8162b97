"""The operands of a matrix product, for MFMA and WMMA alike. Both ignore EXEC."""

from __future__ import annotations

import math

from vgpu.amdgpu.instructions import small_floats
from vgpu.amdgpu.instructions.packed import integer_fields
from vgpu.amdgpu.operands import Operation
from vgpu.errors import Unsupported
from vgpu.ir.demands import Category, Demand, MatrixProduct
from vgpu.ir.values import F32, F64, PRED, U32, Value

BITS = small_floats.BITS | {"f64": 64, "xf32": 32, "i32": 32, "i8": 8, "iu8": 8, "iu4": 4}


def elements(op: Operation, operand: int, kind: str, count: int, signed: bool = True) -> list[Value]:
    """A lane's elements of an operand, widened for the arithmetic."""
    bits, constant = BITS[kind], op.constant(operand, F64 if kind == "f64" else F32)
    if kind == "f64":
        return [(op.wave.pair(operand + 2 * n) if constant is None else constant).view(F64) for n in range(count)]
    if bits < 32 and constant is not None and constant.known:
        raise Unsupported("a constant in the place of a matrix of narrow elements")
    registers = math.ceil(count * bits / 32)
    words = op.wave.words(operand, registers) if constant is None else [constant] * registers
    if kind == "xf32":
        return [(word & ~0x1FFF).view(F32) for word in words]
    if kind.startswith("i"):
        return [field for word in words for field in integer_fields(word, bits, signed)]
    return [small_floats.decoded(op, code, kind) for code in small_floats.unpacked(words, bits, count)]


def selectors(op: Operation, count: int, chosen_set: int) -> list[Value]:
    """A sparse matrix's third source holds two bits for each of a lane's elements, in as many sets as fit."""
    return small_floats.unpacked([op.wave.word(op.i.src2) >> (2 * count * chosen_set % 32)], 2, count)


def write(op: Operation, results: list[Value]) -> None:
    words = [word for result in results for word in result.split(U32)]
    op.wave.write_words(op.i.dst, words, op.builder.constant(1, PRED))


def demand(multiply_adds: int, kind: str, sparse: bool) -> Demand:
    return Demand(Category.MATRIX, product=MatrixProduct(multiply_adds, BITS[kind], sparse), is_machine_code=True)
