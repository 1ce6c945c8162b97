"""Declares instructions as patterns, and finds the one that an opcode fits.

A pattern reads like the PTX manual. In `"add{.rounding}{.ftz}.type"`, a word that is also a keyword of the
decorator is a slot holding one of that keyword's values, any other word stands for itself, and braces make it
optional. Modifiers may come in any order, except that slots which share values are filled from the left.

The operands read like `"wide = type, type, u32?"`. Each is a slot that holds a type, a type, `wide` for twice the
`type` slot, or `raw` for the operand as parsed; `?` makes it optional, and the handler then gets None. What stands
before `=` takes the handler's result, and `type|pred` takes a pair, of which the program may keep only the first.

The third argument says what the instruction asks of a card, for the profiler: a `Category`, which takes its format from
the types among the modifiers, or a function from the modifiers to a whole `Demand`.
"""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from vgpu.errors import Unsupported
from vgpu.ir.demands import Category, Demand, Format, format_for, widest
from vgpu.ir.ops import AND, OR, XOR
from vgpu.ir.values import Type, Value
from vgpu.ptx.syntax import TYPE_BITS

Result = Value | Sequence[Value] | None  # a sequence for `type|pred`
Handler = TypeVar("Handler", bound=Callable[..., Result])
DeclaredDemand = Category | Callable[[dict[str, str]], Demand]

UNSIGNED, SIGNED, BITS = "u16 u32 u64", "s16 s32 s64", "b16 b32 b64"
INTEGERS = f"{UNSIGNED} {SIGNED}"
ROUNDINGS = "rn rz rm rp"
LOGIC = {"and": AND, "or": OR, "xor": XOR}

# Formats that the IR has no arithmetic for are plain bits.
TYPES = {name: Type(name[0] if re.fullmatch(r"[sf]\d+", name) else "u", bits) for name, bits in TYPE_BITS.items()}
_FORMATS = {name: format_for(bits, floating=False) for name, bits in TYPE_BITS.items()}
_FORMATS |= dict.fromkeys(("f16", "bf16", "f16x2", "bf16x2"), Format.HALF)
_FORMATS |= {"f32": Format.SINGLE, "f32x2": Format.SINGLE, "f64": Format.DOUBLE}
_PAIRS = frozenset({"f16x2", "bf16x2", "f32x2", "u16x2", "s16x2"})


class Guarding(enum.Enum):
    """What makes `@p` hold for an instruction."""

    SELECT = enum.auto()  # it only writes registers, and those writes are blended
    BRANCH = enum.auto()  # control flow goes around it
    OWN = enum.auto()  # the handler passes `op.guard` on; its register writes are blended


class Slot(NamedTuple):
    name: str
    values: tuple[str, ...]
    optional: bool


class Pattern(NamedTuple):
    syntax: str
    mnemonic: str
    slots: tuple[Slot, ...]
    results: tuple[str, ...]
    inputs: tuple[str, ...]
    handler: Callable[..., Result]
    guarding: Guarding
    demand: DeclaredDemand

    @property
    def operand_counts(self) -> range:
        most = bool(self.results) + len(self.inputs)
        return range(most - sum(kind.endswith("?") for kind in self.inputs), most + 1)

    def match(self, modifiers: list[str]) -> dict[str, str] | None:
        filled = dict.fromkeys((slot.name for slot in self.slots), "")
        for modifier in modifiers:
            slot = next((slot for slot in self.slots if modifier in slot.values and not filled[slot.name]), None)
            if slot is None:
                return None
            filled[slot.name] = modifier
        return filled if all(slot.optional or filled[slot.name] for slot in self.slots) else None


class Form(NamedTuple):
    """A pattern with its slots filled. A type of None is a raw operand."""

    pattern: Pattern
    modifiers: dict[str, str]
    results: tuple[Type | None, ...]
    inputs: tuple[Type | None, ...]
    demand: Demand


PATTERNS: defaultdict[str, list[Pattern]] = defaultdict(list)


