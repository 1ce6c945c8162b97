"""The video instructions: arithmetic on selected bytes and half-words, one at a time or side by side.

No card since Volta has the scalar ones, and the code that ptxas puts in their place departs from the manual: in
how it saturates into part of a word or before a second operation, in merging .h1, in comparing with c, and in
taking vmad's words as signed. These follow the card.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from vgpu.ir.numerics.integers import limits, saturate
from vgpu.ir.values import S32, S64, U32, Type, Value, select
from vgpu.ptx.instructions.bits import limited
from vgpu.ptx.instructions.compare import ORDERINGS, holds
from vgpu.ptx.operands import Instruction
from vgpu.ptx.patterns import formula
from vgpu.ptx.syntax import Name, Operand
from vgpu.ptx.tokens import Malformed

_SOURCES = {"atype": "u32 s32", "btype": "u32 s32"}
_SIGNS = {"dtype": "u32 s32", **_SOURCES}
_OPERATIONS: dict[str, Callable[[Value, Value], Value]] = {
    "vadd": Value.__add__,
    "vsub": Value.__sub__,
    "vabsdiff": lambda a, b: abs(a - b),
    "vmin": Value.min,
    "vmax": Value.max,
    "vavrg": lambda a, b: select(a + b >= 0, a + b + 1, a + b) >> 1,
}
_SECOND_OPERATIONS = {"add": Value.__add__, "min": Value.min, "max": Value.max}
_PART_BITS = {"b": 8, "h": 16}


def _selector(operand: Operand, allowed: str) -> str:
    selector = operand.selector if isinstance(operand, Name) else ""
    if selector and not re.fullmatch(allowed, selector):
        raise Malformed(f".{selector} selects nothing here")
    return selector


def _bare(operand: Operand) -> Operand:
    return Name(operand.text) if isinstance(operand, Name) else operand


def _part(operand: Operand) -> tuple[int, int]:
    """The width and the position, in bits, of what a scalar operand selects."""
    selector = _selector(operand, "b[0-3]|h[01]")
    return (_PART_BITS[selector[0]], _PART_BITS[selector[0]] * int(selector[1])) if selector else (32, 0)


def _selected(op: Instruction, operand: Operand, slot: str) -> Value:
    bits, position = _part(operand)
    return (op.read(_bare(operand), U32) >> position).to(Type(op.type(slot).kind, bits)).to(S64)


def _merged(into: Value, value: Value, bits: int, position: int) -> Value:
    mask = (1 << bits) - 1 << position
    return into & ~mask | value.to(U32) << position & mask


def _compute(op: Instruction, name: str, a: Value, b: Value) -> Value:
    if name == "vset":
        return holds(op["test"], a, b).to(a.type)
    if name in ("vshl", "vshr"):
        amount = limited(b.to(U32), op["mode"])
        shifted = a >> amount if name == "vshr" else a << amount
        return shifted << 30 >> 30 if op["sat"] else shifted  # saturation sees 34 bits
    return _OPERATIONS[name](a, b)


def _scalar_forms(syntax: str, **choices: str) -> None:
    formula(syntax + "{.sat}", "raw, raw, raw, u32?", **choices)(scalar)
    formula(syntax + "{.sat}.then", "raw, raw, raw, u32", then="add min max", **choices)(scalar)


@formula("vset.atype.btype.test{.then}", "raw, raw, raw, u32?", test=ORDERINGS, then="add min max", **_SOURCES)
def scalar(op: Instruction, d: Operand, a: Operand, b: Operand, c: Value | None) -> None:
    result = _compute(op, op.mnemonic, _selected(op, a, "atype"), _selected(op, b, "btype"))
    kind = op.type("dtype" if op["dtype"] else "atype").kind
    bits, position = _part(d)
    if (c is None) != (bits == 32 and not op["then"]):
        raise Malformed("a fourth operand goes with a second operation or a selector on the destination")
    if op["sat"] and op["then"] and kind == "u":
        result = saturate(result, U32).to(S64) if op["mode"] else result.max(0)
        result = result.to(S32).to(S64) if op["mode"] or op.mnemonic in ("vadd", "vsub") else result
    elif op["sat"] and (bits == 32 or op["mode"]):
        result = saturate(result, Type(kind, 32)).to(S64)
    elif op["sat"]:
        result = result.unsigned.min(limits(Type(kind, bits))[1])
    elif op.mnemonic in ("vadd", "vsub"):
        result = result.to(S32).to(S64)
    if c is not None and op["then"]:
        wide = Type(kind, 64)
        result = _SECOND_OPERATIONS[op["then"]](result.view(wide), c.view(Type(kind, 32)).to(wide))
    elif c is not None:
        result = _merged(c, result >> position if bits == 16 else result, bits, position)
    op.write(_bare(d), result.to(U32))


_scalar_forms("vadd|vsub|vabsdiff|vmin|vmax.dtype.atype.btype", **_SIGNS)
_scalar_forms("vshl|vshr.dtype.atype.btype.mode", mode="clamp wrap", **_SIGNS | {"btype": "u32"})


@formula("vmad.dtype.atype.btype{.po}{.sat}{.scale}", "u32 = raw, raw, raw", scale="shr7 shr15", **_SIGNS)
def multiply_add(op: Instruction, a: Operand, b: Operand, c: Operand) -> Value:
    minus_a, minus_b, minus_c = (isinstance(each, Name) and each.sign == "-" for each in (a, b, c))
    signed = "s32" in (op["atype"], op["btype"]) or minus_a != minus_b or minus_c
    product = _selected(op, a, "atype").to(S32).to(S64) * _selected(op, b, "btype").to(S32).to(S64)
    addend = op.read(_bare(c), S32).to(S64)
    total = (-product if minus_a != minus_b else product) + (-addend if minus_c else addend) + bool(op["po"])
    total = ((total if signed else total.unsigned) >> int(op["scale"][3:] or 0)).signed
    return saturate(total, S32 if signed else U32) if op["sat"] else total.to(U32)


def _side_by_side(op: Instruction, d: Operand, a: Operand, b: Operand, c: Value) -> None:
    name, count = op.mnemonic[:-1], int(op.mnemonic[-1])
    bits, letter = 32 // count, "h" if count == 2 else "b"
    parts = [part for each in (a, b) for part in op.read(_bare(each), U32).split(Type("u", bits))]

    def chosen(operand: Operand, slot: str, first: int) -> list[Value]:
        digits = _selector(operand, f"{letter}[0-{2 * count - 1}]{{{count}}}").removeprefix(letter)
        indices = map(int, reversed(digits)) if digits else range(first, first + count)
        return [parts[index].view(Type(op.type(slot).kind, bits)).to(S32) for index in indices]

    written = _selector(d, f"{letter}[0-{count - 1}]+")[1:] or "3210"
    for index, (x, y) in enumerate(zip(chosen(a, "atype", 0), chosen(b, "btype", count), strict=True)):
        if str(index) in written:
            result = _compute(op, name, x, y)
            if op["sat"]:
                result = saturate(result, Type(op.type("dtype").kind, bits))
            c = c + result if op["add"] else _merged(c, result, bits, bits * index)
    op.write(_bare(d), c)


_PACKED = "|".join(f"{name}{count}" for name in _OPERATIONS for count in (2, 4))
formula(_PACKED + ".dtype.atype.btype{.sat}", "raw, raw, raw, u32", **_SIGNS)(_side_by_side)
formula(_PACKED + ".dtype.atype.btype.add", "raw, raw, raw, u32", **_SIGNS)(_side_by_side)
formula("vset2|vset4.atype.btype.test{.add}", "raw, raw, raw, u32", test=ORDERINGS, **_SOURCES)(_side_by_side)
