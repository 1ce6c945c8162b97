"""cvt.rs, which narrows floats with random bits that the program supplies."""

from __future__ import annotations

from vgpu.ir.demands import Category
from vgpu.ir.numerics.formats import narrow_at_random
from vgpu.ir.ops import BITREVERSE
from vgpu.ir.values import F32, U8, U16, U32, Value, join
from vgpu.ptx.instructions.convert import FORMATS, rectified
from vgpu.ptx.instructions.targets import require_target
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula
from vgpu.ptx.syntax import Operand


def _narrowed(op: Instruction, value: Value, random: Value) -> Value:
    require_target(op, ("100a", "103a"))
    return narrow_at_random(rectified(op, value), FORMATS[op["to"][:-2]], random, finite=bool(op["satfinite"]))


@formula("cvt.rs{.relu}{.satfinite}.to.f32", "b32 = f32, f32, b32", Category.CONVERT, to="f16x2 bf16x2")
def floats_to_pair(op: Instruction, high: Value, low: Value, random: Value) -> Value:
    unused = 3 if op["to"] == "f16x2" else 0  # a half loses only 13 bits
    return join(
        *(_narrowed(op, each, bits << unused) for each, bits in zip((low, high), random.split(U16), strict=True))
    )


@formula(
    "cvt.rs{.relu}.satfinite.to.f32", "raw, raw, b32", Category.SPECIAL_CONVERT, to="e4m3x4 e5m2x4 e2m3x4 e3m2x4 e2m1x4"
)
def floats_to_four(op: Instruction, d: Operand, a: Operand, random: Value) -> None:
    """The manual gives each two floats 16 bits, and does not say how they share them. Here one takes them reversed."""
    values, shares = op.read_vector(a, F32, 4)[::-1], random.split(U16)
    if op["to"] == "e2m1x4":
        parts = random.split(U8)
        shares = [join(*parts[0::2]), join(*parts[1::2])]
    bits = [each for share in shares for each in (share, share.to(U32).apply(BITREVERSE) >> 16)]
    codes = [_narrowed(op, value, each) for value, each in zip(values, bits, strict=True)]
    if op["to"] == "e2m1x4":
        codes = [codes[0] | codes[1] << 4, codes[2] | codes[3] << 4]
    op.write(d, join(*codes), wider=True)
