"""The LLVM text of one function, as it is being written."""

from __future__ import annotations

from typing import NamedTuple

from vgpu.native.types import Kind, Scalar, Vector


class Typed(NamedTuple):
    """An LLVM operand. In the bounds-checked mode a pointer or an address may bring another, its `extent`."""

    text: str
    kind: Kind
    extent: str = ""


def llvm_type(kind: Kind | None) -> str:
    if kind is None:
        return "void"
    if isinstance(kind, Vector):
        return f"<{kind.width} x {llvm_type(kind.lane)}>"
    if not isinstance(kind, Scalar):
        return "ptr"
    return {32: "float", 64: "double"}[kind.bits] if kind.kind == "f" else f"i{kind.bits}"


class Body:
    def __init__(self) -> None:
        self.globals: list[str] = []  # these go before the function
        self.allocations: list[str] = []
        self.lines: list[str] = []
        self.label = "start"
        self._count = 0

    def fresh(self, prefix: str = "%t") -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def compute(self, text: str) -> str:
        """Adds an instruction, and gives the name of its result."""
        name = self.fresh()
        self.lines.append(f"{name} = {text}")
        return name

    def emit(self, text: str, kind: Kind) -> Typed:
        return Typed(self.compute(text), kind)

    def start(self, label: str) -> None:
        self.lines.append(f"{label}:")
        self.label = label
