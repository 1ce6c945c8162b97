"""The instruction that a handler is given: its modifiers, and the way to read and write its operands."""

from __future__ import annotations

from collections.abc import Sequence

from vgpu.errors import Unsupported
from vgpu.ir.attributes import Rounding
from vgpu.ir.builder import address_type
from vgpu.ir.module import Target
from vgpu.ir.spaces import Space
from vgpu.ir.values import U64, Type, Value, select
from vgpu.ptx.frames import Binding, Frame, Register, Symbol
from vgpu.ptx.patterns import TYPES, Form
from vgpu.ptx.specials import special_register
from vgpu.ptx.syntax import Address, Group, Name, Operand, Real, Statement
from vgpu.ptx.tokens import Malformed, encode_real

SPACES = {
    "": Space.GENERIC,
    "global": Space.GLOBAL,
    "const": Space.CONSTANT,
    "local": Space.LOCAL,
    **dict.fromkeys(("shared", "shared::cta", "shared::cluster"), Space.SHARED),
    **dict.fromkeys(("param", "param::entry", "param::func"), Space.PARAMETER),
}
_VECTOR_FIELDS = {**{field: index for index, field in enumerate("xyzw")}, "r": 0, "g": 1, "b": 2, "a": 3}
_ROUNDINGS = {"": Rounding.NEAREST, **{each.value: each for each in Rounding}}
SINK = Name("_")


