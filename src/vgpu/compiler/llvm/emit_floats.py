"""LLVM for the floating-point operations. Values travel as integers; the casts cost nothing."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from vgpu.compiler.llvm.rounding import directed, is_directed
from vgpu.compiler.llvm.writer import FLOATS, UNLIKELY, Value, Writer, emitter
from vgpu.ir.attributes import Rounding
from vgpu.ir.linear import Instruction
from vgpu.ir.opcodes import Opcode
from vgpu.ir.ops import (
    CANONICAL,
    FADD,
    FCMP,
    FCONVERT,
    FDIV,
    FMA,
    FMAX,
    FMIN,
    FMUL,
    FROUND,
    FSQRT,
    FSUB,
    FTOI,
    ITOF,
    PICK_NAN,
)

_TO_WHOLE = {Rounding.NEAREST: "roundeven", Rounding.TO_ZERO: "trunc", Rounding.DOWN: "floor", Rounding.UP: "ceil"}
_QUIET_BIT = {32: 1 << 22, 64: 1 << 51}
_CALLED: dict[Opcode, str] = {FSQRT: "sqrt", FMA: "fma", FMIN: "minimumnum", FMAX: "maximumnum"}


def _floats(w: Writer, op: Instruction, args: Sequence[Value]) -> tuple[str, list[str]]:
    bits, uniform = args[0].bits, op.results[0].uniform
    kind = w.type(bits, uniform, floating=True)
    return kind, [w.emit(f"bitcast {w.type(bits, uniform)} {w.as_type(arg, uniform)} to {kind}") for arg in args]


def _float_type(w: Writer, op: Instruction) -> str:
    return w.type(op.results[0].bits, op.results[0].uniform, floating=True)


def _as_bits(w: Writer, op: Instruction, text: str) -> list[str]:
    return [w.emit(f"bitcast {_float_type(w, op)} {text} to {w.type(op.results[0].bits, op.results[0].uniform)}")]


@emitter(FADD, FSUB, FMUL, FDIV, FSQRT, FMA, FMIN, FMAX)
def arithmetic(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    kind, texts = _floats(w, op, args)
    if is_directed(op.attr):
        return [directed(w, op, _CALLED.get(op.code, op.code.name), texts)]
    if op.code in _CALLED:
        listed = ", ".join(f"{kind} {text}" for text in texts)
        return _as_bits(w, op, w.emit(f"call {kind} @llvm.{_CALLED[op.code]}({listed})"))
    return _as_bits(w, op, w.emit(f"{op.code} {kind} {texts[0]}, {texts[1]}"))


@emitter(FROUND)
def to_whole(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    kind, (value,) = _floats(w, op, args)
    return _as_bits(w, op, w.emit(f"call {kind} @llvm.{_TO_WHOLE[op.attribute(Rounding)]}({kind} {value})"))


@emitter(FCMP)
def compare(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    kind, (a, b) = _floats(w, op, args)
    return [w.emit(f"fcmp {op.attr} {kind} {a}, {b}")]


@emitter(CANONICAL)
def canonical(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    kind, (value,) = _floats(w, op, args)
    bits, uniform = args[0].bits, op.results[0].uniform
    nan = w.emit(f"bitcast {w.type(bits, uniform)} {w.number(op.attribute(int), bits, uniform)} to {kind}")
    is_nan = w.emit(f"fcmp uno {kind} {value}, {value}")
    return _as_bits(w, op, w.emit(f"select {w.type(1, uniform)} {is_nan}, {kind} {nan}, {kind} {value}"))


@emitter(PICK_NAN)
def pick_nan(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    """A NaN is rare, so the usual path only looks for one."""
    bits, uniform = args[0].bits, op.results[0].uniform
    kind, texts = _floats(w, op, args)
    integer, predicate = w.type(bits, uniform), w.type(1, uniform)
    usual, before, rare, done = w.as_type(args[0], uniform), w.label, w.fresh("nan"), w.fresh("done")
    w.do(f"br i1 {_any_nan(w, kind, texts[0], bits, uniform)}, label %{rare}, label %{done}{UNLIKELY}")
    w.start(rare)
    lines, picked = [], w.number(op.attribute(int), bits, uniform)
    for index in range(len(texts) - 1, -1, -1):
        lines += [
            f"%nan{index} = fcmp uno {kind} %a{index}, %a{index}",
            f"%bits{index} = bitcast {kind} %a{index} to {integer}",
        ]
        if index:
            lines.append(f"%quiet{index} = or {integer} %bits{index}, {w.number(_QUIET_BIT[bits], bits, uniform)}")
            lines.append(f"%first{index} = select {predicate} %nan{index}, {integer} %quiet{index}, {integer} {picked}")
            picked = f"%first{index}"
    lines += [f"%r = select {predicate} %nan0, {integer} {picked}, {integer} %bits0", f"ret {integer} %r"]
    name = f"pick_nan {len(texts)} {op.attr}"
    exact = w.call_outlined(name, integer, [(kind, text) for text in texts], "\n".join(lines), "cold")
    w.do(f"br label %{done}")
    w.start(done)
    return [w.emit(f"phi {integer} [{usual}, %{before}], [{exact}, %{rare}]")]


def _any_nan(w: Writer, kind: str, value: str, bits: int, uniform: bool) -> str:
    """One comparison of a vector's halves tests both."""
    if uniform:
        return w.emit(f"fcmp uno {kind} {value}, {value}")
    half = w.lanes // 2
    low, high = (w.shuffle(kind, value, "poison", range(start, start + half)) for start in (0, half))
    found = w.emit(f"fcmp uno <{half} x {FLOATS[bits]}> {low}, {high}")
    return w.emit(f"icmp ne i{half} {w.emit(f'bitcast <{half} x i1> {found} to i{half}')}, 0")


