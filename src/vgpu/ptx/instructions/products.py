"""What mma, wmma and wgmma share: the choice of arithmetic, and the order of registers that the native code takes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

from vgpu.ir.builder import Results
from vgpu.ir.demands import Category, Demand, MatrixProduct
from vgpu.ir.numerics.formats import HALF, narrow, widen
from vgpu.ir.values import F32, U16, U32, Value, join
from vgpu.native.functions import NativeFunction
from vgpu.ptx.operands import Instruction
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import tensor_cores
from vgpu.runtime.units.fragments import INPUTS

BITS = {**{name: kind.bits for name, kind in INPUTS.items()}, "b1": 1, "f64": 64, "f32": 32, "s32": 32}
SCALE_COUNTS = "scale_vec::1X scale_vec::2X scale_vec::4X"
_SCALE_COUNTS = {
    "kind::mxf8f6f4": {"": 1, "scale_vec::1X": 1, "block32": 1},
    "kind::mxf4": {"": 2, "scale_vec::2X": 2, "block32": 2},
    "kind::mxf4nvf4": {"scale_vec::2X": 2, "block32": 2, "scale_vec::4X": 4, "block16": 4},
}


class Arithmetic(TypedDict):
    """The constants of `tensor_cores.multiply`."""

    left: str
    right: str
    depth: int
    sparse: bool
    operation: str
    group: int
    kept: int
    fraction: int


class Shape(NamedTuple):
    m: int
    n: int
    k: int


def _shape_named(name: str) -> Shape:
    return Shape(*map(int, re.findall(r"\d+", name)))


def shape_of(op: Instruction) -> Shape:
    return _shape_named(op["shape"])


def product_demand(modifiers: dict[str, str], warps: int = 1) -> Demand:
    """Of a product that this many warps share."""
    m, n, k = _shape_named(modifiers["shape"])
    product = MatrixProduct(m * n * k // warps, BITS[modifiers.get("a", "f16")], sparse="sp" in modifiers)
    return Demand(Category.MATRIX, product=product)


def arithmetic(op: Instruction, left: str, right: str, result: str, depth: int, sparse: bool = False) -> Arithmetic:
    """For the card that is simulated."""
    group = kept = fraction = 0
    if INPUTS[left].floating:
        capability, per_register = op.target.capability, 128 // BITS[left]
        group, kept = (2 * per_register, 25) if capability >= 90 else (per_register, 24)
        fraction = tensor_cores.HALF_FRACTION if result == "f16" else 23
        if BITS[left] == 8 and capability < 100:
            kept, fraction = 13, min(fraction, 13)
        elif BITS[left] <= 8:
            group = 16
        group = min(2 * group if sparse else group, depth)
    return {
        "left": left, "right": right, "depth": depth // 32 if left == "b1" else depth, "sparse": sparse,
        "operation": op["operation"] or ("saturate" if op["satfinite"] and not group else "add"),
        "group": group, "kept": kept, "fraction": fraction,
    }  # fmt: skip


def scale_count(op: Instruction) -> int:
    """How many block scales each row has."""
    counts = _SCALE_COUNTS[op["kind"]]
    if op["scales"] not in counts:
        raise Malformed(f".{op['kind']} takes one of: {', '.join(filter(None, counts))}")
    return counts[op["scales"]]


def unpack_sums(registers: Sequence[Value], type: str) -> list[Value]:
    """One 32-bit value for each element."""
    if type != "f16":
        return list(registers)
    return [widen(half, HALF).unsigned for register in registers for half in register.split(U16)]


def pack_sums(sums: Sequence[Value], type: str) -> list[Value]:
    if type != "f16":
        return list(sums)
    halves = [narrow(each.view(F32), HALF) for each in sums]
    return [join(*halves[index : index + 2]) for index in range(0, len(halves), 2)]


def paired(sums: Sequence[Value]) -> list[Value]:
    """Between a fragment's order and the native code's, in either direction."""
    return [sums[tile + index] for tile in range(0, len(sums), 4) for index in (0, 2, 1, 3)]


def row_metadata(op: Instruction, metadata: Value, selector: int, kind: str, depth: int) -> list[Value]:
    """A sparse matrix's selectors as `fragments.unpack_left` takes them, from the lanes of a quad that supply them."""
    builder, bits = op.builder, BITS[kind]
    suppliers = depth * bits // 256 if bits >= 16 else depth * bits // 128
    if not 0 <= selector < 4 // suppliers:
        raise Malformed(f"the sparsity selector of this shape must be below {4 // suppliers}")
    pair = []
    for half in range(2):
        # Wide elements have both rows in one word; narrow ones have eight chunks of one row.
        sources = [lane % 4 if bits >= 16 else (lane & 2) + half for lane in range(32)]
        lanes = [lane & ~3 | (selector * suppliers + source) % 4 for lane, source in enumerate(sources)]
        shifts = [16 * (half if bits >= 16 else lane & 1) for lane in range(32)]
        pair.append(builder.permute(metadata, builder.by_lane(lanes, U32)) >> builder.by_lane(shifts, U32))
    return pair


def multiply(
    op: Instruction,
    constants: Arithmetic,
    a: Sequence[Value],
    b: Sequence[Value],
    sums: Sequence[Value],
    metadata: Sequence[Value] = (),
) -> list[Value]:
    """16 rows by any number of tiles, with operands and sums in the order of mma's fragments."""
    function = NativeFunction.of(tensor_cores.multiply, **constants)
    rows = a, metadata or a[:1], b, paired(sums), Results(U32, len(sums))
    return paired(op.builder.native(function, *rows, len(sums) // 4, 1, 0))


def multiply_eight_rows(
    op: Instruction, constants: Arithmetic, a: Sequence[Value], b: Sequence[Value], sums: Sequence[Value]
) -> list[Value]:
    return multiply(op, constants, [each for each in a for _ in range(2)], b, [*sums, *sums])[:2]


def multiply_doubles(op: Instruction, a: Value, b: Value, sums: Sequence[Value]) -> list[Value]:
    """8 by 8 by 4, as a chain of fused multiply-adds."""
    builder, totals = op.builder, list(sums)
    for place in range(4):
        left = builder.permute(a, builder.by_lane([lane & ~3 | place for lane in range(32)], U32))
        for odd in range(2):
            right = builder.permute(b, builder.by_lane([(lane % 4 * 2 + odd) * 4 + place for lane in range(32)], U32))
            totals[odd] = left.fma(right, totals[odd], op.rounding)
    return totals
