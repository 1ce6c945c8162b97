"""LLVM for float operations that do not round to nearest. CUDA's `expf` has one, so they must be fast."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.compiler.llvm.writer import FLOATS, Writer
from vgpu.ir.attributes import Rounding
from vgpu.ir.linear import Instruction

_LLVM_MODES = {Rounding.TO_ZERO: 0, Rounding.UP: 2, Rounding.DOWN: 3}  # 1 is to nearest
_X86_MODES = {Rounding.DOWN: 1, Rounding.UP: 2, Rounding.TO_ZERO: 3}
_X86_MODE_SHIFT = 13  # in the register MXCSR
_NO_EXCEPTIONS = 8
_CONSTRAINED_LANES = 8  # LLVM aborts on a conversion to more halves than fit in one register
_AVX512_NAMES = {"fadd": "add", "fsub": "sub", "fmul": "mul", "fdiv": "div", "sqrt": "sqrt", "fma": "vfmadd"}


def is_directed(attribute: object) -> bool:
    return attribute in _LLVM_MODES


def directed(w: Writer, op: Instruction, name: str, texts: Sequence[str]) -> str:
    """Takes the operands as floats, and gives the result's bits. `name` is LLVM's for the operation."""
    rounding, (result,) = op.attribute(Rounding), op.results
    if w.host.avx512 and name in _AVX512_NAMES and not result.uniform:
        intrinsic = f"@llvm.x86.avx512.{_AVX512_NAMES[name]}.{'ps' if result.bits == 32 else 'pd'}.512"
        call = f"{intrinsic}({{}}, i32 {_X86_MODES[rounding] | _NO_EXCEPTIONS})"
        return _in_parts(w, op, call, texts, 512 // result.bits)
    # Constrained operations ignore their rounding argument: the mode must be set around them.
    call = (
        f'@llvm.experimental.constrained.{name}({{}}, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp'
    )
    inner, kind = Writer(w.lanes), w.type(op.args[0].bits, result.uniform, floating=True)
    names, returned = [f"%a{index}" for index in range(len(texts))], w.type(result.bits, result.uniform)
    restore = _set_mode(inner, rounding)
    value = _in_parts(inner, op, call, names, _CONSTRAINED_LANES)
    body = "\n".join([*inner.lines, restore, f"ret {returned} {value}"])
    return w.call_outlined(f"{name}.{rounding}", returned, [(kind, text) for text in texts], body, "strictfp")


def _in_parts(w: Writer, op: Instruction, call: str, texts: Sequence[str], length: int) -> str:
    """Makes the call, whose `{}` stands for its operands, for so many lanes at a time."""
    source, (result,) = FLOATS[op.args[0].bits], op.results

    def apply(operands: Sequence[str], shape: str) -> str:
        real, listed = shape.format(FLOATS[result.bits]), ", ".join(f"{shape.format(source)} {t}" for t in operands)
        value = w.emit(f"call {real} {call.format(listed)}")
        return w.emit(f"bitcast {real} {value} to {shape.format(f'i{result.bits}')}")

    if result.uniform:
        return apply(texts, "{}")
    whole, parts = f"<{w.lanes} x {source}>", []
    for first in range(0, w.lanes, length):
        operands = [w.shuffle(whole, text, "poison", range(first, first + length)) for text in texts]
        parts.append(apply(operands, f"<{length} x {{}}>"))
    return w.concatenate(parts, length, result.bits)


def _set_mode(w: Writer, rounding: Rounding) -> str:
    """Gives the instruction that sets it back. On x86, LLVM's own way also sets the x87 unit's mode, which is slow."""
    if not w.host.x86:
        w.do(f"call void @llvm.set.rounding(i32 {_LLVM_MODES[rounding]}) strictfp")
        return "call void @llvm.set.rounding(i32 1) strictfp"
    usual, wanted = w.emit("alloca i32"), w.emit("alloca i32")
    w.do(f"call void @llvm.x86.sse.stmxcsr(ptr {usual}) strictfp")
    cleared = w.emit(f"and i32 {w.load(usual, 32, True)}, {~(3 << _X86_MODE_SHIFT)}")
    w.store(wanted, w.emit(f"or i32 {cleared}, {_X86_MODES[rounding] << _X86_MODE_SHIFT}"), 32, True)
    w.do(f"call void @llvm.x86.sse.ldmxcsr(ptr {wanted}) strictfp")
    return f"call void @llvm.x86.sse.ldmxcsr(ptr {usual}) strictfp"