class Instruction:
    """`op["rounding"]` is what fills a slot of the pattern, or "" for an optional one that is left out."""

    __slots__ = ("builder", "frame", "guard", "mnemonic", "modifiers", "statement")

    def __init__(self, frame: Frame, statement: Statement, form: Form) -> None:
        self.frame = frame
        self.builder = frame.builder
        self.statement = statement
        self.mnemonic = form.pattern.mnemonic
        self.modifiers = form.modifiers
        self.guard: Value | None = None

    def __getitem__(self, slot: str) -> str:
        return self.modifiers.get(slot, "")

    def type(self, slot: str = "type") -> Type:
        return TYPES[self.modifiers[slot]]

    @property
    def rounding(self) -> Rounding:
        """What the slot `rounding` holds, with or without the i that asks for a whole number."""
        return _ROUNDINGS[self["rounding"].removesuffix("i")]

    @property
    def target(self) -> Target:
        return self.frame.lowering.target

    @property
    def keeps_pair(self) -> bool:
        """Whether the destination is `d|p`."""
        first = self.statement.operands[0]
        return isinstance(first, Group) and first.kind == "|"

    def binding(self, operand: Operand | None) -> Binding | None:
        if not isinstance(operand, Name):
            return None
        found = self.frame.find(self.statement.scope, operand.text)
        if operand.selector and found:
            index = _VECTOR_FIELDS.get(operand.selector, -1)
            if not isinstance(found, Register) or not 0 <= index < len(found.parts):
                raise Malformed(f"{operand.text} has no field .{operand.selector}")
            return found.parts[index]
        return found

    def read(self, operand: Operand | Register, type: Type, *, wider: bool = False) -> Value:
        """With `wider`, as in ld, st and cvt, the register may have more bits than the type."""
        if isinstance(operand, Name):
            found = self.binding(operand)
            if not isinstance(found, Register):
                value = self._named_value(operand, found, type)
            else:
                value = self._read_register(found, type, wider)
                if operand.offset:
                    value += operand.offset
            if operand.sign:
                return self._negated(operand, value)
            return value
        if isinstance(operand, Register):
            return self._read_register(operand, type, wider)
        if isinstance(operand, int) and not type.floating:
            return self.builder.constant(bool(operand) if type.bits == 1 else operand, type)
        if isinstance(operand, int | Real):
            return self.builder.constant(encode_real(operand, type.bits), Type("u", type.bits)).view(type)
        raise Malformed("expected a register or a constant")

    def _negated(self, operand: Name, value: Value) -> Value:
        if operand.sign != "!" or value.bits != 1:
            raise Unsupported(f"vgpu does not implement the operand {operand.sign}{operand.text} here")
        return ~value

    def _read_register(self, register: Register, type: Type, wider: bool) -> Value:
        if register.bits == type.bits and not register.parts:
            constant = register.constant
            return self.builder.read(register, type) if constant is None else constant.view(type)
        _check_width(register, type, wider)
        return self._read_register(register, Type("u", register.bits), False).to(Type("u", type.bits)).view(type)

    def _named_value(self, name: Name, found: Binding | None, type: Type) -> Value:
        if isinstance(found, Symbol):
            if found.linked_name and type.bits < 64:
                raise Unsupported(f"vgpu does not implement {type.bits}-bit addresses of variables such as {name.text}")
            value = self.frame.address_of(found, name.offset + name.element * found.element_size)
        elif found is None:
            value = special_register(self.frame, name)
        else:
            raise Malformed(f"{name.text} is an argument of a call, and has no address")
        return value.to(Type("u", type.bits)).view(type)

    def write(self, operand: Operand | Register, value: Value, *, wider: bool = False) -> None:
        """Only in the lanes where `guard` holds. A wider register is filled according to the value's type."""
        register = operand if isinstance(operand, Register) else self.binding(operand)
        if not isinstance(register, Register) or (isinstance(operand, Name) and (operand.sign or operand.offset)):
            if operand == SINK:
                return
            raise Malformed(f"{operand.text if isinstance(operand, Name) else 'the destination'} is no register")
        if register.bits != value.bits or register.parts:
            _check_width(register, value.type, wider)
            value = (value if value.type.signed else value.unsigned).to(Type("u", register.bits))
        if self.guard is not None:
            value = select(self.guard, value, self.builder.read(register, value.type))
        elif register.written_once and value.node.constant is not None:
            register.constant = value
        self.builder.write(register, value)

    def elements(self, operand: Operand, count: int | None = None) -> Sequence[Operand | Register]:
        """Of `{a, b}`, of a vector register, or of a 128-bit one; any other operand is its own one element."""
        items: list[Operand | Register] = []
        for item in operand.items if isinstance(operand, Group) and operand.kind == "{" else (operand,):
            found = self.binding(item)
            items += found.parts if isinstance(found, Register) and found.parts else [item]
        if count is not None and len(items) != count:
            raise Malformed(f"expected {count} elements in an operand, found {len(items)}")
        return items

    def read_vector(
        self, operand: Operand, type: Type, count: int | None = None, *, wider: bool = False
    ) -> list[Value]:
        return [self.read(item, type, wider=wider) for item in self.elements(operand, count)]

    def write_vector(self, operand: Operand, values: Sequence[Value], *, wider: bool = False) -> None:
        if operand != SINK:
            for item, value in zip(self.elements(operand, len(values)), values, strict=True):
                self.write(item, value, wider=wider)

    def address(self, operand: Operand, space: Space) -> Value:
        """`[base+offset]` as an address in a space. What follows a comma in the brackets is in `operand.rest`."""
        if not isinstance(operand, Address):
            raise Malformed("expected an address in brackets")
        type = address_type(space)
        if operand.base is None:
            return self.builder.constant(operand.offset, type)
        found = self.binding(operand.base)
        if isinstance(found, Register):
            return self.read(found, Type("u", found.bits)).to(type) + operand.offset
        base = self.read(operand.base, U64)
        if isinstance(found, Symbol) and space is Space.GENERIC:
            base = self.builder.to_generic(found.space, base)
        elif isinstance(found, Symbol) and found.space is not space:
            raise Malformed(f"{operand.base.text} is not in {space.name.lower()} memory")
        return base.to(type) + operand.offset

    def constant(self, operand: Value) -> int:
        """An operand that the language requires to be a constant."""
        if operand.known is None:
            raise Malformed("expected a constant operand")
        return operand.known


def _check_width(register: Register, type: Type, wider: bool) -> None:
    if register.parts or not wider or register.bits < type.bits:
        raise Malformed(f"a register of {register.bits} bits stands where one of {type.bits} is needed")
