"""mov, and the conversions between generic addresses and those of a state space."""

from __future__ import annotations

from vgpu.ir.demands import Category
from vgpu.ir.spaces import CLUSTER_SHIFT, WINDOWS, Space
from vgpu.ir.specials import Special
from vgpu.ir.values import PRED, U64, Type, Value, join
from vgpu.ptx.frames import Symbol
from vgpu.ptx.operands import SPACES, Instruction
from vgpu.ptx.patterns import BITS, INTEGERS, formula
from vgpu.ptx.syntax import Name, Operand
from vgpu.ptx.tokens import Malformed

_ADDRESSABLE = "global const local shared shared::cta shared::cluster param param::entry"


@formula("mov.type", "raw, raw", Category.MOVE, type=f"pred {BITS} b128 {INTEGERS} f32 f64")
def move(op: Instruction, d: Operand, a: Operand) -> None:
    """Also packs `{a, b}` into one register, and unpacks one."""
    type, sources, destinations = op.type(), op.elements(a), op.elements(d)
    if len(sources) == len(destinations) == 1:
        op.write(destinations[0], op.read(sources[0], type))
        return
    if any(len(side) not in (1, 2, 4) or not 8 <= type.bits // len(side) <= 64 for side in (sources, destinations)):
        raise Malformed(f"cannot make {len(destinations)} values of {len(sources)}")
    values = [op.read(source, Type("u", type.bits // len(sources))) for source in sources]
    if len(values) > len(destinations):
        step = len(values) // len(destinations)
        values = [join(*values[start : start + step]) for start in range(0, len(values), step)]
    else:
        values = [part for value in values for part in value.split(Type("u", type.bits // len(destinations)))]
    for destination, value in zip(destinations, values, strict=True):
        op.write(destination, value)


@formula("mov.vector.type", "raw, raw", Category.MOVE, vector="v2 v4", type=f"{BITS} {INTEGERS} f32 f64")
def move_vector(op: Instruction, d: Operand, a: Operand) -> None:
    count = int(op["vector"][1])
    if isinstance(a, Name) and op.binding(a) is None:  # %tid and its kind, whose fourth element is 0
        fields: list[Operand] = [*(a._replace(selector=axis) for axis in "xyz"), 0]
        op.write_vector(d, [op.read(field, op.type()) for field in fields[:count]])
    else:
        op.write_vector(d, op.read_vector(a, op.type(), count))


@formula("cvta.space.u64", "u64 = raw", Category.MOVE, space=_ADDRESSABLE)
def to_generic(op: Instruction, a: Operand) -> Value:
    found = op.binding(a)
    space = found.space if isinstance(found, Symbol) else SPACES[op["space"]]
    return op.builder.to_generic(space, op.read(a, U64))


@formula("cvta.to.space.u64", "u64 = u64", Category.MOVE, space=_ADDRESSABLE)
def from_generic(op: Instruction, a: Value) -> Value:
    return op.builder.from_generic(SPACES[op["space"]], a)


@formula("istypep.kind", "pred = u64", kind="texref samplerref surfref")
def is_opaque_variable(op: Instruction, address: Value) -> Value:
    """A card says no for every handle of a texture or surface object, and vgpu has no other kind."""
    return op.builder.constant(0, PRED)


@formula("isspacep.space", "pred = u64", space=_ADDRESSABLE)
def is_in_space(op: Instruction, address: Value) -> Value:
    builder, space = op.builder, SPACES[op["space"]]
    if space in (Space.GLOBAL, Space.CONSTANT):
        in_constant = builder.constant(0, PRED)
        for variable in op.frame.lowering.program.constants:
            in_constant |= address - builder.symbol(variable.name) < variable.declaration.size
        if space is Space.CONSTANT:
            return in_constant
        return builder.is_in(space, address) & ~in_constant | builder.is_in(Space.PARAMETER, address)
    inside = builder.is_in(space, address)
    if op["space"] in ("shared", "shared::cta") and op.target.capability >= 90:
        owner = (address - WINDOWS[space]) >> CLUSTER_SHIFT
        inside &= owner.eq(0) | owner.eq(builder.special(Special.CLUSTER_RANK).to(U64) + 1)
    return inside
