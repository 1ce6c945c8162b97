"""wgmma. Each warp works out its own 16 rows when it issues the instruction."""

from __future__ import annotations

from vgpu.ir.asynchrony import Commit, CopyQueue, Touched, Wait
from vgpu.ir.attributes import BarrierKind
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category, Demand
from vgpu.ir.specials import Special
from vgpu.ir.values import PRED, S32, U32, U64, Value
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions.async_copies import note_touched
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.products import (
    BITS,
    arithmetic,
    pack_sums,
    paired,
    product_demand,
    row_metadata,
    shape_of,
    unpack_sums,
)
from vgpu.ptx.instructions.targets import require_target
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import Handler, instruction
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import warpgroups

_FIRST_BARRIER, _GROUP_THREADS = 16, 128
# The inputs, the sums, and the depth of a dense product
_FAMILIES = (
    ("f16", "f16 f32", 16), ("bf16", "f32", 16), ("tf32", "f32", 8), ("e4m3 e5m2", "f16 f32", 32),
    ("u8 s8", "s32", 32),
)  # fmt: skip
_OPERANDS = "raw, raw, u64, raw" + ", raw?" * 6


def _shapes(depth: int) -> str:
    return " ".join(f"m64n{n}k{depth}" for n in range(8, warpgroups.WIDEST + 1, 8))


def _demand(modifiers: dict[str, str]) -> Demand:
    return product_demand(modifiers, warps=4)


def _families(handler: Handler) -> Handler:
    for inputs, sums, depth in _FAMILIES:
        rest = ".sync.aligned.shape" + "{.satfinite}" * (sums == "s32") + ".d.a.b"
        for sparse, shapes in (("", _shapes(depth)), (".sp", _shapes(2 * depth))):
            instruction(f"wgmma.mma_async{sparse}{rest}", _OPERANDS, _demand, shape=shapes, d=sums, a=inputs, b=inputs)(
                handler
            )
    return handler


def _flags(op: Instruction, in_memory: bool, scale: Operand, immediates: list[Operand]) -> Value:
    """After the scale of the sums come the signs of both inputs, then whether each one in memory is transposed."""
    numbers = [op.constant(op.read(each, S32)) for each in immediates]
    flips = []
    if BITS[op["a"]] == 16:
        flips = [warpgroups.FLIPS_LEFT, warpgroups.FLIPS_RIGHT] if in_memory else [warpgroups.FLIPS_RIGHT]
    if len(numbers) != (0 if op["d"] == "s32" else 2) + len(flips):
        raise Malformed("wrong number of scales and transpositions")
    flags = sum(flag for flag, number in zip(flips, numbers[2:], strict=True) if number)
    if numbers and numbers[0] != numbers[1]:
        flags |= warpgroups.NEGATES
    if in_memory:
        flags |= warpgroups.LEFT_IN_MEMORY
    return op.read(scale, PRED).to(U32) * warpgroups.ACCUMULATES | flags


@_families
@instruction(
    "wgmma.mma_async.sync.aligned.shape.d.a.b.operation.popc",
    _OPERANDS, _demand,
    shape=_shapes(256), d="s32", a="b1", b="b1", operation="and",
)  # fmt: skip
def multiply(op: Instruction, d: Operand, a: Operand, b: Value, *more: Operand | None) -> None:
    require_target(op, ("90a",))
    converge(op)
    _, n, k = shape_of(op)
    rest, unused = [each for each in more if each is not None], [op.builder.constant(0, U32)]
    metadata = unused
    if op["sp"]:
        if len(rest) < 3:
            raise Malformed("a sparse product needs metadata and a selector")
        metadata = row_metadata(op, op.read(rest[0], U32), op.constant(op.read(rest[1], U32)), op["a"], k)
        rest = rest[2:]
    in_memory = len(op.elements(a)) == 1
    left, descriptor = (unused, op.read(a, U64)) if in_memory else (op.read_vector(a, U32, 4), b)
    sums = unpack_sums(op.read_vector(d, U32, n * BITS[op["d"]] // 64), op["d"])
    constants = arithmetic(op, op["a"], op["b"], op["d"], k, bool(op["sp"]))
    function = NativeFunction.of(warpgroups.multiply_from_memory, **constants)
    rows = left, metadata, paired(sums), Results(U32, len(sums))
    sums = op.builder.native(function, *rows, descriptor, b, n // 8, _flags(op, in_memory, rest[0], rest[1:]))
    note_touched(op, Touched(CopyQueue.MATRIX))
    op.write_vector(d, pack_sums(paired(sums), op["d"]))


@instruction("wgmma.fence.sync.aligned", "", Category.FENCE)
def fence(op: Instruction) -> None:
    converge(op)


@instruction("wgmma.commit_group.sync.aligned", "", Category.FENCE)
def commit(op: Instruction) -> None:
    op.builder.note(Commit(CopyQueue.MATRIX))


@instruction("wgmma.wait_group.sync.aligned", "u32", Category.FENCE)
def wait(op: Instruction, pending: Value) -> None:
    """A product is the whole group's: programs let one thread hand its operands back, once that thread has waited."""
    builder = op.builder
    builder.note(Wait(CopyQueue.MATRIX, op.constant(pending)))
    builder.barrier(BarrierKind.SYNC, builder.special(Special.WARP_INDEX) / 4 + _FIRST_BARRIER, _GROUP_THREADS)
