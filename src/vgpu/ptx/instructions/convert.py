"""cvt, between every pair of integer and floating-point formats."""

from __future__ import annotations

from vgpu.errors import Unsupported
from vgpu.ir.attributes import Rounding
from vgpu.ir.demands import Category, Demand
from vgpu.ir.numerics import formats
from vgpu.ir.numerics.floats import clamp_to_unit, flush_tiny
from vgpu.ir.numerics.formats import Format, narrow, widen
from vgpu.ir.numerics.integers import saturate, to_float
from vgpu.ir.ops import FROUND
from vgpu.ir.values import F32, U8, U16, Type, Value, join, select
from vgpu.ptx.instructions.floats import FLOAT_NAN, INFINITY, finished, flushed
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import INTEGERS, ROUNDINGS, formula
from vgpu.ptx.syntax import Operand
from vgpu.ptx.tokens import Malformed

FORMATS = {
    "f16": formats.HALF, "bf16": formats.BFLOAT, "tf32": formats.TENSOR_FLOAT, "e4m3": formats.E4M3,
    "e5m2": formats.E5M2, "e2m3": formats.E2M3, "e3m2": formats.E3M2, "e2m1": formats.E2M1,
}  # fmt: skip
_WHOLE = f"u8 s8 {INTEGERS}"
_FLOATS = "f16 bf16 f32 f64"
_TO_WHOLE = "rni rzi rmi rpi"
_SMALL_PAIRS = "e4m3x2 e5m2x2 e2m3x2 e3m2x2 e2m1x2"
_ALL_PAIRS = f"f16x2 bf16x2 {_SMALL_PAIRS}"


def format_of(type_name: str) -> Format:
    return FORMATS[type_name.removesuffix("x2")]


def _source(op: Instruction, operand: Operand) -> Value:
    """A floating-point source, as a float or a double."""
    value = op.read(operand, op.type("source"), wider=True)
    if op["source"] in FORMATS:
        return widen(value, FORMATS[op["source"]])
    return value if op["to"] == "f16" else flushed(op, value)


def _stored(op: Instruction, value: Value, rounding: Rounding) -> Value:
    """A float or a double in the destination's format."""
    if op["to"] not in FORMATS:
        return finished(op, value.to(op.type("to"), rounding))
    return narrow(clamp_to_unit(value) if op["sat"] else value, FORMATS[op["to"]], rounding)


def _demand(modifiers: dict[str, str]) -> Demand:
    """The ordinary units convert halves, and round a 32-bit integer to the nearest float. The rest is slower."""
    words = set(modifiers.values())
    of_halves = words & {"f16", "bf16", "f16x2", "bf16x2"}
    of_a_word = {"rn", "f32"} <= words and words & {"u32", "s32"}
    return Demand(Category.CONVERT if of_halves or of_a_word else Category.SPECIAL_CONVERT)


@formula("cvt{.sat}.to.source", "raw, raw", Category.RESIZE, to=_WHOLE, source=_WHOLE)
def integer_to_integer(op: Instruction, d: Operand, a: Operand) -> None:
    value = op.read(a, op.type("source"), wider=True)
    op.write(d, saturate(value, op.type("to")) if op["sat"] else value.to(op.type("to")), wider=True)


@formula("cvt.rounding{.ftz}{.sat}.to.source", "raw, raw", _demand, rounding=_TO_WHOLE, to=_WHOLE, source=_FLOATS)
def float_to_integer(op: Instruction, d: Operand, a: Operand) -> None:
    value, to = _source(op, a), op.type("to")
    whole = value if op["rounding"] == "rzi" else value.apply(FROUND, attr=op.rounding)
    result = saturate(whole.to(Type(to.kind, max(to.bits, 32))), to)
    if 64 in (to.bits, value.bits):
        result = select(value.is_nan(), 1 << to.bits - 1, result)
    op.write(d, result, wider=True)


@formula("cvt.rounding{.ftz}{.sat}.to.source", "raw, raw", _demand, rounding=ROUNDINGS, to=_FLOATS, source=_WHOLE)
def integer_to_float(op: Instruction, d: Operand, a: Operand) -> None:
    value, rounding = op.read(a, op.type("source"), wider=True), op.rounding
    if op["to"] in FORMATS:
        result = _stored(op, to_float(value, F32, None), rounding)
    else:
        result = to_float(value, op.type("to"), rounding)
        result = clamp_to_unit(result) if op["sat"] else result
    op.write(d, result, wider=True)


@formula(
    "cvt{.rounding}{.ftz}{.sat}.to.source",
    "raw, raw",
    _demand,
    rounding=f"{ROUNDINGS} {_TO_WHOLE}",
    to=_FLOATS,
    source=_FLOATS,
)
def float_to_float(op: Instruction, d: Operand, a: Operand) -> None:
    value, rounding = _source(op, a), op.rounding
    if op["rounding"].endswith("i"):
        value, rounding = value.apply(FROUND, attr=rounding), Rounding.NEAREST
    op.write(d, _between_floats(op, value, rounding), wider=True)


def _between_floats(op: Instruction, value: Value, rounding: Rounding) -> Value:
    """What becomes of a NaN depends on which of the card's units converts."""
    to, source = op["to"], op["source"]
    if op["sat"]:
        return _stored(op, value, rounding)
    if source == "f64" and to in FORMATS:
        return select(value.is_nan(), formats.narrow_nan(value, FORMATS[to]), _stored(op, value, rounding))
    if source == "f64" and to == "f32":
        result = value.to(F32, rounding)
        return flush_tiny(result, (value * 2).to(F32, rounding)) if op["ftz"] else result
    if to == "f32" and source in ("f32", "bf16") and not op["ftz"] and not op["rounding"].endswith("i"):
        return value
    return _stored(op, value.canonical(FLOAT_NAN) if op["ftz"] and to == "f64" else value, rounding)


