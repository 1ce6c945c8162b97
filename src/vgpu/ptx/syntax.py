"""What the parser makes of PTX text."""

from __future__ import annotations

from typing import NamedTuple

# The width in bits of each type that a variable or an instruction can name.
TYPE_BITS = {
    **{f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)},
    "pred": 1, "b128": 128, "f16": 16, "bf16": 16, "f32": 32, "tf32": 32, "f64": 64,
    "f16x2": 32, "bf16x2": 32, "u16x2": 32, "s16x2": 32, "f32x2": 64,
    "e4m3x2": 16, "e5m2x2": 16, "e2m3x2": 16, "e3m2x2": 16, "e2m1x2": 8, "ue8m0x2": 16,
}  # fmt: skip
OPAQUE_TYPES = frozenset({"texref", "samplerref", "surfref"})


class Name(NamedTuple):
    """A register, variable, function or label, or the sink `_`."""

    text: str
    selector: str = ""  # after a dot: x in %tid.x, b0 in r.b0
    sign: str = ""  # ! or -
    offset: int = 0  # in bytes, as in table+8
    element: int = 0  # as in table[2]


class Real(NamedTuple):
    """A floating-point literal, as the bits of a float or a double."""

    encoding: int
    bits: int


class Address(NamedTuple):
    """`[base+offset]`. Textures, surfaces and tensor copies list more operands inside the brackets."""

    base: Name | None
    offset: int = 0
    rest: tuple[Operand, ...] = ()


class Group(NamedTuple):
    """`{a, b}`, `(a, b)` or `a|b`."""

    kind: str  # {, ( or |
    items: tuple[Operand, ...]


Operand = Name | Real | Address | Group | int


class Declaration(NamedTuple):
    name: str
    space: str  # reg, param, local, shared, const or global
    type: str
    lanes: int = 1  # of a vector type
    elements: int = 1  # of an array; 0 when the size is left open
    alignment: int = 1
    numbered: int = 0  # n for the registers name<n>
    linkage: str = ""  # visible, extern, weak or common
    managed: bool = False

    @property
    def element_size(self) -> int:
        return max(TYPE_BITS.get(self.type, 64) // 8, 1) * self.lanes

    @property
    def size(self) -> int:
        return self.element_size * self.elements


class Prototype(NamedTuple):
    results: tuple[Declaration, ...]
    parameters: tuple[Declaration, ...]

    @property
    def sizes(self) -> tuple[tuple[int, ...], ...]:
        """In 32-bit words. A call can reach only a function whose sizes are the same."""
        return tuple(tuple(-(-each.size // 4) for each in side) for side in self)


class Scope:
    """The names declared between one pair of braces."""

    __slots__ = ("labels", "parent", "prototypes", "target_lists", "variables")

    def __init__(self, parent: Scope | None) -> None:
        self.parent = parent
        self.variables: dict[str, Declaration] = {}  # numbered registers are under their stem and <
        self.labels: set[str] = set()
        self.prototypes: dict[str, Prototype] = {}
        self.target_lists: dict[str, tuple[str, ...]] = {}  # .branchtargets and .calltargets

    def declare(self, declaration: Declaration) -> None:
        self.variables[declaration.name + "<" * bool(declaration.numbered)] = declaration

    def own_variable(self, name: str) -> Declaration | None:
        found = self.variables.get(name)
        split = len(name) - 1
        while found is None and split > 0 and name[split].isdigit():
            numbered = self.variables.get(name[:split] + "<")
            if numbered and int(name[split:]) < numbered.numbered:
                found = numbered
            split -= 1
        return found

    def chain(self) -> list[Scope]:
        """This scope and those around it, innermost first."""
        return [self, *self.parent.chain()] if self.parent else [self]


class Statement(NamedTuple):
    opcode: str  # with its modifiers
    operands: tuple[Operand, ...]
    guard: Name | None
    scope: Scope
    line: int
    places: tuple[tuple[str, int], ...]  # (file, line), innermost first
    used_bytes: int = 0  # of a load that the compiler has widened, a bit for each byte that the program asked for


class Label(NamedTuple):
    name: str
    scope: Scope


class Body(NamedTuple):
    items: list[Statement | Label]
    scopes: list[Scope]  # the first holds the parameters
