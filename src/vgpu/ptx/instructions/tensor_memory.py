"""tcgen05, but for its products: allocating tensor memory, moving data in and out of it, and waiting."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from vgpu.ir.asynchrony import BarrierEvent, BarrierStep, Commit, CopyQueue, TensorUse, Touched, Wait
from vgpu.ir.attributes import Access, MemoryOrder, MemoryScope
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category
from vgpu.ir.nodes import Block
from vgpu.ir.ops import CLZ
from vgpu.ir.spaces import Space
from vgpu.ir.values import F32, U16, U32, Value, select
from vgpu.native.functions import NativeFunction
from vgpu.ptx.frames import Register
from vgpu.ptx.instructions.async_copies import issue
from vgpu.ptx.instructions.clusters import map_address
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.floats import FLOAT_NAN
from vgpu.ptx.instructions.mbarriers import arrive_once, shared_address
from vgpu.ptx.instructions.refusals import refuse
from vgpu.ptx.instructions.targets import WITH_TENSOR_MEMORY, require_target
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import Handler, instruction
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.tensor_memory import columns, copies, hazards, registers
from vgpu.runtime.tensor_memory.state import TensorMemory
from vgpu.runtime.units.journal import Refusal

GROUPS = "cta_group::1 cta_group::2"
_MOST_REGISTERS = 128
_MOVES = {"shape": "32x32b 16x64b 16x128b 16x256b", "number": " ".join(f"x{1 << power}" for power in range(8))}
_SPLIT_MOVES = _MOVES | {"shape": "16x32bx2"}
_PACKED_BITS = {"": 8, "b6x16_p32": 6, "b4x16_p64": 4}


def begin(op: Instruction) -> int:
    """What every tcgen05 instruction does first. Gives the number of blocks that it works on."""
    require_target(op, WITH_TENSOR_MEMORY)
    op.frame.lowering.kernel.tensor_bytes = TensorMemory.sizeof()
    return 2 if op["group"] == "cta_group::2" else 1


def tensor_address(op: Instruction, operand: Operand) -> Value:
    return op.address(operand, Space.SHARED)  # it too has 32 bits


def _call_together(
    op: Instruction,
    function: NativeFunction,
    args: Sequence[Value | int | Sequence[Value] | Results],
    refusals: Sequence[Refusal],
) -> list[Value]:
    converge(op)
    *results, refusal = op.builder.native(function, *args)
    refuse(op, refusal, refusals)
    return results


@instruction(
    "tcgen05.alloc.group.sync.aligned{.space}.b32", "raw, u32", Category.SHARED_UNIT, group=GROUPS, space="shared::cta"
)
def allocate(op: Instruction, result: Operand, count: Value) -> None:
    refusals = Refusal.NO_PEER, Refusal.COLUMN_COUNT, Refusal.RELINQUISHED, Refusal.NO_COLUMNS
    address = _call_together(op, NativeFunction.of(columns.allocate), (count, begin(op), Results(U32)), refusals)
    op.builder.store(Access(Space.SHARED, 32), shared_address(op, result), address, op.builder.lane().eq(0))
    converge(op)


@instruction("tcgen05.dealloc.group.sync.aligned.b32", "u32, u32", Category.SHARED_UNIT, group=GROUPS)
def free(op: Instruction, address: Value, count: Value) -> None:
    begin(op)
    _call_together(op, NativeFunction.of(columns.free), (address, count), (Refusal.COLUMN_COUNT, Refusal.NOT_ALLOCATED))
    op.builder.note(TensorUse(None))


@instruction("tcgen05.relinquish_alloc_permit.group.sync.aligned", "", Category.SHARED_UNIT, group=GROUPS)
def relinquish(op: Instruction) -> None:
    begin(op)
    op.builder.native(NativeFunction.of(columns.relinquish))


def _move(op: Instruction, place: Operand, split: Value | None, stored: Operand | None = None) -> list[Value]:
    begin(op)
    shape, repeated = registers.SHAPES[op["shape"]]
    count = repeated * int(op["number"][1:])
    if count > _MOST_REGISTERS:
        raise Malformed(f"a thread can move at most {_MOST_REGISTERS} registers")
    function = NativeFunction.of(registers.move, shape=shape, packs=bool(op["packing"]), stores=stored is not None)
    rows = Results(U32, count) if stored is None else op.read_vector(stored, U32, count)
    args = tensor_address(op, place), 0 if split is None else op.constant(split), count, rows
    loaded = _call_together(op, function, args, [Refusal.OTHER_LANES])
    op.builder.note(TensorUse(CopyQueue.TENSOR_LOADS if stored is None else CopyQueue.TENSOR_STORES))
    return loaded


_LOAD = "tcgen05.ld.sync.aligned.shape.number{.packing}.b32"
_STORE = "tcgen05.st.sync.aligned.shape.number{.packing}.b32"


@instruction(_LOAD, "raw, raw", Category.SHARED_UNIT, packing="pack::16b", **_MOVES)
@instruction(_LOAD, "raw, raw, u32", Category.SHARED_UNIT, packing="pack::16b", **_SPLIT_MOVES)
def load(op: Instruction, d: Operand, source: Operand, split: Value | None = None) -> None:
    op.write_vector(d, _move(op, source, split))


def _reducing_loads(handler: Handler) -> Handler:
    for shapes, operands in ((_MOVES | {"shape": "32x32b"}, "raw, raw, raw"), (_SPLIT_MOVES, "raw, raw, raw, u32")):
        for rest, types in (("{.abs}{.NaN}.type", "f32"), (".type", "u32 s32")):
            syntax = f"tcgen05.ld.red.sync.aligned.shape.number.operation{rest}"
            instruction(syntax, operands, Category.SHARED_UNIT, operation="min max", type=types, **shapes)(handler)
    return handler


@_reducing_loads
def load_and_reduce(op: Instruction, d: Operand, extreme: Operand, source: Operand, split: Value | None = None) -> None:
    require_target(op, ("101a", "101f", "103a", "103f", "110a", "110f"))
    words = _move(op, source, split)
    op.write_vector(d, words)
    values = [abs(word.view(F32)) if op["abs"] else word.view(op.type()) for word in words]
    result = functools.reduce(Value.min if op["operation"] == "min" else Value.max, values)
    if op["NaN"]:
        result = select(functools.reduce(Value.__or__, map(Value.is_nan, values)), float("nan"), result)
    op.write(extreme, result.canonical(FLOAT_NAN) if result.type.floating else result)


@instruction(_STORE, "raw, raw", Category.SHARED_UNIT, packing="unpack::16b", **_MOVES)
def store(op: Instruction, target: Operand, values: Operand) -> None:
    _move(op, target, None, values)


@instruction(_STORE, "raw, u32, raw", Category.SHARED_UNIT, packing="unpack::16b", **_SPLIT_MOVES)
def store_split(op: Instruction, target: Operand, split: Value, values: Operand) -> None:
    _move(op, target, split, values)


@instruction("tcgen05.kind.sync.aligned", "", Category.FENCE, kind="wait::ld wait::st")
def wait(op: Instruction) -> None:
    begin(op)
    converge(op)
    queue = CopyQueue.TENSOR_LOADS if op["kind"] == "wait::ld" else CopyQueue.TENSOR_STORES
    op.builder.note(Commit(queue))
    op.builder.note(Wait(queue, 0))


@instruction("tcgen05.kind", "", Category.FENCE, kind="fence::before_thread_sync fence::after_thread_sync")
def fence(op: Instruction) -> None:
    begin(op)
    op.builder.native(NativeFunction.of(hazards.fence), int("after" in op["kind"]))


_COPY = {"group": GROUPS, "packed": "b6x16_p32 b4x16_p64"}


@instruction(
    "tcgen05.cp.group.shape{.b8x16}{.packed}", "raw, u64", Category.MEMORY, shape="128x256b 128x128b 4x256b", **_COPY
)
@instruction("tcgen05.cp.group.shape.warpx4{.b8x16}{.packed}", "raw, u64", Category.MEMORY, shape="32x128b", **_COPY)
@instruction(
    "tcgen05.cp.group.shape.quarters{.b8x16}{.packed}",
    "raw, u64", Category.MEMORY,
    shape="64x128b", quarters="warpx2::02_13 warpx2::01_23", **_COPY,
)  # fmt: skip
def copy(op: Instruction, target: Operand, descriptor: Value) -> None:
    rows, bits = map(int, op["shape"].removesuffix("b").split("x"))
    layout = rows, bits // 128, int(op["quarters"] == "warpx2::01_23"), _PACKED_BITS[op["packed"]]
    args = tensor_address(op, target), descriptor, begin(op), *layout
    refusals = Refusal.NO_PEER, Refusal.FIRST_LANE, Refusal.MATRIX_DESCRIPTOR
    issue(op, NativeFunction.of(copies.copy), args, Touched(CopyQueue.TENSOR), refusals)


@instruction("tcgen05.shift.group.down", "raw", Category.SHARED_UNIT, group=GROUPS)
def shift(op: Instruction, place: Operand) -> None:
    args, refusals = (tensor_address(op, place), begin(op)), (Refusal.NO_PEER, Refusal.SHIFTED_LANE)
    issue(op, NativeFunction.of(copies.shift), args, Touched(CopyQueue.TENSOR), refusals)


def _arrive(op: Instruction, address: Value) -> None:
    event = BarrierEvent(BarrierStep.PRODUCTS, MemoryOrder.RELEASE, MemoryScope.CLUSTER)
    op.builder.note(event, address, arrive_once(op, address))


_COMMIT = {"group": GROUPS, "space": "shared::cluster"}


@instruction("tcgen05.commit.group.mbarrier::arrive::one{.space}.b64", "raw", Category.SHARED_UNIT, **_COMMIT)
def commit(op: Instruction, barrier: Operand) -> None:
    begin(op)
    _arrive(op, shared_address(op, barrier))


@instruction(
    "tcgen05.commit.group.mbarrier::arrive::one{.space}.multicast::cluster.b64",
    "raw, raw", Category.SHARED_UNIT, **_COMMIT,
)  # fmt: skip
def commit_to_several(op: Instruction, barrier: Operand, ranks: Operand) -> None:
    begin(op)
    builder, address, left = op.builder, shared_address(op, barrier), Register(32)
    op.write(left, op.read(ranks, U16, wider=True).to(U32))
    test, body, done = Block(), Block(), Block()
    builder.jump(test)
    builder.enter(test)
    mask = op.read(left, U32)
    builder.branch(mask.ne(0), body, done)
    builder.enter(body)
    rank = 31 - mask.apply(CLZ)
    _arrive(op, map_address(op, address, rank))
    op.write(left, mask ^ mask.like(1) << rank)
    builder.jump(test)
    builder.enter(done)