@emitter(FCONVERT)
def convert(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    kind, (value,) = _floats(w, op, args)
    narrows = op.results[0].bits < args[0].bits
    if narrows and is_directed(op.attr):
        return [directed(w, op, "fptrunc", [value])]
    return _as_bits(w, op, w.emit(f"{'fptrunc' if narrows else 'fpext'} {kind} {value} to {_float_type(w, op)}"))


@emitter(ITOF)
def from_integer(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    uniform, result = op.results[0].uniform, _float_type(w, op)
    kind, value, code = w.type(args[0].bits, uniform), w.as_type(args[0], uniform), "sitofp" if op.attr else "uitofp"
    if args[0].bits == 64 and not uniform:
        body = f"%r = {code} {kind} %a0 to {result}\nret {result} %r"
        return _as_bits(w, op, w.call_outlined(code, result, [(kind, value)], body))
    return _as_bits(w, op, w.emit(f"{code} {kind} {value} to {result}"))


@emitter(FTOI)
def to_integer(w: Writer, op: Instruction, args: Sequence[Value]) -> Sequence[str]:
    """LLVM's saturating conversions become one branchy copy for each lane, so we clamp by hand."""
    kind, (value,) = _floats(w, op, args)
    bits, uniform = op.results[0].bits, op.results[0].uniform
    integer, code = w.type(bits, uniform), "fptosi" if op.attr else "fptoui"
    if bits == 64 and not uniform:
        result = w.call_outlined(
            code, integer, [(kind, value)], f"%r = {code} {kind} %a0 to {integer}\nret {integer} %r"
        )
    else:
        result = w.emit(f"{code} {kind} {value} to {integer}")
    low, high = (-1 << (bits - 1), 1 << (bits - 1)) if op.attr else (0, 1 << bits)
    for relation, limit, outcome in (("oge", high, high - 1), ("ole", low, low), ("uno", 0, 0)):
        text = "0x" + struct.pack(">d", limit).hex()
        bound = text if uniform else f"splat ({w.type(args[0].bits, True, floating=True)} {text})"
        beyond = w.emit(f"fcmp {relation} {kind} {value}, {bound}")
        clamped = w.number(outcome, bits, uniform)
        result = w.emit(f"select {w.type(1, uniform)} {beyond}, {integer} {clamped}, {integer} {result}")
    return [result]
