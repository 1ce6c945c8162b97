"""suld, sust and sured."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.ir.attributes import Access, Atomic, CacheHint, MemoryOrder
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category
from vgpu.ir.spaces import Space
from vgpu.ir.values import U32, U64, Type, Value, select
from vgpu.native.functions import NativeFunction
from vgpu.ptx.instructions.memory import element_count
from vgpu.ptx.instructions.textures import check_handle, object_and_place
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction
from vgpu.ptx.syntax import Operand
from vgpu.runtime.units import surfaces

_COMMON = {"geometry": "1d 2d 3d a1d a2d", "bounds": "trap clamp zero"}
_ELEMENTS = {"vector": "v2 v4", "type": "b8 b16 b32 b64"}
_LAST_LAYER = (1 << 31) - 1


class _Element(NamedTuple):
    handle: Value
    address: Value
    inside: Value
    texel_bytes: Value
    signed: Value


def _find(op: Instruction, operand: Operand, size: int) -> _Element:
    handle, coordinates, layer = object_and_place(op, operand)
    layer = layer.min(_LAST_LAYER)  # it has no sign, so -1 clamps to the last
    y = coordinates[1] if len(coordinates) > 1 else layer.like(0)
    z = coordinates[2] if len(coordinates) > 2 else layer
    place = [coordinates[0], y, z]
    function = NativeFunction.of(surfaces.find_elements, bounds=op["bounds"] or "trap")
    address, texel_bytes, signed, refusal = op.builder.native(
        function, handle, place, size, int(op["unit"] == "p"), Results(U64), Results(U32, 2)
    )
    check_handle(op, refusal, "surface")
    return _Element(handle, address, address.ne(0), texel_bytes, signed.ne(0))


def _access(op: Instruction) -> Access:
    return Access(Space.GLOBAL, op.type().bits, element_count(op), hint=CacheHint(op["cache"]))


@instruction(
    "suld.b.geometry{.cache}{.vector}.type{.bounds}",
    "raw, raw",
    Category.TEXTURE,
    cache="ca cg cs cv",
    **_ELEMENTS,
    **_COMMON,
)
def load(op: Instruction, d: Operand, source: Operand) -> None:
    element = _find(op, source, _access(op).size)
    values = op.builder.load(_access(op), element.address, element.inside)
    op.write_vector(d, [select(element.inside, value, 0) for value in values], wider=True)


@instruction(
    "sust.b.geometry{.cache}{.vector}.type{.bounds}",
    "raw, raw",
    Category.TEXTURE,
    cache="wb cg cs wt",
    **_ELEMENTS,
    **_COMMON,
)
def store(op: Instruction, target: Operand, c: Operand) -> None:
    element = _find(op, target, _access(op).size)
    values = op.read_vector(c, op.type(), element_count(op), wider=True)
    op.builder.store(_access(op), element.address, values, element.inside)


@instruction(
    "sust.unit.geometry{.vector}.type{.bounds}",
    "raw, raw",
    Category.TEXTURE,
    unit="p",
    vector="v2 v4",
    type="b32",
    **_COMMON,
)
def store_formatted(op: Instruction, target: Operand, c: Operand) -> None:
    builder, element = op.builder, _find(op, target, 0)
    channels = (op.read_vector(c, U32, element_count(op)) + [builder.constant(0, U32)] * 3)[:4]
    words = builder.native(NativeFunction.of(surfaces.pack_texels), element.handle, channels, Results(U32, 4))
    for bits, count in ((8, 1), (16, 1), (32, 1), (32, 2), (32, 4)):
        access, values = Access(Space.GLOBAL, bits, count), [word.to(Type("u", bits)) for word in words[:count]]
        builder.store(access, element.address, values, element.inside & element.texel_bytes.eq(access.size))


@instruction(
    "sured.unit.operation.geometry.type{.bounds}",
    "raw, type",
    Category.TEXTURE,
    unit="b p",
    operation="add min max and or",
    type="u32 s32 b32 u64 s64 b64",
    **_COMMON,
)
def reduce(op: Instruction, target: Operand, value: Value) -> None:
    """With .p, the surface's format says whether min and max see a sign."""
    element, operation = _find(op, target, value.bits // 8), op["operation"]
    choices = [(operation, element.inside)]
    if operation in ("min", "max"):
        signed = element.signed if op["unit"] == "p" else element.signed.like(value.type.signed)
        choices = [("s" + operation, element.inside & signed), ("u" + operation, element.inside & ~signed)]
    for name, guard in choices:
        op.builder.atomic(
            Access(Space.GLOBAL, value.bits, order=MemoryOrder.RELAXED, operation=Atomic(name)),
            element.address,
            [value],
            guard,
        )
