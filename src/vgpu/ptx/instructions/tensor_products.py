"""tcgen05.mma. Its shape and its types are in a descriptor, so they are known only when it runs."""

from __future__ import annotations

from vgpu.ir.asynchrony import CopyQueue, Multiplied, Touched
from vgpu.ir.demands import Category
from vgpu.ir.values import PRED, U32, U64, Value
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions.async_copies import issue
from vgpu.ptx.instructions.products import SCALE_COUNTS, arithmetic, scale_count
from vgpu.ptx.instructions.targets import require_target
from vgpu.ptx.instructions.tensor_memory import GROUPS, begin, tensor_address
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction
from vgpu.ptx.syntax import Address, Group, Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.tensor_memory import products
from vgpu.runtime.tensor_memory.descriptors import DEEPER, DEEPER_SHIFT, KINDS
from vgpu.runtime.tensor_memory.requests import Request
from vgpu.runtime.units.journal import Refusal

_PLAIN = " ".join(f"kind::{name}" for name, kind in KINDS.items() if kind.sums)
_SCALED = " ".join(f"kind::{name}" for name, kind in KINDS.items() if not kind.sums)
# A collector only lets the card keep an operand that it has read.
_USES = ("fill", "use", "lastuse", "discard")
_KEEPS_LEFT = " ".join(f"collector::a::{use}" for use in _USES)
_KEEPS_RIGHT = " ".join(f"collector::b{buffer}::{use}" for buffer in range(4) for use in _USES)
_OPERANDS = "raw, raw, u64, raw, raw" + ", raw?" * 3
_MOST_HALVINGS = 15
_REFUSALS = (
    Refusal.NO_PEER, Refusal.FIRST_LANE, Refusal.MATRIX_DESCRIPTOR, Refusal.SHAPE, Refusal.TYPES, Refusal.SPARSITY,
    Refusal.SCALES,
)  # fmt: skip


def _later_operands(op: Instruction, rest: list[Operand], blocks: int) -> tuple[dict[str, Value | int], list[Value]]:
    """Those after the right matrix, by their fields in a request; and the masks of disabled lanes."""

    def take() -> Operand:
        if not rest:
            raise Malformed("too few operands")
        return rest.pop(0)

    fields: dict[str, Value | int] = {}
    if op["sp"]:
        fields["metadata"] = tensor_address(op, take())
    fields["descriptor"], disabled = op.read(take(), U32), []
    if op["block_scale"]:
        fields["left_scales"], fields["right_scales"] = tensor_address(op, take()), tensor_address(op, take())
    elif rest and isinstance(rest[0], Group) and not op["ws"]:
        disabled = op.read_vector(take(), U32, 4 * blocks)
    fields["accumulates"] = op.read(take(), PRED)
    if rest and op["ws"]:
        fields["zeroed_columns"] = op.read(take(), U64)
    elif rest and op["kind"] in ("kind::f16", "kind::tf32"):
        fields["halvings"] = halvings = op.constant(op.read(take(), U32))
        if halvings > _MOST_HALVINGS:
            raise Malformed(f"the sums can be halved at most {_MOST_HALVINGS} times")
    if rest:
        raise Malformed("too many operands")
    return fields, disabled


@instruction(
    "tcgen05.mma{.sp}.group.kind{.ashift}{.collector}",
    _OPERANDS, Category.MATRIX, group=GROUPS, kind=_PLAIN, collector=_KEEPS_LEFT,
)  # fmt: skip
@instruction(
    "tcgen05.mma.ws{.sp}.cta_group::1.kind{.collector}", _OPERANDS, Category.MATRIX, kind=_PLAIN, collector=_KEEPS_RIGHT
)
@instruction(
    "tcgen05.mma{.sp}.group.kind.block_scale{.scales}{.collector}",
    _OPERANDS, Category.MATRIX,
    group=GROUPS, kind=_SCALED, scales=f"{SCALE_COUNTS} block16 block32", collector=_KEEPS_LEFT,
)  # fmt: skip
def multiply(op: Instruction, d: Operand, a: Operand, b: Value, *more: Operand | None) -> None:
    blocks, name, sparse = begin(op), op["kind"].removeprefix("kind::"), bool(op["sp"])
    kind, in_lanes = KINDS[name], isinstance(a, Address)
    if name == "i8":
        require_target(op, ("100a", "101a", "110a"))
    if op["ashift"] and not in_lanes:
        raise Malformed(".ashift needs the left matrix in tensor memory")
    fields, disabled = _later_operands(op, [each for each in more if each is not None], blocks)
    fields |= {
        "sums": tensor_address(op, d), "left": tensor_address(op, a) if in_lanes else op.read(a, U64), "right": b,
        "blocks": blocks, "scales": 0 if kind.sums else scale_count(op), "is_stationary": int(bool(op["ws"])),
        "has_left_in_lanes": int(in_lanes), "shifts_left": int(bool(op["ashift"])),
    }  # fmt: skip
    zero = op.builder.constant(0, U64)
    values = [fields.get(field, 0) for field in Request.__annotations__ if field != "disabled"]
    values += [*disabled, *[0] * (8 - len(disabled))]
    rows = [each.to(U64) if isinstance(each, Value) else zero.like(each) for each in values]
    depth = kind.depth << sparse
    constants = arithmetic(op, kind.inputs[-1], kind.inputs[-1], "f32", depth, sparse)
    may_be_deeper = kind.room == 4 and not sparse and op.target.capability == 103
    function = NativeFunction.of(
        products.multiply,
        kind=name, sparse=sparse, may_be_deeper=may_be_deeper, group=constants["group"], kept=constants["kept"],
    )  # fmt: skip
    issue(op, function, [rows], Touched(CopyQueue.TENSOR), _REFUSALS)
    descriptor = zero.to(U32).like(fields["descriptor"])
    multiply_adds = (descriptor >> 20 & 0x1F0) * (descriptor >> 14 & 0x1F8)
    multiply_adds *= (descriptor >> DEEPER_SHIFT) * (DEEPER - depth) + depth if may_be_deeper else depth
    op.builder.note(Multiplied(kind.room, sparse, blocks), multiply_adds)
