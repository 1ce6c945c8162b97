"""tex, tld4, txq and suq, on texture and surface objects."""

from __future__ import annotations

from vgpu.errors import Unsupported
from vgpu.ir.builder import Results
from vgpu.ir.demands import Category
from vgpu.ir.images import SURFACE, TEXTURE
from vgpu.ir.numerics.formats import HALF, narrow
from vgpu.ir.values import F32, PRED, U32, U64, Value, join
from vgpu.native.functions import NativeFunction
from vgpu.ptx.frames import Register
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import instruction
from vgpu.ptx.syntax import Address, Group, Operand
from vgpu.ptx.tokens import Malformed
from vgpu.runtime.units import textures

_GEOMETRIES = "1d 2d 3d a1d a2d cube acube"
_AXES = {"": 0, "1d": 1, "a1d": 1, "2d": 2, "a2d": 2, "3d": 3, "cube": 3, "acube": 3}  # a query has no geometry


def object_and_place(op: Instruction, operand: Operand) -> tuple[Value, list[Value], Value]:
    """From `[handle, {layer, x, y, z}]`: the handle, the coordinates that the geometry has, and the layer or 0."""
    if not isinstance(operand, Address) or operand.base is None:
        raise Malformed("expected a texture or a surface in brackets")
    if not isinstance(op.binding(operand.base), Register) or len(operand.rest) > 1:
        raise Unsupported("vgpu implements texture and surface objects, not references or separate samplers")
    given = [each for vector in operand.rest for each in op.read_vector(vector, U32)]
    layer = given.pop(0) if op["geometry"].startswith("a") and given else op.builder.constant(0, U32)
    axes = _AXES[op["geometry"]]
    if len(given) < axes:
        raise Malformed(f"expected {axes} coordinates")
    return op.read(operand.base, U64), given[:axes], layer


def check_handle(op: Instruction, refusal: Value, noun: str) -> None:
    message = f"{op.mnemonic} was given a {noun} object that was never created, or has been destroyed"
    op.builder.trap(message, refusal.eq(textures.BAD_HANDLE), illegal=True)


def _three(op: Instruction, vector: Operand) -> list[Value]:
    return (op.read_vector(vector, U32) + [op.builder.constant(0, U32)] * 2)[:3]


@instruction(
    "tex{.mipmap}.geometry.vector.result.coordinate",
    "raw, raw, raw?, raw?, raw?, raw?",
    Category.TEXTURE,
    mipmap="base level grad",
    geometry=_GEOMETRIES,
    vector="v4 v2",
    result="u32 s32 f32 f16 f16x2",
    coordinate="f32 s32",
)
@instruction(
    "tld4.component.geometry.v4.result.coordinate",
    "raw, raw, raw?, raw?",
    Category.TEXTURE,
    component="r g b a",
    geometry="2d a2d cube acube",
    result="u32 s32 f32",
    coordinate="f32",
)
def sample(op: Instruction, d: Operand, source: Operand, *more: Operand | None) -> None:
    """A depth to compare with may come last. It changes nothing, since CUDA has no way to ask for comparisons."""
    builder, rest = op.builder, [each for each in more if each is not None]
    handle, coordinates, layer = object_and_place(op, source)
    if len(rest) < {"level": 1, "grad": 2}.get(op["mipmap"], 0):
        raise Malformed(f"an operand for .{op['mipmap']} is missing")
    detail = [layer]
    if op["mipmap"] == "level":
        level = op.read(rest.pop(0), op.type("coordinate"))
        detail = [level.to(F32)]
    elif op["mipmap"] == "grad":
        detail = _three(op, rest.pop(0)) + _three(op, rest.pop(0))
    has_offset = bool(rest) and isinstance(rest[0], Group)
    function = NativeFunction.of(
        textures.sample,
        axes=len(coordinates), layered=op["geometry"][0] == "a", cube="cube" in op["geometry"],
        whole=op["coordinate"] == "s32", mipmap=op["mipmap"] or "base", offset=has_offset,
        gather="rgba".index(op["component"]) if op["component"] else textures.NO_GATHER,
    )  # fmt: skip
    offsets = _three(op, rest[0]) if has_offset else [layer]
    *channels, refusal = builder.native(function, handle, coordinates, layer, detail, offsets, Results(U32, 4))
    check_handle(op, refusal, "texture")
    if op["mipmap"] == "grad":
        message = "vgpu does not implement anisotropic filtering; set the texture's maxAnisotropy to 0 or 1"
        builder.unsupported(message, refusal.eq(textures.ANISOTROPIC))
    if op["result"].startswith("f16"):
        channels = [narrow(channel.view(F32), HALF) for channel in channels]
    if op["result"] == "f16x2":
        channels = [join(*channels[:2]), join(*channels[2:])]
    if isinstance(d, Group) and op.keeps_pair:
        d, resident = d.items
        op.write(resident, builder.constant(1, PRED))
    op.write_vector(d, channels)


_SIZES = "width height depth"


@instruction(
    "txq.what.b32",
    "b32 = raw",
    Category.SIMPLE,
    what=f"{_SIZES} array_size num_mipmap_levels normalized_coords filter_mode",
)
@instruction("txq.level.what.b32", "b32 = raw, u32", Category.SIMPLE, what=_SIZES)
@instruction("suq.what.b32", "b32 = raw", Category.SIMPLE, what=f"{_SIZES} array_size")
def query(op: Instruction, source: Operand, level: Value | None = None) -> Value:
    handle, _, zero = object_and_place(op, source)
    kind, noun = (TEXTURE, "texture") if op.mnemonic == "txq" else (SURFACE, "surface")
    function = NativeFunction.of(textures.query, kind=kind, what=op["what"])
    answer, refusal = op.builder.native(function, handle, zero if level is None else level, Results(U32))
    check_handle(op, refusal, noun)
    return answer
