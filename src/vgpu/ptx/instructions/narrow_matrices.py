"""Blackwell's mma on floats of 8, 6 and 4 bits, with or without block scales, and the matrices of bytes for it."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.ir.builder import Results
from vgpu.ir.demands import Category, Demand
from vgpu.ir.values import U16, U32, Value
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions import mma
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.products import SCALE_COUNTS, paired, product_demand, row_metadata, scale_count, shape_of
from vgpu.ptx.instructions.targets import GEFORCE_BLACKWELL, require_target
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import Handler, instruction
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import block_scales, core_matrices

_NARROW = "e4m3 e5m2 e3m2 e2m3 e2m1"
_TYPES = {"d": "f16 f32", "a": _NARROW, "b": _NARROW, "c": "f16 f32"}
_SPARSE = "sp::ordered_metadata"
_MATRICES = "raw, raw, raw, raw"
# The kind, its inputs, its types of scales, and the depth of a dense product
_SCALED = (
    ("kind::mxf8f6f4", _NARROW, "ue8m0", 32), ("kind::mxf4", "e2m1", "ue8m0", 64),
    ("kind::mxf4nvf4", "e2m1", "ue8m0 ue4m3", 64),
)  # fmt: skip


def _word(op: Instruction, operand: Operand) -> Value:
    """It may stand in braces."""
    return op.read_vector(operand, U32, 1)[0]


@instruction(
    "mma.sync.aligned.shape.row.col.kind::f8f6f4.d.a.b.c", _MATRICES, product_demand, shape="m16n8k32", **_TYPES
)
@instruction(
    "mma.sp.sync.aligned.shape.row.col.kind::f8f6f4.d.a.b.c",
    f"{_MATRICES}, b32, u32", product_demand, sp=_SPARSE, shape="m16n8k64", **_TYPES,
)  # fmt: skip
def multiply(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand, *sparsity: Value) -> None:
    require_target(op, GEFORCE_BLACKWELL)
    mma.multiply(op, d, a, b, c, *sparsity)


def _input(modifiers: dict[str, str], slot: str) -> str:
    return modifiers[slot] if modifiers["kind"] == "kind::mxf8f6f4" else "e2m1x2"


def _demand(modifiers: dict[str, str]) -> Demand:
    return product_demand(modifiers | {"a": _input(modifiers, "a")})


def _scaled_kinds(handler: Handler) -> Handler:
    rest, scales = ".sync.aligned.shape.row.col.kind.block_scale{.scales}.d.a.b.c.scale", ", raw" * 4
    for kind, inputs, scale, depth in _SCALED:
        choices = {
            "kind": kind,
            "scales": SCALE_COUNTS,
            "d": "f32",
            "a": inputs,
            "b": inputs,
            "c": "f32",
            "scale": scale,
        }
        instruction(f"mma{rest}", _MATRICES + scales, _demand, shape=f"m16n8k{depth}", **choices)(handler)
        instruction(
            f"mma.sp{rest}",
            f"{_MATRICES}, raw, raw{scales}",
            _demand,
            sp=_SPARSE,
            shape=f"m16n8k{2 * depth}",
            **choices,
        )(handler)
    return handler


def _scales(op: Instruction, data: Operand, selectors: Operand, lanes: Sequence[int], threads: int) -> Value:
    """The selectors choose a byte, and which `threads` of each quad supply the words."""
    builder = op.builder
    byte, thread = (each.to(U32) for each in op.read_vector(selectors, U16, 2, wider=True))
    is_wrong = (byte > 3) | (byte & scale_count(op) - 1).ne(0) | (thread >= 4 // threads)
    builder.trap("mma's selector of a byte or of a thread does not suit its scales", is_wrong, illegal=True)
    return builder.permute(_word(op, data), builder.by_lane(lanes, U32) + thread * threads) >> byte * 8


@_scaled_kinds
def multiply_scaled(op: Instruction, d: Operand, a: Operand, b: Operand, c: Operand, *more: Operand) -> None:
    require_target(op, GEFORCE_BLACKWELL)
    converge(op)
    depth, sparse, count = shape_of(op).k, bool(op["sp"]), scale_count(op)
    if op["scale"] == "ue4m3" and count != 4:
        raise Malformed("scales of type ue4m3 need .scale_vec::4X")
    left, right = op.read_vector(a, U32, 4), op.read_vector(b, U32, 4 if sparse else 2)
    kinds, metadata = {"left": _input(op.modifiers, "a"), "right": _input(op.modifiers, "b")}, left[:1]
    if sparse:
        metadata = row_metadata(op, _word(op, more[0]), op.constant(op.read(more[1], U32)), kinds["left"], depth)
    scales = [
        _scales(op, more[-4], more[-3], [row % 8 * 4 + row // 8 % 2 for row in range(32)], 2),
        _scales(op, more[-2], more[-1], [column % 8 * 4 for column in range(32)], 1),
    ]
    function = NativeFunction.of(
        block_scales.multiply, left=kinds["left"], right=kinds["right"], depth=depth, sparse=sparse
    )
    rows = left, metadata, right, paired(op.read_vector(c, U32, 4)), scales, Results(U32, 4)
    op.write_vector(d, paired(op.builder.native(function, *rows, count, int(op["scale"] == "ue8m0"))))


def _spread_to_bytes(words: Sequence[Value], bits: int) -> list[Value]:
    """16 elements that lie end to end, each into the low bits of a byte."""
    spread = []
    for start in range(0, 16 * bits, 4 * bits):
        index, shift = divmod(start, 32)
        four = words[index] >> shift
        if shift + 4 * bits > 32:
            four |= words[index + 1] << 32 - shift
        parts = [(four >> place * bits & (1 << bits) - 1) << 8 * place for place in range(4)]
        spread.append(parts[0] | parts[1] | parts[2] | parts[3])
    return spread


_ROWS = {"space": "shared shared::cta"}
_PACKED = "b6x16_p32 b4x16_p64"


@instruction(
    "ldmatrix.sync.aligned.m16n16.number.trans{.space}.b8", "raw, raw", Category.MEMORY, number="x1 x2", **_ROWS
)
@instruction(
    "ldmatrix.sync.aligned.m16n16.number.trans{.space}.b8x16.packed",
    "raw, raw", Category.MEMORY, number="x1 x2", packed=_PACKED, **_ROWS,
)  # fmt: skip
@instruction(
    "ldmatrix.sync.aligned.m8n16.number{.space}.b8x16.packed",
    "raw, raw", Category.MEMORY, number="x1 x2 x4", packed=_PACKED, **_ROWS,
)  # fmt: skip
def load_bytes(op: Instruction, d: Operand, source: Operand) -> None:
    access, address, count = mma.rows_of(op, source)
    words = op.builder.load(access, address, mma.row_guard(op, count))
    if op["packed"]:
        words = _spread_to_bytes(words, int(op["packed"][1]))
    function = NativeFunction.of(core_matrices.from_rows, flipped=False)
    if op["trans"]:
        function = NativeFunction.of(core_matrices.from_rows_of_bytes)
    op.write_vector(d, op.builder.native(function, words, Results(U32, 4))[:count])


@instruction(
    "stmatrix.sync.aligned.m16n8.number.trans{.space}.b8", "raw, raw", Category.MEMORY, number="x1 x2 x4", **_ROWS
)
def store_bytes(op: Instruction, target: Operand, a: Operand) -> None:
    mma.store_rows(op, target, a, NativeFunction.of(core_matrices.to_rows_of_bytes))
