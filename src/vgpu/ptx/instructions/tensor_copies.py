"""Copies and reductions through a tensor map, and changes to one."""

from __future__ import annotations

from vgpu.ir.asynchrony import CopyQueue, Touched
from vgpu.ir.attributes import Access, MemoryOrder, Proxy
from vgpu.ir.demands import Category
from vgpu.ir.spaces import Space
from vgpu.ir.values import U16, U32, Type, Value
from vgpu.native.functions import NativeFunction
from vgpu.native.types import Pointer, field_bytes
from vgpu.ptx.instructions.async_copies import REDUCTIONS, SIGNALLED, issue, multicast_ranks
from vgpu.ptx.instructions.convergence import converge
from vgpu.ptx.instructions.memory import SCOPES
from vgpu.ptx.operands import SPACES, Instruction
from vgpu.ptx.patterns import formula, instruction
from vgpu.ptx.syntax import Address, Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import tensor_copies
from vgpu.runtime.units.journal import Refusal
from vgpu.runtime.units.tensor_copies import PICKED_ROWS, Mode
from vgpu.runtime.units.tensor_map import MAP_BYTES, TensorMap

_RANKS = "1d 2d 3d 4d 5d"
_REFUSALS = [code for code in Refusal if Refusal.SIZE < code < Refusal.NO_PEER]
_FIELDS = {
    "global_address": "base", "rank": "last_axis", "box_dim": "box", "global_dim": "last", "global_stride": "strides",
    "element_stride": "steps", "elemtype": "element", "interleave_layout": "interleave", "swizzle_mode": "swizzle",
    "fill_mode": "fills_nan", "swizzle_atomicity": "atom",
}  # fmt: skip


def _box(op: Instruction, tensor: Operand, offsets: Operand | None = None) -> tuple[Value, list[Value], int, int]:
    """The arguments from the map's address to the mode."""
    if not isinstance(tensor, Address) or len(tensor.rest) != 1:
        raise Malformed("expected a tensor map and coordinates in brackets")
    rank, zero = int(op["rank"][0]), op.builder.constant(0, U32)
    address = op.address(tensor, Space.GENERIC)
    if op["mode"].startswith("tile::"):
        if rank != 2:
            raise Malformed("a gather or a scatter takes a tensor of two dimensions")
        return address, op.read_vector(tensor.rest[0], U32, 1 + PICKED_ROWS), rank, Mode.PICKED
    shifts = [zero] * rank
    if offsets is not None:
        shifts[1:-1] = [offset.to(U32) for offset in op.read_vector(offsets, U16, rank - 2)]
    rows = op.read_vector(tensor.rest[0], U32, rank) + shifts
    return address, rows, rank, Mode.IM2COL if op["mode"].startswith("im2col") else Mode.TILE


@instruction(
    "cp.async.bulk.tensor.rank.space.global{.mode}.signal{.multicast::cluster}{.group}{.L2::cache_hint}",
    "raw, raw, raw, raw?, raw?, raw?",
    Category.MEMORY,
    rank=_RANKS,
    space="shared::cta shared::cluster",
    mode="tile im2col tile::gather4",
    signal=SIGNALLED,
    group="cta_group::1 cta_group::2",
)
def tensor_load(op: Instruction, to: Operand, tensor: Operand, barrier: Operand, *more: Operand | None) -> None:
    offsets, ranks = more[:2] if op["mode"] == "im2col" else (None, more[0])
    target, counter = op.address(to, Space.SHARED), op.address(barrier, Space.SHARED)
    args = (target, *_box(op, tensor, offsets), counter, multicast_ranks(op, ranks), int(op["group"] == "cta_group::2"))
    issue(op, NativeFunction.of(tensor_copies.load), args, Touched(None), _REFUSALS)


@instruction(
    "cp.async.bulk.tensor.rank.global.shared::cta{.mode}.bulk_group{.L2::cache_hint}",
    "raw, raw, b64?",
    Category.MEMORY,
    rank=_RANKS,
    mode="tile im2col_no_offs tile::scatter4",
)
@instruction(
    "cp.reduce.async.bulk.tensor.rank.global.shared::cta.operation{.mode}.bulk_group{.L2::cache_hint}",
    "raw, raw, b64?",
    Category.MEMORY,
    rank=_RANKS,
    operation=REDUCTIONS,
    mode="tile im2col_no_offs",
)
def tensor_store(op: Instruction, tensor: Operand, origin: Operand, cache_policy: Value | None) -> None:
    operation = op["operation"] or "copy"
    function = NativeFunction.of(tensor_copies.store, orders=operation != "copy", operation=operation)
    issue(op, function, (op.address(origin, Space.SHARED), *_box(op, tensor)), Touched(CopyQueue.BULK), _REFUSALS)


@formula(
    "cp.async.bulk.prefetch.tensor.rank.L2.global{.mode}{.L2::cache_hint}",
    "raw, raw?, raw?",
    Category.MEMORY,
    rank=_RANKS,
    mode="tile im2col tile::gather4",
)
def tensor_prefetch(op: Instruction, tensor: Operand, *more: Operand | None) -> None:
    """Only advises a cache."""
    _box(op, tensor)


@instruction(
    "tensormap.replace.tile.field{.space}.b1024.type",
    "raw, type, type?",
    Category.MEMORY,
    field=" ".join(_FIELDS),
    space="global shared::cta",
    type="b32 b64",
)
def replace_field(op: Instruction, map: Operand, first: Value, second: Value | None) -> None:
    offset, kind = TensorMap.field(_FIELDS[op["field"]])
    if isinstance(kind, Pointer) != (second is not None):
        raise Malformed(f"wrong number of operands for .{op['field']}")
    value = first if second is None else second
    if isinstance(kind, Pointer):
        if op.constant(first) >= kind.length:
            if op["field"] == "global_stride" and op.constant(first) == kind.length:
                return  # the language allows a stride for a sixth dimension
            raise Malformed("a tensor has at most five dimensions")
        kind = kind.element
        offset += op.constant(first) * field_bytes(kind)
    access = Access(SPACES[op["space"]], 8 * field_bytes(kind))
    stored = value - 1 if op["field"] == "global_dim" else value
    op.builder.store(access, op.address(map, access.space) + offset, [stored.to(Type("u", access.bits))])


@instruction(
    "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.scope.sync.aligned",
    "raw, raw, u32",
    Category.MEMORY,
    scope=" ".join(SCOPES),
)
def publish(op: Instruction, to: Operand, origin: Operand, size: Value) -> None:
    if op.constant(size) != MAP_BYTES:
        raise Malformed(f"a tensor map has {MAP_BYTES} bytes")
    converge(op)
    builder = op.builder
    offset = builder.lane() * 4
    word = builder.load(Access(Space.SHARED, 32), op.address(origin, Space.SHARED) + offset)
    target = op.address(to, Space.GLOBAL)
    builder.store(Access(Space.GLOBAL, 32), target + offset.to(target.type), word)
    builder.fence(MemoryOrder.RELEASE, SCOPES[op["scope"]], Proxy.TENSORMAP)
