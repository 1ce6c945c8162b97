"""Writes LLVM as text, which is many times faster than building objects."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from vgpu.compiler.llvm.host import this_host
from vgpu.ir.linear import Instruction, Operand
from vgpu.ir.opcodes import Opcode
from vgpu.native.functions import NativeFunction
from vgpu.runtime.state import Worker

LIKELY, UNLIKELY = ", !prof !0", ", !prof !1"
_METADATA = '!0 = !{!"branch_weights", i32 4000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 4000}'
ATTRIBUTES = 'nounwind "min-legal-vector-width"="512"'  # alike on both sides of a call that passes vectors
FLOATS = {16: "half", 32: "float", 64: "double"}


class Value(NamedTuple):
    text: str
    bits: int
    uniform: bool
    constant: int | tuple[int, ...] | None = None  # known only in the second tier


# Gives the text of each result, which has the type that the instruction's result operand says.
Emit = Callable[["Writer", Instruction, Sequence[Value]], Sequence[str]]
EMITTERS: dict[Opcode, Emit] = {}


def emitter(*codes: Opcode) -> Callable[[Emit], Emit]:
    def register(function: Emit) -> Emit:
        EMITTERS.update(dict.fromkeys(codes, function))
        return function

    return register


class Writer:
    """One module. In each of its functions, %worker and %frame point at the `Worker` and the `Frame`."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.host = this_host()
        self.lines: list[str] = []
        self.natives: dict[str, NativeFunction] = {}
        self.has_scalar_loops = False
        self.label = "start"
        self.known: dict[str, str] = {}  # values that the code written next can reuse, by their instructions
        self._outside: dict[str, str] = {}
        self._count = 0

    def module(self) -> str:
        return "\n".join([*self._outside.values(), *self.lines, _METADATA])

    def fresh(self, prefix: str = "%t") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def emit(self, text: str) -> str:
        self._count += 1
        name = f"%t{self._count}"
        self.lines.append(f"{name} = {text}")
        return name

    def reuse(self, text: str) -> str:
        """`emit` for a result that cannot change while the function runs."""
        if text not in self.known:
            self.known[text] = self.emit(text)
        return self.known[text]

    def do(self, text: str) -> None:
        """An instruction with no result."""
        self.lines.append(text)

    def _call(self, result: str, callee: str, args: Sequence[str]) -> str:
        """Gives the result, which is empty for a void function."""
        call = f"call {result} {callee}({', '.join(args)})"
        if result != "void":
            return self.emit(call)
        self.do(call)
        return ""

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label

    def type(self, bits: int, uniform: bool = False, floating: bool = False) -> str:
        element = FLOATS[bits] if floating else f"i{bits}"
        return element if uniform else f"<{self.lanes} x {element}>"

    def number(self, value: int, bits: int, uniform: bool) -> str:
        value &= (1 << bits) - 1
        return str(value) if uniform else f"splat (i{bits} {value})"

    def literal(self, operand: Operand) -> Value:
        constant, bits = operand.constant, operand.bits
        text = str(constant) if not isinstance(constant, tuple) else f"<{', '.join(f'i{bits} {c}' for c in constant)}>"
        return Value(text, bits, operand.uniform, constant)

    def as_type(self, value: Value, uniform: bool) -> str:
        """The value as a scalar, which it must be already, or as a vector."""
        if uniform or not value.uniform:
            return value.text
        if value.constant is not None:
            return f"splat (i{value.bits} {value.text})"
        if value.bits == 1 and self.host.avx512:  # LLVM would spread the bit over a mask register in a dozen steps
            mask = self.reuse(f"sext i1 {value.text} to i{self.lanes}")
            return self.reuse(f"bitcast i{self.lanes} {mask} to {self.type(1)}")
        one = self.reuse(f"bitcast i{value.bits} {value.text} to <1 x i{value.bits}>")
        return self.reuse(
            f"shufflevector <1 x i{value.bits}> {one}, <1 x i{value.bits}> poison, <{self.lanes} x i32> zeroinitializer"
        )

    def resize(self, value: Value, bits: int, signed: bool = False) -> str:
        if value.bits == bits:
            return value.text
        extension = "sext" if signed else "zext"
        code = "trunc" if bits < value.bits else extension
        return self.emit(
            f"{code} {self.type(value.bits, value.uniform)} {value.text} to {self.type(bits, value.uniform)}"
        )

    def shuffle(self, kind: str, a: str, b: str, indices: Sequence[int]) -> str:
        listed = ", ".join(f"i32 {index}" if index >= 0 else "i32 poison" for index in indices)
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, <{len(indices)} x i32> <{listed}>")

    def concatenate(self, parts: Sequence[str], length: int, bits: int) -> str:
        """A power of two of vectors, each of this length."""
        while len(parts) > 1:
            kind, length = f"<{length} x i{bits}>", 2 * length
            parts = [self.shuffle(kind, a, b, range(length)) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    def at(self, base: str, offset: int | str) -> str:
        return self.emit(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base

    def prefetch(self, base: str, offset: int, cache_level: int = 1) -> None:
        self.do(f"call void @llvm.prefetch(ptr {self.at(base, offset)}, i32 0, i32 {4 - cache_level}, i32 1)")

    def worker_field(self, name: str) -> str:
        return self.at("%worker", Worker.field(name).offset)

    def load(self, pointer: str, bits: int, uniform: bool) -> str:
        """In memory, a scalar predicate is a byte and a vector of them is a mask."""
        if bits > 1:
            return self.emit(f"load {self.type(bits, uniform)}, ptr {pointer}, align {bits // 8}")
        if uniform:
            return self.emit(f"trunc i8 {self.emit(f'load i8, ptr {pointer}')} to i1")
        return self.emit(f"bitcast i{self.lanes} {self.emit(f'load i{self.lanes}, ptr {pointer}')} to {self.type(1)}")

    def store(self, pointer: str, text: str, bits: int, uniform: bool) -> None:
        kind = self.type(bits, uniform)
        if bits == 1:
            stored = "i8" if uniform else f"i{self.lanes}"
            text, kind = self.emit(f"{'zext' if uniform else 'bitcast'} {kind} {text} to {stored}"), stored
        self.do(f"store {kind} {text}, ptr {pointer}, align {max(bits // 8, 1)}")

    def table(self, bits: int, numbers: Sequence[int]) -> str:
        text = f"[{len(numbers)} x i{bits}] [{', '.join(f'i{bits} {number}' for number in numbers)}]"
        self._outside.setdefault(text, f"@table{len(self._outside)} = private constant {text}")
        return self._outside[text].split()[0]

    def call_native(self, function: NativeFunction, args: Sequence[str], returns: bool = False) -> str:
        """Each argument starts with its type."""
        kind, symbol = "i64" if returns else "void", function.symbol
        self.natives[symbol] = function
        types = ", ".join(arg[: arg.index(">") + 1] if arg[0] == "<" else arg.split()[0] for arg in args)
        self._outside[symbol] = f'declare {kind} @"{symbol}"({types}) nounwind'
        return self._call(kind, f'@"{symbol}"', args)

    def call_outlined(
        self, name: str, result: str, args: Sequence[tuple[str, str]], body: str, attributes: str = ""
    ) -> str:
        """Calls a function that the module holds once. Its body sees the arguments as %a0, %a1 ..."""
        parameters = ", ".join(f"{kind} %a{index}" for index, (kind, _) in enumerate(args))
        symbol = f'@"{name} {result} {args[0][0]}"'
        head = f"define internal {result} {symbol}({parameters}) noinline {ATTRIBUTES} {attributes}"
        self._outside[symbol] = f"{head} {{\n{body}\n}}"
        return self._call(result, symbol, [f"{kind} {text}" for kind, text in args])
