"""Floats of 8, 6 and 4 bits, and conversions that are scaled or round at random."""

from __future__ import annotations

import math
from collections.abc import Sequence

from vgpu.amdgpu.definitions import instruction
from vgpu.amdgpu.instructions.arithmetic import next_random
from vgpu.amdgpu.instructions.floats import exponent_field, power_of_two
from vgpu.amdgpu.isa import CDNA3, RDNA4
from vgpu.amdgpu.operands import Operation
from vgpu.errors import Unsupported
from vgpu.ir.attributes import Rounding
from vgpu.ir.demands import Category
from vgpu.ir.numerics.floats import copy_sign
from vgpu.ir.numerics.formats import BFLOAT, E2M1, E2M3, E3M2, E4M3, E5M2, HALF, Format, from_scale, narrow, widen
from vgpu.ir.ops import FROUND
from vgpu.ir.values import F32, F64, U16, U32, Value, select

FORMATS = {"f16": HALF, "bf16": BFLOAT, "fp8": E4M3, "bf8": E5M2, "fp6": E2M3, "bf6": E3M2, "fp4": E2M1}
BITS = {"f32": 32} | {name: format.sign.bit_length() for name, format in FORMATS.items()}
# CDNA3's 8-bit formats have a bias one above the usual, no infinity, and NaN in place of -0.
_CDNA3_FORMATS = {"fp8": Format(4, 3, "none"), "bf8": Format(5, 2, "none")}
_CDNA3_NAN = 0x80
_LARGEST_TO_E4M3 = 464  # what lies above rounds past the largest number
_COUNTS = {"pk": 2, "pk32": 32, "2xpk16": 32}
_REVERSED_BITS = (0, 2, 1, 3)


def unpacked(words: Sequence[Value], bits: int, count: int) -> list[Value]:
    """Fields that lie side by side, lowest first. One may span two words."""
    fields = []
    for start in range(0, count * bits, bits):
        index, shift = divmod(start, 32)
        field = words[index] >> shift
        if shift + bits > 32:
            field |= words[index + 1] << (32 - shift)
        fields.append(field & ((1 << bits) - 1))
    return fields


def packed(fields: Sequence[Value], bits: int) -> list[Value]:
    words = [fields[0].constant(0, U32)] * math.ceil(len(fields) * bits / 32)
    for number, field in enumerate(fields):
        index, shift = divmod(number * bits, 32)
        words[index] |= field.to(U32) << shift
        if shift + bits > 32:
            words[index + 1] |= field.to(U32) >> (32 - shift)
    return words


def _cdna3_format(op: Operation, kind: str) -> Format | None:
    return _CDNA3_FORMATS.get(kind) if op.wave.isa is CDNA3 else None


def decoded(op: Operation, code: Value, kind: str) -> Value:
    """The float with the same value. The code is in the low end of a word whose other bits are 0."""
    if kind == "f32":
        return code.view(F32)
    format = _cdna3_format(op, kind)
    if format is None:
        return widen(code, FORMATS[kind])
    size = code & 127
    normal = ((size << (23 - format.mantissa_bits)) + ((126 - format.bias) << 23)).view(F32)
    subnormal = size.signed.to(F32) * 2.0 ** (-format.bias - format.mantissa_bits)
    value = select(size < 1 << format.mantissa_bits, subnormal, normal)
    return select(code.eq(_CDNA3_NAN), math.nan, value | ((code & 128) << 24))


def encoded(op: Operation, value: Value, kind: str) -> Value:
    """Rounded to nearest. What is too large becomes infinity, or else NaN, or else the largest number.

    In the mode that clamps overflow it is always the largest number, and in 8 bits so is infinity.
    """
    if kind == "f32":
        return value.unsigned
    if BITS[kind] == 16:
        return narrow(op.limited(value, FORMATS[kind]), FORMATS[kind])
    saturates = op.wave.mode.clamps_overflow
    if format := _cdna3_format(op, kind):
        limit = (2 - 2.0 ** -(format.mantissa_bits + 1)) * 2.0**format.bias
        code = narrow(value * 2, format)
        is_number = ~value.is_nan() if saturates else abs(value) < limit
        return select(is_number, select(code.eq(_CDNA3_NAN), 0, code), _CDNA3_NAN)
    code = narrow(value, FORMATS[kind], finite=saturates)
    if kind == "fp8" and not saturates:
        return select(abs(value) > _LARGEST_TO_E4M3, code | E4M3.highest, code)
    return code