def rectified(op: Instruction, value: Value) -> Value:
    return select(value <= 0, 0.0, value) if op["relu"] else value


@formula("cvt.rounding.relu{.satfinite}.to.f32", "to = f32", _demand, rounding="rn rz", to="f16 bf16")
@formula("cvt.rounding.satfinite.to.f32", "to = f32", _demand, rounding="rn rz", to="f16 bf16")
def narrowed(op: Instruction, a: Value) -> Value:
    return narrow(rectified(op, a), format_of(op["to"]), op.rounding, finite=bool(op["satfinite"]))


@formula("cvt.rna{.satfinite}.tf32.f32", "b32 = f32", _demand)
def to_tensor_float_away(op: Instruction, a: Value) -> Value:
    """The card does this on the bits, so a NaN is only cut short."""
    last_place = 1 << 13
    rounded = select(abs(a) < INFINITY, a.unsigned + last_place // 2, a) & -last_place
    return select(abs(rounded.view(F32)) < INFINITY, rounded, rounded - last_place) if op["satfinite"] else rounded


@formula("cvt.rounding{.relu}{.satfinite}.to.f32", "to = f32", _demand, rounding="rn rz", to="tf32")
def to_tensor_float(op: Instruction, a: Value) -> Value:
    return narrowed(op, a) << 13


def _paired(op: Instruction, high: Value, low: Value) -> Value:
    if op["to"] == "e2m1x2":
        return high << 4 | low
    return join(low, high)


@formula("cvt.rounding{.relu}{.satfinite}.to.f32", "raw, f32, f32", _demand, rounding="rn rz", to="f16x2 bf16x2")
@formula("cvt.rounding.satfinite{.relu}.to.f32", "raw, f32, f32", _demand, rounding="rn", to=_SMALL_PAIRS)
def floats_to_pair(op: Instruction, d: Operand, high: Value, low: Value) -> None:
    op.write(d, _paired(op, narrowed(op, high), narrowed(op, low)), wider=True)


@formula(
    "cvt.rounding{.satfinite}{.relu}.to.source", "raw, raw", _demand, rounding="rn", to=_ALL_PAIRS, source=_ALL_PAIRS
)
def pair_to_pair(op: Instruction, d: Operand, a: Operand) -> None:
    """One pattern takes both directions, since only the order of the two types tells them apart."""
    narrows = op["to"] in _SMALL_PAIRS.split()
    if narrows == (op["source"] in _SMALL_PAIRS.split()) or (narrows and not op["satfinite"]):
        raise Malformed("expected halves to smaller floats with .satfinite, or smaller floats to halves")
    low, high = _widened_pair(op, a)
    floats_to_pair(op, d, high, low)


@formula(
    "cvt.rn{.relu}{.satfinite}.scaled::n2::ue8m0.to.source", "raw, raw, b16", _demand, to="bf16x2", source=_SMALL_PAIRS
)
def pair_to_scaled_bfloats(op: Instruction, d: Operand, a: Operand, scales: Value) -> None:
    if op.statement.opcode.endswith(".bf16x2"):
        raise Unsupported("vgpu does not implement scaling on the way to smaller floats")
    (low, high), (for_low, for_high) = _widened_pair(op, a), map(formats.from_scale, scales.split(U8))
    floats_to_pair(op, d, high * for_high, low * for_low)


def _widened_pair(op: Instruction, a: Operand) -> list[Value]:
    pair = op.read(a, op.type("source"), wider=True)
    codes = [pair & 15, pair >> 4] if pair.bits == 8 else pair.split(U8 if pair.bits == 16 else U16)
    return [widen(code, format_of(op["source"])) for code in codes]


@formula("cvt.rounding{.satfinite}.ue8m0x2.f32", "b16 = f32, f32", _demand, rounding="rz rp")
def floats_to_scales(op: Instruction, high: Value, low: Value) -> Value:
    return join(*(formats.to_scale(each, op.rounding, finite=bool(op["satfinite"])) for each in (low, high)))


@formula("cvt.rounding{.satfinite}.ue8m0x2.bf16x2", "b16 = b32", _demand, rounding="rz rp")
def bfloats_to_scales(op: Instruction, a: Value) -> Value:
    low, high = (widen(half, formats.BFLOAT) for half in a.split(U16))
    return floats_to_scales(op, high, low)


@formula("cvt.rn.bf16x2.ue8m0x2", "b32 = b16", _demand)
def scales_to_bfloats(op: Instruction, a: Value) -> Value:
    return join(*(narrow(formats.from_scale(code), formats.BFLOAT) for code in a.split(U8)))


@formula("cvt.pack.sat.to.s32", "u32 = s32, s32", _demand, to="u16 s16")
@formula("cvt.pack.sat.to.s32.b32", "u32 = s32, s32, b32", _demand, to="u2 s2 u4 s4 u8 s8")
def pack_integers(op: Instruction, high: Value, low: Value, above: Value | None = None) -> Value:
    bits = int(op["to"][1:])
    lowest = -(1 << bits - 1) if op["to"][0] == "s" else 0
    high, low = (each.max(lowest).min(lowest + (1 << bits) - 1) & (1 << bits) - 1 for each in (high, low))
    packed = high << bits | low
    return packed if above is None else packed | above << 2 * bits