def _declare(
    syntax: str, operands: str, demand: DeclaredDemand, choices: dict[str, str], guarding: Guarding
) -> Callable[[Handler], Handler]:
    mnemonics, *_ = re.split(r"[.{]", syntax, maxsplit=1)
    slots = tuple(
        Slot(name, tuple(choices.get(name, name).split()), bool(brace))
        for brace, name in re.findall(r"(\{?)\.([\w:]+)", syntax)
    )
    if unused := choices.keys() - {slot.name for slot in slots}:
        raise ValueError(f"{syntax} has no slot named {min(unused)}")
    results, _, inputs = operands.rpartition("=")
    kinds = tuple(re.findall(r"\w+", results)), tuple(re.findall(r"[\w?]+", inputs))

    def register(handler: Handler) -> Handler:
        for mnemonic in mnemonics.split("|"):
            own_syntax = mnemonic + syntax[len(mnemonics) :]
            PATTERNS[mnemonic].append(Pattern(own_syntax, mnemonic, slots, *kinds, handler, guarding, demand))
        return handler

    return register


def formula(
    syntax: str, operands: str, demand: DeclaredDemand = Category.SIMPLE, /, **choices: str
) -> Callable[[Handler], Handler]:
    """An instruction with no effect but on registers. `"min|max.type"` declares two at once."""
    return _declare(syntax, operands, demand, choices, Guarding.SELECT)


def instruction(syntax: str, operands: str, demand: DeclaredDemand, /, **choices: str) -> Callable[[Handler], Handler]:
    """Any instruction. The handler may emit control flow, and never sees the guard."""
    return _declare(syntax, operands, demand, choices, Guarding.BRANCH)


def guarded(syntax: str, operands: str, demand: DeclaredDemand, /, **choices: str) -> Callable[[Handler], Handler]:
    """An instruction whose handler applies `op.guard` to its effects, which is cheaper than a branch."""
    return _declare(syntax, operands, demand, choices, Guarding.OWN)


def _type_of(kind: str, modifiers: dict[str, str]) -> Type | None:
    kind = kind.removesuffix("?")
    if kind == "wide":
        narrow = TYPES[modifiers["type"]]
        return Type(narrow.kind, narrow.bits * 2)
    return None if kind == "raw" else TYPES[modifiers.get(kind) or kind]


def _demand_of(declared: DeclaredDemand, modifiers: dict[str, str]) -> Demand:
    if not isinstance(declared, Category):
        return declared(modifiers)
    types = _FORMATS.keys() & modifiers.values()
    return Demand(declared, widest([_FORMATS[name] for name in types]), elements=2 if types & _PAIRS else 1)


def matching_forms(opcode: str, operand_count: int) -> list[Form]:
    mnemonic, *words = opcode.split(".")
    forms = []
    for pattern in PATTERNS.get(mnemonic, ()):
        if operand_count in pattern.operand_counts and (modifiers := pattern.match(words)) is not None:
            results = tuple(_type_of(kind, modifiers) for kind in pattern.results)
            inputs = tuple(_type_of(kind, modifiers) for kind in pattern.inputs)
            forms.append(Form(pattern, modifiers, results, inputs, _demand_of(pattern.demand, modifiers)))
    return forms


def mismatch(opcode: str, operand_count: int) -> Unsupported:
    """Says why no pattern fits."""
    mnemonic, *words = opcode.split(".")
    patterns = PATTERNS.get(mnemonic, [])
    known = {value for pattern in patterns for slot in pattern.slots for value in slot.values}
    if not patterns:
        return Unsupported("vgpu does not implement this instruction")
    if unknown := [word for word in words if word not in known]:
        return Unsupported(f"vgpu does not implement .{unknown[0]} on {mnemonic}")
    if any(pattern.match(words) is not None for pattern in patterns):
        return Unsupported(f"vgpu has no form of it with {operand_count} operands")
    return Unsupported("vgpu does not implement this combination of modifiers and types")