def _rounded_at_random(op: Operation, value: Value, kind: str, random: Value) -> Value:
    """The random bits are a fraction of the format's last place, where the sum is cut off.

    It gives a float, so that `encoded` deals with overflow and with CDNA3's formats.
    """
    format, size = FORMATS[kind], abs(value).to(F64)
    lowest_exponent = -format.bias if _cdna3_format(op, kind) else 1 - format.bias
    unit = power_of_two((exponent_field(value) - 127).max(lowest_exponent) - format.mantissa_bits, F64)
    units = (size / unit + random.to(F64) * 2.0**-32).apply(FROUND, attr=Rounding.TO_ZERO)
    return copy_sign((units * unit).to(F32), value)


def _count(op: Operation) -> int:
    return _COUNTS.get(op.words[-3], 1)


def _scale(op: Operation, index: int) -> Value:
    """Only the source's exponent counts."""
    return from_scale(exponent_field(op.word(index, F32).view(F32)))


def _registers(op: Operation, index: int, kind: str, count: int) -> list[Value]:
    if ((op.i.abs | op.i.neg) >> index) & 1:
        raise Unsupported("a modifier of a packed source")
    words = op.wave.words(op.i.sources[index], count * BITS[kind] // 32)
    return [decoded(op, code, kind) for code in unpacked(words, BITS[kind], count)]


def _first_source(op: Operation, kind: str, count: int) -> list[Value]:
    """Less than a word comes from the part of the register that the modifiers name."""
    bits = count * BITS[kind]
    if (kind, count) == ("f32", 1):
        return [op.source(0, F32)]
    if bits >= 32:
        return _registers(op, 0, kind, count)
    if bits == 16:
        word = op.source(0, U16).to(U32)
    else:
        byte = op.i.opsel & 3
        word = op.source(0, U32) >> (8 * (_REVERSED_BITS[byte] if op.wave.isa is RDNA4 else byte))
    return [decoded(op, code, kind) for code in unpacked([word], BITS[kind], count)]


def _write(op: Operation, values: list[Value], kind: str) -> None:
    """Less than a word goes to the part of the register that the modifiers name, and the rest is kept."""
    if op.i.omod or op.i.clamp:
        raise Unsupported("an output modifier")
    bits = len(values) * BITS[kind]
    words = packed([encoded(op, value, kind) for value in values], BITS[kind])
    if bits < 32:
        shift = 8 * (op.i.opsel >> 2) if bits == 8 else 16 * (op.i.opsel >> 3)
        words = [(op.wave.word(op.i.dst) & ~(((1 << bits) - 1) << shift)) | (words[0] << shift)]
    op.wave.write_words(op.i.dst, words, op.lanes)


@instruction(
    "v_cvt_{,pk_}f32_{fp8,bf8} v_cvt_scalef32_{f32,f16}_{fp8,bf8} v_cvt_scalef32_pk_{f32,f16,bf16}_{fp8,bf8,fp4} "
    "v_cvt_scalef32_pk32_{f32,f16,bf16}_{fp6,bf6}",
    Category.CONVERT,
)
def from_small_floats(op: Operation) -> None:
    result, kind = op.words[-2:]
    values = _first_source(op, kind, _count(op))
    if "scalef32" in op.words:
        values = [value * _scale(op, 1) for value in values]
    _write(op, values, result)


@instruction(
    "v_cvt_{pk,sr}_{fp8,bf8}_f32 v_cvt_sr_{f16,bf16}_f32 v_cvt_scalef32_{pk,sr}_{fp8,bf8}_{f32,f16,bf16} "
    "v_cvt_scalef32_{,sr_}pk_fp4_{f32,f16,bf16} v_cvt_scalef32_{,sr_}pk32_{fp6,bf6}_{f16,bf16} "
    "v_cvt_scalef32_{2xpk16,sr_pk32}_{fp6,bf6}_f32",
    Category.CONVERT,
)
def to_small_floats(op: Operation) -> None:
    """The sources are the values, in one or two operands, then any random bits, then any scale."""
    (result, kind), count, is_random = op.words[-2:], _count(op), "sr" in op.words
    has_two_operands = kind == "f32" and not is_random
    if not has_two_operands:
        values = _first_source(op, kind, count)
    elif count == 2:
        values = [op.source(0, F32), op.source(1, F32)]
    else:
        pairs = zip(_registers(op, 0, kind, count // 2), _registers(op, 1, kind, count // 2), strict=True)
        values = [value for pair in pairs for value in pair]
    if "scalef32" in op.words:
        values = [value / _scale(op, 2 if has_two_operands or is_random else 1) for value in values]
    if is_random:
        random = op.word(1, U32)
        for index, value in enumerate(values):
            values[index], random = _rounded_at_random(op, value, result, random), next_random(random)
    _write(op, values, result)
